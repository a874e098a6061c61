/* Functions of vectors. */
#ifndef EWI_FUNCTIONS_H
#define EWI_FUNCTIONS_H

#include "kernels/cpu/vector.h"

#include <float.h>

#ifdef EWI_FLOAT64
#define REAL(name) DBL_##name
enum { EXP_DEGREE = 13 };
#else
#define REAL(name) FLT_##name
enum { EXP_DEGREE = 7 };
#endif

EWI_INLINE vec larger(vec one, vec other) {
    return choose(one > other, one, other);
}

EWI_INLINE vec leaky_slope(vec at, real slope) {
    return choose(at > 0, splat(1), splat(slope));
}

typedef real real32 __attribute__((vector_size(32)));
typedef real real16 __attribute__((vector_size(16)));

EWI_INLINE real sum_of_lanes(vec value) {
#if EWI_VECTOR_BYTES == 0
    return value;
#else
    real16 last;
#if EWI_VECTOR_BYTES == 16
    last = value;
#else
    real32 halves[EWI_VECTOR_BYTES / 32];
    real16 quarters[2];
    memcpy(halves, &value, sizeof value);
#if EWI_VECTOR_BYTES == 64
    halves[0] += halves[1];
#endif
    memcpy(quarters, halves, sizeof quarters);
    last = quarters[0] + quarters[1];
#endif
#ifndef EWI_FLOAT64
    last += (real16){last[2], last[3], last[2], last[3]};
#endif
    return last[0] + last[1];
#endif
}

/* True in the last `count` lanes. */
EWI_INLINE ivec last_lanes(int64_t count) {
    whole lanes[LANES];
    ivec numbers;
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = lane;
    memcpy(&numbers, lanes, sizeof numbers);
    return numbers >= (whole)(LANES - count);
}

EWI_INLINE vec logarithm(vec value) {
    real lanes[LANES];
    store_reals(lanes, value);
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = _Generic(lanes[0], float: logf, double: log)(lanes[lane]);
    return load_reals(lanes);
}

/* exp(x) = 2^n exp(r) with |r| <= log(2) / 2, by Taylor's series, for x up to a little above 0.
 * Results too small to be normal are 0, and NaN stays. */
EWI_INLINE vec exponential(vec x) {
    enum { FRACTION_BITS = REAL(MANT_DIG) - 1 };
    const real log2_high = (real)0.693359375, log2_low = (real)-2.1219444005469058277e-4;
    /* Adding this rounds to a whole number, and leaves that number in the low bits. */
    const real shifter = (real)1.5 * (real)((word)1 << FRACTION_BITS);
    vec shifted = x * (real)M_LOG2E + shifter, n = shifted - shifter;
    vec r = x - n * log2_high - n * log2_low, series = splat(0);
    real factorial = 1;
    EACH(term, EXP_DEGREE) {
        factorial *= (real)(term + 1);
    }
    EACH(term, EXP_DEGREE + 1) {
        series = term ? series * r + 1 / factorial : splat(1 / factorial);
        factorial /= (real)ewi_max(EXP_DEGREE - term, 1);
    }
    vec power = from_bits((bits_of(shifted) + (REAL(MAX_EXP) - 1)) << FRACTION_BITS);
    return choose(x < (real)(REAL(MIN_EXP) * M_LN2), splat(0), series * power);
}

#endif
