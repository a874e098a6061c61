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

/* The gradients of ew_gspmm under max or min: each element's goes to its winner alone. Pass NULL
 * for a gradient that is not wanted. Those of sum and mean are ew_gspmm on the reversed adjacency,
 * and ew_gsddmm. */
EW_CHECKED ew_status ew_gspmm_winner_gradients(ew_adjacency *adjacency, ew_op op,
                                               const ew_array *lhs, const ew_array *rhs,
                                               const ew_array *winners, const ew_array *grad_out,
                                               ew_array *grad_lhs, ew_array *grad_rhs,
                                               ew_error *error);

/* Reduces rows offsets[i] up to offsets[i + 1] of `values` to row i, by the rules of ew_gspmm. */
EW_CHECKED ew_status ew_segment_reduce(const ew_array *offsets, ew_reduction reduction,
                                       const ew_array *values, ew_array *out, ew_error *error);

typedef enum { EW_SOURCE, EW_EDGE, EW_DESTINATION } ew_target;

/* out[e] = op(lhs[its target], rhs[its target]), broadcast as in ew_gspmm. EW_DOT sums the product
 * over the last axis, which it leaves with length 1. O(edges x width). */
EW_CHECKED ew_status ew_gsddmm(ew_adjacency *adjacency, ew_op op, const ew_array *lhs,
                               ew_target lhs_target, const ew_array *rhs, ew_target rhs_target,
                               ew_array *out, ew_error *error);

/* The softmax of the edges' scores over each destination's edges. For each source's, pass the
 * reversed adjacency. */
EW_CHECKED ew_status ew_edge_softmax(ew_adjacency *adjacency, const ew_array *scores, ew_array *out,
                                     ew_error *error);

/* The gradient of the scores, from the softmax and its gradient. */
EW_CHECKED ew_status ew_edge_softmax_backward(ew_adjacency *adjacency, const ew_array *out,
                                              const ew_array *grad_out, ew_array *grad_scores,
                                              ew_error *error);

/* How an edge from u to v scores, for one head. */
typedef enum {
    EW_GAT,        /* leaky_relu(left[u] + right[v]), with one element for each head */
    EW_GATV2,      /* weights . leaky_relu(left[u] + right[v]) */
    EW_SCALED_DOT, /* factor * left[u] . right[v]: keys and queries */
} ew_attention_kind;

/* All have the shape nodes x heads x width, but `weights`, which is 1 x heads x width. */
typedef struct {
    ew_array values, left; /* of the sources */
    ew_array right;        /* of the destinations */
    ew_array weights;      /* for EW_GATV2 only */
} ew_attention_operands;

typedef struct {
    ew_attention_kind kind;
    ew_attention_operands operands;
    double factor;   /* the negative slope, or the dot product's scale */
    bool self_loops; /* give each node exactly one, in place of those that it has */
    double dropout;  /* the probability of dropping a normalised score */
    uint64_t dropout_key;
} ew_attention;

/* out[v] = the sum of values[u] over edges u -> v, weighted by the softmax of their scores, or 0.
 * Nothing is stored for an edge. `log_sums` is for the backward pass. */
EW_CHECKED ew_status ew_attention_forward(ew_adjacency *adjacency, const ew_attention *attention,
                                          ew_array *out, ew_array *log_sums, ew_error *error);

/* The gradient of every operand. It holds one number for each edge and head while it runs. */
EW_CHECKED ew_status ew_attention_backward(ew_adjacency *adjacency, const ew_attention *attention,
                                           const ew_array *out, const ew_array *log_sums,
                                           const ew_array *grad_out,
                                           ew_attention_operands *gradients, ew_error *error);

/* Releases all four arrays. */
EW_API void ew_attention_operands_release(ew_attention_operands *operands);

/* A GraphSAGE layer in float32:
 *     out[v] = dropout(relu(weight * [reduction of sources[u] over edges u -> v, roots[v]] + bias))
 * With edge and own weights and no roots, it is a GCN layer. */
typedef struct {
    ew_reduction reduction; /* EW_SUM or EW_MEAN */
    ew_array sources;
    ew_array roots; /* optional; only its leading rows are read, so it may be `sources` again */
    ew_array rows;  /* optional, int64: node i's row in both tables, which need not be gathered */
    ew_array edge_weights; /* optional: a factor for each edge's message */
    ew_array own_weights;  /* optional: adds own_weights[v] * sources[v] to the reduction */
    ew_array weight;       /* outputs x (the two tables' widths together) */
    ew_array bias;         /* optional */
    bool relu;
    float dropout; /* the probability, which needs `relu` */
    uint64_t dropout_key;
    /* Optional, for plain means: a row of centers and one of scales, which turn both tables' values
     * into (value - center) / scale. That follows the mean, so a large center costs precision. */
    ew_array scaling;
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

/* Keeps each row's highest scores while float32 `scores` arrive a block of columns at a time, in
 * order. `best` and its int64 `columns` have a row of places for each, in no useful order, and are
 * changed in place. Start `best` at minus infinity. Of equal scores the earlier column is kept,
 * and a NaN never is. O(scores), plus a logarithm of the places for each score that enters. */
EW_CHECKED ew_status ew_keep_best(const ew_array *scores, int64_t first_column,
                                  const ew_array *best, const ew_array *columns, ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
