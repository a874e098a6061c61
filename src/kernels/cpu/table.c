#include "kernels/cpu/kernels.h"

static void widen(const void *elements, int64_t count, void *reals) {
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES)
        store_reals((real *)reals + at, load((const element *)elements + at));
    for (; at < count; at++)
        ((real *)reals)[at] = load_one((const element *)elements + at);
}

static void narrow(const void *reals, int64_t count, void *elements) {
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES)
        store((element *)elements + at, load_reals((const real *)reals + at));
    for (; at < count; at++)
        store_one((element *)elements + at, ((const real *)reals)[at]);
}

const ewi_kernels KERNEL(kernels) = {
    .lanes = LANES,
    .spmm = KERNEL(spmm),
    .spmm_merge = KERNEL(spmm_merge),
    .sddmm = KERNEL(sddmm),
    .softmax = KERNEL(softmax),
    .softmax_merge = KERNEL(softmax_merge),
    .winner_gradients = KERNEL(winner_gradients),
    .widen = widen,
    .narrow = narrow,
#ifndef HALF_WIDTH
    .sum_heads = KERNEL(sum_heads),
    .write_records = KERNEL(write_records),
    .read_records = KERNEL(read_records),
    .recompute_weights = KERNEL(recompute_weights),
    .activate_scores = KERNEL(activate_scores),
    .drop_weights = KERNEL(drop_weights),
    .score_gradients = KERNEL(score_gradients),
    .weigh_gated_sums = KERNEL(weigh_gated_sums),
#endif
#ifdef HAS_LINEAR
    .panel_width = PANEL_VECTORS * LANES,
    .widest_chunk = CHUNK_VECTORS * LANES,
    .linear = KERNEL(linear),
    .linear_gradient = KERNEL(linear_gradient),
#endif
};
