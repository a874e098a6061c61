/* Random numbers as a pure function of a key, so that no schedule can change them. */
#ifndef EWI_RANDOM_H
#define EWI_RANDOM_H

#include "base/util.h"

#define EWI_GOLDEN_GAMMA UINT64_C(0x9E3779B97F4A7C15)

/* SplitMix64's output function (Steele, Lea and Flood, 2014): a bijection that mixes every bit. */
EWI_INLINE uint64_t ewi_scramble(uint64_t value) {
    value = (value ^ value >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    value = (value ^ value >> 27) * UINT64_C(0x94D049BB133111EB);
    return value ^ value >> 31;
}

/* The key of one numbered part of whatever `key` stands for. */
EWI_INLINE uint64_t ewi_subkey(uint64_t key, uint64_t part) {
    return ewi_scramble(key + (part + 1) * EWI_GOLDEN_GAMMA);
}

/* The next number in [0, bound) of the stream that started at a key. The bias is below
 * bound / 2^64. */
EWI_INLINE int64_t ewi_random_below(uint64_t *stream, int64_t bound) {
    *stream += EWI_GOLDEN_GAMMA;
    return (int64_t)((__uint128_t)ewi_scramble(*stream) * (uint64_t)bound >> 64);
}

/* The next number in [0, 1) of such a stream. */
EWI_INLINE double ewi_random_fraction(uint64_t *stream) {
    *stream += EWI_GOLDEN_GAMMA;
    return (double)(int64_t)(ewi_scramble(*stream) >> 11) * 0x1p-53;
}

#endif
