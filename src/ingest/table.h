#ifndef EWI_TABLE_H
#define EWI_TABLE_H

#include "edgewise/ingest.h"
#include "ingest/cells.h"

struct ew_table {
    ew_table_options options; /* with its own copies of the strings */
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    ewi_field *fields;
    bool ended;
    struct ArrowArray *held; /* batches that the survey read ahead */
    int64_t held_count, held_taken;
};

/* Consecutive rows of one batch. */
typedef struct {
    const ew_table *table;
    const struct ArrowArray *batch;
    int64_t first, count;
    int64_t rows_before; /* in the table, before the batch */
} ewi_rows;

/* The next batch, which the caller releases. At the end its `release` is NULL. */
ew_status ewi_table_next(ew_table *table, struct ArrowArray *batch, ew_error *error);
void ewi_batch_release(struct ArrowArray *batch);

static inline ewi_cells ewi_cells_of(const ewi_rows *rows, int32_t column) {
    return (ewi_cells){&rows->table->fields[column], rows->batch->children[column],
                       rows->batch->offset + rows->first};
}

bool ewi_row_is_empty(const ewi_rows *rows, int64_t row);

/* Puts the table's name and the row's number before the message of a failure. */
static inline ew_status ewi_in_row(ew_status status, const ewi_rows *rows, int64_t row,
                                   ew_error *error) {
    if (status == EW_OK) return status;
    ewi_in_context(status, error, "%s, row %" PRId64, rows->table->options.name,
                   rows->rows_before + rows->first + row + 1);
    return status;
}

#endif
