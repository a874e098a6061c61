#include "binding.h"

#include "edgewise/subgraphs.h"

static PyObject *induced_sampler(PyObject *module, PyObject *parts) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    ew_sampler *sampler;
    if (!ewpy_to_graph(parts, &graph) ||
        !EWPY_RUN(ew_induced_sampler_create(&graph, &sampler, &error)))
        return NULL;
    return ewpy_from_sampler(sampler);
}

static PyObject *simple_graph(PyObject *module, PyObject *parts) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    EWI_SCOPED(ew_simple_graph_release) ew_simple_graph simple = {0};
    if (!ewpy_to_graph(parts, &graph) || !EWPY_RUN(ew_simple_graph_create(&graph, &simple, &error)))
        return NULL;
    return Py_BuildValue("NNN", ewpy_from_array(&simple.offsets),
                         ewpy_from_array(&simple.neighbors), ewpy_from_array(&simple.weights));
}

static PyObject *cluster_sampler(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    EWI_SCOPED_ARRAY(parts);
    long long num_parts;
    ew_sampler *sampler;
    if (!PyArg_ParseTuple(args, "O&O&L", ewpy_to_graph, &graph, ewpy_to_array, &parts,
                          &num_parts) ||
        !EWPY_RUN(ew_cluster_sampler_create(&graph, &parts, num_parts, &sampler, &error)))
        return NULL;
    return ewpy_from_sampler(sampler);
}

static PyObject *saint_sampler(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    ew_saint_options options;
    ew_sampler *sampler;
    if (!PyArg_ParseTuple(args, "O&iLL", ewpy_to_graph, &graph, &options.kind, &options.draws,
                          &options.walk_length) ||
        !EWPY_RUN(ew_saint_sampler_create(&graph, &options, &sampler, &error)))
        return NULL;
    return ewpy_from_sampler(sampler);
}

static PyObject *saint_norms(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph norms = {0};
    ew_sampler *sampler;
    long long coverage;
    if (!PyArg_ParseTuple(args, "O&L", ewpy_to_sampler, &sampler, &coverage) ||
        !EWPY_RUN(
            ew_saint_norms(sampler, coverage, (ew_consent){ewpy_no_signal_raised}, &norms, &error)))
        return NULL;
    return ewpy_from_graph(&norms);
}

PyMethodDef ewpy_subgraph_functions[] = {
    {"induced_sampler", induced_sampler, METH_O, NULL},
    {"simple_graph", simple_graph, METH_O, NULL},
    {"cluster_sampler", cluster_sampler, METH_VARARGS, NULL},
    {"saint_sampler", saint_sampler, METH_VARARGS, NULL},
    {"saint_norms", saint_norms, METH_VARARGS, NULL},
    {0},
};
