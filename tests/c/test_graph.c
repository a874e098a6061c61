#include "support.h"

#include "edgewise/order.h"

static void assert_holds(ew_adjacency *adjacency, const int64_t *src, const int64_t *dst) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    const int64_t *offsets = csc->offsets.data;
    assert_true(ewi_offsets_rise_to(&csc->offsets, csc->num_edges));
    for (int64_t row = 0; row < csc->num_dst; row++) {
        for (int64_t at = offsets[row]; at < offsets[row + 1]; at++) {
            int64_t edge = ewi_edge_at(csc, at);
            assert_true(dst[edge] == row && src[edge] == ((const int32_t *)csc->indices.data)[at]);
            assert_true(at == offsets[row] || ewi_edge_at(csc, at - 1) < edge);
        }
    }
}

static void rows_hold_their_edges_in_id_order(void **state) {
    (void)state;
    const int64_t sizes[][3] = {
        {0, 0, 0}, {5, 9, 0}, {1, 1, 7}, {70, 200000, 900}, {3000, 999, 300000}};
    ew_set_num_threads(3);
    for (size_t at = 0; at < EWI_COUNT_OF(sizes); at++) {
        RANDOM_EDGES(edges, sizes[at][0], sizes[at][1], sizes[at][2]);
        ew_adjacency *reversed;
        EWI_SCOPED_ARRAY(edge_index);
        assert_holds(edges.adjacency, edges.src, edges.dst);
        SUCCEEDS(ew_adjacency_reversed(edges.adjacency, &reversed, &error));
        assert_holds(reversed, edges.dst, edges.src);
        SUCCEEDS(ew_adjacency_to_coo(edges.adjacency, EW_INT64, &edge_index, &error));
        assert_memory_equal(edge_index.data, edges.src, ew_array_bytes(&edges.ends[0]));
        assert_memory_equal((int64_t *)edge_index.data + edges.edges, edges.dst,
                            ew_array_bytes(&edges.ends[1]));
    }
}

static void loops_are_dropped_and_added(void **state) {
    (void)state;
    enum { NODES = 9, EDGES = 500 };
    RANDOM_EDGES(edges, NODES, NODES, EDGES);
    for (int variant = 0; variant < 4; variant++) {
        bool drop = variant & 1, add = variant & 2;
        int64_t src[EDGES + NODES], dst[EDGES + NODES], count = 0;
        for (int64_t edge = 0; edge < EDGES + (add ? NODES : 0); edge++) {
            src[count] = edge < EDGES ? edges.src[edge] : edge - EDGES;
            dst[count] = edge < EDGES ? edges.dst[edge] : edge - EDGES;
            count += edge >= EDGES || !drop || src[count] != dst[count];
        }
        ew_adjacency *changed;
        SUCCEEDS(ew_adjacency_change_loops(edges.adjacency, drop, add, &changed, &error));
        assert_int_equal(ew_adjacency_csc(changed)->num_edges, count);
        assert_holds(changed, src, dst);
        ew_adjacency_release(changed);
    }
}

static void a_bad_edge_is_named(void **state) {
    (void)state;
    ew_array src = {(int32_t[]){0, 1, -2}, NULL, EW_INT32, 1, {3}}, dst = src;
    ew_adjacency *adjacency;
    dst.data = (int32_t[]){0, 7, 1};
    FAILS(ew_adjacency_from_coo(&src, &dst, 2, 7, &adjacency, &error), EW_OUT_OF_RANGE,
          "edge 1 has destination 7");
    FAILS(ew_adjacency_from_coo(&src, &dst, 2, 8, &adjacency, &error), EW_OUT_OF_RANGE,
          "edge 2 has source -2");
}

static ew_status check(const int64_t *offsets, const int32_t *indices, const int64_t *ids,
                       ew_error *error) {
    ew_csc csc = {2,
                  2,
                  2,
                  {(void *)offsets, NULL, EW_INT64, 1, {3}},
                  {(void *)indices, NULL, EW_INT32, 1, {2}},
                  {(void *)ids, NULL, EW_INT64, 1, {2}}};
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *adjacency = NULL;
    EWI_TRY(ew_adjacency_from_csc(&csc, &adjacency, error));
    return ew_adjacency_check(adjacency, true, error);
}

static void a_foreign_csc_is_checked(void **state) {
    (void)state;
    const int64_t offsets[] = {0, 1, 2}, ids[] = {1, 0};
    const int32_t indices[] = {1, 1};
    SUCCEEDS(check(offsets, indices, ids, &error));
    FAILS(check((int64_t[]){0, 3, 2}, indices, ids, &error), EW_INVALID, "offsets");
    FAILS(check(offsets, (int32_t[]){1, 2}, ids, &error), EW_OUT_OF_RANGE, "node 2");
    FAILS(check(offsets, indices, (int64_t[]){0, INT64_MIN}, &error), EW_OUT_OF_RANGE,
          "edge id -9");
    FAILS(check(offsets, indices, (int64_t[]){1, 1}, &error), EW_INVALID, "twice");
}

static void every_edge_between_two_nodes_is_found(void **state) {
    (void)state;
    RANDOM_EDGES(edges, 9, 7, 500);
    EWI_SCOPED_ARRAY(found);
    SUCCEEDS(ew_find_edges(edges.adjacency, &edges.ends[0], &edges.ends[1], &found, &error));
    const int64_t *row = found.data;
    for (int64_t pair = 0; pair < 500; pair++) {
        for (int64_t edge = 0; edge < 500; edge++) {
            if (edges.src[edge] != edges.src[pair] || edges.dst[edge] != edges.dst[pair]) continue;
            assert_true(row[0] == pair && row[1] == edge);
            row += 2;
        }
    }
    assert_int_equal(row - (const int64_t *)found.data, 2 * found.shape[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_hold_their_edges_in_id_order),
        cmocka_unit_test(loops_are_dropped_and_added),
        cmocka_unit_test(every_edge_between_two_nodes_is_found),
        cmocka_unit_test(a_bad_edge_is_named),
        cmocka_unit_test(a_foreign_csc_is_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
