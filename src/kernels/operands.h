/* Checking the kernels' operands, and broadcasting two of them. */
#ifndef EWI_OPERANDS_H
#define EWI_OPERANDS_H

#include "kernels/dispatch.h"

/* Checks that it is there, is of a float type (that of `like`, unless NULL) and has those rows. */
ew_status ewi_check_operand(const ew_array *operand, const char *name, const ew_array *like,
                            int64_t rows, const char *row_name, ew_error *error);

/* Checks that it is a float32 matrix of that shape, where -1 allows any length. */
ew_status ewi_check_float_matrix(const ew_array *matrix, const char *name, int64_t rows,
                                 int64_t columns, ew_error *error);

static inline ew_status ewi_matrix_create(int64_t rows, int64_t columns, ew_array *matrix,
                                          ew_error *error) {
    return ew_array_create(EW_FLOAT32, 2, (int64_t[]){rows, columns}, matrix, error);
}

static inline float *ewi_row_in(const ew_array *matrix, int64_t row) {
    return (float *)matrix->data + row * matrix->shape[1];
}

/* A result's row as `groups` runs of `width` elements, in each of which an operand is contiguous
 * or is one element. */
typedef struct {
    ew_array result; /* its type and shape, but for the rows */
    int64_t groups, width;
    bool spread[2];
    int outer_axes;
    int64_t strides[2][EW_MAX_DIMS]; /* along the result's axes; 0 where broadcast */
} ewi_broadcast;

/* With `last_axis_alone`, the run is the last axis, which both operands must have in full. */
ew_status ewi_broadcast_of(const ew_array *lhs, const ew_array *rhs, bool last_axis_alone,
                           ewi_broadcast *broadcast, ew_error *error);

/* Where a group's run starts within a row of the left (0) or right (1) operand. */
int64_t ewi_group_offset(const ewi_broadcast *broadcast, int side, int64_t group);

static inline ewi_operand ewi_operand_of(const ew_array *array, ewi_list list, bool spread) {
    return (ewi_operand){array->data, ew_array_width(array), list, spread};
}

/* The array in that float type, to or from the type that it is accumulated in; shared if it is so
 * already. An absent array stays absent. */
ew_status ewi_convert(const ew_array *array, ew_dtype dtype, ew_array *converted, ew_error *error);

/* Zeros of that type in the shape of `model`, written on all threads. */
ew_status ewi_zeros_like(const ew_array *model, ew_dtype dtype, ew_array *zeros, ew_error *error);

/* Checks that two arrays have one type and shape. */
ew_status ewi_check_like(const ew_array *operand, const char *name, const ew_array *like,
                         ew_error *error);

/* Checks a softmax's scores; or given its `probabilities`, their gradient. */
ew_status ewi_check_softmax(int64_t edges, const ew_array *in, const ew_array *probabilities,
                            ew_error *error);

/* A pointer `elements` further on; NULL stays NULL. */
static inline void *ewi_advance(void *data, ew_dtype dtype, int64_t elements) {
    return data ? (char *)data + elements * (int64_t)ew_dtype_size(dtype) : NULL;
}

#endif
