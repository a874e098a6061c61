/* Ids to nodes, and rows to their sheets. All threads look up a batch's ids, and only the rows
 * that need a decision, because an id is new, repeated or missing, are then taken in order. */
#include "base/parallel.h"
#include "graph/adjacency.h"
#include "ingest/sheet.h"
#include "ingest/shortcuts.h"

#include <stdio.h>
#include <stdlib.h>

enum { ROWS_AT_ONCE = 1 << 18, LOOKUP_GRAIN = 16 * EWI_ID_GROUP, OWNER_SIZE = 128 };

typedef struct {
    char *name;
    ew_dictionary ids;
    ewi_shortcuts shortcuts;
    ewi_sheet sheet;
    bool has_table, has_edges;
} node_type;

typedef struct {
    char *name;
    int32_t types[2];
    ew_array ends[2]; /* int32 sources and destinations */
    ewi_sheet sheet;
} relation;

struct ew_importer {
    ew_import_options options;
    node_type *types;
    relation *relations;
    int32_t num_types, num_relations;
    ew_graph graph; /* what has been finished */
    bool spent;     /* finished or failed */
};

/* One table on its way in. A node table has one column of ids, and an edge table two. */
typedef struct {
    ew_importer *importer;
    ewi_sheet *sheet;
    relation *edges; /* NULL for nodes */
    node_type *types[2];
    int32_t columns[2];
    int threads;
    int64_t skipped;
    ewi_rows rows;
    int32_t *nodes[2]; /* of the rows' ends, or -1 */
    atomic_bool any_unknown;
} reading;

ew_status ew_importer_create(const ew_import_options *options, ew_importer **importer,
                             ew_error *error) {
    *importer = ewi_calloc(1, sizeof **importer, error);
    if (!*importer) return EW_NO_MEMORY;
    if (options) (*importer)->options = *options;
    return EW_OK;
}

static ew_status find_type(ew_importer *importer, const char *name, int32_t *place,
                           ew_error *error) {
    for (*place = 0; *place < importer->num_types; ++*place)
        if (strcmp(importer->types[*place].name, name) == 0) return EW_OK;
    if (importer->graph.num_node_sets)
        return EWI_FAIL(error, EW_INVALID, "the nodes were finished without type '%s'", name);
    node_type *types = ewi_realloc(importer->types, (size_t)*place + 1, sizeof *types, error);
    if (!types) return EW_NO_MEMORY;
    importer->types = types;
    node_type *added = &types[importer->num_types++];
    *added = (node_type){ewi_strdup(name, error)};
    return added->name ? ewi_dictionary_create(&added->ids, error) : EW_NO_MEMORY;
}

static ew_status find_relation(ew_importer *importer, const char *const triple[3], relation **found,
                               ew_error *error) {
    int32_t src, dst, count = importer->num_relations;
    EWI_TRY(find_type(importer, triple[0], &src, error));
    EWI_TRY(find_type(importer, triple[2], &dst, error));
    for (int32_t at = 0; at < count; at++) {
        relation *edges = *found = &importer->relations[at];
        if (edges->types[0] == src && edges->types[1] == dst && strcmp(edges->name, triple[1]) == 0)
            return EW_OK;
    }
    relation *all = ewi_realloc(importer->relations, (size_t)count + 1, sizeof *all, error);
    if (!all) return EW_NO_MEMORY;
    importer->relations = all;
    relation *added = *found = &all[importer->num_relations++];
    *added = (relation){ewi_strdup(triple[1], error), {src, dst}};
    if (!added->name) return EW_NO_MEMORY;
    EWI_TRY(ewi_vector_create(EW_INT32, 0, &added->ends[0], error));
    return ewi_vector_create(EW_INT32, 0, &added->ends[1], error);
}

static void look_up_group(const node_type *type, ewi_cells cells, int64_t row, int count,
                          int32_t *nodes) {
    const int64_t *numbers = ewi_plain_values(cells, EWI_SIGNED, sizeof *numbers);
    if (numbers) {
        ewi_shortcuts_find_numbers(&type->shortcuts, &type->ids, numbers + row, count, nodes);
        return;
    }
    ewi_id wanted[EWI_ID_GROUP];
    char room[EWI_ID_GROUP][EWI_SPELLING_SIZE];
    /* A cell that is no id stands as the empty one, which no node has. */
    if (!ewi_read_texts(cells, row, count, wanted))
        for (int at = 0; at < count; at++)
            ewi_cell_id(ewi_cell_at(cells, row + at, room[at]), &wanted[at]);
    ewi_shortcuts_find(&type->shortcuts, &type->ids, wanted, count, nodes);
}

static void look_up_ends(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    reading *in = context;
    int32_t signs = 0;
    for (int side = 0; side < 2; side++) {
        ewi_cells cells = ewi_cells_of(&in->rows, in->columns[side]);
        int32_t *nodes = in->nodes[side];
        for (int64_t row = begin; row < end; row += EWI_ID_GROUP)
            look_up_group(in->types[side], cells, row, (int)ewi_min(end - row, EWI_ID_GROUP),
                          nodes + row);
        for (int64_t row = begin; row < end; row++)
            signs |= nodes[row];
    }
    if (signs < 0) in->any_unknown = true;
}

/* Succeeds with a missing id only in an empty row. */
static ew_status read_id(const reading *in, int side, int64_t row, char *room, ewi_id *id,
                         ew_error *error) {
    ewi_cells cells = ewi_cells_of(&in->rows, in->columns[side]);
    if (!ewi_cell_id(ewi_cell_at(cells, row, room), id))
        return ewi_refuse_cell(cells, row, "an id: text or an exact integer", error);
    if (!ewi_id_missing(*id) || ewi_row_is_empty(&in->rows, row)) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "column '%s' has no id", cells.field->name);
}

static ew_status admit_node(reading *in, int64_t row, bool *admitted, ew_error *error) {
    char room[EWI_SPELLING_SIZE];
    ewi_id id;
    *admitted = false;
    EWI_TRY(read_id(in, 0, row, room, &id, error));
    if (ewi_id_missing(id)) return EW_OK;
    int64_t known = ewi_dictionary_count(&in->types[0]->ids);
    int32_t node;
    EWI_TRY(ewi_dictionary_add(&in->types[0]->ids, id, &node, error));
    *admitted = node == known;
    in->skipped += !*admitted;
    if (*admitted || in->importer->options.skip_repeated_ids) return EW_OK;
    id = ewi_id_spelled(id, room);
    return EWI_FAIL(error, EW_INVALID, "id '%.*s' is repeated", EWI_SHOWN(id));
}

static ew_status admit_edge(reading *in, int64_t row, bool *admitted, ew_error *error) {
    ew_unknown_nodes policy = in->importer->options.unknown_nodes;
    char room[2][EWI_SPELLING_SIZE];
    ewi_id ids[2] = {0};
    *admitted = false;
    for (int side = 0; side < 2; side++) {
        if (in->nodes[side][row] >= 0) continue;
        EWI_TRY(read_id(in, side, row, room[side], &ids[side], error));
        if (ewi_id_missing(ids[side])) return EW_OK;
        bool grows = !in->types[side]->has_table || policy == EW_UNKNOWN_ADD;
        if (grows && !in->importer->graph.num_node_sets) continue;
        in->skipped++;
        if (policy == EW_UNKNOWN_SKIP) return EW_OK;
        ewi_id id = ewi_id_spelled(ids[side], room[side]);
        return EWI_FAIL(error, EW_NOT_FOUND, "the %s '%.*s' is not among the ids of type '%s'",
                        side ? "destination" : "source", EWI_SHOWN(id), in->types[side]->name);
    }
    for (int side = 0; side < 2; side++) {
        int32_t node = in->nodes[side][row];
        if (node < 0) EWI_TRY(ewi_dictionary_add(&in->types[side]->ids, ids[side], &node, error));
        ew_array *ends = &in->edges->ends[side];
        ((int32_t *)ends->data)[ends->shape[0]++] = node;
    }
    *admitted = true;
    return EW_OK;
}

static ew_status keep_rows(reading *in, int64_t begin, int64_t end, ew_error *error) {
    if (begin == end) return EW_OK;
    ewi_rows run = in->rows;
    run.first += begin;
    run.count = end - begin;
    return ewi_sheet_append(in->sheet, &run, in->importer->options.fill, in->threads, error);
}

static ew_status take_rows(reading *in, ew_error *error) {
    int64_t count = in->rows.count, run_start = 0;
    if (in->edges) {
        ew_array *ends = in->edges->ends;
        for (int side = 0; side < 2; side++) {
            EWI_TRY(ewi_array_reserve(&ends[side], ends[side].shape[0] + count, error));
            node_type *type = in->types[side];
            EWI_TRY(ewi_shortcuts_update(&type->shortcuts, &type->ids, error));
            in->nodes[side] = (int32_t *)ends[side].data + ends[side].shape[0];
        }
        in->any_unknown = false;
        ewi_parallel_for(in->threads, count, LOOKUP_GRAIN, look_up_ends, in);
        if (!in->any_unknown) {
            ends[1].shape[0] = ends[0].shape[0] += count;
            return keep_rows(in, 0, count, error);
        }
    }
    for (int64_t row = 0; row < count; row++) {
        bool admitted;
        EWI_TRY(ewi_in_row((in->edges ? admit_edge : admit_node)(in, row, &admitted, error),
                           &in->rows, row, error));
        if (admitted) continue;
        EWI_TRY(keep_rows(in, run_start, row, error));
        run_start = row + 1;
    }
    return keep_rows(in, run_start, count, error);
}

static ew_status find_id_columns(reading *in, const ew_use *uses, int32_t count, ew_error *error) {
    int found[EW_ROLE_FEATURE] = {0}, edges = in->edges != NULL;
    for (int32_t at = 0; at < count; at++) {
        if ((unsigned)uses[at].role >= EW_ROLE_FEATURE) continue;
        found[uses[at].role]++;
        in->columns[uses[at].role == EW_ROLE_DESTINATION] = uses[at].column;
    }
    if (found[EW_ROLE_ID] == !edges && found[EW_ROLE_SOURCE] == edges &&
        found[EW_ROLE_DESTINATION] == edges)
        return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "nodes need one id, and edges one source and destination");
}

static ew_status check_proceeding(const ew_importer *importer, ew_error *error) {
    const ew_import_options *options = &importer->options;
    if (!options->proceed || options->proceed(options->context)) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "the import was stopped");
}

static ew_status read_table(reading *in, ew_table *table, const ew_use *uses, int32_t count,
                            ew_error *error) {
    const char *name = table->options.name;
    EWI_TRY(ewi_in_context(find_id_columns(in, uses, count, error), error, "%s", name));
    EWI_TRY(
        ewi_in_context(ewi_sheet_bind(in->sheet, table, uses, count, error), error, "%s", name));
    in->threads = ew_get_num_threads();
    for (int64_t rows_before = 0;;) {
        EWI_SCOPED(ewi_batch_release) struct ArrowArray batch = {0};
        EWI_TRY(ewi_table_next(table, &batch, error));
        if (!batch.release) break;
        for (int64_t first = 0; first < batch.length; first += ROWS_AT_ONCE) {
            EWI_TRY(check_proceeding(in->importer, error));
            in->rows = (ewi_rows){table, &batch, first, ewi_min(batch.length - first, ROWS_AT_ONCE),
                                  rows_before};
            EWI_TRY(take_rows(in, error));
        }
        rows_before += batch.length;
    }
    if (in->skipped)
        ewi_note(&in->importer->options, "%s: skipped %" PRId64 " row%s with %s", name, in->skipped,
                 in->skipped == 1 ? "" : "s", in->edges ? "an unknown node" : "a repeated id");
    in->importer->spent = false;
    return EW_OK;
}

/* The importer counts as spent until a table has been read to its end. */
static ew_status begin_step(ew_importer *importer, ew_error *error) {
    if (importer->spent) return EWI_FAIL(error, EW_INVALID, "the import has failed or finished");
    importer->spent = true;
    return EW_OK;
}

ew_status ew_importer_add_nodes(ew_importer *importer, const char *type, ew_table *table,
                                const ew_use *uses, int32_t count, ew_error *error) {
    int32_t place;
    EWI_TRY(begin_step(importer, error));
    EWI_TRY(find_type(importer, type, &place, error));
    node_type *nodes = &importer->types[place];
    if (nodes->has_edges || importer->graph.num_node_sets)
        return EWI_FAIL(error, EW_INVALID, "the nodes of type '%s' must come before its edges",
                        type);
    nodes->has_table = true;
    return read_table(&(reading){importer, &nodes->sheet, NULL, {nodes}}, table, uses, count,
                      error);
}

ew_status ew_importer_add_edges(ew_importer *importer, const char *const triple[3], ew_table *table,
                                const ew_use *uses, int32_t count, ew_error *error) {
    reading in = {importer};
    EWI_TRY(begin_step(importer, error));
    EWI_TRY(find_relation(importer, triple, &in.edges, error));
    in.sheet = &in.edges->sheet;
    for (int side = 0; side < 2; side++) {
        node_type *nodes = in.types[side] = &importer->types[in.edges->types[side]];
        if (!nodes->has_edges) EWI_TRY(ewi_dictionary_settle(&nodes->ids, error));
        nodes->has_edges = true;
        /* Only a guess, so a failure means nothing yet. */
        ewi_array_reserve(&in.edges->ends[side], in.sheet->rows + table->options.expected_rows,
                          NULL);
    }
    return read_table(&in, table, uses, count, error);
}

static ew_status finish_nodes(node_type *nodes, const ew_import_options *options, ew_graph *graph,
                              ew_error *error) {
    int64_t count = ewi_dictionary_count(&nodes->ids), added = count - nodes->sheet.rows;
    char owner[OWNER_SIZE];
    (void)snprintf(owner, sizeof owner, "node type '%s'", nodes->name);
    if (nodes->has_table && added)
        ewi_note(options, "%s: added %" PRId64 " node%s that only edges name", owner, added,
                 added == 1 ? "" : "s");
    EWI_TRY(ewi_dictionary_settle(&nodes->ids, error));
    EWI_TRY(ew_graph_add_nodes(graph, nodes->name, count, error));
    ew_node_set *made = &graph->node_sets[graph->num_node_sets - 1];
    made->ids = ew_dictionary_retain(&nodes->ids);
    return ewi_sheet_finish(&nodes->sheet, count, owner, options, &made->columns, error);
}

static ew_status finish_relation(relation *edges, const ew_import_options *options, ew_graph *graph,
                                 ew_error *error) {
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *adjacency = NULL;
    const int32_t *types = edges->types;
    EWI_TRY(ew_adjacency_from_coo(&edges->ends[0], &edges->ends[1],
                                  graph->node_sets[types[0]].count,
                                  graph->node_sets[types[1]].count, &adjacency, error));
    ew_array_release(&edges->ends[0]);
    ew_array_release(&edges->ends[1]);
    EWI_TRY(ew_graph_add_relation(graph, types[0], edges->name, types[1], adjacency, error));
    char owner[OWNER_SIZE];
    (void)snprintf(owner, sizeof owner, "relation '%s'", edges->name);
    return ewi_sheet_finish(&edges->sheet, edges->sheet.rows, owner, options,
                            &graph->relations[graph->num_relations - 1].columns, error);
}

ew_status ew_importer_finish_nodes(ew_importer *importer, const ew_graph **nodes, ew_error *error) {
    EWI_TRY(begin_step(importer, error));
    for (int32_t at = importer->graph.num_node_sets; at < importer->num_types; at++)
        EWI_TRY(finish_nodes(&importer->types[at], &importer->options, &importer->graph, error));
    importer->spent = false;
    *nodes = &importer->graph;
    return EW_OK;
}

ew_status ew_importer_finish(ew_importer *importer, ew_graph *graph, ew_error *error) {
    const ew_graph *nodes;
    *graph = (ew_graph){0};
    EWI_TRY(ew_importer_finish_nodes(importer, &nodes, error));
    importer->spent = true;
    for (int32_t at = 0; at < importer->num_relations; at++) {
        EWI_TRY(check_proceeding(importer, error));
        EWI_TRY(
            finish_relation(&importer->relations[at], &importer->options, &importer->graph, error));
    }
    *graph = importer->graph;
    importer->graph = (ew_graph){0};
    return EW_OK;
}

void ew_importer_release(ew_importer *importer) {
    if (!importer) return;
    for (int32_t at = 0; at < importer->num_types; at++) {
        free(importer->types[at].name);
        ew_dictionary_release(&importer->types[at].ids);
        ewi_shortcuts_release(&importer->types[at].shortcuts);
        ewi_sheet_release(&importer->types[at].sheet);
    }
    for (int32_t at = 0; at < importer->num_relations; at++) {
        relation *edges = &importer->relations[at];
        free(edges->name);
        ew_array_release(&edges->ends[0]);
        ew_array_release(&edges->ends[1]);
        ewi_sheet_release(&edges->sheet);
    }
    ew_graph_release(&importer->graph);
    free(importer->types);
    free(importer->relations);
    free(importer);
}
