/* Each hop picks edges for the nodes that the hop before found, relation by relation, and
 * renumbers their sources. Frontiers are consecutive runs of the batch's nodes, so every relation's
 * CSC is written front to back and is never sorted. */
#include "sample/neighbors.h"

#include <stdlib.h>

typedef struct ewi_type_state {
    ewi_renumbering map;
    ewi_forest forest; /* in its place, in a disjoint batch */
    int64_t frontier_begin, frontier_end;
} type_state;

typedef struct {
    const ewi_neighbor_sampler *sampler;
    const ew_neighbor_options *options;
    ewi_neighbor_workspace *work;
    const ewi_neighborhood *wanted;
    ew_graph *batch;
} drawing;

void ewi_neighbors_release_workspace(const ew_sampler *base, void *workspace) {
    ewi_neighbor_workspace *work = workspace;
    for (int32_t type = 0; work->types && type < base->topology.num_node_sets; type++) {
        ewi_renumbering_release(&work->types[type].map);
        ewi_forest_release(&work->types[type].forest);
    }
    for (int32_t index = 0; work->picked && index < base->topology.num_relations; index++)
        ewi_picked_release(&work->picked[index]);
    ewi_pick_scratch_release(&work->scratch);
    ewi_induce_scratch_release(&work->inducing);
    free(work->types);
    free(work->picked);
}

static ew_array *nodes_of(const drawing *job, int32_t type) {
    type_state *state = &job->work->types[type];
    return job->options->disjoint ? &state->forest.nodes : &state->map.nodes;
}

/* The relation as it is followed: its destinations are expanded, and its sources are found. */
static ew_relation followed(const drawing *job, int32_t index) {
    const ew_relation *whole = &job->sampler->base.topology.relations[index];
    bool outgoing = job->options->outgoing;
    return (ew_relation){whole->name, outgoing ? whole->dst_type : whole->src_type,
                         outgoing ? whole->src_type : whole->dst_type};
}

static ewi_hiding hiding_of(const drawing *job, int32_t index) {
    return (ewi_hiding){job->wanted->pairs, job->wanted->hides ? job->wanted->hides[index] : 0};
}

/* Makes each type's newest nodes its frontier, and records how many they are. */
static void advance_frontiers(const drawing *job, int32_t hop) {
    for (int32_t type = 0; type < job->batch->num_node_sets; type++) {
        type_state *state = &job->work->types[type];
        ew_node_set *part = &job->batch->node_sets[type];
        state->frontier_begin = state->frontier_end;
        state->frontier_end = part->count = nodes_of(job, type)->shape[0];
        ((int64_t *)part->hop_counts.data)[hop] = state->frontier_end - state->frontier_begin;
    }
}

static ew_status start_type(const drawing *job, int32_t type, ew_error *error) {
    const ew_node_set *whole = &job->sampler->base.topology.node_sets[type];
    const ewi_seeds *given = job->wanted->seeds;
    ewi_seeds seeds = given[0].type == type   ? given[0]
                      : given[1].type == type ? given[1]
                                              : (ewi_seeds){0};
    double expected = job->sampler->nodes_per_seed * (double)(given[0].count + given[1].count);
    type_state *state = &job->work->types[type];
    state->frontier_end = 0;
    EWI_TRY(ewi_check_batch_size(seeds.count, error));
    EWI_TRY(job->options->disjoint ? ewi_forest_start(&state->forest, job->wanted->num_trees,
                                                      seeds.nodes, seeds.trees, seeds.count, error)
                                   : ewi_renumbering_start(&state->map, whole->count, expected,
                                                           seeds.nodes, seeds.count, error));
    EWI_TRY(ew_graph_add_nodes(job->batch, whole->name, 0, error));
    return ewi_vector_create(EW_INT64, (int64_t)job->options->hops + 1,
                             &job->batch->node_sets[type].hop_counts, error);
}

/* Renumbering sends a loop to its node's first row, where a repeated seed's would be no loop. */
static void keep_loops(const int64_t *nodes, int64_t seeds, const int64_t *offsets,
                       int32_t *sources) {
    for (int64_t row = 0; row < seeds; row++)
        for (int64_t at = offsets[row]; at < offsets[row + 1]; at++)
            if (sources[at] < row && nodes[sources[at]] == nodes[row]) sources[at] = (int32_t)row;
}

static ewi_pick_request request_of(const drawing *job, int32_t hop, int32_t index) {
    const ew_neighbor_options *options = job->options;
    ew_relation relation = followed(job, index);
    const type_state *dst = &job->work->types[relation.dst_type];
    ewi_pick_request request = {
        .frontier = (const int64_t *)nodes_of(job, relation.dst_type)->data + dst->frontier_begin,
        .count = dst->frontier_end - dst->frontier_begin,
        .fanout =
            options->fanouts[(int64_t)hop * job->sampler->base.topology.num_relations + index],
        .replace = options->replace,
        .takes_last = options->takes_last,
        .nodes_repeat = hop == 0 || options->disjoint,
        .key = ewi_subkey(ewi_subkey(job->wanted->key, (uint64_t)hop), (uint64_t)index),
        .trees = options->disjoint ? (const int64_t *)dst->forest.trees.data + dst->frontier_begin
                                   : NULL,
        .deadlines = job->wanted->deadlines,
    };
    /* The ends of hidden edges are seeds, which later hops meet again only in another tree. */
    if (request.nodes_repeat)
        request.hiding =
            options->outgoing ? ewi_hiding_reversed(hiding_of(job, index)) : hiding_of(job, index);
    return request;
}

static ew_status pick_remotely(const drawing *job, int32_t hop, ew_error *error) {
    EWI_SCOPED(ewi_exchange_release) ewi_exchange exchange = {0};
    const ew_graph *graph = &job->sampler->base.topology;
    EWI_TRY(ewi_exchange_create(graph->num_relations, &exchange, error));
    for (int32_t index = 0; index < exchange.count; index++) {
        ewi_pick_request request = request_of(job, hop, index);
        EWI_TRY(ewi_extend_request(&request, &exchange.requests[index], error));
    }
    EWI_TRY(ewi_exchange_send(&job->options->remote, &exchange, error));
    for (int32_t index = 0; index < exchange.count; index++)
        EWI_TRY(ewi_take_answer(&exchange, index,
                                graph->node_sets[followed(job, index).src_type].count,
                                &job->work->picked[index], error));
    return EW_OK;
}

static ew_status expand(const drawing *job, int32_t hop, int32_t index, ew_error *error) {
    const ew_neighbor_options *options = job->options;
    ew_relation relation = followed(job, index);
    type_state *src = &job->work->types[relation.src_type],
               *dst = &job->work->types[relation.dst_type];
    ewi_picked *picked = &job->work->picked[index];
    ewi_pick_request request = request_of(job, hop, index);
    if (!options->remote.pick)
        EWI_TRY(ewi_pick(&options->orders[index], &request, &job->work->scratch, picked, error));
    const int64_t *offsets = (const int64_t *)picked->offsets.data + dst->frontier_begin;
    int32_t *sources = picked->sources.data;
    EWI_TRY(options->disjoint
                ? ewi_forest_renumber(&src->forest, &dst->forest.trees, dst->frontier_begin,
                                      offsets, request.count, sources, error)
                : ewi_renumber(&src->map, sources + offsets[0], offsets[request.count] - offsets[0],
                               error));
    if (hop == 0 && src == dst)
        keep_loops(nodes_of(job, relation.dst_type)->data, request.count, offsets, sources);
    return EW_OK;
}

/* Adds the edges that were drawn, pointing as they do in the whole graph. */
static ew_status add_drawn(const drawing *job, int32_t index, const ew_csc *drawn,
                           ew_error *error) {
    ew_relation whole = job->sampler->base.topology.relations[index];
    const ew_array *positions = &job->work->picked[index].positions;
    whole.adjacency = job->options->remote.pick ? NULL : job->options->orders[index].adjacency;
    if (!job->options->outgoing)
        return ewi_batch_add_relation(job->batch, &whole, drawn, positions, error);
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *backwards = NULL;
    ew_adjacency *forwards;
    EWI_TRY(ewi_adjacency_from_valid_csc(drawn, &backwards, error));
    EWI_TRY(ew_adjacency_reversed(backwards, &forwards, error));
    return ewi_batch_add_relation(job->batch, &whole, &forwards->csc, positions, error);
}

static ew_status add_relation(const drawing *job, int32_t index, ew_error *error) {
    ew_relation relation = followed(job, index);
    const ew_node_set *dst = &job->batch->node_sets[relation.dst_type];
    ewi_picked *picked = &job->work->picked[index];
    int64_t edges = picked->sources.shape[0], expanded = picked->offsets.shape[0] - 1;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a relation implies node types
    int64_t rows = dst->count;
    EWI_TRY(ewi_array_resize(&picked->offsets, rows + 1, error));
    int64_t *offsets = picked->offsets.data;
    for (int64_t row = expanded; row < rows; row++)
        offsets[row + 1] = edges;

    ew_csc csc = {job->batch->node_sets[relation.src_type].count, rows, edges, picked->offsets,
                  picked->sources};
    EWI_TRY(add_drawn(job, index, &csc, error));
    ew_array *hop_counts = &job->batch->relations[index].hop_counts;
    EWI_TRY(ewi_vector_create(EW_INT64, job->options->hops, hop_counts, error));
    const int64_t *node_counts = dst->hop_counts.data;
    for (int64_t hop = 0, row = 0; hop < job->options->hops; row += node_counts[hop++])
        ((int64_t *)hop_counts->data)[hop] = offsets[row + node_counts[hop]] - offsets[row];
    return EW_OK;
}

static ew_status add_induced(const drawing *job, ew_error *error) {
    ew_graph *batch = job->batch;
    const ew_graph *graph = &job->sampler->base.topology;
    const ew_remote_edges *remote = &job->options->remote;
    EWI_TRY(remote->pick ? ewi_induce_remotely(graph, remote, &job->work->inducing, batch, error)
                         : ewi_induce(graph, &job->work->inducing, batch, error));
    for (int32_t index = 0; index < batch->num_relations; index++) {
        ew_relation *part = &batch->relations[index];
        const ew_node_set *nodes = &batch->node_sets[part->dst_type];
        const ew_csc *csc = &part->adjacency->csc;
        if (hiding_of(job, index).flags) ewi_drop_hidden(hiding_of(job, index), batch, part);
        if (part->src_type == part->dst_type)
            keep_loops(nodes->origin.data, *(const int64_t *)nodes->hop_counts.data,
                       csc->offsets.data, csc->indices.data);
    }
    return EW_OK;
}

static ew_status add_edges(const drawing *job, ew_error *error) {
    const ew_graph *graph = &job->sampler->base.topology;
    if (job->options->subgraph_type == EW_INDUCED) return add_induced(job, error);
    for (int32_t index = 0; index < graph->num_relations; index++)
        EWI_TRY(add_relation(job, index, error));
    if (job->options->subgraph_type == EW_DIRECTIONAL) return EW_OK;
    return ewi_add_reverses(job->sampler, job->wanted->deadlines, job->batch, error);
}

ew_status ewi_draw_neighborhood(const ewi_neighbor_sampler *sampler, ewi_neighbor_workspace *work,
                                const ewi_neighborhood *wanted, ew_graph *batch, ew_error *error) {
    int32_t types = sampler->base.topology.num_node_sets,
            relations = sampler->base.topology.num_relations;
    const drawing job = {sampler, &sampler->options, work, wanted, batch};
    if (!work->types) {
        work->types = ewi_calloc((size_t)types, sizeof *work->types, error);
        work->picked = ewi_calloc((size_t)relations, sizeof *work->picked, error);
        if (!work->types || !work->picked) return EW_NO_MEMORY;
    }
    for (int32_t type = 0; type < types; type++)
        EWI_TRY(start_type(&job, type, error));
    for (int32_t index = 0; index < relations; index++)
        EWI_TRY(ewi_picked_create(&work->picked[index], error));
    advance_frontiers(&job, 0);
    for (int32_t hop = 0; hop < sampler->options.hops; hop++) {
        if (sampler->options.remote.pick) EWI_TRY(pick_remotely(&job, hop, error));
        for (int32_t index = 0; index < relations; index++)
            EWI_TRY(expand(&job, hop, index, error));
        advance_frontiers(&job, hop + 1);
    }
    for (int32_t type = 0; type < types; type++) {
        batch->node_sets[type].origin = ewi_move(nodes_of(&job, type));
        batch->node_sets[type].trees = ewi_move(&work->types[type].forest.trees);
    }
    EWI_TRY(add_edges(&job, error));
    for (int32_t index = 0; index < relations; index++)
        ewi_picked_release(&work->picked[index]);
    return EW_OK;
}
