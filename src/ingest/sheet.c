#include "ingest/sheet.h"

#include "ingest/halves.h"
#include "ingest/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PADDED_BYTES = 1 << 20 }; /* at once */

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
        (feature && !use->matrix) || (unsigned)use->precision > EW_AS_BFLOAT16)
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
        return ew_array_create(EW_FLOAT32, 2, (int64_t[]){0, 0}, &builder->values.tail, error);
    }
    if (builder->role == EW_ROLE_LABEL || builder->role == EW_ROLE_SPLIT ||
        builder->role == EW_ROLE_TEXT)
        EWI_TRY(ewi_dictionary_create(&builder->spellings, error));
    return ewi_vector_create(builder->role == EW_ROLE_MASK ? EW_BOOL : EW_INT64, 0,
                             &builder->values.tail, error);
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
        *builder = (ewi_builder){ewi_strdup(name, error), use->role, use->precision};
        EWI_TRY(builder->name ? start_builder(builder, error) : EW_NO_MEMORY);
    } else if (!feature || builder->role != EW_ROLE_FEATURE) {
        return EWI_FAIL(error, EW_INVALID, "two columns would be named '%s'", name);
    } else if (builder->precision != use->precision) {
        return EWI_FAIL(error, EW_INVALID, "the parts of '%s' differ in precision", name);
    }
    binding->builder = place;
    binding->use.matrix = builder->name;
    binding->element = builder->values.tail.shape[1];
    ewi_id part = {use->name, (int64_t)strlen(use->name)};
    for (int64_t left = feature ? ewi_max(use->length, 1) : 0; left; left--) {
        EWI_TRY(ewi_strings_append(&builder->parts, part, error));
        builder->values.tail.shape[1]++;
    }
    return EW_OK;
}

static bool same_use(const ew_use *a, const ew_use *b) {
    return a->role == b->role && strcmp(a->name, b->name) == 0 &&
           (a->role != EW_ROLE_FEATURE || (a->length == b->length && a->precision == b->precision &&
                                           strcmp(a->matrix, b->matrix) == 0));
}

ew_status ewi_sheet_bind(ewi_sheet *sheet, const ew_table *table, const ew_use *uses, int32_t count,
                         const ew_spill *spill, ew_error *error) {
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
    for (int32_t at = 0; !spill->folder && at < sheet->num_builders; at++)
        ewi_array_reserve(&sheet->builders[at].values.tail,
                          sheet->rows + table->options.expected_rows, NULL);
    return EW_OK;
}

static ew_status intern(ewi_builder *builder, ewi_id spelling, int64_t *value, ew_error *error) {
    int32_t code = -1;
    if (!ewi_id_missing(spelling))
        EWI_TRY(ewi_dictionary_add(&builder->spellings, spelling, &code, error));
    *value = code;
    return EW_OK;
}

static ew_status intern_each(ewi_builder *builder, ew_array numbers, ew_error *error) {
    EWI_PASS(pass, &numbers, &numbers);
    while (ewi_pass_next(&pass, error))
        for (int64_t *value = pass.out.data, *end = value + pass.count; value < end; value++)
            EWI_TRY(intern(builder, (ewi_id){NULL, *value}, value, error));
    return pass.status;
}

/* Turns identifiers that were all numbers into codes, up to row `end` of the tail. */
static ew_status intern_numbers(ewi_builder *builder, int64_t end, ew_error *error) {
    if (ewi_present(&builder->spellings.slots)) return EW_OK;
    EWI_TRY(ewi_dictionary_create(&builder->spellings, error));
    EWI_TRY(intern_each(builder, builder->values.head, error));
    return intern_each(builder, ewi_rows_view(&builder->values.tail, 0, end), error);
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

/* Stores one cell of any role but a feature's at row `to` of its column's tail. */
static ew_status store_cell(ewi_builder *builder, const ew_use *use, const ewi_rows *rows,
                            int64_t row, int64_t to, ew_error *error) {
    char room[EWI_SPELLING_SIZE];
    ewi_cells cells = ewi_cells_of(rows, use->column);
    ewi_cell cell = ewi_cell_at(cells, row, room);
    int64_t *numbers = builder->values.tail.data;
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
        bool set = ((bool *)builder->values.tail.data)[to] =
            ewi_is_one_of(value, "true 1 1.0 t yes y");
        if (set || ewi_is_one_of(value, "false 0 0.0 f no n") || ewi_spells_missing(value))
            return EW_OK;
        return ewi_refuse_cell(cells, row, "true or false", error);
    }
    case EW_ROLE_IDENTIFIER:
        if (!ewi_present(&builder->spellings.slots) && ewi_id_number(value, &numbers[to]))
            return EW_OK;
        EWI_TRY(intern_numbers(builder, to, error));
        return intern(builder, value, &numbers[to], error);
    case EW_ROLE_SPLIT: {
        int64_t known = ewi_dictionary_count(&builder->spellings);
        EWI_TRY(intern(builder, value, &numbers[to], error));
        if (numbers[to] < known || is_split(ewi_trimmed(ewi_id_spelled(value, room)))) return EW_OK;
        return ewi_refuse_cell(cells, row, "train, val, test or empty", error);
    }
    default:
        return intern(builder, use->decimal_comma ? with_decimal_point(value, room) : value,
                      &numbers[to], error);
    }
}

ew_status ewi_sheet_append(ewi_sheet *sheet, const ewi_rows *rows, const ew_import_options *options,
                           int threads, ew_error *error) {
    for (int32_t at = 0; at < sheet->num_builders; at++) {
        ew_array *tail = &sheet->builders[at].values.tail;
        EWI_TRY(ewi_array_resize(tail, tail->shape[0] + rows->count, error));
        if (sheet->builders[at].role == EW_ROLE_FEATURE)
            EWI_TRY(ewi_features_write(sheet, at, rows, options->fill, threads, error));
    }
    for (int32_t at = 0; at < sheet->num_bindings; at++) {
        const ewi_binding *binding = &sheet->bindings[at];
        if (binding->use.role <= EW_ROLE_FEATURE) continue;
        ewi_builder *builder = &sheet->builders[binding->builder];
        int64_t first = builder->values.tail.shape[0] - rows->count;
        for (int64_t row = 0; row < rows->count; row++)
            EWI_TRY(ewi_in_row(store_cell(builder, &binding->use, rows, row, first + row, error),
                               rows, row, error));
    }
    sheet->rows += rows->count;
    for (int32_t at = 0; at < sheet->num_builders; at++)
        EWI_TRY(ewi_spool_flush(&sheet->builders[at].values, &options->spill, error));
    return EW_OK;
}

int64_t ewi_sheet_row_bytes(const ewi_sheet *sheet) {
    int64_t bytes = 0;
    for (int32_t at = 0; at < sheet->num_builders; at++)
        bytes += ewi_row_bytes(&sheet->builders[at].values.tail);
    return bytes;
}

int64_t ewi_sheet_text_bytes(const ewi_sheet *sheet) {
    int64_t bytes = 0;
    for (int32_t at = 0; at < sheet->num_builders; at++)
        bytes += ewi_dictionary_bytes(&sheet->builders[at].spellings);
    return bytes;
}

static ew_status add_missing(ewi_builder *builder, int64_t count, ew_error *error) {
    ew_array *tail = &builder->values.tail;
    int64_t had = tail->shape[0];
    if (builder->role == EW_ROLE_IDENTIFIER) EWI_TRY(intern_numbers(builder, had, error));
    EWI_TRY(ewi_array_resize(tail, had + count, error));
    ew_array added = ewi_rows_view(tail, had, count);
    /* All ones are the code -1, and a NaN. */
    memset(added.data, builder->role == EW_ROLE_MASK ? 0 : -1, ew_array_bytes(&added));
    for (int64_t row = 0; builder->role == EW_ROLE_TIME && row < count; row++)
        ((int64_t *)added.data)[row] = INT64_MIN;
    builder->has_gaps = true;
    return EW_OK;
}

static ew_status pad(ewi_builder *builder, int64_t rows, const ew_spill *spill, ew_error *error) {
    int64_t step = spill->folder ? PADDED_BYTES / ewi_row_bytes(&builder->values.tail) + 1 : rows;
    for (int64_t had = ewi_spool_rows(&builder->values); had < rows; had += step) {
        EWI_TRY(add_missing(builder, ewi_min(step, rows - had), error));
        EWI_TRY(ewi_spool_flush(&builder->values, spill, error));
    }
    return EW_OK;
}

static ew_status add_masks(const ew_column *split, const ew_spill *spill, ew_columns *columns,
                           ew_error *error) {
    int64_t spellings = ew_strings_count(&split->strings);
    EWI_MEMORY bool *chosen = ewi_calloc((size_t)spellings + 1, sizeof *chosen, error);
    if (!chosen) return EW_NO_MEMORY;
    for (size_t at = 0; at < EWI_COUNT_OF(splits); at++) {
        EWI_SCOPED_ARRAY(mask);
        EWI_TRY(ewi_spillable_vector(spill, EW_BOOL, split->values.shape[0], &mask, error));
        for (int64_t code = 0; code < spellings; code++)
            chosen[code + 1] = ewi_is_one_of(ewi_trimmed(ewi_string_at(&split->strings, code)),
                                             splits[at].spellings);
        EWI_PASS(pass, &split->values, &mask);
        while (ewi_pass_next(&pass, error))
            for (int64_t row = 0; row < pass.count; row++)
                ((bool *)pass.out.data)[row] = chosen[((const int64_t *)pass.in.data)[row] + 1];
        EWI_TRY(pass.status);
        EWI_TRY(ew_columns_set(columns, &(ew_column){splits[at].mask, EW_NUMBERS, mask}, error));
    }
    return EW_OK;
}

static ew_status finish_column(ewi_builder *builder, const char *owner,
                               const ew_import_options *options, ew_columns *columns,
                               ew_error *error) {
    const ew_spill *spill = &options->spill;
    EWI_SCOPED_ARRAY(values);
    EWI_TRY(ewi_spool_finish(&builder->values, &values, error));
    ew_column column = {builder->name, builder->role == EW_ROLE_TIME ? EW_TIME : EW_NUMBERS, values,
                        builder->parts};
    if (builder->role == EW_ROLE_FEATURE) {
        if (builder->has_gaps) EWI_TRY(ewi_features_fill(&column, owner, options, error));
        EWI_TRY(ewi_round_features(spill, builder->precision, &values, error));
        column.values = values;
    }
    if (ewi_present(&builder->spellings.slots)) {
        EWI_TRY(ewi_dictionary_spell(&builder->spellings, error));
        ew_array_release(&builder->spellings.slots);
        column.kind = EW_TEXT;
        column.strings = builder->spellings.text;
    }
    if (builder->role == EW_ROLE_LABEL)
        return ewi_column_to_label(&column, column.name, spill, columns, error);
    EWI_TRY(ew_columns_set(columns, &column, error));
    return builder->role == EW_ROLE_SPLIT ? add_masks(&column, spill, columns, error) : EW_OK;
}

ew_status ewi_sheet_finish(ewi_sheet *sheet, int64_t rows, const char *owner,
                           const ew_import_options *options, ew_columns *columns, ew_error *error) {
    for (int32_t at = 0; at < sheet->num_builders; at++) {
        ewi_builder *builder = &sheet->builders[at];
        EWI_TRY(pad(builder, rows, &options->spill, error));
        int32_t expected = columns->count + 1;
        if (builder->role == EW_ROLE_SPLIT) expected += EWI_COUNT_OF(splits);
        EWI_TRY(finish_column(builder, owner, options, columns, error));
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
        ewi_spool_release(&builder->values);
        ew_dictionary_release(&builder->spellings);
        ew_strings_release(&builder->parts);
    }
    free(sheet->bindings);
    free(sheet->builders);
    *sheet = (ewi_sheet){0};
}
