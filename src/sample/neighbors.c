/* The neighbour sampler's options, and its batches around nodes. */
#include "sample/neighbors.h"

#include "graph/order.h"

#include <stdlib.h>
#include <string.h>

enum { UNKNOWN_DEGREE = 16 };

static ew_status check_options(const ew_graph *graph, const ew_neighbor_options *options,
                               ew_error *error) {
    EWI_TRY(ewi_check_node_type(graph, options->seed_type, error));
    if (options->hops < 0)
        return EWI_FAIL(error, EW_INVALID, "there cannot be %d hops", options->hops);
    for (int64_t at = 0; at < (int64_t)options->hops * graph->num_relations; at++)
        if (options->fanouts[at] < EW_ALL_NEIGHBORS || options->fanouts[at] > INT32_MAX)
            return EWI_FAIL(error, EW_INVALID, "a fan-out is 0 to %d, or -1 for all, not %" PRId64,
                            INT32_MAX, options->fanouts[at]);
    if ((unsigned)options->subgraph_type > EW_INDUCED)
        return EWI_FAIL(error, EW_INVALID, "there is no subgraph type %d", options->subgraph_type);
    if (options->subgraph_type == EW_INDUCED && (options->disjoint || options->temporal))
        return EWI_FAIL(error, EW_INVALID, "an induced batch cannot be disjoint or temporal");
    if (options->remote.pick && options->temporal && options->subgraph_type == EW_BIDIRECTIONAL)
        return EWI_FAIL(error, EW_INVALID, "on shards, a temporal batch cannot be bidirectional");
    if (options->takes_last && options->replace)
        return EWI_FAIL(error, EW_INVALID,
                        "the latest or heaviest edges are not drawn with replacement");
    return EW_OK;
}

static double estimate_nodes_per_seed(const ew_graph *graph, const ew_neighbor_options *options) {
    double total = 1, frontier = 1;
    const int64_t *fanout = options->fanouts;
    for (int32_t hop = 0; hop < options->hops; hop++) {
        double growth = 0;
        for (int32_t index = 0; index < graph->num_relations; index++, fanout++) {
            const ew_csc *csc = ew_adjacency_csc(options->orders[index].adjacency);
            int64_t usual_degree = options->remote.pick
                                       ? UNKNOWN_DEGREE
                                       : ewi_ceil_div(csc->num_edges, ewi_max(csc->num_dst, 1));
            growth += (double)(*fanout < 0 ? usual_degree : ewi_min(*fanout, usual_degree));
        }
        frontier *= growth;
        total += frontier;
    }
    return total;
}

static ew_status take_order(const ew_relation *relation, const ew_neighbor_options *options,
                            const ew_edge_order *given, ew_edge_order *order, ew_error *error) {
    const ew_csc *csc = &relation->adjacency->csc;
    ew_edge_order plain = {relation->adjacency};
    if (!given || !given->adjacency) {
        if (options->outgoing)
            EWI_TRY(ew_adjacency_reversed(relation->adjacency, &plain.adjacency, error));
        given = &plain;
    }
    *order = ew_edge_order_retain(given);
    const ew_csc *ordered = &order->adjacency->csc;
    if ((options->outgoing ? ordered->num_src : ordered->num_dst) != csc->num_dst ||
        (options->outgoing ? ordered->num_dst : ordered->num_src) != csc->num_src)
        return EWI_FAIL(error, EW_INVALID, "the order of relation '%s' is of another adjacency",
                        relation->name);
    if (order->times.data && !options->temporal)
        return EWI_FAIL(error, EW_INVALID, "relation '%s' has times, but the seeds have none",
                        relation->name);
    return ew_adjacency_check(order->adjacency, options->subgraph_type == EW_BIDIRECTIONAL, error);
}

static ew_status take_remote(const ew_remote_edges *given, ewi_neighbor_sampler *sampler,
                             ew_error *error) {
    ew_graph *graph = &sampler->base.topology;
    const ew_array *counts = &given->node_counts;
    EWI_TRY(ewi_check_numbers(counts, EW_MAX_NODES + INT64_C(1), "count of nodes", error));
    if (counts->shape[0] != graph->num_node_sets || !given->find)
        return EWI_FAIL(error, EW_INVALID, "remote edges need `find`, and each type's count");
    for (int32_t type = 0; type < graph->num_node_sets; type++)
        graph->node_sets[type].count = ((const int64_t *)counts->data)[type];
    sampler->options.remote = *given;
    sampler->options.remote.node_counts = (ew_array){0};
    if (given->retain) given->retain(given->context);
    return EW_OK;
}

ew_status ewi_neighbors_set_up(ew_sampler *base, const void *neighbor_options, ew_error *error) {
    ewi_neighbor_sampler *sampler = (ewi_neighbor_sampler *)base;
    const ew_neighbor_options *given = neighbor_options;
    const ew_graph *graph = &base->topology;
    EWI_TRY(check_options(graph, given, error));
    size_t count = (size_t)given->hops * (size_t)graph->num_relations;
    int64_t *fanouts = ewi_calloc(count, sizeof *fanouts, error);
    ew_edge_order *orders = ewi_calloc((size_t)graph->num_relations, sizeof *orders, error);
    sampler->options = *given;
    sampler->options.fanouts = fanouts;
    sampler->options.orders = orders;
    sampler->options.disjoint |= given->temporal;
    sampler->options.remote = (ew_remote_edges){0};
    if (!fanouts || !orders) return EW_NO_MEMORY;
    if (given->remote.pick) EWI_TRY(take_remote(&given->remote, sampler, error));
    if (count) memcpy(fanouts, given->fanouts, count * sizeof *fanouts);
    for (int32_t index = 0; index < graph->num_relations; index++) {
        const ew_csc *sorted;
        EWI_TRY(take_order(&graph->relations[index], given,
                           given->orders ? &given->orders[index] : NULL, &orders[index], error));
        if (given->subgraph_type == EW_BIDIRECTIONAL &&
            !orders[index].times.data) /* now, on all threads */
            EWI_TRY(ewi_sorted_by_source(graph->relations[index].adjacency, &sorted, error));
    }
    sampler->nodes_per_seed = estimate_nodes_per_seed(graph, &sampler->options);
    return EW_OK;
}

void ewi_neighbors_release(ew_sampler *base) {
    const ew_neighbor_options *options = &((ewi_neighbor_sampler *)base)->options;
    ew_edge_order *orders = (ew_edge_order *)options->orders;
    for (int32_t index = 0; orders && index < base->topology.num_relations; index++)
        ew_edge_order_release(&orders[index]);
    if (options->remote.release) options->remote.release(options->remote.context);
    free(orders);
    free((int64_t *)options->fanouts);
}

ew_status ewi_check_seed_width(const ewi_neighbor_sampler *sampler, const ew_array *seeds,
                               int64_t nodes, ew_error *error) {
    if (seeds->ndim <= 2 && ew_array_width(seeds) == nodes + sampler->options.temporal)
        return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "a seed is a row of %s%s",
                    nodes == 1 ? "one node" : "two nodes",
                    sampler->options.temporal ? " and a time" : "");
}

static ew_status check_seeds(const ew_sampler *base, const ew_array *seeds, ew_error *error) {
    const ewi_neighbor_sampler *sampler = (const ewi_neighbor_sampler *)base;
    EWI_TRY(ewi_check_seed_width(sampler, seeds, 1, error));
    return ewi_check_seed_nodes(seeds, 0, &base->topology.node_sets[sampler->options.seed_type],
                                error);
}

static ew_status draw(const ew_sampler *base, void *workspace, const ew_array *seeds, uint64_t key,
                      ew_graph *batch, ew_error *error) {
    const ewi_neighbor_sampler *sampler = (const ewi_neighbor_sampler *)base;
    int64_t count = seeds->shape[0], width = ew_array_width(seeds);
    EWI_SCOPED_ARRAY(columns);
    EWI_TRY(ewi_vector_create(EW_INT64, 3 * count, &columns, error));
    int64_t *nodes = columns.data, *trees = nodes + count, *times = trees + count;
    for (int64_t at = 0; at < count; at++) {
        const int64_t *row = (const int64_t *)seeds->data + at * width;
        nodes[at] = row[0], trees[at] = at, times[at] = row[width - 1];
    }
    ewi_neighborhood wanted = {{{sampler->options.seed_type, count, nodes, trees}},
                               count,
                               sampler->options.temporal ? times : NULL,
                               .key = key};
    return ewi_draw_neighborhood(sampler, workspace, &wanted, batch, error);
}

ew_status ew_neighbor_sampler_create(const ew_graph *graph, const ew_neighbor_options *options,
                                     ew_sampler **sampler, ew_error *error) {
    static const ewi_sampler_kind kind = {sizeof(ewi_neighbor_sampler),
                                          sizeof(ewi_neighbor_workspace),
                                          ewi_neighbors_set_up,
                                          check_seeds,
                                          draw,
                                          ewi_neighbors_release_workspace,
                                          ewi_neighbors_release};
    return ewi_sampler_create(&kind, graph, options, sampler, error);
}
