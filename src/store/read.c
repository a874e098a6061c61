/* Nothing in the file is trusted. Arrays carry no offsets: each starts where the last one ended,
 * so none can overlap another. */
#include "base/file.h"
#include "edgewise/dictionary.h"
#include "graph/adjacency.h"
#include "graph/columns.h"
#include "store/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *path;
    bool thorough; /* check all content now, not at first use */
    ew_array file;
    int64_t version, arrays_end, catalogue_offset;
    int64_t at; /* in the catalogue */
    char label[400];
    ew_error *error;
} reader;

static void close_reader(reader *in) {
    ew_array_release(&in->file);
}

static const char *file_at(const reader *in, int64_t offset) {
    return (const char *)in->file.data + offset;
}

static void set_label(reader *in, const char *what, const char *name) {
    (void)snprintf(in->label, sizeof in->label, "%s is damaged: %s '%s'", in->path, what, name);
}

static ew_status get_word(reader *in, void *word) {
    if (in->file.shape[0] - in->at < 8)
        return EWI_FAIL(in->error, EW_INVALID, "the catalogue ends early");
    memcpy(word, file_at(in, in->at), 8);
    in->at += 8;
    return EW_OK;
}

static ew_status get_number(reader *in, int32_t low, int64_t high, int32_t *number) {
    int64_t word = 0;
    EWI_TRY(get_word(in, &word));
    if (word < low || word > high)
        return EWI_FAIL(in->error, EW_INVALID,
                        "the catalogue has %" PRId64 " where %d to %" PRId64 " belongs", word, low,
                        high);
    *number = (int32_t)word;
    return EW_OK;
}

static ew_status get_name(reader *in, const char **name) {
    *name = file_at(in, in->at);
    const char *end = memchr(*name, 0, (size_t)(in->file.shape[0] - in->at));
    if (!end) return EWI_FAIL(in->error, EW_INVALID, "the catalogue ends within a name");
    in->at += end - *name + 1;
    return EW_OK;
}

static void release_file(void *file) {
    ew_array_release(file);
    free(file);
}

/* Takes the next bytes of the data. */
static ew_status claim(reader *in, int64_t alignment, int64_t size, void **start) {
    int64_t offset = ewi_round_up(in->arrays_end, alignment);
    if (size > in->catalogue_offset - offset)
        return EWI_FAIL(in->error, EW_INVALID, "an array runs past the end of the data");
    for (int64_t at = in->arrays_end; in->thorough && at < offset; at++)
        if (*file_at(in, at))
            return EWI_FAIL(in->error, EW_INVALID, "padding byte %" PRId64 " is not zero", at);
    in->arrays_end = offset + size;
    *start = (char *)in->file.data + offset;
    return EW_OK;
}

static ew_status place_array(reader *in, uint64_t checksum, ew_array *array) {
    int64_t size;
    void *hashes = NULL;
    EWI_TRY(ewi_array_measure(array, &size, in->error));
    bool paged = in->version > 1 && ewi_is_paged(size);
    EWI_TRY(claim(in, paged ? EWI_PAGE : EWI_STORE_ALIGNMENT, size, &array->data));
    if (paged)
        EWI_TRY(claim(in, EWI_STORE_ALIGNMENT,
                      ewi_ceil_div(size, EWI_PAGE) * (int64_t)sizeof checksum, &hashes));
    ew_array *file = ewi_calloc(1, sizeof *file, in->error);
    if (!file) return EW_NO_MEMORY;
    *file = ew_array_retain(&in->file);
    EWI_TRY(ew_array_adopt(array, release_file, file, in->error));
    return ewi_array_seal(array, (ewi_promise){checksum, hashes, in->label, in->thorough},
                          in->error);
}

static ew_status get_array(reader *in, ew_array *array) {
    int32_t dtype;
    uint64_t checksum = 0;
    EWI_TRY(get_number(in, EWI_ABSENT_ARRAY, EW_DTYPE_COUNT - 1, &dtype));
    if (dtype == EWI_ABSENT_ARRAY) return EW_OK;
    array->dtype = (ew_dtype)dtype;
    EWI_TRY(get_number(in, 0, EW_MAX_DIMS, &array->ndim));
    for (int axis = 0; axis < array->ndim; axis++)
        EWI_TRY(get_word(in, &array->shape[axis]));
    EWI_TRY(get_word(in, &checksum));
    EWI_TRY(place_array(in, checksum, array));
    return in->thorough ? ew_array_check(array, in->error) : EW_OK;
}

static ew_status get_strings(reader *in, ew_strings *strings) {
    EWI_TRY(get_array(in, &strings->offsets));
    return get_array(in, &strings->bytes);
}

static ew_status get_column(reader *in, ew_columns *columns) {
    EWI_SCOPED_ARRAY(values);
    EWI_SCOPED(ew_strings_release) ew_strings strings = {0};
    const char *name;
    int32_t kind, count_before = columns->count;
    EWI_TRY(get_name(in, &name));
    set_label(in, "column", name);
    EWI_TRY(get_number(in, 0, EW_COLUMN_KIND_COUNT - 1, &kind));
    EWI_TRY(get_array(in, &values));
    EWI_TRY(get_strings(in, &strings));
    ew_column column = {name, (ew_column_kind)kind, values, strings};
    EWI_TRY(ewi_column_check_shape(&column, EWI_ANY_ROWS, in->error));
    EWI_TRY(ew_columns_set(columns, &column, in->error));
    if (columns->count == count_before)
        return EWI_FAIL(in->error, EW_INVALID, "column '%s' occurs twice", name);
    return in->thorough ? ewi_column_verify(&column, in->error) : EW_OK;
}

static ew_status get_columns(reader *in, ew_columns *columns) {
    int32_t count;
    EWI_TRY(get_number(in, 0, INT32_MAX, &count));
    while (count--)
        EWI_TRY(get_column(in, columns));
    return EW_OK;
}

static ew_status get_node_set(reader *in, ew_graph *graph) {
    const char *name;
    int32_t count, direct;
    EWI_TRY(get_name(in, &name));
    EWI_TRY(get_number(in, 0, EW_MAX_NODES, &count));
    EWI_TRY(ew_graph_add_nodes(graph, name, count, in->error));
    ew_node_set *nodes = &graph->node_sets[graph->num_node_sets - 1];
    set_label(in, "the ids of node type", name);
    EWI_TRY(get_array(in, &nodes->ids.numbers));
    EWI_TRY(get_strings(in, &nodes->ids.text));
    EWI_TRY(get_array(in, &nodes->ids.slots));
    EWI_TRY(get_number(in, 0, 1, &direct));
    nodes->ids.direct = direct;
    EWI_TRY(get_word(in, &nodes->ids.base));
    return get_columns(in, &nodes->columns);
}

static ew_status get_relation(reader *in, ew_graph *graph) {
    const char *name;
    int32_t src_type, dst_type, reverse;
    EWI_TRY(get_name(in, &name));
    EWI_TRY(get_number(in, 0, graph->num_node_sets - 1, &src_type));
    EWI_TRY(get_number(in, 0, graph->num_node_sets - 1, &dst_type));
    EWI_TRY(get_number(in, -1, INT32_MAX, &reverse));
    set_label(in, "the edges of relation", name);
    EWI_SCOPED(ewi_csc_release) ew_csc csc = {.num_src = graph->node_sets[src_type].count,
                                              .num_dst = graph->node_sets[dst_type].count};
    EWI_TRY(get_array(in, &csc.offsets));
    EWI_TRY(get_array(in, &csc.indices));
    EWI_TRY(get_array(in, &csc.edge_ids));
    csc.num_edges = csc.indices.shape[0];
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *adjacency = NULL;
    EWI_TRY(ew_adjacency_from_csc(&csc, &adjacency, in->error));
    if (in->thorough) EWI_TRY(ew_adjacency_check(adjacency, true, in->error));
    EWI_TRY(ew_graph_add_relation(graph, src_type, name, dst_type, adjacency, in->error));
    ew_relation *relation = &graph->relations[graph->num_relations - 1];
    relation->reverse = reverse;
    return get_columns(in, &relation->columns);
}

static ew_status get_graph(reader *in, ew_graph *graph) {
    int32_t count;
    EWI_TRY(get_number(in, 0, INT32_MAX, &count));
    while (count--)
        EWI_TRY(get_node_set(in, graph));
    EWI_TRY(get_number(in, 0, INT32_MAX, &count));
    while (count--)
        EWI_TRY(get_relation(in, graph));
    EWI_TRY(get_columns(in, &graph->columns));
    if (in->at != in->file.shape[0] || in->arrays_end != in->catalogue_offset)
        return EWI_FAIL(in->error, EW_INVALID, "the catalogue does not account for every byte");
    EWI_TRY(ew_graph_check_shapes(graph, in->error));
    for (int32_t type = 0; in->thorough && type < graph->num_node_sets; type++)
        EWI_TRY(ew_dictionary_verify(&graph->node_sets[type].ids, in->error));
    return EW_OK;
}

static ew_status get_header(reader *in) {
    ewi_store_header header;
    int64_t size = in->file.shape[0];
    const char *path = in->path;
    if (size < EWI_MAGIC_SIZE || memcmp(in->file.data, EWI_STORE_MAGIC, EWI_MAGIC_SIZE) != 0)
        return EWI_FAIL(in->error, EW_DAMAGED, "%s is not an Edgewise store", path);
    if (size < (int64_t)sizeof header)
        return EWI_FAIL(in->error, EW_DAMAGED, "%s is truncated within its header", path);
    memcpy(&header, in->file.data, sizeof header);
    if (header.header_checksum != ewi_header_checksum(&header) ||
        header.catalogue_offset < (int64_t)sizeof header || header.catalogue_size < 0)
        return EWI_FAIL(in->error, EW_DAMAGED, "%s is damaged: its header is not intact", path);
    if (header.version < 1 || header.version > EW_STORE_VERSION)
        return EWI_FAIL(in->error, EW_DAMAGED,
                        "%s has format version %" PRId64 ", and this Edgewise reads up to %d", path,
                        header.version, EW_STORE_VERSION);
    uint64_t expected = (uint64_t)header.catalogue_offset + (uint64_t)header.catalogue_size;
    if (expected != (uint64_t)size)
        return EWI_FAIL(in->error, EW_DAMAGED, "%s is %s: it has %" PRId64 " bytes, not %" PRIu64,
                        path, expected > (uint64_t)size ? "truncated" : "damaged", size, expected);
    in->version = header.version;
    in->at = in->catalogue_offset = header.catalogue_offset;
    in->arrays_end = sizeof header;
    if (ewi_checksum(file_at(in, in->at), (size_t)header.catalogue_size) !=
        header.catalogue_checksum)
        return EWI_FAIL(in->error, EW_DAMAGED, "%s is damaged: its catalogue is not intact", path);
    return EW_OK;
}

static ew_status read_store(const char *path, bool thorough, ew_graph *graph, ew_error *error) {
    *graph = (ew_graph){0};
    EWI_SCOPED(close_reader) reader in = {.path = path, .thorough = thorough, .error = error};
    EWI_TRY(ewi_map_file(path, &in.file, error));
    EWI_TRY(get_header(&in));
    ew_status status = get_graph(&in, graph);
    if (status != EW_OK) ew_graph_release(graph);
    if (status == EW_OK || status == EW_NO_MEMORY || status == EW_DAMAGED) return status;
    if (error) error->status = EW_DAMAGED;
    return ewi_in_context(EW_DAMAGED, error, "%s is damaged", path);
}

ew_status ew_store_open(const char *path, ew_graph *graph, ew_error *error) {
    return read_store(path, false, graph, error);
}

ew_status ew_store_verify(const char *path, ew_error *error) {
    EWI_SCOPED(ew_graph_release) ew_graph graph;
    return read_store(path, true, &graph, error);
}
