#include "base/hash.h"

#include "base/parallel.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stores are mapped as little-endian");

static const uint64_t PRIME_1 = 0x9E3779B185EBCA87U, PRIME_2 = 0xC2B2AE3D27D4EB4FU,
                      PRIME_3 = 0x165667B19E3779F9U, PRIME_4 = 0x85EBCA77C2B2AE63U,
                      PRIME_5 = 0x27D4EB2F165667C5U;

enum { STRIPE = 32, CHECKSUM_BLOCK = 1 << 20 };

static uint64_t rotate(uint64_t value, int bits) {
    return value << bits | value >> (64 - bits);
}

static uint64_t absorb(uint64_t lane, uint64_t input) {
    return rotate(lane + input * PRIME_2, 31) * PRIME_1;
}

static uint64_t hash_stripes(const uint8_t *at, size_t stripes, uint64_t seed) {
    uint64_t lanes[4] = {seed + PRIME_1 + PRIME_2, seed + PRIME_2, seed, seed - PRIME_1};
    for (; stripes; stripes--, at += STRIPE)
        for (size_t lane = 0; lane < 4; lane++)
            lanes[lane] = absorb(lanes[lane], ewi_word_at(at + 8 * lane, 8));
    uint64_t hash =
        rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) + rotate(lanes[3], 18);
    for (int lane = 0; lane < 4; lane++)
        hash = (hash ^ absorb(0, lanes[lane])) * PRIME_1 + PRIME_4;
    return hash;
}

uint64_t ewi_hash(const void *data, size_t size, uint64_t seed) {
    const uint8_t *bytes = data;
    uint64_t hash =
        size + (size < STRIPE ? seed + PRIME_5 : hash_stripes(bytes, size / STRIPE, seed));
    size_t at = size - size % STRIPE;
    for (; size - at >= 8; at += 8)
        hash = rotate(hash ^ absorb(0, ewi_word_at(bytes + at, 8)), 27) * PRIME_1 + PRIME_4;
    for (; size - at >= 4; at += 4)
        hash = rotate(hash ^ ewi_word_at(bytes + at, 4) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    for (; at < size; at++)
        hash = rotate(hash ^ bytes[at] * PRIME_5, 11) * PRIME_1;
    hash = (hash ^ hash >> 33) * PRIME_2;
    hash = (hash ^ hash >> 29) * PRIME_3;
    return hash ^ hash >> 32;
}

typedef struct {
    const uint8_t *data;
    _Atomic uint64_t sum;
} checksum_job;

static void add_block(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    checksum_job *job = context;
    job->sum +=
        ewi_hash(job->data + begin, (size_t)(end - begin), (uint64_t)begin / CHECKSUM_BLOCK);
}

uint64_t ewi_checksum(const void *data, size_t size) {
    checksum_job job = {data, 0};
    ewi_parallel_for(ew_get_num_threads(), (int64_t)size, CHECKSUM_BLOCK, add_block, &job);
    return job.sum;
}
