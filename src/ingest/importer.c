/* Ids to nodes, and rows to their sheets. All threads look up a batch's ids, and only the rows
 * that need a decision, because an id is new, repeated or missing, are then taken in order. */
#include "base/limit.h"
#include "base/parallel.h"
#include "graph/slabs.h"
#include "ingest/sheet.h"
#include "ingest/shortcuts.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS_AT_ONCE = 1 << 18,
    SPILLED_AT_ONCE = 4 << 20, /* bytes */
    LOOKUP_GRAIN = 16 * EWI_ID_GROUP,
    OWNER_SIZE = 128,
    GROWING_ROOM = 3, /* a dictionary that doubles is there in both sizes */
};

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
    ewi_spool ends[2]; /* int32 sources and destinations */
    ewi_sheet sheet;
} relation;

struct ew_importer {
    ew_import_options options; /* with its own copy of the folder */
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
    ew_import_options own = options ? *options : (ew_import_options){0};
    *importer = NULL;
    EWI_TRY(ewi_spill_check(&own.spill, error));
    EWI_MEMORY char *folder = own.spill.folder ? ewi_strdup(own.spill.folder, error) : NULL;
    if (folder || !own.spill.folder) *importer = ewi_calloc(1, sizeof **importer, error);
    if (!*importer) return EW_NO_MEMORY;
    own.spill.folder = folder;
    folder = NULL;
    (*importer)->options = own;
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
    EWI_TRY(ewi_vector_create(EW_INT32, 0, &added->ends[0].tail, error));
    return ewi_vector_create(EW_INT32, 0, &added->ends[1].tail, error);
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
            ewi_id_at(cells, row + at, room[at], &wanted[at], NULL);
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
    EWI_TRY(ewi_id_at(cells, row, room, id, error));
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
        ew_array *ends = &in->edges->ends[side].tail;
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
    return ewi_sheet_append(in->sheet, &run, &in->importer->options, in->threads, error);
}

static ew_status take_rows(reading *in, ew_error *error) {
    int64_t count = in->rows.count, run_start = 0;
    if (in->edges) {
        ew_array *ends[] = {&in->edges->ends[0].tail, &in->edges->ends[1].tail};
        for (int side = 0; side < 2; side++) {
            EWI_TRY(ewi_array_reserve(ends[side], ends[side]->shape[0] + count, error));
            node_type *type = in->types[side];
            EWI_TRY(ewi_shortcuts_update(&type->shortcuts, &type->ids, error));
            in->nodes[side] = (int32_t *)ends[side]->data + ends[side]->shape[0];
        }
        in->any_unknown = false;
        ewi_parallel_for(in->threads, count, LOOKUP_GRAIN, look_up_ends, in);
        if (!in->any_unknown) {
            ends[1]->shape[0] = ends[0]->shape[0] += count;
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

static int64_t rows_at_once(const reading *in) {
    const ew_spill *spill = &in->importer->options.spill;
    int64_t bytes =
        spill->step_bytes ? ewi_min(spill->step_bytes, SPILLED_AT_ONCE) : SPILLED_AT_ONCE;
    int64_t fitting = bytes / (ewi_sheet_row_bytes(in->sheet) + 2 * (int64_t)sizeof(int32_t)) + 1;
    return spill->folder ? ewi_min(fitting, ROWS_AT_ONCE) : ROWS_AT_ONCE;
}

/* Goes by the rows so far, so that nobody has to find the limit by trial. */
static ew_status report_needed_limit(const reading *in, ew_error *error) {
    const ew_table_options *table = &in->rows.table->options;
    int64_t held = ewi_sheet_text_bytes(in->sheet), done = in->rows.rows_before + in->rows.first;
    for (int side = 0; side < (in->edges && in->types[0] != in->types[1] ? 2 : 1); side++)
        if (!in->edges || !in->types[side]->has_table)
            held += ewi_dictionary_bytes(&in->types[side]->ids);
    if (!done) return ewi_in_context(EW_NO_MEMORY, error, "%s", table->name);
    int64_t rows = ewi_max(table->expected_rows, done);
    double growth = GROWING_ROOM * (double)rows / (double)done - 1;
    return EWI_FAIL(
        error, EW_NO_MEMORY,
        "%s: the memory limit is too small for the ids and texts, which stay in memory: "
        "%s%" PRId64 " rows need about %" PRId64 " MB",
        table->name, rows > done ? "" : "the first ", rows,
        ewi_limit_needed((int64_t)(growth * (double)held) + 2 * (int64_t)SPILLED_AT_ONCE));
}

static ew_status take_within_limit(reading *in, ew_error *error) {
    const ew_spill *spill = &in->importer->options.spill;
    ew_status status = ewi_limit_admit(0, error);
    if (status == EW_OK) status = take_rows(in, error);
    for (int side = 0; in->edges && side < 2 && status == EW_OK; side++)
        status = ewi_spool_flush(&in->edges->ends[side], spill, error);
    return status == EW_NO_MEMORY && spill->memory_limit ? report_needed_limit(in, error) : status;
}

static ew_status read_table(reading *in, ew_table *table, const ew_use *uses, int32_t count,
                            ew_error *error) {
    const char *name = table->options.name;
    EWI_TRY(ewi_in_context(find_id_columns(in, uses, count, error), error, "%s", name));
    EWI_TRY(ewi_in_context(
        ewi_sheet_bind(in->sheet, table, uses, count, &in->importer->options.spill, error), error,
        "%s", name));
    in->threads = ew_get_num_threads();
    int64_t step = rows_at_once(in);
    for (int64_t rows_before = 0;;) {
        EWI_SCOPED(ewi_batch_release) struct ArrowArray batch = {0};
        EWI_TRY(ewi_table_next(table, &batch, error));
        if (!batch.release) break;
        for (int64_t first = 0; first < batch.length; first += step) {
            EWI_TRY(check_proceeding(in->importer, error));
            in->rows =
                (ewi_rows){table, &batch, first, ewi_min(batch.length - first, step), rows_before};
            EWI_TRY(take_within_limit(in, error));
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
    EWI_WITHIN_LIMIT(importer->options.spill.memory_limit);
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
    EWI_WITHIN_LIMIT(importer->options.spill.memory_limit);
    reading in = {importer};
    EWI_TRY(begin_step(importer, error));
    EWI_TRY(find_relation(importer, triple, &in.edges, error));
    in.sheet = &in.edges->sheet;
    for (int side = 0; side < 2; side++) {
        node_type *nodes = in.types[side] = &importer->types[in.edges->types[side]];
        if (!nodes->has_edges) EWI_TRY(ewi_dictionary_settle(&nodes->ids, error));
        nodes->has_edges = true;
        /* Only a guess, so a failure means nothing yet. */
        if (!importer->options.spill.folder)
            ewi_array_reserve(&in.edges->ends[side].tail,
                              in.sheet->rows + table->options.expected_rows, NULL);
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
    EWI_SCOPED_ARRAY(src);
    EWI_SCOPED_ARRAY(dst);
    EWI_TRY(ewi_spool_finish(&edges->ends[0], &src, error));
    EWI_TRY(ewi_spool_finish(&edges->ends[1], &dst, error));
    EWI_TRY(ewi_adjacency_from_ends(&options->spill, &src, &dst, graph->node_sets[types[0]].count,
                                    graph->node_sets[types[1]].count, &adjacency, error));
    ew_array_release(&src);
    ew_array_release(&dst);
    EWI_TRY(ew_graph_add_relation(graph, types[0], edges->name, types[1], adjacency, error));
    char owner[OWNER_SIZE];
    (void)snprintf(owner, sizeof owner, "relation '%s'", edges->name);
    return ewi_sheet_finish(&edges->sheet, edges->sheet.rows, owner, options,
                            &graph->relations[graph->num_relations - 1].columns, error);
}

ew_status ew_importer_finish_nodes(ew_importer *importer, const ew_graph **nodes, ew_error *error) {
    EWI_WITHIN_LIMIT(importer->options.spill.memory_limit);
    EWI_TRY(begin_step(importer, error));
    for (int32_t at = importer->graph.num_node_sets; at < importer->num_types; at++)
        EWI_TRY(finish_nodes(&importer->types[at], &importer->options, &importer->graph, error));
    importer->spent = false;
    *nodes = &importer->graph;
    return EW_OK;
}

ew_status ew_importer_finish(ew_importer *importer, ew_graph *graph, ew_error *error) {
    EWI_WITHIN_LIMIT(importer->options.spill.memory_limit);
    const ew_graph *nodes;
    *graph = (ew_graph){0};
    EWI_TRY(ew_importer_finish_nodes(importer, &nodes, error));
    importer->spent = true;
    for (int32_t at = 0; at < importer->num_types; at++)
        ewi_shortcuts_release(&importer->types[at].shortcuts);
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
        ewi_spool_release(&edges->ends[0]);
        ewi_spool_release(&edges->ends[1]);
        ewi_sheet_release(&edges->sheet);
    }
    ew_graph_release(&importer->graph);
    free((char *)importer->options.spill.folder);
    free(importer->types);
    free(importer->relations);
    free(importer);
}
