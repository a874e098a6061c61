#ifndef EWI_NEIGHBORS_H
#define EWI_NEIGHBORS_H

#include "edgewise/sample.h"

/* Checks that the seeds are an int64 vector of nodes that the sampler's graph has. */
ew_status ewi_sampler_check_seeds(const ew_sampler *sampler, const ew_array *seeds,
                                  ew_error *error);

/* The types and adjacencies that the sampler retained. */
const ew_graph *ewi_sampler_topology(const ew_sampler *sampler);

#endif
