/* Sets of small numbers, as arrays of words. */
#ifndef EWI_BITS_H
#define EWI_BITS_H

#include "base/util.h"

#include <stdbool.h>

enum { EWI_WORD_BITS = 64 };

EWI_INLINE bool ewi_bit_at(const uint64_t *bits, int64_t at) {
    return bits[(uint64_t)at / EWI_WORD_BITS] >> (uint64_t)at % EWI_WORD_BITS & 1;
}

EWI_INLINE void ewi_set_bit(uint64_t *bits, int64_t at) {
    bits[(uint64_t)at / EWI_WORD_BITS] |= UINT64_C(1) << (uint64_t)at % EWI_WORD_BITS;
}

#endif
