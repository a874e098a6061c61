/* A bound on the process's resident memory, which large allocations are checked against. */
#ifndef EWI_LIMIT_H
#define EWI_LIMIT_H

#include "base/error.h"
#include "base/util.h"

/* Holds this thread to a limit, or with 0 to none, until the end of the scope. The allocator does
 * the checking, so that no table that grows can be overlooked. */
#define EWI_WITHIN_LIMIT(bytes)                                                                    \
    EWI_SCOPED(ewi_limit_restore) __attribute__((unused)) int64_t outer_limit_ =                   \
        ewi_limit_set(bytes)

int64_t ewi_limit_set(int64_t bytes);
void ewi_limit_restore(const int64_t *outer);

/* EW_NO_MEMORY unless the process can take so many more bytes. */
ew_status ewi_limit_admit(int64_t bytes, ew_error *error);

/* The bytes that it can take, once idle memory has been given back; INT64_MAX with no limit. */
int64_t ewi_limit_room(void);

/* The limit, in MB, under which it could take so many more. */
int64_t ewi_limit_needed(int64_t bytes);

#endif
