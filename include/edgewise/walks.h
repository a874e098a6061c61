/* Random walks along outgoing edges: uniform, weighted, node2vec's, or through a meta-path. */
#ifndef EDGEWISE_WALKS_H
#define EDGEWISE_WALKS_H

#include "edgewise/order.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Fills the rest of a walk that has reached a node with no edge to take. */
#define EW_WALK_ENDED (-1)

typedef struct {
    int32_t relation;
    /* Zeroed for a uniform step. Otherwise the order by weight of the relation's reversed
     * adjacency, and an edge is taken in proportion to its weight. */
    ew_edge_order weights;
} ew_walk_leg;

typedef struct {
    const ew_walk_leg *path; /* step i takes path[i % path_length] */
    int32_t path_length;
    int64_t steps;
    /* node2vec's bias (Grover and Leskovec, 2016), which needs a path of one leg. After a step from
     * t, an edge to x has its weight divided by p if x is t, or else by q unless there is an edge
     * t -> x. Both are 1 for no bias. */
    double p, q;
    uint64_t seed;
    ew_consent consent;
} ew_walk_options;

/* Walks once from each of `starts`, an int64 vector of the first leg's sources, on all threads.
 * `nodes` is int64, starts x (steps + 1). `edge_ids`, unless NULL, is int64, starts x steps.
 * Walk i depends only on the graph, the options, starts[i] and i.
 *
 * The first walk on a relation builds and caches its reversed adjacency, and the first with q != 1
 * its order by source. EW_OUT_OF_RANGE names a start that is not in the graph, and EW_INVALID a leg
 * that does not begin where the one before ends. */
EW_CHECKED ew_status ew_random_walks(const ew_graph *graph, const ew_array *starts,
                                     const ew_walk_options *options, ew_array *nodes,
                                     ew_array *edge_ids, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
