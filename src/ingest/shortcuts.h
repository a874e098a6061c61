/* A larger, passing copy of a hashed dictionary, in which an id costs one cache miss instead of two
 * or three. It pays for itself because edges name each node many times. */
#ifndef EWI_SHORTCUTS_H
#define EWI_SHORTCUTS_H

#include "graph/dictionary.h"

/* A zeroed struct leaves every lookup to the dictionary. */
typedef struct {
    ew_array buckets;
    int64_t count; /* of the ids that it was made from */
    bool holds_text;
} ewi_shortcuts;

/* Makes the copy again if the dictionary is large and has grown enough since. */
ew_status ewi_shortcuts_update(ewi_shortcuts *shortcuts, const ew_dictionary *dictionary,
                               ew_error *error);

/* As ewi_find_ids. */
void ewi_shortcuts_find(const ewi_shortcuts *shortcuts, const ew_dictionary *dictionary,
                        const ewi_id *ids, int count, int32_t *nodes);

/* As ewi_find_numbers. */
void ewi_shortcuts_find_numbers(const ewi_shortcuts *shortcuts, const ew_dictionary *dictionary,
                                const int64_t *ids, int count, int32_t *nodes);

void ewi_shortcuts_release(ewi_shortcuts *shortcuts);

#endif
