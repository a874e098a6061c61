/* An Arrow record batch of known length, filled a row at a time and then handed over. */
#ifndef EWI_ARROW_BATCH_H
#define EWI_ARROW_BATCH_H

#include "base/array.h"
#include "edgewise/arrow.h"

typedef struct {
    void *values;      /* for text, int32 offsets */
    uint8_t *validity; /* all set at first */
    int64_t null_count;
    int bits;           /* of one value */
    const char *format; /* static; NULL leaves the column out */
    const uint8_t *name;
    int64_t name_size;
    ew_array text;
} ewi_arrow_column;

typedef struct {
    int64_t num_rows, num_columns;
    ewi_arrow_column *columns;
    ew_array memory; /* every column's values and validity */
} ewi_arrow_batch;

/* Makes room for the rows, once each column has its format and bits. Bools start as false. */
ew_status ewi_arrow_batch_allocate(ewi_arrow_batch *batch, int64_t num_rows, ew_error *error);

/* Rows must come in order, and a column's text must total under 2 GB. */
ew_status ewi_arrow_set_text(ewi_arrow_column *column, int64_t row, const uint8_t *bytes,
                             int64_t size, ew_error *error);
void ewi_arrow_set_null(ewi_arrow_column *column, int64_t row);

/* Even after a failure, the caller releases whichever of the two structs has a `release`. */
ew_status ewi_arrow_batch_export(const ewi_arrow_batch *batch, struct ArrowSchema *schema,
                                 struct ArrowArray *array, ew_error *error);

void ewi_arrow_batch_release(ewi_arrow_batch *batch);

/* Overlong forms and surrogates are not. */
bool ewi_is_utf8(const uint8_t *bytes, int64_t size);

#endif
