#include "binding.h"

#include "edgewise/nebula.h"

#include <stdlib.h>
#include <string.h>

/* The names that Arrow's PyCapsule interface sets. */
static const char SCHEMA_NAME[] = "arrow_schema", ARRAY_NAME[] = "arrow_array";

static void release_schema(PyObject *capsule) {
    struct ArrowSchema *schema = PyCapsule_GetPointer(capsule, SCHEMA_NAME);
    if (schema->release) schema->release(schema);
    free(schema);
}

static void release_rows(PyObject *capsule) {
    struct ArrowArray *rows = PyCapsule_GetPointer(capsule, ARRAY_NAME);
    if (rows->release) rows->release(rows);
    free(rows);
}

/* Moves an Arrow struct into a capsule. After a failure it is still the caller's. */
static PyObject *move_to_capsule(void *source, size_t size, const char *name,
                                 PyCapsule_Destructor release) {
    void *moved = malloc(size);
    if (!moved) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(moved, name, release);
    if (!capsule) {
        free(moved);
        return NULL;
    }
    memcpy(moved, source, size);
    memset(source, 0, size);
    return capsule;
}

static PyObject *from_rows(ew_nebula_reply *reply) {
    if (!reply->rows.release) Py_RETURN_NONE;
    EWPY_OWNED schema =
        move_to_capsule(&reply->schema, sizeof reply->schema, SCHEMA_NAME, release_schema);
    if (!schema) return NULL;
    EWPY_OWNED rows = move_to_capsule(&reply->rows, sizeof reply->rows, ARRAY_NAME, release_rows);
    return rows ? Py_BuildValue("OON", schema, rows, ewpy_from_array(&reply->has_empty)) : NULL;
}

static PyObject *nebula_decode(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(message);
    EWI_SCOPED_ARRAY(types);
    EWI_SCOPED(ew_nebula_reply_release) ew_nebula_reply reply = {0};
    int from_storaged;
    if (!PyArg_ParseTuple(args, "O&pO&", ewpy_to_array, &message, &from_storaged, ewpy_to_array,
                          &types) ||
        !EWPY_RUN(ew_nebula_decode(message.data, (int64_t)ew_array_bytes(&message),
                                   from_storaged ? EW_NEBULA_STORAGED : EW_NEBULA_GRAPHD,
                                   types.data, (int64_t)ew_array_bytes(&types), &reply, &error)))
        return NULL;
    return Py_BuildValue("LLN", (long long)reply.data_begin, (long long)reply.data_end,
                         from_rows(&reply));
}

PyMethodDef ewpy_nebula_functions[] = {
    {"nebula_decode", nebula_decode, METH_VARARGS, NULL},
    {0},
};
