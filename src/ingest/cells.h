/* Arrow's many layouts, seen as a few kinds of value. */
#ifndef EWI_CELLS_H
#define EWI_CELLS_H

#include "edgewise/arrow.h"
#include "graph/dictionary.h"

typedef enum {
    EWI_UNREADABLE,
    EWI_NULLS,
    EWI_BITS,
    EWI_SIGNED,
    EWI_UNSIGNED,
    EWI_FLOATS,
    EWI_DECIMALS,
    EWI_INSTANTS,
    EWI_DURATIONS,
    EWI_STRINGS,
    EWI_STRING_VIEWS,
    EWI_LISTS,
    EWI_FIXED_LISTS,
} ewi_layout;

typedef struct {
    ewi_layout layout;
    int size;      /* the bytes of a value or an offset */
    int64_t scale; /* a decimal's digits after the point, a tick's nanoseconds, a list's length */
} ewi_type;

typedef struct {
    const char *name;
    ewi_type type;
    ewi_type index; /* of a dictionary-encoded column; otherwise EWI_UNREADABLE */
    ewi_type item;  /* of a list */
    bool trim;
} ewi_field;

ewi_field ewi_field_of(const struct ArrowSchema *schema);

static inline bool ewi_is_textual(ewi_type type) {
    return type.layout == EWI_STRINGS || type.layout == EWI_STRING_VIEWS;
}

static inline bool ewi_is_numeric(ewi_type type) {
    return (type.layout >= EWI_BITS && type.layout <= EWI_DECIMALS) || type.layout == EWI_DURATIONS;
}

/* Some rows of one column of a batch, from `first`, which excludes the array's own offset. */
typedef struct {
    const ewi_field *field;
    const struct ArrowArray *array;
    int64_t first;
} ewi_cells;

typedef enum {
    EWI_MISSING,
    EWI_BOOL,
    EWI_INTEGER,
    EWI_REAL,
    EWI_TEXT, /* never empty; also an integer beyond int64 */
    EWI_TIME,
    EWI_LIST,
} ewi_kind;

typedef struct {
    ewi_kind kind;
    int64_t number; /* or microseconds, or the size of the text or list */
    union {
        double real;
        const char *text;
        struct {
            const struct ArrowArray *array;
            int64_t first;
        } items;
    };
} ewi_cell;

/* Text may lie in `room`. */
ewi_cell ewi_cell_at(ewi_cells cells, int64_t row, char room[EWI_SPELLING_SIZE]);

/* The first value, if the column is nothing but an array of that type with none missing. */
const void *ewi_plain_values(ewi_cells cells, ewi_layout layout, int size);

static inline bool ewi_is_space(char letter) {
    return (unsigned char)letter <= ' ' && (letter == ' ' || (letter >= '\t' && letter <= '\r'));
}

/* Also of no-break spaces, which come with text that was pasted from a web page. */
ewi_id ewi_trim_ends(ewi_id text);

static inline ewi_id ewi_trimmed(ewi_id text) {
    bool is_tight = !text.value || ((signed char)text.text[0] > ' ' &&
                                    (signed char)text.text[text.value - 1] > ' ');
    return is_tight ? text : ewi_trim_ends(text);
}

/* A text column's values, with size 0 for missing. False if the column is not plain text. */
bool ewi_read_texts(ewi_cells cells, int64_t row, int count, ewi_id *texts);

/* A cell as an id: a whole number or text, of size 0 if missing. False for any other cell. */
bool ewi_cell_id(ewi_cell cell, ewi_id *id);

/* The same for a column of ids, where a float that may have been rounded is none. `error` is
 * optional, and `id` is empty on failure. */
ew_status ewi_id_at(ewi_cells cells, int64_t row, char room[EWI_SPELLING_SIZE], ewi_id *id,
                    ew_error *error);

/* Any cell but a list as an id, spelling those that are none in `room`. */
ewi_id ewi_cell_spelled(ewi_cell cell, char room[EWI_SPELLING_SIZE]);

static inline bool ewi_id_missing(ewi_id id) {
    return id.text && id.value == 0;
}

/* Fails with "column 'NAME' has 'VALUE', which is not EXPECTED". */
ew_status ewi_refuse_cell(ewi_cells cells, int64_t row, const char *expected, ew_error *error);

#endif
