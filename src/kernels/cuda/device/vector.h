/* A thread's share of a row: VEC elements of the type DTYPE, which it loads at once. */
#ifndef EWI_DEVICE_VECTOR_H
#define EWI_DEVICE_VECTOR_H

#include "kernels/cuda/arguments.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `at`
#define EACH(at, count) _Pragma("unroll") for (int at = 0; at < (count); at++)

#if DTYPE == EW_FLOAT64
typedef double real;
#define LOWEST (-1.7976931348623157e308)
#define exponential exp
#define logarithm log
#else
typedef float real;
#define LOWEST (-3.40282347e38F)
#define exponential expf
#define logarithm logf
#endif

#if DTYPE == EW_FLOAT16
typedef uint16_t element;
#define widen from_float16
#define narrow to_float16
#elif DTYPE == EW_BFLOAT16
typedef uint16_t element;

EWI_INLINE real widen(element bits) {
    return __uint_as_float((uint32_t)bits << 16);
}

EWI_INLINE element narrow(real value) {
    uint32_t bits = __float_as_uint(value);
    return value != value ? 0x7FC0 : (element)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}
#else
typedef real element;
#define widen(value) (value)
#define narrow(value) (value)
#endif

#define ALIGNED_AS_VECTOR(type) __align__(VEC * sizeof(type) < 16 ? VEC * sizeof(type) : 16)

typedef struct ALIGNED_AS_VECTOR(element) {
    element at[VEC];
} stored;

typedef struct ALIGNED_AS_VECTOR(real) {
    real at[VEC];
} vec;

typedef struct ALIGNED_AS_VECTOR(uint32_t) {
    uint32_t at[VEC];
} ids;

EWI_INLINE vec filled(real value) {
    vec result;
    EACH(at, VEC)
        result.at[at] = value;
    return result;
}

EWI_INLINE vec scaled(vec values, real factor) {
    EACH(at, VEC)
        values.at[at] *= factor;
    return values;
}

EWI_INLINE real load_one(const void *array, int64_t place) {
    return widen(((const element *)array)[place]);
}

EWI_INLINE void store_one(void *array, int64_t place, real value) {
    ((element *)array)[place] = narrow(value);
}

EWI_INLINE vec load(const void *array, int64_t place) {
    stored elements = *(const stored *)((const element *)array + place);
    vec result;
    EACH(at, VEC)
        result.at[at] = widen(elements.at[at]);
    return result;
}

EWI_INLINE void store(void *array, int64_t place, vec values) {
    stored elements;
    EACH(at, VEC)
        elements.at[at] = narrow(values.at[at]);
    *(stored *)((element *)array + place) = elements;
}

EWI_INLINE vec *reals_at(void *array, int64_t place) {
    return (vec *)((real *)array + place);
}

#endif
