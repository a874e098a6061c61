/* Gathering and standardising in one pass, so that no standardised copy of a table is needed. */
#include "batch/scaled.h"

#include "base/array.h"
#include "base/half.h"
#include "batch/gather.h"

enum { BYTES_AHEAD = 4096 };

typedef struct {
    const ew_array *table;
    const ew_scaling *scaling;
    const int64_t *rows;
    float *out;
} scaling_job;

EWI_INLINE float element_at(const void *row, ew_dtype dtype, int64_t at) {
    switch (dtype) {
    case EW_INT8:
        return ((const int8_t *)row)[at];
    case EW_INT16:
        return ((const int16_t *)row)[at];
    case EW_INT32:
        return (float)((const int32_t *)row)[at];
    case EW_INT64:
        return (float)((const int64_t *)row)[at];
    case EW_FLOAT16:
        return ewi_from_float16(((const uint16_t *)row)[at]);
    case EW_BFLOAT16:
        return ewi_from_bfloat16(((const uint16_t *)row)[at]);
    case EW_FLOAT32:
        return ((const float *)row)[at];
    case EW_FLOAT64:
        return (float)((const double *)row)[at];
    default:
        return ((const uint8_t *)row)[at];
    }
}

EWI_INLINE void scale_rows(scaling_job job, int64_t begin, int64_t end, ew_dtype dtype) {
    const char *table = job.table->data;
    const int64_t *stretches = job.scaling->stretches.data;
    const float *center = job.scaling->center.data, *scale = job.scaling->scale.data;
    int64_t count = job.scaling->stretches.shape[0], width = job.scaling->center.shape[0];
    int64_t bytes = ewi_row_bytes(job.table), asked = ewi_min(bytes, BYTES_AHEAD);
    int64_t ahead = BYTES_AHEAD / ewi_max(asked, 2L * EWI_CACHE_LINE);
    for (int64_t at = begin; at < end; at++) {
        const char *row = table + job.rows[at] * bytes;
        float *restrict out = job.out + at * width;
        ewi_prefetch_range(table + job.rows[ewi_min(at + ahead, end - 1)] * bytes, asked);
        for (int64_t stretch = 0, place = 0; stretch < count; stretch++) {
            int64_t shift = stretches[2 * stretch] - place,
                    stop = stretches[2 * stretch + 1] - shift;
            for (; place < stop; place++)
                out[place] = (element_at(row, dtype, place + shift) - center[place]) / scale[place];
        }
    }
}

static void scale_piece(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    scaling_job job = *(const scaling_job *)context;
    switch (job.table->dtype) {
    case EW_FLOAT32:
        scale_rows(job, begin, end, EW_FLOAT32);
        break;
    case EW_FLOAT16:
        scale_rows(job, begin, end, EW_FLOAT16);
        break;
    case EW_BFLOAT16:
        scale_rows(job, begin, end, EW_BFLOAT16);
        break;
    default:
        scale_rows(job, begin, end, job.table->dtype);
    }
}

static ew_status check_scaling(const ew_scaling *scaling, const ew_array *table, ew_error *error) {
    const ew_array *stretches = &scaling->stretches;
    if (stretches->dtype != EW_INT64 || stretches->ndim != 2 || stretches->shape[1] != 2)
        return EWI_FAIL(error, EW_INVALID, "expected an int64 start and stop for each stretch");
    EWI_TRY(ew_array_check(stretches, error));
    int64_t width = 0;
    for (int64_t at = 0; at < stretches->shape[0]; at++) {
        const int64_t *ends = (const int64_t *)stretches->data + 2 * at;
        if (ends[0] < 0 || ends[0] > ends[1] || ends[1] > ew_array_width(table))
            return EWI_FAIL(error, EW_OUT_OF_RANGE,
                            "a row of %" PRId64 " has no elements %" PRId64 " up to %" PRId64,
                            ew_array_width(table), ends[0], ends[1]);
        width += ends[1] - ends[0];
    }
    const ew_array *vectors[] = {&scaling->center, &scaling->scale};
    for (size_t at = 0; at < EWI_COUNT_OF(vectors); at++) {
        if (!ewi_is_vector(vectors[at], EW_FLOAT32) || vectors[at]->shape[0] != width)
            return EWI_FAIL(error, EW_INVALID, "expected %" PRId64 " float32 centers and scales",
                            width);
        EWI_TRY(ew_array_check(vectors[at], error));
    }
    return EW_OK;
}

ew_scaling ewi_scaling_retain(const ew_scaling *scaling) {
    return (ew_scaling){ew_array_retain(&scaling->stretches), ew_array_retain(&scaling->center),
                        ew_array_retain(&scaling->scale)};
}

void ewi_scaling_release(ew_scaling *scaling) {
    ew_array_release(&scaling->stretches);
    ew_array_release(&scaling->center);
    ew_array_release(&scaling->scale);
}

ew_status ew_gather_scaled(const ew_array *table, const ew_array *rows, const ew_scaling *scaling,
                           ew_array *gathered, ew_error *error) {
    *gathered = (ew_array){0};
    EWI_TRY(ewi_check_gather(table, rows, error));
    EWI_TRY(check_scaling(scaling, table, error));
    EWI_SCOPED_ARRAY(out);
    int64_t shape[] = {rows->shape[0], scaling->center.shape[0]};
    EWI_TRY(ew_array_create(EW_FLOAT32, 2, shape, &out, error));
    scaling_job job = {table, scaling, rows->data, out.data};
    if (shape[1]) EWI_TRY(ewi_gather_with(table, rows, scale_piece, &job, error));
    *gathered = ewi_move(&out);
    return EW_OK;
}
