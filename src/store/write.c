#include "base/file.h"
#include "base/spill.h"
#include "graph/columns.h"
#include "store/format.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct ew_store_writer {
    ewi_draft draft;
    int64_t end; /* of the last array */
    ew_array catalogue;
    uint64_t node_counts; /* a hash of those written */
    bool uses_up_edges;
    ew_error *error;
};

void ew_store_writer_release(ew_store_writer *writer) {
    if (!writer) return;
    ewi_draft_close(&writer->draft);
    ew_array_release(&writer->catalogue);
    free(writer);
}

static void release_writer_at(ew_store_writer **out) {
    ew_store_writer_release(*out);
}

static ew_status put_bytes(ew_store_writer *out, const void *bytes, size_t size) {
    int64_t *used = &out->catalogue.shape[0];
    EWI_TRY(ewi_array_reserve(&out->catalogue, *used + (int64_t)size, out->error));
    memcpy((char *)out->catalogue.data + *used, bytes, size);
    *used += (int64_t)size;
    return EW_OK;
}

static ew_status put_number(ew_store_writer *out, int64_t number) {
    return put_bytes(out, &number, sizeof number);
}

static ew_status put_name(ew_store_writer *out, const char *name) {
    return put_bytes(out, name, strlen(name) + 1);
}

enum { PIECE = 16 << 20, SPILLED_PIECE = 4 << 20 };

/* Piece by piece, so that an array larger than memory is read once. */
static ew_status put_content(ew_store_writer *out, const ew_array *array, bool uses_up,
                             uint64_t *checksum) {
    int64_t size = (int64_t)ew_array_bytes(array),
            most = ewi_is_spilled(array) ? SPILLED_PIECE : PIECE;
    ew_array bytes = {array->data, array->buffer, EW_UINT8, 1, {size}};
    EWI_SCOPED_ARRAY(loaded);
    bool paged = ewi_is_paged(size);
    int64_t offset = ewi_round_up(out->end, paged ? EWI_PAGE : EWI_STORE_ALIGNMENT);
    out->end = paged ? ewi_round_up(offset + size, EWI_STORE_ALIGNMENT) : offset + size;
    for (int64_t at = 0, piece; at < size; at += piece) {
        uint64_t hashes[PIECE / EWI_PAGE];
        piece = paged ? ewi_min(size - at, most - (offset + at) % most) : size;
        EWI_TRY(ewi_rows_load(&bytes, at, piece, &loaded, out->error));
        if (uses_up) ewi_rows_discard(&bytes, at, piece);
        *checksum += ewi_hash_pages(loaded.data, piece, at / EWI_PAGE, hashes);
        EWI_TRY(ewi_draft_write(&out->draft, offset + at, loaded.data, (size_t)piece, out->error));
        size_t listed = paged ? (size_t)ewi_ceil_div(piece, EWI_PAGE) * sizeof *hashes : 0;
        EWI_TRY(ewi_draft_write(&out->draft, out->end, hashes, listed, out->error));
        out->end += (int64_t)listed;
    }
    return EW_OK;
}

static ew_status put_array(ew_store_writer *out, const ew_array *array, bool uses_up) {
    if (!ewi_present(array)) return put_number(out, EWI_ABSENT_ARRAY);
    /* Damage in the store that it came from must not get a fresh checksum. */
    EWI_TRY(ew_array_check(array, out->error));
    uint64_t checksum = 0;
    EWI_TRY(put_content(out, array, uses_up, &checksum));
    EWI_TRY(put_number(out, array->dtype));
    EWI_TRY(put_number(out, array->ndim));
    EWI_TRY(put_bytes(out, array->shape, (size_t)array->ndim * sizeof *array->shape));
    return put_number(out, (int64_t)checksum);
}

static ew_status put_strings(ew_store_writer *out, const ew_strings *strings) {
    EWI_TRY(put_array(out, &strings->offsets, false));
    return put_array(out, &strings->bytes, false);
}

static ew_status put_columns(ew_store_writer *out, const ew_columns *columns) {
    EWI_TRY(put_number(out, columns->count));
    for (int32_t place = 0; place < columns->count; place++) {
        const ew_column *column = &columns->items[place];
        EWI_TRY(ewi_column_verify(column, out->error));
        EWI_TRY(put_name(out, column->name));
        EWI_TRY(put_number(out, column->kind));
        EWI_TRY(put_array(out, &column->values, false));
        EWI_TRY(put_strings(out, &column->strings));
    }
    return EW_OK;
}

static ew_status put_node_set(ew_store_writer *out, const ew_node_set *nodes) {
    EWI_TRY(put_name(out, nodes->name));
    EWI_TRY(put_number(out, nodes->count));
    EWI_TRY(put_array(out, &nodes->ids.numbers, false));
    EWI_TRY(put_strings(out, &nodes->ids.text));
    EWI_TRY(put_array(out, &nodes->ids.slots, false));
    EWI_TRY(put_number(out, nodes->ids.direct));
    EWI_TRY(put_number(out, nodes->ids.base));
    return put_columns(out, &nodes->columns);
}

static ew_status put_relation(ew_store_writer *out, const ew_relation *relation) {
    const ew_csc *csc = ew_adjacency_csc(relation->adjacency);
    EWI_TRY(ew_adjacency_check(relation->adjacency, true, out->error));
    EWI_TRY(put_name(out, relation->name));
    EWI_TRY(put_number(out, relation->src_type));
    EWI_TRY(put_number(out, relation->dst_type));
    EWI_TRY(put_number(out, relation->reverse));
    EWI_TRY(put_array(out, &csc->offsets, false));
    EWI_TRY(put_array(out, &csc->indices, out->uses_up_edges));
    EWI_TRY(put_array(out, &csc->edge_ids, out->uses_up_edges));
    return put_columns(out, &relation->columns);
}

static ew_status put_rest(ew_store_writer *out, const ew_graph *graph) {
    EWI_TRY(put_number(out, graph->num_relations));
    for (int32_t index = 0; index < graph->num_relations; index++)
        EWI_TRY(put_relation(out, &graph->relations[index]));
    return put_columns(out, &graph->columns);
}

static ew_status finish(ew_store_writer *out) {
    const void *catalogue = out->catalogue.data;
    size_t size = ew_array_bytes(&out->catalogue);
    ewi_store_header header = {.version = EW_STORE_VERSION,
                               .catalogue_offset = out->end,
                               .catalogue_size = (int64_t)size,
                               .catalogue_checksum = ewi_checksum(catalogue, size)};
    memcpy(header.magic, EWI_STORE_MAGIC, sizeof header.magic);
    header.header_checksum = ewi_header_checksum(&header);
    EWI_TRY(ewi_draft_write(&out->draft, out->end, catalogue, size, out->error));
    EWI_TRY(ewi_draft_write(&out->draft, 0, &header, sizeof header, out->error));
    return ewi_draft_commit(&out->draft, out->error);
}

ew_status ew_store_check_target(const char *path, ew_error *error) {
    EWI_SCOPED_ARRAY(old);
    ew_error opening;
    ew_status status = ewi_map_file(path, &old, &opening);
    if (status != EW_OK && opening.system_code != ENOENT) {
        if (error) *error = opening;
        return status;
    }
    size_t compared = (size_t)ewi_min(old.shape[0], EWI_MAGIC_SIZE);
    if (compared && memcmp(old.data, EWI_STORE_MAGIC, compared) != 0)
        return EWI_FAIL(error, EW_INVALID, "%s is not an Edgewise store, so it is not replaced",
                        path);
    EWI_SCOPED(ewi_draft_close) ewi_draft trial;
    return ewi_draft_open(path, &trial, error);
}

static uint64_t hash_node_counts(const ew_graph *graph) {
    uint64_t hash = 0;
    for (int32_t type = 0; type < graph->num_node_sets; type++)
        hash = ewi_hash(&graph->node_sets[type].count, sizeof(int64_t), hash);
    return hash;
}

ew_status ew_store_begin(const ew_graph *graph, const char *path, ew_store_writer **writer,
                         ew_error *error) {
    *writer = NULL;
    EWI_TRY(ew_graph_check_shapes(graph, error));
    EWI_TRY(ew_store_check_target(path, error));
    EWI_SCOPED(release_writer_at) ew_store_writer *out = ewi_calloc(1, sizeof *out, error);
    if (!out) return EW_NO_MEMORY;
    *out = (ew_store_writer){
        .end = sizeof(ewi_store_header), .node_counts = hash_node_counts(graph), .error = error};
    EWI_TRY(ewi_vector_create(EW_UINT8, 0, &out->catalogue, error));
    EWI_TRY(ewi_draft_open(path, &out->draft, error));
    EWI_TRY(put_number(out, graph->num_node_sets));
    for (int32_t type = 0; type < graph->num_node_sets; type++)
        EWI_TRY(put_node_set(out, &graph->node_sets[type]));
    *writer = out;
    out = NULL;
    return EW_OK;
}

ew_status ew_store_finish(ew_store_writer *writer, const ew_graph *graph, ew_error *error) {
    writer->error = error;
    EWI_TRY(ew_graph_check_shapes(graph, error));
    if (writer->node_counts != hash_node_counts(graph))
        return EWI_FAIL(error, EW_INVALID, "the store was begun with other nodes");
    EWI_TRY(put_rest(writer, graph));
    return finish(writer);
}

ew_status ew_store_finish_using_up(ew_store_writer *writer, const ew_graph *graph,
                                   ew_error *error) {
    writer->uses_up_edges = true;
    return ew_store_finish(writer, graph, error);
}

ew_status ew_store_save(const ew_graph *graph, const char *path, ew_error *error) {
    EWI_SCOPED(release_writer_at) ew_store_writer *writer = NULL;
    EWI_TRY(ew_store_begin(graph, path, &writer, error));
    return ew_store_finish(writer, graph, error);
}
