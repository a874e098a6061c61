/* The CPU kernels' arguments, and the table that each build of src/kernels/cpu fills. */
#ifndef EWI_DISPATCH_H
#define EWI_DISPATCH_H

#include "edgewise/kernels.h"
#include "kernels/tile.h"

/* A run of `width` elements in each row of a table. Strides count elements. */
typedef struct {
    void *data;
    int64_t stride;
    ewi_list list; /* which of an edge's rows */
    bool spread;   /* one element stands for the whole run */
} ewi_operand;

/* Two operations beyond ew_op, for GATv2. */
enum {
    EWI_GATED = EW_DOT + 1, /* rhs * the slope of leaky_relu at lhs + extra */
    EWI_LEAKY_DOT,          /* extra . leaky_relu(lhs + rhs), with one row of extra */
};

/* For g-SpMM and g-SDDMM. */
typedef struct {
    int op; /* one of those, or any ew_op but EW_COPY_RHS */
    ew_reduction reduction;
    int64_t width;
    ewi_operand lhs, rhs, out;
    /* These have the stride of `out`. Partials hold the type that sums are accumulated in. */
    void *partials;
    int32_t *winners, *partial_winners;
    ewi_operand extra; /* laid out as lhs is */
    double slope;
    bool streams; /* edges come in order, and the node tables stay in cache */
} ewi_message_args;

/* A softmax over each row's edges, or with `probabilities` its gradient. A hub's pieces are
 * measured, their statistics merged, and the pieces then visited again. */
typedef struct {
    int64_t width;
    ewi_operand in, probabilities, out;
    bool measures_hubs;
    void *statistics; /* for each piece, two rows of the accumulated type */
    void *log_sums;   /* optional: a row of that type for each node */
} ewi_softmax_args;

/* Attention's steps on a tile's edges x heads scores, in float32 or float64. */
typedef struct {
    int64_t heads;
    double slope, scale; /* a score is scale * leaky_relu(raw) */
    double dropout;
    uint64_t dropout_key;
    void *raw, *weights;
    void *log_sums, *baselines, *grad; /* gathered for each edge, in the backward pass */
} ewi_score_args;

/* For each head, the sum of the sources' runs of `width` in a table, each times its edge's weight.
 */
typedef struct {
    int64_t heads, width;
    const void *table, *weights; /* weights and dots are a tile's edges x heads */
    void *out, *partials;
    void *dots; /* optional: gets the dot product of that run with the destination's in `own` */
    const void *own;
} ewi_head_args;

enum { EWI_RECORD_FIELDS = 3 };

/* What the backward pass reads of each node that attended, side by side in one record: for each
 * head its log sum, its baseline and GAT's `right`. */
typedef struct {
    int64_t heads, width;
    const void *out, *grad, *log_sums;
    const void *left, *right; /* with `right`, reading a record also gives the edge's raw score */
    void *records;
} ewi_record_args;

/* The gradients under max or min for some columns. Gradients have the accumulated type. */
typedef struct {
    ew_op op;
    const ew_csc *csc;
    int64_t width;
    const int32_t *winners;
    const void *grad_out;
    struct {
        const void *values;
        void *grad; /* optional */
        int64_t stride;
        const int64_t *columns; /* its own column for each of the result's */
    } lhs, rhs;
} ewi_winner_args;

enum { EWI_MOST_WISHES = 4096 }; /* more lines than this would not stay in the cache */

/* Cache lines to ask for, one at a time, while arithmetic goes on. */
typedef struct {
    int64_t count;
    const char *lines[EWI_MOST_WISHES];
} ewi_wishes;

static inline void ewi_wish_for(ewi_wishes *restrict wishes, const float *start, int64_t count) {
    const char *first = (const char *)start - (uintptr_t)start % EWI_CACHE_LINE;
    int64_t lines = ewi_min(ewi_ceil_div((const char *)(start + count) - first, EWI_CACHE_LINE),
                            EWI_MOST_WISHES - wishes->count);
    const char **to = wishes->lines + wishes->count;
    for (int64_t line = 0; line < lines; line++)
        to[line] = first + line * EWI_CACHE_LINE;
    wishes->count += lines;
}

/* out = activation(inputs * weights + bias), for a few rows. */
typedef struct {
    int64_t rows, depth, outputs;
    const float *inputs;
    const float *panels; /* for each `panel_width` outputs: the bias, then a line per input */
    float *out;
    bool relu;
    float dropout;
    uint64_t dropout_key;
    int64_t first_row;
} ewi_linear_args;

enum { EWI_GRADIENT_ROWS = 64 }; /* the bits in a word */

/* Adds a few rows' share to the gradients of a linear layer. Matrices that are "chunked" are cut
 * into bands of `chunk` inputs, each band contiguous and padded with zeros. */
typedef struct {
    int64_t rows, depth, outputs, chunk;
    const float *grad_out, *relu_out, *inputs;
    float scale;
    const float *weight;            /* chunked; NULL if the inputs need no gradient */
    float *grad_weight, *grad_bias; /* chunked, and padded to whole words */
    float *grad_inputs;
    float *scratch;
} ewi_gradient_args;

/* The floats in a row of the scratch copy of grad_out. The extra line avoids cache conflicts. */
static inline int64_t ewi_gradient_stride(int64_t outputs) {
    return ewi_round_up(outputs, EWI_GRADIENT_ROWS) + EWI_CACHE_LINE / (int64_t)sizeof(float);
}

/* The floats of scratch: that copy, a band of the inputs, and a word of bits for each output. */
static inline int64_t ewi_gradient_scratch(int64_t outputs, int64_t chunk) {
    return (EWI_GRADIENT_ROWS + 2) * ewi_gradient_stride(outputs) + EWI_GRADIENT_ROWS * chunk;
}

typedef struct {
    int lanes; /* no run may be narrower */
    void (*spmm)(const ewi_message_args *args, const ewi_tile *tile);
    void (*spmm_merge)(const ewi_message_args *args, ewi_hub hub);
    void (*sddmm)(const ewi_message_args *args, const ewi_tile *tile);
    void (*softmax)(const ewi_softmax_args *args, const ewi_tile *tile);
    void (*softmax_merge)(const ewi_softmax_args *args, ewi_hub hub);
    /* At any width. */
    void (*winner_gradients)(const ewi_winner_args *args, int64_t first_column, int64_t end_column);
    void (*widen)(const void *elements, int64_t count, void *reals);
    void (*narrow)(const void *reals, int64_t count, void *elements);
    /* Only for float32 and float64. The first two run along a head, and the last across heads. */
    void (*sum_heads)(const ewi_head_args *args, const ewi_tile *tile);
    void (*write_records)(const ewi_record_args *args, int64_t begin, int64_t end);
    void (*read_records)(const ewi_record_args *args, const ewi_score_args *scores,
                         const ewi_tile *tile);
    /* Only for float32 and float64, at any width. Their arrays are padded to whole vectors. */
    void (*activate_scores)(const ewi_score_args *args, const ewi_tile *tile);
    void (*drop_weights)(const ewi_score_args *args, const ewi_tile *tile);
    void (*recompute_weights)(const ewi_score_args *args, const ewi_tile *tile);
    void (*score_gradients)(const ewi_score_args *args, const ewi_tile *tile);
    /* total += the sum over rows of sums * x; then sums *= weights. `total` is float64. */
    void (*weigh_gated_sums)(const ew_array *sums, const void *x, const void *weights,
                             double *total);
    /* Only for float32 in vectors, at any width. */
    int panel_width, widest_chunk;
    void (*linear)(const ewi_linear_args *args, const ewi_wishes *wishes);
    void (*linear_gradient)(const ewi_gradient_args *args, const ewi_wishes *wishes);
} ewi_kernels;

#define EWI_ANY_WIDTH INT64_MAX

/* The widest kernels that the CPU has and that a run of `width` elements can fill. */
const ewi_kernels *ewi_kernels_for(ew_dtype dtype, int64_t width);

static inline ew_dtype ewi_accumulator_type(ew_dtype dtype) {
    return dtype == EW_FLOAT64 ? EW_FLOAT64 : EW_FLOAT32;
}

#endif
