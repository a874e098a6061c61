/* The products of a linear layer. Both grant a few of the caller's wishes at each step, so that
 * memory works while they compute. */
#include "base/random.h"
#include "kernels/cpu/kernels.h"

#ifdef HAS_LINEAR

enum {
    PANEL_WIDTH = PANEL_VECTORS * LANES,
    BLOCK_ROWS = 6,
    STEP_DEPTH = 16,
    GRANTS_PER_STEP = 3,
    GRANTS_PER_SUM = 8,
    WORD = EWI_GRADIENT_ROWS,
    HALF_WORD = WORD / 2,
};

/* Spreads the wishes evenly over a number of steps, with no branch: some are granted twice. */
typedef struct {
    const char *const *lines;
    uint64_t progress, pace; /* in 2^-32 of a wish */
} granter;

static granter granter_for(const ewi_wishes *wishes, int64_t steps) {
    static const char *const nothing[] = {""};
    uint64_t pace = ((uint64_t)wishes->count << 32) / (uint64_t)(steps + 1);
    return (granter){wishes->count ? wishes->lines : nothing, 0, pace};
}

EWI_INLINE void grant(granter *wishes) {
    __builtin_prefetch(wishes->lines[wishes->progress >> 32], 0, 2);
    wishes->progress += wishes->pace;
}

/* Keeps each element by a hash of the key, its row and its column. */
EWI_INLINE vec drop_out(const ewi_linear_args *args, int64_t row, int64_t column, vec value) {
    uvec hash;
    EACH(lane, LANES) {
        hash[lane] = (word)lane;
    }
    hash = (hash + (word)column) * (word)EWI_GOLDEN_GAMMA +
           (word)ewi_subkey(args->dropout_key, (uint64_t)(args->first_row + row));
    hash = (hash ^ hash >> 16) * 0x85EBCA6BU;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35U;
    ivec kept = (ivec)(hash >> 1) >= (whole)(args->dropout * 0x1p31F);
    return choose(kept, value * (1 / (1 - args->dropout)), splat(0));
}

/* Writes a block that needs dropout or lies over the edge of the result. */
static void finish_block(const ewi_linear_args *args, int64_t first_row, int64_t column,
                         vec block[BLOCK_ROWS][PANEL_VECTORS]) {
    size_t bytes = (size_t)ewi_min(PANEL_WIDTH, args->outputs - column) * sizeof(float);
    for (int64_t row = 0; row < ewi_min(BLOCK_ROWS, args->rows - first_row); row++) {
        for (int64_t at = 0; args->dropout > 0 && at < PANEL_VECTORS; at++)
            block[row][at] = drop_out(args, first_row + row, column + at * LANES, block[row][at]);
        memcpy(args->out + (first_row + row) * args->outputs + column, block[row], bytes);
    }
}

EWI_INLINE void add_input(const float *const *rows, int64_t input, const float *weights,
                          vec sums[BLOCK_ROWS][PANEL_VECTORS]) {
    EACH(row, BLOCK_ROWS) {
        EACH(at, PANEL_VECTORS) {
            sums[row][at] += rows[row][input] * load(weights + input * PANEL_WIDTH + at * LANES);
        }
    }
}

EWI_INLINE void multiply_block(const ewi_linear_args *restrict args, int64_t first_row,
                               int64_t column, granter *restrict wishes) {
    int64_t depth = args->depth, input = 0;
    const float *bias = args->panels + column * (depth + 1), *rows[BLOCK_ROWS];
    float *outs[BLOCK_ROWS];
    vec sums[BLOCK_ROWS][PANEL_VECTORS];
    EACH(row, BLOCK_ROWS) {
        int64_t present = ewi_min(first_row + row, args->rows - 1);
        rows[row] = args->inputs + present * depth;
        outs[row] = args->out + present * args->outputs + column;
        __builtin_prefetch(outs[row], 1);
        EACH(at, PANEL_VECTORS) {
            sums[row][at] = load(bias + at * LANES);
        }
    }
    while (input < depth) {
        EACH(step, GRANTS_PER_STEP) {
            grant(wishes);
        }
        int64_t end = ewi_min(input + STEP_DEPTH, depth);
#pragma GCC unroll 1 /* unrolled, the sums no longer stay in registers */
        do
            add_input(rows, input, bias + PANEL_WIDTH, sums);
        while (++input < end);
    }

    vec floor = splat(args->relu ? 0 : -INFINITY), results[BLOCK_ROWS][PANEL_VECTORS];
    bool complete = column + PANEL_WIDTH <= args->outputs && !(args->dropout > 0);
    EACH(row, BLOCK_ROWS) {
        EACH(at, PANEL_VECTORS) {
            vec value = choose(sums[row][at] < floor, splat(0), sums[row][at]);
            store((complete ? outs[row] : (float *)results[row]) + at * LANES, value);
        }
    }
    if (!complete) finish_block(args, first_row, column, results);
}

void KERNEL(linear)(const ewi_linear_args *args, const ewi_wishes *wishes) {
    int64_t blocks =
        ewi_ceil_div(args->outputs, PANEL_WIDTH) * ewi_ceil_div(args->rows, BLOCK_ROWS);
    granter pending =
        granter_for(wishes, blocks * GRANTS_PER_STEP * ewi_ceil_div(args->depth, STEP_DEPTH));
    for (int64_t column = 0; column < args->outputs; column += PANEL_WIDTH)
        for (int64_t row = 0; row < args->rows; row += BLOCK_ROWS)
            multiply_block(args, row, column, &pending);
}

/* The part of the gradient that counts, and where it is not zero. */
typedef struct {
    float *values;
    int64_t stride;
    uint32_t *nonzero[2]; /* for each output, a bit for each of the first and the last 32 rows */
} sparse_gradient;

EWI_INLINE vec load_some(const float *from, int64_t count) {
    if (count >= LANES) return load(from);
    vec value = splat(0);
    memcpy(&value, from, (size_t)count * sizeof *from);
    return value;
}

static void sift_gradient(const ewi_gradient_args *restrict args, sparse_gradient sparse) {
    int64_t outputs = args->outputs;
    memset(sparse.nonzero[0], 0, 2 * (size_t)sparse.stride * sizeof(uint32_t));
    for (int64_t row = 0; row < args->rows; row++) {
        const float *gradient = args->grad_out + row * outputs;
        const float *gate = args->relu_out ? args->relu_out + row * outputs : NULL;
        uvec *nonzero = (uvec *)sparse.nonzero[row / HALF_WORD];
        vec *values = (vec *)(sparse.values + row * sparse.stride), *bias = (vec *)args->grad_bias;
        word bit = 1U << row % HALF_WORD;
        float scale = args->scale;
        for (int64_t column = 0; column < outputs; column += LANES) {
            vec value = load_some(gradient + column, outputs - column) * scale;
            if (gate)
                value = choose(load_some(gate + column, outputs - column) <= 0, splat(0), value);
            *values++ = value;
            *bias++ += value;
            *nonzero++ |= (uvec)(value != 0) & bit;
        }
    }
}

static uint64_t rows_with(sparse_gradient sparse, int64_t output) {
    return sparse.nonzero[0][output] | (uint64_t)sparse.nonzero[1][output] << HALF_WORD;
}

/* Transposes a square of bits by swapping ever smaller blocks across its diagonal. */
static void transpose_bits(uint64_t *square) {
    uint64_t low = UINT32_MAX;
    for (int size = HALF_WORD; size; size /= 2, low ^= low << size) {
        for (int row = 0; row < WORD; row = (row + size + 1) & ~size) {
            uint64_t difference = (square[row] >> size ^ square[row + size]) & low;
            square[row] ^= difference << size;
            square[row + size] ^= difference;
        }
    }
}

/* sums[i] += the sum, over the bits j of patterns[i], of factor(i, j) * band[j]. */
typedef struct {
    const uint64_t *patterns;
    int64_t count;
    const float *factors;
    int64_t sum_step, band_step; /* from one factor to the next along i and along j */
    const vec *band;
    vec *sums;
} sparse_product;

EWI_INLINE void add_band_rows(sparse_product product, int64_t vectors, granter *restrict wishes) {
    for (int64_t index = 0; index < product.count; index++) {
        vec *to = product.sums + index * vectors, sums[MOST_VECTORS];
        const float *factors = product.factors + index * product.sum_step;
        EACH(step, GRANTS_PER_SUM) {
            grant(wishes);
        }
        EACH(at, vectors) {
            sums[at] = splat(0);
        }
        for (uint64_t bits = product.patterns[index]; bits; bits &= bits - 1) {
            int64_t row = __builtin_ctzll(bits);
            const vec *from = product.band + row * vectors;
            __asm__("" : "+r"(from)); /* one base register makes each multiply-add one operation */
            float factor = factors[row * product.band_step];
            EACH(at, vectors) {
                sums[at] += factor * from[at];
            }
        }
        EACH(at, vectors) {
            to[at] += sums[at];
        }
    }
}

static void multiply_sparse(sparse_product product, int64_t vectors, granter *restrict wishes) {
    WITH_VECTORS(vectors, CHUNK_VECTORS, add_band_rows(product, VECTORS, wishes))
}

void KERNEL(linear_gradient)(const ewi_gradient_args *args, const ewi_wishes *wishes) {
    int64_t outputs = args->outputs, depth = args->depth, width = args->chunk,
            vectors = width / LANES;
    int64_t stride = ewi_gradient_stride(outputs), words = ewi_ceil_div(outputs, WORD);
    float *band = args->scratch + WORD * stride;
    uint32_t *bits = (uint32_t *)(band + WORD * width);
    sparse_gradient sparse = {args->scratch, stride, {bits, bits + stride}};
    int64_t steps =
        ewi_ceil_div(depth, width) * (outputs + (args->weight ? words * args->rows : 0));
    granter pending = granter_for(wishes, steps * GRANTS_PER_SUM);
    uint64_t patterns[WORD];
    sift_gradient(args, sparse);

    for (int64_t first = 0; first < depth; first += width) {
        size_t used = (size_t)ewi_min(width, depth - first) * sizeof(float);
        for (int64_t row = 0; row < args->rows; row++) {
            memcpy(band + row * width, args->inputs + row * depth + first, used);
            memset((char *)(band + row * width) + used, 0, (size_t)width * sizeof(float) - used);
        }
        for (int64_t output = 0; output < outputs; output += WORD) {
            for (int64_t at = 0; at < WORD; at++)
                patterns[at] = rows_with(sparse, output + at);
            sparse_product product = {
                patterns,
                ewi_min(WORD, outputs - output),
                sparse.values + output,
                1,
                stride,
                (const vec *)band,
                (vec *)(args->grad_weight + first * outputs + output * width)};
            multiply_sparse(product, vectors, &pending);
        }
    }
    for (int64_t first = 0; args->weight && first < depth; first += width) {
        memset(band, 0, (size_t)(args->rows * width) * sizeof(float));
        for (int64_t output = 0; output < outputs; output += WORD) {
            for (int64_t at = 0; at < WORD; at++)
                patterns[at] = rows_with(sparse, output + at);
            transpose_bits(patterns);
            sparse_product product = {
                patterns,
                args->rows,
                sparse.values + output,
                stride,
                1,
                (const vec *)(args->weight + first * outputs + output * width),
                (vec *)band};
            multiply_sparse(product, vectors, &pending);
        }
        for (int64_t row = 0; row < args->rows; row++)
            memcpy(args->grad_inputs + row * depth + first, band + row * width,
                   (size_t)ewi_min(width, depth - first) * sizeof(float));
    }
}

#endif
