/* Loads kernels into a GPU's context, and launches them. */
#ifndef EWI_CUDA_DRIVER_H
#define EWI_CUDA_DRIVER_H

#include "edgewise/cuda.h"
#include "kernels/cuda/arguments.h"
#include "kernels/cuda/compiler.h"

enum { EWI_WARP = 32 };

typedef struct {
    ewi_variant variant;
    int block_columns; /* the most in a block: a power of two, and at least a team */
} ewi_kernel;

/* Queues the kernel `name`, whose arguments begin with `grid`. An empty grid queues nothing. */
ew_status ewi_cuda_launch(const ew_cuda_queue *queue, ewi_kernel kernel, const char *name,
                          ewi_cuda_grid *grid, ew_error *error);

/* The bytes in its second-level cache. */
int64_t ewi_cuda_cache_bytes(const ew_cuda *gpu);

#endif
