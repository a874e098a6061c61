#include "support.h"

#include "edgewise/subgraphs.h"
#include "edgewise/walks.h"

/* A graph of one type whose last node has a third of the edges. */
#define SQUARE_GRAPH(name, edges, nodes, count)                                                    \
    RANDOM_EDGES(edges, nodes, nodes, count);                                                      \
    RANDOM_MATRIX(x, nodes, 1, 0);                                                                 \
    GRAPH(name);                                                                                   \
    (name) = graph_of((edges).adjacency, &x)

static int64_t first_place(const ew_node_set *nodes, int64_t node) {
    for (int64_t at = 0; at < nodes->count; at++)
        if (((const int64_t *)nodes->origin.data)[at] == node) return at;
    return -1;
}

static void assert_induced(const ew_graph *graph, const ew_graph *batch) {
    const ew_relation *relation = &batch->relations[0];
    const ew_csc *whole = &graph->relations[0].adjacency->csc, *part = &relation->adjacency->csc;
    const ew_node_set *dst = &batch->node_sets[relation->dst_type];
    int64_t kept = 0;
    for (int64_t row = 0; row < dst->count; row++) {
        const int64_t *span = (int64_t *)whole->offsets.data + ((int64_t *)dst->origin.data)[row];
        for (int64_t at = span[0]; at < span[1]; at++) {
            int64_t source = first_place(&batch->node_sets[relation->src_type],
                                         ((int32_t *)whole->indices.data)[at]);
            if (source < 0) continue;
            assert_int_equal(((int32_t *)part->indices.data)[kept], source);
            assert_int_equal(((int64_t *)relation->origin.data)[kept++], at);
        }
        assert_int_equal(((int64_t *)part->offsets.data)[row + 1], kept);
    }
    assert_int_equal(part->num_edges, kept);
}

/* Small and large graphs take the dense and the hashed map; few and many nodes search and sift the
 * hub. Nodes repeat, and one sampler's workspace serves every size. */
static void induces_the_edges_between_given_nodes(void **state) {
    (void)state;
    for (int64_t nodes = 70; nodes <= 70000; nodes *= 1000) {
        SQUARE_GRAPH(graph, edges, nodes, 120000);
        SAMPLER(sampler);
        GRAPH(none);
        SUCCEEDS(ew_induced_sampler_create(&graph, &sampler, &error));
        int64_t chosen[300] = {nodes - 1}, counts[] = {0, 1, 200, 40, 2};
        for (int64_t at = 1; at < 300; at++)
            chosen[at] = edges.src[at];
        for (size_t at = 0; at < EWI_COUNT_OF(counts); at++) {
            GRAPH(batch);
            ew_array seeds = vector_of(chosen, counts[at]);
            SUCCEEDS(ew_sampler_sample(sampler, &seeds, 0, &batch, &error));
            assert_same_array(&batch.node_sets[0].origin, &seeds);
            assert_induced(&graph, &batch);
        }
        ew_array outside = vector_of(&nodes, 1);
        FAILS(ew_sampler_sample(sampler, &outside, 0, &none, &error), EW_OUT_OF_RANGE, "node 70");
    }
}

static void joins_the_parts_of_a_typed_graph(void **state) {
    (void)state;
    RANDOM_EDGES(edges, 4, 3, 40);
    GRAPH(graph);
    GRAPH(batch);
    SAMPLER(sampler);
    SUCCEEDS(ew_graph_add_nodes(&graph, "user", 4, &error));
    SUCCEEDS(ew_graph_add_nodes(&graph, "item", 3, &error));
    SUCCEEDS(ew_graph_add_relation(&graph, 0, "buys", 1, edges.adjacency, &error));
    ew_array parts = vector_of((int64_t[]){0, 2, 1, 2, 0, 1, 2}, 7);
    FAILS(ew_cluster_sampler_create(&graph, &parts, 2, &sampler, &error), EW_OUT_OF_RANGE,
          "part 2");
    SUCCEEDS(ew_cluster_sampler_create(&graph, &parts, 4, &sampler, &error));
    ew_array seeds = vector_of((int64_t[]){2, 3, 0}, 3), users = vector_of((int64_t[]){1, 3, 0}, 3);
    SUCCEEDS(ew_sampler_sample(sampler, &seeds, 0, &batch, &error));
    assert_same_array(&batch.node_sets[0].origin, &users);
    assert_induced(&graph, &batch);
}

static void gives_a_partitioner_each_pair_once_each_way(void **state) {
    (void)state;
    enum { NODES = 20 };
    SQUARE_GRAPH(graph, edges, NODES, 150);
    EWI_SCOPED(ew_simple_graph_release) ew_simple_graph simple = {0};
    SUCCEEDS(ew_simple_graph_create(&graph, &simple, &error));
    int64_t expected[NODES][NODES] = {0}, found[NODES][NODES] = {0};
    for (int64_t edge = 0; edge < edges.edges; edge++) {
        int64_t src = edges.src[edge], dst = edges.dst[edge];
        expected[dst][src] = expected[src][dst] += src != dst;
    }
    const int64_t *offsets = simple.offsets.data, *neighbors = simple.neighbors.data;
    for (int64_t node = 0; node < NODES; node++)
        for (int64_t at = offsets[node]; at < offsets[node + 1]; at++)
            found[node][neighbors[at]] = ((int64_t *)simple.weights.data)[at];
    assert_memory_equal(found, expected, sizeof found);
    ew_simple_graph_release(NULL);
}

static void saint_batches_are_induced_and_norms_ignore_threads(void **state) {
    (void)state;
    SQUARE_GRAPH(graph, edges, 400, 900);
    for (ew_saint_kind kind = EW_SAINT_NODES; kind <= EW_SAINT_WALKS; kind++) {
        SAMPLER(sampler);
        GRAPH(batch);
        GRAPH(alone);
        GRAPH(together);
        ew_array any = vector_of((int64_t[]){0}, 1);
        SUCCEEDS(
            ew_saint_sampler_create(&graph, &(ew_saint_options){kind, 150, 3}, &sampler, &error));
        SUCCEEDS(ew_sampler_sample(sampler, &any, 7, &batch, &error));
        assert_induced(&graph, &batch);
        ew_set_num_threads(1);
        SUCCEEDS(ew_saint_norms(sampler, 30, (ew_consent){0}, &alone, &error));
        ew_set_num_threads(4);
        SUCCEEDS(ew_saint_norms(sampler, 30, (ew_consent){0}, &together, &error));
        assert_same_array(&alone.relations[0].columns.items[0].values,
                          &together.relations[0].columns.items[0].values);
    }
}

static void walks_follow_edges_until_a_dead_end(void **state) {
    (void)state;
    enum { STEPS = 6 };
    SQUARE_GRAPH(graph, edges, 300, 700);
    ew_walk_leg leg = {0};
    ew_walk_options options = {&leg, 1, STEPS, .p = 0.01, .q = 50};
    EWI_SCOPED_ARRAY(nodes);
    EWI_SCOPED_ARRAY(ids);
    EWI_SCOPED_ARRAY(degrees);
    SUCCEEDS(ew_adjacency_degrees(edges.adjacency, true, &degrees, &error));
    SUCCEEDS(ew_random_walks(&graph, &edges.ends[0], &options, &nodes, &ids, &error));
    for (int64_t at = 0; at < edges.edges * STEPS; at++) {
        const int64_t *from = (int64_t *)nodes.data + at + at / STEPS;
        int64_t edge = ((int64_t *)ids.data)[at];
        if (edge == EW_WALK_ENDED)
            assert_true(from[1] == EW_WALK_ENDED &&
                        (*from < 0 || !((int64_t *)degrees.data)[*from]));
        else
            assert_true(edges.src[edge] == from[0] && edges.dst[edge] == from[1]);
    }
    leg.relation = 1;
    FAILS(ew_random_walks(&graph, &edges.ends[0], &options, &nodes, NULL, &error), EW_INVALID,
          "relation 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(induces_the_edges_between_given_nodes),
        cmocka_unit_test(joins_the_parts_of_a_typed_graph),
        cmocka_unit_test(gives_a_partitioner_each_pair_once_each_way),
        cmocka_unit_test(saint_batches_are_induced_and_norms_ignore_threads),
        cmocka_unit_test(walks_follow_edges_until_a_dead_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
