/* Damaged input for the parsers, with a short, seeded run of the fuzzers' target. */
#include "fuzz/parsers.h"
#include "support.h"

enum { ROUNDS = 3000, ROOM = 1 << 13 };

static void changed_samples_are_read_or_refused(void **state) {
    (void)state;
    static const uint8_t telling[] = {0,    1,    2,    3,   5,   8,   0x7F, 0x80,
                                      0xFF, '\t', '\n', '-', ':', '9', 'e'};
    uint64_t stream = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        uint8_t valid[ROOM];
        size_t size = write_sample(sample, valid, sizeof valid);
        int whole = try_parsing(valid, size), harmed = 0;
        assert_true(whole >= (sample <= SET_SAMPLE ? 5 : 1));
        for (int round = 0; round < ROUNDS; round++) {
            size_t kept = sample <= SET_SAMPLE || round % 2 ? size : 1 + (size_t)round % size;
            /* In memory of just that size, so that the sanitizer sees any read beyond it. */
            EWI_MEMORY uint8_t *input = malloc(kept);
            if (!input) abort();
            memcpy(input, valid, kept);
            for (int change = 0; change <= round % 3; change++)
                input[ewi_random_below(&stream, (int64_t)kept)] =
                    telling[ewi_random_below(&stream, sizeof telling)];
            harmed += try_parsing(input, kept) < whole;
        }
        assert_in_range(harmed, ROUNDS / 10, ROUNDS - 1);
    }
}

static void any_damaged_text_is_read_or_named_by_line(void **state) {
    (void)state;
    static const char clean[] = "7\t0.5\tweb:-3:a longer word\r\n\n8\t1e2\t:4:\n",
                      letters[] = "\t\r\n:-9e. ";
    const int64_t kinds[] = {EW_RECORD_INT64, EW_RECORD_FLOAT, EW_RECORD_TEXT, EW_RECORD_INT32, 10};
    uint64_t stream = 0;
    for (int trial = 0; trial < 3000; trial++) {
        int64_t size = (int64_t)sizeof clean - 1 - trial % 30;
        EWI_SCOPED_ARRAY(text);
        SUCCEEDS(ewi_vector_create(EW_UINT8, size, &text, &error));
        memcpy(text.data, clean, (size_t)size);
        for (int change = 0; change < trial % 4; change++)
            ((char *)text.data)[ewi_random_below(&stream, size)] =
                letters[ewi_random_below(&stream, sizeof letters)];
        EWI_SCOPED(ew_records_release) ew_records records = {0};
        ew_error failure;
        if (ew_parse_records(text.data, size, &(ew_record_format){kinds, 2, 3, ":", 1}, &records,
                             &failure) == EW_OK)
            assert_int_equal(ew_strings_count(&records.texts), records.integers.shape[0]);
        else
            assert_true(trial > 0 && strncmp(failure.message, "line ", 5) == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changed_samples_are_read_or_refused),
        cmocka_unit_test(any_damaged_text_is_read_or_named_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
