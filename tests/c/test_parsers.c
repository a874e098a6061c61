/* A short, seeded run of the fuzzers' target. */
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

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(changed_samples_are_read_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
