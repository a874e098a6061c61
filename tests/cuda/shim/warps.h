/* What a GPU gives a kernel, and the loop in warps.c that runs its threads on the CPU. */
#ifndef SHIM_WARPS_H
#define SHIM_WARPS_H

typedef struct {
    unsigned x, y;
} shim_pair;

extern shim_pair threadIdx, blockIdx, blockDim;
extern unsigned shim_settings;

/* Waits until all lanes of the mask have called it, and gives the value of lane ^ distance. */
double shim_shuffle(unsigned mask, double value, int distance);

/* Runs a grid. Unless `shuffles`, its threads are plain calls. 0, or 1 if a shuffle is misused. */
int shim_run(void (*thread)(void *), void *args, const unsigned *grid_and_block, unsigned settings,
             int shuffles);

#endif
