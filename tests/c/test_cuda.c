/* The host's side of the CUDA kernels. tests/cuda runs the kernels themselves. */
#include "support.h"

#include "kernels/cuda/pack.h"

static void check_plan(const ew_csc *csc, const ew_cuda_adjacency *packed) {
    const int64_t *offsets = csc->offsets.data;
    ewi_cuda_rows rows;
    EWI_SCOPED_ARRAY(seen);
    SUCCEEDS(ewi_cuda_rows_of(packed, &rows, &error));
    SUCCEEDS(ewi_vector_filled(EW_BOOL, csc->num_dst, 0, &seen, &error));
    bool *is_seen = seen.data;
    for (const ewi_cuda_hub *hub = rows.hubs; hub < rows.hubs + packed->num_hubs; hub++) {
        int64_t next = offsets[hub->row];
        for (uint32_t piece = hub->first_piece; piece < hub->first_piece + hub->pieces; piece++) {
            assert_true(rows.tasks[piece].row == hub->row && rows.tasks[piece].begin == next);
            next += rows.tasks[piece].count;
        }
        assert_true(next == offsets[hub->row + 1] && !is_seen[hub->row]);
        is_seen[hub->row] = true;
    }
    for (int64_t at = packed->num_pieces; at < ewi_cuda_task_count(packed); at++) {
        ewi_cuda_task task = rows.tasks[at];
        assert_true(task.begin == offsets[task.row] && !is_seen[task.row]);
        assert_int_equal(task.begin + task.count, offsets[task.row + 1]);
        is_seen[task.row] = true;
    }
    for (int64_t row = 0; row < csc->num_dst; row++)
        assert_int_equal(rows.degrees[row], offsets[row + 1] - offsets[row]);
    assert_memory_equal(rows.indices, csc->indices.data, ew_array_bytes(&csc->indices));
    assert_memory_equal(rows.edge_ids, csc->edge_ids.data, ew_array_bytes(&csc->edge_ids));
}

static void a_plan_has_each_edge_once(void **state) {
    (void)state;
    random_edges edges = make_edges(5000, 5000, 90000);
    ew_adjacency *adjacency = edges.adjacency;
    for (int by_community = 0; by_community < 2; by_community++) {
        ew_cuda_adjacency packed;
        SUCCEEDS(ew_cuda_measure(adjacency, &packed, &error));
        SUCCEEDS(ewi_vector_create(EW_UINT8, packed.bytes.shape[0], &packed.bytes, &error));
        SUCCEEDS(ew_cuda_pack(adjacency, by_community, &packed, &error));
        assert_true(packed.num_hubs > 0);
        check_plan(ew_adjacency_csc(adjacency), &packed);
        ew_array_release(&packed.bytes);
    }
    release_edges(&edges);
}

static void a_missing_driver_is_an_error(void **state) {
    (void)state;
    ew_cuda *gpu;
    ew_cuda_options options = {"libno-such-driver.so", "libno-such-compiler.so"};
    FAILS(ew_cuda_open(&options, &gpu, &error), EW_DEVICE, options.driver);
    assert_null(gpu);
    options.driver = "libm.so.6";
    FAILS(ew_cuda_open(&options, &gpu, &error), EW_DEVICE, "lacks cuInit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_has_each_edge_once),
        cmocka_unit_test(a_missing_driver_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
