#include "binding.h"

#include "base/parallel.h"
/* Set once by configure(): () -> int, and (status, errno, message) -> exception. */
static PyObject *thread_count_source, *exception_factory;

void ewpy_drop_at(PyObject **object) {
    Py_XDECREF(*object);
}

void *ewpy_allocate(Py_ssize_t count, size_t size) {
    void *items = count < 0 ? NULL : ewi_calloc((size_t)count, size, NULL);
    if (!items && !PyErr_Occurred()) PyErr_NoMemory();
    return items;
}

void *ewpy_to_items(PyObject *list, size_t size, int (*convert)(PyObject *object, void *item),
                    int32_t *count) {
    Py_ssize_t length = PyList_Size(list);
    char *items = ewpy_allocate(length, size);
    for (*count = 0; items && *count < length;) {
        int32_t at = (*count)++;
        PyObject *object = PyList_GetItem(list, at);
        if (!object || !convert(object, items + (size_t)at * size)) break;
    }
    return items;
}

PyObject *ewpy_from_items(const void *items, int32_t count, size_t size,
                          PyObject *(*convert)(const void *item)) {
    EWPY_OWNED list = PyList_New(count);
    for (int32_t at = 0; list && at < count; at++) {
        PyObject *item = convert((const char *)items + (size_t)at * size);
        if (!item || PyList_SetItem(list, at, item) < 0) return NULL;
    }
    return Py_XNewRef(list);
}

bool ewpy_succeeded(ew_status status, const ew_error *error) {
    if (status == EW_OK) return true;
    if (PyErr_Occurred()) return false; /* a callback's exception stands */
    EWPY_OWNED exception =
        PyObject_CallFunction(exception_factory, "iiy", status, error->system_code, error->message);
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    return false;
}

PyThreadState *ewpy_begin_work(void) {
    EWPY_OWNED count = PyObject_CallNoArgs(thread_count_source);
    if (!count) return NULL;
    ew_set_num_threads((int)PyLong_AsLong(count));
    Py_CLEAR(count);
    return PyEval_SaveThread();
}

bool ewpy_end_work(PyThreadState *saved, ew_status status, const ew_error *error) {
    PyEval_RestoreThread(saved);
    return ewpy_succeeded(status, error);
}

bool ewpy_no_signal_raised(void *unused) {
    (void)unused;
    PyGILState_STATE state = PyGILState_Ensure();
    bool quiet = !PyErr_Occurred() && PyErr_CheckSignals() == 0;
    PyGILState_Release(state);
    return quiet;
}

static PyObject *configure(PyObject *module, PyObject *args) {
    (void)module;
    if (!PyArg_ParseTuple(args, "OO", &thread_count_source, &exception_factory)) return NULL;
    Py_INCREF(thread_count_source);
    Py_INCREF(exception_factory);
    Py_RETURN_NONE;
}

static PyObject *get_num_threads(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return EWPY_RUN(EW_OK) ? PyLong_FromLong(ew_get_num_threads()) : NULL;
}

static PyObject *set_thread_team(PyObject *module, PyObject *address) {
    (void)module;
    void *team = PyLong_AsVoidPtr(address);
    if (PyErr_Occurred()) return NULL;
    ew_set_thread_team((ew_thread_team)team);
    Py_RETURN_NONE;
}

static PyObject *work_alone(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    ewi_work_alone();
    Py_RETURN_NONE;
}

static PyObject *trim_memory(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    ew_trim_memory();
    Py_RETURN_NONE;
}

static PyMethodDef module_functions[] = {
    {"configure", configure, METH_VARARGS, NULL},
    {"get_num_threads", get_num_threads, METH_NOARGS, NULL},
    {"set_thread_team", set_thread_team, METH_O, NULL},
    {"work_alone", work_alone, METH_NOARGS, NULL},
    {"trim_memory", trim_memory, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "edgewise._core", .m_size = -1,
                                 .m_methods = module_functions};

PyMODINIT_FUNC PyInit__core(void) {
    PyMethodDef *tables[] = {
        ewpy_subgraph_functions, ewpy_walk_functions,       ewpy_batch_functions,
        ewpy_array_functions,    ewpy_strings_functions,    ewpy_adjacency_functions,
        ewpy_graph_functions,    ewpy_dictionary_functions, ewpy_ingest_functions,
        ewpy_kernel_functions,   ewpy_neighbor_functions,   ewpy_order_functions,
        ewpy_query_functions,    ewpy_set_functions,        ewpy_nebula_functions,
        ewpy_remote_functions,   ewpy_cuda_functions,
    };
    EWPY_OWNED module = PyModule_Create(&definition);
    if (!module || !ewpy_add_array_type(module)) return NULL;
    if (PyModule_AddStringConstant(module, "VERSION", EW_VERSION) < 0) return NULL;
    for (size_t table = 0; table < EWI_COUNT_OF(tables); table++)
        if (PyModule_AddFunctions(module, tables[table]) < 0) return NULL;
    return Py_NewRef(module);
}
