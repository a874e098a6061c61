/* A table from node to batch index, by open addressing. An empty one has every bit set. */
#ifndef EWI_SLOTS_H
#define EWI_SLOTS_H

#include "base/random.h"

#include <stdbool.h>

enum { EWI_NO_NODE = -1, EWI_SLOTS_AHEAD = 32 };

typedef struct {
    int32_t node, index;
} ewi_slot;

EWI_INLINE uint64_t ewi_home_of(int64_t node, int bits) {
    return (uint64_t)node * EWI_GOLDEN_GAMMA >> (64 - bits);
}

EWI_INLINE ewi_slot *ewi_find_slot(ewi_slot *slots, int bits, int64_t node) {
    uint64_t at = ewi_home_of(node, bits);
    /* One branch, which is rarely taken, and not one on whether the node is new. */
    while ((uint32_t)(slots[at].node != EWI_NO_NODE) & (uint32_t)(slots[at].node != node))
        at = (at + 1) & ((UINT64_C(1) << bits) - 1);
    return &slots[at];
}

/* Replaces each node by its index in `list`, which has `size` nodes and room for one more than it
 * can come to. Returns the new size. */
EWI_INLINE int64_t ewi_renumber_hashed(ewi_slot *slots, int bits, int32_t *restrict nodes,
                                       int64_t count, int64_t *restrict list, int64_t size,
                                       bool is_large) {
    for (int64_t at = 0; at < count; at++) {
        if (is_large)
            __builtin_prefetch(
                &slots[ewi_home_of(nodes[ewi_min(at + EWI_SLOTS_AHEAD, count - 1)], bits)], 1);
        ewi_slot *found = ewi_find_slot(slots, bits, nodes[at]);
        uint32_t known = (uint32_t)found->index, index = known < size ? known : (uint32_t)size;
        *found = (ewi_slot){nodes[at], (int32_t)index};
        list[size] = nodes[at];
        nodes[at] = (int32_t)index;
        size += known >= size;
    }
    return size;
}

#endif
