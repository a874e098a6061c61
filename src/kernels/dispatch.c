#include "kernels/dispatch.h"

#include <string.h>

#define DECLARE(set)                                                                               \
    extern const ewi_kernels ewi_kernels_float16_##set, ewi_kernels_bfloat16_##set,                \
        ewi_kernels_float32_##set, ewi_kernels_float64_##set
#define ENTRY(set)                                                                                 \
    {                                                                                              \
        #set, {                                                                                    \
            [EW_FLOAT16] = &ewi_kernels_float16_##set,                                             \
            [EW_BFLOAT16] = &ewi_kernels_bfloat16_##set,                                           \
            [EW_FLOAT32] = &ewi_kernels_float32_##set, [EW_FLOAT64] = &ewi_kernels_float64_##set   \
        }                                                                                          \
    }

DECLARE(scalar);
DECLARE(portable);
DECLARE(avx2);
DECLARE(avx512);
extern const ewi_kernels ewi_kernels_float32_narrow_avx2;

enum { SCALAR, PORTABLE, AVX2, AVX512 };

static const struct {
    const char *name;
    const ewi_kernels *by_type[EW_DTYPE_COUNT];
} sets[] = {
    ENTRY(scalar),
    ENTRY(portable),
#ifdef __x86_64__
    ENTRY(avx2),
    ENTRY(avx512),
#endif
};

static atomic_int chosen; /* 0 until first asked */

/* The compiler's checks include the operating system's support. */
static int best_supported(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
        return PORTABLE;
#ifdef EWI_EMULATE_AVX512
    return AVX512;
#else
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                   __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")
               ? AVX512
               : AVX2;
#endif
#else
    return PORTABLE;
#endif
}

static int current_set(void) {
    if (!chosen) chosen = best_supported();
    return chosen;
}

const char *ew_get_instruction_set(void) {
    return sets[current_set()].name;
}

ew_status ew_set_instruction_set(const char *name, ew_error *error) {
    for (int set = PORTABLE; set <= best_supported(); set++) {
        if (strcmp(sets[set].name, name) == 0) {
            chosen = set;
            return EW_OK;
        }
    }
    return EWI_FAIL(error, EW_INVALID, "this CPU has no instruction set '%s'; its best is '%s'",
                    name, sets[best_supported()].name);
}

const ewi_kernels *ewi_kernels_for(ew_dtype dtype, int64_t width) {
    int set = current_set();
    while (set > SCALAR && sets[set].by_type[dtype]->lanes > width)
        set--;
#ifdef __x86_64__
    if (set == PORTABLE && chosen > PORTABLE && dtype == EW_FLOAT32)
        return &ewi_kernels_float32_narrow_avx2;
#endif
    return sets[set].by_type[dtype];
}
