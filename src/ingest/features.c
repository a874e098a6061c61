/* Columns to the rows of a float32 matrix. A tile of rows is converted a few columns at a time and
 * then transposed, so that both the reading and the writing go through whole cache lines. */
#include "base/parallel.h"
#include "ingest/halves.h"
#include "ingest/sheet.h"
#include "ingest/text.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { TILE_ROWS = 512, TILE_COLUMNS = 16, VALUES_PER_PIECE = 1 << 16 };

/* The converters return false at a value that is no number. */
static bool convert_cell(ewi_cell cell, char point, float *value) {
    if (cell.kind == EWI_TEXT)
        return ewi_parse_feature(ewi_trimmed((ewi_id){cell.text, cell.number}), point, value);
    *value = cell.kind == EWI_REAL      ? (float)cell.real
             : cell.kind == EWI_MISSING ? NAN
                                        : (float)cell.number;
    return cell.kind != EWI_TIME && cell.kind != EWI_LIST;
}

#define CONVERT_IF_PLAIN(type, layout)                                                             \
    do {                                                                                           \
        const type *plain = ewi_plain_values(cells, layout, sizeof *plain);                        \
        for (int at = 0; plain && at < count; at++)                                                \
            values[at] = (float)plain[row + at];                                                   \
        if (plain) return true;                                                                    \
    } while (0)

static bool convert_numbers(ewi_cells cells, int64_t row, int count, char point,
                            float *restrict values) {
    CONVERT_IF_PLAIN(float, EWI_FLOATS);
    CONVERT_IF_PLAIN(double, EWI_FLOATS);
    CONVERT_IF_PLAIN(int64_t, EWI_SIGNED);
    CONVERT_IF_PLAIN(int32_t, EWI_SIGNED);
    ewi_id texts[TILE_ROWS];
    char room[EWI_SPELLING_SIZE];
    bool textual =
        count <= TILE_ROWS && cells.field->trim && ewi_read_texts(cells, row, count, texts);
    for (int at = 0; at < count; at++)
        if (textual ? !ewi_parse_feature(texts[at], point, &values[at])
                    : !convert_cell(ewi_cell_at(cells, row + at, room), point, &values[at]))
            return false;
    return true;
}

static bool convert_list(ewi_cells cells, int64_t row, int32_t length, float *values) {
    char room[EWI_SPELLING_SIZE];
    ewi_cell cell = ewi_cell_at(cells, row, room);
    int64_t found = cell.kind == EWI_MISSING ? 0 : cell.kind == EWI_LIST ? cell.number : -1;
    if (cell.kind == EWI_TEXT) {
        ewi_id text = {cell.text, cell.number};
        found = ewi_spells_missing(text) ? 0 : ewi_parse_list(text, values, length);
    }
    for (int32_t at = 0; found == 0 && at < length; at++)
        values[at] = NAN;
    if (cell.kind != EWI_LIST || found != length) return found == 0 || found == length;
    ewi_field item = {.type = cells.field->item};
    return convert_numbers((ewi_cells){&item, cell.items.array, cell.items.first}, 0, length, '.',
                           values);
}

static bool convert(const ewi_rows *rows, const ew_use *use, int64_t first, int count,
                    float *values, int64_t list_stride) {
    ewi_cells cells = ewi_cells_of(rows, use->column);
    if (!use->length)
        return convert_numbers(cells, first, count, use->decimal_comma ? ',' : '.', values);
    for (int at = 0; at < count; at++)
        if (!convert_list(cells, first + at, use->length, values + at * list_stride)) return false;
    return true;
}

static bool all_within(const float *values, int64_t count, float largest) {
    int32_t others = 0;
    for (int64_t at = 0; at < count; at++)
        others |= !(fabsf(values[at]) <= largest);
    return !others;
}

static bool all_finite(const float *values, int64_t count) {
    return all_within(values, count, FLT_MAX);
}

static bool any_overflows(const float *values, int64_t count, float largest) {
    int32_t found = 0;
    for (int64_t at = 0; largest < FLT_MAX && at < count; at++)
        found |= (fabsf(values[at]) > largest) & (fabsf(values[at]) <= FLT_MAX);
    return found;
}

typedef struct {
    const ewi_sheet *sheet;
    int32_t builder;
    const ewi_rows *rows;
    float *matrix; /* at the first of the rows */
    int64_t width;
    float largest; /* that the matrix can store */
    bool refuse_gaps;
    atomic_bool has_gaps;
    _Atomic int64_t first_bad_tile;
} conversion;

typedef struct {
    float values[TILE_COLUMNS][TILE_ROWS + TILE_COLUMNS]; /* padded against cache conflicts */
    int columns;
    int64_t first_element;
} tile;

static void flush_tile(tile *held, float *restrict out, int rows, int64_t width) {
    out += held->first_element;
    for (int row = 0; row < rows && held->columns; row++, out += width) {
        if (held->columns == TILE_COLUMNS)
            for (int column = 0; column < TILE_COLUMNS; column++)
                out[column] = held->values[column][row];
        else
            for (int column = 0; column < held->columns; column++)
                out[column] = held->values[column][row];
    }
    held->columns = 0;
}

static bool write_tile(conversion *job, int64_t first, int count) {
    float *out = job->matrix + first * job->width;
    tile held;
    held.columns = 0;
    held.first_element = 0;
    for (int32_t at = 0; at < job->sheet->num_bindings; at++) {
        const ewi_binding *binding = &job->sheet->bindings[at];
        if (binding->builder != job->builder) continue;
        bool list = binding->use.length;
        if (list || held.columns == TILE_COLUMNS) flush_tile(&held, out, count, job->width);
        if (held.columns == 0) held.first_element = binding->element;
        float *to = list ? out + binding->element : held.values[held.columns++];
        if (!convert(job->rows, &binding->use, first, count, to, job->width)) return false;
    }
    flush_tile(&held, out, count, job->width);
    if (all_within(out, count * job->width, job->largest)) return true;
    if (any_overflows(out, count * job->width, job->largest)) return false;
    job->has_gaps = true;
    return !job->refuse_gaps;
}

static void write_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    conversion *job = context;
    for (; begin < end; begin += TILE_ROWS)
        if (!write_tile(job, begin, (int)ewi_min(end - begin, TILE_ROWS)))
            ewi_atomic_lower(&job->first_bad_tile, begin);
}

static ew_status check_row(const conversion *job, int64_t row, ew_error *error) {
    for (int32_t at = 0; at < job->sheet->num_bindings; at++) {
        const ewi_binding *binding = &job->sheet->bindings[at];
        const ew_use *use = &binding->use;
        if (binding->builder != job->builder) continue;
        float *values = job->matrix + row * job->width + binding->element;
        char expected[128] = "a number";
        if (use->length)
            (void)snprintf(expected, sizeof expected, "a list of %d numbers like the first",
                           use->length);
        if (convert(job->rows, use, row, 1, values, 0)) {
            int64_t length = ewi_max(use->length, 1);
            if (any_overflows(values, length, job->largest))
                (void)snprintf(expected, sizeof expected, "within the range of %s",
                               ew_dtype_name(ewi_dtype_of(use->precision)));
            else if (job->refuse_gaps && !all_finite(values, length))
                (void)snprintf(expected, sizeof expected, "finite, and filling is turned off");
            else
                continue;
        }
        return ewi_refuse_cell(ewi_cells_of(job->rows, use->column), row, expected, error);
    }
    return EW_OK;
}

ew_status ewi_features_write(ewi_sheet *sheet, int32_t builder, const ewi_rows *rows, ew_fill fill,
                             int threads, ew_error *error) {
    ewi_builder *matrix = &sheet->builders[builder];
    const ew_array *tail = &matrix->values.tail;
    int64_t width = tail->shape[1];
    conversion job = {sheet,
                      builder,
                      rows,
                      (float *)tail->data + (tail->shape[0] - rows->count) * width,
                      width,
                      ewi_largest_storable(matrix->precision),
                      fill == EW_FILL_FAIL,
                      false,
                      rows->count};
    int64_t grain = ewi_round_up(ewi_ceil_div(VALUES_PER_PIECE, width), TILE_ROWS);
    ewi_parallel_for(threads, rows->count, grain, write_range, &job);
    matrix->has_gaps |= job.has_gaps;
    for (int64_t row = job.first_bad_tile; row < rows->count; row++)
        EWI_TRY(ewi_in_row(check_row(&job, row, error), rows, row, error));
    return EW_OK;
}

typedef struct {
    double sum;
    int64_t gaps;
    float filler;
} element_tally;

static void report_gaps(const ew_column *matrix, const element_tally *tallies, const char *owner,
                        const ew_import_options *options) {
    int64_t width = matrix->values.shape[1];
    for (int64_t first = 0, end = 0; first < width; first = end) {
        ewi_id name = ewi_string_at(&matrix->strings, first);
        int64_t gaps = 0;
        for (; end < width && ewi_same_id(name, ewi_string_at(&matrix->strings, end)); end++)
            gaps += tallies[end].gaps;
        char rule[64] = "0";
        if (options->fill == EW_FILL_MEAN)
            (void)snprintf(rule, sizeof rule,
                           end - first > 1 ? "each element's mean" : "the mean, %g",
                           tallies[first].filler);
        if (gaps)
            ewi_note(options,
                     "%s, column '%.*s': filled %" PRId64 " missing or infinite value%s with %s",
                     owner, EWI_SHOWN(name), gaps, gaps == 1 ? "" : "s", rule);
    }
}

static ew_status tally_elements(const ew_array *matrix, element_tally *tallies, ew_error *error) {
    int64_t width = matrix->shape[1];
    EWI_PASS(pass, matrix, NULL);
    while (ewi_pass_next(&pass, error))
        for (const float *row = pass.in.data, *end = row + pass.count * width; row < end;
             row += width)
            for (int64_t at = 0; at < width; at++) {
                tallies[at].sum += isfinite(row[at]) ? row[at] : 0;
                tallies[at].gaps += !isfinite(row[at]);
            }
    return pass.status;
}

ew_status ewi_features_fill(const ew_column *matrix, const char *owner,
                            const ew_import_options *options, ew_error *error) {
    if (options->fill == EW_FILL_FAIL)
        return EWI_FAIL(error, EW_INVALID,
                        "%s: added nodes have no features, and filling is turned off", owner);
    int64_t rows = matrix->values.shape[0], width = matrix->values.shape[1];
    EWI_MEMORY element_tally *tallies = ewi_calloc((size_t)width, sizeof *tallies, error);
    if (!tallies) return EW_NO_MEMORY;
    EWI_TRY(tally_elements(&matrix->values, tallies, error));
    for (int64_t at = 0; at < width && options->fill == EW_FILL_MEAN; at++)
        tallies[at].filler = (float)(tallies[at].sum / (double)ewi_max(rows - tallies[at].gaps, 1));
    EWI_PASS(pass, &matrix->values, &matrix->values);
    while (ewi_pass_next(&pass, error))
        for (float *row = pass.out.data, *end = row + pass.count * width; row < end; row += width)
            for (int64_t at = 0; at < width; at++)
                row[at] = isfinite(row[at]) ? row[at] : tallies[at].filler;
    EWI_TRY(pass.status);
    report_gaps(matrix, tallies, owner, options);
    return EW_OK;
}
