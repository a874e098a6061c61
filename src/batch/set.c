/* The entry points of sets.h: they check what they are given, and collate.c copies it. */
#include "batch/collate.h"
#include "sample/sampler.h"

#include <string.h>

/* A set or a single graph, whose shapes have been checked. */
typedef struct {
    const ew_graph *graph;
    const ew_array *bounds, *scalars; /* NULL in a single graph */
    int32_t num_columns;              /* of the graph as a whole, without those two */
} source;

static source source_of(const ew_graph *graph) {
    source found = {graph, .num_columns = graph->columns.count};
    for (int32_t place = 0; place + 1 < graph->columns.count; place++) {
        const ew_column *pair = &graph->columns.items[place];
        if (strcmp(pair[0].name, EW_SET_BOUNDS) == 0 && strcmp(pair[1].name, EW_SET_SCALARS) == 0)
            found = (source){graph, &pair[0].values, &pair[1].values, place};
    }
    return found;
}

static int64_t num_bounds(const source *in) {
    return (int64_t)ewi_graph_owner(in->graph) + in->num_columns;
}

static int32_t num_columns(const source *in, int32_t owner) {
    return owner < ewi_graph_owner(in->graph) ? ewi_columns_of(in->graph, owner)->count
                                              : in->num_columns;
}

static bool is_scalar(const source *in, int32_t place) {
    if (in->scalars) return ((const uint8_t *)in->scalars->data)[place] != 0;
    return in->graph->columns.items[place].values.ndim == 0;
}

static ew_status check_shapes(const source *in, ew_error *error) {
    EWI_TRY(ew_graph_check_shapes(in->graph, error));
    const ew_array *bounds = in->bounds;
    if (!bounds) return EW_OK;
    if (bounds->dtype != EW_INT64 || bounds->ndim != 2 || bounds->shape[0] != num_bounds(in) ||
        bounds->shape[1] < 1 || !ewi_is_vector(in->scalars, EW_BOOL) ||
        in->scalars->shape[0] != in->num_columns)
        return EWI_FAIL(error, EW_INVALID, "the set's bounds do not fit its types and columns");
    return ew_array_check(in->scalars, error);
}

static ew_status check_content(const ew_graph *graph, ew_error *error) {
    for (int32_t index = 0; index < graph->num_relations; index++)
        EWI_TRY(ew_adjacency_check(graph->relations[index].adjacency, true, error));
    for (int32_t owner = 0; owner <= ewi_graph_owner(graph); owner++) {
        const ew_columns *columns = ewi_columns_of(graph, owner);
        for (int32_t place = 0; place < columns->count; place++) {
            const ew_column *column = &columns->items[place];
            EWI_TRY(ew_array_check(&column->values, error));
            EWI_TRY(ew_array_check(&column->strings.offsets, error));
            EWI_TRY(ew_array_check(&column->strings.bytes, error));
        }
    }
    return EW_OK;
}

static ew_status open_set(const ew_graph *set, source *in, ew_error *error) {
    *in = source_of(set);
    if (!in->bounds) return EWI_FAIL(error, EW_INVALID, "this is one graph, not a set of graphs");
    return check_shapes(in, error);
}

ew_status ew_set_count(const ew_graph *set, int64_t *count, ew_error *error) {
    source in;
    EWI_TRY(open_set(set, &in, error));
    *count = in.bounds->shape[1] - 1;
    return EW_OK;
}

ew_status ew_set_select(const ew_graph *set, const ew_array *indices, const char *folder,
                        ew_graph *selected, ew_error *error) {
    *selected = (ew_graph){0};
    source in;
    EWI_TRY(open_set(set, &in, error));
    int64_t stride = in.bounds->shape[1], count = indices->shape[0];
    EWI_TRY(ewi_check_numbers(indices, stride - 1, "graph", error));
    EWI_TRY(check_content(set, error));
    EWI_MEMORY ewi_run *runs = ewi_calloc((size_t)count, sizeof *runs, error);
    if (!runs) return EW_NO_MEMORY;
    for (int64_t at = 0; at < count; at++) {
        int64_t index = ((const int64_t *)indices->data)[at];
        runs[at] = (ewi_run){set, (const int64_t *)in.bounds->data + index, stride, 1, index};
    }
    return ewi_collate(&(ewi_collation){set, in.scalars, runs, count, folder}, selected, error);
}

static bool same_types(const ew_graph *a, const ew_graph *b) {
    bool same = a->num_node_sets == b->num_node_sets && a->num_relations == b->num_relations;
    for (int32_t type = 0; same && type < a->num_node_sets; type++)
        same = strcmp(a->node_sets[type].name, b->node_sets[type].name) == 0;
    for (int32_t index = 0; same && index < a->num_relations; index++) {
        const ew_relation *left = &a->relations[index], *right = &b->relations[index];
        same = left->src_type == right->src_type && left->dst_type == right->dst_type &&
               strcmp(left->name, right->name) == 0;
    }
    return same;
}

static ew_status check_like(const source *first, const source *in, ew_error *error) {
    if (!same_types(first->graph, in->graph))
        return EWI_FAIL(error, EW_INVALID, "its types are not those of the first");
    for (int32_t owner = 0; owner <= ewi_graph_owner(in->graph); owner++) {
        const ew_column *expected = ewi_columns_of(first->graph, owner)->items;
        const ew_column *found = ewi_columns_of(in->graph, owner)->items;
        int32_t wanted = num_columns(first, owner), count = num_columns(in, owner), place = 0;
        while (place < wanted && place < count &&
               strcmp(expected[place].name, found[place].name) == 0)
            place++;
        if (place < count)
            return EWI_FAIL(error, EW_INVALID, "the first has no column '%s' in that place",
                            found[place].name);
        if (place < wanted)
            return EWI_FAIL(error, EW_INVALID, "it lacks column '%s'", expected[place].name);
    }
    EWI_TRY(check_shapes(in, error));
    for (int32_t place = 0; place < in->num_columns; place++)
        if (is_scalar(first, place) != is_scalar(in, place))
            return EWI_FAIL(error, EW_INVALID, "column '%s' is %s, unlike the first graph's",
                            in->graph->columns.items[place].name,
                            is_scalar(in, place) ? "a single value" : "an array");
    return EW_OK;
}

/* The bounds of a single graph, as of a set of one. */
static void measure(const source *in, int64_t (*bounds)[2]) {
    const ew_graph *graph = in->graph;
    for (int32_t type = 0; type < graph->num_node_sets; type++)
        (*bounds++)[1] = graph->node_sets[type].count;
    for (int32_t index = 0; index < graph->num_relations; index++)
        (*bounds++)[1] = graph->relations[index].adjacency->csc.num_edges;
    for (int32_t place = 0; place < in->num_columns; place++)
        (*bounds++)[1] = ewi_joined_length(&graph->columns.items[place]);
}

ew_status ew_set_join(const ew_graph *items, int64_t count, int64_t first, const char *folder,
                      ew_graph *set, ew_error *error) {
    *set = (ew_graph){0};
    if (count < 1) return EWI_FAIL(error, EW_INVALID, "there are no graphs to join");
    source model = source_of(items);
    int64_t rows = num_bounds(&model), number = first;
    EWI_MEMORY ewi_run *runs = ewi_calloc((size_t)count, sizeof *runs, error);
    EWI_MEMORY int64_t (*measured)[2] = ewi_calloc((size_t)(count * rows), sizeof *measured, error);
    if (!runs || !measured) return EW_NO_MEMORY;
    for (int64_t at = 0; at < count; number += runs[at++].count) {
        source in = source_of(&items[at]);
        EWI_TRY(ewi_in_context(check_like(&model, &in, error), error, "graph %" PRId64, number));
        EWI_TRY(check_content(in.graph, error));
        if (!in.bounds) measure(&in, measured + at * rows);
        int64_t stride = in.bounds ? in.bounds->shape[1] : 2;
        runs[at] = (ewi_run){in.graph, in.bounds ? in.bounds->data : measured[at * rows], stride,
                             stride - 1, number};
    }
    EWI_SCOPED_ARRAY(scalars);
    EWI_TRY(ewi_vector_create(EW_BOOL, model.num_columns, &scalars, error));
    for (int32_t place = 0; place < model.num_columns; place++)
        ((bool *)scalars.data)[place] = is_scalar(&model, place);
    return ewi_collate(&(ewi_collation){items, &scalars, runs, count, folder}, set, error);
}

ew_status ew_set_membership(const ew_array *bounds, ew_array *graphs, ew_error *error) {
    *graphs = (ew_array){0};
    EWI_TRY(ew_array_check(bounds, error));
    const int64_t *starts = bounds->data;
    int64_t count = bounds->shape[0] - 1;
    if (!ewi_is_vector(bounds, EW_INT64) || count < 0 ||
        !ewi_offsets_rise_to(bounds, starts[count]))
        return EWI_FAIL(error, EW_INVALID, "bounds are an int64 vector that rises from 0");
    EWI_TRY(ewi_vector_create(EW_INT64, starts[count], graphs, error));
    int64_t *restrict out = graphs->data;
    for (int64_t graph = 0; graph < count; graph++)
        for (int64_t at = starts[graph], end = starts[graph + 1]; at < end; at++)
            out[at] = graph;
    return EW_OK;
}

/* ---- The sampler, whose topology is the whole set ---- */

static ew_status copy_columns(ew_sampler *sampler, const void *set, ew_error *error) {
    for (int32_t owner = 0; owner <= ewi_graph_owner(set); owner++) {
        const ew_columns *columns = ewi_columns_of(set, owner);
        for (int32_t place = 0; place < columns->count; place++)
            EWI_TRY(ew_columns_set(ewi_columns_of(&sampler->topology, owner),
                                   &columns->items[place], error));
    }
    return check_content(set, error);
}

static ew_status check_seeds(const ew_sampler *sampler, const ew_array *seeds, ew_error *error) {
    const ew_array *bounds = source_of(&sampler->topology).bounds;
    return ewi_check_numbers(seeds, bounds ? bounds->shape[1] - 1 : 0, "graph", error);
}

static ew_status draw(const ew_sampler *sampler, void *workspace, const ew_array *seeds,
                      uint64_t key, ew_graph *batch, ew_error *error) {
    (void)workspace, (void)key;
    EWI_TRY(ew_set_select(&sampler->topology, seeds, NULL, batch, error));
    const ew_column *bounds;
    EWI_TRY(ew_columns_get(&batch->columns, EW_SET_BOUNDS, &bounds, error));
    ew_array row = {bounds->values.data, NULL, EW_INT64, 1, {seeds->shape[0] + 1}};
    for (int32_t type = 0; type < batch->num_node_sets; type++) {
        EWI_TRY(ew_set_membership(&row, &batch->node_sets[type].trees, error));
        row.data = (int64_t *)row.data + row.shape[0];
    }
    return EW_OK;
}

static void keep_no_workspace(const ew_sampler *sampler, void *workspace) {
    (void)sampler, (void)workspace;
}

static void keep_nothing(ew_sampler *sampler) {
    (void)sampler;
}

ew_status ew_set_sampler_create(const ew_graph *set, ew_sampler **sampler, ew_error *error) {
    static const ewi_sampler_kind kind = {
        sizeof(ew_sampler), 1, copy_columns, check_seeds, draw, keep_no_workspace, keep_nothing};
    *sampler = NULL;
    source in;
    EWI_TRY(open_set(set, &in, error));
    return ewi_sampler_create(&kind, set, set, sampler, error);
}
