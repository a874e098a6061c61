/* A column to classes. All decisions are made on its distinct spellings, not on its rows. */
#include "graph/columns.h"
#include "ingest/sheet.h"
#include "ingest/text.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    ewi_id name; /* a number where the classes are */
    int64_t code;
} spelling;

typedef struct {
    ew_array codes; /* int64 per row, into `distinct`, or -1 */
    ew_dictionary distinct;
} interned;

static void release_interned(interned *values) {
    ew_array_release(&values->codes);
    ew_dictionary_release(&values->distinct);
}

/* Stored numbers are laid out as Arrow's are, so they are read the same way. */
static ewi_id value_at(const ew_column *column, int64_t row, char room[EWI_SPELLING_SIZE]) {
    const ew_array *values = &column->values;
    if (column->kind == EW_TEXT || column->kind == EW_CATEGORY) {
        int64_t code = ((const int64_t *)values->data)[row];
        return code < 0 ? (ewi_id){"", 0} : ewi_string_at(&column->strings, code);
    }
    ewi_layout layout = values->dtype >= EW_FLOAT16 ? EWI_FLOATS
                        : values->dtype >= EW_INT8  ? EWI_SIGNED
                                                    : EWI_UNSIGNED;
    ewi_field field = {.type = {layout, (int)ew_dtype_size(values->dtype)}};
    struct ArrowArray array = {.n_buffers = 2, .buffers = (const void *[]){NULL, values->data}};
    return ewi_cell_spelled(ewi_cell_at((ewi_cells){&field, &array}, row, room), room);
}

static ew_status intern_rows(const ew_column *column, const ew_spill *spill, interned *values,
                             ew_error *error) {
    EWI_TRY(ewi_spillable_vector(spill, EW_INT64, column->values.shape[0], &values->codes, error));
    EWI_TRY(ewi_dictionary_create(&values->distinct, error));
    EWI_PASS(pass, &column->values, &values->codes);
    while (ewi_pass_next(&pass, error)) {
        ew_column piece = {column->name, column->kind, pass.in, column->strings};
        for (int64_t row = 0; row < pass.count; row++) {
            char room[EWI_SPELLING_SIZE];
            ewi_id value = value_at(&piece, row, room);
            int32_t code = -1;
            if (!ewi_id_missing(value))
                EWI_TRY(ewi_dictionary_add(&values->distinct, value, &code, error));
            ((int64_t *)pass.out.data)[row] = code;
        }
    }
    EWI_TRY(pass.status);
    return ewi_dictionary_spell(&values->distinct, error);
}

/* In the order in which one overrules another. */
typedef enum { MARKER, WHOLE, FRACTIONAL, WORDS } label_kind;

static label_kind read_number(ewi_id text, int64_t *whole, double *real) {
    bool exact = ewi_id_number(text, whole);
    if (!ewi_parse_real(text, '.', real)) {
        *real = NAN;
        return ewi_spells_missing(text) ? MARKER : WORDS;
    }
    if (exact) return WHOLE;
    /* A code such as 007, or one beyond int64, would not survive as a number. */
    int64_t digits = 0;
    while (digits < text.value && text.text[digits] >= '0' && text.text[digits] <= '9')
        digits++;
    if (digits == text.value) return WORDS;
    ewi_id id;
    if (!ewi_cell_id((ewi_cell){EWI_REAL, .real = *real}, &id)) return FRACTIONAL;
    *whole = id.value;
    return WHOLE;
}

static int compare_names(const void *left, const void *right) {
    ewi_id a = ((const spelling *)left)->name, b = ((const spelling *)right)->name;
    int order = a.text ? memcmp(a.text, b.text, (size_t)ewi_min(a.value, b.value)) : 0;
    return order ? order : (a.value > b.value) - (a.value < b.value);
}

/* Writes the classes over the codes. */
static ew_status number_classes(interned *values, bool numeric, ew_strings *names,
                                ew_error *error) {
    int64_t distinct = ewi_dictionary_count(&values->distinct), count = 0;
    EWI_MEMORY spelling *sorted = ewi_calloc((size_t)distinct, sizeof *sorted, error);
    EWI_SCOPED_ARRAY(classes);
    if (!sorted) return EW_NO_MEMORY;
    EWI_TRY(ewi_vector_filled(EW_INT64, distinct + 1, -1, &classes, error));
    int64_t *class_of = (int64_t *)classes.data + 1;
    for (int64_t code = 0; code < distinct; code++) {
        ewi_id name = ewi_id_of(&values->distinct, code);
        int64_t whole = 0;
        double real;
        if (numeric && read_number(name, &whole, &real) == MARKER) continue;
        sorted[count++] = (spelling){numeric ? (ewi_id){NULL, whole} : name, code};
    }
    qsort(sorted, (size_t)count, sizeof *sorted, compare_names);
    EWI_TRY(ewi_strings_create(names, error));
    for (int64_t at = 0; at < count; at++) {
        if (at == 0 || compare_names(&sorted[at - 1], &sorted[at]))
            EWI_TRY(ewi_strings_append(names, sorted[at].name, error));
        class_of[sorted[at].code] = ew_strings_count(names) - 1;
    }
    EWI_PASS(pass, &values->codes, &values->codes);
    while (ewi_pass_next(&pass, error))
        for (int64_t *code = pass.out.data, *end = code + pass.count; code < end; code++)
            *code = class_of[*code];
    return pass.status;
}

ew_status ewi_column_to_label(const ew_column *column, const char *name, const ew_spill *spill,
                              ew_columns *columns, ew_error *error) {
    const ew_array *given = &column->values;
    EWI_TRY(ewi_column_check_shape(column, given->shape[0], error));
    if (column->kind == EW_TIME || given->dtype == EW_BFLOAT16 || ew_array_width(given) != 1)
        return EWI_FAIL(error, EW_INVALID, "a label is one number or text a row, which '%s' is not",
                        column->name);
    EWI_TRY(ewi_column_verify(column, error));
    EWI_SCOPED(release_interned) interned values = {0};
    EWI_TRY(intern_rows(column, spill, &values, error));

    int64_t distinct = ewi_dictionary_count(&values.distinct), whole;
    EWI_MEMORY double *reals = ewi_calloc((size_t)distinct, sizeof *reals, error);
    if (!reals) return EW_NO_MEMORY;
    label_kind kind = MARKER;
    for (int64_t code = 0; code < distinct && kind != WORDS; code++)
        kind = (label_kind)ewi_max(
            kind, read_number(ewi_id_of(&values.distinct, code), &whole, &reals[code]));

    if (kind != FRACTIONAL) {
        EWI_SCOPED(ew_strings_release) ew_strings names = {0};
        EWI_TRY(number_classes(&values, kind != WORDS, &names, error));
        return ew_columns_set(columns, &(ew_column){name, EW_CATEGORY, values.codes, names}, error);
    }
    EWI_SCOPED_ARRAY(targets);
    EWI_TRY(ewi_spillable_vector(spill, EW_FLOAT32, given->shape[0], &targets, error));
    EWI_PASS(pass, &values.codes, &targets);
    while (ewi_pass_next(&pass, error))
        for (int64_t row = 0; row < pass.count; row++) {
            int64_t code = ((const int64_t *)pass.in.data)[row];
            float target = code < 0 ? NAN : (float)reals[code];
            ((float *)pass.out.data)[row] = isfinite(target) ? target : NAN;
        }
    EWI_TRY(pass.status);
    return ew_columns_set(columns, &(ew_column){name, EW_NUMBERS, targets}, error);
}

ew_status ew_column_to_label(const ew_column *column, const char *name, ew_columns *columns,
                             ew_error *error) {
    return ewi_column_to_label(column, name, &(ew_spill){0}, columns, error);
}
