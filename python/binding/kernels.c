#include "binding.h"

#include "edgewise/kernels.h"

static const ew_array *or_null(const ew_array *array) {
    return ewi_present(array) ? array : NULL;
}

static PyObject *get_instruction_set(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyUnicode_FromString(ew_get_instruction_set());
}

static PyObject *set_instruction_set(PyObject *module, PyObject *args) {
    (void)module;
    const char *name;
    if (!PyArg_ParseTuple(args, "s", &name) || !EWPY_CHECK(ew_set_instruction_set(name, &error)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *gspmm(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    ew_op op;
    ew_reduction reduction;
    int ranked;
    EWI_SCOPED_ARRAY(lhs);
    EWI_SCOPED_ARRAY(rhs);
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(winners);
    if (!PyArg_ParseTuple(args, "O&iiO&O&p", ewpy_to_adjacency, &adjacency, &op, &reduction,
                          ewpy_to_array, &lhs, ewpy_to_array, &rhs, &ranked) ||
        !EWPY_RUN(
            ew_gspmm(adjacency, op, reduction, &lhs, &rhs, &out, ranked ? &winners : NULL, &error)))
        return NULL;
    return Py_BuildValue("NN", ewpy_from_array(&out), ewpy_from_array(&winners));
}

static void release_layer(ew_sage_layer *layer) {
    ew_array_release(&layer->sources);
    ew_array_release(&layer->roots);
    ew_array_release(&layer->rows);
    ew_array_release(&layer->weight);
    ew_array_release(&layer->bias);
}

static PyObject *sage_forward(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    int relu, keep_inputs;
    EWI_SCOPED(release_layer) ew_sage_layer layer = {0};
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(inputs);
    if (!PyArg_ParseTuple(args, "O&iO&O&O&O&O&pfKp", ewpy_to_adjacency, &adjacency,
                          &layer.reduction, ewpy_to_array, &layer.sources, ewpy_to_array,
                          &layer.roots, ewpy_to_array, &layer.rows, ewpy_to_array, &layer.weight,
                          ewpy_to_array, &layer.bias, &relu, &layer.dropout, &layer.dropout_key,
                          &keep_inputs))
        return NULL;
    layer.relu = relu;
    if (!EWPY_RUN(ew_sage_forward(adjacency, &layer, &out, keep_inputs ? &inputs : NULL, &error)))
        return NULL;
    return Py_BuildValue("NN", ewpy_from_array(&out), ewpy_from_array(&inputs));
}

static PyObject *linear_backward(PyObject *module, PyObject *args) {
    (void)module;
    float scale;
    int of_inputs;
    EWI_SCOPED_ARRAY(grad_out);
    EWI_SCOPED_ARRAY(relu_out);
    EWI_SCOPED_ARRAY(inputs);
    EWI_SCOPED_ARRAY(weight);
    EWI_SCOPED(ew_linear_gradients_release) ew_linear_gradients gradients = {0};
    if (!PyArg_ParseTuple(args, "O&O&fO&O&p", ewpy_to_array, &grad_out, ewpy_to_array, &relu_out,
                          &scale, ewpy_to_array, &inputs, ewpy_to_array, &weight, &of_inputs) ||
        !EWPY_RUN(ew_linear_backward(&grad_out, or_null(&relu_out), scale, &inputs, &weight,
                                     of_inputs, &gradients, &error)))
        return NULL;
    return Py_BuildValue("NNN", ewpy_from_array(&gradients.weight),
                         ewpy_from_array(&gradients.bias), ewpy_from_array(&gradients.inputs));
}

PyMethodDef ewpy_kernel_functions[] = {
    {"get_instruction_set", get_instruction_set, METH_NOARGS, NULL},
    {"set_instruction_set", set_instruction_set, METH_VARARGS, NULL},
    {"gspmm", gspmm, METH_VARARGS, NULL},
    {"sage_forward", sage_forward, METH_VARARGS, NULL},
    {"linear_backward", linear_backward, METH_VARARGS, NULL},
    {0},
};
