#include "sample/subgraphs.h"

void ewi_subgraph_workspace_release(const ew_sampler *sampler, void *workspace) {
    (void)sampler;
    ewi_subgraph_workspace *work = workspace;
    ewi_induce_scratch_release(&work->induce);
    ewi_renumbering_release(&work->distinct);
}

static ew_status add_nodes_of_type(const ew_graph *whole, int32_t type, const ew_array *nodes,
                                   ew_graph *batch, ew_error *error) {
    const int64_t *flat = nodes->data;
    int64_t first = ewi_first_flat_node(whole, type), total = nodes->shape[0], count = 0;
    uint64_t size = (uint64_t)whole->node_sets[type].count;
    for (int64_t at = 0; at < total; at++)
        count += (uint64_t)(flat[at] - first) < size;
    EWI_TRY(ew_graph_add_nodes(batch, whole->node_sets[type].name, count, error));
    EWI_TRY(ewi_vector_create(EW_INT64, count, &batch->node_sets[type].origin, error));
    int64_t *origin = batch->node_sets[type].origin.data;
    for (int64_t at = 0, kept = 0; kept < count; at++) {
        origin[kept] = flat[at] - first;
        kept += (uint64_t)(flat[at] - first) < size;
    }
    return EW_OK;
}

ew_status ewi_subgraph_of(const ew_sampler *sampler, ewi_subgraph_workspace *workspace,
                          const ew_array *nodes, ew_graph *batch, ew_error *error) {
    for (int32_t type = 0; type < sampler->topology.num_node_sets; type++)
        EWI_TRY(add_nodes_of_type(&sampler->topology, type, nodes, batch, error));
    return ewi_induce(&sampler->topology, &workspace->induce, batch, error);
}

static ew_status set_up(ew_sampler *sampler, const void *options, ew_error *error) {
    (void)sampler, (void)options, (void)error;
    return EW_OK;
}

static void release(ew_sampler *sampler) {
    (void)sampler;
}

static ew_status check_seeds(const ew_sampler *sampler, const ew_array *seeds, ew_error *error) {
    return ewi_check_numbers(seeds, ewi_flat_nodes(&sampler->topology), "node", error);
}

static ew_status draw(const ew_sampler *sampler, void *workspace, const ew_array *seeds,
                      uint64_t key, ew_graph *batch, ew_error *error) {
    (void)key;
    return ewi_subgraph_of(sampler, workspace, seeds, batch, error);
}

ew_status ew_induced_sampler_create(const ew_graph *graph, ew_sampler **sampler, ew_error *error) {
    static const ewi_sampler_kind kind =
        EWI_SUBGRAPH_KIND(ew_sampler, set_up, check_seeds, draw, release);
    return ewi_sampler_create(&kind, graph, NULL, sampler, error);
}
