/* A graph's nodes are consecutive in a set, and so are its edges, both by id and by position in the
 * CSC. A union is therefore a series of copies, some with a constant added, and needs no sort. */
#include "batch/collate.h"

#include "base/file.h"
#include "graph/adjacency.h"

#include <stdio.h>
#include <string.h>

enum { RUNS_AHEAD = 3, BYTES_AHEAD = 1024 };

typedef struct {
    ewi_collation plan;
    int64_t *bounds; /* the result's */
    int64_t stride;
    ew_error *error;
} collator;

typedef struct {
    int64_t begin, count;
} span;

/* A column, by its place in every source. */
typedef struct {
    int32_t owner, place;
    int64_t row; /* of the bounds */
    int axis;    /* that it is joined along: the first or the last */
} slot;

static span span_of(const ewi_run *run, int64_t row) {
    const int64_t *bounds = run->bounds + row * run->stride;
    return (span){bounds[0], bounds[run->count] - bounds[0]};
}

static int64_t total_of(const collator *job, int64_t row) {
    return job->bounds[(row + 1) * job->stride - 1];
}

static const ew_column *column_of(const ew_graph *graph, const slot *at) {
    return &ewi_columns_of(graph, at->owner)->items[at->place];
}

static const ewi_run *run_ahead(const collator *job, int64_t index) {
    return &job->plan.runs[ewi_min(index + RUNS_AHEAD, job->plan.num_runs - 1)];
}

static void prefetch_span(const ew_array *array, span rows, int64_t row_bytes) {
    if (array->data && rows.count && row_bytes)
        ewi_prefetch_range((const char *)array->data + rows.begin * row_bytes,
                           ewi_min(rows.count * row_bytes, BYTES_AHEAD));
}

static ew_status create(const collator *job, ew_array shaped, ew_array *array) {
    if (!job->plan.folder)
        return ew_array_create(shaped.dtype, shaped.ndim, shaped.shape, array, job->error);
    int64_t bytes;
    EWI_TRY(ewi_array_measure(&shaped, &bytes, job->error));
    EWI_TRY(ewi_vector_in_file(job->plan.folder, EW_UINT8, bytes, array, job->error));
    shaped.data = array->data;
    shaped.buffer = array->buffer;
    *array = shaped;
    return EW_OK;
}

static ew_status create_vector(const collator *job, ew_dtype dtype, int64_t length,
                               ew_array *vector) {
    return create(job, (ew_array){.dtype = dtype, .ndim = 1, .shape = {length}}, vector);
}

/* Copies indices that lie in `from`, so that they start at `to`. Returns whether all did lie there.
 * It has no early exit, so that it vectorises. */
static bool move_narrow(const int32_t *restrict in, int32_t *restrict out, int64_t count, span from,
                        int64_t to) {
    uint32_t begin = (uint32_t)from.begin, limit = (uint32_t)from.count, outside = 0;
    for (int64_t at = 0; at < count; at++) {
        uint32_t local = (uint32_t)in[at] - begin;
        outside |= local >= limit;
        out[at] = (int32_t)(local + (uint32_t)to);
    }
    return !outside;
}

/* ---- Bounds ---- */

static int64_t length_of(const ew_graph *source, int64_t row) {
    if (row < source->num_node_sets) return source->node_sets[row].count;
    int32_t owner = ewi_graph_owner(source);
    if (row < owner) return source->relations[row - source->num_node_sets].adjacency->csc.num_edges;
    return ewi_joined_length(&source->columns.items[row - owner]);
}

static ew_status add_up_bounds(const collator *job, int64_t row) {
    int64_t *out = job->bounds + row * job->stride, total = *out++ = 0;
    for (int64_t index = 0; index < job->plan.num_runs; index++) {
        const ewi_run *run = &job->plan.runs[index];
        const int64_t *in = run->bounds + row * run->stride;
        int64_t length = length_of(run->source, row);
        for (int64_t at = 0; at < run->count; at++) {
            if (in[at] < 0 || in[at] > in[at + 1] || in[at + 1] > length ||
                __builtin_add_overflow(total, in[at + 1] - in[at], &total))
                return EWI_FAIL(job->error, EW_INVALID,
                                "the bounds of graph %" PRId64 " lie outside the set",
                                run->number + at);
            *out++ = total;
        }
    }
    return EW_OK;
}

/* ---- Edges ---- */

static bool move_edge_ids(const ew_csc *in, span edges, ew_array *ids, int64_t to) {
    if (ewi_is_vector(&in->edge_ids, EW_INT32) && ids->dtype == EW_INT32)
        return move_narrow((const int32_t *)in->edge_ids.data + edges.begin,
                           (int32_t *)ids->data + to, edges.count, edges, to);
    bool inside = true;
    for (int64_t at = 0; at < edges.count; at++) {
        int64_t local = ewi_edge_at(in, edges.begin + at) - edges.begin;
        inside &= local >= 0 && local < edges.count;
        ewi_set_index(ids->data, ids->dtype == EW_INT64, to + at, to + local);
    }
    return inside;
}

static ew_status copy_edges(const collator *job, int32_t index, ew_csc *out) {
    const ew_relation *model = &job->plan.model->relations[index];
    int64_t row = job->plan.model->num_node_sets + index, src_at = 0, edge_at = 0;
    int64_t *restrict offsets = out->offsets.data;
    for (int64_t at = 0; at < job->plan.num_runs; at++) {
        const ewi_run *run = &job->plan.runs[at], *later = run_ahead(job, at);
        const ew_csc *in = &later->source->relations[index].adjacency->csc;
        prefetch_span(&in->offsets, span_of(later, model->dst_type), sizeof(int64_t));
        prefetch_span(&in->indices, span_of(later, row), sizeof(int32_t));
        prefetch_span(&in->edge_ids, span_of(later, row), ewi_row_bytes(&in->edge_ids));

        in = &run->source->relations[index].adjacency->csc;
        span src = span_of(run, model->src_type), dst = span_of(run, model->dst_type);
        span edges = span_of(run, row);
        const int64_t *starts = (const int64_t *)in->offsets.data + dst.begin;
        for (int64_t node = 0; node < dst.count; node++)
            *offsets++ = starts[node] - edges.begin + edge_at;
        bool apart = starts[0] == edges.begin && starts[dst.count] == edges.begin + edges.count;
        if (edges.count) {
            apart &= move_narrow((const int32_t *)in->indices.data + edges.begin,
                                 (int32_t *)out->indices.data + edge_at, edges.count, src, src_at);
            if (ewi_present(&out->edge_ids))
                apart &= move_edge_ids(in, edges, &out->edge_ids, edge_at);
        }
        if (!apart)
            return EWI_FAIL(job->error, EW_INVALID,
                            "graph %" PRId64 " shares edges of '%s' with another graph",
                            run->number, model->name);
        src_at += src.count;
        edge_at += edges.count;
    }
    *offsets = edge_at;
    return EW_OK;
}

static ew_status add_relation(const collator *job, int32_t index, ew_graph *set) {
    const ew_relation *model = &job->plan.model->relations[index];
    bool has_ids = false;
    int32_t reverse = model->reverse;
    for (int64_t at = 0; at < job->plan.num_runs; at++) {
        const ew_relation *relation = &job->plan.runs[at].source->relations[index];
        has_ids |= ewi_present(&relation->adjacency->csc.edge_ids);
        if (relation->reverse != reverse) reverse = -1;
    }
    EWI_SCOPED(ewi_csc_release) ew_csc csc = {total_of(job, model->src_type),
                                              total_of(job, model->dst_type),
                                              total_of(job, set->num_node_sets + index)};
    EWI_TRY(create_vector(job, EW_INT64, csc.num_dst + 1, &csc.offsets));
    EWI_TRY(create_vector(job, EW_INT32, csc.num_edges, &csc.indices));
    if (has_ids)
        EWI_TRY(create_vector(job, csc.num_edges > INT32_MAX ? EW_INT64 : EW_INT32, csc.num_edges,
                              &csc.edge_ids));
    EWI_TRY(copy_edges(job, index, &csc));
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *adjacency = NULL;
    EWI_TRY(ewi_adjacency_from_valid_csc(&csc, &adjacency, job->error));
    adjacency->calls_before_clustering = EWI_CALLS_FOR_A_BATCH;
    EWI_TRY(ew_graph_add_relation(set, model->src_type, model->name, model->dst_type, adjacency,
                                  job->error));
    set->relations[index].reverse = reverse;
    return EW_OK;
}

/* ---- Columns ---- */

/* The node type that a column of node indices refers to, in one of its equal blocks. */
static ew_status find_node_type(const collator *job, const slot *at, const ew_column *column,
                                int64_t block, int64_t blocks, int32_t *type) {
    const ew_graph *graph = job->plan.model;
    int64_t names = ew_strings_count(&column->strings);
    EWI_TRY(ew_strings_check(&column->strings, job->error));
    *type = 0;
    if (!names && graph->num_node_sets == 1) return EW_OK;
    if (!names || (names > 1 && (!at->axis || names != column->values.shape[0])))
        return EWI_FAIL(job->error, EW_INVALID,
                        "column '%s' must name the type of its nodes, or in a graph column one "
                        "type for each row, but names %" PRId64,
                        column->name, names);
    const int64_t *start = (const int64_t *)column->strings.offsets.data + block * names / blocks;
    const char *name = (const char *)column->strings.bytes.data + start[0];
    size_t size = (size_t)(start[1] - start[0]);
    for (; *type < graph->num_node_sets; ++*type)
        if (strlen(graph->node_sets[*type].name) == size &&
            memcmp(graph->node_sets[*type].name, name, size) == 0)
            return EW_OK;
    return EWI_FAIL(job->error, EW_NOT_FOUND,
                    "column '%s' holds indices of node type '%.*s', which the graphs do not have",
                    column->name, (int)size, name);
}

/* Makes one block of copied node indices follow their nodes. */
static ew_status move_node_indices(const collator *job, const slot *at, int32_t type, int64_t width,
                                   bool wide, void *indices) {
    int64_t place = 0, node_at = 0;
    for (int64_t index = 0; index < job->plan.num_runs; index++) {
        const ewi_run *run = &job->plan.runs[index];
        span nodes = span_of(run, type);
        for (int64_t end = place + span_of(run, at->row).count * width; place < end; place++) {
            int64_t node = ewi_index_at(indices, wide, place);
            if (node == -1) continue;
            if (node < nodes.begin || node - nodes.begin >= nodes.count)
                return EWI_FAIL(job->error, EW_OUT_OF_RANGE,
                                "column '%s' of graph %" PRId64 " has node %" PRId64
                                ", but the graph has %" PRId64 " of type '%s'",
                                column_of(run->source, at)->name, run->number, node, nodes.count,
                                run->source->node_sets[type].name);
            ewi_set_index(indices, wide, place, node - nodes.begin + node_at);
        }
        node_at += nodes.count;
    }
    return EW_OK;
}

static void copy_block(const collator *job, const slot *at, int64_t block, int64_t row_bytes,
                       char *to) {
    for (int64_t index = 0; index < job->plan.num_runs; index++) {
        const ewi_run *run = &job->plan.runs[index], *later = run_ahead(job, index);
        prefetch_span(&column_of(later->source, at)->values, span_of(later, at->row), row_bytes);
        const ew_array *in = &column_of(run->source, at)->values;
        span rows = span_of(run, at->row);
        if (!rows.count) continue;
        memcpy(to, (const char *)in->data + (block * in->shape[at->axis] + rows.begin) * row_bytes,
               (size_t)(rows.count * row_bytes));
        to += rows.count * row_bytes;
    }
}

/* Values that are joined along their last axis are a block for each place on the other axes. */
static ew_status copy_values(const collator *job, const slot *at, const ew_column *column) {
    const ew_array *values = &column->values;
    int64_t bytes = (int64_t)ew_array_bytes(values), width = at->axis ? 1 : ew_array_width(values);
    if (!bytes) return EW_OK;
    int64_t row_bytes = width * (int64_t)ew_dtype_size(values->dtype);
    int64_t block_bytes = values->shape[at->axis] * row_bytes, blocks = bytes / block_bytes;
    for (int64_t block = 0; block < blocks; block++) {
        char *to = (char *)values->data + block * block_bytes;
        copy_block(job, at, block, row_bytes, to);
        if (column->kind != EW_NODE_INDEX) continue;
        int32_t type;
        EWI_TRY(find_node_type(job, at, column, block, blocks, &type));
        EWI_TRY(move_node_indices(job, at, type, width, values->dtype == EW_INT64, to));
    }
    return EW_OK;
}

/* Gives the copied codes strings of their own, since each source has other ones. With no `texts`
 * yet, it only counts the strings and their bytes. */
static ew_status copy_texts(const collator *job, const slot *at, ew_array *values,
                            ew_strings *texts, int64_t *count, int64_t *bytes) {
    int64_t *code = values->data, width = ew_array_width(values);
    *count = *bytes = 0;
    for (int64_t index = 0; index < job->plan.num_runs; index++) {
        const ewi_run *run = &job->plan.runs[index];
        const ew_column *in = column_of(run->source, at);
        const int64_t *starts = in->strings.offsets.data;
        for (int64_t left = span_of(run, at->row).count * width; left--; code++) {
            if (*code == -1) continue;
            if (*code < 0 || *code >= ew_strings_count(&in->strings) || starts[*code] < 0 ||
                starts[*code] > starts[*code + 1] || starts[*code + 1] > in->strings.bytes.shape[0])
                return EWI_FAIL(job->error, EW_INVALID,
                                "a value of column '%s' of graph %" PRId64 " stands for no string",
                                in->name, run->number);
            int64_t start = starts[*code], size = starts[*code + 1] - start;
            if (texts && size)
                memcpy((char *)texts->bytes.data + *bytes,
                       (const char *)in->strings.bytes.data + start, (size_t)size);
            *bytes += size;
            if (texts) {
                *code = *count;
                ((int64_t *)texts->offsets.data)[*count + 1] = *bytes;
            }
            ++*count;
        }
    }
    return EW_OK;
}

static ew_status collect_texts(const collator *job, const slot *at, ew_array *values,
                               ew_strings *texts) {
    int64_t count, bytes;
    EWI_TRY(copy_texts(job, at, values, NULL, &count, &bytes));
    EWI_TRY(create_vector(job, EW_INT64, count + 1, &texts->offsets));
    EWI_TRY(create_vector(job, EW_UINT8, bytes, &texts->bytes));
    *(int64_t *)texts->offsets.data = 0;
    return copy_texts(job, at, values, texts, &count, &bytes);
}

static bool same_content(const ew_array *a, const ew_array *b) {
    size_t bytes = ew_array_bytes(a);
    return bytes == ew_array_bytes(b) &&
           (!bytes || a->data == b->data || memcmp(a->data, b->data, bytes) == 0);
}

static const char *difference(const ew_column *a, const ew_column *b, int joined) {
    const ew_array *left = &a->values, *right = &b->values;
    if (a->kind != b->kind) return "kind of values";
    if (left->dtype != right->dtype) return "element type";
    int axes = (int)ewi_max(left->ndim, 1);
    if (axes != ewi_max(right->ndim, 1)) return "shape";
    for (int axis = 0; axis < axes; axis++)
        if (axis != joined && left->shape[axis] != right->shape[axis]) return "shape";
    if (a->kind == EW_TEXT || (same_content(&a->strings.offsets, &b->strings.offsets) &&
                               same_content(&a->strings.bytes, &b->strings.bytes)))
        return NULL;
    if (a->kind == EW_NODE_INDEX) return "node type";
    return a->kind == EW_CATEGORY ? "list of classes" : "list of feature names";
}

static const char *spell_shape(const ew_array *values, char *text, size_t size) {
    size_t used = (size_t)snprintf(text, size, "%s [", ew_dtype_name(values->dtype));
    for (int axis = 0; axis < values->ndim && used < size; axis++)
        used += (size_t)snprintf(text + used, size - used, "%s%" PRId64, axis ? ", " : "",
                                 values->shape[axis]);
    if (used < size) (void)snprintf(text + used, size - used, "]");
    return text;
}

static int axis_of(const collator *job, const slot *at, const ew_column *column) {
    return at->owner == ewi_graph_owner(job->plan.model) ? ewi_joined_axis(column) : 0;
}

/* The column that the result is like. A graph with no rows has no say: people write an empty column
 * in whatever type and shape comes to hand. */
static ew_status find_model(const collator *job, const slot *at, const ew_column **model) {
    const ewi_run *first = NULL;
    *model = column_of(job->plan.model, at);
    for (int64_t index = 0; index < job->plan.num_runs; index++) {
        const ewi_run *run = &job->plan.runs[index];
        if ((first && run->source == first->source) || !span_of(run, at->row).count) continue;
        const ew_column *column = column_of(run->source, at);
        if (!first) {
            first = run;
            *model = column;
        }
        const char *what = difference(*model, column, axis_of(job, at, *model));
        char here[96], there[96];
        if (what)
            return EWI_FAIL(job->error, EW_INVALID,
                            "column '%s' has another %s in graph %" PRId64
                            " (%s) than in graph %" PRId64 " (%s)",
                            column->name, what, run->number,
                            spell_shape(&column->values, here, sizeof here), first->number,
                            spell_shape(&(*model)->values, there, sizeof there));
    }
    return EW_OK;
}

static ew_status add_column(const collator *job, slot *at, ew_graph *set) {
    const ew_column *model;
    EWI_TRY(find_model(job, at, &model));
    ew_array shaped = model->values;
    shaped.ndim = (int)ewi_max(shaped.ndim, 1);
    at->axis = axis_of(job, at, model);
    shaped.shape[at->axis] = total_of(job, at->row);
    EWI_SCOPED_ARRAY(values);
    EWI_SCOPED(ew_strings_release) ew_strings texts = {0};
    EWI_TRY(create(job, shaped, &values));
    ew_column column = {model->name, model->kind, values, model->strings};
    EWI_TRY(copy_values(job, at, &column));
    if (model->kind == EW_TEXT) {
        EWI_TRY(collect_texts(job, at, &values, &texts));
        column.strings = texts;
    }
    return ew_columns_set(ewi_columns_of(set, at->owner), &column, job->error);
}

static ew_status add_columns(const collator *job, ew_graph *set) {
    int32_t last = ewi_graph_owner(set);
    for (int32_t owner = 0; owner <= last; owner++) {
        int64_t count = owner < last ? ewi_columns_of(job->plan.model, owner)->count
                                     : job->plan.scalars->shape[0];
        for (int32_t place = 0; place < count; place++)
            EWI_TRY(
                add_column(job, &(slot){owner, place, owner < last ? owner : last + place}, set));
    }
    return EW_OK;
}

static ew_status fill(collator *job, ew_graph *set) {
    const ewi_collation *plan = &job->plan;
    for (int64_t index = 0; index < plan->num_runs; index++)
        job->stride += plan->runs[index].count;
    int64_t rows = ewi_graph_owner(plan->model) + plan->scalars->shape[0];
    EWI_SCOPED_ARRAY(bounds);
    EWI_TRY(create(job, (ew_array){NULL, NULL, EW_INT64, 2, {rows, job->stride}}, &bounds));
    job->bounds = bounds.data;
    for (int64_t row = 0; row < rows; row++)
        EWI_TRY(add_up_bounds(job, row));
    for (int32_t type = 0; type < plan->model->num_node_sets; type++)
        EWI_TRY(ew_graph_add_nodes(set, plan->model->node_sets[type].name, total_of(job, type),
                                   job->error));
    for (int32_t index = 0; index < plan->model->num_relations; index++)
        EWI_TRY(add_relation(job, index, set));
    EWI_TRY(add_columns(job, set));
    EWI_TRY(
        ew_columns_set(&set->columns, &(ew_column){EW_SET_BOUNDS, EW_NUMBERS, bounds}, job->error));
    return ew_columns_set(&set->columns, &(ew_column){EW_SET_SCALARS, EW_NUMBERS, *plan->scalars},
                          job->error);
}

ew_status ewi_collate(const ewi_collation *plan, ew_graph *set, ew_error *error) {
    collator job = {*plan, .stride = 1, .error = error};
    ew_status status = fill(&job, set);
    if (status != EW_OK) ew_graph_release(set);
    return status;
}
