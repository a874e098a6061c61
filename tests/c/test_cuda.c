/* The host's side of the CUDA kernels. tests/cuda runs the kernels themselves. */
#include "support.h"

#include "base/random.h"
#include "kernels/cuda/pack.h"

static ew_status allocate(void *context, ew_array *array, ew_error *error) {
    (void)context;
    return ew_array_create(array->dtype, array->ndim, array->shape, array, error);
}

static void check_plan(const ew_csc *csc, const ew_cuda_adjacency *packed) {
    const int64_t *offsets = csc->offsets.data;
    ewi_cuda_rows rows;
    EWI_SCOPED_ARRAY(seen);
    OK(ewi_cuda_rows_of(packed, &rows, &error));
    OK(ewi_vector_filled(EW_BOOL, csc->num_dst, 0, &seen, &error));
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
    assert_memory_equal(rows.indices, csc->indices.data, ew_array_bytes(&csc->indices));
    assert_memory_equal(rows.edge_ids, csc->edge_ids.data, ew_array_bytes(&csc->edge_ids));
}

static void a_plan_has_each_edge_once(void **state) {
    (void)state;
    enum { NODES = 5000, EDGES = 60000 };
    static int64_t src[EDGES], dst[EDGES];
    uint64_t stream = 1;
    for (int edge = 0; edge < EDGES; edge++) {
        src[edge] = ewi_random_below(&stream, NODES);
        dst[edge] = NODES / (1 + ewi_random_below(&stream, NODES)) + edge % 2 * src[edge] / 2 - 1;
        dst[edge] %= NODES;
    }
    ew_adjacency *adjacency;
    OK(ew_adjacency_from_coo(&(ew_array){src, NULL, EW_INT64, 1, {EDGES}},
                             &(ew_array){dst, NULL, EW_INT64, 1, {EDGES}}, NODES, NODES, &adjacency,
                             &error));
    for (int by_community = 0; by_community < 2; by_community++) {
        ew_cuda_adjacency packed;
        OK(ew_cuda_pack(adjacency, by_community, &(ew_allocator){allocate}, &packed, &error));
        assert_true(packed.num_hubs > 2);
        check_plan(ew_adjacency_csc(adjacency), &packed);
        ew_array_release(&packed.bytes);
    }
    ew_adjacency_release(adjacency);
}

static void a_missing_driver_is_an_error(void **state) {
    (void)state;
    ew_cuda *gpu;
    ew_error error;
    ew_cuda_options options = {"libno-such-driver.so", "libno-such-compiler.so"};
    assert_int_equal(ew_cuda_open(&options, &gpu, &error), EW_DEVICE);
    assert_null(gpu);
    assert_non_null(strstr(error.message, options.driver));
    options.driver = "libm.so.6";
    assert_int_equal(ew_cuda_open(&options, &gpu, &error), EW_DEVICE);
    assert_non_null(strstr(error.message, "lacks cuInit"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_has_each_edge_once),
        cmocka_unit_test(a_missing_driver_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
