#ifndef EWI_GATHER_H
#define EWI_GATHER_H

#include "edgewise/batch.h"

/* ew_gather_edge_ids for positions that a sampler made, which need no check. */
ew_status ewi_gather_edge_ids(const ew_adjacency *adjacency, const ew_array *positions,
                              ew_array *edge_ids, ew_error *error);

#endif
