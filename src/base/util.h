#ifndef EWI_UTIL_H
#define EWI_UTIL_H

#include <stdint.h>

#define EWI_CACHE_LINE 64

/* For a loop body that is specialised by the constants its callers pass. Without optimisation
 * the copies would gain nothing, and take minutes to compile under the sanitizers. */
#ifdef __OPTIMIZE__
#define EWI_INLINE static inline __attribute__((always_inline))
#else
#define EWI_INLINE static inline
#endif

/* Calls release(&variable) when the variable goes out of scope. */
#define EWI_SCOPED(release) __attribute__((cleanup(release), unused))

#define EWI_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t ewi_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ewi_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t ewi_ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

static inline int64_t ewi_round_up(int64_t a, int64_t multiple) {
    return ewi_ceil_div(a, multiple) * multiple;
}

/* Asks for every cache line of a non-empty range. */
EWI_INLINE void ewi_prefetch_range(const void *start, int64_t bytes) {
    const char *first = start;
    for (int64_t at = 0; at < bytes; at += EWI_CACHE_LINE)
        __builtin_prefetch(first + at);
    __builtin_prefetch(first + bytes - 1);
}

#endif
