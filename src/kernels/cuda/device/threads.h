/* What a thread works on. It has one column of one task, whose edges it visits in order, so no
 * result needs an atomic operation or depends on the schedule. */
#ifndef EWI_DEVICE_THREADS_H
#define EWI_DEVICE_THREADS_H

#include "kernels/cuda/device/vector.h"

#define SETTING(name, bits) ((int)(SETTINGS >> EWI_##name##_BIT) & ((1 << (bits)) - 1))
#define IS(name) SETTING(name, 1)
#define TEAM (1 << SETTING(TEAM, 3))

/* The edges whose rows a thread asks for before it uses any. */
#define IN_FLIGHT 4

/* Left to itself, the compiler aims at 32 registers, and saves them by waiting for each load. */
#ifndef RESIDENT_BLOCKS
#define RESIDENT_BLOCKS 4
#endif

EWI_INLINE int64_t my_item(void) {
    return (int64_t)blockIdx.x * blockDim.y + threadIdx.y;
}

EWI_INLINE uint32_t my_column(void) {
    return blockIdx.y * blockDim.x + threadIdx.x;
}

/* Where its vector starts in a row, for kernels whose columns are vectors. */
EWI_INLINE uint32_t my_start(void) {
    return my_column() * VEC;
}

EWI_INLINE bool is_idle(ewi_cuda_grid grid) {
    return my_item() >= grid.items || my_column() >= grid.columns;
}

/* The sum over TEAM neighbouring columns, which all get the same bits. */
EWI_INLINE real team_sum(real value) {
    uint32_t lane = (threadIdx.y * blockDim.x + threadIdx.x) % 32;
    uint32_t team = 0xFFFFFFFFU >> (32 - TEAM) << (lane - lane % TEAM);
    EACH(step, 5) {
        if (1 << step < TEAM) value += __shfl_xor_sync(team, value, 1 << step);
    }
    return value;
}

typedef struct {
    int64_t source, id;
} edge;

/* Past the task's end it repeats the last edge, so that a group of loads needs no branch. */
EWI_INLINE edge edge_at(ewi_cuda_rows rows, ewi_cuda_task task, uint32_t rank) {
    uint32_t position = task.begin + (rank < task.count ? rank : task.count - 1);
    edge found = {rows.indices[position], rows.edge_ids ? rows.edge_ids[position] : position};
    return found;
}

/* Moves a sum of exponentials to a peak that is at least `rival`, and gives the factor it took. */
EWI_INLINE real raise_peak(real *peak, real *total, real rival) {
    real factor = rival > *peak ? exponential(*peak - rival) : 1;
    *peak = rival > *peak ? rival : *peak;
    *total *= factor;
    return factor;
}

#endif
