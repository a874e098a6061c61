/* What a stored array must hash to, and which of its pages have been found to. */
#ifndef EWI_SEAL_H
#define EWI_SEAL_H

#include "base/array.h"

enum { EWI_PAGE = 4096 }; /* of the format, whatever the machine's is */

/* Fills in the hash of each page of some bytes, seeded with its number, and returns their wrapping
 * sum. On all threads. */
uint64_t ewi_hash_pages(const void *data, int64_t size, int64_t first_page, uint64_t *hashes);

typedef struct {
    uint64_t checksum;      /* the sum of the hashes, or without them as ewi_checksum gives it */
    const uint64_t *hashes; /* optional; they must last as long as the array */
    const char *label;      /* names the array in an error; it is copied */
    bool only_read;         /* otherwise a whole check also makes the array writable */
} ewi_promise;

/* Makes ew_array_check hold a freshly adopted array to that promise. */
ew_status ewi_array_seal(ew_array *array, ewi_promise promise, ew_error *error);

void ewi_seal_release(ewi_seal *seal);

/* Prepares for reading that many scattered rows. If that, with the rows before, makes it cheaper to
 * read and check the whole array, this does so. Otherwise the array stays unchecked. */
ew_status ewi_expect_rows(const ew_array *array, int64_t count, ew_error *error);

/* For an array that is still unchecked after that: checks the pages of some of its bytes. */
ew_status ewi_check_bytes(const ew_array *array, const void *start, int64_t size, ew_error *error);

/* Turns off reading ahead in an unchecked array, until it is checked as a whole. */
void ewi_read_scattered(const ew_array *array);

#endif
