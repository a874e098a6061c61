#include "support.h"

#include "edgewise/batch.h"
#include "edgewise/sets.h"

enum { GRAPHS = 5 };

/* Graph i has i nodes, the column "x", and the node indices "links": its own edge list. */
static void make_graphs(ew_graph *graphs) {
    for (int64_t nodes = 0; nodes < GRAPHS; nodes++) {
        RANDOM_EDGES(edges, nodes, nodes, nodes * (nodes - 1));
        RANDOM_MATRIX(x, nodes, 3, (uint64_t)nodes);
        EWI_SCOPED_ARRAY(links);
        SUCCEEDS(ew_adjacency_to_coo(edges.adjacency, EW_INT64, &links, &error));
        graphs[nodes] = graph_of(edges.adjacency, &x);
        SUCCEEDS(ew_columns_set(&graphs[nodes].columns, &(ew_column){"links", EW_NODE_INDEX, links},
                                &error));
    }
}

static void release_graphs(ew_graph *graphs) {
    for (int at = 0; at < GRAPHS; at++)
        ew_graph_release(&graphs[at]);
}

static void assert_links_are_edges(const ew_graph *set) {
    EWI_SCOPED_ARRAY(edge_index);
    SUCCEEDS(ew_adjacency_to_coo(set->relations[0].adjacency, EW_INT64, &edge_index, &error));
    assert_same_array(&edge_index, &set->columns.items[0].values);
}

static void selecting_undoes_joining(void **state) {
    (void)state;
    ew_graph graphs[GRAPHS];
    make_graphs(graphs);
    GRAPH(set);
    SUCCEEDS(ew_set_join(graphs, GRAPHS, 0, ".", &set, &error));
    assert_links_are_edges(&set);
    for (int64_t index = 0; index <= GRAPHS; index++) {
        GRAPH(one);
        ew_array indices = vector_of(&index, 1);
        if (index == GRAPHS) {
            FAILS(ew_set_select(&set, &indices, NULL, &one, &error), EW_OUT_OF_RANGE, "no graph 5");
            break;
        }
        SUCCEEDS(ew_set_select(&set, &indices, NULL, &one, &error));
        assert_links_are_edges(&one);
        assert_same_array(&one.columns.items[0].values, &graphs[index].columns.items[0].values);
        assert_same_array(&one.node_sets[0].columns.items[0].values,
                          &graphs[index].node_sets[0].columns.items[0].values);
    }
    release_graphs(graphs);
}

static void unlike_graphs_are_named(void **state) {
    (void)state;
    ew_graph graphs[GRAPHS], set;
    int64_t count;
    make_graphs(graphs);
    FAILS(ew_set_count(graphs, &count, &error), EW_INVALID, "not a set");
    *(int64_t *)graphs[3].columns.items[0].values.data = 3;
    FAILS(ew_set_join(graphs, GRAPHS, 0, NULL, &set, &error), EW_OUT_OF_RANGE,
          "'links' of graph 3 has node 3");
    ew_columns_release(&graphs[2].node_sets[0].columns);
    FAILS(ew_set_join(graphs, GRAPHS, 10, NULL, &set, &error), EW_INVALID,
          "graph 12: it lacks column 'x'");
    release_graphs(graphs);
}

static void an_epoch_keeps_to_its_cuts(void **state) {
    (void)state;
    ew_graph graphs[GRAPHS], set;
    ew_sampler *sampler;
    make_graphs(graphs);
    SUCCEEDS(ew_set_join(graphs, GRAPHS, 0, NULL, &set, &error));
    SUCCEEDS(ew_set_sampler_create(&set, &sampler, &error));
    release_graphs(graphs);
    ew_graph_release(&set);

    int64_t numbers[] = {0, 1, 2, 3, 4}, most = 5, nodes = 0;
    ew_array costs = {numbers, NULL, EW_INT64, 2, {GRAPHS, 1}}, limits = vector_of(&most, 1);
    EWI_SCOPED_ARRAY(order);
    EWI_SCOPED_ARRAY(cuts);
    SUCCEEDS(ew_epoch_order(GRAPHS, true, 7, 0, &order, &error));
    SUCCEEDS(ew_epoch_cut(&order, &costs, &limits, &cuts, &error));
    ew_epoch_options options = {vector_of(numbers, GRAPHS), .shuffle = true, .seed = 7,
                                .cuts = cuts};
    ew_epoch *epoch;
    SUCCEEDS(ew_epoch_start(sampler, &options, &epoch, &error));
    for (int64_t number = 0; number < ew_epoch_length(epoch); number++) {
        GRAPH(batch);
        SUCCEEDS(ew_epoch_next(epoch, &batch, &error));
        assert_links_are_edges(&batch);
        assert_true(batch.node_sets[0].count <= most);
        nodes += batch.node_sets[0].trees.shape[0];
    }
    assert_int_equal(nodes, 10);
    ew_epoch_release(epoch);
    ew_sampler_release(sampler);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selecting_undoes_joining),
        cmocka_unit_test(unlike_graphs_are_named),
        cmocka_unit_test(an_epoch_keeps_to_its_cuts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
