#ifndef EWI_DICTIONARY_H
#define EWI_DICTIONARY_H

#include "base/array.h"
#include "base/hash.h"
#include "base/random.h"
#include "edgewise/dictionary.h"

#include <string.h>

enum {
    EWI_ID_GROUP = 256,    /* ids that are looked up together, so that their cache misses overlap */
    EWI_SPELLING_SIZE = 48 /* room for any number that is written out */
};

/* A number, or with `text` the `value` bytes there. */
typedef struct {
    const char *text;
    int64_t value;
} ewi_id;

/* The arguments of "%.*s" for an id that is text, cut to fit in a message. */
#define EWI_SHOWN(id) (int)ewi_min((id).value, 80), (id).text

/* The id as text, which lies in `room` if it was a number. */
ewi_id ewi_id_spelled(ewi_id id, char room[EWI_SPELLING_SIZE]);

/* Whether the id is a number or the canonical spelling of one. */
EWI_INLINE bool ewi_id_number(ewi_id id, int64_t *number) {
    *number = id.value;
    if (!id.text) return true;
    bool negative = id.value > 0 && id.text[0] == '-';
    int64_t digits = id.value - negative;
    if (digits < 1 || digits > 19 || (id.text[negative] == '0' && id.value > 1)) return false;
    uint64_t magnitude = 0;
    for (int64_t at = negative; at < id.value; at++) {
        unsigned digit = (unsigned char)id.text[at] - (unsigned)'0';
        if (digit > 9) return false;
        magnitude = magnitude * 10 + digit;
    }
    *number = (int64_t)(negative ? -magnitude : magnitude);
    return magnitude <= (uint64_t)INT64_MAX + negative;
}

/* For two texts or two numbers. */
static inline bool ewi_same_id(ewi_id a, ewi_id b) {
    return a.value == b.value &&
           (!a.text || !b.text || memcmp(a.text, b.text, (size_t)a.value) == 0);
}

/* One of strings that have been checked. */
static inline ewi_id ewi_string_at(const ew_strings *strings, int64_t index) {
    const int64_t *offsets = strings->offsets.data;
    const char *bytes = strings->bytes.data;
    return (ewi_id){bytes ? bytes + offsets[index] : "", offsets[index + 1] - offsets[index]};
}

/* Makes an empty list for ewi_strings_append. */
ew_status ewi_strings_create(ew_strings *strings, ew_error *error);
ew_status ewi_strings_append(ew_strings *strings, ewi_id text, ew_error *error);

static inline bool ewi_holds_text(const ew_dictionary *dictionary) {
    return ewi_present(&dictionary->text.offsets);
}

static inline int64_t ewi_dictionary_count(const ew_dictionary *dictionary) {
    return ewi_holds_text(dictionary) ? dictionary->text.offsets.shape[0] - 1
                                      : dictionary->numbers.shape[0];
}

static inline int64_t ewi_dictionary_bytes(const ew_dictionary *dictionary) {
    return (int64_t)(ew_array_bytes(&dictionary->numbers) + ew_array_bytes(&dictionary->slots) +
                     ew_array_bytes(&dictionary->text.offsets) +
                     ew_array_bytes(&dictionary->text.bytes));
}

static inline ewi_id ewi_id_of(const ew_dictionary *dictionary, int64_t node) {
    if (ewi_holds_text(dictionary)) return ewi_string_at(&dictionary->text, node);
    return (ewi_id){NULL, ((const int64_t *)dictionary->numbers.data)[node]};
}

/* Most ids are short, and two overlapping words hash them with no loop whose end is mispredicted.
 */
EWI_INLINE uint64_t ewi_hash_text(ewi_id id) {
    if (id.value < 4 || id.value > 16) return ewi_hash(id.text, (size_t)id.value, 0);
    const char *end = id.text + id.value;
    uint64_t first = id.value < 8 ? ewi_word_at(id.text, 4) : ewi_word_at(id.text, 8);
    uint64_t last = id.value < 8 ? ewi_word_at(end - 4, 4) : ewi_word_at(end - 8, 8);
    return ewi_scramble(ewi_scramble(first) + last + (uint64_t)id.value * EWI_GOLDEN_GAMMA);
}

/* Where the search for an id begins in a hashed table. */
EWI_INLINE int64_t ewi_home_slot(ewi_id id, int64_t slots) {
    uint64_t hash = id.text ? ewi_hash_text(id) : ewi_scramble((uint64_t)id.value);
    return (int64_t)((__uint128_t)hash * (uint64_t)slots >> 64);
}

/* Checks types and lengths, reading no content. */
ew_status ewi_dictionary_check_shape(const ew_dictionary *ids, int64_t count, ew_error *error);

/* The nodes of up to EWI_ID_GROUP ids, or -1. They stay in bounds whatever the arrays hold. */
void ewi_find_ids(const ew_dictionary *dictionary, const ewi_id *ids, int count, int32_t *nodes);
void ewi_find_numbers(const ew_dictionary *dictionary, const int64_t *ids, int count,
                      int32_t *nodes);

/* An empty dictionary that can grow. It holds numbers until it is given an id that is none. */
ew_status ewi_dictionary_create(ew_dictionary *dictionary, ew_error *error);

/* The id's node, which is the next one if the id is new. */
ew_status ewi_dictionary_add(ew_dictionary *dictionary, ewi_id id, int32_t *node, ew_error *error);

/* Makes it hold text. */
ew_status ewi_dictionary_spell(ew_dictionary *dictionary, ew_error *error);

/* Changes to a direct table if the ids are dense enough. More can still be added. */
ew_status ewi_dictionary_settle(ew_dictionary *dictionary, ew_error *error);

#endif
