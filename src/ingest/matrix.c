#include "ingest/sheet.h"

ew_status ew_table_to_matrix(ew_table *table, const ew_use *uses, int32_t count, ew_array *matrix,
                             bool *has_gaps, ew_error *error) {
    EWI_SCOPED(ewi_sheet_release) ewi_sheet sheet = {0};
    const ew_import_options options = {.fill = EW_FILL_ZERO};
    EWI_TRY(ewi_sheet_bind(&sheet, table, uses, count, &options.spill, error));
    if (sheet.num_builders != 1 || sheet.builders->role != EW_ROLE_FEATURE ||
        sheet.builders->precision != EW_AS_FLOAT32)
        return EWI_FAIL(error, EW_INVALID, "the uses must be features of one float32 matrix");
    int threads = ew_get_num_threads();
    while (true) {
        EWI_SCOPED(ewi_batch_release) struct ArrowArray batch = {0};
        EWI_TRY(ewi_table_next(table, &batch, error));
        if (!batch.release) break;
        ewi_rows rows = {table, &batch, 0, batch.length, sheet.rows};
        EWI_TRY(ewi_sheet_append(&sheet, &rows, &options, threads, error));
    }
    *has_gaps = sheet.builders->has_gaps;
    return ewi_spool_finish(&sheet.builders->values, matrix, error);
}
