#include "base/paging.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_ASKED = 128 << 10, /* Linux cuts a request down to the device's read-ahead */
    LONGEST_PATH = 1024,
    SHARE_OF_MEMORY = 2,
};

static int64_t place_in_page(const char *address) {
    return (int64_t)((uintptr_t)address % (size_t)getpagesize());
}

static void advise(const char *start, int64_t size, int advice) {
    int64_t before = place_in_page(start);
    madvise((char *)start - before, (size_t)(size + before), advice);
}

bool ewi_allow_writes(char *start, int64_t size) {
    int64_t before = place_in_page(start);
    return mprotect(start - before, (size_t)(size + before), PROT_READ | PROT_WRITE) == 0;
}

void ewi_ask_for_bytes(const char *start, int64_t size) {
    for (int64_t piece; size > 0; start += piece, size -= piece) {
        piece = ewi_min(size, MOST_ASKED - place_in_page(start));
        advise(start, piece, MADV_WILLNEED);
    }
}

void ewi_advise_scattered(const char *start, int64_t size) {
    advise(start, size, MADV_RANDOM);
#ifdef MADV_NOHUGEPAGE
    advise(start, size, MADV_NOHUGEPAGE);
#endif
}

void ewi_advise_in_order(const char *start, int64_t size) {
    advise(start, size, MADV_NORMAL);
#ifdef MADV_HUGEPAGE
    advise(start, size, MADV_HUGEPAGE);
#endif
#ifdef MADV_PAGEOUT
    /* One small page in the cache keeps all those around it from becoming a huge one. */
    if (ew_fits_in_memory(size)) advise(start, size, MADV_PAGEOUT);
#endif
}

/* Unlike mincore, this is also true of a file that belongs to another user. */
long ewi_count_page_waits(void) {
    struct rusage usage = {0};
#ifdef RUSAGE_THREAD
    getrusage(RUSAGE_THREAD, &usage);
#else
    getrusage(RUSAGE_SELF, &usage);
#endif
    return usage.ru_majflt;
}

/* The tightest limit of a control group and those above it. */
static int64_t limit_of_group(const char *root, const char *group, const char *name) {
    int64_t limit = INT64_MAX;
    for (int length = (int)strlen(group); length >= 0; length--) {
        if (group[length] && group[length] != '/') continue;
        char text[2 * LONGEST_PATH];
        (void)snprintf(text, sizeof text, "%s%.*s/%s", root, length, group, name);
        FILE *file = fopen(text, "re");
        if (!file) continue;
        int64_t own = fgets(text, sizeof text, file) ? strtoll(text, NULL, 10) : 0;
        if (own > 0) limit = ewi_min(limit, own);
        (void)fclose(file);
    }
    return limit;
}

static int64_t measure_memory(void) {
    int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups) return bytes;
    for (char line[LONGEST_PATH]; fgets(line, sizeof line, groups);) {
        char *end = strchr(line, '\n');
        if (end) *end = 0;
        const char *group = strchr(line, '/');
        if (group && strncmp(line, "0::", 3) == 0)
            bytes = ewi_min(bytes, limit_of_group("/sys/fs/cgroup", group, "memory.max"));
        else if (group && strstr(line, ":memory:"))
            bytes = ewi_min(
                bytes, limit_of_group("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
    (void)fclose(groups);
    return bytes;
}

bool ew_fits_in_memory(int64_t bytes) {
    static _Atomic int64_t memory;
    if (!memory) memory = measure_memory();
    struct rlimit resident = {RLIM_INFINITY};
    getrlimit(RLIMIT_RSS, &resident);
    return bytes <= memory / SHARE_OF_MEMORY &&
           (rlim_t)bytes <= resident.rlim_cur / SHARE_OF_MEMORY;
}
