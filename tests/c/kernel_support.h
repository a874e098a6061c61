/* What the tests of kernels share. */
#ifndef EWI_KERNEL_SUPPORT_H
#define EWI_KERNEL_SUPPORT_H

#include "support.h"

#include "edgewise/kernels.h"

static const int64_t widths[] = {1, 3, 4, 7, 8, 13, 16, 47, 100, 270};

/* An element of a float32 matrix, whose single column stands for any. */
static inline float at(const ew_array *matrix, int64_t row, int64_t column) {
    return ((const float *)matrix->data)[row * matrix->shape[1] + column % matrix->shape[1]];
}

static inline int run_on_each_instruction_set(const struct CMUnitTest *tests, size_t count) {
    const char *sets[] = {"portable", "avx2", "avx512"};
    int failures = 0;
    ew_set_num_threads(3);
    for (size_t set = 0; set < EWI_COUNT_OF(sets); set++)
        if (ew_set_instruction_set(sets[set], NULL) == EW_OK)
            failures += _cmocka_run_group_tests(sets[set], tests, count, NULL, NULL);
    return failures;
}

#define ON_EACH_INSTRUCTION_SET(tests) run_on_each_instruction_set(tests, EWI_COUNT_OF(tests))

#endif
