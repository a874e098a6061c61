/* Attention's elementwise steps, over a tile's scores as one flat array. */
#include "base/random.h"
#include "kernels/cpu/functions.h"
#include "kernels/cpu/kernels.h"

#ifndef HALF_WIDTH

void KERNEL(activate_scores)(const ewi_score_args *args, const ewi_tile *tile) {
    real *raw = args->raw, slope = (real)args->slope, scale = (real)args->scale;
    for (int64_t at = 0, count = tile->edges * args->heads; at < count; at += LANES)
        store(raw + at, load(raw + at) * leaky_slope(load(raw + at), slope) * scale);
}

/* Whether an edge is dropped for a head depends on its position, so both passes agree. */
static void apply_dropout(const ewi_score_args *args, const ewi_tile *tile, real *values) {
    real factors[] = {0, args->dropout < 1 ? (real)(1 / (1 - args->dropout)) : 0};
    int64_t threshold = (int64_t)(args->dropout * 0x1p32), heads = args->heads;
    for (int64_t edge = 0; edge < tile->edges; edge++) {
        uint64_t stream = ewi_subkey(args->dropout_key, (uint64_t)tile->lists[EWI_EDGE_LIST][edge]);
        for (int64_t head = 0; head < heads; head++)
            *values++ *= factors[ewi_random_below(&stream, INT64_C(1) << 32) >= threshold];
    }
}

void KERNEL(drop_weights)(const ewi_score_args *args, const ewi_tile *tile) {
    apply_dropout(args, tile, args->weights);
}

/* It leaves in `raw` each weight's derivative by its own raw score, were the sum held fixed. */
void KERNEL(recompute_weights)(const ewi_score_args *args, const ewi_tile *tile) {
    const real *log_sums = args->log_sums;
    real *raw = args->raw, *weights = args->weights;
    real slope = (real)args->slope, scale = (real)args->scale;
    for (int64_t at = 0, count = tile->edges * args->heads; at < count; at += LANES) {
        vec slopes = leaky_slope(load(raw + at), slope);
        vec weight = exponential(load(raw + at) * slopes * scale - load(log_sums + at));
        store(weights + at, weight);
        store(raw + at, weight * slopes * scale);
    }
    if (args->dropout > 0) apply_dropout(args, tile, weights);
}

/* `grad` comes as the gradient of the dropped weights, and leaves as that of the raw scores. */
void KERNEL(score_gradients)(const ewi_score_args *args, const ewi_tile *tile) {
    const real *derivatives = args->raw, *baselines = args->baselines;
    real *grad = args->grad;
    if (args->dropout > 0) apply_dropout(args, tile, grad);
    for (int64_t at = 0, count = tile->edges * args->heads; at < count; at += LANES)
        store(grad + at, (load(grad + at) - load(baselines + at)) * load(derivatives + at));
}

void KERNEL(weigh_gated_sums)(const ew_array *sums, const void *x, const void *weights,
                              double *restrict total) {
    int64_t width = ew_array_width(sums);
    for (int64_t row = 0; row < sums->shape[0]; row++) {
        real *restrict sum = (real *)sums->data + row * width;
        for (int64_t at = 0; at < width; at++) {
            total[at] += sum[at] * ((const real *)x)[row * width + at];
            sum[at] *= ((const real *)weights)[at];
        }
    }
}

#endif
