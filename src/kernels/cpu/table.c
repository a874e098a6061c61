#include "kernels/cpu/kernels.h"

const ewi_kernels KERNEL(kernels) = {
    .lanes = LANES,
    .spmm = KERNEL(spmm),
    .spmm_merge = KERNEL(spmm_merge),
#ifdef HAS_LINEAR
    .panel_width = PANEL_VECTORS * LANES,
    .widest_chunk = CHUNK_VECTORS * LANES,
    .linear = KERNEL(linear),
    .linear_gradient = KERNEL(linear_gradient),
#endif
};
