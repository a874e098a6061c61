#ifndef EWI_REVERSES_H
#define EWI_REVERSES_H

#include "edgewise/ingest.h"

/* The edges of `own` with the reverses of those of `other` that it lacks, or NULL if it lacks none.
 * If edges keep their ids, `origins` has for each new edge the one of `other` that it reverses. */
ew_status ewi_merge_reverses(ew_adjacency *own, ew_adjacency *other,
                             const ew_undirected_options *options, ew_adjacency **merged,
                             ew_array *origins, ew_error *error);

#endif
