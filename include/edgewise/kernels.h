/* Message passing on the CPU, on all threads and the widest vector instructions it has.
 *
 * Operands are float32, float64, bfloat16 or float16, all of one type in a call; the 16-bit types
 * are accumulated in float32. An edge operand or result has its rows in edge-id order. Results are
 * identical at any thread count. */
#ifndef EDGEWISE_KERNELS_H
#define EDGEWISE_KERNELS_H

#include "edgewise/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The instruction set in use: "avx512", "avx2" or "portable". */
EW_API const char *ew_get_instruction_set(void);

/* Restricts the kernels to one of those. EW_INVALID if this CPU or this build lacks it. */
EW_CHECKED ew_status ew_set_instruction_set(const char *name, ew_error *error);

typedef enum { EW_COPY_LHS, EW_COPY_RHS, EW_ADD, EW_SUB, EW_MUL, EW_DIV, EW_DOT } ew_op;
typedef enum { EW_SUM, EW_MEAN, EW_MAX, EW_MIN } ew_reduction;

/* out[v] = the reduction, over edges e from u to v, of op(lhs[u], rhs[e]). A node with no edges
 * gets 0. The axes after the first broadcast as in NumPy, and an operand that `op` does not read
 * may be NULL. O(edges x width).
 *
 * Under max and min, a NaN wins, and among equals the lowest edge id does. `winners`, unless NULL,
 * then gets each element's winner as an int32 rank within its row, or -1. */
EW_CHECKED ew_status ew_gspmm(ew_adjacency *adjacency, ew_op op, ew_reduction reduction,
                              const ew_array *lhs, const ew_array *rhs, ew_array *out,
                              ew_array *winners, ew_error *error);

/* A GraphSAGE layer in float32:
 *     out[v] = dropout(relu(weight * [reduction of sources[u] over edges u -> v, roots[v]] + bias))
 */
typedef struct {
    ew_reduction reduction; /* EW_SUM or EW_MEAN */
    ew_array sources;
    ew_array roots;  /* optional; only its leading rows are read, so it may be `sources` again */
    ew_array rows;   /* optional, int64: node i's row in both tables, which need not be gathered */
    ew_array weight; /* outputs x (the two tables' widths together) */
    ew_array bias;   /* optional */
    bool relu;
    float dropout; /* the probability, which needs `relu` */
    uint64_t dropout_key;
} ew_sage_layer;

/* Runs the layer in one pass. `inputs`, unless NULL, gets the rows that the weight multiplied. */
EW_CHECKED ew_status ew_sage_forward(ew_adjacency *adjacency, const ew_sage_layer *layer,
                                     ew_array *out, ew_array *inputs, ew_error *error);

typedef struct {
    ew_array weight, bias, inputs;
} ew_linear_gradients;

/* The gradients of out = weight * inputs + bias in float32, each multiplied by `scale`; that of the
 * inputs only if `of_inputs`. With `relu_out`, grad_out counts only where relu_out is positive.
 * Zeros in grad_out cost almost nothing. */
EW_CHECKED ew_status ew_linear_backward(const ew_array *grad_out, const ew_array *relu_out,
                                        float scale, const ew_array *inputs, const ew_array *weight,
                                        bool of_inputs, ew_linear_gradients *gradients,
                                        ew_error *error);

/* Releases all three arrays. */
EW_API void ew_linear_gradients_release(ew_linear_gradients *gradients);

#ifdef __cplusplus
}
#endif
#endif
