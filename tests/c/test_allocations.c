/* Each allocation of each job fails in turn. LeakSanitizer sees whatever a failure leaves. */
#include "failing.h"
#include "text_stream.h"

#include "edgewise/batch.h"
#include "edgewise/dictionary.h"
#include "edgewise/kernels.h"
#include "edgewise/neighbors.h"
#include "edgewise/queries.h"
#include "edgewise/records.h"
#include "edgewise/sets.h"
#include "edgewise/shards.h"
#include "edgewise/store.h"
#include "edgewise/subgraphs.h"
#include "edgewise/walks.h"

enum { NODES = 40, EDGES = 200, WIDE = 8 };

/* Made anew for each try, so that the indexes cached on it are built again. */
typedef struct {
    ew_graph graph;
    ew_adjacency *edges;
    ew_array x, weights, times, nodes;
} world;

typedef ew_status (*job)(const world *given, int variant, ew_error *error);

static void release_table(ew_table **table) {
    ew_table_close(*table);
}

static void release_importer(ew_importer **importer) {
    ew_importer_release(*importer);
}

static void release_epoch(ew_epoch **epoch) {
    ew_epoch_release(*epoch);
}

static ew_status add_table(ew_importer *importer, bool edges, ew_error *error) {
    static const char *const rows[][WIDTH] = {
        {"a", "b", "c"}, {"ann", "7", "red"}, {"7", "", "1"}, {"cy", "7", "red"}, {0}};
    const ew_use uses[][WIDTH] = {
        {{0, EW_ROLE_ID, "id"}, {1, EW_ROLE_FEATURE, "b", "x"}, {2, EW_ROLE_LABEL, "y"}},
        {{0, EW_ROLE_SOURCE, "a"}, {2, EW_ROLE_DESTINATION, "c"}, {1, EW_ROLE_IDENTIFIER, "b"}}};
    source from = {rows};
    struct ArrowArrayStream stream = stream_of(&from);
    EWI_SCOPED(release_table) ew_table *table = NULL;
    ew_survey surveys[WIDTH];
    EWI_TRY(ew_table_open(&stream, &(ew_table_options){"it"}, &table, error));
    EWI_TRY(ew_table_survey(table, surveys, error));
    if (!edges) return ew_importer_add_nodes(importer, "n", table, uses[0], WIDTH, error);
    return ew_importer_add_edges(importer, (const char *[]){"n", "e", "n"}, table, uses[1], WIDTH,
                                 error);
}

static ew_status importing(const world *given, int spills, ew_error *error) {
    (void)given;
    ew_spill spill =
        spills ? (ew_spill){".", .memory_limit = INT64_C(1) << 40, .step_bytes = 8} : (ew_spill){0};
    ew_import_options options = {.unknown_nodes = EW_UNKNOWN_ADD, .spill = spill};
    EWI_SCOPED(release_importer) ew_importer *importer = NULL;
    GRAPH(graph);
    EWI_TRY(ew_importer_create(&options, &importer, error));
    EWI_TRY(add_table(importer, false, error));
    EWI_TRY(add_table(importer, true, error));
    EWI_TRY(ew_importer_finish(importer, &graph, error));
    EWI_TRY(ew_graph_make_undirected(&graph, &(ew_undirected_options){.spill = spill}, error));
    EWI_TRY(ew_store_save(&graph, "allocations.ew", error));
    return ew_store_verify("allocations.ew", error);
}

static ew_status finding(const world *given, int variant, ew_error *error) {
    (void)variant;
    EWI_SCOPED(ew_dictionary_release) ew_dictionary ids = {0};
    EWI_SCOPED(ew_records_release) ew_records records = {0};
    EWI_SCOPED_ARRAY(nodes);
    EWI_SCOPED_ARRAY(edges);
    ew_record_format format = {(int64_t[]){EW_RECORD_INT64, EW_RECORD_TEXT}, 1, 1, ":"};
    EWI_TRY(ew_parse_records("1\ta\n2\tb\n", 8, &format, &records, error));
    EWI_TRY(ew_dictionary_from_text(&records.texts, &ids, error));
    EWI_TRY(ew_dictionary_find_numbers(&ids, 2, &given->nodes, &nodes, error));
    ew_adjacency *looped;
    EWI_TRY(ew_adjacency_change_loops(given->edges, true, true, &looped, error));
    ew_adjacency_release(looped);
    return ew_find_edges(given->edges, &given->nodes, &given->nodes, &edges, error);
}

static ew_status loading(const world *given, ew_sampler *sampler, ew_array seeds, ew_error *error) {
    ew_field fields[] = {{EW_FIELD_NODE_COLUMN, 0, {"x", EW_NUMBERS, given->x}},
                         {EW_FIELD_EDGE_COLUMN, 0, {"w", EW_NUMBERS, given->weights}},
                         {EW_FIELD_EDGE_INDEX, 0, {"edge_index"}}};
    ew_epoch_options options = {seeds,           NODES,       true, .fields = fields,
                                .num_fields = 3, .threads = 1};
    EWI_SCOPED(release_epoch) ew_epoch *epoch = NULL;
    GRAPH(batch);
    EWI_TRY(ew_epoch_start(sampler, &options, &epoch, error));
    return ew_epoch_next(epoch, &batch, error);
}

static ew_status linking(const world *given, int variant, ew_error *error) {
    bool timed = variant == 3;
    EWI_SCOPED(ew_edge_order_release) ew_edge_order order = {0};
    ew_edge_keys keys = {given->weights, timed ? given->times : (ew_array){0}};
    EWI_TRY(ew_edge_order_create(given->edges, &keys, &order, error));
    ew_link_options options = {{2, (int64_t[]){3, 2}, .outgoing = variant == 4, .temporal = timed,
                                .subgraph_type = variant % 3,
                                .orders = variant == 4 ? NULL : &order},
                               .hides = (uint8_t[]){EW_HIDE_LINKS},
                               .negatives = EW_BINARY,
                               .amount = 1,
                               .true_edges = &given->edges,
                               .num_true_edges = 1};
    SAMPLER(sampler);
    EWI_TRY(ew_link_sampler_create(&given->graph, &options, &sampler, error));
    ew_array links = {given->nodes.data, NULL, EW_INT64, 2, {NODES / 3, 2 + timed}};
    return loading(given, sampler, links, error);
}

static ew_status inducing(const world *given, int variant, ew_error *error) {
    SAMPLER(sampler);
    GRAPH(norms);
    EWI_SCOPED(ew_simple_graph_release) ew_simple_graph simple = {0};
    if (variant > EW_SAINT_WALKS) {
        EWI_TRY(ew_simple_graph_create(&given->graph, &simple, error));
        EWI_TRY(ew_cluster_sampler_create(&given->graph, &given->nodes, NODES, &sampler, error));
    } else {
        EWI_TRY(ew_saint_sampler_create(&given->graph, &(ew_saint_options){variant, 30, 2},
                                        &sampler, error));
        EWI_TRY(ew_saint_norms(sampler, 1, (ew_consent){0}, &norms, error));
    }
    return loading(given, sampler, given->nodes, error);
}

static ew_status walking(const world *given, int variant, ew_error *error) {
    (void)variant;
    EWI_SCOPED_ARRAY(nodes);
    EWI_SCOPED_ARRAY(edges);
    EWI_SCOPED(ew_answer_release) ew_answer answer = {0};
    ew_walk_options options = {&(ew_walk_leg){0}, 1, 4, 0.5, 2};
    EWI_TRY(ew_random_walks(&given->graph, &given->nodes, &options, &nodes, &edges, error));
    ew_query query = {EW_WITHOUT_REPLACEMENT, EW_RAGGED, 3};
    return ew_query_neighbors(&(ew_edge_order){given->edges}, &given->nodes, &query, &answer,
                              error);
}

static ew_status sharding(const world *given, int variant, ew_error *error) {
    (void)variant;
    ew_spread spread = {.bounds = {(int64_t[]){0, 9, NODES}, NULL, EW_INT64, 1, {3}}};
    ew_pick_request request = {.fanout = 2, .nodes = given->nodes, .streams = given->nodes};
    EWI_SCOPED(ew_route_release) ew_route route = {0};
    EWI_SCOPED(ew_picks_release) ew_picks picks = {0};
    EWI_SCOPED_ARRAY(merged);
    EWI_SCOPED_ARRAY(edges);
    EWI_TRY(ew_route_rows(&spread, &given->nodes, &route, error));
    EWI_TRY(ew_pick(&(ew_edge_order){given->edges}, &given->nodes, &request, &picks, error));
    EWI_TRY(ew_merge_rows(&picks.edge_ids, 1, &route.places, &picks.counts, &merged, error));
    return ew_shard_edges(given->edges, EW_BY_SOURCE, &spread, 1, &edges, error);
}

static ew_status collating(const world *given, int variant, ew_error *error) {
    GRAPH(set);
    GRAPH(batch);
    SAMPLER(sampler);
    ew_graph items[] = {given->graph, given->graph};
    EWI_TRY(ew_set_join(items, 2, 0, variant ? "." : NULL, &set, error));
    EWI_TRY(ew_set_sampler_create(&set, &sampler, error));
    ew_array chosen = {(int64_t[]){1, 0, 1}, NULL, EW_INT64, 1, {3}};
    return ew_sampler_sample(sampler, &chosen, 0, &batch, error);
}

static ew_status aggregating(const world *given, int variant, ew_error *error) {
    (void)variant;
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(winners);
    EWI_SCOPED_ARRAY(grad);
    EWI_SCOPED_ARRAY(scores);
    EWI_SCOPED_ARRAY(softmax);
    EWI_SCOPED_ARRAY(grad_scores);
    EWI_SCOPED_ARRAY(sums);
    const ew_array *x = &given->x;
    EWI_TRY(ew_gspmm(given->edges, EW_COPY_LHS, EW_MAX, x, NULL, &out, &winners, error));
    EWI_TRY(ew_gspmm_winner_gradients(given->edges, EW_COPY_LHS, x, NULL, &winners, x, &grad, NULL,
                                      error));
    EWI_TRY(ew_gsddmm(given->edges, EW_DOT, x, EW_SOURCE, x, EW_DESTINATION, &scores, error));
    EWI_TRY(ew_edge_softmax(given->edges, &scores, &softmax, error));
    EWI_TRY(ew_edge_softmax_backward(given->edges, &softmax, &scores, &grad_scores, error));
    return ew_segment_reduce(&given->edges->csc.offsets, EW_MEAN, &scores, &sums, error);
}

static ew_status attending(const world *given, int kind, ew_error *error) {
    ew_array heads = {given->x.data, NULL, EW_FLOAT32, 3, {NODES, 2, WIDE / 2}}, keys = heads,
             weights = heads;
    keys.shape[2] = kind == EW_GAT ? 1 : WIDE / 2, weights.shape[0] = 1;
    ew_attention attention = {
        kind, {heads, keys, keys, kind == EW_GATV2 ? weights : (ew_array){0}}, 0.2, true};
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(log_sums);
    EWI_SCOPED(ew_attention_operands_release) ew_attention_operands gradients = {0};
    EWI_TRY(ew_attention_forward(given->edges, &attention, &out, &log_sums, error));
    return ew_attention_backward(given->edges, &attention, &out, &log_sums, &heads, &gradients,
                                 error);
}

static ew_status multiplying(const world *given, int variant, ew_error *error) {
    (void)variant;
    ew_array weight = {given->x.data, NULL, EW_FLOAT32, 2, {3, 2L * WIDE}};
    ew_sage_layer layer = {EW_MEAN, given->x, given->x, .weight = weight, .relu = true};
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(inputs);
    EWI_SCOPED(ew_linear_gradients_release) ew_linear_gradients gradients = {0};
    EWI_TRY(ew_sage_forward(given->edges, &layer, &out, &inputs, error));
    return ew_linear_backward(&out, &out, 1, &inputs, &weight, true, &gradients, error);
}

/* Returns whether the job met the failure. It may do without an allocation that was only a help. */
static bool try_failing(job run, int variant, int failing, int *errors) {
    static int64_t times[EDGES], nodes[NODES];
    static float weights[EDGES];
    for (int at = 0; at < EDGES; at++)
        times[at] = at % 9, weights[at] = (float)(at % 5), nodes[at % NODES] = at * 7 % NODES;
    RANDOM_EDGES(edges, NODES, NODES, EDGES);
    RANDOM_MATRIX(x, NODES, WIDE, 0);
    EWI_SCOPED(ew_graph_release) ew_graph graph = graph_of(edges.adjacency, &x);
    world given = {graph,
                   edges.adjacency,
                   x,
                   {weights, NULL, EW_FLOAT32, 1, {EDGES}},
                   {times, NULL, EW_INT64, 1, {EDGES}},
                   {nodes, NULL, EW_INT64, 1, {NODES}}};
    ew_error error = {0};
    allocations_to_failure = failing;
    ew_status status = run(&given, variant, &error);
    bool met = atomic_exchange(&allocations_to_failure, 0) == 0;
    if (status != EW_OK && !(met && status == EW_NO_MEMORY && error.message[0]))
        fail_msg("variant %d, allocation %d: status %d, '%s'", variant, failing, status,
                 error.message);
    *errors += status != EW_OK;
    return met;
}

typedef struct {
    job run;
    int variants;
} jobs;

static void each_allocation_may_fail(void **state) {
    const jobs *own = *state;
    for (int variant = 0; variant < own->variants; variant++) {
        int errors = 0, failing = 1;
        while (try_failing(own->run, variant, failing, &errors))
            failing++;
        assert_true(errors > 0 && 10 * errors >= 8 * (failing - 1));
    }
}

#define JOB(run, variants)                                                                         \
    {                                                                                              \
        #run, each_allocation_may_fail, .initial_state = &(jobs) {                                 \
            run, variants                                                                          \
        }                                                                                          \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        JOB(importing, 2), JOB(finding, 1),     JOB(linking, 5),   JOB(inducing, 4),
        JOB(walking, 1),   JOB(sharding, 1),    JOB(collating, 2), JOB(aggregating, 1),
        JOB(attending, 3), JOB(multiplying, 1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
