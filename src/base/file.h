#ifndef EWI_FILE_H
#define EWI_FILE_H

#include "base/array.h"

/* A file that takes the place of `path` only when it is whole. */
typedef struct {
    int descriptor;
    char *path;      /* with symbolic links resolved, so that the link survives */
    char *temporary; /* its name meanwhile; NULL while it has none */
    int64_t size;
} ewi_draft;

/* Pass the draft to ewi_draft_close whatever this returns. */
ew_status ewi_draft_open(const char *path, ewi_draft *draft, ew_error *error);
ew_status ewi_draft_write(ewi_draft *draft, int64_t offset, const void *data, size_t size,
                          ew_error *error);
ew_status ewi_draft_commit(ewi_draft *draft, ew_error *error);

/* Leaves nothing behind of a draft that was not committed. */
void ewi_draft_close(ewi_draft *draft);

/* A whole file as a uint8 vector. Writes to it stay in this process, and need ewi_allow_writes. */
ew_status ewi_map_file(const char *path, ew_array *bytes, ew_error *error);

/* Opens a new file that has no name, and so vanishes with its descriptor. */
ew_status ewi_open_unnamed(const char *folder, int *descriptor, ew_error *error);

/* A zeroed vector in an unnamed file, whose pages the system can take back when memory is short. */
ew_status ewi_vector_in_file(const char *folder, ew_dtype dtype, int64_t length, ew_array *vector,
                             ew_error *error);

#endif
