#ifndef EWI_SORT_H
#define EWI_SORT_H

#include <stdint.h>

typedef struct {
    int64_t key, value;
} ewi_keyed;

/* Sorts by key, keeping equals in order. `spare` is as long as `items`; the result is one of them.
 */
ewi_keyed *ewi_sort_keyed(ewi_keyed *items, ewi_keyed *spare, int64_t count);

#endif
