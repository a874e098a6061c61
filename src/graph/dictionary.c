/* Lookups. A hashed table holds only nodes, so a probe reads a slot and then that node's id: two
 * dependent cache misses, or three for text. A group of ids takes each step together, asking for
 * the next step's memory, and those that met another id go round again one slot further on. */
#include "graph/dictionary.h"

#include "base/parallel.h"
#include "graph/columns.h"

#include <string.h>

enum { LOOKUP_GRAIN = 16 * EWI_ID_GROUP };

/* Most ids are short, and two overlapping words compare them faster than a call would. */
EWI_INLINE bool same_bytes(const char *a, const char *b, int64_t size) {
    if (size < 4 || size > 16) return memcmp(a, b, (size_t)size) == 0;
    if (size < 8)
        return !((ewi_word_at(a, 4) ^ ewi_word_at(b, 4)) |
                 (ewi_word_at(a + size - 4, 4) ^ ewi_word_at(b + size - 4, 4)));
    return !((ewi_word_at(a, 8) ^ ewi_word_at(b, 8)) |
             (ewi_word_at(a + size - 8, 8) ^ ewi_word_at(b + size - 8, 8)));
}

EWI_INLINE bool has_text(const ew_strings *text, int32_t node, ewi_id id) {
    const uint64_t *offsets = text->offsets.data;
    uint64_t begin = offsets[node], end = offsets[node + 1];
    return end - begin == (uint64_t)id.value && begin <= end &&
           end <= (uint64_t)text->bytes.shape[0] &&
           same_bytes((const char *)text->bytes.data + begin, id.text, id.value);
}

/* Takes `texts` or `numbers`, whichever the dictionary holds. */
EWI_INLINE void find_hashed(const ew_dictionary *dictionary, bool textual, const ewi_id *texts,
                            const int64_t *numbers, int count, int32_t *restrict nodes) {
    const ew_strings text = dictionary->text;
    const int32_t *slots = dictionary->slots.data;
    const int64_t *keys = textual ? text.offsets.data : dictionary->numbers.data;
    int64_t size = dictionary->slots.shape[0], places[EWI_ID_GROUP];
    uint32_t limit = (uint32_t)ewi_dictionary_count(dictionary);
    int pending[EWI_ID_GROUP];
    for (int at = 0; at < count; at++) {
        places[at] = ewi_home_slot(textual ? texts[at] : (ewi_id){NULL, numbers[at]}, size);
        __builtin_prefetch(&slots[places[at]]);
        pending[at] = at;
    }
    for (int64_t probes = 0; count && probes < size; probes++) {
        int occupied = 0;
        for (int turn = 0; turn < count; turn++) {
            int at = pending[turn];
            int32_t node = slots[places[at]];
            bool valid = (uint32_t)node < limit;
            nodes[at] = valid ? node : -1;
            __builtin_prefetch(&keys[valid ? node : 0]);
            pending[occupied] = at;
            occupied += valid;
        }
        for (int turn = 0; textual && turn < occupied; turn++) {
            uintptr_t start = (uintptr_t)text.bytes.data + (uintptr_t)keys[nodes[pending[turn]]];
            __builtin_prefetch((const void *)start); // NOLINT(performance-no-int-to-ptr)
        }
        count = 0;
        for (int turn = 0; turn < occupied; turn++) {
            int at = pending[turn];
            bool found =
                textual ? has_text(&text, nodes[at], texts[at]) : keys[nodes[at]] == numbers[at];
            places[at] = places[at] + 1 == size ? 0 : places[at] + 1;
            pending[count] = at;
            count += !found;
        }
    }
    for (int turn = 0; turn < count; turn++)
        nodes[pending[turn]] = -1;
}

static void find_direct(const ew_dictionary *dictionary, const int64_t *ids, int count,
                        int32_t *restrict nodes) {
    const int32_t *slots = dictionary->slots.data;
    uint64_t size = (uint64_t)dictionary->slots.shape[0], base = (uint64_t)dictionary->base;
    uint32_t limit = (uint32_t)dictionary->numbers.shape[0];
    for (int at = 0; at < count; at++) {
        uint64_t place = (uint64_t)ids[at] - base;
        int32_t node = place < size ? slots[place] : -1;
        nodes[at] = (uint32_t)node < limit ? node : -1;
    }
}

void ewi_find_numbers(const ew_dictionary *dictionary, const int64_t *ids, int count,
                      int32_t *nodes) {
    if (ewi_holds_text(dictionary)) {
        ewi_id wrapped[EWI_ID_GROUP];
        for (int at = 0; at < count; at++)
            wrapped[at] = (ewi_id){NULL, ids[at]};
        if (count > 0) ewi_find_ids(dictionary, wrapped, count, nodes);
    } else if (!ewi_present(&dictionary->slots)) {
        for (int at = 0; at < count; at++)
            nodes[at] = ids[at] >= 0 && ids[at] < EW_MAX_NODES ? (int32_t)ids[at] : -1;
    } else if (dictionary->direct) {
        find_direct(dictionary, ids, count, nodes);
    } else {
        find_hashed(dictionary, false, NULL, ids, count, nodes);
    }
}

void ewi_find_ids(const ew_dictionary *dictionary, const ewi_id *ids, int count, int32_t *nodes) {
    if (ewi_holds_text(dictionary)) {
        ewi_id texts[EWI_ID_GROUP];
        char room[EWI_ID_GROUP][EWI_SPELLING_SIZE];
        for (int at = 0; at < count; at++)
            texts[at] = ids[at].text ? ids[at] : ewi_id_spelled(ids[at], room[at]);
        find_hashed(dictionary, true, texts, NULL, count, nodes);
        return;
    }
    int64_t numbers[EWI_ID_GROUP];
    bool numeric[EWI_ID_GROUP];
    for (int at = 0; at < count; at++)
        numeric[at] = ewi_id_number(ids[at], &numbers[at]);
    if (count > 0) ewi_find_numbers(dictionary, numbers, count, nodes);
    for (int at = 0; at < count; at++)
        nodes[at] = numeric[at] ? nodes[at] : -1;
}

ew_status ewi_dictionary_check_shape(const ew_dictionary *ids, int64_t count, ew_error *error) {
    bool numbered = ewi_present(&ids->numbers), named = ewi_holds_text(ids);
    EWI_TRY(ewi_strings_check_shape(&ids->text, error));
    if (!numbered && !named && !ewi_present(&ids->slots)) return EW_OK;
    if (numbered != named && ewi_dictionary_count(ids) == count &&
        ewi_is_vector(&ids->slots, EW_INT32) &&
        (named ? !ids->direct : ewi_is_vector(&ids->numbers, EW_INT64)))
        return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "the ids do not fit %" PRId64 " nodes", count);
}

typedef struct {
    const ew_dictionary *dictionary;
    int64_t count;
    ew_dictionary wanted; /* only its ids are read */
    int64_t *nodes;
} lookup;

static void look_up_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const lookup *job = context;
    for (; begin < end; begin += EWI_ID_GROUP) {
        int count = (int)ewi_min(end - begin, EWI_ID_GROUP);
        ewi_id ids[EWI_ID_GROUP];
        int32_t nodes[EWI_ID_GROUP];
        for (int at = 0; at < count; at++)
            ids[at] = ewi_id_of(&job->wanted, begin + at);
        ewi_find_ids(job->dictionary, ids, count, nodes);
        for (int at = 0; at < count; at++)
            job->nodes[begin + at] = nodes[at] < job->count ? nodes[at] : -1;
    }
}

static ew_status look_up(lookup job, ew_array *nodes, ew_error *error) {
    const ew_dictionary *dictionary = job.dictionary;
    *nodes = (ew_array){0};
    EWI_TRY(ewi_dictionary_check_shape(dictionary, job.count, error));
    const ew_array *read[] = {&dictionary->numbers, &dictionary->text.offsets,
                              &dictionary->text.bytes, &dictionary->slots, &job.wanted.numbers};
    for (size_t at = 0; at < EWI_COUNT_OF(read); at++)
        EWI_TRY(ew_array_check(read[at], error));
    EWI_TRY(ew_strings_check(&job.wanted.text, error));
    int64_t count = ewi_dictionary_count(&job.wanted);
    EWI_TRY(ewi_vector_create(EW_INT64, count, nodes, error));
    job.nodes = nodes->data;
    ewi_parallel_for(ew_get_num_threads(), count, LOOKUP_GRAIN, look_up_range, &job);
    return EW_OK;
}

ew_status ew_dictionary_find_numbers(const ew_dictionary *dictionary, int64_t count,
                                     const ew_array *ids, ew_array *nodes, ew_error *error) {
    if (!ewi_is_vector(ids, EW_INT64))
        return EWI_FAIL(error, EW_INVALID, "ids that are numbers must be an int64 vector");
    return look_up((lookup){dictionary, count, {.numbers = *ids}}, nodes, error);
}

ew_status ew_dictionary_find_text(const ew_dictionary *dictionary, int64_t count,
                                  const ew_strings *ids, ew_array *nodes, ew_error *error) {
    return look_up((lookup){dictionary, count, {.text = *ids}}, nodes, error);
}

ew_status ew_dictionary_verify(const ew_dictionary *dictionary, ew_error *error) {
    int64_t count = ewi_dictionary_count(dictionary), filled = 0;
    EWI_SCOPED_ARRAY(found);
    EWI_TRY(look_up((lookup){dictionary, count, *dictionary}, &found, error));
    for (int64_t node = 0; node < count; node++)
        if (((const int64_t *)found.data)[node] != node)
            return EWI_FAIL(error, EW_INVALID, "the id of node %" PRId64 " does not lead to it",
                            node);
    for (int64_t slot = 0; slot < dictionary->slots.shape[0]; slot++)
        filled += ((const int32_t *)dictionary->slots.data)[slot] != -1;
    if (filled == count) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "the id table has %" PRId64 " entries for %" PRId64 " nodes",
                    filled, count);
}
