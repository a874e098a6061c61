/* Drawing pairs of nodes that no edge joins. */
#ifndef EWI_NEGATIVES_H
#define EWI_NEGATIVES_H

#include "edgewise/neighbors.h"

enum { EWI_ANY_SOURCE = -1 };

/* Where `src` is EWI_ANY_SOURCE, draws both ends of the pair, and otherwise its destination.
 * `deadlines` may be NULL. The options' true edges must have been sorted by source. */
ew_status ewi_draw_negatives(const ew_graph *graph, const ew_link_options *options, uint64_t key,
                             const int64_t *deadlines, int64_t *src, int64_t *dst, int64_t count,
                             ew_error *error);

#endif
