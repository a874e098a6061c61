/* Most edges of a batch's nodes lead out of the batch. So each row is sifted, without a branch,
 * through a bit filter that stays in cache, and only what passes is looked up. A row far longer
 * than the batch is searched for the batch's nodes instead. */
#include "sample/induce.h"

#include "base/bits.h"
#include "graph/hubs.h"
#include "sample/remote.h"
#include "sample/renumber.h"
#include "sample/sampler.h"

#include <stdlib.h>
#include <string.h>

enum {
    FILTER_BITS_PER_NODE = 256, /* of the batch, unless fewer give each node of the graph its own */
    USUAL_DEGREE = 8,           /* in a batch, to size its arrays at first */
    EDGES_PER_SEARCH = 256, /* sifted in the time that it takes to search a hub for one source */
    NODES_AHEAD = 32,
    ROWS_AHEAD = 12,
    BYTES_AHEAD = 512, /* of a coming row; the hardware follows the rest */
};

/* The batch's nodes of one type. */
typedef struct ewi_members {
    ewi_renumbering map;
    ew_array filter; /* bit `node & mask` is set for each */
    uint32_t mask;
} members;

typedef struct {
    int64_t begin, end;
} span;

/* The lengths of the arrays are their room, until the count is final. */
typedef struct {
    ewi_picked *picked;
    int64_t count;
} kept_edges;

void ewi_induce_scratch_release(ewi_induce_scratch *scratch) {
    for (int32_t type = 0; type < scratch->num_types; type++) {
        ewi_renumbering_release(&scratch->types[type].map);
        ew_array_release(&scratch->types[type].filter);
    }
    free(scratch->types);
    *scratch = (ewi_induce_scratch){0};
}

static ew_status enrol(members *type, int64_t num_nodes, const ew_node_set *part, ew_error *error) {
    const int64_t *nodes = part->origin.data;
    int64_t bits = EWI_WORD_BITS;
    while (bits < ewi_min(num_nodes, part->count * FILTER_BITS_PER_NODE))
        bits *= 2;
    uint32_t mask = type->mask = (uint32_t)(bits - 1);
    ew_array_release(&type->filter);
    EWI_TRY(ewi_vector_filled(EW_INT64, bits / EWI_WORD_BITS, 0, &type->filter, error));
    uint64_t *filter = type->filter.data;
    for (int64_t at = 0, count = part->count; at < count; at++)
        ewi_set_bit(filter, nodes[at] & mask);
    EWI_TRY(ewi_renumbering_start(&type->map, num_nodes, (double)part->count, nodes, part->count,
                                  error));
    return ewi_renumbering_prepare_finds(&type->map, error);
}

/* Appends the edges from position `first` on whose bit is set. */
EWI_INLINE ew_status keep(const int32_t *indices, int64_t first, uint64_t bits, kept_edges *kept,
                          ew_error *error) {
    ewi_picked *picked = kept->picked;
    if (kept->count + EWI_WORD_BITS > picked->sources.shape[0]) {
        int64_t room = 2 * kept->count + EWI_WORD_BITS;
        EWI_TRY(ewi_array_resize(&picked->sources, room, error));
        EWI_TRY(ewi_array_resize(&picked->positions, room, error));
    }
    int32_t *sources = picked->sources.data;
    int64_t *positions = picked->positions.data, count = kept->count;
    for (; bits; bits &= bits - 1, count++) {
        int64_t position = first + __builtin_ctzll(bits);
        positions[count] = position;
        sources[count] = indices[position];
    }
    kept->count = count;
    return EW_OK;
}

/* It stores nothing, since many CPUs hold a load back until earlier stores' addresses are known. */
EWI_INLINE uint64_t sift(const uint64_t *filter, uint32_t mask, const int32_t *sources,
                         int64_t count) {
    uint64_t passed = 0;
    while (count--) {
        uint32_t source = (uint32_t)sources[count];
        passed =
            2 * passed + (filter[(source & mask) / EWI_WORD_BITS] >> source % EWI_WORD_BITS & 1);
    }
    return passed;
}

static ew_status search_hub(ew_adjacency *adjacency, int64_t hub, const members *sources,
                            kept_edges *kept, ew_error *error) {
    EWI_SCOPED_ARRAY(found);
    EWI_TRY(ewi_search_hub(adjacency, hub, &sources->map.nodes, &found, error));
    int64_t start = ((const int64_t *)adjacency->csc.offsets.data)[hub];
    for (int64_t word = 0; word < found.shape[0]; word++)
        EWI_TRY(keep(adjacency->csc.indices.data, start + word * EWI_WORD_BITS,
                     ((const uint64_t *)found.data)[word], kept, error));
    return EW_OK;
}

/* In a loop of its own, in which many cache misses are in flight at once. */
static ew_status find_spans(const ew_csc *csc, const ew_node_set *dst, ew_array *spans,
                            ew_error *error) {
    const int64_t *offsets = csc->offsets.data, *nodes = dst->origin.data;
    int64_t rows = dst->count;
    EWI_TRY(ew_array_create(EW_INT64, 2, (int64_t[]){rows, 2}, spans, error));
    span *found = spans->data;
    for (int64_t row = 0; row < rows; row++) {
        __builtin_prefetch(&offsets[nodes[ewi_min(row + NODES_AHEAD, rows - 1)]]);
        found[row] = (span){offsets[nodes[row]], offsets[nodes[row] + 1]};
    }
    return EW_OK;
}

/* A short row's request takes no branch that its length could mislead. */
EWI_INLINE void prefetch_row(const int32_t *indices, span row) {
    int64_t bytes = (row.end - row.begin) * (int64_t)sizeof *indices;
    const char *first = (const char *)&indices[row.begin];
    __builtin_prefetch(first);
    __builtin_prefetch(first + bytes / 2);
    __builtin_prefetch(first + ewi_max(bytes - 1, 0));
    if (bytes > 2L * EWI_CACHE_LINE) ewi_prefetch_range(first, ewi_min(bytes, BYTES_AHEAD));
}

/* Fills each row with the edges that pass the filter, in the whole graph's indices. */
static ew_status sift_rows(ew_adjacency *adjacency, const members *sources, const ew_node_set *dst,
                           ewi_picked *picked, ew_error *error) {
    EWI_SCOPED_ARRAY(found);
    EWI_TRY(find_spans(&adjacency->csc, dst, &found, error));
    const span *spans = found.data;
    const int32_t *indices = adjacency->csc.indices.data;
    const uint64_t *filter = sources->filter.data;
    uint32_t mask = sources->mask;
    int64_t rows = dst->count, *row_ends = (int64_t *)picked->offsets.data + 1;
    int64_t worth_searching =
        ewi_max(EWI_HUB_DEGREE, sources->map.nodes.shape[0] * EDGES_PER_SEARCH);
    kept_edges kept = {picked};
    for (int64_t row = 0; row < rows; row++) {
        prefetch_row(indices, spans[ewi_min(row + ROWS_AHEAD, rows - 1)]);
        int64_t begin = spans[row].begin, end = spans[row].end;
        if (end - begin >= worth_searching) {
            int64_t hub = ((const int64_t *)dst->origin.data)[row];
            EWI_TRY(search_hub(adjacency, hub, sources, &kept, error));
        } else {
            for (int64_t at = begin; at < end; at += EWI_WORD_BITS) {
                uint64_t passed =
                    sift(filter, mask, indices + at, ewi_min(end - at, EWI_WORD_BITS));
                EWI_TRY(keep(indices, at, passed, &kept, error));
            }
        }
        row_ends[row] = kept.count;
    }
    picked->sources.shape[0] = picked->positions.shape[0] = kept.count;
    return EW_OK;
}

/* Drops the edges that passed the filter although their source is not in the batch. */
static void drop_strangers(ewi_picked *picked) {
    int64_t *offsets = picked->offsets.data, *positions = picked->positions.data, count = 0;
    int32_t *sources = picked->sources.data;
    for (int64_t row = 1, at = 0; row < picked->offsets.shape[0]; row++) {
        for (int64_t end = offsets[row]; at < end; at++) {
            if (sources[at] < 0) continue;
            sources[count] = sources[at];
            positions[count++] = positions[at];
        }
        offsets[row] = count;
    }
    picked->sources.shape[0] = picked->positions.shape[0] = count;
}

static ew_status keep_edges(ew_adjacency *adjacency, const members *sources, const ew_node_set *dst,
                            ewi_picked *picked, ew_error *error) {
    EWI_TRY(ewi_array_resize(&picked->offsets, dst->count + 1, error));
    if (!sources->map.nodes.shape[0]) {
        memset(picked->offsets.data, 0, ew_array_bytes(&picked->offsets));
        return EW_OK;
    }
    EWI_TRY(ewi_array_resize(&picked->sources, dst->count * USUAL_DEGREE, error));
    EWI_TRY(ewi_array_resize(&picked->positions, dst->count * USUAL_DEGREE, error));
    EWI_TRY(sift_rows(adjacency, sources, dst, picked, error));
    ewi_renumbering_find(&sources->map, picked->sources.data, picked->sources.shape[0]);
    if (sources->mask < adjacency->csc.num_src - 1) drop_strangers(picked);
    return EW_OK;
}

static ew_status add_relation(const ew_relation *whole, const ewi_picked *kept, ew_graph *batch,
                              ew_error *error) {
    ew_csc csc = {batch->node_sets[whole->src_type].count, batch->node_sets[whole->dst_type].count,
                  kept->sources.shape[0], kept->offsets, kept->sources};
    return ewi_batch_add_relation(batch, whole, &csc, &kept->positions, error);
}

static ew_status enrol_all(const ew_graph *whole, ewi_induce_scratch *scratch,
                           const ew_graph *batch, ew_error *error) {
    if (!scratch->types) {
        scratch->types = ewi_calloc((size_t)whole->num_node_sets, sizeof *scratch->types, error);
        if (!scratch->types) return EW_NO_MEMORY;
        scratch->num_types = whole->num_node_sets;
    }
    for (int32_t type = 0; type < whole->num_node_sets; type++)
        EWI_TRY(enrol(&scratch->types[type], whole->node_sets[type].count, &batch->node_sets[type],
                      error));
    return EW_OK;
}

ew_status ewi_induce(const ew_graph *whole, ewi_induce_scratch *scratch, ew_graph *batch,
                     ew_error *error) {
    EWI_TRY(enrol_all(whole, scratch, batch, error));
    for (int32_t index = 0; index < whole->num_relations; index++) {
        const ew_relation *relation = &whole->relations[index];
        EWI_SCOPED(ewi_picked_release) ewi_picked kept = {0};
        EWI_TRY(ewi_picked_create(&kept, error));
        EWI_TRY(keep_edges(relation->adjacency, &scratch->types[relation->src_type],
                           &batch->node_sets[relation->dst_type], &kept, error));
        EWI_TRY(add_relation(relation, &kept, batch, error));
    }
    return EW_OK;
}

ew_status ewi_induce_remotely(const ew_graph *whole, const ew_remote_edges *remote,
                              ewi_induce_scratch *scratch, ew_graph *batch, ew_error *error) {
    EWI_SCOPED(ewi_exchange_release) ewi_exchange exchange = {0};
    EWI_TRY(enrol_all(whole, scratch, batch, error));
    EWI_TRY(ewi_exchange_create(whole->num_relations, &exchange, error));
    for (int32_t index = 0; index < exchange.count; index++) {
        const ew_node_set *dst = &batch->node_sets[whole->relations[index].dst_type];
        ewi_pick_request everything = {dst->origin.data, dst->count, .fanout = -1};
        exchange.requests[index].unordered = true;
        EWI_TRY(ewi_extend_request(&everything, &exchange.requests[index], error));
    }
    EWI_TRY(ewi_exchange_send(remote, &exchange, error));
    for (int32_t index = 0; index < exchange.count; index++) {
        ew_relation relation = whole->relations[index];
        EWI_SCOPED(ewi_picked_release) ewi_picked kept = {0};
        EWI_TRY(ewi_picked_create(&kept, error));
        EWI_TRY(ewi_take_answer(&exchange, index, whole->node_sets[relation.src_type].count, &kept,
                                error));
        ewi_renumbering_find(&scratch->types[relation.src_type].map, kept.sources.data,
                             kept.sources.shape[0]);
        drop_strangers(&kept);
        relation.adjacency = NULL;
        EWI_TRY(add_relation(&relation, &kept, batch, error));
    }
    return EW_OK;
}
