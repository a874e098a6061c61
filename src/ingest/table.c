#include "ingest/table.h"

#include "ingest/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SURVEYED_VALUES = 1000,     /* of each column, if the batches at hand have so many */
    MOST_HELD_CELLS = 32 << 20, /* while waiting for a column's first value */
    CELLS_IN_ROUND = 2 << 20,   /* of a survey by rows, which stops only after a whole round */
};

static ew_status report_stream(ew_table *table, int code, ew_error *error) {
    const char *cause = table->stream.get_last_error(&table->stream);
    return EWI_FAIL(error, EW_INVALID, "cannot read %s: %s", table->options.name,
                    cause ? cause : strerror(code));
}

static ew_status describe(ew_table *table, const ew_table_options *options, ew_error *error) {
    table->options = *options;
    table->options.date_format = NULL;
    table->options.name = ewi_strdup(options->name ? options->name : "the table", error);
    if (!table->options.name) return EW_NO_MEMORY;
    if (options->date_format &&
        !(table->options.date_format = ewi_strdup(options->date_format, error)))
        return EW_NO_MEMORY;
    int code = table->stream.get_schema(&table->stream, &table->schema);
    if (code) return report_stream(table, code, error);
    if (strcmp(table->schema.format, "+s") != 0)
        return EWI_FAIL(error, EW_INVALID, "%s is a single column, not a table",
                        table->options.name);
    table->fields = ewi_calloc((size_t)table->schema.n_children, sizeof *table->fields, error);
    if (!table->fields) return EW_NO_MEMORY;
    for (int32_t column = 0; column < ew_table_width(table); column++) {
        table->fields[column] = ewi_field_of(table->schema.children[column]);
        table->fields[column].trim = options->trim;
    }
    return EW_OK;
}

ew_status ew_table_open(struct ArrowArrayStream *stream, const ew_table_options *options,
                        ew_table **table, ew_error *error) {
    *table = NULL;
    if (!stream->release) return EWI_FAIL(error, EW_INVALID, "the stream has been read already");
    ew_table *made = ewi_calloc(1, sizeof *made, error);
    if (!made) {
        stream->release(stream);
        return EW_NO_MEMORY;
    }
    made->stream = *stream;
    stream->release = NULL;
    ew_status status = describe(made, options, error);
    if (status == EW_OK)
        *table = made;
    else
        ew_table_close(made);
    return status;
}

void ewi_batch_release(struct ArrowArray *batch) {
    if (batch->release) batch->release(batch);
}

void ew_table_close(ew_table *table) {
    if (!table) return;
    while (table->held_taken < table->held_count)
        ewi_batch_release(&table->held[table->held_taken++]);
    if (table->schema.release) table->schema.release(&table->schema);
    table->stream.release(&table->stream);
    free((char *)table->options.name);
    free((char *)table->options.date_format);
    free(table->fields);
    free(table->held);
    free(table);
}

int32_t ew_table_width(const ew_table *table) {
    return (int32_t)table->schema.n_children;
}

static ew_status read_batch(ew_table *table, struct ArrowArray *batch, ew_error *error) {
    *batch = (struct ArrowArray){0};
    int code = table->ended ? 0 : table->stream.get_next(&table->stream, batch);
    if (code) return report_stream(table, code, error);
    table->ended = !batch->release;
    if (table->ended || batch->n_children == table->schema.n_children) return EW_OK;
    ewi_batch_release(batch);
    return EWI_FAIL(error, EW_INVALID, "a batch of %s does not fit its schema",
                    table->options.name);
}

ew_status ewi_table_next(ew_table *table, struct ArrowArray *batch, ew_error *error) {
    if (table->options.survey_only)
        return EWI_FAIL(error, EW_INVALID, "%s was opened only for a survey", table->options.name);
    if (table->held_taken == table->held_count) return read_batch(table, batch, error);
    *batch = table->held[table->held_taken++];
    return EW_OK;
}

bool ewi_row_is_empty(const ewi_rows *rows, int64_t row) {
    char room[EWI_SPELLING_SIZE];
    for (int32_t column = 0; column < ew_table_width(rows->table); column++)
        if (ewi_cell_at(ewi_cells_of(rows, column), row, room).kind != EWI_MISSING) return false;
    return true;
}

/* For text that is a number with a comma: whether that could separate thousands. */
static bool may_group_thousands(ewi_id text) {
    int64_t sign = *text.text == '-' || *text.text == '+', leading = text.value - sign - 4;
    return leading >= 1 && leading <= 3 && text.text[sign + leading] == ',' &&
           text.text[sign] != '0';
}

static ew_seen classify_text(ewi_id text, const char *date_format, int64_t *list_length) {
    double real;
    int64_t number;
    if (ewi_parse_time(text, date_format, &number)) return EW_SEEN_TIME;
    if (ewi_parse_real(text, '.', &real))
        return memchr(text.text, '.', (size_t)text.value) ? EW_SEEN_REAL : EW_SEEN_INTEGER;
    if (ewi_parse_real(text, ',', &real))
        return may_group_thousands(text) ? EW_SEEN_COMMA_AMBIGUOUS : EW_SEEN_COMMA_REAL;
    if (ewi_is_one_of(text, "true false")) return EW_SEEN_BOOL;
    *list_length = ewi_parse_list(text, NULL, 0);
    return *list_length >= 0 ? EW_SEEN_LIST : EW_SEEN_TEXT;
}

static int64_t values_seen(const ew_survey *survey) {
    int64_t total = 0;
    for (int seen = 0; seen < EW_SEEN_COUNT; seen++)
        total += survey->seen[seen];
    return total;
}

static void survey_column(const ewi_rows *rows, int32_t column, ew_survey *survey) {
    static const ew_seen of_kind[] = {
        [EWI_BOOL] = EW_SEEN_BOOL, [EWI_INTEGER] = EW_SEEN_INTEGER, [EWI_REAL] = EW_SEEN_REAL,
        [EWI_TIME] = EW_SEEN_TIME, [EWI_LIST] = EW_SEEN_LIST,
    };
    int64_t wanted = SURVEYED_VALUES - values_seen(survey);
    for (int64_t row = 0; row < rows->count && wanted; row++) {
        char room[EWI_SPELLING_SIZE];
        ewi_cell cell = ewi_cell_at(ewi_cells_of(rows, column), row, room);
        ewi_id text = {cell.kind == EWI_TEXT ? cell.text : NULL, cell.number};
        if (cell.kind == EWI_MISSING || (text.text && ewi_spells_missing(text))) continue;
        int64_t length = cell.number;
        ew_seen seen = text.text ? classify_text(text, rows->table->options.date_format, &length)
                                 : of_kind[cell.kind];
        if (seen == EW_SEEN_LIST && length == 0) continue;
        if (seen == EW_SEEN_LIST && !survey->list_length) survey->list_length = length;
        if ((seen == EW_SEEN_TEXT || seen == EW_SEEN_COMMA_AMBIGUOUS) && !*survey->example)
            (void)snprintf(survey->example, sizeof survey->example, "%.*s", EWI_SHOWN(text));
        survey->seen[seen]++;
        wanted--;
    }
}

static ew_status hold_batch(ew_table *table, ew_error *error) {
    struct ArrowArray *held =
        ewi_realloc(table->held, (size_t)table->held_count + 1, sizeof *held, error);
    if (!held) return EW_NO_MEMORY;
    table->held = held;
    EWI_TRY(read_batch(table, &held[table->held_count], error));
    table->held_count += !table->ended;
    return EW_OK;
}

static bool awaits_first_value(const ew_table *table, const ew_survey *columns) {
    for (int32_t column = 0; column < ew_table_width(table); column++)
        if (!values_seen(&columns[column]) && !columns[column].numeric &&
            table->fields[column].type.layout > EWI_NULLS)
            return true;
    return false;
}

/* False if more rows would change nothing, or the survey has seen enough by the end of a round. */
static bool survey_rows(const ewi_rows *rows, bool ends_round, ew_survey *columns) {
    int64_t width = ew_table_width(rows->table), fewest = SURVEYED_VALUES;
    int64_t total = rows->rows_before + rows->first + rows->count;
    for (int32_t column = 0; column < width; column++) {
        survey_column(rows, column, &columns[column]);
        fewest = ewi_min(fewest, values_seen(&columns[column]));
    }
    if (fewest == SURVEYED_VALUES || !ends_round) return fewest < SURVEYED_VALUES;
    return total * width < MOST_HELD_CELLS &&
           (total < SURVEYED_VALUES || awaits_first_value(rows->table, columns));
}

static bool survey_batch(const ew_table *table, const struct ArrowArray *batch, int64_t rows_before,
                         ew_survey *columns) {
    ewi_rows rows = {table, batch, 0, batch->length, rows_before};
    if (!table->options.survey_by_rows) return survey_rows(&rows, true, columns);
    int64_t round = ewi_max(CELLS_IN_ROUND / ewi_max(ew_table_width(table), 1), SURVEYED_VALUES);
    for (; rows.first < batch->length; rows.first += rows.count) {
        int64_t left = round - (rows_before + rows.first) % round;
        rows.count = ewi_min(left, batch->length - rows.first);
        if (!survey_rows(&rows, rows.count == left, columns)) return false;
    }
    return true;
}

ew_status ew_table_survey(ew_table *table, ew_survey *columns, ew_error *error) {
    int32_t width = ew_table_width(table);
    for (int32_t column = 0; column < width; column++) {
        const ewi_field *field = &table->fields[column];
        columns[column] = (ew_survey){field->name, field->type.layout != EWI_UNREADABLE,
                                      ewi_is_textual(field->type), ewi_is_numeric(field->type)};
    }
    bool waiting = true;
    for (int64_t next = table->held_taken, rows = 0; waiting;) {
        if (next == table->held_count) EWI_TRY(hold_batch(table, error));
        if (next == table->held_count) break;
        const struct ArrowArray *batch = &table->held[next++];
        waiting = survey_batch(table, batch, rows, columns);
        rows += batch->length;
        if (table->options.survey_only) ewi_batch_release(&table->held[table->held_taken++]);
    }
    return EW_OK;
}
