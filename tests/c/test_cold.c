/* Gathering from a store whose pages are on disk, or have not been checked. */
#include "support.h"

#include "base/parallel.h"
#include "edgewise/batch.h"
#include "edgewise/store.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#define PATH "cold.ew"

/* Rows straddle pages. A row's first element is its number plus MARK. */
enum { ROWS = 6000, WIDTH = 300, MARK = 1000, GATHERERS = 4 };

static ew_array table;

static int make_table(void **state) {
    (void)state;
    table = random_matrix(ROWS, WIDTH, 1);
    for (int64_t row = 0; row < ROWS; row++)
        ((float *)table.data)[row * WIDTH] = (float)(MARK + row);
    return 0;
}

static int remove_table(void **state) {
    (void)state;
    ew_array_release(&table);
    return unlink(PATH);
}

static void pretend_memory(rlim_t bytes) {
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_RSS, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_RSS, &limit), 0);
}

static void damage_first_row(int file) {
    float value = 0;
    off_t at = 0;
    while (value != MARK) {
        assert_int_equal(pread(file, &value, sizeof value, at), sizeof value);
        at += (off_t)sizeof value;
    }
    assert_int_equal(pwrite(file, "!", 1, at), 1);
    assert_int_equal(fsync(file), 0);
}

static ew_array stored_table(bool damaged, bool cold) {
    RANDOM_EDGES(edges, ROWS, ROWS, 10);
    EWI_SCOPED(ew_graph_release) ew_graph saved = graph_of(edges.adjacency, &table), opened = {0};
    SUCCEEDS(ew_store_save(&saved, PATH, &error));
    int file = open(PATH, O_RDWR);
    if (file < 0) abort();
    if (damaged) damage_first_row(file);
    if (cold) posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    close(file);
    SUCCEEDS(ew_store_open(PATH, &opened, &error));
    return ew_array_retain(&opened.node_sets[0].columns.items[0].values);
}

#define STORED_TABLE(name, ...)                                                                    \
    EWI_SCOPED(ew_array_release) ew_array name = stored_table(__VA_ARGS__)

/* None shares a page with row 0. */
static ew_array random_rows(int64_t count, uint64_t stream) {
    ew_array rows;
    SUCCEEDS(ewi_vector_create(EW_INT64, count, &rows, &error));
    for (int64_t at = 0; at < count; at++)
        ((int64_t *)rows.data)[at] = 4 + ewi_random_below(&stream, ROWS - 4);
    return rows;
}

static bool gathers_rightly(const ew_array *stored, int64_t count, uint64_t stream) {
    EWI_SCOPED(ew_array_release) ew_array rows = random_rows(count, stream), got = {0}, right = {0};
    return ew_gather(stored, &rows, &got, NULL) == EW_OK &&
           ew_gather(&table, &rows, &right, NULL) == EW_OK &&
           memcmp(got.data, right.data, ew_array_bytes(&got)) == 0;
}

static void only_the_pages_of_the_rows_are_checked(void **state) {
    (void)state;
    pretend_memory(1 << 20);
    for (int cold = 0; cold < 2; cold++) {
        STORED_TABLE(stored, true, cold);
        EWI_SCOPED(ew_array_release) ew_array rows = random_rows(5000, 1), out = {0};
        assert_true(gathers_rightly(&stored, 3000, 2));
        ((int64_t *)rows.data)[2500] = 0;
        FAILS(ew_gather(&stored, &rows, &out, &error), EW_DAMAGED, "column 'x'");
        assert_null(out.data);
        FAILS(ew_fetch_rows(&stored, &rows, &error), EW_DAMAGED, "column 'x'");
        FAILS(ew_array_check(&stored, &error), EW_DAMAGED, "column 'x'");
        FAILS(ew_array_check(&stored, &error), EW_DAMAGED, "column 'x'");
    }
}

static void rows_that_a_table_on_disk_lacks_are_passed_over(void **state) {
    (void)state;
    STORED_TABLE(stored, false, true);
    ew_array rows = {(int64_t[]){-1, 7, INT64_MAX, ROWS, ROWS - 1}, NULL, EW_INT64, 1, {5}};
    ew_array missing = {(float[]){9}, NULL, EW_FLOAT32, 1, {1}};
    EWI_SCOPED(ew_array_release) ew_array got = {0}, right = {0};
    SUCCEEDS(ew_gather_or(&stored, &rows, &missing, &got, &error));
    SUCCEEDS(ew_gather_or(&table, &rows, &missing, &right, &error));
    assert_same_array(&got, &right);
}

typedef struct {
    const ew_array *stored;
    atomic_int right;
} race;

static void gather_often(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread, (void)end;
    race *job = context;
    job->right += gathers_rightly(job->stored, 20, (uint64_t)begin);
}

static void a_table_that_fits_is_read_whole_in_the_end(void **state) {
    (void)state;
    for (int fits = 0; fits < 2; fits++) {
        pretend_memory(fits ? RLIM_INFINITY : 1 << 20);
        STORED_TABLE(stored, false, true);
        assert_true(gathers_rightly(&stored, 20, 0));
        assert_true(ewi_array_unchecked(&stored));
        race job = {&stored, 0};
        ewi_parallel_for(GATHERERS, 100, 1, gather_often, &job);
        assert_int_equal(job.right, 100);
        assert_int_equal(ewi_array_unchecked(&stored), !fits);
    }
}

static void scaling_picks_stretches_and_refuses_bad_ones(void **state) {
    (void)state;
    STORED_TABLE(stored, false, true);
    int64_t ends[] = {WIDTH - 1, WIDTH, 0, 2};
    ew_array rows = {(int64_t[]){ROWS - 1, 3}, NULL, EW_INT64, 1, {2}};
    ew_scaling scaling = {{ends, NULL, EW_INT64, 2, {2, 2}},
                          {(float[]){1, MARK, 0}, NULL, EW_FLOAT32, 1, {3}},
                          {(float[]){2, 1, 4}, NULL, EW_FLOAT32, 1, {3}}};
    EWI_SCOPED(ew_array_release) ew_array out = {0}, none = {0};
    SUCCEEDS(ew_gather_scaled(&stored, &rows, &scaling, &out, &error));
    const float *row = (const float *)table.data + 3L * WIDTH, *got = (const float *)out.data + 3;
    assert_true(got[0] == (row[WIDTH - 1] - 1) / 2 && got[1] == 3 && got[2] == row[1] / 4);
    ends[3] = 3;
    FAILS(ew_gather_scaled(&stored, &rows, &scaling, &none, &error), EW_INVALID, "4 float32");
    ends[1] = WIDTH + 1;
    FAILS(ew_gather_scaled(&stored, &rows, &scaling, &none, &error), EW_OUT_OF_RANGE, "301");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_pages_of_the_rows_are_checked),
        cmocka_unit_test(rows_that_a_table_on_disk_lacks_are_passed_over),
        cmocka_unit_test(a_table_that_fits_is_read_whole_in_the_end),
        cmocka_unit_test(scaling_picks_stretches_and_refuses_bad_ones),
    };
    return cmocka_run_group_tests(tests, make_table, remove_table);
}
