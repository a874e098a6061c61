/* Samplers whose batch is a set of nodes with every edge between them. Such a batch has no seeds
 * and no hops.
 *
 * They see a graph of several types as one, whose nodes are numbered type after type. That is a
 * node's "flat" number; with one type it is the node's index. */
#ifndef EDGEWISE_SUBGRAPHS_H
#define EDGEWISE_SUBGRAPHS_H

#include "edgewise/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A sampler whose seeds are a vector of flat nodes, which are the batch's nodes in that order. A
 * batch costs O(their incoming edges). A repeated node gets its incoming edges in each of its rows,
 * and its outgoing ones leave the first. */
EW_CHECKED ew_status ew_induced_sampler_create(const ew_graph *graph, ew_sampler **sampler,
                                               ew_error *error);

/* ---- Cluster-GCN (Chiang et al., 2019) ---- */

/* The graph as partitioners take it, in int64 vectors: flat node v's neighbours in either direction
 * are neighbors[offsets[v]] up to neighbors[offsets[v + 1]], each once and never v itself. */
typedef struct {
    ew_array offsets, neighbors;
    ew_array weights; /* how many edges join the two */
} ew_simple_graph;

/* O(nodes + edges). EW_INVALID if all types together have more than EW_MAX_NODES nodes. */
EW_CHECKED ew_status ew_simple_graph_create(const ew_graph *graph, ew_simple_graph *simple,
                                            ew_error *error);

/* Releases the three arrays. */
EW_API void ew_simple_graph_release(ew_simple_graph *simple);

/* A sampler whose seeds are a vector of parts. The batch has their nodes, part after part, and so
 * the edges between these parts too. `parts` is an int64 vector with each flat node's part, which
 * EW_OUT_OF_RANGE names unless it is below `num_parts`. */
EW_CHECKED ew_status ew_cluster_sampler_create(const ew_graph *graph, const ew_array *parts,
                                               int64_t num_parts, ew_sampler **sampler,
                                               ew_error *error);

/* ---- GraphSAINT (Zeng et al., 2020) ---- */

typedef enum {
    EW_SAINT_NODES, /* nodes, in proportion to their outgoing edges */
    EW_SAINT_EDGES, /* both ends of edges u -> v, in proportion to 1/out(u) + 1/in(v) */
    EW_SAINT_WALKS, /* the nodes of walks along outgoing edges from uniform roots */
} ew_saint_kind;

typedef struct {
    ew_saint_kind kind;
    int64_t draws;       /* of nodes, edges or roots, with replacement */
    int64_t walk_length; /* steps, for EW_SAINT_WALKS; a walk stops early at a dead end */
} ew_saint_options;

/* A sampler that draws each batch from its key alone, whatever the seeds; with none it is empty. A
 * batch has each node once. EW_INVALID if there is nothing to draw, or more than EW_MAX_NODES nodes
 * in all. */
EW_CHECKED ew_status ew_saint_sampler_create(const ew_graph *graph, const ew_saint_options *options,
                                             ew_sampler **sampler, ew_error *error);

/* Estimates the weights that undo a GraphSAINT sampler's bias. On all threads, it draws B batches
 * that together have at least `coverage` times the graph's nodes, and counts the C(v) that hold
 * each node and the C(e) that hold each edge, taking 0 as 1. `norms` gets the graph's topology with
 * two float32 columns, which depend on nothing but the graph, the options and `coverage`:
 * - "node_norm" is B / C(v) / the nodes of v's type, and weighs a node's loss;
 * - "edge_norm" is C(e's destination) / C(e), and weighs a message. */
EW_CHECKED ew_status ew_saint_norms(ew_sampler *sampler, int64_t coverage, ew_consent consent,
                                    ew_graph *norms, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
