#include "ingest/thrift.h"

enum {
    PROTOCOL_ID = 0x82,
    LITTLE_ENDIAN_VERSION = 1, /* of doubles, in which alone the two versions differ */
    BIG_ENDIAN_VERSION = 2,
    REPLY = 2,
    EXCEPTION = 3,
    LONG_LIST = 15,
    DEEPEST = 64,
};

void ewi_thrift_fail(ewi_thrift *input, const char *fault) {
    if (input->fault) return;
    input->fault = fault;
    input->fault_at = input->at;
    input->at = input->end;
}

static void pass(ewi_thrift *input, uint64_t bytes) {
    if (ewi_thrift_has(input, bytes)) input->at += bytes;
}

/* Every element takes a byte at least. */
static int64_t checked_count(ewi_thrift *input, uint64_t count) {
    return ewi_thrift_has(input, count) ? (int64_t)count : 0;
}

ewi_thrift_binary ewi_thrift_read_binary(ewi_thrift *input) {
    int64_t size = checked_count(input, ewi_thrift_varint(input));
    input->at += size;
    return (ewi_thrift_binary){input->at - size, size};
}

bool ewi_thrift_begin_reply(ewi_thrift *input) {
    if (ewi_thrift_byte(input) != PROTOCOL_ID)
        ewi_thrift_fail(input, "is not in Thrift's compact protocol");
    uint8_t packed = ewi_thrift_byte(input);
    int version = packed & 0x1f, kind = packed >> 5;
    if (version != LITTLE_ENDIAN_VERSION && version != BIG_ENDIAN_VERSION)
        ewi_thrift_fail(input, "is in an unknown version of the compact protocol");
    if (kind != REPLY && kind != EXCEPTION) ewi_thrift_fail(input, "is some other kind of message");
    input->swaps_doubles =
        (version == BIG_ENDIAN_VERSION) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    ewi_thrift_varint(input);      /* the sequence number */
    ewi_thrift_read_binary(input); /* the method */
    return kind == REPLY;
}

static int64_t begin_list(ewi_thrift *input, int *element_type) {
    uint8_t header = ewi_thrift_byte(input);
    *element_type = header & 0x0f;
    return checked_count(input, header >> 4 == LONG_LIST ? ewi_thrift_varint(input) : header >> 4);
}

int64_t ewi_thrift_list(ewi_thrift *input, ewi_thrift_field field, int declared) {
    if (!ewi_thrift_expect(input, field.type, EWI_THRIFT_LIST)) return 0;
    int element_type;
    int64_t count = begin_list(input, &element_type);
    return ewi_thrift_expect(input, element_type, declared) ? count : 0;
}

/* In a container, a bool has a byte of its own. */
static int as_element(int type) {
    return type == EWI_THRIFT_TRUE || type == EWI_THRIFT_FALSE ? EWI_THRIFT_BYTE : type;
}

static void skip(ewi_thrift *input, int type, int depth) {
    if (depth > DEEPEST) {
        ewi_thrift_fail(input, "is nested too deeply");
        return;
    }
    switch (type) {
    case EWI_THRIFT_TRUE:
    case EWI_THRIFT_FALSE:
        break;
    case EWI_THRIFT_BYTE:
        pass(input, 1);
        break;
    case EWI_THRIFT_FLOAT:
        pass(input, sizeof(float));
        break;
    case EWI_THRIFT_DOUBLE:
        pass(input, sizeof(double));
        break;
    case EWI_THRIFT_I16:
    case EWI_THRIFT_I32:
    case EWI_THRIFT_I64:
        ewi_thrift_varint(input);
        break;
    case EWI_THRIFT_BINARY:
        ewi_thrift_read_binary(input);
        break;
    case EWI_THRIFT_LIST:
    case EWI_THRIFT_SET: {
        int element_type;
        for (int64_t left = begin_list(input, &element_type); left && !input->fault; left--)
            skip(input, as_element(element_type), depth + 1);
        break;
    }
    case EWI_THRIFT_MAP: {
        int64_t left = checked_count(input, ewi_thrift_varint(input));
        for (uint8_t types = left ? ewi_thrift_byte(input) : 0; left && !input->fault; left--) {
            skip(input, as_element(types >> 4), depth + 1);
            skip(input, as_element(types & 0x0f), depth + 1);
        }
        break;
    }
    case EWI_THRIFT_STRUCT:
        for (ewi_thrift_field field = {0}; ewi_thrift_next(input, &field);)
            skip(input, field.type, depth + 1);
        break;
    default:
        ewi_thrift_fail(input, "has a field of an unknown type");
    }
}

void ewi_thrift_skip(ewi_thrift *input, int type) {
    skip(input, type, 0);
}
