#include "base/deal.h"

#include <string.h>

/* Copies each row i of `from` to the row places[i] - base of `to`, or when gathering the other way
 * round. */
EWI_INLINE void move_sized(const ew_array *from, const ew_array *places, int64_t base,
                           const ew_array *to, bool gathering, int64_t size) {
    const char *source = from->data;
    char *target = to->data;
    const void *numbers = places->data;
    bool wide = places->dtype == EW_INT64;
    for (int64_t row = 0, count = places->shape[0]; row < count; row++) {
        int64_t place = ewi_index_at(numbers, wide, row) - base;
        if (place >= 0)
            memcpy(target + (gathering ? row : place) * size,
                   source + (gathering ? place : row) * size, (size_t)size);
    }
}

EWI_INLINE void move_rows(const ew_array *from, const ew_array *places, int64_t base,
                          const ew_array *to, bool gathering) {
    int64_t size = ewi_row_bytes(from);
    if (size == 4)
        move_sized(from, places, base, to, gathering, 4);
    else if (size == 8)
        move_sized(from, places, base, to, gathering, 8);
    else if (size)
        move_sized(from, places, base, to, gathering, size);
}

ew_status ewi_deal_rows(const ew_array *buckets, const ew_array *cursors, int columns,
                        const ew_array *pieces, const ew_array *wholes, ew_error *error) {
    int64_t rows = buckets->shape[0], count = cursors->shape[0], *next = cursors->data;
    int32_t *places = buckets->data;
    /* Counts, then starts, then ends, each a place further down. Bucket -1 has the first. */
    EWI_MEMORY int64_t *tallies = ewi_calloc((size_t)count + 2, sizeof *tallies, error);
    if (!tallies) return EW_NO_MEMORY;
    int64_t *bounds = tallies + 1;
    for (int64_t row = 0; row < rows; row++)
        bounds[places[row] + 1]++;
    bounds[0] = 0;
    for (int64_t bucket = 0; bucket < count; bucket++)
        bounds[bucket + 1] += bounds[bucket];
    for (int64_t row = 0; row < rows; row++)
        if (places[row] >= 0) places[row] = (int32_t)bounds[places[row]]++;
    for (int column = 0; column < columns; column++) {
        EWI_SCOPED_ARRAY(dealt);
        EWI_TRY(ewi_array_like(&pieces[column], rows, &dealt, error));
        move_rows(&pieces[column], buckets, 0, &dealt, false);
        for (int64_t bucket = 0; bucket < count; bucket++) {
            int64_t start = bounds[bucket - 1];
            ew_array run = ewi_rows_view(&dealt, start, bounds[bucket] - start);
            EWI_TRY(ewi_rows_save(&wholes[column], next[bucket], &run, error));
        }
    }
    for (int64_t bucket = 0; bucket < count; bucket++)
        next[bucket] += bounds[bucket] - bounds[bucket - 1];
    return EW_OK;
}

ew_status ewi_count_from(int64_t first, int64_t count, ew_dtype dtype, ew_array *numbers,
                         ew_error *error) {
    ew_array_release(numbers);
    EWI_TRY(ewi_vector_create(dtype, count, numbers, error));
    void *data = numbers->data;
    for (int64_t at = 0; at < count; at++)
        ewi_set_index(data, dtype == EW_INT64, at, first + at);
    return EW_OK;
}

enum { PLACES, VALUES, COLUMNS };

/* Each bucket is a stretch of the result. Its values wait in that stretch, in order of arrival. */
typedef struct {
    int bucket_bits;
    ew_array cursors, wholes[COLUMNS], pieces[COLUMNS];
} scatter;

static void release_scatter(scatter *job) {
    ew_array_release(&job->cursors);
    for (int column = 0; column < COLUMNS; column++) {
        ew_array_release(&job->wholes[column]);
        ew_array_release(&job->pieces[column]);
    }
}

static ew_status deal_piece(scatter *job, const ew_array *values, const ew_array *places,
                            int64_t first, int64_t count, ew_error *error) {
    ew_array *pieces = job->pieces;
    EWI_TRY(ewi_rows_load(places, first, count, &pieces[PLACES], error));
    EWI_TRY(values
                ? ewi_rows_load(values, first, count, &pieces[VALUES], error)
                : ewi_count_from(first, count, job->wholes[VALUES].dtype, &pieces[VALUES], error));
    EWI_SCOPED_ARRAY(buckets);
    EWI_TRY(ewi_vector_create(EW_INT32, count, &buckets, error));
    for (int64_t row = 0; row < count; row++) {
        int64_t place = ewi_index_at(pieces[PLACES].data, places->dtype == EW_INT64, row);
        ((int32_t *)buckets.data)[row] = place < 0 ? -1 : (int32_t)(place >> job->bucket_bits);
    }
    return ewi_deal_rows(&buckets, &job->cursors, COLUMNS, pieces, job->wholes, error);
}

static ew_status order_bucket(scatter *job, int64_t first, int64_t count, ew_error *error) {
    int64_t arrived = ((const int64_t *)job->cursors.data)[first >> job->bucket_bits] - first;
    for (int column = 0; column < COLUMNS; column++)
        EWI_TRY(ewi_rows_load(&job->wholes[column], first, arrived, &job->pieces[column], error));
    EWI_SCOPED_ARRAY(ordered);
    EWI_TRY(ewi_array_like(&job->wholes[VALUES], count, &ordered, error));
    memset(ordered.data, -1, ew_array_bytes(&ordered));
    move_rows(&job->pieces[VALUES], &job->pieces[PLACES], first, &ordered, false);
    return ewi_rows_save(&job->wholes[VALUES], first, &ordered, error);
}

ew_status ewi_scatter_rows(const ew_spill *spill, const ew_array *values, const ew_array *places,
                           const ew_array *to, ew_error *error) {
    EWI_SCOPED(release_scatter) scatter job = {.wholes[VALUES] = ew_array_retain(to)};
    int64_t working_bytes = 2 * (ewi_row_bytes(to) + ewi_row_bytes(places)) + 4;
    for (int64_t most = ewi_step_bytes(spill) / working_bytes; most > 1; most /= 2)
        job.bucket_bits++;
    int64_t step = INT64_C(1) << job.bucket_bits, given = places->shape[0], rows = to->shape[0];
    EWI_TRY(ewi_spillable_like(spill, places, rows, &job.wholes[PLACES], error));
    EWI_TRY(ewi_vector_create(EW_INT64, ewi_ceil_div(rows, step), &job.cursors, error));
    for (int64_t first = 0; first < rows; first += step)
        ((int64_t *)job.cursors.data)[first / step] = first;
    for (int64_t first = 0; first < given; first += step)
        EWI_TRY(deal_piece(&job, values, places, first, ewi_min(step, given - first), error));
    for (int64_t first = 0; first < rows; first += step)
        EWI_TRY(order_bucket(&job, first, ewi_min(step, rows - first), error));
    return EW_OK;
}

ew_status ewi_gather_rows(const ew_spill *spill, const ew_array *values, const ew_array *places,
                          const ew_array *to, ew_error *error) {
    if (spill->folder && ewi_is_spilled(values)) {
        EWI_SCOPED_ARRAY(inverse);
        EWI_TRY(ewi_spillable_like(spill, places, values->shape[0], &inverse, error));
        EWI_TRY(ewi_scatter_rows(spill, NULL, places, &inverse, error));
        return ewi_scatter_rows(spill, values, &inverse, to, error);
    }
    EWI_PASS(pass, places, to);
    while (ewi_pass_next(&pass, error))
        move_rows(values, &pass.in, 0, &pass.out, true);
    return pass.status;
}
