/* The linker sends the library's allocations here. The one that counts this down to 0 fails. */
#ifndef EWI_TEST_FAILING_H
#define EWI_TEST_FAILING_H

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

static atomic_int allocations_to_failure;

static bool must_fail(void) {
    int left = allocations_to_failure;
    while (left && !atomic_compare_exchange_weak(&allocations_to_failure, &left, left - 1)) {
    }
    return left == 1;
}

void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *items, size_t size);
char *__real_strdup(const char *text);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);

void *__wrap_calloc(size_t count, size_t size) {
    return must_fail() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *items, size_t size) {
    return must_fail() ? NULL : __real_realloc(items, size);
}

char *__wrap_strdup(const char *text) {
    return must_fail() ? NULL : __real_strdup(text);
}

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
    return must_fail() ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

#endif
