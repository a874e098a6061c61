/* Reading scattered rows of a table that may lie on disk, and may not have been checked yet. */
#ifndef EWI_ROWS_H
#define EWI_ROWS_H

#include "base/array.h"
#include "base/parallel.h"

/* Row numbers, `stride` apart. One that the table does not have is passed over. */
typedef struct {
    const int64_t *numbers;
    int64_t count, stride;
} ewi_rows;

/* Calls the optional `body` on ranges of places in `rows` that cover each once, when those rows
 * have been checked. On all threads. Rows on disk are read many at a time, in the file's order. */
ew_status ewi_visit_rows(const ew_array *table, ewi_rows rows, int64_t grain, ewi_loop_body body,
                         void *context, ew_error *error);

/* For a caller that is about to read those rows of a checked table itself: if they seem to be on
 * disk, starts reading them all. Otherwise it takes a few microseconds. */
void ewi_ask_for_rows(const ew_array *table, ewi_rows rows);

#endif
