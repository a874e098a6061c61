/* Which relation gains which reverses, and their columns. */
#include "base/deal.h"
#include "base/limit.h"
#include "graph/slabs.h"
#include "ingest/reverses.h"

#include <stdio.h>
#include <string.h>

static ew_status extend_column(ew_column *column, const ew_array *origins, const ew_spill *spill,
                               ew_error *error) {
    const ew_array *values = &column->values;
    int64_t had = values->shape[0], added = origins->shape[0];
    EWI_TRY(ew_array_check(values, error));
    EWI_SCOPED_ARRAY(longer);
    EWI_TRY(ewi_spillable_like(spill, values, had + added, &longer, error));
    EWI_TRY(ewi_rows_copy(values, &longer, error));
    ew_array copies = ewi_rows_view(&longer, had, added);
    EWI_TRY(ewi_gather_rows(spill, values, origins, &copies, error));
    ew_array_release(&column->values);
    column->values = ewi_move(&longer);
    return EW_OK;
}

/* Gives `relation` the reverses of the edges of `opposite`, which may be the same one. */
static ew_status complete(ew_relation *relation, const ew_relation *opposite,
                          const ew_undirected_options *options, ew_error *error) {
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *merged = NULL;
    EWI_SCOPED_ARRAY(origins);
    EWI_TRY(ewi_in_context(ewi_merge_reverses(relation->adjacency, opposite->adjacency, options,
                                              &merged, &origins, error),
                           error, "adding the reverses of '%s'", opposite->name));
    if (!merged) return EW_OK;
    if (relation != opposite && relation->columns.count)
        return EWI_FAIL(error, EW_INVALID,
                        "relation '%s' has columns of its own, and lacks %" PRId64
                        " reverses of '%s'",
                        relation->name, merged->csc.num_edges - relation->adjacency->csc.num_edges,
                        opposite->name);
    for (int32_t at = 0; at < relation->columns.count; at++)
        EWI_TRY(extend_column(&relation->columns.items[at], &origins, &options->spill, error));
    ew_adjacency_release(relation->adjacency);
    relation->adjacency = ew_adjacency_retain(merged);
    return EW_OK;
}

static bool is_named_reverse(const ew_relation *reverse, const ew_relation *forward) {
    return reverse->src_type == forward->dst_type && reverse->dst_type == forward->src_type &&
           strncmp(reverse->name, "rev_", 4) == 0 && strcmp(reverse->name + 4, forward->name) == 0;
}

/* Appends "rev_NAME": with the same edge ids and columns or, if those are dropped, still empty. */
static ew_status add_reverse(ew_graph *graph, int32_t index, const ew_undirected_options *options,
                             ew_error *error) {
    ew_relation forward = graph->relations[index];
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *reversed = NULL;
    if (options->drop_edge_columns) {
        const ew_csc *csc = &forward.adjacency->csc;
        ew_array none = {NULL, NULL, EW_INT32, 1};
        // NOLINTNEXTLINE(readability-suspicious-call-argument): the swap is the point
        EWI_TRY(ew_adjacency_from_coo(&none, &none, csc->num_dst, csc->num_src, &reversed, error));
    } else {
        EWI_TRY(ewi_adjacency_reverse(&options->spill, forward.adjacency, &reversed, error));
    }
    size_t size = strlen(forward.name) + sizeof "rev_";
    EWI_MEMORY char *name = ewi_calloc(size, 1, error);
    if (!name) return EW_NO_MEMORY;
    (void)snprintf(name, size, "rev_%s", forward.name);
    // NOLINTNEXTLINE(readability-suspicious-call-argument)
    EWI_TRY(
        ew_graph_add_relation(graph, forward.dst_type, name, forward.src_type, reversed, error));
    ew_relation *added = &graph->relations[graph->num_relations - 1];
    for (int32_t at = 0; at < forward.columns.count; at++)
        EWI_TRY(ew_columns_set(&added->columns, &forward.columns.items[at], error));
    return options->drop_edge_columns ? complete(added, &graph->relations[index], options, error)
                                      : EW_OK;
}

/* The relation that should hold this one's reverses, or the count of relations if there is none. */
static int32_t find_partner(const ew_graph *graph, int32_t index) {
    const ew_relation *relation = &graph->relations[index];
    if (relation->src_type == relation->dst_type) return index;
    int32_t partner = 0;
    for (; partner < graph->num_relations; partner++) {
        const ew_relation *other = &graph->relations[partner];
        if (other->reverse < 0 &&
            (is_named_reverse(other, relation) || is_named_reverse(relation, other)))
            break;
    }
    return partner;
}

ew_status ew_graph_make_undirected(ew_graph *graph, const ew_undirected_options *options,
                                   ew_error *error) {
    EWI_TRY(ewi_spill_check(&options->spill, error));
    EWI_WITHIN_LIMIT(options->spill.memory_limit);
    EWI_TRY(ew_graph_check_shapes(graph, error));
    for (int32_t index = 0; options->drop_edge_columns && index < graph->num_relations; index++)
        ew_columns_release(&graph->relations[index].columns);
    for (int32_t index = 0; index < graph->num_relations; index++) {
        ew_relation *relations = graph->relations;
        if (relations[index].reverse >= 0) continue;
        int32_t partner = find_partner(graph, index);
        if (partner == graph->num_relations) {
            EWI_TRY(add_reverse(graph, index, options, error));
        } else {
            EWI_TRY(complete(&relations[index], &relations[partner], options, error));
            if (partner != index)
                EWI_TRY(complete(&relations[partner], &relations[index], options, error));
        }
        graph->relations[index].reverse = partner;
        graph->relations[partner].reverse = index;
    }
    return EW_OK;
}
