/* Drawing pairs of nodes that no edge joins. */
#ifndef EWI_NEGATIVES_H
#define EWI_NEGATIVES_H

#include "edgewise/neighbors.h"

/* Draws both ends of binary negatives, and the destinations of triplet ones.
 * `deadlines` may be NULL. The options' true edges must have been sorted by source. */
ew_status ewi_draw_negatives(const ew_graph *graph, const ew_link_options *options, uint64_t key,
                             const int64_t *deadlines, int64_t *src, int64_t *dst, int64_t count,
                             ew_error *error);

#endif
