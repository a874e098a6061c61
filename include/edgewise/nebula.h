/* NebulaGraph's bulk replies, from Thrift's compact protocol straight to Arrow columns. */
#ifndef EDGEWISE_NEBULA_H
#define EDGEWISE_NEBULA_H

#include "edgewise/arrow.h"
#include "edgewise/base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    EW_NEBULA_GRAPHD,   /* answers with an ExecutionResponse */
    EW_NEBULA_STORAGED, /* answers with a ScanResponse */
} ew_nebula_service;

/* What a column becomes. */
typedef enum {
    EW_NEBULA_SKIP, /* nothing, whatever it holds */
    EW_NEBULA_BOOL,
    EW_NEBULA_INT8,
    EW_NEBULA_INT16,
    EW_NEBULA_INT32,
    EW_NEBULA_INT64,
    EW_NEBULA_FLOAT32, /* rounded, since every real number is sent as a double */
    EW_NEBULA_FLOAT64,
    EW_NEBULA_UTF8,
    EW_NEBULA_DATE32,
    EW_NEBULA_TIMESTAMP, /* microseconds with no zone, from a DATETIME or from whole seconds */
    EW_NEBULA_TYPE_COUNT
} ew_nebula_type;

typedef struct {
    /* The bytes of the DataSet, or two zeros if there is none. With one zero byte in their place
     * the message is small and still whole, and any Thrift library can read its other fields. */
    int64_t data_begin, data_end;
    /* A record batch of the columns that are not skipped, in which NULL and EMPTY are both null.
     * These three are zeroed if there is no DataSet, or the reply says that something failed. */
    struct ArrowSchema schema;
    struct ArrowArray rows;
    ew_array has_empty; /* bool, for each row: one of those columns was EMPTY */
} ew_nebula_reply;

/* Decodes one whole Thrift message, of version 1 or 2 and under 2 GB, without its frame. `types`
 * has an ew_nebula_type for each column. It takes one pass, on the calling thread, and memory in
 * proportion to `size`. The result does not point into the message.
 *
 * EW_INVALID: the message is cut short or malformed, it has another number of columns, or a value
 * is an error such as BAD_DATA, of another type, or out of its type's range. */
EW_CHECKED ew_status ew_nebula_decode(const void *message, int64_t size, ew_nebula_service service,
                                      const uint8_t *types, int64_t num_columns,
                                      ew_nebula_reply *reply, ew_error *error);

/* Releases whatever has not been moved out of the reply. */
EW_API void ew_nebula_reply_release(ew_nebula_reply *reply);

#ifdef __cplusplus
}
#endif
#endif
