#include "batch/gather.h"

#include "base/rows.h"
#include "graph/adjacency.h"

#include <string.h>

enum {
    BYTES_AHEAD = 4096,
    PIECE_BYTES = 256 << 10,
};

typedef struct {
    const char *table;
    const int64_t *rows;
    char *out;
    int64_t row_bytes;
    bool widened;        /* the table holds int32 and the result int64 */
    const char *missing; /* optional: the row for any that is not below `limit` */
    uint64_t limit;
} gather_job;

EWI_INLINE const char *row_at(gather_job job, int64_t at, int64_t bytes) {
    return job.missing && (uint64_t)job.rows[at] >= job.limit ? job.missing
                                                              : job.table + job.rows[at] * bytes;
}

EWI_INLINE void copy_rows(gather_job job, int64_t begin, int64_t end, int64_t bytes, bool widened) {
    int64_t asked = ewi_min(bytes, BYTES_AHEAD);
    int64_t ahead = BYTES_AHEAD / ewi_max(asked, 2L * EWI_CACHE_LINE);
    for (int64_t at = begin; at < end; at++) {
        const char *from = row_at(job, at, bytes);
        const char *later = row_at(job, ewi_min(at + ahead, end - 1), bytes);
        if (bytes <= 8)
            __builtin_prefetch(later);
        else
            ewi_prefetch_range(later, asked);
        if (widened)
            ((int64_t *)job.out)[at] = *(const int32_t *)from;
        else
            memcpy(job.out + at * bytes, from, (size_t)bytes);
    }
}

static void gather_piece(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    gather_job job = *(const gather_job *)context;
    if (job.widened)
        copy_rows(job, begin, end, 4, true);
    else if (job.row_bytes == 1)
        copy_rows(job, begin, end, 1, false);
    else if (job.row_bytes == 4)
        copy_rows(job, begin, end, 4, false);
    else if (job.row_bytes == 8)
        copy_rows(job, begin, end, 8, false);
    else
        copy_rows(job, begin, end, job.row_bytes, false);
}

ew_status ewi_gather_with(const ew_array *table, const ew_array *rows, ewi_loop_body copy,
                          void *context, ew_error *error) {
    int64_t grain = ewi_ceil_div(PIECE_BYTES, ewi_max(ewi_row_bytes(table), EWI_CACHE_LINE / 2));
    return ewi_visit_rows(table, (ewi_rows){rows->data, rows->shape[0], 1}, grain, copy, context,
                          error);
}

static ew_status gather_as(const ew_array *table, const ew_array *rows, ew_dtype dtype,
                           const char *missing, ew_array *gathered, ew_error *error) {
    EWI_SCOPED_ARRAY(out);
    ew_array model = *table;
    model.dtype = dtype;
    EWI_TRY(ewi_array_like(&model, rows->shape[0], &out, error));
    int64_t row_bytes = ewi_row_bytes(table);
    gather_job job = {table->data,
                      rows->data,
                      out.data,
                      row_bytes,
                      dtype != table->dtype,
                      missing,
                      (uint64_t)table->shape[0]};
    if (row_bytes) EWI_TRY(ewi_gather_with(table, rows, gather_piece, &job, error));
    *gathered = ewi_move(&out);
    return EW_OK;
}

static ew_status check_table(const ew_array *table, ew_error *error) {
    return table->ndim ? EW_OK : EWI_FAIL(error, EW_INVALID, "a table to gather from needs rows");
}

ew_status ewi_check_gather(const ew_array *table, const ew_array *rows, ew_error *error) {
    EWI_TRY(check_table(table, error));
    return ewi_check_numbers(rows, table->shape[0], "row", error);
}

ew_status ew_gather(const ew_array *table, const ew_array *rows, ew_array *gathered,
                    ew_error *error) {
    *gathered = (ew_array){0};
    EWI_TRY(ewi_check_gather(table, rows, error));
    return gather_as(table, rows, table->dtype, NULL, gathered, error);
}

ew_status ew_fetch_rows(const ew_array *table, const ew_array *rows, ew_error *error) {
    EWI_TRY(check_table(table, error));
    if (!ewi_is_vector(rows, EW_INT64))
        return EWI_FAIL(error, EW_INVALID, "expected an int64 vector of rows");
    EWI_TRY(ew_array_check(rows, error));
    return ewi_gather_with(table, rows, NULL, NULL, error);
}

ew_status ew_gather_or(const ew_array *table, const ew_array *rows, const ew_array *missing,
                       ew_array *gathered, ew_error *error) {
    size_t size = ew_dtype_size(table->dtype);
    if (!ewi_is_vector(rows, EW_INT64) || missing->dtype != table->dtype || !missing->data)
        return EWI_FAIL(error, EW_INVALID,
                        "expected int64 rows, and one %s for those that are missing",
                        ew_dtype_name(table->dtype));
    EWI_SCOPED_ARRAY(filler);
    EWI_TRY(check_table(table, error));
    EWI_TRY(ew_array_check(rows, error));
    EWI_TRY(ewi_vector_create(table->dtype, ew_array_width(table), &filler, error));
    for (int64_t at = 0; at < filler.shape[0]; at++)
        memcpy((char *)filler.data + (size_t)at * size, missing->data, size);
    return gather_as(table, rows, table->dtype, filler.data, gathered, error);
}

ew_status ewi_gather_edge_ids(const ew_adjacency *adjacency, const ew_array *positions,
                              ew_array *edge_ids, ew_error *error) {
    if (adjacency && ewi_present(&adjacency->csc.edge_ids))
        return gather_as(&adjacency->csc.edge_ids, positions, EW_INT64, NULL, edge_ids, error);
    *edge_ids = ew_array_retain(positions);
    return EW_OK;
}

ew_status ew_gather_edge_ids(ew_adjacency *adjacency, const ew_array *positions, ew_array *edge_ids,
                             ew_error *error) {
    EWI_TRY(ewi_check_numbers(positions, adjacency ? adjacency->csc.num_edges : INT64_MAX,
                              "position", error));
    return ewi_gather_edge_ids(adjacency, positions, edge_ids, error);
}
