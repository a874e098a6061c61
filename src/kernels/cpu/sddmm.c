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

/* The same for rows of many chunks, each of which is better read from end to end. */
EWI_INLINE void write_long_messages(const ewi_message_args *restrict args,
                                    const ewi_tile *restrict tile, message_form form) {
    enum { ROWS_AHEAD = 4, STEP = FEW_VECTORS * LANES };
    chunk part = {0, STEP - LANES, FEW_VECTORS};
    int64_t width = args->width;
    for (int64_t edge = 0; edge < tile->edges; edge++) {
        for (int64_t next = 0; next < width; next += STEP) {
            int64_t start = ewi_min(next, width - STEP);
            messages source = {args->op, reader_of(args->lhs, tile, start),
                               reader_of(args->rhs, tile, start)};
            reader out = reader_of(args->out, tile, start);
            vec values[MOST_VECTORS];
            prefetch_message(&source, form, edge + ROWS_AHEAD, part, FEW_VECTORS);
            prefetch_operand(out, false, edge + ROWS_AHEAD, part, FEW_VECTORS);
            read_message(&source, form, edge, part, FEW_VECTORS, values);
            EACH(at, FEW_VECTORS) {
                store((element *)run_of(out, edge) + at * LANES, values[at]);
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

/* With `vectors` 0, their number is not known until the call. */
EWI_INLINE void write_dots(const ewi_message_args *restrict args, const ewi_tile *restrict tile,
                           bool leaky, int64_t vectors) {
    reader lhs = reader_of(args->lhs, tile, 0), rhs = reader_of(args->rhs, tile, 0);
    reader out = reader_of(args->out, tile, 0);
    const element *weights = args->extra.data;
    real slope = (real)args->slope;
    int64_t count = vectors ? vectors : ewi_ceil_div(args->width, LANES),
            last = args->width - LANES;
    int64_t ahead = edges_ahead(count);
    ivec fresh = last_lanes(args->width - (count - 1) * LANES);
    /* A destination's row serves edge after edge, and is asked for once. */
    reader far = args->lhs.list == EWI_TARGET_LIST ? rhs : lhs,
           near = args->lhs.list == EWI_TARGET_LIST ? lhs : rhs;
    bool repeats = args->lhs.list == EWI_TARGET_LIST || args->rhs.list == EWI_TARGET_LIST;
    for (int64_t edge = -ahead, edges = tile->edges; edge < edges; edge++) {
        chunk run = {0, last, count};
        prefetch_operand(far, false, edge + ahead, run, count);
        if (!repeats || count <= FEW_VECTORS ||
            near.rows[edge + ahead] != near.rows[ewi_max(edge + ahead - 1, 0)])
            prefetch_operand(near, false, edge + ahead, run, count);
        __builtin_prefetch(run_of(out, edge + ahead), 1);
        if (edge < 0) continue;
        const element *left = run_of(lhs, edge), *right = run_of(rhs, edge);
        vec even = splat(0),
            odd = choose(fresh, product_at(left, right, weights, slope, leaky, last), splat(0));
        int64_t at = 0;
        for (; at + 2 < count; at += 2) {
            even += product_at(left, right, weights, slope, leaky, at * LANES);
            odd += product_at(left, right, weights, slope, leaky, (at + 1) * LANES);
        }
        if (at + 1 < count) even += product_at(left, right, weights, slope, leaky, at * LANES);
        store_one((element *)run_of(out, edge), sum_of_lanes(even + odd));
    }
}

static void write_zeros(const ewi_message_args *args, const ewi_tile *tile) {
    for (int edge = 0; edge < tile->edges; edge++)
        store_one((element *)run_of(reader_of(args->out, tile, 0), edge), 0);
}

void KERNEL(sddmm)(const ewi_message_args *args, const ewi_tile *tile) {
    int64_t vectors = ewi_ceil_div(args->width, LANES);
    bool copies = args->op == EW_COPY_LHS, is_long = vectors > FEW_VECTORS;
    if (args->op >= EW_DOT && vectors == 0) {
        write_zeros(args, tile);
    } else if (args->op == EWI_LEAKY_DOT) {
        write_dots(args, tile, true, 0);
    } else if (args->op == EW_DOT && is_long) {
        write_dots(args, tile, false, 0);
    } else if (args->op == EW_DOT) {
        WITH_VECTORS(vectors, FEW_VECTORS, write_dots(args, tile, false, VECTORS))
    } else if (is_long && copies) {
        write_long_messages(args, tile, COPIED);
    } else if (is_long) {
        write_long_messages(args, tile, GENERAL);
    } else if (copies) {
        FOR_CHUNKS(args->width, FEW_VECTORS, write_messages(args, tile, COPIED, part, VECTORS))
    } else {
        FOR_CHUNKS(args->width, FEW_VECTORS, write_messages(args, tile, GENERAL, part, VECTORS))
    }
}
