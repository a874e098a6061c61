/* One flat loop over a tile's edges, with no regard to rows. */
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/message.h"

EWI_INLINE void write_messages(const ewi_message_args *restrict args, const ewi_tile *restrict tile,
                               message_form form, chunk part, int64_t vectors) {
    messages source = start_chunk(args, tile, form, part, vectors);
    reader out = reader_of(args->out, tile, part.start);
    for (int64_t edge = 0, edges = tile->edges; edge < edges; edge++) {
        vec values[MOST_VECTORS];
        prefetch_message(&source, form, edge + edges_ahead(vectors), part, vectors);
        prefetch_operand(out, false, edge + edges_ahead(vectors), part, vectors);
        read_message(&source, form, edge, part, vectors, values);
        element *to = (element *)run_of(out, edge);
        EACH(at, vectors) {
            store(to + place_in(part, at, vectors), values[at]);
        }
    }
}

/* When nothing misses the cache the work is in the instructions, and prefetching adds to them. */
EWI_INLINE void write_in_order(const ewi_message_args *restrict args, const ewi_tile *restrict tile,
                               int op, int64_t vectors, bool is_long) {
    reader lhs = reader_of(args->lhs, tile, 0), rhs = reader_of(args->rhs, tile, 0);
    int64_t stride = args->out.stride, last = is_long ? args->width - vectors * LANES : 0,
            first_row = 0;
    chunk part = {0, is_long ? (vectors - 1) * LANES : args->width - LANES};
    element *to = (element *)run_of(reader_of(args->out, tile, 0), 0);
    for (int64_t edge = 0, edges = tile->edges; edge < edges; edge++, to += stride) {
        const element *left = run_of(lhs, edge), *right = run_of(rhs, edge);
        for (int64_t next = 0; next < last + vectors * LANES; next += vectors * LANES) {
            int64_t start = ewi_min(next, last);
            messages source = {op, {left + start, &first_row}, {right + start, &first_row}};
            vec values[MOST_VECTORS];
            read_message(&source, op == EW_COPY_LHS ? COPIED : GENERAL, 0, part, vectors, values);
            EACH(at, vectors) {
                store(to + start + place_in(part, at, vectors), values[at]);
            }
        }
    }
}

EWI_INLINE void write_each_in_order(const ewi_message_args *args, const ewi_tile *tile, int op) {
    if (args->width == LANES)
        write_in_order(args, tile, op, 1, false);
    else if (args->width <= 2L * LANES)
        write_in_order(args, tile, op, 2, false);
    else
        write_in_order(args, tile, op, 2, true);
}

/* Each row of many chunks is better read from end to end. */
EWI_INLINE void write_long_messages(const ewi_message_args *restrict args,
                                    const ewi_tile *restrict tile, int op, bool may_spread) {
    enum {
        ROWS_AHEAD = 4,
        STEP = FEW_VECTORS * LANES,
        PER_LINE = EWI_CACHE_LINE / sizeof(element)
    };
    reader lhs = reader_of(args->lhs, tile, 0), rhs = reader_of(args->rhs, tile, 0),
           out = reader_of(args->out, tile, 0);
    int64_t width = args->width, first_row = 0;
    bool spreads[] = {may_spread && lhs.spread, may_spread && rhs.spread};
    for (int64_t edge = 0, edges = tile->edges; edge < edges; edge++) {
        const element *now[] = {run_of(lhs, edge), run_of(rhs, edge), run_of(out, edge)};
        const element *later[] = {run_of(lhs, edge + ROWS_AHEAD), run_of(rhs, edge + ROWS_AHEAD),
                                  run_of(out, edge + ROWS_AHEAD)};
        for (int64_t next = 0; next < width; next += STEP) {
            int64_t start = ewi_min(next, width - STEP),
                    starts[] = {spreads[0] ? 0 : start, spreads[1] ? 0 : start, start};
            messages source = {op,
                               {now[0] + starts[0], &first_row, 0, spreads[0]},
                               {now[1] + starts[1], &first_row, 0, spreads[1]}};
            vec values[MOST_VECTORS];
            EACH(line, 3L * ((STEP + PER_LINE - 1) / PER_LINE)) {
                __builtin_prefetch(later[line % 3] + starts[line % 3] + line / 3 * PER_LINE);
            }
            read_message(&source, op == EW_COPY_LHS ? COPIED : GENERAL, 0, (chunk){0, STEP - LANES},
                         FEW_VECTORS, values);
            EACH(at, FEW_VECTORS) {
                store((element *)now[2] + start + at * LANES, values[at]);
            }
        }
    }
}

EWI_INLINE vec product_at(const element *left, const element *right, const element *weights,
                          real slope, bool leaky, int64_t at) {
    if (!leaky) return load(left + at) * load(right + at);
    vec sum = load(left + at) + load(right + at);
    return sum * leaky_slope(sum, slope) * load(weights + at);
}

EWI_INLINE real dot(const element *left, const element *right, const element *weights, real slope,
                    bool leaky, int64_t vectors, int64_t last, ivec fresh) {
    vec sums[] = {choose(fresh, product_at(left, right, weights, slope, leaky, last), splat(0)),
                  splat(0)};
    int64_t at = 0;
    UNROLLED for (; at + 2 < vectors; at += 2) {
        sums[0] += product_at(left, right, weights, slope, leaky, at * LANES);
        sums[1] += product_at(left, right, weights, slope, leaky, (at + 1) * LANES);
    }
    if (at + 1 < vectors) sums[0] += product_at(left, right, weights, slope, leaky, at * LANES);
    return sum_of_lanes(vectors > 2 ? sums[0] + sums[1] : sums[0]);
}

/* A destination's row serves edge after edge, so the tile's are asked for once, as it goes. */
EWI_INLINE void write_dots(const ewi_message_args *restrict args, const ewi_tile *restrict tile,
                           bool leaky, int64_t vectors) {
    bool swaps = args->lhs.list == EWI_TARGET_LIST;
    reader far = reader_of(swaps ? args->rhs : args->lhs, tile, 0);
    reader near = reader_of(swaps ? args->lhs : args->rhs, tile, 0),
           out = reader_of(args->out, tile, 0);
    bool repeats = tile->count && near.rows == tile->lists[EWI_TARGET_LIST];
    const element *weights = args->extra.data;
    real slope = (real)args->slope;
    chunk run = {0, args->width - LANES, vectors};
    int64_t ahead = edges_ahead(vectors), edge = 0;
    ivec fresh = last_lanes(args->width - (vectors - 1) * LANES);
    for (int64_t first = 0; first < ahead; first++)
        prefetch_operand(far, false, first, run, vectors);
    for (int row = 0; row < (repeats ? tile->count : 1); row++) {
        if (repeats)
            prefetch_chunk(near.data + tile->rows[ewi_min(row + 2, tile->count - 1)] * near.stride,
                           run, vectors);
        for (int64_t end = repeats ? tile->offsets[row + 1] : tile->edges; edge < end; edge++) {
            prefetch_operand(far, false, edge + ahead, run, vectors);
            if (!repeats) prefetch_operand(near, false, edge + ahead, run, vectors);
            __builtin_prefetch(run_of(out, edge + ahead), 1);
            store_one((element *)run_of(out, edge),
                      dot(run_of(far, edge), run_of(near, edge), weights, slope, leaky, vectors,
                          run.last, fresh));
        }
    }
}

static void write_zeros(const ewi_message_args *args, const ewi_tile *tile) {
    for (int edge = 0; edge < tile->edges; edge++)
        store_one((element *)run_of(reader_of(args->out, tile, 0), edge), 0);
}

void KERNEL(sddmm)(const ewi_message_args *args, const ewi_tile *tile) {
    enum { UNROLLED_VECTORS = LANES > 1 ? 16 : MOST_VECTORS };
    int64_t vectors = ewi_ceil_div(args->width, LANES);
    bool copies = args->op == EW_COPY_LHS, is_long = vectors > FEW_VECTORS;
    bool spreads = args->lhs.spread || args->rhs.spread;
    if (args->op >= EW_DOT && vectors == 0) {
        write_zeros(args, tile);
    } else if (args->op == EWI_LEAKY_DOT) {
        write_dots(args, tile, true, vectors);
    } else if (args->op == EW_DOT && vectors > UNROLLED_VECTORS) {
        write_dots(args, tile, false, vectors);
    } else if (args->op == EW_DOT) {
        WITH_VECTORS(vectors, UNROLLED_VECTORS, write_dots(args, tile, false, VECTORS))
    } else if (args->streams && !spreads) {
        if (copies) write_each_in_order(args, tile, EW_COPY_LHS);
        if (args->op == EW_ADD) write_each_in_order(args, tile, EW_ADD);
        if (args->op == EW_SUB) write_each_in_order(args, tile, EW_SUB);
        if (args->op == EW_MUL) write_each_in_order(args, tile, EW_MUL);
        if (args->op == EW_DIV) write_each_in_order(args, tile, EW_DIV);
    } else if (is_long && copies) {
        write_long_messages(args, tile, EW_COPY_LHS, false);
    } else if (is_long && !spreads) {
        write_long_messages(args, tile, args->op, false);
    } else if (is_long) {
        write_long_messages(args, tile, args->op, true);
    } else if (copies) {
        FOR_CHUNKS(args->width, FEW_VECTORS, write_messages(args, tile, COPIED, part, VECTORS))
    } else {
        FOR_CHUNKS(args->width, FEW_VECTORS, write_messages(args, tile, GENERAL, part, VECTORS))
    }
}
