#include "base/array.h"
#include "graph/columns.h"
#include "graph/dictionary.h"

#include <stdlib.h>
#include <string.h>

ew_dictionary ew_dictionary_retain(const ew_dictionary *dictionary) {
    return (ew_dictionary){
        ew_array_retain(&dictionary->numbers), ew_strings_retain(&dictionary->text),
        ew_array_retain(&dictionary->slots), dictionary->direct, dictionary->base};
}

void ew_dictionary_release(ew_dictionary *dictionary) {
    if (!dictionary) return;
    ew_array_release(&dictionary->numbers);
    ew_strings_release(&dictionary->text);
    ew_array_release(&dictionary->slots);
    *dictionary = (ew_dictionary){0};
}

ew_status ew_graph_add_nodes(ew_graph *graph, const char *name, int64_t count, ew_error *error) {
    if (count < 0 || count > EW_MAX_NODES)
        return EWI_FAIL(error, EW_INVALID, "a node type has 0 to %d nodes, but '%s' has %" PRId64,
                        EW_MAX_NODES, name, count);
    for (int32_t type = 0; type < graph->num_node_sets; type++)
        if (strcmp(graph->node_sets[type].name, name) == 0)
            return EWI_FAIL(error, EW_INVALID, "node type '%s' occurs twice", name);
    ew_node_set *sets =
        ewi_realloc(graph->node_sets, (size_t)graph->num_node_sets + 1, sizeof *sets, error);
    if (!sets) return EW_NO_MEMORY;
    graph->node_sets = sets;
    char *own_name = ewi_strdup(name, error);
    if (!own_name) return EW_NO_MEMORY;
    sets[graph->num_node_sets++] = (ew_node_set){.name = own_name, .count = count};
    return EW_OK;
}

static ew_status check_end(const ew_graph *graph, const char *relation, int32_t type, int64_t count,
                           ew_error *error) {
    if (type < 0 || type >= graph->num_node_sets)
        return EWI_FAIL(error, EW_INVALID, "relation '%s' joins node type %d, but there are %d",
                        relation, type, graph->num_node_sets);
    const ew_node_set *nodes = &graph->node_sets[type];
    if (nodes->count == count) return EW_OK;
    return EWI_FAIL(error, EW_INVALID,
                    "relation '%s' is over %" PRId64 " nodes of type '%s', but there are %" PRId64,
                    relation, count, nodes->name, nodes->count);
}

ew_status ew_graph_add_relation(ew_graph *graph, int32_t src_type, const char *name,
                                int32_t dst_type, ew_adjacency *adjacency, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    EWI_TRY(check_end(graph, name, src_type, csc->num_src, error));
    EWI_TRY(check_end(graph, name, dst_type, csc->num_dst, error));
    for (int32_t index = 0; index < graph->num_relations; index++) {
        const ew_relation *other = &graph->relations[index];
        if (other->src_type == src_type && other->dst_type == dst_type &&
            strcmp(other->name, name) == 0)
            return EWI_FAIL(error, EW_INVALID, "relation '%s' occurs twice", name);
    }
    ew_relation *relations =
        ewi_realloc(graph->relations, (size_t)graph->num_relations + 1, sizeof *relations, error);
    if (!relations) return EW_NO_MEMORY;
    graph->relations = relations;
    char *own_name = ewi_strdup(name, error);
    if (!own_name) return EW_NO_MEMORY;
    relations[graph->num_relations++] = (ew_relation){own_name, src_type, dst_type, .reverse = -1,
                                                      .adjacency = ew_adjacency_retain(adjacency)};
    return EW_OK;
}

static ew_status check_columns(const ew_columns *columns, int64_t rows, ew_error *error) {
    for (int32_t place = 0; place < columns->count; place++)
        EWI_TRY(ewi_column_check_shape(&columns->items[place], rows, error));
    return EW_OK;
}

static ew_status check_reverse(const ew_graph *graph, const ew_relation *relation,
                               ew_error *error) {
    int32_t reverse = relation->reverse;
    if (reverse == -1 || (reverse >= 0 && reverse < graph->num_relations &&
                          graph->relations[reverse].src_type == relation->dst_type &&
                          graph->relations[reverse].dst_type == relation->src_type))
        return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "relation %d cannot be the reverse of '%s'", reverse,
                    relation->name);
}

ew_status ew_graph_check_shapes(const ew_graph *graph, ew_error *error) {
    for (int32_t type = 0; type < graph->num_node_sets; type++) {
        const ew_node_set *nodes = &graph->node_sets[type];
        EWI_TRY(ewi_in_context(ewi_dictionary_check_shape(&nodes->ids, nodes->count, error), error,
                               "node type '%s'", nodes->name));
        EWI_TRY(check_columns(&nodes->columns, nodes->count, error));
    }
    for (int32_t index = 0; index < graph->num_relations; index++) {
        const ew_relation *relation = &graph->relations[index];
        int64_t edges = ew_adjacency_csc(relation->adjacency)->num_edges;
        EWI_TRY(check_reverse(graph, relation, error));
        EWI_TRY(check_columns(&relation->columns, edges, error));
    }
    return check_columns(&graph->columns, EWI_ANY_ROWS, error);
}

void ew_graph_release(ew_graph *graph) {
    if (!graph) return;
    for (int32_t type = 0; type < graph->num_node_sets; type++) {
        ew_node_set *nodes = &graph->node_sets[type];
        free((char *)nodes->name);
        ew_dictionary_release(&nodes->ids);
        ew_columns_release(&nodes->columns);
        ew_array_release(&nodes->origin);
        ew_array_release(&nodes->trees);
        ew_array_release(&nodes->hop_counts);
    }
    for (int32_t index = 0; index < graph->num_relations; index++) {
        ew_relation *relation = &graph->relations[index];
        free((char *)relation->name);
        ew_adjacency_release(relation->adjacency);
        ew_columns_release(&relation->columns);
        ew_array_release(&relation->origin);
        ew_adjacency_release(relation->drawn_from);
        ew_array_release(&relation->hop_counts);
    }
    free(graph->node_sets);
    free(graph->relations);
    ew_columns_release(&graph->columns);
    *graph = (ew_graph){0};
}
