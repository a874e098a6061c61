/* A dictionary that grows an id at a time. Its table depends only on the ids and their order. */
#include "graph/dictionary.h"

#include <string.h>

enum {
    FEWEST_SLOTS = 16,
    SLOTS_PER_ID = 2,        /* at least, in a hashed table */
    DIRECT_SLOTS_PER_ID = 4, /* at most, so that it is never larger than a hashed one may be */
    PREFETCH_DISTANCE = 16,
};

ewi_id ewi_id_spelled(ewi_id id, char room[EWI_SPELLING_SIZE]) {
    if (id.text) return id;
    char *end = room + EWI_SPELLING_SIZE, *start = end;
    uint64_t magnitude = id.value < 0 ? -(uint64_t)id.value : (uint64_t)id.value;
    do
        *--start = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (id.value < 0) *--start = '-';
    return (ewi_id){start, end - start};
}

static ew_status append_number(ew_array *vector, int64_t number, ew_error *error) {
    EWI_TRY(ewi_array_reserve(vector, vector->shape[0] + 1, error));
    ((int64_t *)vector->data)[vector->shape[0]++] = number;
    return EW_OK;
}

ew_status ewi_strings_create(ew_strings *strings, ew_error *error) {
    EWI_TRY(ewi_vector_create(EW_UINT8, 0, &strings->bytes, error));
    return ewi_vector_filled(EW_INT64, 1, 0, &strings->offsets, error);
}

ew_status ewi_strings_append(ew_strings *strings, ewi_id text, ew_error *error) {
    char room[EWI_SPELLING_SIZE];
    text = ewi_id_spelled(text, room);
    int64_t used = strings->bytes.shape[0];
    EWI_TRY(ewi_array_reserve(&strings->bytes, used + text.value, error));
    EWI_TRY(append_number(&strings->offsets, used + text.value, error));
    memcpy((char *)strings->bytes.data + used, text.text, (size_t)text.value);
    strings->bytes.shape[0] = used + text.value;
    return EW_OK;
}

static ew_status replace_slots(ew_dictionary *dictionary, int64_t size, ew_error *error) {
    ew_array slots;
    EWI_TRY(ewi_vector_filled(EW_INT32, size, -1, &slots, error));
    ew_array_release(&dictionary->slots);
    dictionary->slots = slots;
    dictionary->direct = false;
    dictionary->base = 0;
    return EW_OK;
}

static ew_status rehash(ew_dictionary *dictionary, int64_t capacity, ew_error *error) {
    int64_t size = FEWEST_SLOTS, count = ewi_dictionary_count(dictionary);
    while (size < SLOTS_PER_ID * capacity)
        size *= 2;
    EWI_TRY(replace_slots(dictionary, size, error));
    int32_t *slots = dictionary->slots.data;
    int64_t homes[PREFETCH_DISTANCE] = {0};
    for (int64_t ahead = 0; ahead < count + PREFETCH_DISTANCE; ahead++) {
        int64_t *home = &homes[ahead % PREFETCH_DISTANCE], node = ahead - PREFETCH_DISTANCE;
        if (node >= 0) {
            while (slots[*home] >= 0)
                *home = (*home + 1) & (size - 1);
            slots[*home] = (int32_t)node;
        }
        if (ahead < count) *home = ewi_home_slot(ewi_id_of(dictionary, ahead), size);
        __builtin_prefetch(&slots[*home]);
    }
    return EW_OK;
}

ew_status ewi_dictionary_create(ew_dictionary *dictionary, ew_error *error) {
    *dictionary = (ew_dictionary){0};
    EWI_TRY(ewi_vector_create(EW_INT64, 0, &dictionary->numbers, error));
    return rehash(dictionary, 0, error);
}

ew_status ewi_dictionary_spell(ew_dictionary *dictionary, ew_error *error) {
    if (ewi_holds_text(dictionary)) return EW_OK;
    EWI_SCOPED(ew_strings_release) ew_strings text = {0};
    int64_t count = ewi_dictionary_count(dictionary);
    EWI_TRY(ewi_strings_create(&text, error));
    for (int64_t node = 0; node < count; node++)
        EWI_TRY(ewi_strings_append(&text, ewi_id_of(dictionary, node), error));
    ew_array_release(&dictionary->numbers);
    dictionary->text = ew_strings_retain(&text);
    return rehash(dictionary, count, error);
}

ew_status ewi_dictionary_add(ew_dictionary *dictionary, ewi_id id, int32_t *node, ew_error *error) {
    char room[EWI_SPELLING_SIZE];
    int64_t number = 0, count = ewi_dictionary_count(dictionary);
    bool numeric = !ewi_holds_text(dictionary) && ewi_id_number(id, &number);
    if (!numeric) EWI_TRY(ewi_dictionary_spell(dictionary, error));
    id = numeric ? (ewi_id){NULL, number} : ewi_id_spelled(id, room);
    if (dictionary->direct) EWI_TRY(rehash(dictionary, count, error));

    int32_t *slots = dictionary->slots.data;
    int64_t size = dictionary->slots.shape[0], place = ewi_home_slot(id, size);
    for (; (*node = slots[place]) >= 0; place = (place + 1) & (size - 1))
        if (ewi_same_id(id, ewi_id_of(dictionary, *node))) return EW_OK;
    if (count == EW_MAX_NODES)
        return EWI_FAIL(error, EW_INVALID, "there are more than %d different values", EW_MAX_NODES);
    EWI_TRY(numeric ? append_number(&dictionary->numbers, number, error)
                    : ewi_strings_append(&dictionary->text, id, error));
    *node = slots[place] = (int32_t)count++;
    return size < SLOTS_PER_ID * count ? rehash(dictionary, count, error) : EW_OK;
}

ew_status ewi_dictionary_settle(ew_dictionary *dictionary, ew_error *error) {
    const int64_t *numbers = dictionary->numbers.data;
    int64_t count = dictionary->numbers.shape[0], least = INT64_MAX, most = INT64_MIN;
    if (dictionary->direct || count == 0) return EW_OK;
    for (int64_t node = 0; node < count; node++) {
        least = ewi_min(least, numbers[node]);
        most = ewi_max(most, numbers[node]);
    }
    if ((uint64_t)most - (uint64_t)least >= (uint64_t)count * DIRECT_SLOTS_PER_ID) return EW_OK;
    EWI_TRY(replace_slots(dictionary, most - least + 1, error));
    dictionary->direct = true;
    dictionary->base = least;
    for (int64_t node = 0; node < count; node++)
        ((int32_t *)dictionary->slots.data)[numbers[node] - least] = (int32_t)node;
    return EW_OK;
}

static ew_status index_ids(const ew_dictionary *ids, ew_dictionary *dictionary, ew_error *error) {
    EWI_SCOPED(ew_dictionary_release) ew_dictionary made = {0};
    *dictionary = made;
    EWI_TRY(ew_array_check(&ids->numbers, error));
    EWI_TRY(ew_strings_check(&ids->text, error));
    EWI_TRY(ewi_dictionary_create(&made, error));
    for (int64_t at = 0; at < ewi_dictionary_count(ids); at++) {
        int32_t node;
        EWI_TRY(ewi_dictionary_add(&made, ewi_id_of(ids, at), &node, error));
        if (node == at) continue;
        char room[EWI_SPELLING_SIZE];
        ewi_id id = ewi_id_spelled(ewi_id_of(ids, at), room);
        return EWI_FAIL(error, EW_INVALID, "id '%.*s' occurs twice", EWI_SHOWN(id));
    }
    EWI_TRY(ewi_dictionary_settle(&made, error));
    *dictionary = ew_dictionary_retain(&made);
    return EW_OK;
}

ew_status ew_dictionary_from_numbers(const ew_array *ids, ew_dictionary *dictionary,
                                     ew_error *error) {
    if (!ewi_is_vector(ids, EW_INT64))
        return EWI_FAIL(error, EW_INVALID, "ids that are numbers must be an int64 vector");
    return index_ids(&(ew_dictionary){.numbers = *ids}, dictionary, error);
}

ew_status ew_dictionary_from_text(const ew_strings *ids, ew_dictionary *dictionary,
                                  ew_error *error) {
    return index_ids(&(ew_dictionary){.text = *ids}, dictionary, error);
}
