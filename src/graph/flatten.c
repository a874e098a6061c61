#include "graph/flatten.h"

int64_t ewi_first_flat_node(const ew_graph *graph, int32_t type) {
    int64_t first = 0;
    while (type--)
        first += graph->node_sets[type].count;
    return first;
}

static void list_edges(const ew_graph *graph, const ew_relation *relation, int32_t *src,
                       int32_t *dst) {
    const ew_csc *csc = ew_adjacency_csc(relation->adjacency);
    const int64_t *offsets = csc->offsets.data;
    const int32_t *indices = csc->indices.data;
    int64_t first_src = ewi_first_flat_node(graph, relation->src_type);
    int64_t first_dst = ewi_first_flat_node(graph, relation->dst_type);
    for (int64_t row = 0; row < csc->num_dst; row++) {
        for (int64_t at = offsets[row]; at < offsets[row + 1]; at++) {
            src[at] = (int32_t)(first_src + indices[at]);
            dst[at] = (int32_t)(first_dst + row);
        }
    }
}

ew_status ewi_flatten(const ew_graph *graph, ew_adjacency **flat, ew_error *error) {
    *flat = NULL;
    int64_t nodes = ewi_flat_nodes(graph), edges = 0;
    if (nodes > EW_MAX_NODES)
        return EWI_FAIL(error, EW_INVALID,
                        "the types together have %" PRId64 " nodes; the limit for this is %d",
                        nodes, EW_MAX_NODES);
    for (int32_t index = 0; index < graph->num_relations; index++) {
        EWI_TRY(ew_adjacency_check(graph->relations[index].adjacency, false, error));
        edges += ew_adjacency_csc(graph->relations[index].adjacency)->num_edges;
    }
    if (graph->num_node_sets == 1 && graph->num_relations == 1) {
        *flat = ew_adjacency_retain(graph->relations[0].adjacency);
        return EW_OK;
    }
    EWI_SCOPED_ARRAY(src);
    EWI_SCOPED_ARRAY(dst);
    EWI_TRY(ewi_vector_create(EW_INT32, edges, &src, error));
    EWI_TRY(ewi_vector_create(EW_INT32, edges, &dst, error));
    for (int64_t index = 0, listed = 0; index < graph->num_relations; index++) {
        const ew_relation *relation = &graph->relations[index];
        list_edges(graph, relation, (int32_t *)src.data + listed, (int32_t *)dst.data + listed);
        listed += ew_adjacency_csc(relation->adjacency)->num_edges;
    }
    return ew_adjacency_from_coo(&src, &dst, nodes, nodes, flat, error);
}
