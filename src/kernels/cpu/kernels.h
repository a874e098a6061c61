/* The functions of this build of the kernels. dispatch.h describes their arguments. */
#ifndef EWI_CPU_KERNELS_H
#define EWI_CPU_KERNELS_H

#include "kernels/cpu/vector.h"

void KERNEL(spmm)(const ewi_spmm_args *args, const ewi_tile *tile);
void KERNEL(spmm_merge)(const ewi_spmm_args *args, ewi_hub hub);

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
