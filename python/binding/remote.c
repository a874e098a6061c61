/* Python's side of edgewise/remote.h and shards.h. The callbacks run on the Python thread that
 * called the library, so an exception that they raise is still there when the call returns. */
#include "binding.h"

#include "edgewise/shards.h"

#include <stdlib.h>

static ew_status leave_python(PyGILState_STATE state, ew_error *error) {
    bool failed = PyErr_Occurred() != NULL;
    PyGILState_Release(state);
    return failed ? EWI_FAIL(error, EW_INVALID, "the shards did not answer") : EW_OK;
}

static PyObject *from_request(const void *item) {
    const ew_pick_request *request = item;
    return Py_BuildValue("ii(LiiiNI)NNN", request->relation, request->unordered,
                         (long long)request->fanout, request->replace, request->takes_first,
                         request->takes_last, ewpy_from_array(&request->pairs), request->hides,
                         ewpy_from_array(&request->nodes), ewpy_from_array(&request->streams),
                         ewpy_from_array(&request->deadlines));
}

static void call_pick(PyObject *self, const ew_pick_request *requests, int32_t count,
                      ew_picks *answers) {
    EWPY_OWNED list = ewpy_from_items(requests, count, sizeof *requests, from_request);
    EWPY_OWNED given = list ? PyObject_CallMethod(self, "pick", "O", list) : NULL;
    for (int32_t at = 0; given && at < count; at++) {
        PyObject *answer = PyList_GetItem(given, at);
        if (!answer ||
            !PyArg_Parse(answer, "(O&O&O&)", ewpy_to_array, &answers[at].counts, ewpy_to_array,
                         &answers[at].neighbors, ewpy_to_array, &answers[at].edge_ids))
            return;
    }
}

static ew_status pick_in_python(void *self, const ew_pick_request *requests, int32_t count,
                                ew_picks *answers, ew_error *error) {
    PyGILState_STATE state = PyGILState_Ensure();
    call_pick(self, requests, count, answers);
    return leave_python(state, error);
}

static ew_status find_in_python(void *self, int32_t relation, const ew_array *pairs,
                                ew_array *edge_ids, ew_error *error) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *found = PyObject_CallMethod(self, "find", "iN", relation, ewpy_from_array(pairs));
    if (found) ewpy_to_array(found, edge_ids);
    Py_XDECREF(found);
    return leave_python(state, error);
}

static void retain_object(void *self) {
    PyGILState_STATE state = PyGILState_Ensure();
    Py_INCREF((PyObject *)self);
    PyGILState_Release(state);
}

static void release_object(void *self) {
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)self);
    PyGILState_Release(state);
}

int ewpy_to_remote(PyObject *object, void *result) {
    ew_remote_edges *remote = result;
    if (object == Py_None) return true;
    *remote =
        (ew_remote_edges){pick_in_python, find_in_python, retain_object, release_object, object};
    EWPY_OWNED counts = PyObject_GetAttrString(object, "node_counts");
    return counts && ewpy_to_array(counts, &remote->node_counts);
}

static PyObject *pick(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_edge_order_release) ew_edge_order order = {0};
    EWI_SCOPED(ew_picks_release) ew_picks picks = {0};
    EWI_SCOPED_ARRAY(rows);
    EWI_SCOPED_ARRAY(nodes);
    EWI_SCOPED_ARRAY(streams);
    EWI_SCOPED_ARRAY(deadlines);
    EWI_SCOPED_ARRAY(pairs);
    long long fanout;
    int flags[3];
    unsigned hides;
    if (!PyArg_ParseTuple(args, "O&O&(LpppO&I)O&O&O&", ewpy_to_order, &order, ewpy_to_array, &rows,
                          &fanout, &flags[0], &flags[1], &flags[2], ewpy_to_array, &pairs, &hides,
                          ewpy_to_array, &nodes, ewpy_to_array, &streams, ewpy_to_array,
                          &deadlines))
        return NULL;
    if (!order.adjacency) return PyErr_Format(PyExc_TypeError, "expected an order, not None");
    ew_pick_request request = {0,     false,   fanout,    flags[0], flags[1], flags[2],
                               nodes, streams, deadlines, pairs,    hides};
    if (!EWPY_RUN(ew_pick(&order, &rows, &request, &picks, &error))) return NULL;
    return Py_BuildValue("NNN", ewpy_from_array(&picks.counts), ewpy_from_array(&picks.neighbors),
                         ewpy_from_array(&picks.edge_ids));
}

static void release_spread(ew_spread *spread) {
    ew_array_release(&spread->addresses);
    ew_array_release(&spread->bounds);
}

static int to_spread(PyObject *object, void *result) {
    ew_spread *spread = result;
    return PyArg_Parse(object, "(O&O&)", ewpy_to_array, &spread->addresses, ewpy_to_array,
                       &spread->bounds);
}

static PyObject *route_rows(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(release_spread) ew_spread spread = {0};
    EWI_SCOPED(ew_route_release) ew_route route = {0};
    EWI_SCOPED_ARRAY(rows);
    if (!PyArg_ParseTuple(args, "O&O&", to_spread, &spread, ewpy_to_array, &rows) ||
        !EWPY_RUN(ew_route_rows(&spread, &rows, &route, &error)))
        return NULL;
    return Py_BuildValue("NNN", ewpy_from_array(&route.ends), ewpy_from_array(&route.places),
                         ewpy_from_array(&route.rows));
}

typedef struct {
    ew_array *items;
    int32_t count;
} array_list;

static void release_arrays(array_list *arrays) {
    for (int32_t at = 0; at < arrays->count; at++)
        ew_array_release(&arrays->items[at]);
    free(arrays->items);
}

static int to_arrays(PyObject *list, void *result) {
    array_list *arrays = result;
    arrays->items = ewpy_to_items(list, sizeof(ew_array), ewpy_to_array, &arrays->count);
    return !PyErr_Occurred();
}

static PyObject *merge_rows(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(release_arrays) array_list pieces = {0};
    EWI_SCOPED_ARRAY(places);
    EWI_SCOPED_ARRAY(counts);
    EWI_SCOPED_ARRAY(merged);
    if (!PyArg_ParseTuple(args, "O&O&|O&", to_arrays, &pieces, ewpy_to_array, &places,
                          ewpy_to_array, &counts) ||
        !EWPY_RUN(ew_merge_rows(pieces.items, pieces.count, &places, &counts, &merged, &error)))
        return NULL;
    return ewpy_from_array(&merged);
}

static PyObject *shard_edges(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(release_spread) ew_spread spread = {0};
    EWI_SCOPED_ARRAY(edges);
    ew_adjacency *adjacency;
    int key, shard;
    if (!PyArg_ParseTuple(args, "O&iO&i", ewpy_to_adjacency, &adjacency, &key, to_spread, &spread,
                          &shard) ||
        !EWPY_RUN(ew_shard_edges(adjacency, (ew_edge_key)key, &spread, shard, &edges, &error)))
        return NULL;
    return ewpy_from_array(&edges);
}

PyMethodDef ewpy_remote_functions[] = {
    {"pick", pick, METH_VARARGS, NULL},
    {"route_rows", route_rows, METH_VARARGS, NULL},
    {"merge_rows", merge_rows, METH_VARARGS, NULL},
    {"shard_edges", shard_edges, METH_VARARGS, NULL},
    {0},
};
