/* Multi-hop neighbour sampling along incoming edges. */
#ifndef EDGEWISE_SAMPLE_H
#define EDGEWISE_SAMPLE_H

#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As a fan-out: every neighbour. */
#define EW_ALL_NEIGHBORS (-1)

typedef struct {
    int32_t hops;
    const int64_t *fanouts; /* hops x relations, hop 1 first: the most edges drawn for a node */
    bool replace;           /* draw exactly that many, with repeats, for a node that has any */
    int32_t seed_type;
} ew_neighbor_options;

/* A workspace that draws one batch at a time. Give each thread its own. */
typedef struct ew_sampler ew_sampler;

/* The sampler retains the topology and copies the options, and checks both. */
EW_CHECKED ew_status ew_sampler_create(const ew_graph *graph, const ew_neighbor_options *options,
                                       ew_sampler **sampler, ew_error *error);

/* Frees the workspace. Its batches stay valid. */
EW_API void ew_sampler_release(ew_sampler *sampler);

/* The key of a batch's random choices. A loader with that seed draws the same batch. */
EW_API uint64_t ew_batch_key(uint64_t seed, int64_t epoch, int64_t batch);

/* Draws the neighbourhood of `seeds`, an int64 vector, as a graph with every type of the original
 * and no columns. It is a pure function of the graph, options, seeds and key.
 *
 * Nodes are numbered in hop order: the seeds as given, repeats included, then each other node once,
 * when first reached. Each is expanded once, in the next hop. So the nodes and edges within k hops
 * are a prefix of the batch; `hop_counts` gives the lengths, and `origin` where each came from.
 * O(edges drawn), after a first call that is O(nodes) unless the graph is far larger than the
 * batch. EW_OUT_OF_RANGE names a seed that is not in the graph. */
EW_CHECKED ew_status ew_sampler_sample(ew_sampler *sampler, const ew_array *seeds, uint64_t key,
                                       ew_graph *batch, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
