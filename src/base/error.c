#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void write_message(ew_error *error, const char *cause, const char *format, va_list values) {
    (void)vsnprintf(error->message, sizeof error->message, format, values);
    size_t used = strlen(error->message);
    if (cause) (void)snprintf(error->message + used, sizeof error->message - used, ": %s", cause);
}

void ewi_describe(ew_error *error, ew_status status, const char *format, ...) {
    if (!error) return;
    error->status = status;
    error->system_code = status == EW_IO ? errno : 0;
    va_list values;
    va_start(values, format);
    write_message(error, status == EW_IO ? strerror(error->system_code) : NULL, format, values);
    va_end(values);
}

ew_status ewi_in_context(ew_status status, ew_error *error, const char *format, ...) {
    if (status == EW_OK || !error) return status;
    ew_error inner = *error;
    va_list values;
    va_start(values, format);
    write_message(error, inner.message, format, values);
    va_end(values);
    return status;
}
