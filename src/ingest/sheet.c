#include "ingest/sheet.h"

#include "ingest/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *mask, *spellings;
} splits[] = {
    {"train_mask", "train training"},
    {"val_mask", "val valid validation dev"},
    {"test_mask", "test testing"},
};

void ewi_note(const ew_import_options *options, const char *format, ...) {
    char sentence[sizeof((ew_error){0}).message];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(sentence, sizeof sentence, format, values);
    va_end(values);
    if (options->note) options->note(options->context, sentence);
}

static ew_status check_use(const ew_table *table, const ew_use *use, ew_error *error) {
    if (use->column < 0 || use->column >= ew_table_width(table))
        return EWI_FAIL(error, EW_OUT_OF_RANGE, "there is no column %d", use->column);
    const ewi_field *field = &table->fields[use->column];
    bool feature = use->role == EW_ROLE_FEATURE;
    if ((unsigned)use->role >= EW_ROLE_COUNT || !use->name || use->length < 0 ||
        (feature && !use->matrix))
        return EWI_FAIL(error, EW_INVALID, "the use of column '%s' is incomplete", field->name);
    if (field->type.layout == EWI_UNREADABLE || (field->type.layout >= EWI_LISTS && !feature))
        return EWI_FAIL(error, EW_INVALID,
                        "column '%s' has Arrow type '%s', which does not suit its role",
                        field->name, table->schema.children[use->column]->format);
    return EW_OK;
}

static ew_status start_builder(ewi_builder *builder, ew_error *error) {
    if (builder->role == EW_ROLE_FEATURE) {
        EWI_TRY(ewi_strings_create(&builder->parts, error));
        return ew_array_create(EW_FLOAT32, 2, (int64_t[]){0, 0}, &builder->values, error);
    }
    if (builder->role == EW_ROLE_LABEL || builder->role == EW_ROLE_SPLIT ||
        builder->role == EW_ROLE_TEXT)
        EWI_TRY(ewi_dictionary_create(&builder->spellings, error));
    return ewi_vector_create(builder->role == EW_ROLE_MASK ? EW_BOOL : EW_INT64, 0,
                             &builder->values, error);
}

static ew_status add_binding(ewi_sheet *sheet, const ew_use *use, ew_error *error) {
    ewi_binding *binding = &sheet->bindings[sheet->num_bindings++];
    *binding = (ewi_binding){*use, -1};
    if (!(binding->use.name = ewi_strdup(use->name, error))) return EW_NO_MEMORY;
    if (use->role < EW_ROLE_FEATURE) return EW_OK;
    bool feature = use->role == EW_ROLE_FEATURE;
    const char *name = feature ? use->matrix : use->name;
    int32_t place = 0;
    while (place < sheet->num_builders && strcmp(sheet->builders[place].name, name) != 0)
        place++;
    ewi_builder *builder = &sheet->builders[place];
    if (place == sheet->num_builders) {
        sheet->num_builders++;
        *builder = (ewi_builder){ewi_strdup(name, error), use->role};
        EWI_TRY(builder->name ? start_builder(builder, error) : EW_NO_MEMORY);
    } else if (!feature || builder->role != EW_ROLE_FEATURE) {
        return EWI_FAIL(error, EW_INVALID, "two columns would be named '%s'", name);
    }
    binding->builder = place;
    binding->use.matrix = builder->name;
    binding->element = builder->values.shape[1];
    ewi_id part = {use->name, (int64_t)strlen(use->name)};
    for (int64_t left = feature ? ewi_max(use->length, 1) : 0; left; left--) {
        EWI_TRY(ewi_strings_append(&builder->parts, part, error));
        builder->values.shape[1]++;
    }
    return EW_OK;
}

static bool same_use(const ew_use *a, const ew_use *b) {
    return a->role == b->role && strcmp(a->name, b->name) == 0 &&
           (a->role != EW_ROLE_FEATURE ||
            (a->length == b->length && strcmp(a->matrix, b->matrix) == 0));
}

ew_status ewi_sheet_bind(ewi_sheet *sheet, const ew_table *table, const ew_use *uses, int32_t count,
                         ew_error *error) {
    for (int32_t at = 0; at < count; at++)
        EWI_TRY(check_use(table, &uses[at], error));
    if (!sheet->bindings) {
        sheet->bindings = ewi_calloc((size_t)count, sizeof *sheet->bindings, error);
        sheet->builders = ewi_calloc((size_t)count, sizeof *sheet->builders, error);
        if (!sheet->bindings || !sheet->builders) return EW_NO_MEMORY;
        for (int32_t at = 0; at < count; at++)
            EWI_TRY(add_binding(sheet, &uses[at], error));
    }
    for (int32_t at = 0; at < count; at++) {
        ew_use *bound = &sheet->bindings[at].use;
        if (count != sheet->num_bindings || !same_use(bound, &uses[at]))
            return EWI_FAIL(error, EW_INVALID, "its columns differ from the type's first table's");
        bound->column = uses[at].column;
        bound->decimal_comma = uses[at].decimal_comma;
    }
    /* Only a guess, so a failure means nothing yet. */
    for (int32_t at = 0; at < sheet->num_builders; at++)
        ewi_array_reserve(&sheet->builders[at].values, sheet->rows + table->options.expected_rows,
                          NULL);
    return EW_OK;
}

static ew_status intern(ewi_builder *builder, ewi_id spelling, int64_t row, ew_error *error) {
    int32_t code = -1;
    if (!ewi_id_missing(spelling))
        EWI_TRY(ewi_dictionary_add(&builder->spellings, spelling, &code, error));
    ((int64_t *)builder->values.data)[row] = code;
    return EW_OK;
}

/* Turns the first `rows` of identifiers that were all numbers into codes. */
static ew_status intern_numbers(ewi_builder *builder, int64_t rows, ew_error *error) {
    if (ewi_present(&builder->spellings.slots)) return EW_OK;
    EWI_TRY(ewi_dictionary_create(&builder->spellings, error));
    for (int64_t row = 0; row < rows; row++)
        EWI_TRY(
            intern(builder, (ewi_id){NULL, ((int64_t *)builder->values.data)[row]}, row, error));
    return EW_OK;
}

static bool is_split(ewi_id text) {
    bool known = false;
    for (size_t split = 0; split < EWI_COUNT_OF(splits) && !known; split++)
        known = ewi_is_one_of(text, splits[split].spellings);
    return known || ewi_spells_missing(text);
}

static ewi_id with_decimal_point(ewi_id text, char room[EWI_SPELLING_SIZE]) {
    double real;
    if (!text.text || text.value > EWI_SPELLING_SIZE || !ewi_parse_real(text, ',', &real))
        return text;
    for (int64_t at = 0; at < text.value; at++)
        room[at] = (char)(text.text[at] == ',' ? '.' : text.text[at]);
    return (ewi_id){room, text.value};
}

/* Stores one cell of any role but a feature's at row `to` of its column. */
static ew_status store_cell(ewi_builder *builder, const ew_use *use, const ewi_rows *rows,
                            int64_t row, int64_t to, ew_error *error) {
    char room[EWI_SPELLING_SIZE];
    ewi_cells cells = ewi_cells_of(rows, use->column);
    ewi_cell cell = ewi_cell_at(cells, row, room);
    int64_t *numbers = builder->values.data;
    if (use->role == EW_ROLE_TIME && cell.kind == EWI_TIME) {
        numbers[to] = cell.number;
        return EW_OK;
    }
    ewi_id value = ewi_cell_spelled(cell, room);
    switch (use->role) {
    case EW_ROLE_TIME:
        value = ewi_id_spelled(value, room);
        if (ewi_parse_time(value, rows->table->options.date_format, &numbers[to])) return EW_OK;
        numbers[to] = INT64_MIN;
        return ewi_spells_missing(value) ? EW_OK : ewi_refuse_cell(cells, row, "a time", error);
    case EW_ROLE_MASK: {
        value = ewi_id_spelled(value, room);
        bool set = ((bool *)builder->values.data)[to] = ewi_is_one_of(value, "true 1 1.0 t yes y");
        if (set || ewi_is_one_of(value, "false 0 0.0 f no n") || ewi_spells_missing(value))
            return EW_OK;
        return ewi_refuse_cell(cells, row, "true or false", error);
    }
    case EW_ROLE_IDENTIFIER:
        if (!ewi_present(&builder->spellings.slots) && ewi_id_number(value, &numbers[to]))
            return EW_OK;
        EWI_TRY(intern_numbers(builder, to, error));
        return intern(builder, value, to, error);
    case EW_ROLE_SPLIT: {
        int64_t known = ewi_dictionary_count(&builder->spellings);
        EWI_TRY(intern(builder, value, to, error));
        if (numbers[to] < known || is_split(ewi_trimmed(ewi_id_spelled(value, room)))) return EW_OK;
        return ewi_refuse_cell(cells, row, "train, val, test or empty", error);
    }
    default:
        return intern(builder, use->decimal_comma ? with_decimal_point(value, room) : value, to,
                      error);
    }
}

ew_status ewi_sheet_append(ewi_sheet *sheet, const ewi_rows *rows, ew_fill fill, int threads,
                           ew_error *error) {
    for (int32_t at = 0; at < sheet->num_builders; at++) {
        ewi_builder *builder = &sheet->builders[at];
        EWI_TRY(ewi_array_reserve(&builder->values, sheet->rows + rows->count, error));
        builder->values.shape[0] += rows->count;
        if (builder->role == EW_ROLE_FEATURE)
            EWI_TRY(ewi_features_write(sheet, at, rows, fill, threads, error));
    }
    for (int32_t at = 0; at < sheet->num_bindings; at++) {
        const ewi_binding *binding = &sheet->bindings[at];
        for (int64_t row = 0; binding->use.role > EW_ROLE_FEATURE && row < rows->count; row++)
            EWI_TRY(ewi_in_row(store_cell(&sheet->builders[binding->builder], &binding->use, rows,
                                          row, sheet->rows + row, error),
                               rows, row, error));
    }
    sheet->rows += rows->count;
    return EW_OK;
}

static ew_status pad(ewi_builder *builder, int64_t rows, ew_error *error) {
    ew_array *values = &builder->values;
    int64_t had = values->shape[0];
    if (had == rows) return EW_OK;
    if (builder->role == EW_ROLE_IDENTIFIER) EWI_TRY(intern_numbers(builder, had, error));
    EWI_TRY(ewi_array_reserve(values, rows, error));
    size_t used = ew_array_bytes(values);
    values->shape[0] = rows;
    /* All ones are the code -1, and a NaN. */
    memset((char *)values->data + used, builder->role == EW_ROLE_MASK ? 0 : -1,
           ew_array_bytes(values) - used);
    for (int64_t row = had; builder->role == EW_ROLE_TIME && row < rows; row++)
        ((int64_t *)values->data)[row] = INT64_MIN;
    builder->has_gaps = true;
    return EW_OK;
}

static ew_status add_masks(const ew_column *split, ew_columns *columns, ew_error *error) {
    const int64_t *codes = split->values.data;
    int64_t rows = split->values.shape[0], spellings = ew_strings_count(&split->strings);
    EWI_MEMORY bool *chosen = ewi_calloc((size_t)spellings + 1, sizeof *chosen, error);
    if (!chosen) return EW_NO_MEMORY;
    for (size_t at = 0; at < EWI_COUNT_OF(splits); at++) {
        EWI_SCOPED_ARRAY(mask);
        EWI_TRY(ewi_vector_create(EW_BOOL, rows, &mask, error));
        for (int64_t code = 0; code < spellings; code++)
            chosen[code + 1] = ewi_is_one_of(ewi_trimmed(ewi_string_at(&split->strings, code)),
                                             splits[at].spellings);
        for (int64_t row = 0; row < rows; row++)
            ((bool *)mask.data)[row] = chosen[codes[row] + 1];
        EWI_TRY(ew_columns_set(columns, &(ew_column){splits[at].mask, EW_NUMBERS, mask}, error));
    }
    return EW_OK;
}

static ew_status finish_column(ewi_builder *builder, ew_columns *columns, ew_error *error) {
    ew_column column = {builder->name, builder->role == EW_ROLE_TIME ? EW_TIME : EW_NUMBERS,
                        builder->values, builder->parts};
    if (ewi_present(&builder->spellings.slots)) {
        EWI_TRY(ewi_dictionary_spell(&builder->spellings, error));
        column.kind = EW_TEXT;
        column.strings = builder->spellings.text;
    }
    if (builder->role == EW_ROLE_LABEL)
        return ew_column_to_label(&column, column.name, columns, error);
    EWI_TRY(ew_columns_set(columns, &column, error));
    return builder->role == EW_ROLE_SPLIT ? add_masks(&column, columns, error) : EW_OK;
}

ew_status ewi_sheet_finish(ewi_sheet *sheet, int64_t rows, const char *owner,
                           const ew_import_options *options, ew_columns *columns, ew_error *error) {
    for (int32_t at = 0; at < sheet->num_builders; at++) {
        ewi_builder *builder = &sheet->builders[at];
        EWI_TRY(pad(builder, rows, error));
        if (builder->role == EW_ROLE_FEATURE && builder->has_gaps)
            EWI_TRY(ewi_features_fill(builder, owner, options, error));
        int32_t expected = columns->count + 1;
        if (builder->role == EW_ROLE_SPLIT) expected += EWI_COUNT_OF(splits);
        EWI_TRY(finish_column(builder, columns, error));
        if (columns->count != expected)
            return EWI_FAIL(error, EW_INVALID, "%s has both a split and masks of its own", owner);
    }
    return EW_OK;
}

void ewi_sheet_release(ewi_sheet *sheet) {
    for (int32_t at = 0; at < sheet->num_bindings; at++)
        free((char *)sheet->bindings[at].use.name);
    for (int32_t at = 0; at < sheet->num_builders; at++) {
        ewi_builder *builder = &sheet->builders[at];
        free(builder->name);
        ew_array_release(&builder->values);
        ew_dictionary_release(&builder->spellings);
        ew_strings_release(&builder->parts);
    }
    free(sheet->bindings);
    free(sheet->builders);
    *sheet = (ewi_sheet){0};
}
