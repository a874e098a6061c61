/* The subgraph that a batch's nodes induce: every edge whose two ends are among them. */
#ifndef EWI_INDUCE_H
#define EWI_INDUCE_H

#include "edgewise/remote.h"

/* Memory that one thread reuses from batch to batch of one graph. Starts zeroed. */
typedef struct {
    struct ewi_members *types;
    int32_t num_types;
} ewi_induce_scratch;

void ewi_induce_scratch_release(ewi_induce_scratch *scratch);

/* Appends each relation of `whole`, which is checked, to a batch that has no relations yet and
 * whose node sets all have their `count` and `origin`. A row's edges keep their order. A repeated
 * node gets its edges in each of its rows, and as a source it is its first occurrence. */
ew_status ewi_induce(const ew_graph *whole, ewi_induce_scratch *scratch, ew_graph *batch,
                     ew_error *error);

/* The same from all the edges of the batch's nodes, which are fetched in one exchange. */
ew_status ewi_induce_remotely(const ew_graph *whole, const ew_remote_edges *remote,
                              ewi_induce_scratch *scratch, ew_graph *batch, ew_error *error);

#endif
