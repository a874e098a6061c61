#include "sample/renumber.h"

#include "edgewise/graph.h"
#include "sample/slots.h"

#include <string.h>

enum {
    ALWAYS_DENSE = 1 << 16, /* nodes */
    DENSE_RATIO = 16,       /* graph nodes for each batch node */
    EDGES_AHEAD = 32,
};

void ewi_renumbering_release(ewi_renumbering *map) {
    ew_array_release(&map->nodes);
    ew_array_release(&map->entries);
    ew_array_release(&map->slots);
}

/* Makes the table at most half full with `capacity` nodes. */
static ew_status grow_slots(ewi_renumbering *map, int64_t capacity, ew_error *error) {
    if (map->slot_bits && 2 * capacity <= INT64_C(1) << map->slot_bits) return EW_OK;
    for (map->slot_bits = 1; INT64_C(1) << map->slot_bits < 2 * capacity;)
        map->slot_bits++;
    ew_array_release(&map->slots);
    EWI_TRY(ewi_vector_filled(EW_INT64, INT64_C(1) << map->slot_bits, 0xFF, &map->slots, error));
    const int64_t *nodes = map->nodes.data;
    for (int64_t index = map->nodes.shape[0]; index--;) /* backwards: a repeat's first place wins */
        *ewi_find_slot(map->slots.data, map->slot_bits, nodes[index]) =
            (ewi_slot){(int32_t)nodes[index], (int32_t)index};
    return EW_OK;
}

static ew_status start_dense(ewi_renumbering *map, int64_t num_nodes, ew_error *error) {
    if (!ewi_present(&map->entries) || map->next_floor > EW_MAX_NODES) {
        ew_array_release(&map->entries);
        EWI_TRY(ewi_vector_filled(EW_INT32, num_nodes, 0, &map->entries, error));
        map->next_floor = 1;
    }
    map->floor = map->next_floor;
    map->next_floor += (uint32_t)map->nodes.shape[0];
    const int64_t *nodes = map->nodes.data;
    uint32_t *entries = map->entries.data;
    for (int64_t index = map->nodes.shape[0]; index--;)
        entries[nodes[index]] = map->floor + (uint32_t)index;
    return EW_OK;
}

ew_status ewi_renumbering_start(ewi_renumbering *map, int64_t num_nodes, double expected,
                                const int64_t *seeds, int64_t count, ew_error *error) {
    ew_array_release(&map->nodes);
    EWI_TRY(ewi_vector_create(EW_INT64, count, &map->nodes, error));
    if (count) memcpy(map->nodes.data, seeds, (size_t)count * sizeof *seeds);
    map->dense = num_nodes <= ALWAYS_DENSE || (double)num_nodes <= expected * DENSE_RATIO;
    map->slot_bits = 0;
    return map->dense ? start_dense(map, num_nodes, error) : EW_OK;
}

/* Without a branch on whether the node is new, which could not be predicted. */
static void renumber_dense(ewi_renumbering *map, int32_t *restrict nodes, int64_t count) {
    uint32_t *restrict entries = map->entries.data, floor = map->floor;
    int64_t *restrict list = map->nodes.data;
    uint32_t size = (uint32_t)map->nodes.shape[0];
    for (int64_t at = 0; at < count; at++) {
        __builtin_prefetch(&entries[nodes[ewi_min(at + EDGES_AHEAD, count - 1)]], 1);
        int32_t node = nodes[at];
        /* An old batch's entry wraps around to more than any size. */
        uint32_t known = entries[node] - floor, index = known < size ? known : size;
        entries[node] = floor + index;
        nodes[at] = (int32_t)index;
        list[size] = node;
        size += known >= size;
    }
    map->nodes.shape[0] = size;
    map->next_floor = floor + size;
}

static void renumber_hashed(ewi_renumbering *map, int32_t *nodes, int64_t count) {
    map->nodes.shape[0] = ewi_renumber_hashed(map->slots.data, map->slot_bits, nodes, count,
                                              map->nodes.data, map->nodes.shape[0], true);
}

ew_status ewi_check_batch_size(int64_t nodes, ew_error *error) {
    if (nodes <= EW_MAX_NODES) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "a batch could have %" PRId64 " nodes; the limit is %d",
                    nodes, EW_MAX_NODES);
}

ew_status ewi_renumber(ewi_renumbering *map, int32_t *nodes, int64_t count, ew_error *error) {
    int64_t most =
        map->nodes.shape[0] + (map->dense ? ewi_min(count, map->entries.shape[0]) : count);
    EWI_TRY(ewi_check_batch_size(most, error));
    EWI_TRY(ewi_array_reserve(&map->nodes, most + 1, error));
    if (!map->dense) EWI_TRY(grow_slots(map, most, error));
    (map->dense ? renumber_dense : renumber_hashed)(map, nodes, count);
    return EW_OK;
}

ew_status ewi_renumbering_prepare_finds(ewi_renumbering *map, ew_error *error) {
    /* Room for twice the nodes, since a search for an absent one is slow in a fuller table. */
    return map->dense ? EW_OK : grow_slots(map, 2 * map->nodes.shape[0], error);
}

void ewi_renumbering_find(const ewi_renumbering *map, int32_t *nodes, int64_t count) {
    if (map->dense) {
        const uint32_t *entries = map->entries.data;
        uint32_t floor = map->floor, size = map->next_floor - floor;
        for (int64_t at = 0; at < count; at++) {
            uint32_t known = entries[nodes[at]] - floor;
            nodes[at] = known < size ? (int32_t)known : EWI_NO_NODE;
        }
        return;
    }
    ewi_slot *slots = map->slots.data;
    int bits = map->slot_bits;
    for (int64_t at = 0; at < count; at++) {
        __builtin_prefetch(&slots[ewi_home_of(nodes[ewi_min(at + EDGES_AHEAD, count - 1)], bits)]);
        nodes[at] = ewi_find_slot(slots, bits, nodes[at])->index;
    }
}
