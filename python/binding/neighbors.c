#include "binding.h"

#include "edgewise/neighbors.h"

static PyObject *neighbor_sampler(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    EWI_SCOPED_ARRAY(fanouts);
    ew_neighbor_options options = {0};
    int replace;
    if (!PyArg_ParseTuple(args, "O&O&pi", ewpy_to_graph, &graph, ewpy_to_array, &fanouts, &replace,
                          &options.seed_type))
        return NULL;
    options.hops = (int32_t)fanouts.shape[0];
    options.fanouts = fanouts.data;
    options.replace = replace;
    ew_sampler *sampler;
    return EWPY_RUN(ew_neighbor_sampler_create(&graph, &options, &sampler, &error))
               ? ewpy_from_sampler(sampler)
               : NULL;
}

PyMethodDef ewpy_neighbor_functions[] = {
    {"neighbor_sampler", neighbor_sampler, METH_VARARGS, NULL},
    {0},
};
