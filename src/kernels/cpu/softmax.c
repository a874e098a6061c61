/* A row's statistics are its largest score and its sum of exponentials, or in the backward pass its
 * sum of gradient times probability. A hub's come from its merged pieces. */
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/message.h"

enum { ROWS_AHEAD = 4 };

typedef struct {
    reader in, probabilities, out;
    chunk part;
    int64_t begin, end;
    vec peaks[FEW_VECTORS], totals[FEW_VECTORS];
} softmax_row;

EWI_INLINE void write_values(const softmax_row *row, int64_t edge, int64_t vectors,
                             const vec *values) {
    element *to = (element *)run_of(row->out, edge);
    EACH(at, vectors) {
        store(to + place_in(row->part, at, vectors), values[at]);
    }
}

EWI_INLINE void read_exponentials(const softmax_row *row, int64_t edge, int64_t vectors,
                                  vec *values) {
    read_operand(row->in, false, edge, row->part, vectors, values);
    EACH(at, vectors) {
        values[at] = exponential(values[at] - row->peaks[at]);
    }
}

/* With `keeps`, it leaves the exponentials in the result. */
EWI_INLINE void measure(softmax_row *row, bool backward, bool keeps, int64_t vectors) {
    vec values[FEW_VECTORS], probabilities[FEW_VECTORS];
    EACH(at, vectors) {
        row->peaks[at] = splat(-REAL(MAX)); /* finite, so that a score of -infinity gives 0 */
        row->totals[at] = splat(0);
    }
    for (int64_t edge = row->begin; edge < row->end; edge++) {
        int64_t later = edge + edges_ahead(vectors);
        prefetch_operand(row->in, false, later, row->part, vectors);
        prefetch_operand(row->out, false, later, row->part, vectors);
        read_operand(row->in, false, edge, row->part, vectors, values);
        if (backward) {
            prefetch_operand(row->probabilities, false, later, row->part, vectors);
            read_operand(row->probabilities, false, edge, row->part, vectors, probabilities);
            EACH(at, vectors) {
                row->totals[at] += values[at] * probabilities[at];
            }
        } else {
            EACH(at, vectors) {
                row->peaks[at] = larger(values[at], row->peaks[at]);
            }
        }
    }
    for (int64_t edge = row->begin; !backward && edge < row->end; edge++) {
        read_exponentials(row, edge, vectors, values);
        EACH(at, vectors) {
            row->totals[at] += values[at];
        }
        if (keeps) write_values(row, edge, vectors, values);
    }
}

EWI_INLINE void finish(const softmax_row *row, bool backward, bool kept, int64_t vectors) {
    vec values[FEW_VECTORS], factors[FEW_VECTORS];
    EACH(at, vectors) {
        factors[at] = 1 / row->totals[at];
    }
    for (int64_t edge = row->begin; edge < row->end; edge++) {
        if (backward) {
            read_operand(row->probabilities, false, edge, row->part, vectors, factors);
            read_operand(row->in, false, edge, row->part, vectors, values);
            EACH(at, vectors) {
                values[at] -= row->totals[at];
            }
        } else if (kept) {
            read_operand(row->out, false, edge, row->part, vectors, values);
        } else {
            read_exponentials(row, edge, vectors, values);
        }
        EACH(at, vectors) {
            values[at] *= factors[at];
        }
        write_values(row, edge, vectors, values);
    }
}

EWI_INLINE void exchange_statistics(const ewi_softmax_args *args, const ewi_tile *tile,
                                    softmax_row *row, int64_t vectors) {
    real *peaks = (real *)args->statistics + 2 * tile->partial * args->width + row->part.start;
    EACH(at, vectors) {
        real *peak = peaks + place_in(row->part, at, vectors);
        if (args->measures_hubs) {
            store_reals(peak, row->peaks[at]);
            store_reals(peak + args->width, row->totals[at]);
        } else {
            row->peaks[at] = load_reals(peak);
            row->totals[at] = load_reals(peak + args->width);
        }
    }
}

EWI_INLINE void run_rows(const ewi_softmax_args *restrict args, const ewi_tile *restrict tile,
                         bool backward, chunk part, int64_t vectors) {
    softmax_row row = {reader_of(args->in, tile, part.start),
                       .out = reader_of(args->out, tile, part.start), .part = part};
    if (backward) row.probabilities = reader_of(args->probabilities, tile, part.start);
    bool is_piece = tile->partial >= 0;
    bool keeps = !is_piece && sizeof(element) == sizeof(real); /* or they would be rounded twice */
    for (int at = 0; at < tile->count; at++) {
        int64_t later = tile->rows[ewi_min(at + ROWS_AHEAD, tile->count - 1)];
        if (args->log_sums) __builtin_prefetch((real *)args->log_sums + later * args->width, 1);
        row.begin = tile->offsets[at];
        row.end = tile->offsets[at + 1];
        if (!is_piece || args->measures_hubs) measure(&row, backward, keeps, vectors);
        if (is_piece) exchange_statistics(args, tile, &row, vectors);
        if (args->measures_hubs) continue;
        finish(&row, backward, keeps, vectors);
        if (backward || !args->log_sums || tile->first_rank) continue;
        real *log_sums = (real *)args->log_sums + tile->rows[at] * args->width + part.start;
        EACH(vector, vectors) {
            store_reals(log_sums + place_in(part, vector, vectors),
                        row.peaks[vector] + logarithm(row.totals[vector]));
        }
    }
}

void KERNEL(softmax)(const ewi_softmax_args *args, const ewi_tile *tile) {
    if (args->probabilities.data) {
        FOR_CHUNKS(args->width, FEW_VECTORS, run_rows(args, tile, true, part, VECTORS))
    } else {
        FOR_CHUNKS(args->width, FEW_VECTORS, run_rows(args, tile, false, part, VECTORS))
    }
}

void KERNEL(softmax_merge)(const ewi_softmax_args *args, ewi_hub hub) {
    int64_t width = args->width, step = 2 * width, end = hub.pieces * step;
    for (int64_t column = 0; column < width; column++) {
        real *peaks = (real *)args->statistics + hub.first_partial * step + column, peak = peaks[0];
        real *totals = peaks + width;
        double total = 0;
        for (int64_t at = 0; at < end; at += step)
            peak = peaks[at] > peak ? peaks[at] : peak;
        for (int64_t at = 0; at < end; at += step)
            total += totals[at] * exp((double)peaks[at] - peak);
        for (int64_t at = 0; at < end; at += step) {
            peaks[at] = peak;
            totals[at] = (real)total;
        }
    }
}
