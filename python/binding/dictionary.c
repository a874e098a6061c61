#include "binding.h"

#include "edgewise/dictionary.h"

static PyObject *dictionary_find(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_dictionary_release) ew_dictionary dictionary = {0};
    EWI_SCOPED(ew_strings_release) ew_strings text = {0};
    EWI_SCOPED_ARRAY(numbers);
    EWI_SCOPED_ARRAY(nodes);
    long long count;
    if (!PyArg_ParseTuple(args, "O&LO&O&", ewpy_to_dictionary, &dictionary, &count, ewpy_to_array,
                          &numbers, ewpy_to_strings, &text) ||
        !EWPY_RUN(ewi_present(&numbers)
                      ? ew_dictionary_find_numbers(&dictionary, count, &numbers, &nodes, &error)
                      : ew_dictionary_find_text(&dictionary, count, &text, &nodes, &error)))
        return NULL;
    return ewpy_from_array(&nodes);
}

static PyObject *dictionary_create(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED(ew_dictionary_release) ew_dictionary dictionary = {0};
    EWI_SCOPED(ew_strings_release) ew_strings text = {0};
    EWI_SCOPED_ARRAY(numbers);
    if (!PyArg_ParseTuple(args, "O&O&", ewpy_to_array, &numbers, ewpy_to_strings, &text) ||
        !EWPY_RUN(ewi_present(&numbers) ? ew_dictionary_from_numbers(&numbers, &dictionary, &error)
                                        : ew_dictionary_from_text(&text, &dictionary, &error)))
        return NULL;
    return ewpy_from_dictionary(&dictionary);
}

PyMethodDef ewpy_dictionary_functions[] = {
    {"dictionary_create", dictionary_create, METH_VARARGS, NULL},
    {"dictionary_find", dictionary_find, METH_VARARGS, NULL},
    {0},
};
