/* A partitioner's input. METIS does not check that it is symmetric and free of loops and repeats,
 * and may crash if it is not. */
#include "edgewise/subgraphs.h"
#include "graph/flatten.h"

void ew_simple_graph_release(ew_simple_graph *simple) {
    if (!simple) return;
    ew_array_release(&simple->offsets);
    ew_array_release(&simple->neighbors);
    ew_array_release(&simple->weights);
}

/* Adds a row to the node's list, which ends at `end`, and returns the new end. `places` has where
 * each node was last listed. */
static int64_t merge_row(const ew_csc *csc, int64_t node, int64_t end, int64_t *places,
                         const ew_simple_graph *simple) {
    const int64_t *offsets = csc->offsets.data;
    const int32_t *indices = csc->indices.data;
    int64_t *neighbors = simple->neighbors.data, *weights = simple->weights.data;
    int64_t begin = ((const int64_t *)simple->offsets.data)[node];
    for (int64_t at = offsets[node]; at < offsets[node + 1]; at++) {
        int32_t other = indices[at];
        if (other == node) continue;
        if (places[other] < begin) {
            places[other] = end;
            neighbors[end] = other;
            weights[end++] = 0;
        }
        weights[places[other]]++;
    }
    return end;
}

ew_status ew_simple_graph_create(const ew_graph *graph, ew_simple_graph *simple, ew_error *error) {
    *simple = (ew_simple_graph){0};
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *flat = NULL;
    EWI_SCOPED(ew_simple_graph_release) ew_simple_graph made = {0};
    EWI_SCOPED_ARRAY(places);
    ew_adjacency *reversed;
    EWI_TRY(ewi_flatten(graph, &flat, error));
    EWI_TRY(ew_adjacency_reversed(flat, &reversed, error));
    int64_t nodes = flat->csc.num_dst, most = 2 * flat->csc.num_edges;
    EWI_TRY(ewi_vector_filled(EW_INT64, nodes, 0xFF, &places, error));
    EWI_TRY(ewi_vector_filled(EW_INT64, nodes + 1, 0, &made.offsets, error));
    EWI_TRY(ewi_vector_create(EW_INT64, most, &made.neighbors, error));
    EWI_TRY(ewi_vector_create(EW_INT64, most, &made.weights, error));
    int64_t *offsets = made.offsets.data;
    for (int64_t node = 0; node < nodes; node++) {
        int64_t end = merge_row(&flat->csc, node, offsets[node], places.data, &made);
        offsets[node + 1] = merge_row(&reversed->csc, node, end, places.data, &made);
    }
    made.neighbors.shape[0] = made.weights.shape[0] = offsets[nodes];
    *simple = made;
    made = (ew_simple_graph){0};
    return EW_OK;
}
