/* qsort is neither stable nor fast enough for every row of a graph. No step here branches on a key.
 */
#include "base/sort.h"

#include "base/util.h"

enum { RUN = 16 };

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

ewi_keyed *ewi_sort_keyed(ewi_keyed *items, ewi_keyed *spare, int64_t count) {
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
