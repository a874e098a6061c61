#include "binding.h"

#include "graph/adjacency.h"

#define CAPSULE_NAME "edgewise.adjacency"

int ewpy_to_adjacency(PyObject *object, void *result) {
    ew_adjacency **adjacency = result;
    *adjacency = PyCapsule_GetPointer(object, CAPSULE_NAME);
    return *adjacency != NULL;
}

static void release_capsule(PyObject *capsule) {
    ew_adjacency_release(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

PyObject *ewpy_from_adjacency(ew_adjacency *adjacency) {
    PyObject *capsule = PyCapsule_New(adjacency, CAPSULE_NAME, release_capsule);
    if (capsule) ew_adjacency_retain(adjacency);
    return capsule;
}

static PyObject *adjacency_from_coo(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(src);
    EWI_SCOPED_ARRAY(dst);
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *adjacency = NULL;
    long long num_src, num_dst;
    if (!PyArg_ParseTuple(args, "O&O&LL", ewpy_to_array, &src, ewpy_to_array, &dst, &num_src,
                          &num_dst) ||
        !EWPY_RUN(ew_adjacency_from_coo(&src, &dst, num_src, num_dst, &adjacency, &error)))
        return NULL;
    return ewpy_from_adjacency(adjacency);
}

static PyObject *adjacency_from_csc(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ewi_csc_release) ew_csc csc = {0};
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *adjacency = NULL;
    if (!PyArg_ParseTuple(args, "O&O&O&L", ewpy_to_array, &csc.offsets, ewpy_to_array, &csc.indices,
                          ewpy_to_array, &csc.edge_ids, &csc.num_src))
        return NULL;
    csc.num_dst = csc.offsets.shape[0] - 1;
    csc.num_edges = csc.indices.shape[0];
    if (!EWPY_CHECK(ew_adjacency_from_csc(&csc, &adjacency, &error))) return NULL;
    return ewpy_from_adjacency(adjacency);
}

static PyObject *adjacency_csc(PyObject *module, PyObject *capsule) {
    (void)module;
    ew_adjacency *adjacency;
    if (!ewpy_to_adjacency(capsule, (void *)&adjacency)) return NULL;
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    return Py_BuildValue("NNNL", ewpy_from_array(&csc->offsets), ewpy_from_array(&csc->indices),
                         ewpy_from_array(&csc->edge_ids), (long long)csc->num_src);
}

static PyObject *adjacency_check(PyObject *module, PyObject *capsule) {
    (void)module;
    ew_adjacency *adjacency;
    if (!ewpy_to_adjacency(capsule, (void *)&adjacency) ||
        !EWPY_RUN(ew_adjacency_check(adjacency, true, &error)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *derive(PyObject *capsule,
                        ew_status (*make)(ew_adjacency *, ew_adjacency **, ew_error *)) {
    ew_adjacency *adjacency, *derived;
    if (!ewpy_to_adjacency(capsule, (void *)&adjacency) ||
        !EWPY_RUN(make(adjacency, &derived, &error)))
        return NULL;
    return ewpy_from_adjacency(derived);
}

static PyObject *adjacency_reversed(PyObject *module, PyObject *capsule) {
    (void)module;
    return derive(capsule, ew_adjacency_reversed);
}

static PyObject *adjacency_looped(PyObject *module, PyObject *capsule) {
    (void)module;
    return derive(capsule, ewi_adjacency_looped);
}

static PyObject *adjacency_change_loops(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    int drop, add;
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *changed = NULL;
    if (!PyArg_ParseTuple(args, "O&pp", ewpy_to_adjacency, &adjacency, &drop, &add) ||
        !EWPY_RUN(ew_adjacency_change_loops(adjacency, drop, add, &changed, &error)))
        return NULL;
    return ewpy_from_adjacency(changed);
}

static PyObject *adjacency_to_coo(PyObject *module, PyObject *capsule) {
    (void)module;
    ew_adjacency *adjacency;
    EWI_SCOPED_ARRAY(edge_index);
    if (!ewpy_to_adjacency(capsule, (void *)&adjacency) ||
        !EWPY_RUN(ew_adjacency_to_coo(adjacency, EW_INT64, &edge_index, &error)))
        return NULL;
    return ewpy_from_array(&edge_index);
}

static PyObject *adjacency_degrees(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    int outgoing;
    EWI_SCOPED_ARRAY(degrees);
    if (!PyArg_ParseTuple(args, "O&p", ewpy_to_adjacency, &adjacency, &outgoing) ||
        !EWPY_RUN(ew_adjacency_degrees(adjacency, outgoing, &degrees, &error)))
        return NULL;
    return ewpy_from_array(&degrees);
}

static PyObject *adjacency_count_loops(PyObject *module, PyObject *capsule) {
    (void)module;
    ew_adjacency *adjacency;
    EWI_SCOPED_ARRAY(loops);
    if (!ewpy_to_adjacency(capsule, (void *)&adjacency) ||
        !EWPY_RUN(ew_adjacency_count_loops(adjacency, &loops, &error)))
        return NULL;
    return ewpy_from_array(&loops);
}

PyMethodDef ewpy_adjacency_functions[] = {
    {"adjacency_from_coo", adjacency_from_coo, METH_VARARGS, NULL},
    {"adjacency_from_csc", adjacency_from_csc, METH_VARARGS, NULL},
    {"adjacency_csc", adjacency_csc, METH_O, NULL},
    {"adjacency_check", adjacency_check, METH_O, NULL},
    {"adjacency_reversed", adjacency_reversed, METH_O, NULL},
    {"adjacency_looped", adjacency_looped, METH_O, NULL},
    {"adjacency_change_loops", adjacency_change_loops, METH_VARARGS, NULL},
    {"adjacency_to_coo", adjacency_to_coo, METH_O, NULL},
    {"adjacency_count_loops", adjacency_count_loops, METH_O, NULL},
    {"adjacency_degrees", adjacency_degrees, METH_VARARGS, NULL},
    {0},
};
