/* Rows that are spread over shards. Each row has an address, and shard s holds the addresses from
 * bounds[s] up to bounds[s + 1], in order. */
#ifndef EDGEWISE_SHARDS_H
#define EDGEWISE_SHARDS_H

#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    ew_array addresses; /* int32, by row; absent if a row's address is its index */
    ew_array bounds;    /* int64, rising from 0 to the count of rows */
} ew_spread;

/* Some rows grouped by shard, each group in the order given. All are int64 vectors. */
typedef struct {
    ew_array ends;   /* shard s has the elements from ends[s] up to ends[s + 1] */
    ew_array places; /* where each stood among the rows */
    ew_array rows;   /* its row in its shard */
} ew_route;

/* `rows` is an int64 vector. O(rows log shards). EW_OUT_OF_RANGE names a row that is not there. */
EW_CHECKED ew_status ew_route_rows(const ew_spread *spread, const ew_array *rows, ew_route *route,
                                   ew_error *error);

/* Releases all three arrays. */
EW_API void ew_route_release(ew_route *route);

/* Puts the shards' answers back in the order asked. The pieces, at least one, are alike but for
 * their lengths, and together have a row for each of a route's `places`. With `counts`, an int64
 * vector in the order asked, they have that many rows for each. On all threads. */
EW_CHECKED ew_status ew_merge_rows(const ew_array *pieces, int32_t count, const ew_array *places,
                                   const ew_array *counts, ew_array *merged, ew_error *error);

typedef enum { EW_BY_DESTINATION, EW_BY_SOURCE, EW_BY_EDGE_ID } ew_edge_key;

/* The edges whose destination, source or id is a row of that shard, as an int64 array of three
 * rows: sources, destinations and ids. They are in the CSC's order. O(edges), in no other memory.
 */
EW_CHECKED ew_status ew_shard_edges(ew_adjacency *adjacency, ew_edge_key key,
                                    const ew_spread *spread, int32_t shard, ew_array *edges,
                                    ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
