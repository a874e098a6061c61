#include "binding.h"

#include "edgewise/neighbors.h"

#include <stdlib.h>

typedef struct {
    ew_graph graph;
    ew_array fanouts, hides;
    ew_edge_order *orders;
    ew_link_options options;
} arguments;

static void release_arguments(arguments *given) {
    for (int32_t index = 0; given->orders && index < given->graph.num_relations; index++)
        ew_edge_order_release(&given->orders[index]);
    free(given->orders);
    free((void *)given->options.true_edges);
    ew_graph_release(&given->graph);
    ew_array_release(&given->fanouts);
    ew_array_release(&given->hides);
    ew_array_release(&given->options.neighbors.remote.node_counts);
    ew_array_release(&given->options.src_times);
    ew_array_release(&given->options.dst_times);
}

static bool refuse(const char *message) {
    PyErr_SetString(PyExc_ValueError, message);
    return false;
}

static int to_neighborhood(PyObject *object, void *result) {
    arguments *given = result;
    ew_neighbor_options *options = &given->options.neighbors;
    PyObject *orders;
    int flags[5];
    if (!PyArg_Parse(object, "(O&O&O!ipppppO&)", ewpy_to_graph, &given->graph, ewpy_to_array,
                     &given->fanouts, &PyList_Type, &orders, &options->subgraph_type, &flags[0],
                     &flags[1], &flags[2], &flags[3], &flags[4], ewpy_to_remote, &options->remote))
        return false;
    int32_t relations = given->graph.num_relations;
    if (given->fanouts.dtype != EW_INT64 || given->fanouts.ndim != 2 ||
        given->fanouts.shape[1] != relations)
        return refuse("fan-outs must be int64, hops x relations");
    options->orders = given->orders = ewpy_allocate(relations, sizeof *given->orders);
    if (!given->orders) return false;
    for (int32_t index = 0; index < relations; index++) {
        PyObject *order = PyList_GetItem(orders, index);
        if (!order || !ewpy_to_order(order, &given->orders[index])) return false;
    }
    options->hops = (int32_t)given->fanouts.shape[0];
    options->fanouts = given->fanouts.data;
    options->replace = flags[0], options->outgoing = flags[1], options->disjoint = flags[2];
    options->temporal = flags[3], options->takes_last = flags[4];
    return true;
}

static int to_true_edges(PyObject *list, void *result) {
    ew_link_options *options = result;
    options->true_edges = (ew_adjacency **)ewpy_to_items(
        list, sizeof(ew_adjacency *), ewpy_to_adjacency, &options->num_true_edges);
    return !PyErr_Occurred();
}

static PyObject *neighbor_sampler(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(release_arguments) arguments given = {0};
    ew_neighbor_options *options = &given.options.neighbors;
    ew_sampler *sampler;
    if (!PyArg_ParseTuple(args, "O&i", to_neighborhood, &given, &options->seed_type) ||
        !EWPY_RUN(ew_neighbor_sampler_create(&given.graph, options, &sampler, &error)))
        return NULL;
    return ewpy_from_sampler(sampler);
}

static PyObject *link_sampler(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(release_arguments) arguments given = {0};
    ew_link_options *options = &given.options;
    ew_sampler *sampler;
    if (!PyArg_ParseTuple(args, "O&iiO&idO&O&O&", to_neighborhood, &given, &options->src_type,
                          &options->dst_type, ewpy_to_array, &given.hides, &options->negatives,
                          &options->amount, to_true_edges, options, ewpy_to_array,
                          &options->src_times, ewpy_to_array, &options->dst_times))
        return NULL;
    if (!ewi_is_vector(&given.hides, EW_UINT8) || given.hides.shape[0] != given.graph.num_relations)
        return PyErr_Format(PyExc_ValueError, "expected a uint8 of what to hide for each relation");
    options->hides = given.hides.data;
    return EWPY_RUN(ew_link_sampler_create(&given.graph, options, &sampler, &error))
               ? ewpy_from_sampler(sampler)
               : NULL;
}

PyMethodDef ewpy_neighbor_functions[] = {
    {"neighbor_sampler", neighbor_sampler, METH_VARARGS, NULL},
    {"link_sampler", link_sampler, METH_VARARGS, NULL},
    {0},
};
