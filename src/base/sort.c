/* qsort is neither stable nor fast enough for every row of a graph. No step here branches on a key.
 */
#include "base/sort.h"

#include "base/util.h"

enum { RUN = 16, MOST_MERGED = 256, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void sort_run(const ewi_keyed *restrict from, int64_t count, ewi_keyed *restrict to) {
    for (int64_t at = 0; at < count; at++) {
        int64_t rank = 0;
        for (int64_t other = 0; other < count; other++)
            rank += (from[other].key < from[at].key) |
                    ((from[other].key == from[at].key) & (other < at));
        to[rank] = from[at];
    }
}

static void merge(const ewi_keyed *restrict from, int64_t middle, int64_t end,
                  ewi_keyed *restrict to) {
    int64_t left = 0, right = middle;
    while (left < middle && right < end) {
        int64_t takes_right = from[right].key < from[left].key;
        *to++ = from[left + ((right - left) & -takes_right)];
        right += takes_right;
        left += 1 - takes_right;
    }
    while (left < middle)
        *to++ = from[left++];
    while (right < end)
        *to++ = from[right++];
}

EWI_INLINE uint64_t digit_of(int64_t key, int shift) {
    return ((uint64_t)key ^ (uint64_t)INT64_MIN) >> shift & (DIGITS - 1);
}

static ewi_keyed *sort_by_digits(ewi_keyed *from, ewi_keyed *to, int64_t count) {
    uint64_t varying = 0;
    for (int64_t at = 0; at < count; at++)
        varying |= (uint64_t)(from[at].key ^ from[0].key);
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!(varying >> shift & (DIGITS - 1))) continue;
        int64_t starts[DIGITS + 1] = {0};
        for (int64_t at = 0; at < count; at++)
            starts[digit_of(from[at].key, shift) + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (int64_t at = 0; at < count; at++)
            to[starts[digit_of(from[at].key, shift)]++] = from[at];
        ewi_keyed *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

ewi_keyed *ewi_sort_keyed(ewi_keyed *items, ewi_keyed *spare, int64_t count) {
    if (count > MOST_MERGED) return sort_by_digits(items, spare, count);
    for (int64_t first = 0; first < count; first += RUN)
        sort_run(items + first, ewi_min(RUN, count - first), spare + first);
    ewi_keyed *from = spare, *to = items;
    for (int64_t run = RUN; run < count; run *= 2) {
        for (int64_t first = 0; first < count; first += 2 * run)
            merge(from + first, ewi_min(run, count - first), ewi_min(2 * run, count - first),
                  to + first);
        ewi_keyed *merged = to;
        to = from;
        from = merged;
    }
    return from;
}
