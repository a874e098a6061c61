/* Finding a few sources' edges in a very long row, without reading the row. */
#ifndef EWI_HUBS_H
#define EWI_HUBS_H

#include "graph/adjacency.h"

enum { EWI_HUB_DEGREE = 1 << 15 }; /* a hub has at least this many edges */

/* `found` gets 64-bit words with a bit for each edge of the hub's row, set if the edge's source is
 * in `sources`, an int64 vector. The first call sorts the hubs' rows, and no others, by source. */
ew_status ewi_search_hub(ew_adjacency *adjacency, int64_t hub, const ew_array *sources,
                         ew_array *found, ew_error *error);

#endif
