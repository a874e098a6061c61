#ifndef EWI_HASH_H
#define EWI_HASH_H

#include <stddef.h>
#include <stdint.h>

/* XXH64, as Yann Collet's xxHash specification defines it. */
uint64_t ewi_hash(const void *data, size_t size, uint64_t seed);

/* The wrapping sum of the hashes of each MiB, seeded with its number. On all threads. */
uint64_t ewi_checksum(const void *data, size_t size);

#endif
