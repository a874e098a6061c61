/* One trial of the NebulaGraph decoder, shared by libFuzzer and the seeded test. An input is a byte
 * for the service, one for the number of columns, one for each column's type, and the message. */
#ifndef EWI_FUZZ_NEBULA_H
#define EWI_FUZZ_NEBULA_H

#include "edgewise/nebula.h"
#include "ingest/arrow_batch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define EVERY_TYPE "\0\1\2\3\4\5\6\7\10\11\12"
#define REPLY "\x82\x42\0\1m" "\x0c\0"
#define SUCCEEDED "\x15\0" "\x16\x0a"
#define NULL_CELL "\x15\0\0"
#define ONE_AND_A_HALF "\x47\x3f\xf8\0\0\0\0\0\0\0"
#define LEAP_DAY "\x14\xd0\x1f" "\x13\2" "\x13\x1d"
#define DATA_SET \
    "\x1c" "\x19\xb8" "\1a\1b\1c\1d\1e\1f\1g\1h\1i\1j\1k" "\x19\x2c" \
    "\x19\xbc" \
        "\xdc\x1b\1\x8c\1k\x21\0\0\0"                  /* a map */ \
        "\x21\0"                                       /* true */ \
        "\x36\5\0" "\x36\xd8\4\0" "\x36\2\0"           /* -3, 300, 1 */ \
        "\x36\xff\xff\xff\xff\xff\xff\xff\xff\xff\1\0" /* the least int64 */ \
        ONE_AND_A_HALF ONE_AND_A_HALF \
        "\x58\4a\xe5\x9b\xbe\0"                        /* a letter and a Chinese character */ \
        "\x6c" LEAP_DAY "\0\0"                         /* of 2024 */ \
        "\x8c" LEAP_DAY "\x13\1\x13\2\x13\3\x15\x08\0\0" /* at 01:02:03.000004 */ \
        "\0" \
    "\x19\xbc" \
        NULL_CELL "\x22\0" NULL_CELL NULL_CELL NULL_CELL NULL_CELL NULL_CELL \
        "\0"                                           /* EMPTY */ \
        NULL_CELL NULL_CELL "\x36\x0e\0"               /* 7 seconds */ \
        "\0" \
    "\0"
#define FROM_GRAPHD REPLY SUCCEEDED DATA_SET "\x18\3nba" "\0\0"
#define FROM_STORAGED REPLY "\x1c\x19\x0c\x16\2\0" DATA_SET "\x1b\1\x5c\2\x18\1c\0" "\0\0"
#define SAMPLE(text) {text, sizeof(text) - 1}

static const struct {
    const char *bytes;
    size_t size;
} samples[] = {
    SAMPLE("\0\13" EVERY_TYPE FROM_GRAPHD),
    SAMPLE("\1\13" EVERY_TYPE FROM_STORAGED),
};
/* clang-format on */

static inline void require(bool holds, const char *what) {
    if (holds) return;
    (void)fprintf(stderr, "the decoder broke its promise: %s\n", what);
    abort();
}

static inline void check_column(const struct ArrowArray *column, const char *format) {
    const uint8_t *validity = column->buffers[0];
    int64_t nulls = 0;
    for (int64_t row = 0; validity && row < column->length; row++)
        nulls += !(validity[row / 8] >> row % 8 & 1);
    require(nulls == column->null_count, "nulls are counted");
    if (*format != 'u') return;
    const int32_t *offsets = column->buffers[1];
    require(offsets[0] == 0, "text starts at 0");
    for (int64_t row = 0; row < column->length; row++) {
        int64_t size = offsets[row + 1] - offsets[row];
        require(size >= 0 && ewi_is_utf8((const uint8_t *)column->buffers[2] + offsets[row], size),
                "text is valid");
    }
}

/* Whether the input gave rows. Ends the process if they, or the failure, are not as documented. */
static inline bool try_decoding(const uint8_t *input, size_t size) {
    if (size < 2 || size - 2 < input[1]) return false;
    const uint8_t *types = input + 2, *message = types + input[1];
    int64_t message_size = input + size - message, kept = 0;
    ew_nebula_reply reply;
    ew_error error = {0};
    ew_status status =
        ew_nebula_decode(message, message_size, input[0] % 2, types, input[1], &reply, &error);
    bool has_rows = reply.rows.release;
    require(status == EW_OK || (status == EW_INVALID && error.message[0] && !has_rows),
            "a failure is explained and gives nothing");
    require(0 <= reply.data_begin && reply.data_begin <= reply.data_end &&
                reply.data_end < ewi_max(message_size, 1),
            "the data lies inside the message");
    if (!has_rows) return false;
    for (int at = 0; at < input[1]; at++)
        kept += types[at] != EW_NEBULA_SKIP;
    require(reply.rows.n_children == kept && reply.schema.n_children == kept, "no column is lost");
    require(reply.has_empty.shape[0] == reply.rows.length, "each row has its flag");
    for (int64_t at = 0; at < kept; at++) {
        require(reply.rows.children[at]->length == reply.rows.length, "columns are equally long");
        check_column(reply.rows.children[at], reply.schema.children[at]->format);
    }
    ew_nebula_reply_release(&reply);
    return true;
}

#endif
