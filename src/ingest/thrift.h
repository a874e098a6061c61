/* A reader of fbthrift's compact protocol.
 *
 * The first fault is kept and ends the input. All reads after it yield zeros, which close every
 * struct and list, so callers need to look for a fault only once, at the end. */
#ifndef EWI_THRIFT_H
#define EWI_THRIFT_H

#include "base/util.h"

#include <stdbool.h>
#include <string.h>

typedef enum {
    EWI_THRIFT_STOP,
    EWI_THRIFT_TRUE, /* a bool field's value is its type */
    EWI_THRIFT_FALSE,
    EWI_THRIFT_BYTE,
    EWI_THRIFT_I16,
    EWI_THRIFT_I32,
    EWI_THRIFT_I64,
    EWI_THRIFT_DOUBLE,
    EWI_THRIFT_BINARY,
    EWI_THRIFT_LIST,
    EWI_THRIFT_SET,
    EWI_THRIFT_MAP,
    EWI_THRIFT_STRUCT,
    EWI_THRIFT_FLOAT,
} ewi_thrift_type;

typedef struct {
    const uint8_t *at, *end;
    bool swaps_doubles;
    const char *fault; /* completes "the reply ..." */
    const uint8_t *fault_at;
} ewi_thrift;

/* Zeroed before a struct's first field, as each id is sent relative to the one before. */
typedef struct {
    int id, type;
} ewi_thrift_field;

typedef struct {
    const uint8_t *bytes;
    int64_t size;
} ewi_thrift_binary;

__attribute__((cold)) void ewi_thrift_fail(ewi_thrift *input, const char *fault);

/* Reads up to the message's struct, and says whether it is a reply and not an exception. */
bool ewi_thrift_begin_reply(ewi_thrift *input);

/* Passes over a field's value, of any type. */
void ewi_thrift_skip(ewi_thrift *input, int type);

/* Enters a field's list of the `declared` type. Its length is at most the bytes that are left. */
int64_t ewi_thrift_list(ewi_thrift *input, ewi_thrift_field field, int declared);

ewi_thrift_binary ewi_thrift_read_binary(ewi_thrift *input);

/* Whether so many bytes are left; a fault if not. */
EWI_INLINE bool ewi_thrift_has(ewi_thrift *input, uint64_t bytes) {
    if (bytes <= (uint64_t)(input->end - input->at)) return true;
    ewi_thrift_fail(input, "is cut short");
    return false;
}

/* Whether a known field has its declared type; a fault if not, since skipping it loses data. */
EWI_INLINE bool ewi_thrift_expect(ewi_thrift *input, int type, int declared) {
    if (type != declared) ewi_thrift_fail(input, "has a field of the wrong type");
    return type == declared;
}

EWI_INLINE uint8_t ewi_thrift_byte(ewi_thrift *input) {
    return ewi_thrift_has(input, 1) ? *input->at++ : 0;
}

EWI_INLINE uint64_t ewi_thrift_varint(ewi_thrift *input) {
    uint64_t value = 0;
    for (int shift = 0; shift < 63; shift += 7) {
        uint64_t byte = ewi_thrift_byte(input);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    uint64_t top = ewi_thrift_byte(input);
    if (top <= 1) return value | top << 63;
    ewi_thrift_fail(input, "has a number of more than 64 bits");
    return 0;
}

/* An i16, i32 or i64. */
EWI_INLINE int64_t ewi_thrift_integer(ewi_thrift *input) {
    uint64_t zigzag = ewi_thrift_varint(input);
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

EWI_INLINE double ewi_thrift_double_unchecked(const uint8_t *at, bool swaps) {
    uint64_t bits;
    double value;
    memcpy(&bits, at, sizeof bits);
    if (swaps) bits = __builtin_bswap64(bits);
    memcpy(&value, &bits, sizeof value);
    return value;
}

EWI_INLINE double ewi_thrift_double(ewi_thrift *input) {
    if (!ewi_thrift_has(input, sizeof(double))) return 0;
    input->at += sizeof(double);
    return ewi_thrift_double_unchecked(input->at - sizeof(double), input->swaps_doubles);
}

/* Moves to a struct's next field; false at its end. */
EWI_INLINE bool ewi_thrift_next(ewi_thrift *input, ewi_thrift_field *field) {
    uint8_t header = ewi_thrift_byte(input);
    if (header == EWI_THRIFT_STOP) return false;
    int64_t id = header >> 4 ? field->id + (header >> 4) : ewi_thrift_integer(input);
    if (id != (int16_t)id) ewi_thrift_fail(input, "has a field id of more than 16 bits");
    *field = (ewi_thrift_field){(int16_t)id, header & 0x0f};
    return !input->fault;
}

#endif
