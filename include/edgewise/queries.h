/* One hop of neighbours for a list of nodes, in the whole graph's indices and in a fixed shape. */
#ifndef EDGEWISE_QUERIES_H
#define EDGEWISE_QUERIES_H

#include "edgewise/remote.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    EW_WITH_REPLACEMENT,    /* by the order's weights, if it has any */
    EW_WITHOUT_REPLACEMENT, /* and in random order */
    EW_FIRST,               /* in the order's own */
} ew_choice;

/* What follows the edges of a node that has too few. A node with none has gaps, unless ragged. */
typedef enum { EW_PAD_WITH_GAPS, EW_PAD_IN_A_CIRCLE, EW_RAGGED } ew_padding;

typedef struct {
    ew_choice choice;
    ew_padding padding;
    int64_t count; /* for each node; if ragged, the most, or -1 for all */
    uint64_t key;
    ew_remote_edges remote; /* optional: its relation 0 serves the edges, in place of an order */
} ew_query;

/* All are int64 vectors, and a gap is -1. */
typedef struct {
    ew_array counts;    /* of each node's edges, without padding */
    ew_array neighbors; /* node after node */
    ew_array positions; /* of their edges, in the order's adjacency; or if remote, their ids */
} ew_answer;

/* Chooses among the edges of each of `nodes`, an int64 vector in which -1 is a node with none.
 * A repeated node draws anew. O(edges chosen), on all threads, and the same at any number of them.
 */
EW_CHECKED ew_status ew_query_neighbors(const ew_edge_order *order, const ew_array *nodes,
                                        const ew_query *query, ew_answer *answer, ew_error *error);

/* Releases all three arrays. */
EW_API void ew_answer_release(ew_answer *answer);

#ifdef __cplusplus
}
#endif
#endif
