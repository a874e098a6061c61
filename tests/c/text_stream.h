/* An Arrow stream of three text columns, made by hand. */
#ifndef EWI_TEST_TEXT_STREAM_H
#define EWI_TEST_TEXT_STREAM_H

#include "edgewise/ingest.h"
#include "support.h"

enum { WIDTH = 3 };

/* A stream that gives one row at a time. */
typedef struct {
    const char *const (*rows)[WIDTH]; /* the first has the names, and the last is NULLs */
    int next, open_batches;
    struct ArrowSchema fields[WIDTH], *field_pointers[WIDTH];
} source;

typedef struct {
    source *from;
    struct ArrowArray columns[WIDTH], *column_pointers[WIDTH];
    int32_t offsets[WIDTH][2];
    const void *buffers[WIDTH][3];
} row_batch;

static inline void release_schema(struct ArrowSchema *schema) {
    schema->release = NULL;
}

static inline void release_stream(struct ArrowArrayStream *stream) {
    assert_int_equal(((source *)stream->private_data)->open_batches, 0);
    stream->release = NULL;
}

static inline void release_batch(struct ArrowArray *batch) {
    ((row_batch *)batch->private_data)->from->open_batches--;
    free(batch->private_data);
    batch->release = NULL;
}

static inline int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema) {
    source *from = stream->private_data;
    for (int at = 0; at < WIDTH; at++) {
        from->fields[at] = (struct ArrowSchema){"u", from->rows[0][at]};
        from->field_pointers[at] = &from->fields[at];
    }
    *schema = (struct ArrowSchema){"+s", .n_children = WIDTH, .children = from->field_pointers,
                                   .release = release_schema};
    return 0;
}

static inline int get_next(struct ArrowArrayStream *stream, struct ArrowArray *batch) {
    source *from = stream->private_data;
    const char *const *row = from->rows[++from->next];
    row_batch *made = row[0] ? malloc(sizeof *made) : NULL;
    *batch = (struct ArrowArray){0};
    if (!made) return 0;
    *made = (row_batch){from};
    from->open_batches++;
    for (int at = 0; at < WIDTH; at++) {
        made->offsets[at][1] = (int32_t)strlen(row[at]);
        made->buffers[at][1] = made->offsets[at];
        made->buffers[at][2] = row[at];
        made->columns[at] = (struct ArrowArray){1, .n_buffers = 3, .buffers = made->buffers[at]};
        made->column_pointers[at] = &made->columns[at];
    }
    *batch = (struct ArrowArray){1, .n_children = WIDTH, .children = made->column_pointers,
                                 .release = release_batch, .private_data = made};
    return 0;
}

static inline struct ArrowArrayStream stream_of(source *from) {
    return (struct ArrowArrayStream){get_schema, get_next, NULL, release_stream, from};
}

#endif
