#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { WRITE_CHUNK = 4 << 20, NEW_FILE_MODE = 0666, PERMISSION_BITS = 0777 };

static void close_descriptor(const int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
}

static int open_folder_of(const char *path, int flags) {
    EWI_MEMORY char *copy = ewi_strdup(path, NULL);
    return copy ? open(dirname(copy), flags | O_CLOEXEC, NEW_FILE_MODE) : -1;
}

static ew_status choose_temporary_name(ewi_draft *draft, ew_error *error) {
    static atomic_uint serial;
    size_t size = strlen(draft->path) + 64;
    draft->temporary = ewi_calloc(size, 1, error);
    if (!draft->temporary) return EW_NO_MEMORY;
    (void)snprintf(draft->temporary, size, "%s.%x-%lx-%x.partial", draft->path, (unsigned)getpid(),
                   (unsigned long)time(NULL), serial++);
    return EW_OK;
}

ew_status ewi_draft_open(const char *path, ewi_draft *draft, ew_error *error) {
    *draft = (ewi_draft){.descriptor = -1, .path = realpath(path, NULL)};
    struct stat old;
    if (!draft->path && lstat(path, &old) == 0 && S_ISLNK(old.st_mode))
        return EWI_FAIL(error, EW_INVALID, "%s is a broken link, so it is not replaced", path);
    if (!draft->path) draft->path = ewi_strdup(path, error);
    if (!draft->path) return EW_NO_MEMORY;
#ifdef O_TMPFILE
    /* A file with no name vanishes even if the process is killed. Not every file system has them.
     */
    if (access("/proc/self/fd", X_OK) == 0)
        draft->descriptor = open_folder_of(draft->path, O_TMPFILE | O_WRONLY);
#endif
    if (draft->descriptor < 0) {
        EWI_TRY(choose_temporary_name(draft, error));
        draft->descriptor =
            open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE);
    }
    if (draft->descriptor < 0) return EWI_FAIL_IO(error, "cannot write %s", path);
    if (stat(draft->path, &old) == 0) fchmod(draft->descriptor, old.st_mode & PERMISSION_BITS);
    return EW_OK;
}

ew_status ewi_draft_write(ewi_draft *draft, int64_t offset, const void *data, size_t size,
                          ew_error *error) {
    for (const char *at = data; size;) {
        size_t piece = (size_t)ewi_min((int64_t)size, WRITE_CHUNK - offset % WRITE_CHUNK);
        ssize_t written = pwrite(draft->descriptor, at, piece, offset);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return EWI_FAIL_IO(error, "cannot write %s", draft->path);
        at += written;
        offset += written;
        size -= (size_t)written;
#ifdef SYNC_FILE_RANGE_WRITE
        /* The disk works while we go on, which leaves little for the final fsync. */
        if (offset % WRITE_CHUNK == 0)
            sync_file_range(draft->descriptor, offset - WRITE_CHUNK, WRITE_CHUNK,
                            SYNC_FILE_RANGE_WRITE);
#endif
    }
    draft->size = ewi_max(draft->size, offset);
    return EW_OK;
}

ew_status ewi_draft_commit(ewi_draft *draft, ew_error *error) {
    if (fsync(draft->descriptor) != 0) return EWI_FAIL_IO(error, "cannot write %s", draft->path);
    if (!draft->temporary) {
        char unnamed[32];
        (void)snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", draft->descriptor);
        EWI_TRY(choose_temporary_name(draft, error));
        if (linkat(AT_FDCWD, unnamed, AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW) != 0)
            return EWI_FAIL_IO(error, "cannot write %s", draft->path);
    }
    if (rename(draft->temporary, draft->path) != 0)
        return EWI_FAIL_IO(error, "cannot replace %s", draft->path);
    free(draft->temporary);
    draft->temporary = NULL;
    EWI_SCOPED(close_descriptor) int folder = open_folder_of(draft->path, O_RDONLY);
    if (folder >= 0) fsync(folder);
    return EW_OK;
}

void ewi_draft_close(ewi_draft *draft) {
    if (draft->path) close_descriptor(&draft->descriptor);
    if (draft->temporary) unlink(draft->temporary);
    free(draft->temporary);
    free(draft->path);
    *draft = (ewi_draft){0};
}

static void unmap(void *context) {
    ewi_block *mapping = context;
    if (mapping->capacity) munmap(mapping->data, mapping->capacity);
    free(mapping);
}

static ew_status map_array(int descriptor, int flags, const char *path, ew_array shaped,
                           ew_array *array, ew_error *error) {
    ewi_block *mapping = ewi_calloc(1, sizeof *mapping, error);
    if (!mapping) return EW_NO_MEMORY;
    mapping->capacity = ew_array_bytes(&shaped);
    if (mapping->capacity) {
        mapping->data = mmap(NULL, mapping->capacity, PROT_READ | PROT_WRITE, flags, descriptor, 0);
        /* A private mapping counts as memory where that is limited, but only if it is writable. */
        if (mapping->data == MAP_FAILED && errno == ENOMEM && flags & MAP_PRIVATE)
            mapping->data = mmap(NULL, mapping->capacity, PROT_READ, flags, descriptor, 0);
        if (mapping->data == MAP_FAILED) {
            ewi_describe(error, EW_IO, "cannot map %s", path);
            free(mapping);
            return EW_IO;
        }
#ifdef MADV_HUGEPAGE
        madvise(mapping->data, mapping->capacity, MADV_HUGEPAGE);
#endif
    }
    *array = shaped;
    array->data = mapping->data;
    return ew_array_adopt(array, unmap, mapping, error);
}

ew_status ewi_map_file(const char *path, ew_array *bytes, ew_error *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    EWI_SCOPED(close_descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat about;
    if (descriptor < 0 || fstat(descriptor, &about) != 0)
        return EWI_FAIL_IO(error, "cannot open %s", path);
    if (!S_ISREG(about.st_mode))
        return EWI_FAIL(error, EW_INVALID, "%s is %s", path,
                        S_ISDIR(about.st_mode) ? "a folder, not a file" : "not a regular file");
    ew_array whole = {NULL, NULL, EW_UINT8, 1, {about.st_size}};
    return map_array(descriptor, MAP_PRIVATE | MAP_NORESERVE, path, whole, bytes, error);
}

ew_status ewi_open_unnamed(const char *folder, int *descriptor, ew_error *error) {
#ifdef O_TMPFILE
    *descriptor = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*descriptor >= 0) return EW_OK;
#endif
    size_t size = strlen(folder) + sizeof "/edgewise-XXXXXX";
    EWI_MEMORY char *path = ewi_calloc(size, 1, error);
    if (!path) return EW_NO_MEMORY;
    (void)snprintf(path, size, "%s/edgewise-XXXXXX", folder);
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor < 0) return EWI_FAIL_IO(error, "cannot write in %s", folder);
    unlink(path);
    return EW_OK;
}

ew_status ewi_vector_in_file(const char *folder, ew_dtype dtype, int64_t length, ew_array *vector,
                             ew_error *error) {
    ew_array shaped = {NULL, NULL, dtype, 1, {length}};
    int64_t bytes;
    EWI_TRY(ewi_array_measure(&shaped, &bytes, error));
    if (bytes == 0) return ewi_vector_create(dtype, 0, vector, error);
    EWI_SCOPED(close_descriptor) int descriptor = -1;
    EWI_TRY(ewi_open_unnamed(folder, &descriptor, error));
    /* Claiming the space now makes a full disk an error, and not a signal at some later write. */
    errno = posix_fallocate(descriptor, 0, bytes);
    if (errno) return EWI_FAIL_IO(error, "cannot write in %s", folder);
    return map_array(descriptor, MAP_SHARED, folder, shaped, vector, error);
}
