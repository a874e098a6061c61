#include "binding.h"

int ewpy_to_order(PyObject *object, void *result) {
    ew_edge_order *order = result;
    ew_adjacency *adjacency;
    *order = (ew_edge_order){0};
    if (object == Py_None) return true;
    if (!PyArg_Parse(object, "(O&O&O&)", ewpy_to_adjacency, &adjacency, ewpy_to_array,
                     &order->cumulative, ewpy_to_array, &order->times))
        return false;
    order->adjacency = ew_adjacency_retain(adjacency);
    return true;
}

static PyObject *edge_order(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    EWI_SCOPED_ARRAY(weights);
    EWI_SCOPED_ARRAY(edge_times);
    EWI_SCOPED_ARRAY(source_times);
    EWI_SCOPED(ew_edge_order_release) ew_edge_order order = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&", ewpy_to_adjacency, &adjacency, ewpy_to_array, &weights,
                          ewpy_to_array, &edge_times, ewpy_to_array, &source_times))
        return NULL;
    ew_edge_keys keys = {weights, edge_times, source_times};
    if (!EWPY_RUN(ew_edge_order_create(adjacency, &keys, &order, &error))) return NULL;
    return Py_BuildValue("NNN", ewpy_from_adjacency(order.adjacency),
                         ewpy_from_array(&order.cumulative), ewpy_from_array(&order.times));
}

static PyObject *find_edges(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    EWI_SCOPED_ARRAY(src);
    EWI_SCOPED_ARRAY(dst);
    EWI_SCOPED_ARRAY(found);
    if (!PyArg_ParseTuple(args, "O&O&O&", ewpy_to_adjacency, &adjacency, ewpy_to_array, &src,
                          ewpy_to_array, &dst) ||
        !EWPY_RUN(ew_find_edges(adjacency, &src, &dst, &found, &error)))
        return NULL;
    return ewpy_from_array(&found);
}

PyMethodDef ewpy_order_functions[] = {
    {"edge_order", edge_order, METH_VARARGS, NULL},
    {"find_edges", find_edges, METH_VARARGS, NULL},
    {0},
};
