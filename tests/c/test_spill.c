/* Work on spilled arrays against the same work in memory, and with a disk that fills up. */
#include "base/deal.h"
#include "base/limit.h"
#include "edgewise/ingest.h"
#include "edgewise/store.h"
#include "graph/slabs.h"
#include "support.h"

#include <errno.h>
#include <unistd.h>

static const ew_spill in_small_steps = {".", .step_bytes = 1000};

static int64_t writes_left = INT64_MAX;

ssize_t __real_pwrite(int descriptor, const void *data, size_t size, off_t offset);

/* The last write that the disk takes is a short one. */
ssize_t __wrap_pwrite(int descriptor, const void *data, size_t size, off_t offset) {
    errno = ENOSPC;
    if (--writes_left < 0) return -1;
    return __real_pwrite(descriptor, data, writes_left ? size : (size + 1) / 2, offset);
}

static void assert_same_csc(const ew_adjacency *one, const ew_adjacency *other) {
    assert_same_array(&one->csc.offsets, &other->csc.offsets);
    assert_same_array(&one->csc.indices, &other->csc.indices);
    assert_same_array(&one->csc.edge_ids, &other->csc.edge_ids);
}

static ew_status spool_ends(const ew_spill *spill, const ew_array *wide, ew_array *ends,
                            ew_error *error) {
    EWI_SCOPED(ewi_spool_release) ewi_spool spool = {0};
    EWI_TRY(ewi_vector_create(EW_INT32, 0, &spool.tail, error));
    for (int64_t edge = 0; edge < wide->shape[0]; edge++) {
        int64_t place = spool.tail.shape[0];
        EWI_TRY(ewi_array_resize(&spool.tail, place + 1, error));
        ewi_set_index(spool.tail.data, false, place, ewi_index_at(wide->data, true, edge));
        EWI_TRY(ewi_spool_flush(&spool, spill, error));
    }
    return ewi_spool_finish(&spool, ends, error);
}

/* With an edge column, and made undirected. There are two node types if the counts differ. */
static ew_status build(const ew_spill *spill, const random_edges *edges, ew_graph *graph,
                       ew_error *error) {
    EWI_SCOPED_ARRAY(src);
    EWI_SCOPED_ARRAY(dst);
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *adjacency = NULL;
    RANDOM_MATRIX(weights, edges->edges, 3, 1);
    EWI_TRY(ewi_array_spill(spill, &weights, error));
    EWI_TRY(spool_ends(spill, &edges->ends[0], &src, error));
    EWI_TRY(spool_ends(spill, &edges->ends[1], &dst, error));
    EWI_TRY(ewi_adjacency_from_ends(spill, &src, &dst, edges->num_src, edges->num_dst, &adjacency,
                                    error));
    assert_same_csc(adjacency, edges->adjacency);
    int32_t dst_type = edges->num_src != edges->num_dst;
    EWI_TRY(ew_graph_add_nodes(graph, "u", edges->num_src, error));
    if (dst_type) EWI_TRY(ew_graph_add_nodes(graph, "v", edges->num_dst, error));
    EWI_TRY(ew_graph_add_relation(graph, 0, "to", dst_type, adjacency, error));
    EWI_TRY(
        ew_columns_set(&graph->relations->columns, &(ew_column){"w", EW_NUMBERS, weights}, error));
    return ew_graph_make_undirected(graph, &(ew_undirected_options){.spill = *spill}, error);
}

static void spilled_graphs_equal_those_in_memory(void **state) {
    (void)state;
    const int64_t shapes[][3] = {
        {1, 1, 0}, {1, 1, 900}, {90, 90, 2000}, {9000, 9000, 300}, {70, 5000, 3000}};
    for (size_t at = 0; at < EWI_COUNT_OF(shapes); at++) {
        RANDOM_EDGES(edges, shapes[at][0], shapes[at][1], shapes[at][2]);
        EWI_SCOPED(ew_graph_release) ew_graph spilled = {0};
        EWI_SCOPED(ew_graph_release) ew_graph expected = {0};
        SUCCEEDS(build(&in_small_steps, &edges, &spilled, &error));
        SUCCEEDS(build(&(ew_spill){0}, &edges, &expected, &error));
        for (int32_t index = 0; index < expected.num_relations; index++) {
            const ew_relation *ours = &spilled.relations[index],
                              *theirs = &expected.relations[index];
            assert_int_equal(ewi_is_spilled(&ours->adjacency->csc.indices), edges.edges > 0);
            assert_same_csc(ours->adjacency, theirs->adjacency);
            assert_same_array(&ours->columns.items->values, &theirs->columns.items->values);
        }
    }
}

/* Large enough for several threads, and with ids as wide as those of 2^31 edges. */
static void transposing_twice_keeps_wide_ids(void **state) {
    (void)state;
    const ew_spill spill = {".", .step_bytes = 6 << 20};
    RANDOM_EDGES(edges, 5000, 3000, 400000);
    ew_csc csc = edges.adjacency->csc;
    EWI_SCOPED_ARRAY(ids);
    SUCCEEDS(ewi_count_from(INT64_C(1) << 40, csc.num_edges, EW_INT64, &ids, &error));
    csc.edge_ids = ids;
    EWI_SCOPED(ewi_csc_release) ew_csc once = {0};
    EWI_SCOPED(ewi_csc_release) ew_csc twice = {0};
    SUCCEEDS(ewi_csc_transpose(&spill, &csc, &once, &error));
    SUCCEEDS(ewi_csc_transpose(&spill, &once, &twice, &error));
    assert_same_array(&twice.offsets, &csc.offsets);
    for (int64_t at = 0; at < csc.num_edges; at++) {
        int64_t old = ewi_edge_at(&twice, at) - (INT64_C(1) << 40);
        assert_int_equal(ewi_row_at(&csc, old), ewi_row_at(&csc, at));
        assert_int_equal(((int32_t *)twice.indices.data)[at], ((int32_t *)csc.indices.data)[old]);
    }
}

static ew_status build_store(const random_edges *edges, const char *path, ew_error *error) {
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    ew_store_writer *writer;
    EWI_TRY(build(&(ew_spill){".", .step_bytes = 1500}, edges, &graph, error));
    EWI_TRY(ew_store_begin(&graph, path, &writer, error));
    ew_status status = ew_store_finish_using_up(writer, &graph, error);
    ew_store_writer_release(writer);
    return status;
}

static int lowest_free_descriptor(void) {
    int descriptor = dup(STDERR_FILENO);
    if (descriptor >= 0) close(descriptor);
    return descriptor;
}

static void a_disk_that_fills_at_any_write_leaves_the_old_store(void **state) {
    (void)state;
    const char *path = "spilled.ew";
    int free_descriptor = lowest_free_descriptor();
    for (int64_t num_dst = 20; num_dst <= 21; num_dst++) {
        RANDOM_EDGES(edges, 20, num_dst, 400);
        unlink(path);
        SUCCEEDS(ew_store_save(&(ew_graph){0}, path, &error));
        ew_error failure = {EW_IO};
        int64_t allowed = 0;
        for (ew_status status = EW_IO; status != EW_OK; allowed++) {
            writes_left = allowed;
            status = build_store(&edges, path, &failure);
            writes_left = INT64_MAX;
            assert_true(status == EW_OK || (status == EW_IO && failure.system_code == ENOSPC));
            EWI_SCOPED(ew_graph_release) ew_graph stored = {0};
            SUCCEEDS(ew_store_verify(path, &error));
            SUCCEEDS(ew_store_open(path, &stored, &error));
            assert_int_equal(stored.num_relations > 0, status == EW_OK);
        }
        assert_true(allowed > 100);
    }
    assert_int_equal(lowest_free_descriptor(), free_descriptor);
}

static void a_limit_refuses_what_would_exceed_it_within_its_scope(void **state) {
    (void)state;
    EWI_SCOPED_ARRAY(vector);
    {
        EWI_WITHIN_LIMIT(ewi_limit_needed(32 << 20) * 1000000);
        SUCCEEDS(ewi_vector_create(EW_UINT8, 16 << 20, &vector, &error));
        ew_array_release(&vector);
        FAILS(ewi_vector_create(EW_UINT8, 256 << 20, &vector, &error), EW_NO_MEMORY,
              "MB is needed");
    }
    SUCCEEDS(ewi_vector_create(EW_UINT8, 256 << 20, &vector, &error));
    FAILS(ewi_spill_check(&(ew_spill){.memory_limit = 1}, &error), EW_INVALID, "needs a folder");
    FAILS(ewi_spill_check(&(ew_spill){"no such folder"}, &error), EW_IO, "cannot write in no such");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spilled_graphs_equal_those_in_memory),
        cmocka_unit_test(transposing_twice_keeps_wide_ids),
        cmocka_unit_test(a_disk_that_fills_at_any_write_leaves_the_old_store),
        cmocka_unit_test(a_limit_refuses_what_would_exceed_it_within_its_scope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
