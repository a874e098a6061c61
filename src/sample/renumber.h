/* The second step of a hop: giving each node its index in the batch, in order of first sight. */
#ifndef EWI_RENUMBER_H
#define EWI_RENUMBER_H

#include "base/array.h"

/* For one node type. Starts zeroed, and is reused from batch to batch. */
typedef struct {
    ew_array nodes; /* int64: the batch's nodes so far; the caller may take it when done */
    bool dense;
    /* Dense: an entry is `floor` plus the node's batch index. Raising the floor empties it. */
    ew_array entries;
    uint32_t floor, next_floor;
    /* Hashed: open addressing over (node, batch index) pairs. */
    ew_array slots;
    int slot_bits;
} ewi_renumbering;

/* Starts a batch with these nodes, which keep their places even if they repeat. `expected` is
 * roughly how many nodes it will have, and chooses the method but never the result. */
ew_status ewi_renumbering_start(ewi_renumbering *map, int64_t num_nodes, double expected,
                                const int64_t *seeds, int64_t count, ew_error *error);

/* Replaces each node by its batch index, appending those not seen before. */
ew_status ewi_renumber(ewi_renumbering *map, int32_t *nodes, int64_t count, ew_error *error);

/* Checks the most nodes of one type that a batch could come to. */
ew_status ewi_check_batch_size(int64_t nodes, ew_error *error);

/* Makes ewi_renumbering_find ready after ewi_renumbering_start. */
ew_status ewi_renumbering_prepare_finds(ewi_renumbering *map, ew_error *error);

/* Replaces each node by its batch index, or by -1 if the batch lacks it. */
void ewi_renumbering_find(const ewi_renumbering *map, int32_t *nodes, int64_t count);

void ewi_renumbering_release(ewi_renumbering *map);

#endif
