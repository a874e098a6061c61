/* Arrays cross without a copy: by DLPack for PyTorch, and by the buffer protocol for the rest. */
#include "binding.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

/* DLPack's unversioned DLManagedTensor, the form that every PyTorch reads and writes. */
typedef struct dlpack_tensor {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
    void *manager;
    void (*deleter)(struct dlpack_tensor *self);
} dlpack_tensor;

#define DLPACK_NAME "dltensor"
enum { DLPACK_CPU = 1, DLPACK_PINNED = 3 };

static const struct {
    uint8_t dlpack_code;
    const char *formats; /* the struct module's letters, the one that we export first */
} spellings[EW_DTYPE_COUNT] = {
    [EW_BOOL] = {6, "?"},    [EW_UINT8] = {1, "B"},   [EW_INT8] = {0, "b"},
    [EW_INT16] = {0, "h"},   [EW_INT32] = {0, "il"},  [EW_INT64] = {0, "lq"},
    [EW_FLOAT16] = {2, "e"}, [EW_BFLOAT16] = {4, ""}, [EW_FLOAT32] = {2, "f"},
    [EW_FLOAT64] = {2, "d"},
};

typedef struct {
    PyObject base;
    ew_array array;
    Py_ssize_t strides[EW_MAX_DIMS];
    char format[2];
} array_object;

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "shapes are shared with Py_buffer");

static PyTypeObject *array_type;

static ew_array *array_of(PyObject *self) {
    return &((array_object *)self)->array;
}

PyObject *ewpy_from_array(const ew_array *array) {
    if (!ewi_present(array)) Py_RETURN_NONE;
    PyObject *self = PyType_GenericAlloc(array_type, 0);
    if (self) *array_of(self) = ew_array_retain(array);
    return self;
}

void ewpy_drop_owner(void *owner) {
    if (!Py_IsInitialized()) return;
    PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF((PyObject *)owner);
    PyGILState_Release(state);
}

static bool refuse(const char *problem) {
    PyErr_SetString(PyExc_TypeError, problem);
    return false;
}

static bool describe(ew_array *array, void *data, ew_dtype dtype, int ndim, const int64_t *shape,
                     const int64_t *strides, int64_t stride_unit) {
    if (dtype == EW_DTYPE_COUNT)
        return refuse("an array must hold bool, uint8, signed integers or real floats");
    if (ndim > EW_MAX_DIMS) return refuse("an array has at most 8 axes");
    *array = (ew_array){data, NULL, dtype, ndim};
    bool dense = true;
    int64_t expected = stride_unit;
    for (int axis = ndim - 1; axis >= 0; axis--) {
        array->shape[axis] = shape[axis];
        dense &= !strides || shape[axis] == 1 || strides[axis] == expected;
        expected *= shape[axis];
    }
    if (expected && !data)
        return refuse("expected a plain tensor, not a wrapper with no memory of its own");
    if (expected && (uintptr_t)data % ew_dtype_size(dtype)) return refuse("an array is misaligned");
    return dense || expected == 0 || refuse("an array must be contiguous");
}

static bool describe_tensor(const dlpack_tensor *tensor, ew_array *array) {
    ew_dtype dtype = 0;
    while (dtype < EW_DTYPE_COUNT && (spellings[dtype].dlpack_code != tensor->type_code ||
                                      8 * ew_dtype_size(dtype) != tensor->bits))
        dtype++;
    char *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    return describe(array, data, dtype, tensor->ndim, tensor->shape, tensor->strides, 1);
}

static bool describe_capsule(PyObject *capsule, ew_array *array) {
    const dlpack_tensor *tensor = PyCapsule_GetPointer(capsule, DLPACK_NAME);
    if (!tensor) return false;
    if (tensor->device_type != DLPACK_CPU && tensor->device_type != DLPACK_PINNED)
        return refuse("expected a tensor on the CPU");
    return describe_tensor(tensor, array);
}

int ewpy_to_device_array(PyObject *object, void *result) {
    *(ew_array *)result = (ew_array){0};
    if (object == Py_None) return true;
    const dlpack_tensor *tensor = PyCapsule_GetPointer(object, DLPACK_NAME);
    return tensor && describe_tensor(tensor, result);
}

static bool describe_memoryview(PyObject *memoryview, ew_array *array) {
    Py_buffer view;
    if (PyObject_GetBuffer(memoryview, &view, PyBUF_RECORDS_RO) < 0) return false;
    const char *format = view.format + strspn(view.format, "@=<");
    ew_dtype dtype = strlen(format) == 1 ? 0 : EW_DTYPE_COUNT;
    while (dtype < EW_DTYPE_COUNT && (!strchr(spellings[dtype].formats, *format) ||
                                      ew_dtype_size(dtype) != (size_t)view.itemsize))
        dtype++;
    bool described = describe(array, view.buf, dtype, view.ndim, (const int64_t *)view.shape,
                              (const int64_t *)view.strides, view.itemsize);
    PyBuffer_Release(&view);
    return described;
}

int ewpy_to_array(PyObject *object, void *result) {
    ew_array *array = result;
    *array = (ew_array){0};
    if (object == Py_None) return true;
    if (Py_IS_TYPE(object, array_type)) {
        *array = ew_array_retain(array_of(object));
        return true;
    }
    /* An unconsumed capsule keeps its tensor alive, as a memoryview does its buffer. */
    bool is_capsule = PyCapsule_CheckExact(object);
    EWPY_OWNED owner = is_capsule ? Py_NewRef(object) : PyMemoryView_FromObject(object);
    return owner && (is_capsule ? describe_capsule : describe_memoryview)(owner, array) &&
           EWPY_CHECK(ew_array_adopt(array, ewpy_drop_owner, Py_NewRef(owner), &error));
}

static bool check_content(const ew_array *array) {
    return !ewi_array_unchecked(array) || EWPY_RUN(ew_array_check(array, &error));
}

typedef struct {
    dlpack_tensor tensor;
    ew_array array;
} exported_array;

static void delete_export(dlpack_tensor *tensor) {
    ew_array_release(&((exported_array *)tensor)->array);
    free(tensor);
}

static void delete_unless_consumed(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, DLPACK_NAME))
        delete_export(PyCapsule_GetPointer(capsule, DLPACK_NAME));
}

static PyObject *export_capsule(const ew_array *array) {
    exported_array *export = malloc(sizeof *export);
    if (!export) return PyErr_NoMemory();
    export->array = ew_array_retain(array);
    export->tensor = (dlpack_tensor){.data = array->data,
                                     .device_type = DLPACK_CPU,
                                     .ndim = array->ndim,
                                     .type_code = spellings[array->dtype].dlpack_code,
                                     .bits = (uint8_t)(8 * ew_dtype_size(array->dtype)),
                                     .lanes = 1,
                                     .shape = export->array.shape,
                                     .deleter = delete_export};
    PyObject *capsule = PyCapsule_New(export, DLPACK_NAME, delete_unless_consumed);
    if (!capsule) delete_export(&export->tensor);
    return capsule;
}

static PyObject *array_dlpack(PyObject *self, PyObject *unused) {
    (void)unused;
    return check_content(array_of(self)) ? export_capsule(array_of(self)) : NULL;
}

static PyObject *array_unchecked_dlpack(PyObject *self, PyObject *unused) {
    (void)unused;
    return export_capsule(array_of(self));
}

static PyObject *array_reinterpret(PyObject *self, PyObject *args) {
    const char *name;
    PyObject *shape;
    if (!PyArg_ParseTuple(args, "sO!", &name, &PyTuple_Type, &shape)) return NULL;
    ew_array view = *array_of(self);
    for (view.dtype = 0; view.dtype < EW_DTYPE_COUNT; view.dtype++)
        if (strcmp(ew_dtype_name(view.dtype), name) == 0) break;
    view.ndim = (int)PyTuple_Size(shape);
    for (int axis = 0; axis < view.ndim && axis < EW_MAX_DIMS; axis++)
        view.shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
    int64_t bytes;
    if (PyErr_Occurred() || !EWPY_CHECK(ewi_array_measure(&view, &bytes, &error))) return NULL;
    if ((size_t)bytes > ew_array_bytes(array_of(self)) ||
        (uintptr_t)view.data % ew_dtype_size(view.dtype))
        return PyErr_Format(PyExc_ValueError, "the array does not hold %s %R", name, shape);
    return ewpy_from_array(&view);
}

static int array_getbuffer(PyObject *self, Py_buffer *view, int flags) {
    array_object *object = (array_object *)self;
    const ew_array *array = &object->array;
    view->obj = NULL;
    if (!check_content(array)) return -1;
    object->format[0] = spellings[array->dtype].formats[0];
    if (!object->format[0]) {
        PyErr_SetString(PyExc_BufferError, "the buffer protocol has no bfloat16");
        return -1;
    }
    Py_ssize_t bytes = (Py_ssize_t)ew_array_bytes(array);
    if (PyBuffer_FillInfo(view, self, array->data, bytes, 0, flags) < 0) return -1;
    if (!(flags & PyBUF_ND)) return 0;
    Py_ssize_t stride = view->itemsize = (Py_ssize_t)ew_dtype_size(array->dtype);
    for (int axis = array->ndim - 1; axis >= 0; stride *= array->shape[axis--])
        object->strides[axis] = stride;
    view->ndim = array->ndim;
    view->shape = (Py_ssize_t *)array->shape;
    view->strides = view->strides ? object->strides : NULL;
    view->format = view->format ? object->format : NULL;
    return 0;
}

PyObject *ewpy_shape_of(const ew_array *array) {
    EWPY_OWNED shape = PyTuple_New(array->ndim);
    for (int axis = 0; shape && axis < array->ndim; axis++) {
        PyObject *length = PyLong_FromLongLong(array->shape[axis]);
        if (!length || PyTuple_SetItem(shape, axis, length) < 0) return NULL;
    }
    return Py_XNewRef(shape);
}

static PyObject *array_shape(PyObject *self, void *unused) {
    (void)unused;
    return ewpy_shape_of(array_of(self));
}

static PyObject *array_dtype(PyObject *self, void *unused) {
    (void)unused;
    return PyUnicode_FromString(ew_dtype_name(array_of(self)->dtype));
}

static PyObject *array_nbytes(PyObject *self, void *unused) {
    (void)unused;
    return PyLong_FromSize_t(ew_array_bytes(array_of(self)));
}

static void array_dealloc(PyObject *self) {
    ew_array_release(array_of(self));
    PyObject_Free(self);
    Py_DECREF(array_type);
}

bool ewpy_add_array_type(PyObject *module) {
    static PyMethodDef methods[] = {{"dlpack", array_dlpack, METH_NOARGS, NULL},
                                    {"unchecked_dlpack", array_unchecked_dlpack, METH_NOARGS, NULL},
                                    {"reinterpret", array_reinterpret, METH_VARARGS, NULL},
                                    {0}};
    static PyGetSetDef properties[] = {
        {"shape", array_shape}, {"dtype", array_dtype}, {"nbytes", array_nbytes}, {0}};
    static PyType_Slot slots[] = {{Py_tp_dealloc, array_dealloc},
                                  {Py_tp_methods, methods},
                                  {Py_tp_getset, properties},
                                  {Py_bf_getbuffer, array_getbuffer},
                                  {0}};
    static PyType_Spec spec = {"edgewise._core.Array", sizeof(array_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    array_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return array_type && PyModule_AddType(module, array_type) == 0;
}

static PyObject *as_array(PyObject *module, PyObject *object) {
    (void)module;
    EWI_SCOPED_ARRAY(array);
    return ewpy_to_array(object, &array) ? ewpy_from_array(&array) : NULL;
}

static PyObject *empty(PyObject *module, PyObject *args) {
    (void)module;
    EWI_SCOPED_ARRAY(array);
    long long bytes;
    if (!PyArg_ParseTuple(args, "L", &bytes) ||
        !EWPY_CHECK(ewi_vector_create(EW_UINT8, bytes, &array, &error)))
        return NULL;
    return ewpy_from_array(&array);
}

static PyObject *checksum(PyObject *module, PyObject *object) {
    (void)module;
    EWI_SCOPED_ARRAY(array);
    uint64_t sum = 0;
    if (!ewpy_to_array(object, &array) ||
        !EWPY_RUN((sum = ewi_checksum(array.data, ew_array_bytes(&array)), EW_OK)))
        return NULL;
    return PyLong_FromUnsignedLongLong(sum);
}

PyMethodDef ewpy_array_functions[] = {
    {"as_array", as_array, METH_O, NULL},
    {"empty", empty, METH_VARARGS, NULL},
    {"checksum", checksum, METH_O, NULL},
    {0},
};
