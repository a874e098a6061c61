/* Attention's weighted sums. Narrow heads go several at a time, since memory serves a long run far
 * faster than its pieces. The backward pass also takes each edge's dot product, from the same read.
 */
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/message.h"

#ifndef HALF_WIDTH

enum { SUMS = MOST_VECTORS < 8 ? MOST_VECTORS : 8 };

typedef struct {
    int64_t first_head;
    chunk part;
} band;

EWI_INLINE void sum_band(const ewi_head_args *restrict args, const ewi_tile *restrict tile, band at,
                         bool aligns, int64_t heads, int64_t vectors) {
    int64_t width = args->width, all_heads = args->heads, stride = all_heads * width;
    int64_t start = at.first_head * width + at.part.start, ahead = edges_ahead(heads * vectors);
    const int64_t *sources = tile->lists[EWI_SOURCE_LIST];
    const real *table = (const real *)args->table + start,
               *own_table = aligns ? (const real *)args->own + start : NULL;
    const real *weights = (const real *)args->weights + at.first_head;
    real *out = (real *)args->out + start,
         *dots = aligns ? (real *)args->dots + at.first_head : NULL;
    chunk whole_band = {0, (heads - 1) * width + at.part.last};
    ivec fresh = last_lanes(at.part.last - (vectors - 2) * LANES);
    for (int64_t edge = 0; edge < ahead; edge++)
        prefetch_chunk(table + sources[edge] * stride, whole_band, heads * vectors);
    for (int64_t row = 0, edge = 0; row < tile->count; row++) {
        int64_t later = tile->rows[ewi_min(row + 2, tile->count - 1)] * stride;
        vec sums[SUMS], own[SUMS];
        prefetch_chunk(out + later, whole_band, heads * vectors);
        if (aligns) prefetch_chunk(own_table + later, whole_band, heads * vectors);
        EACH(sum, heads * vectors) {
            int64_t place = sum / vectors * width + place_in(at.part, sum % vectors, vectors);
            sums[sum] = splat(0);
            if (aligns) own[sum] = load(own_table + tile->rows[row] * stride + place);
        }
        for (int64_t end = tile->offsets[row + 1]; edge < end; edge++) {
            prefetch_chunk(table + sources[edge + ahead] * stride, whole_band, heads * vectors);
            EACH(head, heads) {
                const real *run = table + sources[edge] * stride + head * width;
                vec weight = splat(weights[edge * all_heads + head]), dot = splat(0);
                EACH(step, vectors) {
                    int64_t vector = vectors - 1 - step, sum = head * vectors + vector;
                    vec value = load(run + place_in(at.part, vector, vectors));
                    sums[sum] += weight * value;
                    if (aligns)
                        dot = step ? dot + value * own[sum] : choose(fresh, value * own[sum], dot);
                }
                if (aligns) dots[edge * all_heads + head] += sum_of_lanes(dot);
            }
        }
        real *to = tile->partial < 0 ? out + tile->rows[row] * stride
                                     : (real *)args->partials + tile->partial * stride + start;
        EACH(sum, heads * vectors) {
            store(to + sum / vectors * width + place_in(at.part, sum % vectors, vectors),
                  sums[sum]);
        }
    }
}

EWI_INLINE bool sum_if_room(const ewi_head_args *args, const ewi_tile *tile, band at, int64_t heads,
                            int64_t vectors) {
    if (heads * vectors > SUMS || at.first_head + heads > args->heads) return false;
    if (args->dots)
        sum_band(args, tile, at, true, heads, vectors);
    else
        sum_band(args, tile, at, false, heads, vectors);
    return true;
}

/* Returns how many heads it took. */
EWI_INLINE int64_t sum_some_heads(const ewi_head_args *args, const ewi_tile *tile, band at,
                                  int64_t vectors) {
    bool is_whole = args->width <= (int64_t)SUMS * LANES;
    if (is_whole && sum_if_room(args, tile, at, 8, vectors)) return 8;
    if (is_whole && sum_if_room(args, tile, at, 4, vectors)) return 4;
    if (is_whole && sum_if_room(args, tile, at, 2, vectors)) return 2;
    sum_if_room(args, tile, at, 1, vectors);
    return 1;
}

void KERNEL(sum_heads)(const ewi_head_args *args, const ewi_tile *tile) {
    if (args->dots) memset(args->dots, 0, (size_t)(tile->edges * args->heads) * sizeof(real));
    for (int64_t head = 0, taken = 1; head < args->heads; head += taken) {
        FOR_CHUNKS(args->width, SUMS,
                   taken = sum_some_heads(args, tile, (band){head, part}, VECTORS))
    }
}

#endif
