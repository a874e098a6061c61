/* The columns of one node type or relation while its tables are being read. */
#ifndef EWI_SHEET_H
#define EWI_SHEET_H

#include "base/spill.h"
#include "ingest/table.h"

/* A column of the graph that grows. All features of one matrix share one. */
typedef struct {
    char *name;
    ew_role role;
    ew_precision precision; /* of a matrix, once it is finished */
    ewi_spool values;
    ew_dictionary spellings; /* what `values` index; absent while they stand for themselves */
    ew_strings parts;        /* of a matrix: the name of each element */
    bool has_gaps;           /* of a matrix: some value is not finite */
} ewi_builder;

typedef struct {
    ew_use use;      /* with its own name, and `column` in the table being read */
    int32_t builder; /* or -1 for an id */
    int64_t element; /* of a feature: its first in the matrix */
} ewi_binding;

typedef struct {
    ewi_binding *bindings;
    ewi_builder *builders;
    int32_t num_bindings, num_builders;
    int64_t rows;
} ewi_sheet;

/* Prepares for the rows of a table. The first table decides the columns. */
ew_status ewi_sheet_bind(ewi_sheet *sheet, const ew_table *table, const ew_use *uses, int32_t count,
                         const ew_spill *spill, ew_error *error);

ew_status ewi_sheet_append(ewi_sheet *sheet, const ewi_rows *rows, const ew_import_options *options,
                           int threads, ew_error *error);

/* The bytes that a row adds, and those of the distinct texts, which stay in memory. */
int64_t ewi_sheet_row_bytes(const ewi_sheet *sheet);
int64_t ewi_sheet_text_bytes(const ewi_sheet *sheet);

/* Makes the columns, with missing values up to `rows`. `owner` names them in notes. */
ew_status ewi_sheet_finish(ewi_sheet *sheet, int64_t rows, const char *owner,
                           const ew_import_options *options, ew_columns *columns, ew_error *error);

void ewi_sheet_release(ewi_sheet *sheet);

/* Writes the last rows of a matrix. */
ew_status ewi_features_write(ewi_sheet *sheet, int32_t builder, const ewi_rows *rows, ew_fill fill,
                             int threads, ew_error *error);

/* Replaces the values that are not finite, and reports them. */
ew_status ewi_features_fill(const ew_column *matrix, const char *owner,
                            const ew_import_options *options, ew_error *error);

/* ew_column_to_label, with a result that may be spilled. */
ew_status ewi_column_to_label(const ew_column *column, const char *name, const ew_spill *spill,
                              ew_columns *columns, ew_error *error);

__attribute__((format(printf, 2, 3))) void ewi_note(const ew_import_options *options,
                                                    const char *format, ...);

#endif
