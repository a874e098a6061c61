#ifndef EWI_CUDA_PACK_H
#define EWI_CUDA_PACK_H

#include "kernels/cuda/driver.h"

/* Where the parts of a packed adjacency lie. */
ew_status ewi_cuda_rows_of(const ew_cuda_adjacency *adjacency, ewi_cuda_rows *rows,
                           ew_error *error);

static inline int64_t ewi_cuda_task_count(const ew_cuda_adjacency *adjacency) {
    return adjacency->num_pieces + adjacency->num_dst - adjacency->num_hubs;
}

static inline ew_status ewi_cuda_check_reversed(const ew_cuda_adjacency *adjacency,
                                                const ew_cuda_adjacency *reversed,
                                                ew_error *error) {
    if (reversed->num_src == adjacency->num_dst && reversed->num_dst == adjacency->num_src &&
        reversed->num_edges == adjacency->num_edges)
        return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "the second adjacency is not the first one reversed");
}

/* Its counts alone, for the checks that the CPU's kernels make too. */
static inline ew_csc ewi_cuda_counts(const ew_cuda_adjacency *adjacency) {
    return (ew_csc){adjacency->num_src, adjacency->num_dst, adjacency->num_edges};
}

#endif
