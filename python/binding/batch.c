#include "binding.h"

#include "batch/scaled.h"
#include "graph/columns.h"

#include <stdlib.h>

#define CAPSULE_NAME "edgewise.epoch"
#define SAMPLER_NAME "edgewise.sampler"

enum { SIGNAL_POLL_MILLISECONDS = 50 };

static PyObject *gather(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(table);
    EWI_SCOPED_ARRAY(rows);
    EWI_SCOPED_ARRAY(gathered);
    if (!PyArg_ParseTuple(args, "O&O&", ewpy_to_array, &table, ewpy_to_array, &rows) ||
        !EWPY_RUN(ew_gather(&table, &rows, &gathered, &error)))
        return NULL;
    return ewpy_from_array(&gathered);
}

static int to_scaling(PyObject *object, void *result) {
    ew_scaling *scaling = result;
    return PyArg_Parse(object, "(O&O&O&)", ewpy_to_array, &scaling->stretches, ewpy_to_array,
                       &scaling->center, ewpy_to_array, &scaling->scale);
}

static PyObject *gather_scaled(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(table);
    EWI_SCOPED_ARRAY(rows);
    EWI_SCOPED(ewi_scaling_release) ew_scaling scaling = {0};
    EWI_SCOPED_ARRAY(scaled);
    bool done = PyArg_ParseTuple(args, "O&O&O&", ewpy_to_array, &table, ewpy_to_array, &rows,
                                 to_scaling, &scaling) &&
                EWPY_RUN(ew_gather_scaled(&table, &rows, &scaling, &scaled, &error));
    return done ? ewpy_from_array(&scaled) : NULL;
}

static PyObject *fetch_rows(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(table);
    EWI_SCOPED_ARRAY(rows);
    bool done = PyArg_ParseTuple(args, "O&O&", ewpy_to_array, &table, ewpy_to_array, &rows) &&
                EWPY_RUN(ew_fetch_rows(&table, &rows, &error));
    return done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *fits_in_memory(PyObject *module, PyObject *args) {
    (void)module;
    long long bytes;
    return PyArg_ParseTuple(args, "L", &bytes) ? PyBool_FromLong(ew_fits_in_memory(bytes)) : NULL;
}

static PyObject *gather_edge_ids(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    EWI_SCOPED_ARRAY(positions);
    EWI_SCOPED_ARRAY(ids);
    if (!PyArg_ParseTuple(args, "O&O&", ewpy_to_adjacency, &adjacency, ewpy_to_array, &positions) ||
        !EWPY_RUN(ew_gather_edge_ids(adjacency, &positions, &ids, &error)))
        return NULL;
    return ewpy_from_array(&ids);
}

static void release_sampler(PyObject *capsule) {
    ew_sampler_release(PyCapsule_GetPointer(capsule, SAMPLER_NAME));
}

PyObject *ewpy_from_sampler(ew_sampler *sampler) {
    PyObject *capsule = PyCapsule_New(sampler, SAMPLER_NAME, release_sampler);
    if (!capsule) ew_sampler_release(sampler);
    return capsule;
}

int ewpy_to_sampler(PyObject *capsule, void *result) {
    return (*(ew_sampler **)result = PyCapsule_GetPointer(capsule, SAMPLER_NAME)) != NULL;
}

static PyObject *sample(PyObject *module, PyObject *args) {
    (void)module;
    ew_sampler *sampler;
    EWI_SCOPED_ARRAY(seeds);
    EWI_SCOPED(ew_graph_release) ew_graph batch = {0};
    unsigned long long seed;
    long long epoch, number;
    if (!PyArg_ParseTuple(args, "O&O&KLL", ewpy_to_sampler, &sampler, ewpy_to_array, &seeds, &seed,
                          &epoch, &number) ||
        !EWPY_RUN(
            ew_sampler_sample(sampler, &seeds, ew_batch_key(seed, epoch, number), &batch, &error)))
        return NULL;
    return ewpy_from_graph(&batch);
}

static int to_field(PyObject *object, void *result) {
    ew_field *field = result;
    return PyArg_ParseTuple(object, "iiO&|O&", &field->kind, &field->owner, ewpy_to_column,
                            &field->column, to_scaling, &field->scaling);
}

static void release_field(ew_field *field) {
    ewi_column_release(&field->column);
    ewi_scaling_release(&field->scaling);
}

static int to_fields(PyObject *list, void *result) {
    ew_epoch_options *options = result;
    options->fields = ewpy_to_items(list, sizeof(ew_field), to_field, &options->num_fields);
    return !PyErr_Occurred();
}

static void release_options(ew_epoch_options *options) {
    ew_field *fields = (ew_field *)options->fields;
    for (int32_t at = 0; at < options->num_fields; at++)
        release_field(&fields[at]);
    free(fields);
    ew_array_release(&options->seeds);
    ew_array_release(&options->cuts);
}

static void release_epoch(ew_epoch *epoch) {
    PyThreadState *saved = PyEval_SaveThread();
    ew_epoch_release(epoch);
    PyEval_RestoreThread(saved);
}

static void release_capsule(PyObject *capsule) {
    release_epoch(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static PyObject *epoch_start(PyObject *module, PyObject *args, PyObject *keywords) {
    (void)module;
    static char *names[] = {"sampler", "seeds", "batch_size",  "shuffle", "drop_last",
                            "seed",    "epoch", "first_batch", "fields",  "cuts",
                            "threads", "rank",  "world_size",  NULL};
    ew_sampler *sampler;
    EWI_SCOPED(release_options) ew_epoch_options options = {0};
    int shuffle, drop_last;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "O&O&LppKLLO&|O&iii", names, ewpy_to_sampler, &sampler, ewpy_to_array,
            &options.seeds, &options.batch_size, &shuffle, &drop_last, &options.seed,
            &options.epoch, &options.first_batch, to_fields, &options, ewpy_to_array, &options.cuts,
            &options.threads, &options.rank, &options.world_size))
        return NULL;
    options.shuffle = shuffle;
    options.drop_last = drop_last;
    ew_epoch *epoch;
    if (!EWPY_RUN(ew_epoch_start(sampler, &options, &epoch, &error))) return NULL;
    PyObject *capsule = PyCapsule_New(epoch, CAPSULE_NAME, release_capsule);
    if (!capsule) release_epoch(epoch);
    return capsule;
}

static PyObject *epoch_add_field(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule;
    ew_field field = {0};
    if (!PyArg_ParseTuple(args, "OO&", &capsule, to_field, &field)) return NULL;
    ew_epoch *epoch = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    bool added = epoch && EWPY_RUN(ew_epoch_add_field(epoch, &field, &error));
    release_field(&field);
    return added ? Py_NewRef(Py_None) : NULL;
}

static PyObject *epoch_next(PyObject *module, PyObject *capsule) {
    (void)module;
    ew_epoch *epoch = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (!epoch) return NULL;
    for (bool ready = false; !ready;) {
        PyThreadState *saved = PyEval_SaveThread();
        ready = ew_epoch_wait(epoch, SIGNAL_POLL_MILLISECONDS);
        PyEval_RestoreThread(saved);
        if (PyErr_CheckSignals() < 0) return NULL;
    }
    EWI_SCOPED(ew_graph_release) ew_graph batch = {0};
    return EWPY_CHECK(ew_epoch_next(epoch, &batch, &error)) ? ewpy_from_graph(&batch) : NULL;
}

PyMethodDef ewpy_batch_functions[] = {
    {"gather", gather, METH_VARARGS, NULL},
    {"gather_scaled", gather_scaled, METH_VARARGS, NULL},
    {"fetch_rows", fetch_rows, METH_VARARGS, NULL},
    {"fits_in_memory", fits_in_memory, METH_VARARGS, NULL},
    {"gather_edge_ids", gather_edge_ids, METH_VARARGS, NULL},
    {"sample", sample, METH_VARARGS, NULL},
    {"epoch_start", (PyCFunction)(void (*)(void))epoch_start, METH_VARARGS | METH_KEYWORDS, NULL},
    {"epoch_add_field", epoch_add_field, METH_VARARGS, NULL},
    {"epoch_next", epoch_next, METH_O, NULL},
    {0},
};
