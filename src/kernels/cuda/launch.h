/* What the launches of all kernels share: their arrays, and how rows are dealt to threads. */
#ifndef EWI_CUDA_LAUNCH_H
#define EWI_CUDA_LAUNCH_H

#include "kernels/cuda/pack.h"
#include "kernels/operands.h"

enum { EWI_LOAD_BYTES = 16 };

/* An array on the GPU with rows like those of `model`, but of that type. */
static inline ew_status ewi_cuda_array(const ew_cuda_queue *queue, const ew_array *model,
                                       ew_dtype dtype, int64_t rows, ew_array *array,
                                       ew_error *error) {
    ew_array made = *model;
    made.data = made.buffer = NULL;
    made.dtype = dtype;
    made.shape[0] = rows;
    if (ew_array_width(&made) > INT32_MAX)
        return EWI_FAIL(error, EW_INVALID, "a row of %" PRId64 " elements is too long for a GPU",
                        ew_array_width(&made));
    EWI_TRY(queue->allocator.allocate(queue->allocator.context, &made, error));
    *array = made;
    return EW_OK;
}

/* The same for the partial results of hubs. It stays absent if there are none. */
static inline ew_status ewi_cuda_scratch(const ew_cuda_queue *queue, const ew_array *model,
                                         int64_t rows, ew_array *array, ew_error *error) {
    if (rows == 0) return EW_OK;
    return ewi_cuda_array(queue, model, ewi_accumulator_type(model->dtype), rows, array, error);
}

/* The elements that a thread loads at once from runs of that length. */
static inline int ewi_widest_vector(ew_dtype dtype, int64_t run) {
    int vec = EWI_LOAD_BYTES / (int)ew_dtype_size(dtype);
    while (vec > 1 && run % vec)
        vec /= 2;
    return vec;
}

/* Fewer, if that array does not start at a multiple of so many. */
static inline int ewi_aligned_vector(int vec, const ew_array *array) {
    while (vec > 1 && (uintptr_t)array->data % ((size_t)vec * ew_dtype_size(array->dtype)))
        vec /= 2;
    return vec;
}

/* The logarithm of the threads that share so many vectors, up to `most`. */
static inline uint32_t ewi_team_bits(int64_t vectors, int most) {
    uint32_t bits = 0;
    while (1 << bits < ewi_min(vectors, most))
        bits++;
    return bits;
}

/* Sums the partial results that hubs' pieces have left into those hubs' rows of `sums`. */
ew_status ewi_cuda_merge_sums(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                              const ew_array *partials, const ew_array *sums, ew_error *error);

#endif
