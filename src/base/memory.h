#ifndef EWI_MEMORY_H
#define EWI_MEMORY_H

#include "base/error.h"
#include "base/util.h"

/* Zeroed memory for bookkeeping, to be passed to free(); NULL with the error filled if none. */
void *ewi_calloc(size_t count, size_t size, ew_error *error);

/* realloc() of `count` items; NULL with the error filled, and the old memory intact, if none. */
void *ewi_realloc(void *items, size_t count, size_t size, ew_error *error);

char *ewi_strdup(const char *text, ew_error *error);

/* Declares a pointer that is freed at the end of its scope. */
#define EWI_MEMORY EWI_SCOPED(ewi_free_at)
void ewi_free_at(void *address_of_pointer);

/* Uninitialised memory for bulk data, aligned to a cache line. */
typedef struct {
    void *data;
    size_t capacity;
} ewi_block;

ew_status ewi_block_take(size_t bytes, ewi_block *block, ew_error *error);
void ewi_block_give_back(ewi_block block);

#endif
