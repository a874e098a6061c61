/* Indexes that hold each node's edges in another order: by weight, by time or by source. */
#ifndef EDGEWISE_ORDER_H
#define EDGEWISE_ORDER_H

#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each is an optional vector. An edge with both kinds of time has the later one. */
typedef struct {
    ew_array weights;      /* float32 or float64, by edge id */
    ew_array edge_times;   /* int64, by edge id */
    ew_array source_times; /* int64, by source */
} ew_edge_keys;

/* What the samplers draw from when edges have weights or times. */
typedef struct {
    /* The edges whose weight is not 0, with their ids. Each row rises by time, or else by weight,
     * and then by id. It is not for the kernels. */
    ew_adjacency *adjacency;
    ew_array cumulative; /* with weights, float64: their running sum in each row, to some scale */
    ew_array times;      /* with times, int64: that of the edge at each position */
} ew_edge_order;

/* O(edges log degree), on all threads. EW_INVALID names a weight that is negative or not finite. */
EW_CHECKED ew_status ew_edge_order_create(ew_adjacency *adjacency, const ew_edge_keys *keys,
                                          ew_edge_order *order, ew_error *error);

/* Another reference to all its parts. */
EW_API ew_edge_order ew_edge_order_retain(const ew_edge_order *order);

/* Releases all its parts. */
EW_API void ew_edge_order_release(ew_edge_order *order);

/* Finds every edge from src[i] to dst[i], which are int64 vectors. `found` is int64 with a row for
 * each such edge: i and the edge's id, in rising order. O(log degree) for a pair, after the first
 * call has sorted the rows by source. EW_OUT_OF_RANGE names a node that is not there. */
EW_CHECKED ew_status ew_find_edges(ew_adjacency *adjacency, const ew_array *src,
                                   const ew_array *dst, ew_array *found, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
