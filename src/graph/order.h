#ifndef EWI_ORDER_H
#define EWI_ORDER_H

#include "edgewise/order.h"
#include "graph/adjacency.h"

/* The same edges and ids with each row sorted by source. Built once, and borrowed. */
ew_status ewi_sorted_by_source(ew_adjacency *adjacency, const ew_csc **sorted, ew_error *error);

/* Defines how many of some rising values are at most `limit`, with no branch on a value. */
#define EWI_DEFINE_COUNT_UP_TO(name, type)                                                         \
    EWI_INLINE int64_t name(const type *values, int64_t count, type limit) {                       \
        int64_t first = 0;                                                                         \
        for (; count > 1; count -= count / 2)                                                      \
            first += count / 2 & -(int64_t)(values[first + count / 2 - 1] <= limit);               \
        return first + (count && values[first] <= limit);                                          \
    }

EWI_DEFINE_COUNT_UP_TO(ewi_sources_up_to, int32_t)
EWI_DEFINE_COUNT_UP_TO(ewi_times_up_to, int64_t)
EWI_DEFINE_COUNT_UP_TO(ewi_sums_up_to, double)

/* In a CSC sorted by source, the position of the first edge from src to dst, or -1. */
static inline int64_t ewi_find_edge(const ew_csc *sorted, int64_t src, int64_t dst) {
    const int64_t *row = (const int64_t *)sorted->offsets.data + dst;
    const int32_t *sources = sorted->indices.data;
    int64_t at = row[0] + ewi_sources_up_to(sources + row[0], row[1] - row[0], (int32_t)src - 1);
    return at < row[1] && sources[at] == src ? at : -1;
}

#endif
