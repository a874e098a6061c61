/* Part of vector.h: unpack and pack, between stored elements and the reals they are computed in.
 * Packing rounds to the nearest, ties to even. */
#ifndef EWI_CONVERT_H
#define EWI_CONVERT_H

#if defined(EWI_BFLOAT16)

EWI_INLINE vec unpack(packed value) {
    return from_bits(CONVERT(value, uvec) << 16);
}

EWI_INLINE packed pack(vec value) {
    uvec bits = bits_of(value), rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    return CONVERT(choose_bits(is_nan(value), bits >> 16 | 0x40, rounded), packed);
}

#elif defined(EWI_FLOAT16) && (EWI_VECTOR_BYTES == 32 || defined(__AVX512F__))
#include <immintrin.h>

#if EWI_VECTOR_BYTES == 32
#define INTRINSIC(name) _mm256_##name
typedef __m128i native_halves;
#else
#define INTRINSIC(name) _mm512_##name
typedef __m256i native_halves;
#endif

EWI_INLINE vec unpack(packed value) {
    return INTRINSIC(cvtph_ps)((native_halves)value);
}

EWI_INLINE packed pack(vec value) {
    return (packed)INTRINSIC(cvtps_ph)(value, _MM_FROUND_TO_NEAREST_INT);
}

#elif defined(EWI_FLOAT16)

enum {
    DROPPED_BITS = 13,
    EXPONENT_SHIFT = (127 - 15) << 23,
    SMALLEST_NORMAL = 0x0400,
    HALF_INFINITY = 0x7C00,
    HALF_NAN = 0x7E00,
    FLOAT_INFINITY = 0x7F800000,
};

EWI_INLINE vec unpack(packed value) {
    uvec bits = CONVERT(value, uvec), size = bits & 0x7FFF;
    uvec normal = (size << DROPPED_BITS) + EXPONENT_SHIFT;
    uvec subnormal = bits_of(CONVERT((ivec)size, vec) * 0x1p-24F);
    normal = choose_bits((ivec)size >= HALF_INFINITY, normal | FLOAT_INFINITY, normal);
    return from_bits(choose_bits((ivec)size < SMALLEST_NORMAL, subnormal, normal) | (bits & 0x8000)
                                                                                        << 16);
}

EWI_INLINE packed pack(vec value) {
    uvec bits = bits_of(value), size = bits & INT32_MAX;
    uvec half = (size - EXPONENT_SHIFT + 0xFFF + (size >> DROPPED_BITS & 1)) >> DROPPED_BITS;
    /* Adding 0.5 leaves the value in the low bits, in units of 2^-24 and already rounded. */
    uvec subnormal = bits_of(from_bits(size) + 0.5F) - bits_of(splat(0.5F));
    half = choose_bits(from_bits(size) < 0x1p-14F, subnormal, half);
    half = choose_bits(from_bits(size) >= 0x1p16F, HALF_INFINITY + (uvec){0}, half);
    half = choose_bits(is_nan(value), HALF_NAN + (uvec){0}, half);
    return CONVERT(half | (bits >> 16 & 0x8000), packed);
}

#else

EWI_INLINE vec unpack(packed value) {
    return value;
}

EWI_INLINE packed pack(vec value) {
    return value;
}

#endif
#endif
