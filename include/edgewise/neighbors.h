/* Multi-hop neighbour sampling along incoming edges. */
#ifndef EDGEWISE_NEIGHBORS_H
#define EDGEWISE_NEIGHBORS_H

#include "edgewise/sample.h"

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

/* A sampler whose seeds are a vector of nodes. */
EW_CHECKED ew_status ew_neighbor_sampler_create(const ew_graph *graph,
                                                const ew_neighbor_options *options,
                                                ew_sampler **sampler, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
