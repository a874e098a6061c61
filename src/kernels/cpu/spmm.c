/* Reduces each row's messages in registers, in edge order, and prefetches across row ends. */
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/message.h"

EWI_INLINE void write_row(const ewi_message_args *args, const ewi_tile *tile, int64_t row,
                          chunk part, int64_t vectors, const vec *values) {
    if (tile->partial >= 0) {
        real *to = (real *)args->partials + tile->partial * args->out.stride + part.start;
        EACH(at, vectors) {
            store_reals(to + place_in(part, at, vectors), values[at]);
        }
    } else {
        element *to = (element *)args->out.data + tile->rows[row] * args->out.stride + part.start;
        EACH(at, vectors) {
            store(to + place_in(part, at, vectors), values[at]);
        }
    }
}

EWI_INLINE void prefetch_output(const ewi_message_args *args, const ewi_tile *tile, int64_t row,
                                chunk part, int64_t vectors) {
    int64_t later = tile->rows[ewi_min(row + 2, tile->count - 1)];
    prefetch_chunk((const element *)args->out.data + later * args->out.stride + part.start, part,
                   vectors);
}

EWI_INLINE void sum_rows(const ewi_message_args *restrict args, const ewi_tile *restrict tile,
                         message_form form, chunk part, int64_t vectors) {
    messages source = start_chunk(args, tile, form, part, vectors);
    bool averages = args->reduction == EW_MEAN && tile->partial < 0;
    for (int64_t row = 0, edge = 0; row < tile->count; row++) {
        int64_t end = tile->offsets[row + 1], degree = end - edge;
        vec sums[MOST_VECTORS], values[MOST_VECTORS];
        prefetch_output(args, tile, row, part, vectors);
        EACH(at, vectors) {
            sums[at] = splat(0);
        }
        for (; edge < end; edge++) {
            prefetch_message(&source, form, edge + edges_ahead(vectors), part, vectors);
            read_message(&source, form, edge, part, vectors, values);
            EACH(at, vectors) {
                sums[at] += values[at];
            }
        }
        if (averages) {
            EACH(at, vectors) {
                sums[at] /= (real)ewi_max(degree, 1);
            }
        }
        write_row(args, tile, row, part, vectors, sums);
    }
}

/* A NaN beats any number, and nothing beats an equal or another NaN. */
EWI_INLINE ivec beats(vec value, vec best) {
    return (value > best) | (is_nan(value) & ~is_nan(best));
}

EWI_INLINE void write_winners(const ewi_message_args *args, const ewi_tile *tile, int64_t row,
                              chunk part, int64_t vectors, const uvec *winners) {
    int32_t *to = tile->partial >= 0 ? args->partial_winners + tile->partial * args->out.stride
                                     : args->winners + tile->rows[row] * args->out.stride;
    EACH(at, vectors) {
        ranks narrow = CONVERT(winners[at], ranks);
        memcpy(to + part.start + place_in(part, at, vectors), &narrow, sizeof narrow);
    }
}

/* A minimum is the negated maximum of the negated messages. */
EWI_INLINE void pick_rows(const ewi_message_args *restrict args, const ewi_tile *restrict tile,
                          message_form form, bool ranked, chunk part, int64_t vectors) {
    messages source = start_chunk(args, tile, form, part, vectors);
    vec sign = splat(args->reduction == EW_MIN ? -1 : 1);
    for (int64_t row = 0, edge = 0; row < tile->count; row++) {
        int64_t end = tile->offsets[row + 1];
        bool empty = edge == end;
        vec best[MOST_VECTORS], values[MOST_VECTORS];
        uvec rank = (word)(empty ? -1 : tile->first_rank) + (uvec){0}, winners[MOST_VECTORS];
        prefetch_output(args, tile, row, part, vectors);
        EACH(at, vectors) {
            best[at] = empty ? sign * 0 : splat(-INFINITY);
            winners[at] = rank;
        }
        for (; edge < end; edge++, rank += 1) {
            prefetch_message(&source, form, edge + edges_ahead(vectors), part, vectors);
            read_message(&source, form, edge, part, vectors, values);
            EACH(at, vectors) {
                vec value = values[at] * sign;
                ivec wins = ranked ? beats(value, best[at]) : (value > best[at]) | is_nan(value);
                best[at] = choose(wins, value, best[at]);
                if (ranked) winners[at] = choose_bits(wins, rank, winners[at]);
            }
        }
        EACH(at, vectors) {
            best[at] *= sign;
        }
        write_row(args, tile, row, part, vectors, best);
        if (ranked && args->winners) write_winners(args, tile, row, part, vectors, winners);
    }
}

void KERNEL(spmm)(const ewi_message_args *args, const ewi_tile *tile) {
    enum {
        RANKED_VECTORS = MOST_VECTORS == 16 ? 8 : FEW_VECTORS,
        UNRANKED_VECTORS = MOST_VECTORS < 8 ? MOST_VECTORS : 8
    };
    message_form form = form_of(args->op, args->lhs, args->rhs);
    bool sums = args->reduction == EW_SUM || args->reduction == EW_MEAN;
    if (sums && form == COPIED) {
        FOR_CHUNKS(args->width, MOST_VECTORS, sum_rows(args, tile, COPIED, part, VECTORS))
    } else if (sums && form == SCALED) {
        FOR_CHUNKS(args->width, MOST_VECTORS, sum_rows(args, tile, SCALED, part, VECTORS))
    } else if (sums) {
        FOR_CHUNKS(args->width, FEW_VECTORS, sum_rows(args, tile, GENERAL, part, VECTORS))
    } else if (form == COPIED && !args->winners) {
        FOR_CHUNKS(args->width, UNRANKED_VECTORS,
                   pick_rows(args, tile, COPIED, false, part, VECTORS))
    } else if (form == COPIED) {
        FOR_CHUNKS(args->width, RANKED_VECTORS, pick_rows(args, tile, COPIED, true, part, VECTORS))
    } else {
        FOR_CHUNKS(args->width, FEW_VECTORS, pick_rows(args, tile, GENERAL, true, part, VECTORS))
    }
}

void KERNEL(spmm_merge)(const ewi_message_args *args, ewi_hub hub) {
    int64_t stride = args->out.stride, first = hub.first_partial * stride;
    real *partials = args->partials, sign = args->reduction == EW_MIN ? -1 : 1;
    for (int64_t column = 0; column < args->width; column++) {
        int64_t best = first + column;
        double sum = partials[best];
        for (int64_t piece = 1, at = best + stride; piece < hub.pieces; piece++, at += stride) {
            sum += partials[at];
            if (!isnan(partials[best]) && !(partials[at] * sign <= partials[best] * sign))
                best = at;
        }
        if (args->reduction == EW_MEAN) sum /= (double)hub.degree;
        store_one((element *)args->out.data + hub.row * stride + column,
                  args->reduction >= EW_MAX ? partials[best] : (real)sum);
        if (args->winners) args->winners[hub.row * stride + column] = args->partial_winners[best];
    }
}
