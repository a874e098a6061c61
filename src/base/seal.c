/* Threads that arrive together may each check a page: a lock could be held across a fork. */
#include "base/seal.h"

#include "base/bits.h"
#include "base/hash.h"
#include "base/paging.h"
#include "base/parallel.h"

#include <stdlib.h>

enum {
    HASHED_PAGES = 256,
    SWEPT_PAGES = 4096,
    SMALL_BYTES = 1 << 20, /* the system's read-ahead would take in so much anyway */
    PAGES_PER_SEEK = 4,    /* read in order, in the time of one that is read alone */
};

struct ewi_seal {
    char *data, *label;
    int64_t size, pages;
    uint64_t checksum;
    const uint64_t *hashes;
    _Atomic uint64_t *intact; /* a bit for each page */
    _Atomic int64_t rows_expected, next_to_sweep;
    bool only_read;
    atomic_bool unchecked, hashes_checked, scattered;
};

static uint64_t hash_page(const char *data, int64_t size, int64_t page, int64_t first_page) {
    int64_t start = page * EWI_PAGE;
    return ewi_hash(data + start, (size_t)ewi_min(EWI_PAGE, size - start),
                    (uint64_t)(first_page + page));
}

static uint64_t sum_of(const uint64_t *hashes, int64_t count) {
    uint64_t sum = 0;
    for (int64_t at = 0; at < count; at++)
        sum += hashes[at];
    return sum;
}

typedef struct {
    const char *data;
    int64_t size, first_page;
    uint64_t *hashes;
} hashing;

static void hash_some(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const hashing *job = context;
    for (int64_t page = begin; page < end; page++)
        job->hashes[page] = hash_page(job->data, job->size, page, job->first_page);
}

uint64_t ewi_hash_pages(const void *data, int64_t size, int64_t first_page, uint64_t *hashes) {
    int64_t pages = ewi_ceil_div(size, EWI_PAGE);
    hashing job = {data, size, first_page, hashes};
    ewi_parallel_for(ew_get_num_threads(), pages, HASHED_PAGES, hash_some, &job);
    return sum_of(hashes, pages);
}

ew_status ewi_array_seal(ew_array *array, ewi_promise promise, ew_error *error) {
    ewi_seal *seal = *ewi_seal_of(array) = ewi_calloc(1, sizeof *seal, error);
    if (!seal) return EW_NO_MEMORY;
    int64_t size = (int64_t)ew_array_bytes(array), pages = ewi_ceil_div(size, EWI_PAGE);
    *seal = (ewi_seal){array->data,
                       ewi_strdup(promise.label, error),
                       size,
                       pages,
                       promise.checksum,
                       promise.hashes,
                       .only_read = promise.only_read,
                       .unchecked = true};
    if (seal->hashes)
        seal->intact = ewi_calloc((size_t)pages / EWI_WORD_BITS + 1, sizeof *seal->intact, error);
    return seal->label && (seal->intact || !seal->hashes) ? EW_OK : EW_NO_MEMORY;
}

void ewi_seal_release(ewi_seal *seal) {
    if (!seal) return;
    free(seal->label);
    free((void *)seal->intact);
    free(seal);
}

/* The seal of an array that is still unchecked, or NULL. */
static ewi_seal *unbroken(const ew_array *array) {
    ewi_seal *seal = array->buffer ? *ewi_seal_of(array) : NULL;
    return seal && seal->unchecked ? seal : NULL;
}

bool ewi_array_unchecked(const ew_array *array) {
    return unbroken(array);
}

static ew_status verdict(const ewi_seal *seal, bool intact, ew_error *error) {
    /* If another thread finished first, its caller may already have written to the array. */
    if (intact || !seal->unchecked) return EW_OK;
    return EWI_FAIL(error, EW_DAMAGED, "%s: the checksum does not match", seal->label);
}

static bool hashes_intact(ewi_seal *seal) {
    if (!seal->hashes_checked && sum_of(seal->hashes, seal->pages) == seal->checksum)
        seal->hashes_checked = true;
    return seal->hashes_checked;
}

static bool pages_intact(ewi_seal *seal, int64_t begin, int64_t end) {
    for (int64_t page = begin; page < end; page++) {
        _Atomic uint64_t *word = &seal->intact[page / EWI_WORD_BITS];
        uint64_t bit = UINT64_C(1) << page % EWI_WORD_BITS;
        if (atomic_load_explicit(word, memory_order_relaxed) & bit) continue;
        if (hash_page(seal->data, seal->size, page, 0) != seal->hashes[page]) return false;
        atomic_fetch_or_explicit(word, bit, memory_order_relaxed);
    }
    return true;
}

/* The place is kept in the seal, so that a loader's threads share the work. */
static void sweep(void *context, int64_t begin, int64_t end, int thread) {
    (void)begin, (void)end, (void)thread;
    ewi_seal *seal = context;
    for (int64_t page; (page = atomic_fetch_add(&seal->next_to_sweep, SWEPT_PAGES)) < seal->pages;)
        if (!pages_intact(seal, page, ewi_min(page + SWEPT_PAGES, seal->pages))) return;
}

static bool all_intact(ewi_seal *seal) {
    if (!seal->hashes) return ewi_checksum(seal->data, (size_t)seal->size) == seal->checksum;
    if (!hashes_intact(seal)) return false;
    ewi_parallel_for(ew_get_num_threads(), seal->pages, SWEPT_PAGES, sweep, seal);
    return pages_intact(seal, 0, seal->pages);
}

static bool can_be_handed_out(const ewi_seal *seal) {
    return seal->only_read || ewi_allow_writes(seal->data, seal->size);
}

ew_status ew_array_check(const ew_array *array, ew_error *error) {
    ewi_seal *seal = unbroken(array);
    if (!seal) return EW_OK;
    if (!can_be_handed_out(seal))
        return EWI_FAIL(error, EW_NO_MEMORY,
                        "a stored array of %" PRId64 " bytes cannot be used whole within this "
                        "process's limit on memory",
                        seal->size);
    if (atomic_exchange(&seal->scattered, false)) ewi_advise_in_order(seal->data, seal->size);
    EWI_TRY(verdict(seal, all_intact(seal), error));
    seal->unchecked = false;
    return EW_OK;
}

ew_status ewi_expect_rows(const ew_array *array, int64_t count, ew_error *error) {
    ewi_seal *seal = unbroken(array);
    if (!seal) return EW_OK;
    if (!seal->hashes || seal->size <= SMALL_BYTES) return ew_array_check(array, error);
    /* Reading it all once the rows have cost as much is never worse than twice the best choice. */
    int64_t rows = atomic_fetch_add(&seal->rows_expected, count) + count;
    int64_t each = PAGES_PER_SEEK + ewi_row_bytes(array) / EWI_PAGE;
    if (rows >= seal->pages / each && ew_fits_in_memory(seal->size) && can_be_handed_out(seal))
        return ew_array_check(array, error);
    return verdict(seal, hashes_intact(seal), error);
}

ew_status ewi_check_bytes(const ew_array *array, const void *start, int64_t size, ew_error *error) {
    ewi_seal *seal = *ewi_seal_of(array);
    int64_t offset = (const char *)start - seal->data;
    return verdict(
        seal, pages_intact(seal, offset / EWI_PAGE, ewi_ceil_div(offset + size, EWI_PAGE)), error);
}

void ewi_read_scattered(const ew_array *array) {
    ewi_seal *seal = unbroken(array);
    if (!seal || atomic_exchange(&seal->scattered, true)) return;
    ewi_advise_scattered(seal->data, seal->size);
    /* A whole check that began meanwhile has taken the advice back before it was given. */
    if (!seal->scattered || !seal->unchecked) ewi_advise_in_order(seal->data, seal->size);
}
