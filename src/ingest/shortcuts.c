/* Each id has one bucket, a cache line of four 96-bit keys and their nodes. An id that found its
 * bucket full, or came later, is left to the dictionary. A key is the id itself if that is a number
 * or has 4 to 12 bytes. Other ids are told apart by 88 bits of hash. */
#include "ingest/shortcuts.h"

#include "base/limit.h"

enum {
    WAYS = 4,
    IDS_PER_BUCKET = 2,
    FEWEST_IDS = 1 << 14,
    INLINE_BYTES = 12,
    PREFETCH_DISTANCE = 32
};

typedef struct {
    uint64_t low[WAYS];
    uint32_t high[WAYS];
    uint32_t node_plus_one[WAYS]; /* 0 in an empty place */
} bucket;

_Static_assert(sizeof(bucket) == EWI_CACHE_LINE, "a bucket is read with one miss");

typedef struct {
    uint64_t low;
    uint32_t high;
} key;

/* Short text ends the key and has zeros before it, so a hash is marked by a last byte of zero. */
EWI_INLINE key key_of(ewi_id id) {
    char room[EWI_SPELLING_SIZE];
    if (!id.text) id = ewi_id_spelled(id, room);
    size_t size = (size_t)id.value;
    if (size < 4 || size > INLINE_BYTES || !id.text[0] || !id.text[size - 1])
        return (key){ewi_hash(id.text, size, 1), (uint32_t)(ewi_hash(id.text, size, 2) >> 40)};
    uint64_t start = size < 8 ? ewi_word_at(id.text, 4) : ewi_word_at(id.text, 8);
    return (key){size == 4 ? 0 : start << 8 * (INLINE_BYTES - size),
                 (uint32_t)ewi_word_at(id.text + size - 4, 4)};
}

EWI_INLINE bucket *bucket_of(const ewi_shortcuts *shortcuts, key wanted) {
    ewi_id mixed = {NULL, (int64_t)(wanted.low + wanted.high * EWI_GOLDEN_GAMMA)};
    return (bucket *)shortcuts->buckets.data + ewi_home_slot(mixed, shortcuts->buckets.shape[0]);
}

static void add_group(ewi_shortcuts *shortcuts, const ew_dictionary *dictionary, int64_t first,
                      int count) {
    key keys[EWI_ID_GROUP];
    bucket *homes[EWI_ID_GROUP];
    for (int at = 0; at < count; at++) {
        ewi_id id = ewi_id_of(dictionary, first + at);
        keys[at] = id.text ? key_of(id) : (key){(uint64_t)id.value};
        homes[at] = bucket_of(shortcuts, keys[at]);
        __builtin_prefetch(homes[at]);
    }
    for (int at = 0; at < count; at++) {
        int taken = 0;
        for (int way = 0; way < WAYS; way++)
            taken += homes[at]->node_plus_one[way] != 0;
        if (taken == WAYS) continue;
        homes[at]->low[taken] = keys[at].low;
        homes[at]->high[taken] = keys[at].high;
        homes[at]->node_plus_one[taken] = (uint32_t)(first + at + 1);
    }
}

void ewi_shortcuts_release(ewi_shortcuts *shortcuts) {
    ew_array_release(&shortcuts->buckets);
    *shortcuts = (ewi_shortcuts){0};
}

ew_status ewi_shortcuts_update(ewi_shortcuts *shortcuts, const ew_dictionary *dictionary,
                               ew_error *error) {
    int64_t count = ewi_dictionary_count(dictionary);
    bool holds_text = ewi_holds_text(dictionary);
    if (shortcuts->holds_text != holds_text) ewi_shortcuts_release(shortcuts);
    if (dictionary->direct || count < shortcuts->count + shortcuts->count / 4 + FEWEST_IDS)
        return EW_OK;
    ew_array_release(&shortcuts->buckets);
    *shortcuts = (ewi_shortcuts){.count = count, .holds_text = holds_text};
    int64_t shape[] = {count / IDS_PER_BUCKET, sizeof(bucket)};
    /* They are only a help, so under a limit they leave as much again for what is needed. */
    if (2 * shape[0] * shape[1] > ewi_limit_room()) return EW_OK;
    EWI_TRY(ew_array_create(EW_UINT8, 2, shape, &shortcuts->buckets, error));
    memset(shortcuts->buckets.data, 0, ew_array_bytes(&shortcuts->buckets));
    for (int64_t first = 0; first < count; first += EWI_ID_GROUP)
        add_group(shortcuts, dictionary, first, (int)ewi_min(count - first, EWI_ID_GROUP));
    return EW_OK;
}

/* Takes `texts` or `numbers`, whichever the dictionary holds. */
EWI_INLINE void find_group(const ewi_shortcuts *shortcuts, const ew_dictionary *dictionary,
                           bool textual, const ewi_id *texts, const int64_t *numbers, int count,
                           int32_t *restrict nodes) {
    const ewi_shortcuts own = *shortcuts;
    key keys[EWI_ID_GROUP];
    const bucket *homes[EWI_ID_GROUP];
    int missed[EWI_ID_GROUP], misses = 0;
    for (int at = -PREFETCH_DISTANCE; at < count; at++) {
        int later = at + PREFETCH_DISTANCE;
        if (later < count) {
            keys[later] = textual ? key_of(texts[later]) : (key){(uint64_t)numbers[later]};
            homes[later] = bucket_of(&own, keys[later]);
            __builtin_prefetch(homes[later]);
        }
        if (at < 0) continue;
        uint32_t found = 0;
        for (int way = 0; way < WAYS; way++) {
            bool same = (homes[at]->low[way] == keys[at].low) &
                        (!textual | (homes[at]->high[way] == keys[at].high));
            found |= homes[at]->node_plus_one[way] & -(uint32_t)same;
        }
        nodes[at] = (int32_t)(found - 1);
        missed[misses] = at;
        misses += !found;
    }
    ewi_id rest[EWI_ID_GROUP];
    int32_t rest_nodes[EWI_ID_GROUP];
    for (int at = 0; at < misses; at++)
        rest[at] = textual ? texts[missed[at]] : (ewi_id){NULL, numbers[missed[at]]};
    if (misses) ewi_find_ids(dictionary, rest, misses, rest_nodes);
    for (int at = 0; at < misses; at++)
        nodes[missed[at]] = rest_nodes[at];
}

void ewi_shortcuts_find(const ewi_shortcuts *shortcuts, const ew_dictionary *dictionary,
                        const ewi_id *ids, int count, int32_t *nodes) {
    if (shortcuts->buckets.data && shortcuts->holds_text)
        find_group(shortcuts, dictionary, true, ids, NULL, count, nodes);
    else
        ewi_find_ids(dictionary, ids, count, nodes);
}

void ewi_shortcuts_find_numbers(const ewi_shortcuts *shortcuts, const ew_dictionary *dictionary,
                                const int64_t *ids, int count, int32_t *nodes) {
    if (shortcuts->buckets.data && !shortcuts->holds_text)
        find_group(shortcuts, dictionary, false, NULL, ids, count, nodes);
    else
        ewi_find_numbers(dictionary, ids, count, nodes);
}
