#include "failing.h"
#include "fuzz/nebula.h"
#include "support.h"

#define DECODE(message, service, types)                                                            \
    ew_nebula_decode(message, sizeof(message) - 1, service, (const uint8_t *)(types),              \
                     sizeof(types) - 1, &reply, &error)

#define VALUES(type, column) ((const type *)reply.rows.children[column]->buffers[1])

/* A data set with no column names, up to its list of rows. */
#define UP_TO_ROWS REPLY SUCCEEDED "\x1c\x29"
#define FLOAT64 "\7"

static void every_type_becomes_its_column(void **state) {
    (void)state;
    for (int from_storaged = 0; from_storaged < 2; from_storaged++) {
        ew_nebula_reply reply;
        SUCCEEDS(from_storaged ? DECODE(FROM_STORAGED, EW_NEBULA_STORAGED, EVERY_TYPE)
                               : DECODE(FROM_GRAPHD, EW_NEBULA_GRAPHD, EVERY_TYPE));
        assert_int_equal(reply.data_end - reply.data_begin, sizeof DATA_SET - 2);
        assert_int_equal(reply.rows.length, 2);
        assert_int_equal(reply.rows.n_children, 10);
        assert_string_equal(reply.schema.children[0]->name, "b");
        assert_string_equal(reply.schema.children[9]->format, "tsu:");
        assert_int_equal(VALUES(uint8_t, 0)[0], 1);
        assert_true(VALUES(int8_t, 1)[0] == -3 && VALUES(int16_t, 2)[0] == 300);
        assert_true(VALUES(int32_t, 3)[0] == 1 && VALUES(int64_t, 4)[0] == INT64_MIN);
        assert_true(VALUES(float, 5)[0] == 1.5F && VALUES(double, 6)[0] == 1.5);
        assert_memory_equal(VALUES(int32_t, 7), ((int32_t[]){0, 4, 4}), 3 * sizeof(int32_t));
        assert_memory_equal(reply.rows.children[7]->buffers[2], "a\xe5\x9b\xbe", 4);
        assert_int_equal(VALUES(int32_t, 8)[0], 19782);
        assert_int_equal(VALUES(int64_t, 9)[0], INT64_C(1709168523000004));
        assert_int_equal(VALUES(int64_t, 9)[1], 7000000);
        for (int column = 0; column < 10; column++)
            assert_int_equal(reply.rows.children[column]->null_count, column % 9 != 0);
        assert_memory_equal(reply.has_empty.data, "\0\1", 2);
        ew_nebula_reply_release(&reply);
    }
}

static void a_column_can_outlive_its_batch(void **state) {
    (void)state;
    ew_nebula_reply reply;
    SUCCEEDS(DECODE(FROM_GRAPHD, EW_NEBULA_GRAPHD, EVERY_TYPE));
    struct ArrowArray text = *reply.rows.children[7];
    reply.rows.children[7]->release = NULL;
    ew_nebula_reply_release(&reply);
    check_column(&text, "u");
    text.release(&text);
    assert_null(text.release);
}

static void malformed_replies_are_named(void **state) {
    (void)state;
    ew_nebula_reply reply;
#define REFUSED(message, words) FAILS(DECODE(message, EW_NEBULA_GRAPHD, FLOAT64), EW_INVALID, words)
    REFUSED(UP_TO_ROWS "\xfc\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "cut short");
    REFUSED(UP_TO_ROWS "\xfc\xff\xff\xff\xff\xff\xff\xff\xff\xff\2", "more than 64 bits");
    REFUSED(UP_TO_ROWS "\x18\0\0\0\0", "field of the wrong type");
    REFUSED(UP_TO_ROWS "\x0c\x09\4\x0c\0\0\0", "two lists of rows");
    REFUSED(UP_TO_ROWS "\x0c\0\x0c\6\0\0\0", "two data sets");
    REFUSED(UP_TO_ROWS "\x1c\x19\x1c\0\x09\2\x1c\0\0\0\0\0", "two lists of values");
    REFUSED(UP_TO_ROWS "\x1c\x19\x1c\x15\0\x11\0\0\0\0\0", "two values in one cell");
    REFUSED(UP_TO_ROWS "\x1c\x19\x1c\x46\2\0\0\0\0\0", "field of the wrong type");
    REFUSED(UP_TO_ROWS "\x1c\x19\x1c\x03\x24\1\0\0\0\0\0", "unknown kind 18");
    REFUSED(REPLY SUCCEEDED "\0\x0c\0" SUCCEEDED "\0\0", "two responses");
    REFUSED(REPLY SUCCEEDED "\x7e\0\0", "unknown type");
    REFUSED(REPLY SUCCEEDED "\x03\xff\xff\x7f\0\0\0", "more than 16 bits");
    FAILS(DECODE(UP_TO_ROWS "\x3c\0\0\0\0\0\0", EW_NEBULA_GRAPHD, EVERY_TYPE), EW_INVALID,
          "too short for its rows and columns");
    FAILS(DECODE(FROM_GRAPHD, EW_NEBULA_GRAPHD, "\13"), EW_INVALID, "11 is no column type");
}

static void a_failure_that_follows_the_rows_withholds_them(void **state) {
    (void)state;
    ew_nebula_reply reply;
    SUCCEEDS(DECODE(REPLY "\x3c\x29\x1c\x19\x1c" ONE_AND_A_HALF "\0\0\x05\2\1\0\0",
                    EW_NEBULA_GRAPHD, FLOAT64));
    assert_true(reply.data_end > reply.data_begin);
    assert_null(reply.rows.release);
}

/* The address sanitizer finds what leaks. */
static void each_allocation_may_fail(void **state) {
    (void)state;
    for (int failing = 1;; failing++) {
        ew_nebula_reply reply;
        ew_error error = {0};
        allocations_to_failure = failing;
        ew_status status = DECODE(FROM_GRAPHD, EW_NEBULA_GRAPHD, EVERY_TYPE);
        if (allocations_to_failure) {
            allocations_to_failure = 0;
            ew_nebula_reply_release(&reply);
            assert_true(status == EW_OK && failing > 20);
            return;
        }
        assert_int_equal(status, EW_NO_MEMORY);
        assert_non_null(strstr(error.message, "cannot allocate"));
        assert_true(!reply.rows.release && !reply.schema.release && !reply.has_empty.data);
    }
}

/* From memory of just that size, so that the sanitizer sees any read beyond it. */
static bool try_exactly(const void *input, size_t size) {
    uint8_t *copy = malloc(size);
    bool has_rows = copy && try_decoding(memcpy(copy, input, size), size);
    free(copy);
    return has_rows;
}

static void only_a_whole_reply_gives_rows(void **state) {
    (void)state;
    for (size_t sample = 0; sample < EWI_COUNT_OF(samples); sample++)
        for (size_t size = 1; size <= samples[sample].size; size++)
            assert_int_equal(try_exactly(samples[sample].bytes, size),
                             size == samples[sample].size);
}

static size_t mutate(uint8_t *input, size_t size, uint64_t *stream) {
    size_t at = (size_t)ewi_random_below(stream, (int64_t)size - 1);
    switch (ewi_random_below(stream, 4)) {
    case 0:
        input[at] = (uint8_t)ewi_random_below(stream, 256);
        return size;
    case 1:
        input[at] ^= (uint8_t)(1 << ewi_random_below(stream, 8));
        return size;
    case 2:
        memmove(input + at, input + at + 1, size - at - 1);
        return size - 1;
    default:
        memmove(input + at + 1, input + at, size - at);
        return size + 1;
    }
}

static void damaged_replies_give_valid_rows_or_an_error(void **state) {
    (void)state;
    enum { TRIALS = 50000 };
    uint64_t stream = 1;
    int decoded = 0;
    for (size_t trial = 0; trial < TRIALS; trial++) {
        uint8_t input[512];
        size_t sample = trial % EWI_COUNT_OF(samples), size = samples[sample].size;
        memcpy(input, samples[sample].bytes, size);
        for (int64_t left = ewi_random_below(&stream, 4); left >= 0; left--)
            size = mutate(input, size, &stream);
        decoded += try_exactly(input, size);
    }
    assert_in_range(decoded, TRIALS / 100, TRIALS / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_becomes_its_column),
        cmocka_unit_test(a_column_can_outlive_its_batch),
        cmocka_unit_test(malformed_replies_are_named),
        cmocka_unit_test(a_failure_that_follows_the_rows_withholds_them),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(only_a_whole_reply_gives_rows),
        cmocka_unit_test(damaged_replies_give_valid_rows_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
