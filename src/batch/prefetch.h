/* Threads that make numbered batches a few ahead of one consumer, who takes them in order. */
#ifndef EWI_PREFETCH_H
#define EWI_PREFETCH_H

#include "edgewise/graph.h"

typedef ew_status (*ewi_make_batch)(void *context, int64_t number, ew_graph *batch,
                                    ew_error *error);

typedef struct ewi_prefetcher ewi_prefetcher;

/* Starts on batches `first` up to `end`. Stop the prefetcher whatever this returns. */
ew_status ewi_prefetcher_start(int threads, int64_t first, int64_t end, ewi_make_batch make,
                               void *context, ewi_prefetcher **prefetcher, ew_error *error);

/* As ew_epoch_wait and ew_epoch_next. */
bool ewi_prefetcher_wait(ewi_prefetcher *prefetcher, int milliseconds);
ew_status ewi_prefetcher_next(ewi_prefetcher *prefetcher, ew_graph *batch, ew_error *error);

/* Whether this is a forked copy. Its threads vanished in mid-step, so nothing that they could
 * have been changing may be used or freed. */
bool ewi_prefetcher_orphaned(const ewi_prefetcher *prefetcher);

/* Waits for the batches under way, and frees everything. Not for an orphan. */
void ewi_prefetcher_stop(ewi_prefetcher *prefetcher);

#endif
