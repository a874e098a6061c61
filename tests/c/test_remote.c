/* Three shards in this process, against the graph that they were cut from. */
#include "support.h"

#include "edgewise/neighbors.h"
#include "edgewise/queries.h"
#include "edgewise/shards.h"

enum { NODES = 60, EDGES = 900, SHARDS = 3, SEEDS = 25 };
enum { OUTGOING = 1, DISJOINT = 2, REPLACE = 4, LINKS = 8, VARIANTS = 16 };

typedef struct {
    const random_edges *edges;
    ew_adjacency *followed;
    ew_spread spread;
    int references, exchanges;
    bool garbles;
} shards;

static int64_t bounds[] = {0, 10, 10, NODES};

static ew_array stretch(const ew_array *vector, int64_t begin, int64_t end) {
    return (ew_array){(int64_t *)vector->data + begin, NULL, EW_INT64, 1, {end - begin}};
}

static ew_array in_route_order(const ew_array *vector, const ew_route *route) {
    ew_array ordered;
    SUCCEEDS(ewi_array_like(vector, vector->shape[0], &ordered, &error));
    for (int64_t at = 0; at < vector->shape[0]; at++)
        ((int64_t *)ordered.data)[at] =
            ((int64_t *)vector->data)[((int64_t *)route->places.data)[at]];
    return ordered;
}

static ew_status pick(void *context, const ew_pick_request *request, int32_t count,
                      ew_picks *answer, ew_error *unused) {
    (void)unused;
    shards *all = context;
    assert_int_equal(count, 1);
    all->exchanges++;
    EWI_SCOPED(ew_route_release) ew_route route = {0};
    SUCCEEDS(ew_route_rows(&all->spread, &request->nodes, &route, &error));
    EWI_SCOPED(ew_array_release) ew_array nodes = in_route_order(&request->nodes, &route);
    EWI_SCOPED(ew_array_release) ew_array streams = in_route_order(&request->streams, &route);
    ew_edge_order order = {request->unordered ? all->edges->adjacency : all->followed};
    ew_array pieces[3][SHARDS];
    for (int shard = 0; shard < SHARDS; shard++) {
        const int64_t *ends = (const int64_t *)route.ends.data + shard;
        ew_pick_request own = *request;
        own.nodes = stretch(&nodes, ends[0], ends[1]);
        own.streams = stretch(&streams, ends[0], ends[1]);
        for (int64_t at = ends[0]; at < ends[1]; at++)
            assert_int_equal(((int64_t *)route.rows.data)[at] + bounds[shard],
                             NODES - 1 - ((int64_t *)nodes.data)[at]);
        ew_picks picks;
        SUCCEEDS(ew_pick(&order, &own.nodes, &own, &picks, &error));
        pieces[0][shard] = picks.counts, pieces[1][shard] = picks.neighbors;
        pieces[2][shard] = picks.edge_ids;
    }
    ew_array *merged[] = {&answer->counts, &answer->neighbors, &answer->edge_ids};
    for (int item = 0; item < 3; item++) {
        SUCCEEDS(ew_merge_rows(pieces[item], SHARDS, &route.places, item ? merged[0] : NULL,
                               merged[item], &error));
        for (int shard = 0; shard < SHARDS; shard++)
            ew_array_release(&pieces[item][shard]);
    }
    if (all->garbles) *(int32_t *)answer->neighbors.data = NODES;
    return EW_OK;
}

static ew_status find(void *context, int32_t relation, const ew_array *pairs, ew_array *edge_ids,
                      ew_error *error) {
    (void)relation;
    const random_edges *edges = ((shards *)context)->edges;
    const int64_t count = pairs->shape[1], *ends = pairs->data;
    EWI_TRY(ewi_vector_filled(EW_INT64, count, 0xFF, edge_ids, error));
    for (int64_t at = 0; at < count; at++)
        for (int64_t edge = EDGES; edge--;)
            if (edges->src[edge] == ends[at] && edges->dst[edge] == ends[count + at])
                ((int64_t *)edge_ids->data)[at] = edge;
    return EW_OK;
}

static void retain(void *context) {
    ((shards *)context)->references++;
}

static void release(void *context) {
    ((shards *)context)->references--;
}

static ew_spread backwards(void) {
    static int32_t addresses[NODES];
    for (int32_t node = 0; node < NODES; node++)
        addresses[node] = NODES - 1 - node;
    return (ew_spread){{addresses, NULL, EW_INT32, 1, {NODES}},
                       {bounds, NULL, EW_INT64, 1, {SHARDS + 1}}};
}

static ew_remote_edges remote_of(shards *all) {
    static int64_t count = NODES;
    return (ew_remote_edges){pick, find, retain, release, all, {&count, NULL, EW_INT64, 1, {1}}};
}

static ew_status draw(const random_edges *edges, const ew_link_options *options, bool links,
                      ew_graph *batch, ew_error *error) {
    RANDOM_EDGES(none, 0, 0, 0);
    const random_edges *own = options->neighbors.remote.pick ? &none : edges;
    RANDOM_MATRIX(x, own->num_dst, 1, 0);
    EWI_SCOPED(ew_graph_release) ew_graph graph = graph_of(own->adjacency, &x);
    int64_t rows[2 * SEEDS];
    for (int64_t at = 0; at < SEEDS; at++)
        rows[2 * at] = edges->src[at], rows[2 * at + 1] = edges->dst[at];
    ew_sampler *sampler;
    EWI_TRY(links ? ew_link_sampler_create(&graph, options, &sampler, error)
                  : ew_neighbor_sampler_create(&graph, &options->neighbors, &sampler, error));
    ew_array seeds = {rows, NULL, EW_INT64, 2, {SEEDS, 1 + links}};
    ew_status status = ew_sampler_sample(sampler, &seeds, 7, batch, error);
    ew_sampler_release(sampler);
    return status;
}

static void assert_same_batch(const ew_graph *local, const ew_graph *remote) {
    const ew_relation *one = local->relations, *other = remote->relations;
    assert_same_array(&local->node_sets->origin, &remote->node_sets->origin);
    assert_same_array(&one->adjacency->csc.offsets, &other->adjacency->csc.offsets);
    assert_same_array(&one->adjacency->csc.indices, &other->adjacency->csc.indices);
    assert_null(other->drawn_from);
    for (int64_t at = 0; at < one->origin.shape[0]; at++) {
        int64_t origin = ((int64_t *)one->origin.data)[at];
        assert_int_equal(one->drawn_from ? ewi_edge_at(&one->drawn_from->csc, origin) : origin,
                         ((int64_t *)other->origin.data)[at]);
    }
}

static void batches_are_those_of_the_whole_graph(void **state) {
    (void)state;
    RANDOM_EDGES(edges, NODES, NODES, EDGES);
    for (int variant = 0; variant < 3 * VARIANTS; variant++) {
        ew_subgraph_type type = variant / VARIANTS;
        if (type == EW_INDUCED && variant & DISJOINT) continue;
        shards all = {&edges, edges.adjacency, backwards()};
        if (variant & OUTGOING)
            SUCCEEDS(ew_adjacency_reversed(edges.adjacency, &all.followed, &error));
        ew_link_options options = {{2, (int64_t[]){4, 2}, variant & REPLACE, 0, variant & OUTGOING,
                                    variant & DISJOINT, .subgraph_type = type},
                                   .hides = (uint8_t[]){EW_HIDE_LINKS | EW_HIDE_REVERSES},
                                   .negatives = EW_BINARY,
                                   .amount = 2,
                                   .true_edges = &edges.adjacency,
                                   .num_true_edges = 1};
        GRAPH(local);
        GRAPH(remote);
        SUCCEEDS(draw(&edges, &options, variant & LINKS, &local, &error));
        options.neighbors.remote = remote_of(&all), options.num_true_edges = 0;
        SUCCEEDS(draw(&edges, &options, variant & LINKS, &remote, &error));
        assert_same_batch(&local, &remote);
        assert_int_equal(all.exchanges, 2 + (type == EW_INDUCED));
        assert_int_equal(all.references, 0);
    }
}

static void queries_are_those_of_the_whole_graph(void **state) {
    (void)state;
    RANDOM_EDGES(edges, NODES, NODES, EDGES);
    shards all = {&edges, edges.adjacency, backwards()};
    int64_t asked[EDGES];
    for (int64_t at = 0; at < EDGES; at++)
        asked[at] = at % 7 ? edges.src[at] : -1;
    ew_array nodes = {asked, NULL, EW_INT64, 1, {EDGES}};
    for (ew_padding padding = 0; padding <= EW_RAGGED; padding++) {
        ew_query query = {EW_WITHOUT_REPLACEMENT, padding, 11, 3};
        EWI_SCOPED(ew_answer_release) ew_answer local = {0};
        EWI_SCOPED(ew_answer_release) ew_answer remote = {0};
        SUCCEEDS(
            ew_query_neighbors(&(ew_edge_order){edges.adjacency}, &nodes, &query, &local, &error));
        query.remote = remote_of(&all);
        SUCCEEDS(ew_query_neighbors(NULL, &nodes, &query, &remote, &error));
        assert_same_array(&local.counts, &remote.counts);
        assert_same_array(&local.neighbors, &remote.neighbors);
    }
}

static void each_edge_is_in_one_shard_by_each_key(void **state) {
    (void)state;
    RANDOM_EDGES(edges, NODES, NODES, EDGES);
    ew_spread by_id = {.bounds = {(int64_t[]){0, 1, 500, EDGES}, NULL, EW_INT64, 1, {SHARDS + 1}}};
    for (ew_edge_key key = 0; key <= EW_BY_EDGE_ID; key++) {
        ew_spread spread = key == EW_BY_EDGE_ID ? by_id : backwards();
        int64_t total = 0;
        for (int32_t shard = 0; shard < SHARDS; shard++) {
            EWI_SCOPED_ARRAY(own);
            SUCCEEDS(ew_shard_edges(edges.adjacency, key, &spread, shard, &own, &error));
            const int64_t count = own.shape[1], *ends = (int64_t *)spread.bounds.data + shard;
            for (int64_t at = 0; at < count; at++) {
                const int64_t *edge = (int64_t *)own.data + at, id = edge[2 * count];
                assert_true(edges.src[id] == edge[0] && edges.dst[id] == edge[count]);
                int64_t address =
                    key == EW_BY_EDGE_ID ? id : NODES - 1 - edge[key == EW_BY_SOURCE ? 0 : count];
                assert_true(ends[0] <= address && address < ends[1]);
            }
            total += count;
        }
        assert_int_equal(total, EDGES);
    }
}

static void wrong_answers_and_rows_are_refused(void **state) {
    (void)state;
    RANDOM_EDGES(edges, NODES, NODES, EDGES);
    shards all = {&edges, edges.adjacency, backwards(), .garbles = true};
    ew_link_options options = {{1, (int64_t[]){2}, .remote = remote_of(&all)}};
    ew_graph batch;
    FAILS(draw(&edges, &options, false, &batch, &error), EW_INVALID, "does not fit its request");
    ew_array two = {(int64_t[]){1, 0}, NULL, EW_INT64, 1, {2}}, merged;
    ew_array twice = {(int64_t[]){1, 1}, NULL, EW_INT64, 1, {2}};
    FAILS(ew_merge_rows((ew_array[]){two, two}, 2, &two, NULL, &merged, &error), EW_INVALID,
          "rows asked");
    FAILS(ew_merge_rows(&two, 1, &twice, NULL, &merged, &error), EW_INVALID, "rows asked");
    FAILS(ew_merge_rows(&two, 1, &two, &two, &merged, &error), EW_INVALID, "rows asked");
    ew_route route;
    ew_array outside = {(int64_t[]){NODES}, NULL, EW_INT64, 1, {1}};
    FAILS(ew_route_rows(&all.spread, &outside, &route, &error), EW_OUT_OF_RANGE, "60");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_are_those_of_the_whole_graph),
        cmocka_unit_test(queries_are_those_of_the_whole_graph),
        cmocka_unit_test(each_edge_is_in_one_shard_by_each_key),
        cmocka_unit_test(wrong_answers_and_rows_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
