#include "graph/order.h"

enum { PAIRS_AHEAD = 8 };

static ew_status check_ends(const ew_array *ends, int64_t pairs, int64_t nodes, ew_error *error) {
    if (!ewi_is_vector(ends, EW_INT64) || ends->shape[0] != pairs)
        return EWI_FAIL(error, EW_INVALID, "expected two int64 vectors of one length");
    EWI_TRY(ew_array_check(ends, error));
    int64_t bad = ewi_first_outside(ends, 0, nodes);
    if (bad < 0) return EW_OK;
    return EWI_FAIL(error, EW_OUT_OF_RANGE, "there is no node %" PRId64 " among %" PRId64,
                    ((const int64_t *)ends->data)[bad], nodes);
}

ew_status ew_find_edges(ew_adjacency *adjacency, const ew_array *src, const ew_array *dst,
                        ew_array *found, ew_error *error) {
    const ew_csc *sorted;
    int64_t pairs = src->shape[0], count = 0;
    EWI_SCOPED_ARRAY(rows);
    EWI_TRY(check_ends(src, pairs, adjacency->csc.num_src, error));
    EWI_TRY(check_ends(dst, pairs, adjacency->csc.num_dst, error));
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
