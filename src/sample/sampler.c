#include "sample/sampler.h"

#include "base/random.h"

#include <stdlib.h>

uint64_t ew_batch_key(uint64_t seed, int64_t epoch, int64_t batch) {
    return ewi_subkey(ewi_subkey(ewi_scramble(seed), (uint64_t)epoch), (uint64_t)batch);
}

ew_status ewi_copy_topology(const ew_graph *graph, ew_graph *copy, ew_error *error) {
    for (int32_t type = 0; type < graph->num_node_sets; type++)
        EWI_TRY(ew_graph_add_nodes(copy, graph->node_sets[type].name, graph->node_sets[type].count,
                                   error));
    for (int32_t index = 0; index < graph->num_relations; index++) {
        const ew_relation *relation = &graph->relations[index];
        EWI_TRY(ew_adjacency_check(relation->adjacency, false, error));
        EWI_TRY(ew_graph_add_relation(copy, relation->src_type, relation->name, relation->dst_type,
                                      relation->adjacency, error));
        copy->relations[index].reverse = relation->reverse;
    }
    return EW_OK;
}

ew_status ewi_sampler_create(const ewi_sampler_kind *kind, const ew_graph *graph,
                             const void *options, ew_sampler **sampler, ew_error *error) {
    *sampler = NULL;
    EWI_SCOPED(ewi_sampler_release_at) ew_sampler *made = ewi_calloc(1, kind->bytes, error);
    if (!made) return EW_NO_MEMORY;
    made->kind = kind;
    made->references = 1;
    EWI_TRY(ewi_copy_topology(graph, &made->topology, error));
    EWI_TRY(kind->set_up(made, options, error));
    *sampler = made;
    made = NULL;
    return EW_OK;
}

static void free_workspace(const ew_sampler *sampler, void *workspace) {
    if (workspace) sampler->kind->release_workspace(sampler, workspace);
    free(workspace);
}

void ew_sampler_release(ew_sampler *sampler) {
    if (!sampler || atomic_fetch_sub(&sampler->references, 1) > 1) return;
    for (int place = 0; place < EWI_IDLE_WORKSPACES; place++)
        free_workspace(sampler, sampler->idle[place]);
    sampler->kind->release(sampler);
    ew_graph_release(&sampler->topology);
    free(sampler);
}

void ewi_sampler_release_at(ew_sampler **sampler) {
    ew_sampler_release(*sampler);
}

ew_status ewi_sampler_check_seeds(const ew_sampler *sampler, const ew_array *seeds,
                                  ew_error *error) {
    if (seeds->dtype != EW_INT64 || seeds->ndim == 0)
        return EWI_FAIL(error, EW_INVALID, "seeds must be an int64 array");
    EWI_TRY(ew_array_check(seeds, error));
    return sampler->kind->check_seeds(sampler, seeds, error);
}

ew_status ewi_check_node_type(const ew_graph *graph, int32_t type, ew_error *error) {
    if (type >= 0 && type < graph->num_node_sets) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "there is no node type %d among %d", type,
                    graph->num_node_sets);
}

ew_status ewi_check_seed_nodes(const ew_array *seeds, int64_t column, const ew_node_set *nodes,
                               ew_error *error) {
    for (int64_t row = 0, width = ew_array_width(seeds); row < seeds->shape[0]; row++) {
        int64_t seed = ((const int64_t *)seeds->data)[row * width + column];
        if (seed < 0 || seed >= nodes->count)
            return EWI_FAIL(error, EW_OUT_OF_RANGE,
                            "seed %" PRId64 " is not in the graph, which has %" PRId64
                            " nodes of type '%s'",
                            seed, nodes->count, nodes->name);
    }
    return EW_OK;
}

/* Without a lock, which a fork could leave held. */
static void *take_workspace(ew_sampler *sampler, ew_error *error) {
    for (int place = 0; place < EWI_IDLE_WORKSPACES; place++) {
        void *workspace = atomic_exchange(&sampler->idle[place], NULL);
        if (workspace) return workspace;
    }
    return ewi_calloc(1, sampler->kind->workspace_bytes, error);
}

static void leave_workspace(ew_sampler *sampler, void *workspace) {
    for (int place = 0; workspace && place < EWI_IDLE_WORKSPACES; place++)
        workspace = atomic_exchange(&sampler->idle[place], workspace);
    free_workspace(sampler, workspace);
}

ew_status ew_sampler_sample(ew_sampler *sampler, const ew_array *seeds, uint64_t key,
                            ew_graph *batch, ew_error *error) {
    *batch = (ew_graph){0};
    EWI_TRY(ewi_sampler_check_seeds(sampler, seeds, error));
    void *workspace = take_workspace(sampler, error);
    if (!workspace) return EW_NO_MEMORY;
    ew_status status = sampler->kind->draw(sampler, workspace, seeds, key, batch, error);
    if (status == EW_OK) {
        leave_workspace(sampler, workspace);
    } else { /* it may have been left in mid-step */
        free_workspace(sampler, workspace);
        ew_graph_release(batch);
    }
    return status;
}

ew_status ewi_batch_add_relation(ew_graph *batch, const ew_relation *whole, const ew_csc *csc,
                                 const ew_array *positions, ew_error *error) {
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *adjacency = NULL;
    EWI_TRY(ewi_adjacency_from_valid_csc(csc, &adjacency, error));
    adjacency->calls_before_clustering = EWI_CALLS_FOR_A_BATCH;
    EWI_TRY(ew_graph_add_relation(batch, whole->src_type, whole->name, whole->dst_type, adjacency,
                                  error));
    ew_relation *part = &batch->relations[batch->num_relations - 1];
    part->origin = ew_array_retain(positions);
    part->drawn_from = whole->adjacency ? ew_adjacency_retain(whole->adjacency) : NULL;
    return EW_OK;
}
