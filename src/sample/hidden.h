/* The pairs of nodes that a batch predicts, whose edges it must not hold. */
#ifndef EWI_HIDDEN_H
#define EWI_HIDDEN_H

#include "base/bits.h"
#include "base/random.h"
#include "edgewise/neighbors.h"
#include "graph/adjacency.h"

enum { EWI_END_FILTER_BITS = 1 << 17 };

/* Starts zeroed, and is reused from batch to batch. */
typedef struct {
    ew_array list;  /* 2 x pairs */
    ew_array slots; /* open addressing over source << 32 | destination; -1 is empty */
    int slot_bits;
    /* Bit `node % EWI_END_FILTER_BITS` is set for each end. */
    uint64_t ends[EWI_END_FILTER_BITS / EWI_WORD_BITS];
} ewi_pairs;

/* `ends` has the sources, and then the destinations. */
ew_status ewi_pairs_fill(ewi_pairs *pairs, const int64_t *ends, int64_t count, ew_error *error);
void ewi_pairs_release(ewi_pairs *pairs);

/* How one relation hides them. */
typedef struct {
    const ewi_pairs *pairs;
    unsigned flags; /* EW_HIDE_LINKS and EW_HIDE_REVERSES; 0 hides nothing */
} ewi_hiding;

/* False if none of the node's edges is hidden. */
EWI_INLINE bool ewi_may_hide(ewi_hiding hiding, int64_t node) {
    return ewi_bit_at(hiding.pairs->ends, node & (EWI_END_FILTER_BITS - 1));
}

bool ewi_is_listed(ewi_hiding hiding, int64_t src, int64_t dst);

EWI_INLINE bool ewi_hides(ewi_hiding hiding, int64_t src, int64_t dst) {
    return ewi_may_hide(hiding, dst) && ewi_may_hide(hiding, src) &&
           ewi_is_listed(hiding, src, dst);
}

/* The same for the reversed adjacency. */
static inline ewi_hiding ewi_hiding_reversed(ewi_hiding hiding) {
    return (ewi_hiding){hiding.pairs, (hiding.flags & EW_HIDE_LINKS ? EW_HIDE_REVERSES : 0U) |
                                          (hiding.flags & EW_HIDE_REVERSES ? EW_HIDE_LINKS : 0U)};
}

/* Removes the hidden edges from a relation of a batch that no one has seen yet. */
void ewi_drop_hidden(ewi_hiding hiding, ew_graph *batch, ew_relation *relation);

#endif
