/* Graphs cross as nested tuples of arrays, so that Python can hold tensors beside stored columns.
 */
#include "binding.h"

#include "edgewise/store.h"
#include "graph/columns.h"

int ewpy_to_dictionary(PyObject *object, void *result) {
    ew_dictionary *ids = result;
    int direct = 0;
    *ids = (ew_dictionary){0};
    if (object != Py_None &&
        !PyArg_Parse(object, "(O&O&O&pL)", ewpy_to_array, &ids->numbers, ewpy_to_strings,
                     &ids->text, ewpy_to_array, &ids->slots, &direct, &ids->base))
        return false;
    ids->direct = direct;
    return true;
}

PyObject *ewpy_from_dictionary(const ew_dictionary *ids) {
    if (!ewi_present(&ids->slots)) Py_RETURN_NONE;
    return Py_BuildValue("NNNNL", ewpy_from_array(&ids->numbers), ewpy_from_strings(&ids->text),
                         ewpy_from_array(&ids->slots), PyBool_FromLong(ids->direct),
                         (long long)ids->base);
}

int ewpy_to_column(PyObject *object, void *column) {
    EWI_SCOPED_ARRAY(values);
    EWI_SCOPED(ew_strings_release) ew_strings strings = {0};
    const char *name;
    int kind;
    return PyArg_Parse(object, "(siO&O&)", &name, &kind, ewpy_to_array, &values, ewpy_to_strings,
                       &strings) &&
           EWPY_CHECK(ewi_column_copy(&(ew_column){name, (ew_column_kind)kind, values, strings},
                                      column, &error));
}

static bool add_each(PyObject *list, bool (*add)(PyObject *item, void *to), void *to) {
    Py_ssize_t count = PyList_Size(list);
    for (Py_ssize_t at = 0; at < count; at++) {
        PyObject *item = PyList_GetItem(list, at);
        if (!item || !add(item, to)) return false;
    }
    return count >= 0;
}

static bool add_column(PyObject *parts, void *columns) {
    EWI_SCOPED(ewi_column_release) ew_column column = {0};
    return ewpy_to_column(parts, &column) && EWPY_CHECK(ew_columns_set(columns, &column, &error));
}

static bool add_node_set(PyObject *parts, void *to) {
    ew_graph *graph = to;
    const char *name;
    long long count;
    PyObject *ids, *columns, *batch_only;
    if (!PyArg_Parse(parts, "(sLOOO)", &name, &count, &ids, &columns, &batch_only) ||
        !EWPY_CHECK(ew_graph_add_nodes(graph, name, count, &error)))
        return false;
    ew_node_set *nodes = &graph->node_sets[graph->num_node_sets - 1];
    return ewpy_to_dictionary(ids, &nodes->ids) && add_each(columns, add_column, &nodes->columns);
}

static bool add_relation(PyObject *parts, void *to) {
    ew_graph *graph = to;
    const char *name;
    int src_type, dst_type, reverse;
    ew_adjacency *adjacency;
    PyObject *columns, *batch_only;
    if (!PyArg_Parse(parts, "(isiiO&OO)", &src_type, &name, &dst_type, &reverse, ewpy_to_adjacency,
                     &adjacency, &columns, &batch_only) ||
        !EWPY_CHECK(ew_graph_add_relation(graph, src_type, name, dst_type, adjacency, &error)))
        return false;
    ew_relation *relation = &graph->relations[graph->num_relations - 1];
    relation->reverse = reverse;
    return add_each(columns, add_column, &relation->columns);
}

int ewpy_to_graph(PyObject *object, void *result) {
    ew_graph *graph = result;
    PyObject *node_sets, *relations, *columns;
    *graph = (ew_graph){0};
    return PyArg_Parse(object, "(OOO)", &node_sets, &relations, &columns) &&
           add_each(node_sets, add_node_set, graph) && add_each(relations, add_relation, graph) &&
           add_each(columns, add_column, &graph->columns);
}

static PyObject *from_column(const void *item) {
    const ew_column *column = item;
    return Py_BuildValue("siNN", column->name, column->kind, ewpy_from_array(&column->values),
                         ewpy_from_strings(&column->strings));
}

static PyObject *from_columns(const ew_columns *columns) {
    return ewpy_from_items(columns->items, columns->count, sizeof *columns->items, from_column);
}

static PyObject *from_count(const void *count) {
    return PyLong_FromLongLong(*(const int64_t *)count);
}

static PyObject *from_counts(const ew_array *counts) {
    if (!ewi_present(counts)) Py_RETURN_NONE;
    return ewpy_from_items(counts->data, (int32_t)counts->shape[0], sizeof(int64_t), from_count);
}

static PyObject *from_node_origin(const ew_node_set *nodes) {
    if (!ewi_present(&nodes->origin) && !ewi_present(&nodes->trees)) Py_RETURN_NONE;
    return Py_BuildValue("NNN", ewpy_from_array(&nodes->origin), from_counts(&nodes->hop_counts),
                         ewpy_from_array(&nodes->trees));
}

static PyObject *from_edge_origin(const ew_relation *relation) {
    if (!ewi_present(&relation->origin)) Py_RETURN_NONE;
    return Py_BuildValue(
        "NNN", ewpy_from_array(&relation->origin), from_counts(&relation->hop_counts),
        relation->drawn_from ? ewpy_from_adjacency(relation->drawn_from) : Py_NewRef(Py_None));
}

static PyObject *from_node_set(const void *item) {
    const ew_node_set *nodes = item;
    return Py_BuildValue("sLNNN", nodes->name, (long long)nodes->count,
                         ewpy_from_dictionary(&nodes->ids), from_columns(&nodes->columns),
                         from_node_origin(nodes));
}

static PyObject *from_relation(const void *item) {
    const ew_relation *relation = item;
    return Py_BuildValue("isiiNNN", relation->src_type, relation->name, relation->dst_type,
                         relation->reverse, ewpy_from_adjacency(relation->adjacency),
                         from_columns(&relation->columns), from_edge_origin(relation));
}

PyObject *ewpy_from_graph(const ew_graph *graph) {
    return Py_BuildValue(
        "NNN",
        ewpy_from_items(graph->node_sets, graph->num_node_sets, sizeof(ew_node_set), from_node_set),
        ewpy_from_items(graph->relations, graph->num_relations, sizeof(ew_relation), from_relation),
        from_columns(&graph->columns));
}

static PyObject *store_open(PyObject *module, PyObject *args) {
    (void)module;
    const char *path;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    if (!PyArg_ParseTuple(args, "y", &path) || !EWPY_RUN(ew_store_open(path, &graph, &error)))
        return NULL;
    return ewpy_from_graph(&graph);
}

static PyObject *store_save(PyObject *module, PyObject *args) {
    (void)module;
    const char *path;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    if (!PyArg_ParseTuple(args, "O&y", ewpy_to_graph, &graph, &path) ||
        !EWPY_RUN(ew_store_save(&graph, path, &error)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *check_path(PyObject *args, ew_status (*check)(const char *, ew_error *)) {
    const char *path;
    if (!PyArg_ParseTuple(args, "y", &path) || !EWPY_RUN(check(path, &error))) return NULL;
    Py_RETURN_NONE;
}

static PyObject *store_verify(PyObject *module, PyObject *args) {
    (void)module;
    return check_path(args, ew_store_verify);
}

static PyObject *store_check_target(PyObject *module, PyObject *args) {
    (void)module;
    return check_path(args, ew_store_check_target);
}

PyMethodDef ewpy_graph_functions[] = {
    {"store_open", store_open, METH_VARARGS, NULL},
    {"store_save", store_save, METH_VARARGS, NULL},
    {"store_verify", store_verify, METH_VARARGS, NULL},
    {"store_check_target", store_check_target, METH_VARARGS, NULL},
    {0},
};
