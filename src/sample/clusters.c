/* Batches that are unions of a partition's parts. */
#include "sample/subgraphs.h"

#include <string.h>

typedef struct {
    const ew_array *parts;
    int64_t num_parts;
} cluster_options;

typedef struct {
    ew_sampler base;
    int64_t num_parts;
    ew_array offsets, members; /* int64: each part's flat nodes, rising */
} cluster_sampler;

static ew_status set_up(ew_sampler *base, const void *given, ew_error *error) {
    cluster_sampler *sampler = (cluster_sampler *)base;
    const cluster_options *options = given;
    int64_t nodes = ewi_flat_nodes(&base->topology);
    int64_t num_parts = sampler->num_parts = options->num_parts;
    if (num_parts < 1 || num_parts > EW_MAX_NODES)
        return EWI_FAIL(error, EW_INVALID, "there cannot be %" PRId64 " parts", num_parts);
    EWI_TRY(ewi_check_numbers(options->parts, num_parts, "part", error));
    if (options->parts->shape[0] != nodes)
        return EWI_FAIL(error, EW_INVALID,
                        "expected the parts of %" PRId64 " nodes, not of %" PRId64, nodes,
                        options->parts->shape[0]);
    EWI_TRY(ewi_vector_filled(EW_INT64, num_parts + 1, 0, &sampler->offsets, error));
    EWI_TRY(ewi_vector_create(EW_INT64, nodes, &sampler->members, error));
    const int64_t *parts = options->parts->data;
    int64_t *offsets = sampler->offsets.data, *members = sampler->members.data;
    for (int64_t node = 0; node < nodes; node++)
        offsets[parts[node]]++;
    for (int64_t part = 0; part < num_parts; part++)
        offsets[part + 1] += offsets[part];
    for (int64_t node = nodes; node--;)
        members[--offsets[parts[node]]] = node;
    return EW_OK;
}

static void release(ew_sampler *base) {
    ew_array_release(&((cluster_sampler *)base)->offsets);
    ew_array_release(&((cluster_sampler *)base)->members);
}

static ew_status check_seeds(const ew_sampler *base, const ew_array *seeds, ew_error *error) {
    return ewi_check_numbers(seeds, ((const cluster_sampler *)base)->num_parts, "part", error);
}

static ew_status draw(const ew_sampler *base, void *workspace, const ew_array *seeds, uint64_t key,
                      ew_graph *batch, ew_error *error) {
    (void)key;
    const cluster_sampler *sampler = (const cluster_sampler *)base;
    const int64_t *offsets = sampler->offsets.data, *members = sampler->members.data;
    EWI_SCOPED_ARRAY(nodes);
    EWI_TRY(ewi_vector_create(EW_INT64, 0, &nodes, error));
    for (int64_t at = 0; at < seeds->shape[0]; at++) {
        int64_t part = ((const int64_t *)seeds->data)[at], before = nodes.shape[0];
        int64_t size = offsets[part + 1] - offsets[part];
        EWI_TRY(ewi_array_resize(&nodes, before + size, error));
        memcpy((int64_t *)nodes.data + before, members + offsets[part],
               (size_t)size * sizeof *members);
    }
    return ewi_subgraph_of(base, workspace, &nodes, batch, error);
}

ew_status ew_cluster_sampler_create(const ew_graph *graph, const ew_array *parts, int64_t num_parts,
                                    ew_sampler **sampler, ew_error *error) {
    static const ewi_sampler_kind kind =
        EWI_SUBGRAPH_KIND(cluster_sampler, set_up, check_seeds, draw, release);
    return ewi_sampler_create(&kind, graph, &(cluster_options){parts, num_parts}, sampler, error);
}
