#ifndef EWI_HASH_H
#define EWI_HASH_H

#include "base/util.h"

#include <stddef.h>
#include <string.h>

/* Up to 8 bytes, at any alignment, as a little-endian number. */
EWI_INLINE uint64_t ewi_word_at(const void *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

/* XXH64, as Yann Collet's xxHash specification defines it. */
uint64_t ewi_hash(const void *data, size_t size, uint64_t seed);

/* The wrapping sum of the hashes of each MiB, seeded with its number. On all threads. */
uint64_t ewi_checksum(const void *data, size_t size);

#endif
