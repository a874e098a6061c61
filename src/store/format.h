/* The fixed parts of a store. docs/store-format.md describes all of it. */
#ifndef EWI_FORMAT_H
#define EWI_FORMAT_H

#include "base/hash.h"
#include "base/seal.h"
#include "edgewise/store.h"

#define EWI_STORE_MAGIC "EDGEWISE"

enum {
    EWI_MAGIC_SIZE = 8,
    EWI_STORE_ALIGNMENT = 64,
    EWI_ABSENT_ARRAY = -1, /* in place of an array's element type */
};

typedef struct {
    char magic[EWI_MAGIC_SIZE];
    int64_t version;
    int64_t catalogue_offset, catalogue_size; /* the catalogue ends the file */
    uint64_t catalogue_checksum;
    uint64_t reserved[2];
    uint64_t header_checksum;
} ewi_store_header;

_Static_assert(sizeof(ewi_store_header) == EWI_STORE_ALIGNMENT, "the first array follows at once");

/* Since version 2, such an array starts a page of the file, and its pages' hashes follow it. */
static inline bool ewi_is_paged(int64_t size) {
    return size > EWI_PAGE;
}

static inline uint64_t ewi_header_checksum(const ewi_store_header *header) {
    return ewi_checksum(header, offsetof(ewi_store_header, header_checksum));
}

#endif
