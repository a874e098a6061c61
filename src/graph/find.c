#include "graph/order.h"

enum { PAIRS_AHEAD = 8 };

ew_status ew_find_edges(ew_adjacency *adjacency, const ew_array *src, const ew_array *dst,
                        ew_array *found, ew_error *error) {
    const ew_csc *sorted;
    int64_t pairs = src->shape[0], count = 0;
    EWI_SCOPED_ARRAY(rows);
    EWI_TRY(ewi_check_numbers(src, adjacency->csc.num_src, "source", error));
    EWI_TRY(ewi_check_numbers(dst, adjacency->csc.num_dst, "destination", error));
    if (dst->shape[0] != pairs)
        return EWI_FAIL(error, EW_INVALID, "expected a destination for each of %" PRId64 " sources",
                        pairs);
    EWI_TRY(ewi_sorted_by_source(adjacency, &sorted, error));
    EWI_TRY(ew_array_create(EW_INT64, 2, (int64_t[]){0, 2}, &rows, error));
    const int64_t *from = src->data, *to = dst->data, *offsets = sorted->offsets.data;
    const int32_t *sources = sorted->indices.data;
    for (int64_t pair = 0; pair < pairs; pair++) {
        __builtin_prefetch(&offsets[to[ewi_min(pair + 2L * PAIRS_AHEAD, pairs - 1)]]);
        __builtin_prefetch(sources + offsets[to[ewi_min(pair + PAIRS_AHEAD, pairs - 1)]]);
        int64_t at = ewi_find_edge(sorted, from[pair], to[pair]);
        for (; at >= 0 && at < offsets[to[pair] + 1] && sources[at] == from[pair]; at++) {
            EWI_TRY(ewi_array_resize(&rows, ++count, error));
            int64_t *row = (int64_t *)rows.data + 2 * (count - 1);
            row[0] = pair;
            row[1] = ewi_edge_at(sorted, at);
        }
    }
    *found = ewi_move(&rows);
    return EW_OK;
}
