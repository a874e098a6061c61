/* What the host hands the kernels in device/. Both sides compile this file. */
#ifndef EWI_CUDA_ARGUMENTS_H
#define EWI_CUDA_ARGUMENTS_H

#include "base/util.h"

enum {
    EWI_BLOCK_THREADS = 256,
    EWI_MOST_AXES = 8,
    EWI_ROWS_SUMMED_AT_ONCE = 128,
};

/* Where a kernel's settings lie among the bits of its macro SETTINGS. */
enum {
    EWI_OP_BIT = 0,          /* 3 bits: ew_op, or ew_attention_kind */
    EWI_REDUCTION_BIT = 3,   /* 2 bits */
    EWI_LHS_BIT = 5,         /* 2 bits: ew_target */
    EWI_RHS_BIT = 7,         /* 2 bits */
    EWI_TEAM_BIT = 9,        /* 3 bits: the logarithm of the threads that share a dot product */
    EWI_LHS_SPREAD_BIT = 12, /* one element stands for a whole vector */
    EWI_RHS_SPREAD_BIT,
    EWI_RANKED_BIT,
    EWI_MASKED_BIT,
    EWI_REDIRECTED_BIT,
    EWI_ROOTED_BIT,   /* a GraphSAGE layer's inputs, or their gradient */
    EWI_AVERAGED_BIT, /* each message is divided by its source's entry in `degrees` */
    EWI_BACKWARD_BIT,
    EWI_BY_SOURCE_BIT,
};

#define EWI_NO_WINNER 0xFFFFFFFFU

/* A row's edges, or one piece of a hub's. */
typedef struct {
    uint32_t begin, count;
    int32_t row;
} ewi_cuda_task;

typedef struct {
    uint32_t first_piece, pieces, degree;
    int32_t row;
} ewi_cuda_hub;

/* The pieces are the leading tasks. Each leaves a partial result, which a merge reads in order. */
typedef struct {
    const ewi_cuda_task *tasks;
    const ewi_cuda_hub *hubs;
    const int32_t *indices;
    const uint32_t *edge_ids; /* NULL: positions */
    const uint32_t *degrees;
    int64_t num_pieces;
} ewi_cuda_rows;

/* A launch has a thread for each item and column, and some more that do nothing. */
typedef struct {
    int64_t items;
    uint32_t columns;
} ewi_cuda_grid;

typedef struct {
    const void *data;
    uint32_t stride, strides[EWI_MOST_AXES]; /* of a row, and as in ewi_broadcast */
} ewi_cuda_operand;

typedef struct {
    ewi_cuda_grid grid;
    ewi_cuda_rows rows;
    ewi_cuda_operand lhs, rhs;
    uint32_t lengths[EWI_MOST_AXES]; /* of the axes that make the groups; otherwise 1 */
    uint32_t run, width; /* the vectors in a group, and the elements in a result's row */
    const int64_t *source_rows;
    const uint32_t *degrees;
    int64_t num_roots;
    const uint32_t *mask; /* winners, laid out as lhs is */
    void *out, *partials;
    uint32_t *winners, *partial_winners;
} ewi_cuda_message_args;

typedef struct {
    ewi_cuda_grid grid;
    ewi_cuda_rows rows;
    const void *in, *probabilities;
    void *out, *statistics; /* for each piece, a row of peaks and a row of totals */
    uint32_t width;
} ewi_cuda_softmax_args;

/* `own` and `other` are the scoring operands of the rows that are walked, and of their neighbours.
 */
typedef struct {
    ewi_cuda_grid grid;
    ewi_cuda_rows rows;
    uint32_t heads, value_width, score_width;
    double factor, kept_scale;
    int64_t drop_below; /* of 2^32 */
    uint64_t dropout_key;
    const void *values, *own, *other, *weights, *grad;
    void *out, *log_sums, *baselines;
    void *value_sums, *value_partials, *statistics;
    void *own_sums, *own_partials, *weight_parts, *weight_partials, *grad_scores;
} ewi_cuda_attention_args;

/* Each item sums EWI_ROWS_SUMMED_AT_ONCE rows of reals. A sole item writes elements. */
typedef struct {
    ewi_cuda_grid grid;
    const void *in;
    int64_t rows;
    void *out;
} ewi_cuda_total_args;

#endif
