#include "support.h"

#include "edgewise/batch.h"
#include "edgewise/neighbors.h"
#include "sample/renumber.h"

enum { NODES = 2000, WIDTH = 5, BATCH_SIZE = 90 };

static const int64_t fanouts[] = {70, 3};

static ew_epoch *start_as(int rank, int world_size, const ew_graph *graph, const ew_array *seeds,
                          int threads, int64_t first) {
    const ew_field fields[] = {{EW_FIELD_NODE_COLUMN, 0, graph->node_sets[0].columns.items[0]},
                               {EW_FIELD_EDGE_IDS}};
    ew_epoch_options options = {*seeds,          BATCH_SIZE,           .shuffle = true,
                                .seed = 5,       .first_batch = first, .fields = fields,
                                .num_fields = 2, .rank = rank,         .world_size = world_size};
    ew_epoch *epoch;
    ew_set_num_threads(threads);
    ew_sampler *sampler;
    SUCCEEDS(
        ew_neighbor_sampler_create(graph, &(ew_neighbor_options){2, fanouts}, &sampler, &error));
    SUCCEEDS(ew_epoch_start(sampler, &options, &epoch, &error));
    ew_sampler_release(sampler);
    return epoch;
}

static ew_epoch *start(const ew_graph *graph, const ew_array *seeds, int threads, int64_t first) {
    return start_as(0, 0, graph, seeds, threads, first);
}

static void assert_drawn_from(const ew_graph *batch, const random_edges *edges, const ew_array *x) {
    const ew_csc *csc = ew_adjacency_csc(batch->relations[0].adjacency);
    const int64_t *nodes = batch->node_sets[0].origin.data, *offsets = csc->offsets.data;
    const ew_column *ids, *features;
    SUCCEEDS(ew_columns_get(&batch->relations[0].columns, "e_id", &ids, &error));
    SUCCEEDS(ew_columns_get(&batch->node_sets[0].columns, "x", &features, &error));
    for (int64_t row = 0; row < csc->num_dst; row++) {
        assert_memory_equal((float *)features->values.data + row * WIDTH,
                            (float *)x->data + nodes[row] * WIDTH, WIDTH * sizeof(float));
        for (int64_t at = offsets[row]; at < offsets[row + 1]; at++) {
            int64_t edge = ((const int64_t *)ids->values.data)[at];
            assert_int_equal(edges->dst[edge], nodes[row]);
            assert_int_equal(edges->src[edge], nodes[((const int32_t *)csc->indices.data)[at]]);
        }
    }
}

static void batches_are_the_same_at_any_thread_count_and_start(void **state) {
    (void)state;
    RANDOM_EDGES(edges, NODES, NODES, 30000);
    RANDOM_MATRIX(x, NODES, WIDTH, 1);
    EWI_SCOPED(ew_graph_release) ew_graph graph = graph_of(edges.adjacency, &x);
    ew_array seeds = edges.ends[1];
    seeds.shape[0] = 1000;
    ew_epoch *alone = start(&graph, &seeds, 1, 0), *resumed = start(&graph, &seeds, 8, 3);
    assert_int_equal(ew_epoch_length(alone), 12);
    for (int number = 0; number < 12; number++) {
        EWI_SCOPED(ew_graph_release) ew_graph one = {0}, other = {0};
        SUCCEEDS(ew_epoch_next(alone, &one, &error));
        assert_drawn_from(&one, &edges, &x);
        if (number < 3) continue;
        SUCCEEDS(
            ew_epoch_add_field(resumed, &(ew_field){EW_FIELD_EDGE_INDEX, 0, {"list"}}, &error));
        SUCCEEDS(ew_epoch_next(resumed, &other, &error));
        assert_same_array(&one.node_sets[0].origin, &other.node_sets[0].origin);
        assert_same_array(&one.relations[0].origin, &other.relations[0].origin);
    }
    ew_graph beyond;
    FAILS(ew_epoch_next(alone, &beyond, &error), EW_OUT_OF_RANGE, "12 batches");
    ew_epoch_release(alone);
    ew_epoch_release(resumed);
}

static void ranks_take_the_batches_in_turn(void **state) {
    (void)state;
    enum { WORLD_SIZE = 5, FIRST = 1, LENGTH = 12, STEPS = 3 };
    RANDOM_EDGES(edges, NODES, NODES, 1000);
    RANDOM_MATRIX(x, NODES, WIDTH, 1);
    EWI_SCOPED(ew_graph_release) ew_graph graph = graph_of(edges.adjacency, &x);
    ew_epoch *alone = start(&graph, &edges.ends[1], 1, FIRST), *shared[WORLD_SIZE];
    for (int rank = 0; rank < WORLD_SIZE; rank++)
        shared[rank] = start_as(rank, WORLD_SIZE, &graph, &edges.ends[1], 2, FIRST);
    for (int turn = 0; turn < STEPS * WORLD_SIZE; turn++) {
        EWI_SCOPED(ew_graph_release) ew_graph one = {0}, own = {0};
        SUCCEEDS(ew_epoch_next(shared[turn % WORLD_SIZE], &own, &error));
        if (FIRST + turn >= LENGTH) {
            assert_int_equal(own.node_sets[0].count, 0);
            continue;
        }
        SUCCEEDS(ew_epoch_next(alone, &one, &error));
        assert_same_array(&one.node_sets[0].origin, &own.node_sets[0].origin);
    }
    for (int rank = 0; rank < WORLD_SIZE; rank++) {
        ew_graph beyond;
        FAILS(ew_epoch_next(shared[rank], &beyond, &error), EW_OUT_OF_RANGE, "batches");
        ew_epoch_release(shared[rank]);
    }
    ew_epoch_release(alone);
}

static void an_epoch_can_be_dropped_anywhere(void **state) {
    (void)state;
    RANDOM_EDGES(edges, NODES, NODES, 9000);
    RANDOM_MATRIX(x, NODES, WIDTH, 1);
    for (int taken = 0; taken < 20; taken++) {
        ew_graph graph = graph_of(edges.adjacency, &x), batch = {0};
        ew_epoch *epoch = start(&graph, &edges.ends[0], 4, 0);
        ew_graph_release(&graph);
        for (int number = 0; number < taken; number++) {
            ew_graph_release(&batch);
            SUCCEEDS(ew_epoch_next(epoch, &batch, &error));
        }
        ew_epoch_release(epoch);
        if (taken) assert_drawn_from(&batch, &edges, &x);
        ew_graph_release(&batch);
    }
}

static void dense_and_hashed_renumbering_agree(void **state) {
    (void)state;
    enum { GRAPH_NODES = 1 << 20, COUNT = 3000 };
    EWI_SCOPED(ewi_renumbering_release) ewi_renumbering dense = {0}, hashed = {0};
    const int64_t seeds[] = {600, 0, 600};
    for (uint64_t batch = 0; batch < 6; batch++) {
        if (batch == 3) dense.next_floor = EW_MAX_NODES - 1; /* about to start over */
        SUCCEEDS(ewi_renumbering_start(&dense, GRAPH_NODES, GRAPH_NODES, seeds, 3, &error));
        SUCCEEDS(ewi_renumbering_start(&hashed, GRAPH_NODES, 1, seeds, 3, &error));
        assert_true(dense.dense && !hashed.dense);
        uint64_t stream = batch;
        for (int count = 30; count <= COUNT; count *= 10) {
            int32_t drawn[COUNT], one[COUNT], other[COUNT];
            for (int at = 0; at < count; at++)
                drawn[at] = one[at] = other[at] = 300 * (int32_t)ewi_random_below(&stream, count);
            SUCCEEDS(ewi_renumber(&dense, one, count, &error));
            SUCCEEDS(ewi_renumber(&hashed, other, count, &error));
            for (int at = 0; at < count; at++) {
                assert_true(one[at] == other[at] && one[at] != 2);
                assert_int_equal(((const int64_t *)dense.nodes.data)[one[at]], drawn[at]);
            }
        }
        assert_same_array(&dense.nodes, &hashed.nodes);
    }
}

static void a_gather_names_a_missing_row(void **state) {
    (void)state;
    RANDOM_MATRIX(x, 4, WIDTH, 1);
    ew_array rows = {(int64_t[]){3, 4}, NULL, EW_INT64, 1, {2}}, gathered;
    FAILS(ew_gather(&x, &rows, &gathered, &error), EW_OUT_OF_RANGE, "no row 4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_are_the_same_at_any_thread_count_and_start),
        cmocka_unit_test(ranks_take_the_batches_in_turn),
        cmocka_unit_test(an_epoch_can_be_dropped_anywhere),
        cmocka_unit_test(dense_and_hashed_renumbering_agree),
        cmocka_unit_test(a_gather_names_a_missing_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
