#include "ingest/cells.h"

#include "base/half.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { VIEW_SIZE = 16, VIEW_INLINE_BYTES = 12 };

#define SECOND INT64_C(1000000000)

/* A format that ends in a colon has parameters after it. */
static const struct {
    const char *format;
    ewi_type type;
} formats[] = {
    {"n", {EWI_NULLS}},
    {"b", {EWI_BITS}},
    {"c", {EWI_SIGNED, 1}},
    {"s", {EWI_SIGNED, 2}},
    {"i", {EWI_SIGNED, 4}},
    {"l", {EWI_SIGNED, 8}},
    {"C", {EWI_UNSIGNED, 1}},
    {"S", {EWI_UNSIGNED, 2}},
    {"I", {EWI_UNSIGNED, 4}},
    {"L", {EWI_UNSIGNED, 8}},
    {"e", {EWI_FLOATS, 2}},
    {"f", {EWI_FLOATS, 4}},
    {"g", {EWI_FLOATS, 8}},
    {"d:", {EWI_DECIMALS, 16}},
    {"u", {EWI_STRINGS, 4}},
    {"U", {EWI_STRINGS, 8}},
    {"vu", {EWI_STRING_VIEWS}},
    {"tdD", {EWI_INSTANTS, 4, 86400 * SECOND}},
    {"tdm", {EWI_INSTANTS, 8, SECOND / 1000}},
    {"tss:", {EWI_INSTANTS, 8, SECOND}},
    {"tsm:", {EWI_INSTANTS, 8, SECOND / 1000}},
    {"tsu:", {EWI_INSTANTS, 8, 1000}},
    {"tsn:", {EWI_INSTANTS, 8, 1}},
    {"tDs", {EWI_DURATIONS, 8, SECOND}},
    {"tDm", {EWI_DURATIONS, 8, SECOND / 1000}},
    {"tDu", {EWI_DURATIONS, 8, 1000}},
    {"tDn", {EWI_DURATIONS, 8, 1}},
    {"+l", {EWI_LISTS, 4}},
    {"+L", {EWI_LISTS, 8}},
    {"+w:", {EWI_FIXED_LISTS}},
};

/* From "precision,scale" or "precision,scale,bits". */
static ewi_type decimal_type(const char *parameters) {
    char *rest = strchr(parameters, ',');
    if (!rest) return (ewi_type){EWI_UNREADABLE};
    int64_t scale = strtol(rest + 1, &rest, 10), bits = *rest ? strtol(rest + 1, NULL, 10) : 128;
    bool known = bits == 32 || bits == 64 || bits == 128;
    return (ewi_type){known ? EWI_DECIMALS : EWI_UNREADABLE, (int)bits / 8, scale};
}

static ewi_type type_of(const char *format) {
    for (size_t at = 0; at < EWI_COUNT_OF(formats); at++) {
        size_t size = strlen(formats[at].format);
        if (strncmp(format, formats[at].format, size) != 0) continue;
        if (format[size] && format[size - 1] != ':') continue;
        ewi_type type = formats[at].type;
        if (type.layout == EWI_FIXED_LISTS) type.scale = strtol(format + size, NULL, 10);
        return type.layout == EWI_DECIMALS ? decimal_type(format + size) : type;
    }
    return (ewi_type){EWI_UNREADABLE};
}

ewi_field ewi_field_of(const struct ArrowSchema *schema) {
    ewi_field field = {.name = schema->name ? schema->name : ""};
    if (schema->dictionary) {
        field.index = type_of(schema->format);
        schema = schema->dictionary;
    }
    if (!schema->dictionary) field.type = type_of(schema->format);
    if (field.type.layout >= EWI_LISTS) {
        const struct ArrowSchema *item = schema->children[0];
        if (!item->dictionary) field.item = type_of(item->format);
        if (!ewi_is_numeric(field.item) && field.item.layout != EWI_NULLS)
            field.type.layout = EWI_UNREADABLE;
    }
    return field;
}

EWI_INLINE bool bit_at(const void *bits, int64_t at) {
    return ((const uint8_t *)bits)[at >> 3] >> (at & 7) & 1;
}

EWI_INLINE const void *validity_of(const struct ArrowArray *array) {
    return array->null_count && array->n_buffers ? array->buffers[0] : NULL;
}

EWI_INLINE bool is_null(const struct ArrowArray *array, int64_t at) {
    return validity_of(array) && !bit_at(array->buffers[0], at);
}

static __int128_t integer_at(ewi_type type, const void *values, int64_t at) {
    bool is_signed = type.layout != EWI_UNSIGNED;
    switch (type.size) {
    case 1:
        return is_signed ? ((const int8_t *)values)[at] : ((const uint8_t *)values)[at];
    case 2:
        return is_signed ? ((const int16_t *)values)[at] : ((const uint16_t *)values)[at];
    case 4:
        return is_signed ? (int64_t)((const int32_t *)values)[at] : ((const uint32_t *)values)[at];
    case 8:
        return is_signed ? (__int128_t)((const int64_t *)values)[at]
                         : ((const uint64_t *)values)[at];
    default: {
        __int128_t wide;
        memcpy(&wide, (const char *)values + at * type.size, sizeof wide);
        return wide;
    }
    }
}

static ewi_cell real_cell(double real) {
    return (ewi_cell){isnan(real) ? EWI_MISSING : EWI_REAL, .real = real};
}

static ewi_cell integer_cell(__int128_t integer, char *room) {
    if (integer == (int64_t)integer) return (ewi_cell){EWI_INTEGER, (int64_t)integer};
    char *end = room + EWI_SPELLING_SIZE, *start = end;
    for (__int128_t rest = integer; rest; rest /= 10)
        *--start = (char)('0' + abs((int)(rest % 10)));
    if (integer < 0) *--start = '-';
    return (ewi_cell){EWI_TEXT, end - start, .text = start};
}

static ewi_cell instant_cell(__int128_t nanoseconds) {
    __int128_t micros = nanoseconds / 1000 - (nanoseconds % 1000 < 0);
    return (ewi_cell){micros == (int64_t)micros ? EWI_TIME : EWI_MISSING, (int64_t)micros};
}

static bool is_no_break_space(const char *bytes) {
    return memcmp(bytes, "\xc2\xa0", 2) == 0;
}

ewi_id ewi_trim_ends(ewi_id text) {
    const char *start = text.text, *end = start + text.value;
    while (start < end) {
        if (ewi_is_space(end[-1]))
            end--;
        else if (ewi_is_space(*start))
            start++;
        else if (end - start > 1 && is_no_break_space(end - 2))
            end -= 2;
        else if (end - start > 1 && is_no_break_space(start))
            start += 2;
        else
            break;
    }
    return (ewi_id){start, end - start};
}

EWI_INLINE ewi_id text_at(ewi_type type, const struct ArrowArray *array, int64_t at) {
    if (type.layout == EWI_STRINGS) {
        int64_t begin = ewi_index_at(array->buffers[1], type.size == 8, at);
        int64_t size = ewi_index_at(array->buffers[1], type.size == 8, at + 1) - begin;
        return (ewi_id){size ? (const char *)array->buffers[2] + begin : "", size};
    }
    /* The size, then the text itself or its prefix, buffer and offset. */
    const int32_t *view = (const int32_t *)((const char *)array->buffers[1] + at * VIEW_SIZE);
    if (view[0] <= VIEW_INLINE_BYTES) return (ewi_id){(const char *)&view[1], view[0]};
    return (ewi_id){(const char *)array->buffers[2 + view[2]] + view[3], view[0]};
}

ewi_cell ewi_cell_at(ewi_cells cells, int64_t row, char room[EWI_SPELLING_SIZE]) {
    const struct ArrowArray *array = cells.array;
    ewi_type type = cells.field->type;
    int64_t at = array->offset + cells.first + row;
    if (cells.field->index.layout != EWI_UNREADABLE) {
        if (is_null(array, at)) return (ewi_cell){EWI_MISSING};
        at = (int64_t)integer_at(cells.field->index, array->buffers[1], at);
        array = array->dictionary;
        at += array->offset;
    }
    if (type.layout <= EWI_NULLS || is_null(array, at)) return (ewi_cell){EWI_MISSING};
    if (type.layout == EWI_FIXED_LISTS)
        return (ewi_cell){EWI_LIST, type.scale, .items = {array->children[0], at * type.scale}};
    const void *values = array->buffers[1];
    switch (type.layout) {
    case EWI_BITS:
        return (ewi_cell){EWI_BOOL, bit_at(values, at)};
    case EWI_FLOATS:
        if (type.size == 2) return real_cell(ewi_from_float16(((const uint16_t *)values)[at]));
        return real_cell(type.size == 4 ? ((const float *)values)[at]
                                        : ((const double *)values)[at]);
    case EWI_INSTANTS:
        return instant_cell(integer_at(type, values, at) * type.scale);
    case EWI_DURATIONS:
        return real_cell((double)(integer_at(type, values, at) * type.scale) / SECOND);
    case EWI_STRINGS:
    case EWI_STRING_VIEWS: {
        ewi_id text = text_at(type, array, at);
        if (cells.field->trim) text = ewi_trimmed(text);
        return (ewi_cell){text.value ? EWI_TEXT : EWI_MISSING, text.value, .text = text.text};
    }
    case EWI_LISTS: {
        int64_t first = ewi_index_at(values, type.size == 8, at);
        return (ewi_cell){EWI_LIST, ewi_index_at(values, type.size == 8, at + 1) - first,
                          .items = {array->children[0], first}};
    }
    default:
        if (type.scale == 0) return integer_cell(integer_at(type, values, at), room);
        return real_cell((double)integer_at(type, values, at) / pow(10, (double)type.scale));
    }
}

const void *ewi_plain_values(ewi_cells cells, ewi_layout layout, int size) {
    const ewi_field *field = cells.field;
    if (field->type.layout != layout || field->type.size != size ||
        field->index.layout != EWI_UNREADABLE || validity_of(cells.array))
        return NULL;
    return (const char *)cells.array->buffers[1] + (cells.array->offset + cells.first) * size;
}

bool ewi_read_texts(ewi_cells cells, int64_t row, int count, ewi_id *restrict texts) {
    const ewi_field field = *cells.field;
    if (!ewi_is_textual(field.type) || field.index.layout != EWI_UNREADABLE) return false;
    const struct ArrowArray array = *cells.array;
    int64_t first = array.offset + cells.first + row;
    for (int at = 0; at < count; at++) {
        ewi_id text =
            is_null(&array, first + at) ? (ewi_id){"", 0} : text_at(field.type, &array, first + at);
        texts[at] = field.trim ? ewi_trimmed(text) : text;
    }
    return true;
}

bool ewi_cell_id(ewi_cell cell, ewi_id *id) {
    /* From 2^53 on, a double may have been rounded from another integer. */
    bool whole = cell.kind == EWI_REAL && fabs(cell.real) < 0x1p53 && cell.real == floor(cell.real);
    *id = (ewi_id){"", 0};
    if (whole) *id = (ewi_id){NULL, (int64_t)cell.real};
    if (cell.kind == EWI_INTEGER) *id = (ewi_id){NULL, cell.number};
    if (cell.kind == EWI_TEXT) *id = (ewi_id){cell.text, cell.number};
    return cell.kind == EWI_MISSING || !ewi_id_missing(*id);
}

ew_status ewi_id_at(ewi_cells cells, int64_t row, char room[EWI_SPELLING_SIZE], ewi_id *id,
                    ew_error *error) {
    ewi_cell cell = ewi_cell_at(cells, row, room);
    int bits = cells.field->type.layout == EWI_FLOATS ? 8 * cells.field->type.size : 64;
    double exact_below = bits == 16 ? 0x1p11 : bits == 32 ? 0x1p24 : 0x1p53;
    bool is_rounded = cell.kind == EWI_REAL && fabs(cell.real) >= exact_below;
    if (!is_rounded && ewi_cell_id(cell, id)) return EW_OK;
    *id = (ewi_id){"", 0};
    char expected[96] = "an id: text or an exact integer";
    if (is_rounded)
        (void)snprintf(expected, sizeof expected,
                       "an id: float%d may have rounded it, so give ids as integers or text", bits);
    return ewi_refuse_cell(cells, row, expected, error);
}

static int spell_time(int64_t micros, char *room) {
    int64_t fraction = (micros % 1000000 + 1000000) % 1000000;
    time_t seconds = micros / 1000000 - (micros % 1000000 < 0);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    int size = (int)strftime(room, EWI_SPELLING_SIZE, "%Y-%m-%d %H:%M:%S", &parts);
    if (!fraction) return size;
    return size + snprintf(room + size, (size_t)(EWI_SPELLING_SIZE - size), ".%06d", (int)fraction);
}

static int spell_real(double real, char *room) {
    int size = snprintf(room, EWI_SPELLING_SIZE, "%.*g", DBL_DIG, real);
    if (strtod(room, NULL) != real)
        size = snprintf(room, EWI_SPELLING_SIZE, "%.*g", DBL_DECIMAL_DIG, real);
    char *comma = strchr(room, ','); /* the locale's */
    if (comma) *comma = '.';
    return size;
}

ewi_id ewi_cell_spelled(ewi_cell cell, char room[EWI_SPELLING_SIZE]) {
    ewi_id id;
    if (ewi_cell_id(cell, &id)) return id;
    if (cell.kind == EWI_REAL) return (ewi_id){room, spell_real(cell.real, room)};
    if (cell.kind == EWI_TIME) return (ewi_id){room, spell_time(cell.number, room)};
    const char *word = cell.kind == EWI_LIST ? "[...]" : cell.number ? "true" : "false";
    return (ewi_id){word, (int64_t)strlen(word)};
}

ew_status ewi_refuse_cell(ewi_cells cells, int64_t row, const char *expected, ew_error *error) {
    char room[EWI_SPELLING_SIZE];
    ewi_id value = ewi_id_spelled(ewi_cell_spelled(ewi_cell_at(cells, row, room), room), room);
    return EWI_FAIL(error, EW_INVALID, "column '%s' has '%.*s', which is not %s", cells.field->name,
                    EWI_SHOWN(value), expected);
}
