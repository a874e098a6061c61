/* The disjoint union of runs of graphs. set.c checks the sources and lists the runs. */
#ifndef EWI_COLLATE_H
#define EWI_COLLATE_H

#include "base/array.h"
#include "edgewise/sets.h"

/* Consecutive graphs of one source. */
typedef struct {
    const ew_graph *source;
    const int64_t *bounds; /* at the first of them, in the first row */
    int64_t stride;        /* from one row of the bounds to the next */
    int64_t count;
    int64_t number; /* of the first, for errors */
} ewi_run;

typedef struct {
    const ew_graph *model;   /* has the types and the columns' names */
    const ew_array *scalars; /* the result's EW_SET_SCALARS */
    const ewi_run *runs;
    int64_t num_runs;
    const char *folder;
} ewi_collation;

/* The sources' checksums must have been verified. Their bounds and indices are checked here. */
ew_status ewi_collate(const ewi_collation *plan, ew_graph *set, ew_error *error);

/* Owners number the node types, then the relations, then the graph itself. */
static inline int32_t ewi_graph_owner(const ew_graph *graph) {
    return graph->num_node_sets + graph->num_relations;
}

static inline ew_columns *ewi_columns_of(const ew_graph *graph, int32_t owner) {
    if (owner < graph->num_node_sets) return &graph->node_sets[owner].columns;
    if (owner == ewi_graph_owner(graph)) return (ew_columns *)&graph->columns;
    return &graph->relations[owner - graph->num_node_sets].columns;
}

/* The axis that a column of the graph as a whole is joined along. */
static inline int ewi_joined_axis(const ew_column *column) {
    return column->kind == EW_NODE_INDEX && column->values.ndim ? column->values.ndim - 1 : 0;
}

static inline int64_t ewi_joined_length(const ew_column *column) {
    return column->values.ndim ? column->values.shape[ewi_joined_axis(column)] : 1;
}

#endif
