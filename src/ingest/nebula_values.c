#include "ingest/nebula_values.h"

#include <float.h>
#include <math.h>

/* The union's field ids. */
enum { NULL_VALUE = 1, BOOL, INTEGER, REAL, STRING, DATE, TIME, DATETIME };

enum { MICROSECONDS = 1000000, SECONDS_IN_DAY = 86400, DAYS_IN_400_YEARS = 146097 };

static const char *const value_names[] = {
    NULL,     "NULL",   "a bool",     "an integer", "a real number", "a string",
    "a date", "a time", "a datetime", "a vertex",   "an edge",       "a path",
    "a list", "a map",  "a set",      "a data set", "a geography",   "a duration",
};

static const char *const null_names[] = {
    "NULL",         "NaN",          "BAD_DATA",    "BAD_TYPE",
    "ERR_OVERFLOW", "UNKNOWN_PROP", "DIV_BY_ZERO", "OUT_OF_RANGE",
};

static const struct {
    const char *name, *format;
    int bits;
    unsigned made_from; /* a bit for each field id */
} column_types[EW_NEBULA_TYPE_COUNT] = {
    [EW_NEBULA_BOOL] = {"bool", "b", 1, 1 << BOOL},
    [EW_NEBULA_INT8] = {"int8", "c", 8, 1 << INTEGER},
    [EW_NEBULA_INT16] = {"int16", "s", 16, 1 << INTEGER},
    [EW_NEBULA_INT32] = {"int32", "i", 32, 1 << INTEGER},
    [EW_NEBULA_INT64] = {"int64", "l", 64, 1 << INTEGER},
    [EW_NEBULA_FLOAT32] = {"float32", "f", 32, 1 << REAL},
    [EW_NEBULA_FLOAT64] = {"float64", "g", 64, 1 << REAL},
    [EW_NEBULA_UTF8] = {"text", "u", 32, 1 << STRING},
    [EW_NEBULA_DATE32] = {"date", "tdD", 32, 1 << DATE},
    [EW_NEBULA_TIMESTAMP] = {"timestamp", "tsu:", 64, 1 << INTEGER | 1 << DATETIME},
};

typedef struct {
    ewi_arrow_column *column;
    ew_nebula_type type;
    int64_t row;
} cell;

void ewi_nebula_declare(ewi_arrow_column *column, ew_nebula_type type) {
    column->format = column_types[type].format;
    column->bits = column_types[type].bits;
}

static ew_status put_null(cell to, int64_t kind, ew_error *error) {
    if (kind < 0 || kind >= (int64_t)EWI_COUNT_OF(null_names))
        return EWI_FAIL(error, EW_INVALID, "the server gave error value %" PRId64, kind);
    if (kind) return EWI_FAIL(error, EW_INVALID, "the server gave the error %s", null_names[kind]);
    ewi_arrow_set_null(to.column, to.row);
    return EW_OK;
}

static ew_status put_integer(cell to, int64_t value, ew_error *error) {
    void *values = to.column->values;
    switch (to.column->bits) {
    case 8:
        ((int8_t *)values)[to.row] = (int8_t)value;
        break;
    case 16:
        ((int16_t *)values)[to.row] = (int16_t)value;
        break;
    case 32:
        ((int32_t *)values)[to.row] = (int32_t)value;
        break;
    default:
        ((int64_t *)values)[to.row] = value;
        return EW_OK;
    }
    int64_t limit = INT64_C(1) << (to.column->bits - 1);
    if (value >= -limit && value < limit) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "%" PRId64 " is out of range for %s", value,
                    column_types[to.type].name);
}

static ew_status put_seconds(cell to, int64_t seconds, ew_error *error) {
    int64_t instant;
    if (__builtin_mul_overflow(seconds, MICROSECONDS, &instant))
        return EWI_FAIL(error, EW_INVALID, "%" PRId64 " is out of range for timestamp", seconds);
    return put_integer(to, instant, error);
}

static ew_status put_real(cell to, double value, ew_error *error) {
    if (to.type == EW_NEBULA_FLOAT64) {
        ((double *)to.column->values)[to.row] = value;
        return EW_OK;
    }
    if (isinf((float)value) && !isinf(value))
        return EWI_FAIL(error, EW_INVALID, "%g is out of range for float32", value);
    ((float *)to.column->values)[to.row] = (float)value;
    return EW_OK;
}

static ew_status put_text(cell to, ewi_thrift_binary text, ew_error *error) {
    if (!ewi_is_utf8(text.bytes, text.size))
        return EWI_FAIL(error, EW_INVALID, "the string is not UTF-8");
    return ewi_arrow_set_text(to.column, to.row, text.bytes, text.size, error);
}

/* Days from 1970 to the first of a month from 1 to 13. Years start in March here, which puts leap
 * days last, and are moved by whole cycles so that none is negative. */
static int64_t first_of_month(int64_t year, int64_t month) {
    enum { CYCLES = 100, FROM_YEAR_0_TO_1970 = 719468 };
    int64_t years = year + 400L * CYCLES - (month < 3), months = month < 3 ? month + 9 : month - 3;
    int64_t days = years * 365 + years / 4 - years / 100 + years / 400 + (months * 153 + 2) / 5;
    return days - (int64_t)CYCLES * DAYS_IN_400_YEARS - FROM_YEAR_0_TO_1970;
}

/* A Date has the first three fields of a DateTime. */
static ew_status read_instant(ewi_thrift *input, cell to, ew_error *error) {
    enum { YEAR = 1, MONTH, DAY, HOUR, MINUTE, SECOND, MICROSECOND, PARTS };
    static const struct {
        const char *name;
        int type, least, most;
    } declared[PARTS] = {
        [YEAR] = {"year", EWI_THRIFT_I16, INT16_MIN, INT16_MAX},
        [MONTH] = {"month", EWI_THRIFT_BYTE, 1, 12},
        [DAY] = {"day", EWI_THRIFT_BYTE, 1, 31},
        [HOUR] = {"hour", EWI_THRIFT_BYTE, 0, 23},
        [MINUTE] = {"minute", EWI_THRIFT_BYTE, 0, 59},
        [SECOND] = {"second", EWI_THRIFT_BYTE, 0, 59},
        [MICROSECOND] = {"microsecond", EWI_THRIFT_I32, 0, MICROSECONDS - 1},
    };
    int last = to.type == EW_NEBULA_DATE32 ? DAY : MICROSECOND;
    int64_t parts[PARTS] = {0};
    for (ewi_thrift_field field = {0}; ewi_thrift_next(input, &field);) {
        if (field.id < YEAR || field.id > last)
            ewi_thrift_skip(input, field.type);
        else if (ewi_thrift_expect(input, field.type, declared[field.id].type))
            parts[field.id] =
                field.type == EWI_THRIFT_BYTE ? ewi_thrift_byte(input) : ewi_thrift_integer(input);
    }
    for (int part = YEAR; part < PARTS; part++)
        if (parts[part] < declared[part].least || parts[part] > declared[part].most)
            return EWI_FAIL(error, EW_INVALID, "there is no %s %" PRId64, declared[part].name,
                            parts[part]);
    int64_t days = first_of_month(parts[YEAR], parts[MONTH]) + parts[DAY] - 1;
    if (days >= first_of_month(parts[YEAR], parts[MONTH] + 1))
        return EWI_FAIL(error, EW_INVALID, "there is no day %" PRId64 "-%02" PRId64 "-%" PRId64,
                        parts[YEAR], parts[MONTH], parts[DAY]);
    if (last == DAY) return put_integer(to, days, error);
    int64_t seconds =
        days * SECONDS_IN_DAY + (parts[HOUR] * 60 + parts[MINUTE]) * 60 + parts[SECOND];
    return put_integer(to, seconds * MICROSECONDS + parts[MICROSECOND], error);
}

static ew_status read_member(ewi_thrift *input, ewi_thrift_field member, cell to, ew_error *error) {
    if (member.id < NULL_VALUE || member.id >= (int)EWI_COUNT_OF(value_names))
        return EWI_FAIL(error, EW_INVALID, "the value is of the unknown kind %d", member.id);
    if (member.id != NULL_VALUE && !(column_types[to.type].made_from >> member.id & 1))
        return EWI_FAIL(error, EW_INVALID, "expected %s, but found %s", column_types[to.type].name,
                        value_names[member.id]);
    switch (member.id) {
    case NULL_VALUE:
        ewi_thrift_expect(input, member.type, EWI_THRIFT_I32);
        return put_null(to, ewi_thrift_integer(input), error);
    case BOOL:
        if (member.type == EWI_THRIFT_TRUE)
            ((uint8_t *)to.column->values)[to.row / 8] |= (uint8_t)(1 << to.row % 8);
        else
            ewi_thrift_expect(input, member.type, EWI_THRIFT_FALSE);
        return EW_OK;
    case INTEGER: {
        ewi_thrift_expect(input, member.type, EWI_THRIFT_I64);
        int64_t value = ewi_thrift_integer(input);
        return to.type == EW_NEBULA_TIMESTAMP ? put_seconds(to, value, error)
                                              : put_integer(to, value, error);
    }
    case REAL:
        ewi_thrift_expect(input, member.type, EWI_THRIFT_DOUBLE);
        return put_real(to, ewi_thrift_double(input), error);
    case STRING:
        ewi_thrift_expect(input, member.type, EWI_THRIFT_BINARY);
        return put_text(to, ewi_thrift_read_binary(input), error);
    default:
        ewi_thrift_expect(input, member.type, EWI_THRIFT_STRUCT);
        return read_instant(input, to, error);
    }
}

static ew_status read_value(ewi_thrift *input, cell to, bool *has_empty, ew_error *error) {
    ewi_thrift_field member = {0};
    if (to.type == EW_NEBULA_SKIP) {
        ewi_thrift_skip(input, EWI_THRIFT_STRUCT);
    } else if (ewi_thrift_next(input, &member)) {
        EWI_TRY(read_member(input, member, to, error));
        if (ewi_thrift_next(input, &member)) ewi_thrift_fail(input, "has two values in one cell");
    } else {
        *has_empty = true;
        ewi_arrow_set_null(to.column, to.row);
    }
    return EW_OK;
}

/* Features are mostly runs of real numbers, each of which is the same ten bytes around its value.
 * Reads such a run from a column on, and returns the column at which it ends. */
static int64_t read_reals(ewi_thrift *input, const uint8_t *types, const ewi_arrow_batch *batch,
                          int64_t row, int64_t at) {
    enum { HEADER = REAL << 4 | EWI_THRIFT_DOUBLE, BYTES = 1 + sizeof(double) + 1 };
    const ewi_arrow_column *columns = batch->columns;
    const uint8_t *next = input->at;
    bool swaps = input->swaps_doubles;
    int64_t end = ewi_min(batch->num_columns, at + (input->end - next) / BYTES);
    for (; at < end && next[0] == HEADER && next[BYTES - 1] == EWI_THRIFT_STOP; at++) {
        double value = ewi_thrift_double_unchecked(next + 1, swaps);
        if (types[at] == EW_NEBULA_FLOAT64)
            ((double *)columns[at].values)[row] = value;
        else if (types[at] == EW_NEBULA_FLOAT32 && fabs(value) <= FLT_MAX)
            ((float *)columns[at].values)[row] = (float)value;
        else
            break;
        next += BYTES;
    }
    input->at = next;
    return at;
}

ew_status ewi_nebula_read_values(ewi_thrift *input, const uint8_t *types, ewi_arrow_batch *batch,
                                 int64_t row, bool *has_empty, ew_error *error) {
    for (int64_t at = 0; at < batch->num_columns; at++) {
        if (types[at] == EW_NEBULA_FLOAT32 || types[at] == EW_NEBULA_FLOAT64)
            at = read_reals(input, types, batch, row, at);
        if (at == batch->num_columns) break;
        ewi_arrow_column *column = &batch->columns[at];
        ew_status status = read_value(input, (cell){column, types[at], row}, has_empty, error);
        if (status != EW_OK)
            return ewi_in_context(status, error, "column '%.*s' in row %" PRId64 " of the reply",
                                  (int)ewi_min(column->name_size, 200),
                                  column->name ? (const char *)column->name : "", row);
    }
    return EW_OK;
}
