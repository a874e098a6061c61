/* The functions of this build of the kernels. dispatch.h describes their arguments. */
#ifndef EWI_CPU_KERNELS_H
#define EWI_CPU_KERNELS_H

#include "kernels/cpu/vector.h"

void KERNEL(spmm)(const ewi_message_args *args, const ewi_tile *tile);
void KERNEL(spmm_merge)(const ewi_message_args *args, ewi_hub hub);
void KERNEL(sddmm)(const ewi_message_args *args, const ewi_tile *tile);
void KERNEL(softmax)(const ewi_softmax_args *args, const ewi_tile *tile);
void KERNEL(softmax_merge)(const ewi_softmax_args *args, ewi_hub hub);
void KERNEL(winner_gradients)(const ewi_winner_args *args, int64_t first_column,
                              int64_t end_column);
void KERNEL(sum_heads)(const ewi_head_args *args, const ewi_tile *tile);
void KERNEL(write_records)(const ewi_record_args *args, int64_t begin, int64_t end);
void KERNEL(read_records)(const ewi_record_args *args, const ewi_score_args *scores,
                          const ewi_tile *tile);
void KERNEL(recompute_weights)(const ewi_score_args *args, const ewi_tile *tile);
void KERNEL(activate_scores)(const ewi_score_args *args, const ewi_tile *tile);
void KERNEL(drop_weights)(const ewi_score_args *args, const ewi_tile *tile);
void KERNEL(score_gradients)(const ewi_score_args *args, const ewi_tile *tile);
void KERNEL(weigh_gated_sums)(const ew_array *sums, const void *x, const void *weights,
                              double *total);

#if defined(EWI_FLOAT32) && EWI_VECTOR_BYTES
#define HAS_LINEAR
enum {
    PANEL_VECTORS = MOST_VECTORS == 16 ? 4 : 2,
    /* A band of 64 rows has to stay in the first-level cache. */
    CHUNK_VECTORS = EWI_VECTOR_BYTES == 64 ? 8 : MOST_VECTORS,
};
void KERNEL(linear)(const ewi_linear_args *args, const ewi_wishes *wishes);
void KERNEL(linear_gradient)(const ewi_gradient_args *args, const ewi_wishes *wishes);
#endif

#endif
