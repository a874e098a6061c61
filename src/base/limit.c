#include "base/limit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

enum {
    MEGABYTE = 1000 * 1000,
    SHARES =
        8, /* one is left for what is not asked for: small blocks, and a stream's own threads */
};

static _Thread_local int64_t limit;

int64_t ewi_limit_set(int64_t bytes) {
    int64_t outer = limit;
    limit = bytes;
    return outer;
}

void ewi_limit_restore(const int64_t *outer) {
    limit = *outer;
}

/* 0 where the system does not say. */
static int64_t resident_bytes(void) {
    char line[128] = "", *second;
    FILE *sizes = fopen("/proc/self/statm", "re");
    if (!sizes) return 0;
    bool was_read = fgets(line, sizeof line, sizes);
    (void)fclose(sizes);
    (void)strtoll(line, &second, 10);
    return was_read ? strtoll(second, NULL, 10) * getpagesize() : 0;
}

static int64_t room_now(void) {
    return limit - limit / SHARES - resident_bytes();
}

int64_t ewi_limit_room(void) {
    if (!limit) return INT64_MAX;
    ew_trim_memory();
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    return room_now();
}

int64_t ewi_limit_needed(int64_t bytes) {
    return (resident_bytes() / MEGABYTE + bytes / MEGABYTE + 2) * SHARES / (SHARES - 1) + 1;
}

ew_status ewi_limit_admit(int64_t bytes, ew_error *error) {
    if (!limit || bytes <= room_now() || bytes <= ewi_limit_room()) return EW_OK;
    return EWI_FAIL(error, EW_NO_MEMORY,
                    "the memory limit of %" PRId64 " MB is too small: at least %" PRId64
                    " MB is needed",
                    limit / MEGABYTE, ewi_limit_needed(bytes));
}
