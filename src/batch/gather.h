#ifndef EWI_GATHER_H
#define EWI_GATHER_H

#include "base/parallel.h"
#include "edgewise/batch.h"

/* Whether `rows` is an int64 vector of rows that the table has. */
ew_status ewi_check_gather(const ew_array *table, const ew_array *rows, ew_error *error);

/* Calls `copy` on ranges of places in `rows`, once those rows are in memory and checked. */
ew_status ewi_gather_with(const ew_array *table, const ew_array *rows, ewi_loop_body copy,
                          void *context, ew_error *error);

/* ew_gather_edge_ids for positions that a sampler made, which need no check. */
ew_status ewi_gather_edge_ids(const ew_adjacency *adjacency, const ew_array *positions,
                              ew_array *edge_ids, ew_error *error);

#endif
