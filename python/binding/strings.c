#include "binding.h"

#include "graph/columns.h"
#include "graph/dictionary.h"

int ewpy_to_strings(PyObject *object, void *result) {
    ew_strings *strings = result;
    *strings = (ew_strings){0};
    return object == Py_None || (PyArg_Parse(object, "(O&O&)", ewpy_to_array, &strings->offsets,
                                             ewpy_to_array, &strings->bytes) &&
                                 EWPY_CHECK(ewi_strings_check_shape(strings, &error)));
}

PyObject *ewpy_from_strings(const ew_strings *strings) {
    if (!ewi_present(&strings->offsets)) Py_RETURN_NONE;
    return Py_BuildValue("NN", ewpy_from_array(&strings->offsets),
                         ewpy_from_array(&strings->bytes));
}

/* Checks only the string it reads, so that reading a few is quick however many there are. */
static PyObject *decode_one(const ew_strings *strings, int64_t code) {
    if (code == -1) Py_RETURN_NONE;
    const int64_t *offsets = strings->offsets.data;
    if (code < 0 || code >= ew_strings_count(strings) || offsets[code] < 0 ||
        offsets[code] > offsets[code + 1] || offsets[code + 1] > strings->bytes.shape[0])
        return PyErr_Format(PyExc_IndexError, "there is no string %lld", (long long)code);
    return PyUnicode_DecodeUTF8((const char *)strings->bytes.data + offsets[code],
                                offsets[code + 1] - offsets[code], NULL);
}

static PyObject *decode_strings(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_strings_release) ew_strings strings = {0};
    EWI_SCOPED_ARRAY(codes);
    if (!PyArg_ParseTuple(args, "O&|O&", ewpy_to_strings, &strings, ewpy_to_array, &codes) ||
        !EWPY_RUN(ew_array_check(&strings.offsets, &error)) ||
        !EWPY_RUN(ew_array_check(&strings.bytes, &error)) ||
        !EWPY_RUN(ew_array_check(&codes, &error)))
        return NULL;
    bool all = !ewi_present(&codes);
    if (!all && codes.dtype != EW_INT64)
        return PyErr_Format(PyExc_TypeError, "codes must be int64");
    int64_t count = all ? ew_strings_count(&strings) : (int64_t)ew_array_bytes(&codes) / 8;
    EWPY_OWNED list = PyList_New(count);
    for (int64_t at = 0; list && at < count; at++) {
        PyObject *text = decode_one(&strings, all ? at : ((const int64_t *)codes.data)[at]);
        if (!text || PyList_SetItem(list, at, text) < 0) return NULL;
    }
    return Py_XNewRef(list);
}

static bool append_string(ew_strings *strings, PyObject *text) {
    if (!PyUnicode_Check(text)) {
        PyErr_Format(PyExc_TypeError, "expected a string or None, not %R", text);
        return false;
    }
    Py_ssize_t size;
    const char *bytes = PyUnicode_AsUTF8AndSize(text, &size);
    return bytes && EWPY_CHECK(ewi_strings_append(strings, (ewi_id){bytes, size}, &error));
}

static PyObject *encode_strings(PyObject *module, PyObject *list) {
    (void)module;
    EWI_SCOPED(ew_strings_release) ew_strings strings = {0};
    EWI_SCOPED_ARRAY(codes);
    Py_ssize_t count = PyList_Size(list);
    if (count < 0 || !EWPY_CHECK(ewi_vector_create(EW_INT64, count, &codes, &error)) ||
        !EWPY_CHECK(ewi_strings_create(&strings, &error)))
        return NULL;
    for (Py_ssize_t at = 0; at < count; at++) {
        PyObject *text = PyList_GetItem(list, at);
        ((int64_t *)codes.data)[at] = text == Py_None ? -1 : ew_strings_count(&strings);
        if (!text || (text != Py_None && !append_string(&strings, text))) return NULL;
    }
    return Py_BuildValue("NN", ewpy_from_array(&codes), ewpy_from_strings(&strings));
}

PyMethodDef ewpy_strings_functions[] = {
    {"decode_strings", decode_strings, METH_VARARGS, NULL},
    {"encode_strings", encode_strings, METH_O, NULL},
    {0},
};
