#include "ingest/arrow_batch.h"

#include <stdlib.h>
#include <string.h>

static bool is_text(const ewi_arrow_column *column) {
    return column->format[0] == 'u';
}

/* An odd number of cache lines, or a row's cells could all fall into one cache set. The extra
 * value is the last offset of text. */
static int64_t room_for(int64_t num_rows, int bits) {
    return (ewi_ceil_div((num_rows + 1) * bits, 8L * EWI_CACHE_LINE) | 1) * EWI_CACHE_LINE;
}

ew_status ewi_arrow_batch_allocate(ewi_arrow_batch *batch, int64_t num_rows, ew_error *error) {
    int64_t bitmap_bytes = room_for(num_rows, 1), value_bytes = 0, validity_bytes = 0;
    for (int64_t at = 0; at < batch->num_columns; at++) {
        if (!batch->columns[at].format) continue;
        value_bytes += room_for(num_rows, batch->columns[at].bits);
        validity_bytes += bitmap_bytes;
    }
    EWI_TRY(ewi_vector_create(EW_UINT8, value_bytes + validity_bytes, &batch->memory, error));
    batch->num_rows = num_rows;
    uint8_t *values = batch->memory.data, *validity = values + value_bytes;
    memset(validity, 0xff, (size_t)validity_bytes);
    for (int64_t at = 0; at < batch->num_columns; at++) {
        ewi_arrow_column *column = &batch->columns[at];
        if (!column->format) continue;
        column->values = values;
        column->validity = validity;
        if (column->bits == 1) memset(values, 0, (size_t)bitmap_bytes);
        if (is_text(column)) {
            *(int32_t *)column->values = 0;
            EWI_TRY(ewi_vector_create(EW_UINT8, 0, &column->text, error));
        }
        values += room_for(num_rows, column->bits);
        validity += bitmap_bytes;
    }
    return EW_OK;
}

ew_status ewi_arrow_set_text(ewi_arrow_column *column, int64_t row, const uint8_t *bytes,
                             int64_t size, ew_error *error) {
    int32_t *offsets = column->values;
    EWI_TRY(ewi_array_resize(&column->text, offsets[row] + size, error));
    memcpy((uint8_t *)column->text.data + offsets[row], bytes, (size_t)size);
    offsets[row + 1] = (int32_t)(offsets[row] + size);
    return EW_OK;
}

void ewi_arrow_set_null(ewi_arrow_column *column, int64_t row) {
    column->validity[row / 8] &= (uint8_t)~(1 << row % 8);
    column->null_count++;
    if (is_text(column)) {
        int32_t *offsets = column->values;
        offsets[row + 1] = offsets[row];
    } else {
        int64_t bytes = column->bits / 8;
        memset((uint8_t *)column->values + row * bytes, 0, (size_t)bytes);
    }
}

void ewi_arrow_batch_release(ewi_arrow_batch *batch) {
    for (int64_t at = 0; batch->columns && at < batch->num_columns; at++)
        ew_array_release(&batch->columns[at].text);
    free(batch->columns);
    ew_array_release(&batch->memory);
    *batch = (ewi_arrow_batch){0};
}

/* A consumer may move a child out and keep it longer than the rest, so each has its own hold. */
typedef struct {
    const void *buffers[3];
    ew_array memory, text;
} column_hold;

static void release_array(struct ArrowArray *array) {
    for (int64_t at = 0; at < array->n_children; at++)
        if (array->children[at]->release) array->children[at]->release(array->children[at]);
    column_hold *hold = array->private_data;
    ew_array_release(&hold->memory);
    ew_array_release(&hold->text);
    free(hold);
    free((void *)array->children);
    array->release = NULL;
}

static void release_schema(struct ArrowSchema *schema) {
    for (int64_t at = 0; at < schema->n_children; at++)
        if (schema->children[at]->release) schema->children[at]->release(schema->children[at]);
    free(schema->private_data);
    free((void *)schema->children);
    schema->release = NULL;
}

static ew_status export_field(const ewi_arrow_column *column, struct ArrowSchema *field,
                              ew_error *error) {
    char *name = ewi_calloc((size_t)column->name_size + 1, 1, error);
    if (!name) return EW_NO_MEMORY;
    if (column->name) memcpy(name, column->name, (size_t)column->name_size);
    *field = (struct ArrowSchema){.format = column->format,
                                  .name = name,
                                  .flags = ARROW_FLAG_NULLABLE,
                                  .release = release_schema,
                                  .private_data = name};
    return EW_OK;
}

static ew_status export_values(const ewi_arrow_batch *batch, const ewi_arrow_column *column,
                               struct ArrowArray *array, ew_error *error) {
    column_hold *hold = ewi_calloc(1, sizeof *hold, error);
    if (!hold) return EW_NO_MEMORY;
    *hold = (column_hold){
        {column->null_count ? column->validity : NULL, column->values, column->text.data},
        ew_array_retain(&batch->memory),
        ew_array_retain(&column->text)};
    *array = (struct ArrowArray){.length = batch->num_rows,
                                 .null_count = column->null_count,
                                 .n_buffers = is_text(column) ? 3 : 2,
                                 .buffers = hold->buffers,
                                 .release = release_array,
                                 .private_data = hold};
    return EW_OK;
}

ew_status ewi_arrow_batch_export(const ewi_arrow_batch *batch, struct ArrowSchema *schema,
                                 struct ArrowArray *array, ew_error *error) {
    const ewi_arrow_column whole = {.format = "+s"};
    EWI_TRY(export_field(&whole, schema, error));
    EWI_TRY(export_values(batch, &whole, array, error));
    array->n_buffers = 1;
    /* The children lie behind the pointers to them. */
    size_t most = (size_t)batch->num_columns;
    schema->children = ewi_calloc(most, sizeof(void *) + sizeof *schema, error);
    array->children = ewi_calloc(most, sizeof(void *) + sizeof *array, error);
    if (!schema->children || !array->children) return EW_NO_MEMORY;
    struct ArrowSchema *field = (void *)(schema->children + most);
    struct ArrowArray *values = (void *)(array->children + most);
    for (size_t at = 0; at < most; at++) {
        if (!batch->columns[at].format) continue;
        EWI_TRY(export_field(&batch->columns[at], field, error));
        schema->children[schema->n_children++] = field++;
        EWI_TRY(export_values(batch, &batch->columns[at], values, error));
        array->children[array->n_children++] = values++;
    }
    return EW_OK;
}

bool ewi_is_utf8(const uint8_t *bytes, int64_t size) {
    static const uint32_t least_with[] = {0, 0x80, 0x800, 0x10000};
    for (int64_t at = 0; at < size;) {
        uint32_t lead = bytes[at++];
        if (lead < 0x80) continue;
        int more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
        if (lead < 0xc0 || lead >= 0xf8 || more > size - at) return false;
        uint32_t point = lead & 0x3fU >> more;
        for (int64_t end = at + more; at < end; at++) {
            if (bytes[at] >> 6 != 2) return false;
            point = point << 6 | (bytes[at] & 0x3f);
        }
        if (point < least_with[more] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
            return false;
    }
    return true;
}
