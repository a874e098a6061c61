#include "support.h"

#include "base/parallel.h"
#include "base/sort.h"

#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 100000, THREADS = 4 };

typedef struct {
    int visits[COUNT];
    int64_t by_thread[THREADS];
} tally;

static void count_visits(void *context, int64_t begin, int64_t end, int thread) {
    tally *counts = context;
    counts->by_thread[thread] += end - begin;
    for (int64_t at = begin; at < end; at++)
        counts->visits[at]++;
}

static void *visit_each_once(void *all_right) {
    EWI_MEMORY tally *counts = calloc(1, sizeof *counts);
    if (!counts) return NULL;
    for (int round = 0; round < 50; round++)
        ewi_parallel_for(1 + round % THREADS, COUNT, 997, count_visits, counts);
    for (int at = 0; at < COUNT; at++)
        if (counts->visits[at] != 50) return NULL;
    return all_right;
}

static void loops_from_several_callers_cover_everything(void **state) {
    pthread_t other;
    void *result;
    assert_int_equal(pthread_create(&other, NULL, visit_each_once, (void *)state), 0);
    assert_non_null(visit_each_once((void *)state));
    pthread_join(other, &result);
    assert_non_null(result);
}

static void a_forked_child_works_in_parallel(void **state) {
#ifdef __SANITIZE_THREAD__
    skip(); /* ThreadSanitizer does not follow threads started after a fork */
#endif
    assert_non_null(visit_each_once((void *)state));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(visit_each_once((void *)state) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

static void memory_is_reused_only_after_its_last_reference(void **state) {
    (void)state;
    ew_array first, second, third;
    ew_trim_memory();
    SUCCEEDS(ewi_vector_create(EW_UINT8, 1 << 22, &first, &error));
    ew_array kept = ew_array_retain(&first);
    const void *address = first.data;
    ew_array_release(&first);
    SUCCEEDS(ewi_vector_create(EW_UINT8, 1 << 22, &second, &error));
    assert_ptr_not_equal(second.data, address);
    ew_array_release(&kept);
    SUCCEEDS(ewi_vector_create(EW_UINT8, 1 << 22, &third, &error));
    assert_ptr_equal(third.data, address);
    ew_array_release(&second);
    ew_array_release(&third);
}

static void impossible_arrays_are_errors(void **state) {
    (void)state;
    ew_array array;
    FAILS(ewi_vector_create(EW_INT64, -3, &array, &error), EW_INVALID, "length -3");
    FAILS(ewi_vector_create(EW_INT64, INT64_MAX / 2, &array, &error), EW_INVALID, "length");
    FAILS(ewi_vector_create(EW_UINT8, INT64_MAX - 1, &array, &error), EW_NO_MEMORY, "allocate");
    SUCCEEDS(ew_array_create(EW_UINT8, 4, (int64_t[]){1, 1LL << 40, 1LL << 40, 0}, &array, &error));
    assert_int_equal(ew_array_bytes(&array), 0);
    ew_array_release(&array);
}

static void a_freed_block_serves_the_next_request_of_its_size(void **state) {
    (void)state;
    for (size_t bytes = 70000; bytes < 9000000; bytes += bytes / 50) {
        ewi_block first, second;
        ew_trim_memory();
        SUCCEEDS(ewi_block_take(bytes, &first, &error));
        ewi_block_give_back(first);
        SUCCEEDS(ewi_block_take(bytes, &second, &error));
        assert_ptr_equal(first.data, second.data);
        ewi_block_give_back(second);
    }
}

static void sorting_is_stable_at_every_length(void **state) {
    (void)state;
    ewi_keyed items[2 * 600];
    uint64_t stream = 0;
    for (int64_t count = 0; count < 600; count += 1 + count / 8) {
        for (int64_t at = 0; at < count; at++)
            items[at] = (ewi_keyed){(ewi_random_below(&stream, 40) - 20) * 0x10000010001, at};
        const ewi_keyed *sorted = ewi_sort_keyed(items, items + count, count);
        for (int64_t at = 1; at < count; at++)
            assert_true(
                sorted[at - 1].key < sorted[at].key ||
                (sorted[at - 1].key == sorted[at].key && sorted[at - 1].value < sorted[at].value));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_stable_at_every_length),
        cmocka_unit_test(a_freed_block_serves_the_next_request_of_its_size),
        cmocka_unit_test(loops_from_several_callers_cover_everything),
        cmocka_unit_test(a_forked_child_works_in_parallel),
        cmocka_unit_test(memory_is_reused_only_after_its_last_reference),
        cmocka_unit_test(impossible_arrays_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
