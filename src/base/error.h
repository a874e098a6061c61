#ifndef EWI_ERROR_H
#define EWI_ERROR_H

#include "edgewise/base.h"

#include <inttypes.h>

/* Returns from the calling function unless the call succeeded. */
#define EWI_TRY(call)                                                                              \
    do {                                                                                           \
        ew_status tried_ = (call);                                                                 \
        if (tried_ != EW_OK) return tried_;                                                        \
    } while (0)

/* Fills the error and yields the status, in a form that the compiler's analysis can follow. */
#define EWI_FAIL(error, status, ...) (ewi_describe(error, status, __VA_ARGS__), status)

/* The same for a failed system call: errno's text follows the message. */
#define EWI_FAIL_IO(error, ...) EWI_FAIL(error, EW_IO, __VA_ARGS__)

__attribute__((cold, format(printf, 3, 4))) void ewi_describe(ew_error *error, ew_status status,
                                                              const char *format, ...);

/* Puts "context: " before the message of a failure, and passes the status on. */
__attribute__((format(printf, 3, 4))) ew_status ewi_in_context(ew_status status, ew_error *error,
                                                               const char *format, ...);

#endif
