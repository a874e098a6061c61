/* Batches around links: the pairs' ends are the seeds of a neighbourhood that hides the pairs. */
#include "base/sort.h"
#include "graph/order.h"
#include "sample/negatives.h"
#include "sample/neighbors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NEGATIVES_PART UINT32_MAX /* of the batch's key; the hops count from 0 */

typedef struct {
    ewi_neighbor_sampler neighbors;
    ew_link_options options; /* whose arrays are its own */
} link_sampler;

typedef struct {
    ewi_neighbor_workspace neighbors;
    ewi_pairs hidden;
} link_workspace;

static ew_status check_times(const ew_array *times, const ew_node_set *nodes, ew_error *error) {
    if (ewi_present(times) && (!ewi_is_vector(times, EW_INT64) || times->shape[0] != nodes->count))
        return EWI_FAIL(error, EW_INVALID, "expected an int64 time for each '%s'", nodes->name);
    return ew_array_check(times, error);
}

static ew_status check_options(const ew_graph *graph, const ew_link_options *options,
                               ew_error *error) {
    const ew_node_set *src = &graph->node_sets[options->src_type],
                      *dst = &graph->node_sets[options->dst_type];
    double amount = options->amount;
    if ((unsigned)options->negatives > EW_TRIPLET)
        return EWI_FAIL(error, EW_INVALID, "there is no mode %d of negatives", options->negatives);
    if (options->negatives && !(amount > 0 && amount <= EW_MAX_NODES))
        return EWI_FAIL(error, EW_INVALID,
                        "the amount of negatives must be above 0 and below 2^31, not %g", amount);
    if (options->negatives == EW_TRIPLET && amount != floor(amount))
        return EWI_FAIL(error, EW_INVALID,
                        "the amount of triplet negatives must be a whole number, not %g", amount);
    for (int32_t at = 0; at < options->num_true_edges; at++) {
        const ew_csc *sorted;
        EWI_TRY(ewi_sorted_by_source(options->true_edges[at], &sorted, error));
        if (sorted->num_src != src->count || sorted->num_dst != dst->count)
            return EWI_FAIL(error, EW_INVALID,
                            "the true edges join %" PRId64 " and %" PRId64
                            " nodes, but the graph has %" PRId64 " and %" PRId64,
                            sorted->num_src, sorted->num_dst, src->count, dst->count);
    }
    EWI_TRY(check_times(&options->src_times, src, error));
    return check_times(&options->dst_times, dst, error);
}

static ew_status set_up(ew_sampler *base, const void *link_options, ew_error *error) {
    const ew_link_options *given = link_options;
    ew_link_options *options = &((link_sampler *)base)->options;
    ew_neighbor_options neighbors = given->neighbors;
    size_t relations = (size_t)base->topology.num_relations;
    neighbors.seed_type = given->src_type;
    EWI_TRY(ewi_check_node_type(&base->topology, given->dst_type, error));
    EWI_TRY(ewi_neighbors_set_up(base, &neighbors, error));
    EWI_TRY(check_options(&base->topology, given, error));
    uint8_t *hides = ewi_calloc(relations, sizeof *hides, error);
    ew_adjacency **true_edges =
        (ew_adjacency **)ewi_calloc((size_t)given->num_true_edges, sizeof *true_edges, error);
    *options = (ew_link_options){{.remote = ((link_sampler *)base)->neighbors.options.remote},
                                 given->src_type,
                                 given->dst_type,
                                 hides,
                                 given->negatives,
                                 given->amount,
                                 true_edges,
                                 0,
                                 ew_array_retain(&given->src_times),
                                 ew_array_retain(&given->dst_times)};
    if (!hides || !true_edges) return EW_NO_MEMORY;
    if (given->hides) memcpy(hides, given->hides, relations);
    for (; options->num_true_edges < given->num_true_edges; options->num_true_edges++)
        true_edges[options->num_true_edges] =
            ew_adjacency_retain(given->true_edges[options->num_true_edges]);
    return EW_OK;
}

static void release(ew_sampler *base) {
    ew_link_options *options = &((link_sampler *)base)->options;
    for (int32_t at = 0; at < options->num_true_edges; at++)
        ew_adjacency_release(options->true_edges[at]);
    free((void *)options->true_edges);
    free((void *)options->hides);
    ew_array_release(&options->src_times);
    ew_array_release(&options->dst_times);
    ewi_neighbors_release(base);
}

static void release_workspace(const ew_sampler *base, void *workspace) {
    ewi_pairs_release(&((link_workspace *)workspace)->hidden);
    ewi_neighbors_release_workspace(base, workspace);
}

static ew_status check_seeds(const ew_sampler *base, const ew_array *seeds, ew_error *error) {
    const link_sampler *sampler = (const link_sampler *)base;
    EWI_TRY(ewi_check_seed_width(&sampler->neighbors, seeds, 2, error));
    EWI_TRY(ewi_check_seed_nodes(seeds, 0, &base->topology.node_sets[sampler->options.src_type],
                                 error));
    return ewi_check_seed_nodes(seeds, 1, &base->topology.node_sets[sampler->options.dst_type],
                                error);
}

/* The links, then the negatives. */
typedef struct {
    int64_t links, count;
    int64_t *ends;          /* the sources, then the destinations */
    int64_t *deadlines;     /* NULL unless temporal */
    int64_t *seeds, *trees; /* room for every end */
    int64_t per_link;       /* triplet negatives, or 0 */
} pair_list;

static ew_status list_pairs(const link_sampler *sampler, const ew_array *links, uint64_t key,
                            const pair_list *pairs, ew_error *error) {
    int64_t *src = pairs->ends, *dst = src + pairs->count, width = ew_array_width(links);
    for (int64_t at = 0; at < pairs->count; at++) {
        bool is_link = at < pairs->links;
        int64_t link =
            is_link || !pairs->per_link ? at % pairs->links : (at - pairs->links) / pairs->per_link;
        const int64_t *row = (const int64_t *)links->data + link * width;
        src[at] = row[0];
        dst[at] = row[1];
        if (pairs->deadlines) pairs->deadlines[at] = row[2];
    }
    return ewi_draw_negatives(
        &sampler->neighbors.base.topology, &sampler->options, ewi_subkey(key, NEGATIVES_PART),
        pairs->deadlines ? pairs->deadlines + pairs->links : NULL, src + pairs->links,
        dst + pairs->links, pairs->count - pairs->links, error);
}

/* Makes the distinct nodes among some ends the seeds, and replaces each end by its seed's index. */
static ew_status share_seeds(const pair_list *pairs, int64_t first, int64_t count, ewi_seeds *seeds,
                             ew_error *error) {
    EWI_SCOPED_ARRAY(memory);
    EWI_TRY(ewi_vector_create(EW_UINT8, 2 * count * (int64_t)sizeof(ewi_keyed), &memory, error));
    ewi_keyed *items = memory.data;
    int64_t *nodes = pairs->seeds + first;
    for (int64_t at = 0; at < count; at++)
        items[at] = (ewi_keyed){pairs->ends[first + at], first + at};
    items = ewi_sort_keyed(items, items + count, count);
    for (int64_t at = 0; at < count; at++) {
        seeds->count += at == 0 || items[at].key != items[at - 1].key;
        nodes[seeds->count - 1] = items[at].key;
        pairs->ends[items[at].value] = seeds->count - 1;
    }
    return EW_OK;
}

/* The same with a seed for each end, but that a triplet negative has its link's source and tree. */
static void plant_seeds(const pair_list *pairs, int64_t first, int64_t count, ewi_seeds *seeds) {
    for (int64_t at = first; at < first + count; at++) {
        int64_t pair = at % pairs->count;
        int64_t tree = pair < pairs->links || !pairs->per_link
                           ? pair
                           : (pair - pairs->links) / pairs->per_link;
        if (tree != pair && at < pairs->count) {
            pairs->ends[at] = pairs->ends[tree];
            continue;
        }
        pairs->seeds[first + seeds->count] = pairs->ends[at];
        pairs->trees[first + seeds->count] = tree;
        pairs->ends[at] = seeds->count++;
    }
}

static ew_status draw(const ew_sampler *base, void *workspace, const ew_array *links, uint64_t key,
                      ew_graph *batch, ew_error *error) {
    const link_sampler *sampler = (const link_sampler *)base;
    const ew_link_options *options = &sampler->options;
    link_workspace *work = workspace;
    double negatives = options->negatives ? ceil(options->amount * (double)links->shape[0]) : 0;
    EWI_TRY(ewi_check_batch_size((int64_t)fmin(negatives, 0x1p60), error));
    int64_t count = links->shape[0] + (int64_t)negatives;
    EWI_SCOPED_ARRAY(ends);
    EWI_SCOPED_ARRAY(lists);
    EWI_TRY(ew_array_create(EW_INT64, 2, (int64_t[]){2, count}, &ends, error));
    EWI_TRY(ewi_vector_create(EW_INT64, 5 * count, &lists, error));
    int64_t *memory = lists.data;
    pair_list pairs = {links->shape[0],
                       count,
                       ends.data,
                       sampler->neighbors.options.temporal ? memory : NULL,
                       memory + count,
                       memory + 3 * count,
                       options->negatives == EW_TRIPLET ? (int64_t)options->amount : 0};
    EWI_TRY(list_pairs(sampler, links, key, &pairs, error));
    EWI_TRY(ewi_pairs_fill(&work->hidden, pairs.ends, count, error));

    ewi_neighborhood wanted = {{{options->src_type}, {options->dst_type}},
                               count,
                               pairs.deadlines,
                               &work->hidden,
                               options->hides,
                               key};
    int64_t sides = options->src_type == options->dst_type ? 1 : 2, per_side = 2 * count / sides;
    for (int64_t side = 0; side < sides; side++) {
        ewi_seeds *seeds = &wanted.seeds[side];
        seeds->nodes = pairs.seeds + side * count;
        seeds->trees = pairs.trees + side * count;
        if (sampler->neighbors.options.disjoint)
            plant_seeds(&pairs, side * count, per_side, seeds);
        else
            EWI_TRY(share_seeds(&pairs, side * count, per_side, seeds, error));
    }
    EWI_TRY(ewi_draw_neighborhood(&sampler->neighbors, &work->neighbors, &wanted, batch, error));
    return ew_columns_set(&batch->columns, &(ew_column){"edge_label_index", EW_NUMBERS, ends},
                          error);
}

ew_status ew_link_sampler_create(const ew_graph *graph, const ew_link_options *options,
                                 ew_sampler **sampler, ew_error *error) {
    static const ewi_sampler_kind kind = {sizeof(link_sampler),
                                          sizeof(link_workspace),
                                          set_up,
                                          check_seeds,
                                          draw,
                                          release_workspace,
                                          release};
    return ewi_sampler_create(&kind, graph, options, sampler, error);
}
