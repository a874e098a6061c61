#include "binding.h"

#include "edgewise/walks.h"

#include <stdlib.h>

static int to_leg(PyObject *object, void *result) {
    ew_walk_leg *leg = result;
    return PyArg_Parse(object, "(iO&)", &leg->relation, ewpy_to_order, &leg->weights);
}

static int to_path(PyObject *list, void *result) {
    ew_walk_options *options = result;
    options->path = ewpy_to_items(list, sizeof(ew_walk_leg), to_leg, &options->path_length);
    return !PyErr_Occurred();
}

static void release_options(ew_walk_options *options) {
    ew_walk_leg *path = (ew_walk_leg *)options->path;
    for (int32_t at = 0; at < options->path_length; at++)
        ew_edge_order_release(&path[at].weights);
    free(path);
}

static PyObject *random_walks(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    EWI_SCOPED(release_options) ew_walk_options options = {.consent = {ewpy_no_signal_raised}};
    EWI_SCOPED_ARRAY(starts);
    EWI_SCOPED_ARRAY(nodes);
    EWI_SCOPED_ARRAY(edge_ids);
    int with_edges;
    if (!PyArg_ParseTuple(args, "O&O&O&LddKp", ewpy_to_graph, &graph, ewpy_to_array, &starts,
                          to_path, &options, &options.steps, &options.p, &options.q, &options.seed,
                          &with_edges) ||
        !EWPY_RUN(ew_random_walks(&graph, &starts, &options, &nodes, with_edges ? &edge_ids : NULL,
                                  &error)))
        return NULL;
    return Py_BuildValue("NN", ewpy_from_array(&nodes), ewpy_from_array(&edge_ids));
}

PyMethodDef ewpy_walk_functions[] = {
    {"random_walks", random_walks, METH_VARARGS, NULL},
    {0},
};
