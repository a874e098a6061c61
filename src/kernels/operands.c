#include "kernels/operands.h"

#include "base/parallel.h"

#include <string.h>

ew_status ewi_check_operand(const ew_array *operand, const char *name, const ew_array *like,
                            int64_t rows, const char *row_name, ew_error *error) {
    if (!operand || operand->ndim == 0)
        return EWI_FAIL(error, EW_INVALID, "expected %s with a row for each %s", name, row_name);
    if (operand->dtype < EW_FLOAT16 || operand->dtype > EW_FLOAT64)
        return EWI_FAIL(error, EW_INVALID,
                        "expected %s to be float32, float64, bfloat16 or float16, not %s", name,
                        ew_dtype_name(operand->dtype));
    if (like && like->dtype != operand->dtype)
        return EWI_FAIL(error, EW_INVALID, "expected %s to be %s like the other operands, not %s",
                        name, ew_dtype_name(like->dtype), ew_dtype_name(operand->dtype));
    if (operand->shape[0] != rows)
        return EWI_FAIL(error, EW_INVALID,
                        "expected %s to have %" PRId64 " rows, one for each %s, not %" PRId64, name,
                        rows, row_name, operand->shape[0]);
    return ew_array_check(operand, error);
}

ew_status ewi_check_float_matrix(const ew_array *matrix, const char *name, int64_t rows,
                                 int64_t columns, ew_error *error) {
    if (matrix->ndim != 2 || matrix->dtype != EW_FLOAT32)
        return EWI_FAIL(error, EW_INVALID, "expected %s as float32 with 2 axes, not %s with %d",
                        name, ew_dtype_name(matrix->dtype), matrix->ndim);
    if (columns >= 0 && matrix->shape[1] != columns)
        return EWI_FAIL(error, EW_INVALID, "expected %s to have %" PRId64 " columns, not %" PRId64,
                        name, columns, matrix->shape[1]);
    return ewi_check_operand(matrix, name, NULL, rows < 0 ? matrix->shape[0] : rows, "node", error);
}

/* The length of an operand along an axis of a result with `ndim` axes. */
static int64_t length_along(const ew_array *operand, int ndim, int axis) {
    int own = axis - (ndim - operand->ndim);
    return own >= 1 ? operand->shape[own] : 1;
}

ew_status ewi_broadcast_of(const ew_array *lhs, const ew_array *rhs, bool last_axis_alone,
                           ewi_broadcast *broadcast, ew_error *error) {
    int ndim = (int)ewi_max(lhs->ndim, rhs->ndim);
    *broadcast = (ewi_broadcast){{.dtype = lhs->dtype, .ndim = ndim}, 1, 1, .outer_axes = ndim};
    int64_t strides[] = {1, 1};
    for (int axis = ndim - 1; axis >= 1; axis--) {
        int64_t lengths[] = {length_along(lhs, ndim, axis), length_along(rhs, ndim, axis)};
        int64_t length = broadcast->result.shape[axis] = lengths[lengths[0] == 1];
        bool is_last = axis == ndim - 1;
        if (lengths[0] != lengths[1] &&
            ((lengths[0] != 1 && lengths[1] != 1) || (last_axis_alone && is_last)))
            return EWI_FAIL(error, EW_INVALID,
                            "expected the operands to agree along axis %d, but they have lengths "
                            "%" PRId64 " and %" PRId64,
                            axis - ndim, lengths[0], lengths[1]);
        bool in_run = broadcast->outer_axes == axis + 1 && (is_last || !last_axis_alone);
        for (int side = 0; side < 2; side++) {
            bool spread = lengths[side] != length;
            if (in_run && broadcast->width == 1) broadcast->spread[side] = spread;
            in_run &= length == 1 || broadcast->spread[side] == spread;
            broadcast->strides[side][axis] = spread ? 0 : strides[side];
            strides[side] *= lengths[side];
        }
        if (in_run) broadcast->outer_axes = axis;
        *(in_run ? &broadcast->width : &broadcast->groups) *= length;
    }
    return EW_OK;
}

int64_t ewi_group_offset(const ewi_broadcast *broadcast, int side, int64_t group) {
    int64_t offset = 0;
    for (int axis = broadcast->outer_axes - 1; group; axis--) {
        offset += group % broadcast->result.shape[axis] * broadcast->strides[side][axis];
        group /= broadcast->result.shape[axis];
    }
    return offset;
}

ew_status ewi_check_like(const ew_array *operand, const char *name, const ew_array *like,
                         ew_error *error) {
    if (operand->dtype != like->dtype || operand->ndim != like->ndim)
        return EWI_FAIL(error, EW_INVALID, "expected %s as %s with %d axes, not %s with %d", name,
                        ew_dtype_name(like->dtype), like->ndim, ew_dtype_name(operand->dtype),
                        operand->ndim);
    for (int axis = 0; axis < like->ndim; axis++)
        if (operand->shape[axis] != like->shape[axis])
            return EWI_FAIL(error, EW_INVALID,
                            "expected axis %d of %s to have length %" PRId64 ", not %" PRId64, axis,
                            name, like->shape[axis], operand->shape[axis]);
    return ew_array_check(operand, error);
}

static void convert_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const ew_array *from = context, *to = from + 1;
    bool widens = to->dtype == EW_FLOAT32;
    const ewi_kernels *kernels = ewi_kernels_for((widens ? from : to)->dtype, EWI_ANY_WIDTH);
    (widens ? kernels->widen : kernels->narrow)(ewi_advance(from->data, from->dtype, begin),
                                                end - begin,
                                                ewi_advance(to->data, to->dtype, begin));
}

ew_status ewi_convert(const ew_array *array, ew_dtype dtype, ew_array *converted, ew_error *error) {
    enum { GRAIN = 1 << 16 };
    if (array->dtype == dtype || !ewi_present(array)) {
        *converted = ew_array_retain(array);
        return EW_OK;
    }
    EWI_TRY(ew_array_create(dtype, array->ndim, array->shape, converted, error));
    ewi_parallel_for(ew_get_num_threads(), array->shape[0] * ew_array_width(array), GRAIN,
                     convert_range, (ew_array[]){*array, *converted});
    return EW_OK;
}

static void clear_range(void *bytes, int64_t begin, int64_t end, int thread) {
    (void)thread;
    memset((char *)bytes + begin, 0, (size_t)(end - begin));
}

ew_status ewi_zeros_like(const ew_array *model, ew_dtype dtype, ew_array *zeros, ew_error *error) {
    enum { GRAIN = 4 << 20 };
    EWI_TRY(ew_array_create(dtype, model->ndim, model->shape, zeros, error));
    ewi_parallel_for(ew_get_num_threads(), (int64_t)ew_array_bytes(zeros), GRAIN, clear_range,
                     zeros->data);
    return EW_OK;
}
