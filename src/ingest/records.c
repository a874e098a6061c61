#include "edgewise/records.h"

#include "base/hash.h"
#include "ingest/text.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#define HASH_SEED UINT64_C(0xDECAFCAFFE)

typedef struct {
    const ew_record_format *format;
    bool ends_attribute[UCHAR_MAX + 1];
    ewi_id *fields;
    ew_records *records;
} parser;

/* MurmurHash64A, as Austin Appleby defines it. */
static uint64_t hash_of(ewi_id text) {
    const uint64_t multiplier = UINT64_C(0xC6A4A7935BD1E995);
    enum { SHIFT = 47 };
    uint64_t hash = HASH_SEED ^ (uint64_t)text.value * multiplier;
    for (; text.value >= 8; text.text += 8, text.value -= 8) {
        uint64_t block = ewi_word_at(text.text, 8) * multiplier;
        hash = (hash ^ (block ^ block >> SHIFT) * multiplier) * multiplier;
    }
    if (text.value) hash = (hash ^ ewi_word_at(text.text, (size_t)text.value)) * multiplier;
    hash = (hash ^ hash >> SHIFT) * multiplier;
    return hash ^ hash >> SHIFT;
}

static bool parse_integer(ewi_id text, int64_t *number) {
    char copy[EWI_SPELLING_SIZE] = {0}, *end;
    if (ewi_id_number(text, number)) return true;
    if (text.value == 0 || text.value >= EWI_SPELLING_SIZE) return false;
    memcpy(copy, text.text, (size_t)text.value);
    errno = 0;
    *number = strtoll(copy, &end, 10);
    return errno == 0 && end == copy + text.value;
}

/* Writes up to `room` fields, and returns how many there are. */
static int64_t split(ewi_id text, const bool *ends_field, ewi_id *fields, int64_t room) {
    int64_t count = 0;
    for (int64_t start = 0, end = 0; start <= text.value; start = ++end, count++) {
        while (end < text.value && !ends_field[(unsigned char)text.text[end]])
            end++;
        if (count < room) fields[count] = (ewi_id){text.text + start, end - start};
    }
    return count;
}

static ew_status split_line(const parser *reader, ewi_id line, ew_error *error) {
    static const bool ends_column[UCHAR_MAX + 1] = {['\t'] = true};
    int32_t plain = reader->format->num_columns, attributes = reader->format->num_attributes;
    int32_t columns = plain + (attributes > 0);
    int64_t found = split(line, ends_column, reader->fields, columns);
    for (; found > columns && line.text[line.value - 1] == '\t'; line.value--)
        found--; /* a spreadsheet's empty cells */
    if (found != columns)
        return EWI_FAIL(error, EW_INVALID, "expected %d columns between tabs, not %" PRId64,
                        columns, found);
    found = attributes ? split(reader->fields[plain], reader->ends_attribute,
                               reader->fields + plain, attributes)
                       : 0;
    if (found == attributes) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "expected %d attributes between '%s', not %" PRId64,
                    attributes, reader->format->delimiters, found);
}

static ew_status parse_numbers(const parser *reader, int64_t row, ew_error *error) {
    const ew_records *records = reader->records;
    int64_t *integer = (int64_t *)records->integers.data + row * records->integers.shape[1];
    float *real = (float *)records->floats.data + row * records->floats.shape[1];
    for (int32_t at = 0; at < reader->format->num_columns + reader->format->num_attributes; at++) {
        int64_t kind = reader->format->kinds[at];
        ewi_id text = ewi_trimmed(reader->fields[at]);
        double value;
        if (kind > 0) {
            *integer++ = (int64_t)(hash_of(reader->fields[at]) % (uint64_t)kind);
        } else if (kind == EW_RECORD_FLOAT) {
            if (!ewi_parse_real(text, '.', &value) || !isfinite(*real++ = (float)value))
                return EWI_FAIL(error, EW_INVALID, "'%.*s' is not a finite float32",
                                EWI_SHOWN(text));
        } else if (kind != EW_RECORD_TEXT) {
            if (!parse_integer(text, integer) ||
                (kind == EW_RECORD_INT32 && *integer != (int32_t)*integer))
                return EWI_FAIL(error, EW_INVALID, "'%.*s' is not an %s", EWI_SHOWN(text),
                                kind == EW_RECORD_INT32 ? "int32" : "int64");
            integer++;
        }
    }
    return EW_OK;
}

static ew_status add_line(const parser *reader, ewi_id line, ew_error *error) {
    ew_records *records = reader->records;
    int64_t row = records->integers.shape[0];
    EWI_TRY(ewi_array_reserve(&records->integers, row + 1, error));
    EWI_TRY(ewi_array_reserve(&records->floats, row + 1, error));
    EWI_TRY(split_line(reader, line, error));
    EWI_TRY(parse_numbers(reader, row, error));
    for (int32_t at = 0; at < reader->format->num_columns + reader->format->num_attributes; at++)
        if (reader->format->kinds[at] == EW_RECORD_TEXT)
            EWI_TRY(ewi_strings_append(&records->texts, reader->fields[at], error));
    records->integers.shape[0] = records->floats.shape[0] = row + 1;
    return EW_OK;
}

static ew_status start(const ew_record_format *format, ew_records *records, ew_error *error) {
    int64_t integers = 0, floats = 0;
    for (int32_t at = 0; at < format->num_columns + format->num_attributes; at++) {
        int64_t kind = format->kinds[at];
        if (kind == 0 || kind < EW_RECORD_TEXT)
            return EWI_FAIL(error, EW_INVALID, "there is no field of kind %" PRId64, kind);
        floats += kind == EW_RECORD_FLOAT;
        integers += kind > EW_RECORD_FLOAT;
    }
    EWI_TRY(ew_array_create(EW_INT64, 2, (int64_t[]){0, integers}, &records->integers, error));
    EWI_TRY(ew_array_create(EW_FLOAT32, 2, (int64_t[]){0, floats}, &records->floats, error));
    return ewi_strings_create(&records->texts, error);
}

static ew_status parse(const char *text, int64_t size, const ew_record_format *format,
                       ew_records *records, ew_error *error) {
    if (format->num_columns < 1 || format->num_attributes < 0)
        return EWI_FAIL(error, EW_INVALID,
                        "a record needs a column, and cannot have fewer than no attributes");
    EWI_MEMORY ewi_id *fields = ewi_calloc(
        (size_t)format->num_columns + (size_t)format->num_attributes, sizeof *fields, error);
    if (!fields) return EW_NO_MEMORY;
    parser reader = {format, .fields = fields, .records = records};
    for (const char *delimiter = format->delimiters; *delimiter; delimiter++)
        reader.ends_attribute[(unsigned char)*delimiter] = true;
    EWI_TRY(start(format, records, error));
    for (int64_t begin = 0, end = 0, number = format->first_line; begin < size;
         begin = ++end, number++) {
        while (end < size && text[end] != '\n' && text[end] != '\r')
            end++;
        ewi_id line = {text + begin, end - begin};
        end += end + 1 < size && text[end] == '\r' && text[end + 1] == '\n';
        ew_status status = ewi_trimmed(line).value ? add_line(&reader, line, error) : EW_OK;
        if (status == EW_INVALID && format->skip_bad_lines)
            records->skipped++;
        else if (status != EW_OK)
            return ewi_in_context(status, error, "line %" PRId64, number);
    }
    return EW_OK;
}

ew_status ew_parse_records(const char *text, int64_t size, const ew_record_format *format,
                           ew_records *records, ew_error *error) {
    *records = (ew_records){0};
    ew_status status = parse(text, size, format, records, error);
    if (status != EW_OK) ew_records_release(records);
    return status;
}

void ew_records_release(ew_records *records) {
    if (!records) return;
    ew_array_release(&records->integers);
    ew_array_release(&records->floats);
    ew_strings_release(&records->texts);
}
