#include "binding.h"

#include "base/limit.h"
#include "edgewise/ingest.h"
#include "edgewise/store.h"
#include "graph/columns.h"

#include <stdlib.h>
#include <string.h>

#define TABLE_NAME "edgewise.table"
#define WRITER_NAME "edgewise.store_writer"
#define IMPORTER_NAME "edgewise.importer"

/* EWPY_RUN, for a call whose callbacks may have raised an exception, which then stands. */
#define RUN_WITH_CALLBACKS(call)                                                                   \
    __extension__({                                                                                \
        ew_error error;                                                                            \
        PyThreadState *saved_ = ewpy_begin_work();                                                 \
        ew_status status_ = saved_ ? (call) : EW_OK;                                               \
        if (saved_) PyEval_RestoreThread(saved_);                                                  \
        !PyErr_Occurred() && ewpy_succeeded(status_, &error);                                      \
    })

static void close_table(PyObject *capsule) {
    ew_table *table = PyCapsule_GetPointer(capsule, TABLE_NAME);
    /* A stream's release may call Python, which must not find an exception on its way up. */
    PyObject *raised = PyErr_GetRaisedException();
    ew_table_close(table);
    PyErr_SetRaisedException(raised);
}

static PyObject *table_open(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule;
    ew_table_options options = {0};
    int trim, by_rows = 0, survey_only = 0;
    if (!PyArg_ParseTuple(args, "OyLpz|pp", &capsule, &options.name, &options.expected_rows, &trim,
                          &options.date_format, &by_rows, &survey_only))
        return NULL;
    options.trim = trim;
    options.survey_by_rows = by_rows;
    options.survey_only = survey_only;
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, "arrow_array_stream");
    ew_table *table;
    if (!stream || !EWPY_RUN(ew_table_open(stream, &options, &table, &error))) return NULL;
    PyObject *handle = PyCapsule_New(table, TABLE_NAME, close_table);
    if (!handle) ew_table_close(table);
    return handle;
}

static PyObject *text_of(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

static PyObject *from_survey(const void *item) {
    const ew_survey *survey = item;
    EWPY_OWNED seen = PyList_New(EW_SEEN_COUNT);
    for (int at = 0; seen && at < EW_SEEN_COUNT; at++) {
        PyObject *count = PyLong_FromLongLong(survey->seen[at]);
        if (!count || PyList_SetItem(seen, at, count) < 0) return NULL;
    }
    return Py_BuildValue("NNNNOLN", text_of(survey->name), PyBool_FromLong(survey->readable),
                         PyBool_FromLong(survey->textual), PyBool_FromLong(survey->numeric), seen,
                         (long long)survey->list_length, text_of(survey->example));
}

static PyObject *table_survey(PyObject *module, PyObject *capsule) {
    (void)module;
    ew_table *table = PyCapsule_GetPointer(capsule, TABLE_NAME);
    if (!table) return NULL;
    int32_t width = ew_table_width(table);
    EWI_MEMORY ew_survey *surveys = ewpy_allocate(width, sizeof *surveys);
    if (!surveys) return NULL;
    if (!EWPY_RUN(ew_table_survey(table, surveys, &error))) return NULL;
    return ewpy_from_items(surveys, width, sizeof *surveys, from_survey);
}

static void append_note(void *notes, const char *sentence) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *text = PyErr_Occurred() ? NULL : text_of(sentence);
    if (text) PyList_Append(notes, text);
    Py_XDECREF(text);
    PyGILState_Release(state);
}

static void release_importer(PyObject *capsule) {
    ew_importer_release(PyCapsule_GetPointer(capsule, IMPORTER_NAME));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

/* (folder, memory limit, step) or None. The result borrows the folder. */
static int to_spill(PyObject *object, void *result) {
    ew_spill *spill = result;
    return object == Py_None ||
           PyArg_Parse(object, "(yLL)", &spill->folder, &spill->memory_limit, &spill->step_bytes);
}

static PyObject *limit_room(PyObject *module, PyObject *args) {
    (void)module;
    long long limit, wanted;
    if (!PyArg_ParseTuple(args, "LL", &limit, &wanted)) return NULL;
    EWI_WITHIN_LIMIT(limit);
    return EWPY_CHECK(ewi_limit_admit(wanted, &error)) ? PyLong_FromLongLong(ewi_limit_room())
                                                       : NULL;
}

static PyObject *importer_create(PyObject *module, PyObject *args) {
    (void)module;
    int skip_repeated, unknown_nodes, fill;
    PyObject *notes;
    ew_spill spill = {0};
    if (!PyArg_ParseTuple(args, "piiO!O&", &skip_repeated, &unknown_nodes, &fill, &PyList_Type,
                          &notes, to_spill, &spill))
        return NULL;
    ew_import_options options = {skip_repeated, (ew_unknown_nodes)unknown_nodes, (ew_fill)fill,
                                 append_note,   ewpy_no_signal_raised,           notes,
                                 spill};
    ew_importer *importer;
    if (!EWPY_CHECK(ew_importer_create(&options, &importer, &error))) return NULL;
    PyObject *capsule = PyCapsule_New(importer, IMPORTER_NAME, release_importer);
    if (capsule)
        PyCapsule_SetContext(capsule, Py_NewRef(notes));
    else
        ew_importer_release(importer);
    return capsule;
}

/* The result borrows the tuple's strings. */
static ew_use *to_uses(PyObject *given) {
    Py_ssize_t count = PyTuple_Size(given);
    ew_use *uses = ewpy_allocate(count, sizeof *uses);
    for (Py_ssize_t at = 0; uses && at < count; at++) {
        ew_use *use = &uses[at];
        int role, decimal_comma, precision;
        if (!PyArg_Parse(PyTuple_GetItem(given, at), "(iiszipi)", &use->column, &role, &use->name,
                         &use->matrix, &use->length, &decimal_comma, &precision)) {
            free(uses);
            return NULL;
        }
        use->role = (ew_role)role;
        use->decimal_comma = decimal_comma;
        use->precision = (ew_precision)precision;
    }
    return uses;
}

static PyObject *table_to_matrix(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule, *given;
    if (!PyArg_ParseTuple(args, "OO!", &capsule, &PyTuple_Type, &given)) return NULL;
    ew_table *table = PyCapsule_GetPointer(capsule, TABLE_NAME);
    EWI_MEMORY ew_use *uses = table ? to_uses(given) : NULL;
    EWI_SCOPED(ew_array_release) ew_array matrix = {0};
    int32_t count = (int32_t)PyTuple_Size(given);
    bool has_gaps = false;
    if (!uses || !EWPY_RUN(ew_table_to_matrix(table, uses, count, &matrix, &has_gaps, &error)))
        return NULL;
    return Py_BuildValue("NN", ewpy_from_array(&matrix), PyBool_FromLong(has_gaps));
}

static PyObject *importer_add(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *importer_capsule, *table_capsule, *given;
    const char *names[3] = {0};
    if (!PyArg_ParseTuple(args, "OOO!s|ss", &importer_capsule, &table_capsule, &PyTuple_Type,
                          &given, &names[0], &names[1], &names[2]))
        return NULL;
    ew_importer *importer = PyCapsule_GetPointer(importer_capsule, IMPORTER_NAME);
    ew_table *table = importer ? PyCapsule_GetPointer(table_capsule, TABLE_NAME) : NULL;
    if (!table) return NULL;
    int32_t count = (int32_t)PyTuple_Size(given);
    EWI_MEMORY ew_use *uses = to_uses(given);
    if (!uses) return NULL;
    if (!RUN_WITH_CALLBACKS(
            names[2] ? ew_importer_add_edges(importer, names, table, uses, count, &error)
                     : ew_importer_add_nodes(importer, names[0], table, uses, count, &error)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *importer_finish(PyObject *module, PyObject *capsule) {
    (void)module;
    ew_importer *importer = PyCapsule_GetPointer(capsule, IMPORTER_NAME);
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    if (!importer || !RUN_WITH_CALLBACKS(ew_importer_finish(importer, &graph, &error))) return NULL;
    return ewpy_from_graph(&graph);
}

static PyObject *importer_finish_nodes(PyObject *module, PyObject *capsule) {
    (void)module;
    ew_importer *importer = PyCapsule_GetPointer(capsule, IMPORTER_NAME);
    const ew_graph *nodes = NULL;
    if (!importer || !RUN_WITH_CALLBACKS(ew_importer_finish_nodes(importer, &nodes, &error)))
        return NULL;
    return ewpy_from_graph(nodes);
}

static void release_writer(PyObject *capsule) {
    ew_store_writer_release(PyCapsule_GetPointer(capsule, WRITER_NAME));
}

static PyObject *store_begin(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph nodes = {0};
    ew_store_writer *writer;
    const char *path;
    if (!PyArg_ParseTuple(args, "O&y", ewpy_to_graph, &nodes, &path) ||
        !EWPY_RUN(ew_store_begin(&nodes, path, &writer, &error)))
        return NULL;
    PyObject *capsule = PyCapsule_New(writer, WRITER_NAME, release_writer);
    if (!capsule) ew_store_writer_release(writer);
    return capsule;
}

static PyObject *store_finish(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "OO&", &capsule, ewpy_to_graph, &graph)) return NULL;
    ew_store_writer *writer = PyCapsule_GetPointer(capsule, WRITER_NAME);
    if (!writer || !EWPY_RUN(ew_store_finish_using_up(writer, &graph, &error))) return NULL;
    Py_RETURN_NONE;
}

static PyObject *column_to_label(PyObject *module, PyObject *parts) {
    (void)module;
    EWI_SCOPED(ewi_column_release) ew_column column = {0};
    EWI_SCOPED(ew_columns_release) ew_columns made = {0};
    if (!ewpy_to_column(parts, &column) ||
        !EWPY_RUN(ew_column_to_label(&column, column.name, &made, &error)) || !made.items)
        return NULL;
    return Py_BuildValue("NiN", ewpy_from_array(&made.items->values), made.items->kind,
                         ewpy_from_strings(&made.items->strings));
}

static PyObject *graph_make_undirected(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_graph_release) ew_graph graph = {0};
    ew_undirected_options options = {0};
    int drop_edge_columns;
    if (!PyArg_ParseTuple(args, "O&pO&", ewpy_to_graph, &graph, &drop_edge_columns, to_spill,
                          &options.spill))
        return NULL;
    options.drop_edge_columns = drop_edge_columns;
    if (!EWPY_RUN(ew_graph_make_undirected(&graph, &options, &error))) return NULL;
    return ewpy_from_graph(&graph);
}

PyMethodDef ewpy_ingest_functions[] = {
    {"table_open", table_open, METH_VARARGS, NULL},
    {"table_survey", table_survey, METH_O, NULL},
    {"table_to_matrix", table_to_matrix, METH_VARARGS, NULL},
    {"limit_room", limit_room, METH_VARARGS, NULL},
    {"importer_create", importer_create, METH_VARARGS, NULL},
    {"importer_add", importer_add, METH_VARARGS, NULL},
    {"importer_finish", importer_finish, METH_O, NULL},
    {"importer_finish_nodes", importer_finish_nodes, METH_O, NULL},
    {"store_begin", store_begin, METH_VARARGS, NULL},
    {"store_finish", store_finish, METH_VARARGS, NULL},
    {"column_to_label", column_to_label, METH_O, NULL},
    {"graph_make_undirected", graph_make_undirected, METH_VARARGS, NULL},
    {0},
};
