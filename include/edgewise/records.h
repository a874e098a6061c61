/* Graph-Learn's text format: a record on each line, tabs between its columns and no quoting. The
 * last column may hold several attributes, joined by delimiters of its own. */
#ifndef EDGEWISE_RECORDS_H
#define EDGEWISE_RECORDS_H

#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A field's kind. Any positive n is text that is read as its hash modulo n. */
enum { EW_RECORD_INT64 = -1, EW_RECORD_INT32 = -2, EW_RECORD_FLOAT = -3, EW_RECORD_TEXT = -4 };

typedef struct {
    const int64_t *kinds; /* of the plain columns, then of the attributes */
    int32_t num_columns, num_attributes;
    const char *delimiters; /* any one of these bytes ends an attribute */
    int64_t first_line;     /* the number of the text's first, for messages */
    bool skip_bad_lines;
} ew_record_format;

/* Each matrix has a row for each record, and its fields in their order. */
typedef struct {
    ew_array integers; /* int64, hashes included */
    ew_array floats;   /* float32 */
    ew_strings texts;  /* record after record */
    int64_t skipped;
} ew_records;

/* Reads every line but the blank ones. EW_INVALID names a bad line and the value. */
EW_CHECKED ew_status ew_parse_records(const char *text, int64_t size,
                                      const ew_record_format *format, ew_records *records,
                                      ew_error *error);

/* Releases every array. */
EW_API void ew_records_release(ew_records *records);

#ifdef __cplusplus
}
#endif
#endif
