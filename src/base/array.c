#include "base/array.h"

#include "base/parallel.h"
#include "base/seal.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct ew_buffer {
    atomic_long references;
    ewi_block block; /* our own memory, unless there is `release` */
    void (*release)(void *context);
    void *context;
    ewi_seal *seal;
};

static const struct {
    const char *name;
    size_t size;
} dtypes[EW_DTYPE_COUNT] = {
    [EW_BOOL] = {"bool", 1},       [EW_UINT8] = {"uint8", 1},       [EW_INT8] = {"int8", 1},
    [EW_INT16] = {"int16", 2},     [EW_INT32] = {"int32", 4},       [EW_INT64] = {"int64", 8},
    [EW_FLOAT16] = {"float16", 2}, [EW_BFLOAT16] = {"bfloat16", 2}, [EW_FLOAT32] = {"float32", 4},
    [EW_FLOAT64] = {"float64", 8},
};

size_t ew_dtype_size(ew_dtype dtype) {
    return (unsigned)dtype < EW_DTYPE_COUNT ? dtypes[dtype].size : 0;
}

const char *ew_dtype_name(ew_dtype dtype) {
    return (unsigned)dtype < EW_DTYPE_COUNT ? dtypes[dtype].name : "an unknown type";
}

int64_t ew_array_width(const ew_array *array) {
    int64_t width = 1;
    /* In the order of ewi_array_measure: the axes before an empty one may be of any length. */
    for (int axis = array->ndim - 1; axis > 0; axis--)
        width *= array->shape[axis];
    return width;
}

size_t ew_array_bytes(const ew_array *array) {
    int64_t rows = array->ndim ? array->shape[0] : ewi_present(array);
    return (size_t)(rows * ewi_row_bytes(array));
}

ew_status ewi_array_measure(const ew_array *array, int64_t *bytes, ew_error *error) {
    *bytes = (int64_t)ew_dtype_size(array->dtype);
    if (*bytes == 0) return EWI_FAIL(error, EW_INVALID, "%d is no element type", array->dtype);
    if (array->ndim < 0 || array->ndim > EW_MAX_DIMS)
        return EWI_FAIL(error, EW_INVALID, "an array has 0 to %d axes, not %d", EW_MAX_DIMS,
                        array->ndim);
    /* From the last axis, so that an array with no rows still has a row size that fits. */
    for (int axis = array->ndim - 1; axis >= 0; axis--) {
        if (array->shape[axis] < 0 || __builtin_mul_overflow(*bytes, array->shape[axis], bytes))
            return EWI_FAIL(error, EW_INVALID, "axis %d of an array cannot have length %" PRId64,
                            axis, array->shape[axis]);
    }
    return EW_OK;
}

static void give_back_nothing(void *context) {
    (void)context;
}

ew_status ew_array_adopt(ew_array *array, void (*release)(void *), void *context, ew_error *error) {
    if (!release) release = give_back_nothing;
    array->buffer = ewi_calloc(1, sizeof *array->buffer, error);
    if (!array->buffer) {
        release(context);
        *array = (ew_array){0};
        return EW_NO_MEMORY;
    }
    atomic_init(&array->buffer->references, 1);
    array->buffer->release = release;
    array->buffer->context = context;
    return EW_OK;
}

void *ewi_array_context(const ew_array *array, void (*release)(void *)) {
    return array->buffer && array->buffer->release == release ? array->buffer->context : NULL;
}

ew_status ew_array_create(ew_dtype dtype, int ndim, const int64_t *shape, ew_array *array,
                          ew_error *error) {
    ew_array made = {.dtype = dtype, .ndim = ndim};
    for (int axis = 0; axis < ndim && axis < EW_MAX_DIMS; axis++)
        made.shape[axis] = shape[axis];
    *array = (ew_array){0}; /* only now, because `shape` may be its own */
    int64_t bytes;
    ewi_block block;
    EWI_TRY(ewi_array_measure(&made, &bytes, error));
    EWI_TRY(ewi_block_take((size_t)bytes, &block, error));
    if (ew_array_adopt(&made, NULL, NULL, error) != EW_OK) {
        ewi_block_give_back(block);
        return EW_NO_MEMORY;
    }
    made.data = block.data;
    made.buffer->block = block;
    made.buffer->release = NULL;
    *array = made;
    return EW_OK;
}

ew_status ewi_vector_create(ew_dtype dtype, int64_t length, ew_array *vector, ew_error *error) {
    return ew_array_create(dtype, 1, &length, vector, error);
}

ew_status ewi_vector_filled(ew_dtype dtype, int64_t length, int byte, ew_array *vector,
                            ew_error *error) {
    EWI_TRY(ewi_vector_create(dtype, length, vector, error));
    memset(vector->data, byte, ew_array_bytes(vector));
    return EW_OK;
}

ew_status ewi_array_like(const ew_array *model, int64_t rows, ew_array *array, ew_error *error) {
    ew_array shaped = *model;
    shaped.shape[0] = rows;
    return ew_array_create(shaped.dtype, shaped.ndim, shaped.shape, array, error);
}

ew_status ewi_array_reserve(ew_array *array, int64_t rows, ew_error *error) {
    size_t row_bytes = (size_t)ewi_row_bytes(array);
    if (!row_bytes || (size_t)rows <= array->buffer->block.capacity / row_bytes) return EW_OK;
    ew_array grown;
    EWI_TRY(ewi_array_like(array, ewi_max(rows, 2 * array->shape[0]), &grown, error));
    memcpy(grown.data, array->data, ew_array_bytes(array));
    grown.shape[0] = array->shape[0];
    ew_array_release(array);
    *array = grown;
    return EW_OK;
}

ew_array ew_array_retain(const ew_array *array) {
    if (array->buffer) atomic_fetch_add(&array->buffer->references, 1);
    return *array;
}

void ew_array_release(ew_array *array) {
    ew_buffer *buffer = array ? ewi_move(array).buffer : NULL;
    if (!buffer || atomic_fetch_sub(&buffer->references, 1) > 1) return;
    if (buffer->release)
        buffer->release(buffer->context);
    else
        ewi_block_give_back(buffer->block);
    ewi_seal_release(buffer->seal);
    free(buffer);
}

ewi_seal **ewi_seal_of(const ew_array *array) {
    return &array->buffer->seal;
}

enum { SCAN_GRAIN = 1 << 16 };

typedef struct {
    const ew_array *indices;
    int64_t low, high;
    _Atomic int64_t first;
} range_scan;

/* No early exit, so that it vectorises. */
static bool all_inside(const ew_array *indices, int64_t begin, int64_t end, int64_t low,
                       int64_t high) {
    if (indices->dtype == EW_INT64) {
        const uint64_t *values = indices->data;
        uint64_t signs = 0;
        for (int64_t at = begin; at < end; at++)
            signs |= (values[at] - (uint64_t)low) | ((uint64_t)high - 1 - values[at]);
        return signs >> 63 == 0;
    }
    const int32_t *values = indices->data;
    int32_t least = (int32_t)low, most = (int32_t)ewi_min(high - 1, INT32_MAX), outside = 0;
    for (int64_t at = begin; at < end; at++)
        outside |= (values[at] < least) | (values[at] > most);
    return !outside;
}

static void scan_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    range_scan *scan = context;
    if (all_inside(scan->indices, begin, end, scan->low, scan->high)) return;
    while (all_inside(scan->indices, begin, begin + 1, scan->low, scan->high))
        begin++;
    ewi_atomic_lower(&scan->first, begin);
}

int64_t ewi_first_outside(const ew_array *indices, int64_t low, int64_t high) {
    range_scan scan = {indices, low, high, INT64_MAX};
    ewi_parallel_for(ew_get_num_threads(), indices->shape[0], SCAN_GRAIN, scan_range, &scan);
    return scan.first == INT64_MAX ? -1 : scan.first;
}

ew_status ewi_check_numbers(const ew_array *values, int64_t limit, const char *what,
                            ew_error *error) {
    if (!ewi_is_vector(values, EW_INT64))
        return EWI_FAIL(error, EW_INVALID, "expected an int64 vector of %ss", what);
    EWI_TRY(ew_array_check(values, error));
    int64_t bad = ewi_first_outside(values, 0, limit);
    if (bad < 0) return EW_OK;
    return EWI_FAIL(error, EW_OUT_OF_RANGE, "there is no %s %" PRId64 ": there are %" PRId64 " %ss",
                    what, ((const int64_t *)values->data)[bad], limit, what);
}

bool ewi_offsets_rise_to(const ew_array *offsets, int64_t last) {
    const uint64_t *values = offsets->data;
    uint64_t signs = 0;
    for (int64_t at = 1; at < offsets->shape[0]; at++)
        signs |= values[at] | (values[at] - values[at - 1]);
    return values[0] == 0 && signs >> 63 == 0 && values[offsets->shape[0] - 1] == (uint64_t)last;
}
