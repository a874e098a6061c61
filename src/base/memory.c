/* Fresh memory costs a page fault and a clearing per page, often more than the work done in it.
 * So large blocks lie on huge pages, and freed ones wait in a bounded pool for the next batch. */
#include "base/memory.h"

#include "base/limit.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALLEST_POOLED = 64 << 10,
    SMALLEST_CHECKED = 1 << 20, /* against a memory limit */
    SMALL_PAGE = 4 << 10,
    HUGE_PAGE = 2 << 20,
    POOL_SLOTS = 128,
    SLACK_BYTES = 64 << 20,
    SHARE_OF_RAM = 8, /* the pool keeps at most one part in so many */
};

static struct {
    pthread_mutex_t lock;
    ewi_block idle[POOL_SLOTS]; /* oldest first */
    int count;
    size_t idle_bytes, used_bytes, most_used_bytes, idle_limit, blocks_made;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_pool(void) {
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&pool.lock);
}

__attribute__((constructor)) static void set_up_pool(void) {
    pool.idle_limit = (size_t)sysconf(_SC_PHYS_PAGES) / SHARE_OF_RAM * (size_t)getpagesize();
    pthread_atfork(lock_pool, unlock_pool, unlock_pool);
}

static void *or_report(void *memory, size_t count, size_t size, ew_error *error) {
    if (!memory)
        ewi_describe(error, EW_NO_MEMORY, "cannot allocate %.0f bytes",
                     (double)count * (double)size);
    return memory;
}

static bool exceeds_limit(size_t bytes, ew_error *error) {
    return bytes >= SMALLEST_CHECKED && bytes <= INT64_MAX &&
           ewi_limit_admit((int64_t)bytes, error) != EW_OK;
}

void *ewi_calloc(size_t count, size_t size, ew_error *error) {
    if (exceeds_limit(count * size, error)) return NULL;
    return or_report(calloc(count ? count : 1, size), count, size, error);
}

void *ewi_realloc(void *items, size_t count, size_t size, ew_error *error) {
    size_t bytes;
    bool overflows = __builtin_mul_overflow(count, size, &bytes);
    return or_report(overflows ? NULL : realloc(items, bytes ? bytes : 1), count, size, error);
}

char *ewi_strdup(const char *text, ew_error *error) {
    return or_report(strdup(text), strlen(text), 1, error);
}

void ewi_free_at(void *address_of_pointer) {
    free(*(void **)address_of_pointer);
}

static ewi_block remove_idle(int slot) {
    ewi_block block = pool.idle[slot];
    pool.count--;
    memmove(&pool.idle[slot], &pool.idle[slot + 1], (size_t)(pool.count - slot) * sizeof block);
    pool.idle_bytes -= block.capacity;
    return block;
}

static void shrink_pool(size_t bytes, int count) {
    while (pool.idle_bytes > bytes || pool.count > count) {
        ewi_block oldest = remove_idle(0);
        size_t stagger = (uintptr_t)oldest.data % SMALL_PAGE;
        munmap((char *)oldest.data - stagger, oldest.capacity + stagger);
    }
}

/* Room to spare lets batches of slightly different sizes share a block. */
static size_t capacity_for(size_t bytes) {
    int64_t roomy = (int64_t)(bytes + bytes / 16 + SMALL_PAGE);
    return (size_t)ewi_round_up(roomy, roomy > HUGE_PAGE / 2 ? HUGE_PAGE : SMALLEST_POOLED);
}

/* The tightest idle block that wastes under half of itself, or no more than a new one would; among
 * equals, the warmest. */
static int best_idle_slot(size_t bytes) {
    int best = -1;
    for (int slot = 0; slot < pool.count; slot++) {
        size_t capacity = pool.idle[slot].capacity;
        if (capacity < bytes || (capacity / 2 > bytes && capacity > capacity_for(bytes))) continue;
        if (best < 0 || capacity <= pool.idle[best].capacity) best = slot;
    }
    return best;
}

static void *map_block(size_t capacity) {
    size_t padding = capacity >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *start =
        mmap(NULL, capacity + padding, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!padding) return start;
    size_t lead = -(uintptr_t)start % HUGE_PAGE;
    if (lead) munmap(start, lead);
    munmap(start + lead + capacity, padding - lead);
#ifdef MADV_HUGEPAGE
    madvise(start + lead, capacity, MADV_HUGEPAGE);
#endif
    return start + lead;
}

/* Arrays that are walked in step would compete for one cache set if all began on a page. */
static ewi_block new_block(size_t bytes) {
    size_t capacity = capacity_for(bytes),
           stagger = pool.blocks_made++ * 11 * EWI_CACHE_LINE % SMALL_PAGE;
    char *start = map_block(capacity);
    return (ewi_block){start ? start + stagger : NULL, capacity - stagger};
}

static ewi_block take_pooled(size_t bytes) {
    lock_pool();
    int slot = best_idle_slot(bytes);
    ewi_block block = slot >= 0 ? remove_idle(slot) : new_block(bytes);
    if (block.data) pool.used_bytes += block.capacity;
    if (pool.used_bytes > pool.most_used_bytes) pool.most_used_bytes = pool.used_bytes;
    /* Idle blocks may raise the process's peak by only a little. */
    size_t peak_allowed = pool.most_used_bytes + pool.most_used_bytes / 8 + SLACK_BYTES;
    shrink_pool(peak_allowed - pool.used_bytes, POOL_SLOTS);
    unlock_pool();
    return block;
}

ew_status ewi_block_take(size_t bytes, ewi_block *block, ew_error *error) {
    *block = (ewi_block){NULL, bytes};
    if (exceeds_limit(bytes, error)) return EW_NO_MEMORY;
    if (bytes < SMALLEST_POOLED) {
        if (posix_memalign(&block->data, EWI_CACHE_LINE, bytes ? bytes : 1)) block->data = NULL;
    } else if (bytes < INT64_MAX / 2) {
        *block = take_pooled(bytes);
    }
    return or_report(block->data, bytes, 1, error) ? EW_OK : EW_NO_MEMORY;
}

void ewi_block_give_back(ewi_block block) {
    if (block.capacity < SMALLEST_POOLED) {
        free(block.data);
        return;
    }
    lock_pool();
    pool.used_bytes -= block.capacity;
    pool.idle_bytes += block.capacity;
    pool.idle[pool.count++] = block;
    shrink_pool(pool.idle_limit, POOL_SLOTS - 1);
    unlock_pool();
}

void ew_trim_memory(void) {
    lock_pool();
    shrink_pool(0, 0);
    pool.most_used_bytes = pool.used_bytes;
    unlock_pool();
}
