#include "binding.h"

#include "edgewise/batch.h"
#include "edgewise/queries.h"
#include "edgewise/records.h"

static PyObject *parse_records(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(text);
    EWI_SCOPED_ARRAY(kinds);
    EWI_SCOPED(ew_records_release) ew_records records = {0};
    ew_record_format format = {0};
    int skips;
    if (!PyArg_ParseTuple(args, "O&O&isLp", ewpy_to_array, &text, ewpy_to_array, &kinds,
                          &format.num_columns, &format.delimiters, &format.first_line, &skips))
        return NULL;
    if (!ewi_is_vector(&kinds, EW_INT64))
        return PyErr_Format(PyExc_TypeError, "kinds must be int64");
    format.kinds = kinds.data;
    format.num_attributes = (int32_t)kinds.shape[0] - format.num_columns;
    format.skip_bad_lines = skips;
    if (!EWPY_RUN(
            ew_parse_records(text.data, (int64_t)ew_array_bytes(&text), &format, &records, &error)))
        return NULL;
    return Py_BuildValue("NNNL", ewpy_from_array(&records.integers),
                         ewpy_from_array(&records.floats), ewpy_from_strings(&records.texts),
                         (long long)records.skipped);
}

static void release_query(ew_query *query) {
    ew_array_release(&query->remote.node_counts);
}

static PyObject *query_neighbors(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_edge_order_release) ew_edge_order order = {0};
    EWI_SCOPED(ew_answer_release) ew_answer answer = {0};
    EWI_SCOPED_ARRAY(nodes);
    EWI_SCOPED(release_query) ew_query query = {0};
    if (!PyArg_ParseTuple(args, "O&O&iiLK|O&", ewpy_to_order, &order, ewpy_to_array, &nodes,
                          &query.choice, &query.padding, &query.count, &query.key, ewpy_to_remote,
                          &query.remote))
        return NULL;
    if (!order.adjacency && !query.remote.pick)
        return PyErr_Format(PyExc_TypeError, "expected an order, not None");
    if (!EWPY_RUN(ew_query_neighbors(&order, &nodes, &query, &answer, &error))) return NULL;
    return Py_BuildValue("NNN", ewpy_from_array(&answer.counts), ewpy_from_array(&answer.neighbors),
                         ewpy_from_array(&answer.positions));
}

static PyObject *gather_or(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(table);
    EWI_SCOPED_ARRAY(rows);
    EWI_SCOPED_ARRAY(missing);
    EWI_SCOPED_ARRAY(gathered);
    long long limit;
    if (!PyArg_ParseTuple(args, "O&O&LO&", ewpy_to_array, &table, ewpy_to_array, &rows, &limit,
                          ewpy_to_array, &missing))
        return NULL;
    table.shape[0] = ewi_min(table.shape[0], ewi_max(limit, 0));
    return EWPY_RUN(ew_gather_or(&table, &rows, &missing, &gathered, &error))
               ? ewpy_from_array(&gathered)
               : NULL;
}

PyMethodDef ewpy_query_functions[] = {
    {"parse_records", parse_records, METH_VARARGS, NULL},
    {"query_neighbors", query_neighbors, METH_VARARGS, NULL},
    {"gather_or", gather_or, METH_VARARGS, NULL},
    {0},
};
