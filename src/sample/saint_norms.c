/* GraphSAINT's normalisation, from how often trial batches hold each node and edge. */
#include "sample/subgraphs.h"

#include "base/parallel.h"

#include <stdlib.h>

enum {
    TRIAL_EPOCH = -1,       /* whose batches no loader yields */
    FIRST_ROUND = 16,       /* batches; later rounds are sized by what is still to cover */
    BATCHES_IN_TURN = 32,   /* of a thread, between chances to stop */
    MOST_BATCHES = 1 << 30, /* so that a count fits */
};

typedef struct {
    ew_sampler *sampler;
    ew_array *counts; /* int32: by node for each type, then by position for each relation */
    int64_t batches;  /* before this round */
    _Atomic int64_t nodes;
    atomic_bool failed;
    ew_error error;
} tally;

static int32_t parts_of(const ew_graph *graph) {
    return graph->num_node_sets + graph->num_relations;
}

static void release_tally(tally *seen) {
    for (int32_t part = 0; seen->counts && part < parts_of(&seen->sampler->topology); part++)
        ew_array_release(&seen->counts[part]);
    free(seen->counts);
}

static ew_status start_tally(tally *seen, ew_error *error) {
    const ew_graph *graph = &seen->sampler->topology;
    ew_array *counts = seen->counts = ewi_calloc((size_t)parts_of(graph), sizeof *counts, error);
    if (!counts) return EW_NO_MEMORY;
    for (int32_t type = 0; type < graph->num_node_sets; type++)
        EWI_TRY(ewi_vector_filled(EW_INT32, graph->node_sets[type].count, 0, counts++, error));
    for (int32_t index = 0; index < graph->num_relations; index++)
        EWI_TRY(ewi_vector_filled(EW_INT32, graph->relations[index].adjacency->csc.num_edges, 0,
                                  counts++, error));
    return EW_OK;
}

static void count(const ew_array *origin, const ew_array *counts) {
    enum { AHEAD = 16 };
    const int64_t *items = origin->data;
    atomic_int *totals = counts->data;
    for (int64_t at = 0, size = origin->shape[0]; at < size; at++) {
        __builtin_prefetch(&totals[items[ewi_min(at + AHEAD, size - 1)]], 1);
        atomic_fetch_add_explicit(&totals[items[at]], 1, memory_order_relaxed);
    }
}

static void count_batch(void *context, int64_t number, int64_t end, int thread) {
    (void)end, (void)thread;
    tally *seen = context;
    ew_array any_seed = {&(int64_t){0}, NULL, EW_INT64, 1, {1}};
    EWI_SCOPED(ew_graph_release) ew_graph batch = {0};
    ew_error error;
    uint64_t key = ew_batch_key(0, TRIAL_EPOCH, seen->batches + number);
    if (seen->failed) return;
    if (ew_sampler_sample(seen->sampler, &any_seed, key, &batch, &error) != EW_OK) {
        if (!atomic_exchange(&seen->failed, true)) seen->error = error;
        return;
    }
    const ew_array *counts = seen->counts;
    for (int32_t type = 0; type < batch.num_node_sets; type++)
        count(&batch.node_sets[type].origin, counts++);
    for (int32_t index = 0; index < batch.num_relations; index++)
        count(&batch.relations[index].origin, counts++);
    seen->nodes += ewi_flat_nodes(&batch);
}

static ew_status cover(tally *seen, int64_t coverage, ew_consent consent, ew_error *error) {
    double wanted = (double)coverage * (double)ewi_flat_nodes(&seen->sampler->topology);
    int threads = (int)ewi_min(ew_get_num_threads(), EWI_IDLE_WORKSPACES);
    for (int64_t round = FIRST_ROUND; (double)seen->nodes < wanted;) {
        EWI_TRY(ewi_stoppable_for(threads, round, 1, BATCHES_IN_TURN, count_batch, seen, consent,
                                  error));
        if (seen->failed) return EWI_FAIL(error, seen->error.status, "%s", seen->error.message);
        seen->batches += round;
        double needed = wanted / (double)seen->nodes * (double)seen->batches;
        if (needed > MOST_BATCHES)
            return EWI_FAIL(error, EW_INVALID, "a coverage of %" PRId64 " needs %.3g batches",
                            coverage, needed);
        round = (int64_t)needed + 1 - seen->batches;
    }
    return EW_OK;
}

static float at_least_once(const ew_array *counts, int64_t at) {
    return (float)ewi_max(((const int32_t *)counts->data)[at], 1);
}

static ew_status add_node_norm(const tally *seen, int32_t type, ew_node_set *nodes,
                               ew_error *error) {
    EWI_SCOPED_ARRAY(norm);
    EWI_TRY(ewi_vector_create(EW_FLOAT32, nodes->count, &norm, error));
    for (int64_t node = 0; node < nodes->count; node++)
        ((float *)norm.data)[node] =
            (float)seen->batches / at_least_once(&seen->counts[type], node) / (float)nodes->count;
    return ew_columns_set(&nodes->columns, &(ew_column){"node_norm", EW_NUMBERS, norm}, error);
}

static ew_status add_edge_norm(const ew_array *node_counts, const ew_array *edge_counts,
                               ew_relation *relation, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(relation->adjacency);
    const int64_t *offsets = csc->offsets.data;
    EWI_SCOPED_ARRAY(norm);
    EWI_TRY(ew_adjacency_check(relation->adjacency, true, error));
    EWI_TRY(ewi_vector_create(EW_FLOAT32, csc->num_edges, &norm, error));
    for (int64_t row = 0; row < csc->num_dst; row++)
        for (int64_t at = offsets[row]; at < offsets[row + 1]; at++)
            ((float *)norm.data)[ewi_edge_at(csc, at)] =
                at_least_once(node_counts, row) / at_least_once(edge_counts, at);
    return ew_columns_set(&relation->columns, &(ew_column){"edge_norm", EW_NUMBERS, norm}, error);
}

ew_status ew_saint_norms(ew_sampler *sampler, int64_t coverage, ew_consent consent, ew_graph *norms,
                         ew_error *error) {
    *norms = (ew_graph){0};
    if (!ewi_is_saint_sampler(sampler))
        return EWI_FAIL(error, EW_INVALID, "only a GraphSAINT sampler has norms");
    if (coverage < 1)
        return EWI_FAIL(error, EW_INVALID, "the coverage must be at least 1, not %" PRId64,
                        coverage);
    EWI_SCOPED(release_tally) tally seen = {sampler};
    EWI_SCOPED(ew_graph_release) ew_graph made = {0};
    EWI_TRY(start_tally(&seen, error));
    EWI_TRY(cover(&seen, coverage, consent, error));
    EWI_TRY(ewi_copy_topology(&sampler->topology, &made, error));
    for (int32_t type = 0; type < made.num_node_sets; type++)
        EWI_TRY(add_node_norm(&seen, type, &made.node_sets[type], error));
    for (int32_t index = 0; index < made.num_relations; index++) {
        ew_relation *relation = &made.relations[index];
        EWI_TRY(add_edge_norm(&seen.counts[relation->dst_type],
                              &seen.counts[made.num_node_sets + index], relation, error));
    }
    *norms = made;
    made = (ew_graph){0};
    return EW_OK;
}
