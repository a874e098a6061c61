#include "binding.h"

#include "base/memory.h"
#include "edgewise/cuda.h"

#define CAPSULE_NAME "edgewise.gpu"

static void close_capsule(PyObject *capsule) {
    ew_cuda_close(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static PyObject *cuda_open(PyObject *module, PyObject *args) {
    (void)module;
    ew_cuda_options options;
    ew_cuda *gpu;
    if (!PyArg_ParseTuple(args, "yyyi", &options.driver, &options.compiler, &options.cache_folder,
                          &options.device) ||
        !EWPY_RUN(ew_cuda_open(&options, &gpu, &error)))
        return NULL;
    PyObject *capsule = PyCapsule_New(gpu, CAPSULE_NAME, close_capsule);
    if (!capsule) ew_cuda_close(gpu);
    return capsule;
}

static PyObject *new_tensor(PyObject *make, ew_array *array) {
    EWPY_OWNED shape = ewpy_shape_of(array);
    EWPY_OWNED tensor =
        shape ? PyObject_CallFunction(make, "sO", ew_dtype_name(array->dtype), shape) : NULL;
    EWPY_OWNED address = tensor ? PyObject_CallMethod(tensor, "data_ptr", NULL) : NULL;
    array->data = address ? PyLong_AsVoidPtr(address) : NULL;
    return PyErr_Occurred() ? NULL : Py_XNewRef(tensor);
}

/* The exception of a failure, such as PyTorch's OutOfMemoryError, stays set. */
static ew_status allocate(void *make, ew_array *array, ew_error *error) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *tensor = new_tensor(make, array);
    PyGILState_Release(state);
    if (!tensor) return EWI_FAIL(error, EW_NO_MEMORY, "cannot allocate a tensor");
    return ew_array_adopt(array, ewpy_drop_owner, tensor, error);
}

/* The tensor that `allocate` made for an array. */
static PyObject *tensor_of(const ew_array *array) {
    return ewi_present(array) ? ewi_array_context(array, ewpy_drop_owner) : Py_None;
}

static int to_queue(PyObject *object, void *result) {
    ew_cuda_queue *queue = result;
    PyObject *capsule, *stream, *make;
    if (!PyArg_Parse(object, "(OOO)", &capsule, &stream, &make)) return false;
    *queue = (ew_cuda_queue){NULL, PyLong_AsVoidPtr(stream), {allocate, make}};
    if (!PyErr_Occurred()) queue->gpu = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    return queue->gpu != NULL;
}

/* One adjacency's stretch of bytes that may hold several. */
static int to_packed(PyObject *object, void *result) {
    ew_cuda_adjacency *packed = result;
    int has_edge_ids;
    int64_t start, size;
    if (!PyArg_Parse(object, "((LLLLLpLL)O&)", &packed->num_src, &packed->num_dst,
                     &packed->num_edges, &packed->num_hubs, &packed->num_pieces, &has_edge_ids,
                     &start, &size, ewpy_to_device_array, &packed->bytes))
        return false;
    packed->has_edge_ids = has_edge_ids;
    packed->bytes.data = (char *)packed->bytes.data + start;
    packed->bytes.shape[0] = ewi_min(size, packed->bytes.shape[0] - start);
    return true;
}

static int to_message(PyObject *object, void *result) {
    ew_cuda_message *message = result;
    return PyArg_Parse(object, "(iO&O&O&)", &message->op, ewpy_to_device_array, &message->lhs,
                       ewpy_to_device_array, &message->rhs, ewpy_to_device_array, &message->mask);
}

static int to_attention(PyObject *object, void *result) {
    return ewpy_parse_attention(object, ewpy_to_device_array, result);
}

typedef struct {
    ew_adjacency *adjacency;
    int is_flipped;
    ew_cuda_adjacency packed;
    int64_t start;
} piece;

static int to_piece(PyObject *object, void *result) {
    piece *own = result;
    return PyArg_Parse(object, "(O&p)", ewpy_to_adjacency, &own->adjacency, &own->is_flipped);
}

static PyObject *from_piece(const void *item) {
    const piece *own = item;
    const ew_cuda_adjacency *packed = &own->packed;
    return Py_BuildValue("LLLLLiLL", packed->num_src, packed->num_dst, packed->num_edges,
                         packed->num_hubs, packed->num_pieces, packed->has_edge_ids, own->start,
                         packed->bytes.shape[0]);
}

static ew_status pack_in_a_row(piece *pieces, int32_t count, bool by_community, PyObject *make,
                               ew_array *bytes, ew_error *error) {
    *bytes = (ew_array){.dtype = EW_UINT8, .ndim = 1};
    for (piece *own = pieces; own < pieces + count; own++) {
        if (own->is_flipped) EWI_TRY(ew_adjacency_reversed(own->adjacency, &own->adjacency, error));
        EWI_TRY(ew_cuda_measure(own->adjacency, &own->packed, error));
        own->start = bytes->shape[0];
        bytes->shape[0] += own->packed.bytes.shape[0];
    }
    EWI_TRY(allocate(make, bytes, error));
    for (piece *own = pieces; own < pieces + count; own++) {
        own->packed.bytes.data = (char *)bytes->data + own->start;
        EWI_TRY(ew_cuda_pack(own->adjacency, by_community, &own->packed, error));
    }
    return EW_OK;
}

static PyObject *cuda_pack(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *list, *make;
    int by_community;
    int32_t count;
    EWI_SCOPED_ARRAY(bytes);
    if (!PyArg_ParseTuple(args, "OpO", &list, &by_community, &make)) return NULL;
    EWI_MEMORY piece *pieces = ewpy_to_items(list, sizeof(piece), to_piece, &count);
    if (PyErr_Occurred() ||
        !EWPY_RUN(pack_in_a_row(pieces, count, by_community, make, &bytes, &error)))
        return NULL;
    EWPY_OWNED counts = ewpy_from_items(pieces, count, sizeof(piece), from_piece);
    return counts ? PyTuple_Pack(2, counts, tensor_of(&bytes)) : NULL;
}

static PyObject *cuda_gspmm(PyObject *module, PyObject *args) {
    (void)module;
    ew_cuda_queue queue;
    ew_cuda_adjacency packed;
    ew_cuda_message message;
    ew_reduction reduction;
    int ranked;
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(winners);
    if (!PyArg_ParseTuple(args, "O&O&O&ip", to_queue, &queue, to_packed, &packed, to_message,
                          &message, &reduction, &ranked) ||
        !EWPY_RUN(ew_cuda_gspmm(&queue, &packed, &message, reduction, &out,
                                ranked ? &winners : NULL, &error)))
        return NULL;
    return PyTuple_Pack(2, tensor_of(&out), tensor_of(&winners));
}

static PyObject *cuda_sage_inputs(PyObject *module, PyObject *args) {
    (void)module;
    ew_cuda_queue queue;
    ew_cuda_adjacency packed;
    ew_array table, rows;
    ew_reduction reduction;
    EWI_SCOPED_ARRAY(out);
    if (!PyArg_ParseTuple(args, "O&O&O&O&i", to_queue, &queue, to_packed, &packed,
                          ewpy_to_device_array, &table, ewpy_to_device_array, &rows, &reduction) ||
        !EWPY_RUN(ew_cuda_sage_inputs(&queue, &packed, &table, &rows, reduction, &out, &error)))
        return NULL;
    return Py_NewRef(tensor_of(&out));
}

static PyObject *cuda_sage_gradient(PyObject *module, PyObject *args) {
    (void)module;
    ew_cuda_queue queue;
    ew_cuda_adjacency packed, reversed;
    ew_array grad;
    ew_reduction reduction;
    EWI_SCOPED_ARRAY(out);
    if (!PyArg_ParseTuple(args, "O&O&O&O&i", to_queue, &queue, to_packed, &packed, to_packed,
                          &reversed, ewpy_to_device_array, &grad, &reduction) ||
        !EWPY_RUN(
            ew_cuda_sage_gradient(&queue, &packed, &reversed, &grad, reduction, &out, &error)))
        return NULL;
    return Py_NewRef(tensor_of(&out));
}

static PyObject *cuda_gsddmm(PyObject *module, PyObject *args) {
    (void)module;
    ew_cuda_queue queue;
    ew_cuda_adjacency packed;
    ew_cuda_message message;
    ew_target left, right;
    EWI_SCOPED_ARRAY(out);
    if (!PyArg_ParseTuple(args, "O&O&O&ii", to_queue, &queue, to_packed, &packed, to_message,
                          &message, &left, &right) ||
        !EWPY_RUN(ew_cuda_gsddmm(&queue, &packed, &message, left, right, &out, &error)))
        return NULL;
    return Py_NewRef(tensor_of(&out));
}

static PyObject *cuda_edge_softmax(PyObject *module, PyObject *args) {
    (void)module;
    ew_cuda_queue queue;
    ew_cuda_adjacency packed;
    ew_array in, probabilities;
    EWI_SCOPED_ARRAY(out);
    if (!PyArg_ParseTuple(args, "O&O&O&O&", to_queue, &queue, to_packed, &packed,
                          ewpy_to_device_array, &in, ewpy_to_device_array, &probabilities) ||
        !EWPY_RUN(ew_cuda_edge_softmax(&queue, &packed, &in,
                                       ewi_present(&probabilities) ? &probabilities : NULL, &out,
                                       &error)))
        return NULL;
    return Py_NewRef(tensor_of(&out));
}

static PyObject *cuda_attention_forward(PyObject *module, PyObject *args) {
    (void)module;
    ew_cuda_queue queue;
    ew_cuda_adjacency packed;
    ew_attention attention;
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(logs);
    if (!PyArg_ParseTuple(args, "O&O&O&", to_queue, &queue, to_packed, &packed, to_attention,
                          &attention) ||
        !EWPY_RUN(ew_cuda_attention_forward(&queue, &packed, &attention, &out, &logs, &error)))
        return NULL;
    return PyTuple_Pack(2, tensor_of(&out), tensor_of(&logs));
}

static PyObject *cuda_attention_backward(PyObject *module, PyObject *args) {
    (void)module;
    ew_cuda_queue queue;
    ew_cuda_adjacency packed, reversed;
    ew_attention attention;
    ew_array out, logs, grad;
    EWI_SCOPED(ew_attention_operands_release) ew_attention_operands made = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&O&O&", to_queue, &queue, to_packed, &packed, to_packed,
                          &reversed, to_attention, &attention, ewpy_to_device_array, &out,
                          ewpy_to_device_array, &logs, ewpy_to_device_array, &grad) ||
        !EWPY_RUN(ew_cuda_attention_backward(&queue, &packed, &reversed, &attention, &out, &logs,
                                             &grad, &made, &error)))
        return NULL;
    return PyTuple_Pack(4, tensor_of(&made.values), tensor_of(&made.left), tensor_of(&made.right),
                        tensor_of(&made.weights));
}

PyMethodDef ewpy_cuda_functions[] = {
    {"cuda_open", cuda_open, METH_VARARGS, NULL},
    {"cuda_pack", cuda_pack, METH_VARARGS, NULL},
    {"cuda_gspmm", cuda_gspmm, METH_VARARGS, NULL},
    {"cuda_sage_inputs", cuda_sage_inputs, METH_VARARGS, NULL},
    {"cuda_sage_gradient", cuda_sage_gradient, METH_VARARGS, NULL},
    {"cuda_gsddmm", cuda_gsddmm, METH_VARARGS, NULL},
    {"cuda_edge_softmax", cuda_edge_softmax, METH_VARARGS, NULL},
    {"cuda_attention_forward", cuda_attention_forward, METH_VARARGS, NULL},
    {"cuda_attention_backward", cuda_attention_backward, METH_VARARGS, NULL},
    {0},
};
