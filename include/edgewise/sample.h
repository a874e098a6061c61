/* What all samplers share. neighbors.h and subgraphs.h make them. */
#ifndef EDGEWISE_SAMPLE_H
#define EDGEWISE_SAMPLE_H

#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A way to draw batches from one graph. It retains the topology and copies its options. */
typedef struct ew_sampler ew_sampler;

/* Drops the caller's reference. Its batches and epochs stay valid. */
EW_API void ew_sampler_release(ew_sampler *sampler);

/* The key of a batch's random choices. A loader with that seed draws the same batch. */
EW_API uint64_t ew_batch_key(uint64_t seed, int64_t epoch, int64_t batch);

/* Draws the batch of `seeds`, an int64 array whose rows mean what the sampler's maker says. The
 * batch has every type of the original graph, each with its `origin`, and none of its columns. It
 * is a pure function of the graph, options, seeds and key. EW_OUT_OF_RANGE names a seed that is not
 * in the graph. Threads may call this at once. */
EW_CHECKED ew_status ew_sampler_sample(ew_sampler *sampler, const ew_array *seeds, uint64_t key,
                                       ew_graph *batch, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
