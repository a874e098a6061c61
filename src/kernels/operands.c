#include "kernels/operands.h"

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
