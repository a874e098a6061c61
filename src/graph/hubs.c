#include "graph/hubs.h"

#include "base/bits.h"
#include "graph/order.h"

#include <string.h>

/* The same nodes, with the rows of all but the hubs left empty. */
static ew_status keep_hubs(const ew_csc *csc, ew_csc *hubs, ew_error *error) {
    const int64_t *offsets = csc->offsets.data;
    *hubs = (ew_csc){csc->num_src, csc->num_dst};
    EWI_TRY(ewi_vector_filled(EW_INT64, csc->num_dst + 1, 0, &hubs->offsets, error));
    EWI_TRY(ewi_vector_create(EW_INT32, 0, &hubs->indices, error));
    for (int64_t row = 0; row < csc->num_dst; row++) {
        int64_t degree = offsets[row + 1] - offsets[row];
        if (degree >= EWI_HUB_DEGREE) {
            EWI_TRY(ewi_array_resize(&hubs->indices, hubs->num_edges + degree, error));
            memcpy((int32_t *)hubs->indices.data + hubs->num_edges,
                   (const int32_t *)csc->indices.data + offsets[row],
                   (size_t)degree * sizeof(int32_t));
            hubs->num_edges += degree;
        }
        ((int64_t *)hubs->offsets.data)[row + 1] = hubs->num_edges;
    }
    return EW_OK;
}

static ew_status index_hubs(ew_adjacency *adjacency, ew_error *error) {
    EWI_SCOPED(ewi_csc_release) ew_csc rows = {0};
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *hubs = NULL;
    ew_edge_order by_source;
    EWI_TRY(keep_hubs(&adjacency->csc, &rows, error));
    EWI_TRY(ewi_adjacency_from_valid_csc(&rows, &hubs, error));
    EWI_TRY(ew_edge_order_create(hubs, &(ew_edge_keys){0}, &by_source, error));
    ewi_cache_adjacency(adjacency, &adjacency->hubs, by_source.adjacency);
    return EW_OK;
}

ew_status ewi_search_hub(ew_adjacency *adjacency, int64_t hub, const ew_array *sources,
                         ew_array *found, ew_error *error) {
    if (!adjacency->hubs) EWI_TRY(index_hubs(adjacency, error));
    const ew_csc *sorted = ew_adjacency_csc(adjacency->hubs);
    const int64_t *row = (const int64_t *)sorted->offsets.data + hub;
    const int32_t *indices = sorted->indices.data;
    int64_t words = ewi_ceil_div(row[1] - row[0], EWI_WORD_BITS);
    EWI_TRY(ewi_vector_filled(EW_INT64, words, 0, found, error));
    for (int64_t place = 0; place < sources->shape[0]; place++) {
        int64_t source = ((const int64_t *)sources->data)[place];
        for (int64_t at = ewi_find_edge(sorted, source, hub);
             at >= 0 && at < row[1] && indices[at] == source; at++)
            ewi_set_bit(found->data, ewi_edge_at(sorted, at) - row[0]);
    }
    return EW_OK;
}
