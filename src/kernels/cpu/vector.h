/* The vocabulary that the kernels are written in. Each is compiled once for every element type and
 * vector width, from one lane to 64 bytes, with the compiler's vector extensions.
 *
 * There are no masks. A run that is not a whole number of vectors ends with one that overlaps its
 * neighbour, and a run narrower than a vector goes to a narrower build. */
#ifndef EWI_VECTOR_H
#define EWI_VECTOR_H

#include "kernels/dispatch.h"

#include <math.h>
#include <string.h>

#define EWI_JOIN(name, variant) ewi_##name##_##variant
#define EWI_EXPAND_AND_JOIN(name, variant) EWI_JOIN(name, variant)
#define KERNEL(name) EWI_EXPAND_AND_JOIN(name, EWI_VARIANT)

/* `real` is what is computed in, `element` what is stored, and `whole` an integer as wide as real.
 */
#ifdef EWI_FLOAT64
typedef double real;
typedef int64_t whole;
typedef uint64_t word;
#else
typedef float real;
typedef int32_t whole;
typedef uint32_t word;
#endif

#if defined(EWI_FLOAT16) || defined(EWI_BFLOAT16)
#define HALF_WIDTH
typedef uint16_t element;
#else
typedef real element;
#endif

enum { LANES = EWI_VECTOR_BYTES ? EWI_VECTOR_BYTES / sizeof(real) : 1 };

#if EWI_VECTOR_BYTES
#define VECTOR_OF(type) type __attribute__((vector_size(LANES * sizeof(type))))
#define CONVERT(value, type) __builtin_convertvector(value, type)
#else
#define VECTOR_OF(type) type
#define CONVERT(value, type) ((type)(value))
#endif

typedef VECTOR_OF(real) vec;
typedef VECTOR_OF(whole) ivec; /* also a comparison's result */
typedef VECTOR_OF(word) uvec;
typedef VECTOR_OF(element) packed;
typedef VECTOR_OF(int32_t) ranks;

/* How many vectors a loop may keep in registers, beside a few of its own. */
#if EWI_VECTOR_BYTES == 0
#define MOST_VECTORS 3
#elif EWI_VECTOR_BYTES == 64 || defined(__aarch64__)
#define MOST_VECTORS 16
#else
#define MOST_VECTORS 13
#endif

enum { FEW_VECTORS = MOST_VECTORS < 4 ? MOST_VECTORS : 4 };

/* Runs the statement with VECTORS as the constant `count`, which is at most the constant `most`. */
#define VECTOR_CASE(n, most, statement)                                                            \
    case n:                                                                                        \
        if ((n) <= (most)) {                                                                       \
            enum { VECTORS = (n) };                                                                \
            statement;                                                                             \
        }                                                                                          \
        break;
#define FOUR_VECTOR_CASES(n, most, statement)                                                      \
    VECTOR_CASE((n) + 1, most, statement)                                                          \
    VECTOR_CASE((n) + 2, most, statement)                                                          \
    VECTOR_CASE((n) + 3, most, statement) VECTOR_CASE((n) + 4, most, statement)
#define WITH_VECTORS(count, most, statement)                                                       \
    switch (count) {                                                                               \
        FOUR_VECTOR_CASES(0, most, statement)                                                      \
        FOUR_VECTOR_CASES(4, most, statement)                                                      \
        FOUR_VECTOR_CASES(8, most, statement)                                                      \
        FOUR_VECTOR_CASES(12, most, statement)                                                     \
    default:                                                                                       \
        break;                                                                                     \
    }

#ifdef __OPTIMIZE__
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define UNROLLED
#endif

/* A loop over vectors in registers, which must be unrolled to keep them there. */
#define EACH(index, count) UNROLLED for (int64_t index = 0; (index) < (count); (index)++)

EWI_INLINE vec splat(real value) {
    return value - (vec){0}; /* adding would turn -0 into +0, and so could not be optimised away */
}

EWI_INLINE uvec bits_of(vec value) {
    uvec bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

EWI_INLINE vec from_bits(uvec bits) {
    vec value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

EWI_INLINE uvec choose_bits(ivec condition, uvec yes, uvec no) {
    uvec mask = (uvec)(EWI_VECTOR_BYTES ? condition : -condition);
    return (mask & yes) | (~mask & no);
}

EWI_INLINE vec choose(ivec condition, vec yes, vec no) {
    return from_bits(choose_bits(condition, bits_of(yes), bits_of(no)));
}

EWI_INLINE ivec is_nan(vec value) {
    return value != value; // NOLINT(misc-redundant-expression)
}

#include "kernels/cpu/convert.h"

EWI_INLINE vec load_reals(const real *from) {
    vec value;
    memcpy(&value, from, sizeof value);
    return value;
}

EWI_INLINE void store_reals(real *to, vec value) {
    memcpy(to, &value, sizeof value);
}

EWI_INLINE vec load(const element *from) {
    packed value;
    memcpy(&value, from, sizeof value);
    return unpack(value);
}

EWI_INLINE void store(element *to, vec value) {
    packed narrow = pack(value);
    memcpy(to, &narrow, sizeof narrow);
}

/* The element in every lane. */
EWI_INLINE vec load_spread(const element *from) {
    return unpack((element)*from - (packed){0});
}

EWI_INLINE real first_lane(vec value) {
    real lane;
    memcpy(&lane, &value, sizeof lane);
    return lane;
}

EWI_INLINE real load_one(const element *from) {
    return first_lane(load_spread(from));
}

EWI_INLINE void store_one(element *to, real value) {
    packed narrow = pack(splat(value));
    memcpy(to, &narrow, sizeof *to);
}

/* A run of `width` elements is worked on in chunks of at most so many vectors. */
typedef struct {
    int64_t start; /* of the chunk in the run */
    int64_t last;  /* the start of its last vector within the chunk, which may be negative */
    int64_t vectors;
} chunk;

EWI_INLINE chunk chunk_at(int64_t start, int64_t width, int64_t most) {
    int64_t left = ewi_ceil_div(width - start, LANES);
    int64_t vectors = left > 0 ? ewi_ceil_div(left, ewi_ceil_div(left, most)) : 0;
    return (chunk){start, ewi_min((vectors - 1) * LANES, width - start - LANES), vectors};
}

#define EACH_CHUNK(part, width, most)                                                              \
    for (chunk part = chunk_at(0, width, most); (part).vectors;                                    \
         (part) = chunk_at((part).start + (part).vectors * LANES, width, most))

/* Runs the call for each `part` of a run, with VECTORS constant. */
#define FOR_CHUNKS(width, most, call)                                                              \
    EACH_CHUNK(part, width, most) {                                                                \
        WITH_VECTORS(part.vectors, most, call)                                                     \
    }

/* Where a vector lies within its chunk. */
EWI_INLINE int64_t place_in(chunk part, int64_t vector, int64_t vectors) {
    return vector == vectors - 1 ? part.last : vector * LANES;
}

EWI_INLINE void prefetch_chunk(const element *start, chunk part, int64_t vectors) {
    enum { PER_LINE = EWI_CACHE_LINE / sizeof(element) };
    EACH(line, (vectors * LANES + PER_LINE - 1) / PER_LINE) {
        __builtin_prefetch(start + line * PER_LINE);
    }
    if (vectors * LANES > 1) __builtin_prefetch(start + part.last + LANES - 1);
}

/* How many edges ahead to prefetch, so that about as many lines are on their way at any width. */
EWI_INLINE int64_t edges_ahead(int64_t vectors) {
    return ewi_min(ewi_max(4096 / (vectors * (int64_t)sizeof(packed)), 8), 32);
}

#endif
