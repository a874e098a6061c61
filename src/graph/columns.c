#include "graph/columns.h"

#include "base/spill.h"

#include <stdlib.h>
#include <string.h>

int64_t ew_strings_count(const ew_strings *strings) {
    return ewi_max(strings->offsets.shape[0] - 1, 0);
}

ew_status ewi_strings_check_shape(const ew_strings *strings, ew_error *error) {
    bool absent = !ewi_present(&strings->offsets) && !ewi_present(&strings->bytes);
    if (absent || (ewi_is_vector(&strings->offsets, EW_INT64) && strings->offsets.shape[0] > 0 &&
                   ewi_is_vector(&strings->bytes, EW_UINT8)))
        return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "strings need int64 offsets and uint8 bytes");
}

ew_status ew_strings_check(const ew_strings *strings, ew_error *error) {
    EWI_TRY(ewi_strings_check_shape(strings, error));
    EWI_TRY(ew_array_check(&strings->offsets, error));
    EWI_TRY(ew_array_check(&strings->bytes, error));
    if (ewi_present(&strings->offsets) &&
        !ewi_offsets_rise_to(&strings->offsets, strings->bytes.shape[0]))
        return EWI_FAIL(error, EW_INVALID, "string offsets must rise from 0 to the count of bytes");
    return EW_OK;
}

ew_strings ew_strings_retain(const ew_strings *strings) {
    return (ew_strings){ew_array_retain(&strings->offsets), ew_array_retain(&strings->bytes)};
}

void ew_strings_release(ew_strings *strings) {
    if (!strings) return;
    ew_array_release(&strings->offsets);
    ew_array_release(&strings->bytes);
}

ew_status ewi_column_copy(const ew_column *column, ew_column *copy, ew_error *error) {
    char *name = ewi_strdup(column->name, error);
    if (!name) return EW_NO_MEMORY;
    *copy = (ew_column){name, column->kind, ew_array_retain(&column->values),
                        ew_strings_retain(&column->strings)};
    return EW_OK;
}

void ewi_column_release(ew_column *column) {
    free((char *)column->name);
    column->name = NULL;
    ew_array_release(&column->values);
    ew_strings_release(&column->strings);
}

static int32_t place_of(const ew_columns *columns, const char *name) {
    int32_t place = 0;
    while (place < columns->count && strcmp(columns->items[place].name, name) != 0)
        place++;
    return place;
}

ew_status ew_columns_set(ew_columns *columns, const ew_column *column, ew_error *error) {
    ew_column copy;
    EWI_TRY(ewi_column_copy(column, &copy, error));
    int32_t place = place_of(columns, copy.name);
    if (place == columns->count) {
        ew_column *items = ewi_realloc(columns->items, (size_t)place + 1, sizeof *items, error);
        if (!items) {
            ewi_column_release(&copy);
            return EW_NO_MEMORY;
        }
        *columns = (ew_columns){items, place + 1};
    } else {
        ewi_column_release(&columns->items[place]);
    }
    columns->items[place] = copy;
    return EW_OK;
}

ew_status ew_columns_get(const ew_columns *columns, const char *name, const ew_column **column,
                         ew_error *error) {
    int32_t place = place_of(columns, name);
    if (place == columns->count)
        return EWI_FAIL(error, EW_NOT_FOUND, "there is no column '%s'", name);
    EWI_TRY(ew_array_check(&columns->items[place].values, error));
    *column = &columns->items[place];
    return EW_OK;
}

void ew_columns_release(ew_columns *columns) {
    if (!columns) return;
    for (int32_t place = 0; place < columns->count; place++)
        ewi_column_release(&columns->items[place]);
    free(columns->items);
    *columns = (ew_columns){0};
}

ew_status ewi_column_check_shape(const ew_column *column, int64_t rows, ew_error *error) {
    const ew_array *values = &column->values;
    int64_t names = ew_strings_count(&column->strings);
    EWI_TRY(ewi_strings_check_shape(&column->strings, error));
    if ((unsigned)column->kind >= EW_COLUMN_KIND_COUNT || !ewi_present(values))
        return EWI_FAIL(error, EW_INVALID, "column '%s' has no values of a known kind",
                        column->name);
    if (rows != EWI_ANY_ROWS && (values->ndim == 0 || values->shape[0] != rows))
        return EWI_FAIL(error, EW_INVALID, "column '%s' has %" PRId64 " rows, not %" PRId64,
                        column->name, values->shape[0], rows);
    bool narrow_indices = column->kind == EW_NODE_INDEX && values->dtype == EW_INT32;
    if (column->kind != EW_NUMBERS && values->dtype != EW_INT64 && !narrow_indices)
        return EWI_FAIL(error, EW_INVALID, "column '%s' must hold int64, not %s", column->name,
                        ew_dtype_name(values->dtype));
    if (column->kind == EW_NUMBERS && names && names != ew_array_width(values))
        return EWI_FAIL(error, EW_INVALID,
                        "column '%s' has %" PRId64 " names for rows of %" PRId64 " numbers",
                        column->name, names, ew_array_width(values));
    return EW_OK;
}

ew_status ewi_column_verify(const ew_column *column, ew_error *error) {
    EWI_TRY(ew_array_check(&column->values, error));
    EWI_TRY(ew_strings_check(&column->strings, error));
    if (column->kind != EW_CATEGORY && column->kind != EW_TEXT) return EW_OK;
    ew_array codes = {column->values.data,
                      column->values.buffer,
                      EW_INT64,
                      1,
                      {(int64_t)(ew_array_bytes(&column->values) / sizeof(int64_t))}};
    EWI_PASS(pass, &codes, NULL);
    while (ewi_pass_next(&pass, error)) {
        int64_t bad = ewi_first_outside(&pass.in, -1, ew_strings_count(&column->strings));
        if (bad >= 0)
            return EWI_FAIL(error, EW_INVALID,
                            "value %" PRId64 " of column '%s' stands for no string",
                            pass.first + bad, column->name);
    }
    return pass.status;
}
