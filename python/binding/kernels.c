#include "binding.h"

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

static PyObject *winner_gradients(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    ew_op op;
    int of_lhs, of_rhs;
    EWI_SCOPED_ARRAY(lhs);
    EWI_SCOPED_ARRAY(rhs);
    EWI_SCOPED_ARRAY(winners);
    EWI_SCOPED_ARRAY(grad);
    EWI_SCOPED_ARRAY(grad_lhs);
    EWI_SCOPED_ARRAY(grad_rhs);
    if (!PyArg_ParseTuple(args, "O&iO&O&O&O&pp", ewpy_to_adjacency, &adjacency, &op, ewpy_to_array,
                          &lhs, ewpy_to_array, &rhs, ewpy_to_array, &winners, ewpy_to_array, &grad,
                          &of_lhs, &of_rhs) ||
        !EWPY_RUN(ew_gspmm_winner_gradients(adjacency, op, &lhs, &rhs, &winners, &grad,
                                            of_lhs ? &grad_lhs : NULL, of_rhs ? &grad_rhs : NULL,
                                            &error)))
        return NULL;
    return Py_BuildValue("NN", ewpy_from_array(&grad_lhs), ewpy_from_array(&grad_rhs));
}

static PyObject *gsddmm(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    ew_op op;
    ew_target lhs_target, rhs_target;
    EWI_SCOPED_ARRAY(lhs);
    EWI_SCOPED_ARRAY(rhs);
    EWI_SCOPED_ARRAY(out);
    if (!PyArg_ParseTuple(args, "O&iO&iO&i", ewpy_to_adjacency, &adjacency, &op, ewpy_to_array,
                          &lhs, &lhs_target, ewpy_to_array, &rhs, &rhs_target) ||
        !EWPY_RUN(ew_gsddmm(adjacency, op, &lhs, lhs_target, &rhs, rhs_target, &out, &error)))
        return NULL;
    return ewpy_from_array(&out);
}

static PyObject *edge_softmax(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    EWI_SCOPED_ARRAY(values);
    EWI_SCOPED_ARRAY(grad);
    EWI_SCOPED_ARRAY(out);
    if (!PyArg_ParseTuple(args, "O&O&|O&", ewpy_to_adjacency, &adjacency, ewpy_to_array, &values,
                          ewpy_to_array, &grad) ||
        !EWPY_RUN(ewi_present(&grad)
                      ? ew_edge_softmax_backward(adjacency, &values, &grad, &out, &error)
                      : ew_edge_softmax(adjacency, &values, &out, &error)))
        return NULL;
    return ewpy_from_array(&out);
}

int ewpy_parse_attention(PyObject *object, int (*to_array)(PyObject *, void *),
                         ew_attention *attention) {
    ew_attention_operands *operands = &attention->operands;
    int self_loops = 0;
    int parsed = PyArg_Parse(object, "(O&O&O&O&Kidpd)", to_array, &operands->values, to_array,
                             &operands->left, to_array, &operands->right, to_array,
                             &operands->weights, &attention->dropout_key, &attention->kind,
                             &attention->factor, &self_loops, &attention->dropout);
    attention->self_loops = self_loops;
    return parsed;
}

static int to_attention(PyObject *object, void *result) {
    return ewpy_parse_attention(object, ewpy_to_array, result);
}

static void release_attention(ew_attention *attention) {
    ew_attention_operands_release(&attention->operands);
}

static PyObject *attention_forward(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    EWI_SCOPED(release_attention) ew_attention attention = {0};
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(log_sums);
    if (!PyArg_ParseTuple(args, "O&O&", ewpy_to_adjacency, &adjacency, to_attention, &attention) ||
        !EWPY_RUN(ew_attention_forward(adjacency, &attention, &out, &log_sums, &error)))
        return NULL;
    return Py_BuildValue("NN", ewpy_from_array(&out), ewpy_from_array(&log_sums));
}

static PyObject *attention_backward(PyObject *module, PyObject *args) {
    (void)module;
    ew_adjacency *adjacency;
    EWI_SCOPED(release_attention) ew_attention attention = {0};
    EWI_SCOPED(ew_attention_operands_release) ew_attention_operands gradients = {0};
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(log_sums);
    EWI_SCOPED_ARRAY(grad);
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&", ewpy_to_adjacency, &adjacency, to_attention,
                          &attention, ewpy_to_array, &out, ewpy_to_array, &log_sums, ewpy_to_array,
                          &grad) ||
        !EWPY_RUN(ew_attention_backward(adjacency, &attention, &out, &log_sums, &grad, &gradients,
                                        &error)))
        return NULL;
    return Py_BuildValue("NNNN", ewpy_from_array(&gradients.values),
                         ewpy_from_array(&gradients.left), ewpy_from_array(&gradients.right),
                         ewpy_from_array(&gradients.weights));
}

static void release_layer(ew_sage_layer *layer) {
    ew_array_release(&layer->scaling);
    ew_array_release(&layer->sources);
    ew_array_release(&layer->roots);
    ew_array_release(&layer->rows);
    ew_array_release(&layer->edge_weights);
    ew_array_release(&layer->own_weights);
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
    if (!PyArg_ParseTuple(args, "O&iO&O&O&O&O&O&O&pfKp|O&", ewpy_to_adjacency, &adjacency,
                          &layer.reduction, ewpy_to_array, &layer.sources, ewpy_to_array,
                          &layer.roots, ewpy_to_array, &layer.rows, ewpy_to_array,
                          &layer.edge_weights, ewpy_to_array, &layer.own_weights, ewpy_to_array,
                          &layer.weight, ewpy_to_array, &layer.bias, &relu, &layer.dropout,
                          &layer.dropout_key, &keep_inputs, ewpy_to_array, &layer.scaling))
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

static PyObject *keep_best(PyObject *module, PyObject *args) {
    (void)module;
    long long first_column;
    EWI_SCOPED_ARRAY(scores);
    EWI_SCOPED_ARRAY(best);
    EWI_SCOPED_ARRAY(columns);
    if (!PyArg_ParseTuple(args, "O&LO&O&", ewpy_to_array, &scores, &first_column, ewpy_to_array,
                          &best, ewpy_to_array, &columns) ||
        !EWPY_RUN(ew_keep_best(&scores, first_column, &best, &columns, &error)))
        return NULL;
    Py_RETURN_NONE;
}

PyMethodDef ewpy_kernel_functions[] = {
    {"keep_best", keep_best, METH_VARARGS, NULL},
    {"get_instruction_set", get_instruction_set, METH_NOARGS, NULL},
    {"set_instruction_set", set_instruction_set, METH_VARARGS, NULL},
    {"gspmm", gspmm, METH_VARARGS, NULL},
    {"winner_gradients", winner_gradients, METH_VARARGS, NULL},
    {"gsddmm", gsddmm, METH_VARARGS, NULL},
    {"edge_softmax", edge_softmax, METH_VARARGS, NULL},
    {"attention_forward", attention_forward, METH_VARARGS, NULL},
    {"attention_backward", attention_backward, METH_VARARGS, NULL},
    {"sage_forward", sage_forward, METH_VARARGS, NULL},
    {"linear_backward", linear_backward, METH_VARARGS, NULL},
    {0},
};
