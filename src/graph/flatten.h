/* A graph of several types seen as one, whose nodes are numbered type after type. */
#ifndef EWI_FLATTEN_H
#define EWI_FLATTEN_H

#include "graph/adjacency.h"

/* The flat number of a type's first node. */
int64_t ewi_first_flat_node(const ew_graph *graph, int32_t type);

static inline int64_t ewi_flat_nodes(const ew_graph *graph) {
    return ewi_first_flat_node(graph, graph->num_node_sets);
}

/* All edges in one checked adjacency. With one type and one relation it is the graph's own. */
ew_status ewi_flatten(const ew_graph *graph, ew_adjacency **flat, ew_error *error);

#endif
