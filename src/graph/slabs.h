/* Adjacencies whose edges need not fit in memory. Only a few numbers for each node must. */
#ifndef EWI_SLABS_H
#define EWI_SLABS_H

#include "base/spill.h"
#include "graph/adjacency.h"

/* The offsets, in memory, of the CSC of edges with these int32 destinations. */
ew_status ewi_offsets_of(const ew_array *dst, int64_t num_dst, ew_array *made, ew_error *error);

/* ew_adjacency_from_coo for int32 ends that are known to be in range, with the same result. It uses
 * the ends up: they can only be released. */
ew_status ewi_adjacency_from_ends(const ew_spill *spill, const ew_array *src, const ew_array *dst,
                                  int64_t num_src, int64_t num_dst, ew_adjacency **adjacency,
                                  ew_error *error);

/* ew_adjacency_reversed, but a reference of the caller's own. */
ew_status ewi_adjacency_reverse(const ew_spill *spill, ew_adjacency *adjacency,
                                ew_adjacency **reversed, ew_error *error);

/* The edges turned round, each row in the order of their old positions, with offsets in memory. The
 * caller releases it even after a failure. */
ew_status ewi_csc_transpose(const ew_spill *spill, const ew_csc *csc, ew_csc *transposed,
                            ew_error *error);

#endif
