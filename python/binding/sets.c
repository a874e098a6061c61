#include "binding.h"

#include "edgewise/batch.h"
#include "edgewise/sets.h"

#include <stdlib.h>

typedef struct {
    ew_graph *items;
    int32_t count;
} graph_list;

static void release_graphs(graph_list *graphs) {
    for (int32_t at = 0; at < graphs->count; at++)
        ew_graph_release(&graphs->items[at]);
    free(graphs->items);
}

static int to_graphs(PyObject *list, void *result) {
    graph_list *graphs = result;
    graphs->items = ewpy_to_items(list, sizeof(ew_graph), ewpy_to_graph, &graphs->count);
    return !PyErr_Occurred();
}

static PyObject *set_join(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(release_graphs) graph_list graphs = {0};
    EWI_SCOPED(ew_graph_release) ew_graph set = {0};
    const char *folder = NULL;
    long long first;
    if (!PyArg_ParseTuple(args, "O&L|y", to_graphs, &graphs, &first, &folder) ||
        !EWPY_RUN(ew_set_join(graphs.items, graphs.count, first, folder, &set, &error)))
        return NULL;
    return ewpy_from_graph(&set);
}

static PyObject *set_select(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph set = {0};
    EWI_SCOPED(ew_graph_release) ew_graph selected = {0};
    EWI_SCOPED_ARRAY(indices);
    const char *folder = NULL;
    if (!PyArg_ParseTuple(args, "O&O&|y", ewpy_to_graph, &set, ewpy_to_array, &indices, &folder) ||
        !EWPY_RUN(ew_set_select(&set, &indices, folder, &selected, &error)))
        return NULL;
    return ewpy_from_graph(&selected);
}

static PyObject *set_count(PyObject *module, PyObject *parts) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph set = {0};
    int64_t count;
    if (!ewpy_to_graph(parts, &set) || !EWPY_CHECK(ew_set_count(&set, &count, &error))) return NULL;
    return PyLong_FromLongLong(count);
}

static PyObject *set_membership(PyObject *module, PyObject *object) {
    (void)module;
    EWI_SCOPED_ARRAY(bounds);
    EWI_SCOPED_ARRAY(graphs);
    if (!ewpy_to_array(object, &bounds) || !EWPY_RUN(ew_set_membership(&bounds, &graphs, &error)))
        return NULL;
    return ewpy_from_array(&graphs);
}

static PyObject *set_sampler(PyObject *module, PyObject *parts) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph set = {0};
    ew_sampler *sampler;
    if (!ewpy_to_graph(parts, &set) || !EWPY_RUN(ew_set_sampler_create(&set, &sampler, &error)))
        return NULL;
    return ewpy_from_sampler(sampler);
}

static PyObject *epoch_order(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(order);
    long long count, epoch;
    unsigned long long seed;
    int shuffle;
    if (!PyArg_ParseTuple(args, "LpKL", &count, &shuffle, &seed, &epoch) ||
        !EWPY_RUN(ew_epoch_order(count, shuffle, seed, epoch, &order, &error)))
        return NULL;
    return ewpy_from_array(&order);
}

static PyObject *epoch_cut(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(order);
    EWI_SCOPED_ARRAY(costs);
    EWI_SCOPED_ARRAY(limits);
    EWI_SCOPED_ARRAY(cuts);
    if (!PyArg_ParseTuple(args, "O&O&O&", ewpy_to_array, &order, ewpy_to_array, &costs,
                          ewpy_to_array, &limits) ||
        !EWPY_RUN(ew_epoch_cut(&order, &costs, &limits, &cuts, &error)))
        return NULL;
    return ewpy_from_array(&cuts);
}

PyMethodDef ewpy_set_functions[] = {
    {"set_join", set_join, METH_VARARGS, NULL},   {"set_select", set_select, METH_VARARGS, NULL},
    {"set_count", set_count, METH_O, NULL},       {"set_membership", set_membership, METH_O, NULL},
    {"set_sampler", set_sampler, METH_O, NULL},   {"epoch_order", epoch_order, METH_VARARGS, NULL},
    {"epoch_cut", epoch_cut, METH_VARARGS, NULL}, {0},
};
