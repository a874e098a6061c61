/* Multi-hop neighbour sampling, around nodes and around links to predict. */
#ifndef EDGEWISE_NEIGHBORS_H
#define EDGEWISE_NEIGHBORS_H

#include "edgewise/remote.h"
#include "edgewise/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As a fan-out: every neighbour. */
#define EW_ALL_NEIGHBORS (-1)

/* Which edges a batch holds. Only a directional batch has `hop_counts` of edges. */
typedef enum {
    EW_DIRECTIONAL, /* those drawn */
    /* Those, and the reverse of each in its relation's `reverse`, or between nodes of one type in
     * its own relation. Where its own relation has no such edge, it repeats the drawn edge's id. */
    EW_BIDIRECTIONAL,
    EW_INDUCED, /* all between the batch's nodes; not for disjoint batches */
} ew_subgraph_type;

typedef struct {
    int32_t hops;
    const int64_t *fanouts; /* hops x relations, hop 1 first: the most edges drawn for a node */
    bool replace;           /* draw exactly that many, with repeats, for a node that has any */
    int32_t seed_type;
    /* Follows edges from source to destination. In the batch they point as in the graph. */
    bool outgoing;
    /* Each seed has nodes of its own. A batch's `trees` say whose each node is. */
    bool disjoint;
    /* Each seed ends with a time, and gets no edge that is later. It implies `disjoint`. */
    bool temporal;
    ew_subgraph_type subgraph_type;
    /* Optional, by relation: an order of its adjacency, or if `outgoing` of its reversed one. With
     * weights, each draw is in proportion to them. A zeroed order is uniform and has no times. */
    const ew_edge_order *orders;
    bool takes_last; /* from an order, takes the latest or heaviest edges instead of drawing */
    /* Optional: serves the edges, in place of the graph and of `orders`. A temporal batch cannot
     * then be bidirectional. */
    ew_remote_edges remote;
} ew_neighbor_options;

/* A sampler whose seeds are a vector of nodes, or if `temporal` rows of a node and a time.
 *
 * Nodes are numbered in hop order: the seeds as given, repeats included, then each other node once,
 * when first reached. Each is expanded once, in the next hop. So the nodes and edges within k hops
 * are a prefix of the batch, and `hop_counts` gives the lengths. A batch takes O(edges drawn),
 * after a first that is O(nodes) unless the graph is far larger than the batch. */
EW_CHECKED ew_status ew_neighbor_sampler_create(const ew_graph *graph,
                                                const ew_neighbor_options *options,
                                                ew_sampler **sampler, ew_error *error);

typedef enum {
    EW_NO_NEGATIVES,
    EW_BINARY,  /* ceil(amount x links) random pairs; number i has the time of link i mod links */
    EW_TRIPLET, /* for each link, `amount` random destinations for its source */
} ew_negative_mode;

/* Which edges of a relation are hidden, for each pair (u, v) that a batch predicts. */
enum { EW_HIDE_LINKS = 1 /* u to v */, EW_HIDE_REVERSES = 2 /* v to u */ };

typedef struct {
    ew_neighbor_options neighbors; /* whose seed_type is not read */
    int32_t src_type, dst_type;
    const uint8_t *hides; /* optional, by relation: those flags */
    ew_negative_mode negatives;
    double amount;
    /* A negative is uniform among the pairs that are in none of these, nor among a remote's
     * EW_TRUE_EDGES, and is never a loop. */
    ew_adjacency *const *true_edges;
    int32_t num_true_edges;
    /* Optional, int64: a negative's ends are no later than its link. */
    ew_array src_times, dst_times;
} ew_link_options;

/* A sampler whose seeds are rows of a source, a destination and if `temporal` a time. Hidden edges
 * take no part in any draw. A batch is EW_INVALID if there is no negative to draw.
 *
 * A batch's seed nodes are the pairs' distinct ends in rising order; or if disjoint, the sources
 * and then the destinations, with a subgraph for each link and each binary negative. The graph
 * column "edge_label_index", 2 x pairs, has the links and then the negatives in the batch's
 * indices. */
EW_CHECKED ew_status ew_link_sampler_create(const ew_graph *graph, const ew_link_options *options,
                                            ew_sampler **sampler, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
