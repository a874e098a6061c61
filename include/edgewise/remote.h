/* Sampling from edges that lie elsewhere, such as in shards on other machines. A sampler asks for a
 * whole hop at once. Whoever holds a node's edges answers with ew_pick, and the batch is the one
 * that the whole graph would give. */
#ifndef EDGEWISE_REMOTE_H
#define EDGEWISE_REMOTE_H

#include "edgewise/order.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Nodes are the whole graph's indices. The int64 vectors have an element for each node, so a
 * request can be cut into one for each holder. */
typedef struct {
    int32_t relation;
    bool unordered; /* of its plain incoming edges, whatever order the sampler draws from */
    int64_t fanout; /* -1 for all */
    bool replace, takes_first, takes_last;
    ew_array nodes;
    ew_array streams;   /* each decides its node's random choices */
    ew_array deadlines; /* optional: each node's latest time */
    ew_array pairs;     /* optional, int64, 2 x pairs: those that a batch predicts */
    uint32_t hides;     /* EW_HIDE_LINKS hides edges from the first end to the second, and so on */
} ew_pick_request;

/* Each node's edges, node after node. */
typedef struct {
    ew_array counts;    /* int64 */
    ew_array neighbors; /* int32 */
    ew_array edge_ids;  /* int64 */
} ew_picks;

/* Answers a request from an order in which row rows[i], of an int64 vector, has the edges of
 * nodes[i] as the whole graph's order has them. The edge ids are that order's. O(edges picked). */
EW_CHECKED ew_status ew_pick(const ew_edge_order *order, const ew_array *rows,
                             const ew_pick_request *request, ew_picks *picks, ew_error *error);

/* Releases all three arrays. */
EW_API void ew_picks_release(ew_picks *picks);

/* As the relation of `find`: any that holds a link sampler's true edges. */
#define EW_TRUE_EDGES (-1)

/* The functions are called on the threads that sample, maybe at once, and fill zeroed results. */
typedef struct {
    ew_status (*pick)(void *context, const ew_pick_request *requests, int32_t count,
                      ew_picks *answers, ew_error *error);
    /* For each column of the int64 `pairs`, a source and a destination: the lowest id of an edge
     * between them, or -1, as int64. */
    ew_status (*find)(void *context, int32_t relation, const ew_array *pairs, ew_array *edge_ids,
                      ew_error *error);
    /* Optional. A sampler retains the context for as long as it lives. */
    void (*retain)(void *context);
    void (*release)(void *context);
    void *context;
    /* int64: the nodes of each type, in place of those of the sampler's graph, which then gives
     * only the types and the relations, and may be empty. */
    ew_array node_counts;
} ew_remote_edges;

#ifdef __cplusplus
}
#endif
#endif
