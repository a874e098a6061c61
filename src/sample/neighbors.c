/* Each hop picks edges for the nodes that the hop before found, relation by relation, and
 * renumbers their sources. Frontiers are consecutive runs of the batch's nodes, so every relation's
 * CSC is written front to back and is never sorted. */
#include "edgewise/neighbors.h"

#include "base/random.h"
#include "sample/pick.h"
#include "sample/renumber.h"
#include "sample/sampler.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    ewi_renumbering map;
    int64_t frontier_begin, frontier_end;
} type_state;

typedef struct {
    ew_sampler base;
    ew_neighbor_options options;
    double nodes_per_seed;
} neighbor_sampler;

typedef struct {
    ew_graph topology;
    ew_neighbor_options options;
    double nodes_per_seed; /* a rough bound */
    type_state *types;
    ewi_picked *picked; /* by relation */
    ewi_pick_scratch scratch;
} work;

static ew_status check_options(const ew_graph *graph, const ew_neighbor_options *options,
                               ew_error *error) {
    if (options->seed_type < 0 || options->seed_type >= graph->num_node_sets)
        return EWI_FAIL(error, EW_INVALID, "the seeds have node type %d, but there are %d types",
                        options->seed_type, graph->num_node_sets);
    if (options->hops < 0)
        return EWI_FAIL(error, EW_INVALID, "there cannot be %d hops", options->hops);
    for (int64_t at = 0; at < (int64_t)options->hops * graph->num_relations; at++)
        if (options->fanouts[at] < EW_ALL_NEIGHBORS || options->fanouts[at] > INT32_MAX)
            return EWI_FAIL(error, EW_INVALID, "a fan-out is 0 to %d, or -1 for all, not %" PRId64,
                            INT32_MAX, options->fanouts[at]);
    return EW_OK;
}

static double estimate_nodes_per_seed(const ew_graph *graph, const ew_neighbor_options *options) {
    double total = 1, frontier = 1;
    const int64_t *fanout = options->fanouts;
    for (int32_t hop = 0; hop < options->hops; hop++) {
        double growth = 0;
        for (int32_t index = 0; index < graph->num_relations; index++, fanout++) {
            const ew_csc *csc = ew_adjacency_csc(graph->relations[index].adjacency);
            int64_t usual_degree = ewi_ceil_div(csc->num_edges, ewi_max(csc->num_dst, 1));
            growth += (double)(*fanout < 0 ? usual_degree : ewi_min(*fanout, usual_degree));
        }
        frontier *= growth;
        total += frontier;
    }
    return total;
}

static ew_status set_up(ew_sampler *base, const void *given, ew_error *error) {
    neighbor_sampler *sampler = (neighbor_sampler *)base;
    const ew_neighbor_options *options = given;
    EWI_TRY(check_options(&base->topology, options, error));
    size_t count = (size_t)options->hops * (size_t)base->topology.num_relations;
    int64_t *fanouts = ewi_calloc(count, sizeof *fanouts, error);
    sampler->options = *options;
    sampler->options.fanouts = fanouts;
    if (!fanouts) return EW_NO_MEMORY;
    if (count) memcpy(fanouts, options->fanouts, count * sizeof *fanouts);
    sampler->nodes_per_seed = estimate_nodes_per_seed(&base->topology, options);
    return EW_OK;
}

static void release(ew_sampler *base) {
    free((int64_t *)((neighbor_sampler *)base)->options.fanouts);
}

static void release_workspace(const ew_sampler *base, void *workspace) {
    work *sampler = workspace;
    for (int32_t type = 0; sampler->types && type < base->topology.num_node_sets; type++)
        ewi_renumbering_release(&sampler->types[type].map);
    for (int32_t index = 0; sampler->picked && index < base->topology.num_relations; index++)
        ewi_picked_release(&sampler->picked[index]);
    ewi_pick_scratch_release(&sampler->scratch);
    free(sampler->types);
    free(sampler->picked);
}

static ew_status check_seeds(const ew_sampler *base, const ew_array *seeds, ew_error *error) {
    return ewi_check_seed_nodes(
        seeds, 0, &base->topology.node_sets[((const neighbor_sampler *)base)->options.seed_type],
        error);
}

/* Makes each type's newest nodes its frontier, and records how many they are. */
static void advance_frontiers(work *sampler, int32_t hop, ew_graph *batch) {
    for (int32_t type = 0; type < batch->num_node_sets; type++) {
        type_state *state = &sampler->types[type];
        state->frontier_begin = state->frontier_end;
        state->frontier_end = batch->node_sets[type].count = state->map.nodes.shape[0];
        int64_t *counts = batch->node_sets[type].hop_counts.data;
        counts[hop] = state->frontier_end - state->frontier_begin;
    }
}

static ew_status start_batch(work *sampler, const ew_array *seeds, ew_graph *batch,
                             ew_error *error) {
    const ew_graph *graph = &sampler->topology;
    double expected = sampler->nodes_per_seed * (double)seeds->shape[0];
    if (seeds->shape[0] > EW_MAX_NODES)
        return EWI_FAIL(error, EW_INVALID, "a batch has at most %d seeds", EW_MAX_NODES);
    for (int32_t type = 0; type < graph->num_node_sets; type++) {
        int64_t count = type == sampler->options.seed_type ? seeds->shape[0] : 0;
        sampler->types[type].frontier_end = 0;
        EWI_TRY(ewi_renumbering_start(&sampler->types[type].map, graph->node_sets[type].count,
                                      expected, seeds->data, count, error));
        EWI_TRY(ew_graph_add_nodes(batch, graph->node_sets[type].name, 0, error));
        EWI_TRY(ewi_vector_create(EW_INT64, (int64_t)sampler->options.hops + 1,
                                  &batch->node_sets[type].hop_counts, error));
    }
    for (int32_t index = 0; index < graph->num_relations; index++)
        EWI_TRY(ewi_picked_create(&sampler->picked[index], error));
    advance_frontiers(sampler, 0, batch);
    return EW_OK;
}

static ew_status expand(work *sampler, int32_t hop, int32_t index, uint64_t key, ew_error *error) {
    const ew_relation *relation = &sampler->topology.relations[index];
    const type_state *dst = &sampler->types[relation->dst_type];
    ewi_picked *picked = &sampler->picked[index];
    ewi_pick_request request = {
        .frontier = (const int64_t *)dst->map.nodes.data + dst->frontier_begin,
        .count = dst->frontier_end - dst->frontier_begin,
        .fanout = sampler->options.fanouts[(int64_t)hop * sampler->topology.num_relations + index],
        .replace = sampler->options.replace,
        .nodes_repeat = hop == 0,
        .key = ewi_subkey(ewi_subkey(key, (uint64_t)hop), (uint64_t)index),
    };
    int64_t before = picked->sources.shape[0];
    EWI_TRY(ewi_pick_uniform(ew_adjacency_csc(relation->adjacency), &request, &sampler->scratch,
                             picked, error));
    return ewi_renumber(&sampler->types[relation->src_type].map,
                        (int32_t *)picked->sources.data + before, picked->sources.shape[0] - before,
                        error);
}

static ew_status add_relation(work *sampler, int32_t index, ew_graph *batch, ew_error *error) {
    const ew_relation *whole = &sampler->topology.relations[index];
    const ew_node_set *dst = &batch->node_sets[whole->dst_type];
    ewi_picked *picked = &sampler->picked[index];
    int64_t edges = picked->sources.shape[0], expanded = picked->offsets.shape[0] - 1;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a relation implies node types
    int64_t rows = dst->count;
    EWI_TRY(ewi_array_resize(&picked->offsets, rows + 1, error));
    int64_t *offsets = picked->offsets.data;
    for (int64_t row = expanded; row < rows; row++)
        offsets[row + 1] = edges;

    ew_csc csc = {batch->node_sets[whole->src_type].count, rows, edges, picked->offsets,
                  picked->sources};
    EWI_TRY(ewi_batch_add_relation(batch, whole, &csc, &picked->positions, error));
    ew_relation *relation = &batch->relations[index];
    ewi_picked_release(picked);
    EWI_TRY(ewi_vector_create(EW_INT64, sampler->options.hops, &relation->hop_counts, error));
    const int64_t *node_counts = dst->hop_counts.data;
    int64_t *edge_counts = relation->hop_counts.data;
    for (int64_t hop = 0, row = 0; hop < sampler->options.hops; row += node_counts[hop++])
        edge_counts[hop] = offsets[row + node_counts[hop]] - offsets[row];
    return EW_OK;
}

static ew_status draw(const ew_sampler *base, void *workspace, const ew_array *seeds, uint64_t key,
                      ew_graph *batch, ew_error *error) {
    work *sampler = workspace;
    int32_t relations = base->topology.num_relations;
    if (!sampler->types) {
        sampler->topology = base->topology;
        sampler->options = ((const neighbor_sampler *)base)->options;
        sampler->nodes_per_seed = ((const neighbor_sampler *)base)->nodes_per_seed;
        sampler->types =
            ewi_calloc((size_t)base->topology.num_node_sets, sizeof *sampler->types, error);
        sampler->picked = ewi_calloc((size_t)relations, sizeof *sampler->picked, error);
        if (!sampler->types || !sampler->picked) return EW_NO_MEMORY;
    }
    EWI_TRY(start_batch(sampler, seeds, batch, error));
    for (int32_t hop = 0; hop < sampler->options.hops; hop++) {
        for (int32_t index = 0; index < relations; index++)
            EWI_TRY(expand(sampler, hop, index, key, error));
        advance_frontiers(sampler, hop + 1, batch);
    }
    for (int32_t type = 0; type < batch->num_node_sets; type++)
        batch->node_sets[type].origin = ewi_move(&sampler->types[type].map.nodes);
    for (int32_t index = 0; index < relations; index++)
        EWI_TRY(add_relation(sampler, index, batch, error));
    return EW_OK;
}

ew_status ew_neighbor_sampler_create(const ew_graph *graph, const ew_neighbor_options *options,
                                     ew_sampler **sampler, ew_error *error) {
    static const ewi_sampler_kind kind = {
        sizeof(neighbor_sampler), sizeof(work), set_up, check_seeds, draw,
        release_workspace,        release};
    return ewi_sampler_create(&kind, graph, options, sampler, error);
}
