/* Most edges of a batch's nodes lead out of the batch. So each row is sifted, without a branch,
 * through a bit filter that stays in cache, and only what passes is looked up. A row far longer
 * than the batch is searched for the batch's nodes instead. */
#include "sample/induce.h"

#include "graph/hubs.h"
#include "sample/pick.h"
#include "sample/renumber.h"
#include "sample/sampler.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORD_BITS = 64,
    FILTER_BITS_PER_NODE = 64, /* of the batch, unless fewer give each node of the graph its own */
    SIFTED = 1024,             /* edges that are looked up together */
    EDGES_PER_SEARCH = 256,    /* sifted in the time that it takes to search a hub for one source */
    ROWS_AHEAD = 8,
    BYTES_AHEAD = 512, /* of a coming row; the hardware follows the rest */
};

/* The batch's nodes of one type. */
typedef struct ewi_members {
    ewi_renumbering map;
    ew_array filter; /* bit `node & mask` is set for each */
    uint32_t mask;
} members;

/* The edges that have passed the filter and await their lookup. */
typedef struct {
    const ew_csc *csc;
    const members *sources;
    ewi_picked *kept;
    int64_t count, settled_rows; /* the later rows' ends are still counts of `positions` */
    int64_t positions[2 * SIFTED];
} sieve;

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
    int64_t bits = WORD_BITS;
    while (bits < ewi_min(num_nodes, part->count * FILTER_BITS_PER_NODE))
        bits *= 2;
    uint32_t mask = type->mask = (uint32_t)(bits - 1);
    ew_array_release(&type->filter);
    EWI_TRY(ewi_vector_filled(EW_INT64, bits / WORD_BITS, 0, &type->filter, error));
    uint64_t *filter = type->filter.data;
    for (int64_t at = 0, count = part->count; at < count; at++)
        filter[(nodes[at] & mask) / WORD_BITS] |= UINT64_C(1) << nodes[at] % WORD_BITS;
    EWI_TRY(ewi_renumbering_start(&type->map, num_nodes, (double)part->count, nodes, part->count,
                                  error));
    return ewi_renumbering_prepare_finds(&type->map, error);
}

/* Keeps the waiting edges whose source is in the batch, and settles the ends of `rows` rows. */
static ew_status settle(sieve *waiting, int64_t rows, ew_error *error) {
    ewi_picked *kept = waiting->kept;
    int64_t count = waiting->count, size = kept->sources.shape[0];
    EWI_TRY(ewi_array_reserve(&kept->sources, size + count, error));
    EWI_TRY(ewi_array_reserve(&kept->positions, size + count, error));
    const int32_t *indices = waiting->csc->indices.data;
    int32_t found[2 * SIFTED], *sources = kept->sources.data;
    int64_t kept_before[2 * SIFTED + 1], *positions = kept->positions.data;
    for (int64_t at = 0; at < count; at++)
        found[at] = indices[waiting->positions[at]];
    ewi_renumbering_find(&waiting->sources->map, found, count);
    for (int64_t at = 0; at < count; at++) {
        kept_before[at] = size;
        sources[size] = found[at];
        positions[size] = waiting->positions[at];
        size += found[at] >= 0;
    }
    kept_before[count] = kept->sources.shape[0] = kept->positions.shape[0] = size;
    int64_t *row_ends = (int64_t *)kept->offsets.data + 1;
    for (int64_t row = waiting->settled_rows; row < rows; row++)
        row_ends[row] = kept_before[row_ends[row]];
    waiting->settled_rows = rows;
    waiting->count = 0;
    return EW_OK;
}

static void sift(sieve *waiting, int64_t begin, int64_t end) {
    const int32_t *indices = waiting->csc->indices.data;
    const uint64_t *filter = waiting->sources->filter.data;
    uint32_t mask = waiting->sources->mask;
    int64_t count = waiting->count;
    for (int64_t at = begin; at < end; at++) {
        uint32_t source = (uint32_t)indices[at];
        waiting->positions[count] = at;
        count += (int64_t)(filter[(source & mask) / WORD_BITS] >> source % WORD_BITS & 1);
    }
    waiting->count = count;
}

static ew_status search_hub(sieve *waiting, ew_adjacency *adjacency, int64_t hub, int64_t row,
                            ew_error *error) {
    EWI_SCOPED_ARRAY(found);
    EWI_TRY(ewi_search_hub(adjacency, hub, &waiting->sources->map.nodes, &found, error));
    const uint64_t *words = found.data;
    int64_t start = ((const int64_t *)waiting->csc->offsets.data)[hub];
    for (int64_t word = 0, count = found.shape[0]; word < count; word++) {
        for (uint64_t bits = words[word]; bits; bits &= bits - 1) {
            if (waiting->count > SIFTED) EWI_TRY(settle(waiting, row, error));
            waiting->positions[waiting->count++] = start + word * WORD_BITS + __builtin_ctzll(bits);
        }
    }
    return EW_OK;
}

static ew_status keep_edges(ew_adjacency *adjacency, const members *sources, const ew_node_set *dst,
                            ewi_picked *kept, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    const int64_t *offsets = csc->offsets.data, *nodes = dst->origin.data;
    const int32_t *indices = csc->indices.data;
    int64_t rows = dst->count;
    EWI_TRY(ewi_array_resize(&kept->offsets, rows + 1, error));
    int64_t *row_ends = (int64_t *)kept->offsets.data + 1;
    if (!sources->map.nodes.shape[0]) {
        memset(row_ends, 0, (size_t)rows * sizeof *row_ends);
        return EW_OK;
    }
    int64_t worth_searching =
        ewi_max(EWI_HUB_DEGREE, sources->map.nodes.shape[0] * EDGES_PER_SEARCH);
    sieve waiting = {csc, sources, kept};
    for (int64_t row = 0; row < rows; row++) {
        __builtin_prefetch(&offsets[nodes[ewi_min(row + 2 * (int64_t)ROWS_AHEAD, rows - 1)]]);
        const int64_t *coming = &offsets[nodes[ewi_min(row + ROWS_AHEAD, rows - 1)]];
        ewi_prefetch_range(&indices[coming[0]],
                           ewi_min((coming[1] - coming[0]) * 4 + 1, BYTES_AHEAD));
        int64_t begin = offsets[nodes[row]], end = offsets[nodes[row] + 1];
        if (end - begin >= worth_searching) {
            EWI_TRY(search_hub(&waiting, adjacency, nodes[row], row, error));
        } else {
            for (int64_t at = begin; at < end; at += SIFTED) {
                if (waiting.count > SIFTED) EWI_TRY(settle(&waiting, row, error));
                sift(&waiting, at, ewi_min(at + SIFTED, end));
            }
        }
        row_ends[row] = waiting.count;
    }
    return settle(&waiting, rows, error);
}

static ew_status add_relation(const ew_relation *whole, const members *sources, ew_graph *batch,
                              ew_error *error) {
    const ew_node_set *dst = &batch->node_sets[whole->dst_type];
    EWI_SCOPED(ewi_picked_release) ewi_picked kept = {0};
    EWI_TRY(ewi_picked_create(&kept, error));
    EWI_TRY(keep_edges(whole->adjacency, sources, dst, &kept, error));
    ew_csc csc = {batch->node_sets[whole->src_type].count, dst->count, kept.sources.shape[0],
                  kept.offsets, kept.sources};
    return ewi_batch_add_relation(batch, whole, &csc, &kept.positions, error);
}

ew_status ewi_induce(const ew_graph *whole, ewi_induce_scratch *scratch, ew_graph *batch,
                     ew_error *error) {
    if (!scratch->types) {
        scratch->types = ewi_calloc((size_t)whole->num_node_sets, sizeof *scratch->types, error);
        if (!scratch->types) return EW_NO_MEMORY;
        scratch->num_types = whole->num_node_sets;
    }
    for (int32_t type = 0; type < whole->num_node_sets; type++)
        EWI_TRY(enrol(&scratch->types[type], whole->node_sets[type].count, &batch->node_sets[type],
                      error));
    for (int32_t index = 0; index < whole->num_relations; index++) {
        const ew_relation *relation = &whole->relations[index];
        EWI_TRY(add_relation(relation, &scratch->types[relation->src_type], batch, error));
    }
    return EW_OK;
}
