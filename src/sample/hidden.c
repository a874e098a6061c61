#include "sample/hidden.h"

#include <string.h>

enum { SLOTS_PER_PAIR = 8, EMPTY = -1 };

static int64_t *slot_of(const ewi_pairs *pairs, int64_t src, int64_t dst) {
    int64_t *slots = pairs->slots.data, pair = src << 32 | dst;
    uint64_t at = ewi_scramble((uint64_t)pair) >> (64 - pairs->slot_bits);
    while (slots[at] != EMPTY && slots[at] != pair)
        at = (at + 1) & (uint64_t)(pairs->slots.shape[0] - 1);
    return &slots[at];
}

ew_status ewi_pairs_fill(ewi_pairs *pairs, const int64_t *ends, int64_t count, ew_error *error) {
    const int64_t *src = ends, *dst = ends + count;
    ewi_pairs_release(pairs);
    EWI_TRY(ew_array_create(EW_INT64, 2, (int64_t[]){2, count}, &pairs->list, error));
    if (count) memcpy(pairs->list.data, ends, ew_array_bytes(&pairs->list));
    for (pairs->slot_bits = 1; INT64_C(1) << pairs->slot_bits < SLOTS_PER_PAIR * count;)
        pairs->slot_bits++;
    EWI_TRY(
        ewi_vector_filled(EW_INT64, INT64_C(1) << pairs->slot_bits, 0xFF, &pairs->slots, error));
    memset(pairs->ends, 0, sizeof pairs->ends);
    for (int64_t at = 0; at < count; at++) {
        *slot_of(pairs, src[at], dst[at]) = src[at] << 32 | dst[at];
        ewi_set_bit(pairs->ends, src[at] % EWI_END_FILTER_BITS);
        ewi_set_bit(pairs->ends, dst[at] % EWI_END_FILTER_BITS);
    }
    return EW_OK;
}

void ewi_pairs_release(ewi_pairs *pairs) {
    ew_array_release(&pairs->list);
    ew_array_release(&pairs->slots);
}

bool ewi_is_listed(ewi_hiding hiding, int64_t src, int64_t dst) {
    // NOLINTNEXTLINE(readability-suspicious-call-argument): the swap is the point
    if (hiding.flags & EW_HIDE_REVERSES && *slot_of(hiding.pairs, dst, src) != EMPTY) return true;
    return hiding.flags & EW_HIDE_LINKS && *slot_of(hiding.pairs, src, dst) != EMPTY;
}

void ewi_drop_hidden(ewi_hiding hiding, ew_graph *batch, ew_relation *relation) {
    ew_csc *csc = &relation->adjacency->csc;
    const int64_t *src = batch->node_sets[relation->src_type].origin.data;
    const int64_t *dst = batch->node_sets[relation->dst_type].origin.data;
    int64_t *offsets = csc->offsets.data, *positions = relation->origin.data, count = 0;
    int32_t *sources = csc->indices.data;
    for (int64_t row = 0, at = 0; row < csc->num_dst; offsets[++row] = count) {
        for (; at < offsets[row + 1]; at++) {
            sources[count] = sources[at];
            positions[count] = positions[at];
            count += !ewi_hides(hiding, src[sources[at]], dst[row]);
        }
    }
    csc->num_edges = csc->indices.shape[0] = relation->origin.shape[0] = count;
}
