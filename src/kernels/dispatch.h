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

typedef struct {
    ew_op op; /* never EW_COPY_RHS */
    ew_reduction reduction;
    int64_t width;
    ewi_operand lhs, rhs, out;
    /* These have the stride of `out`. Partials hold the type that sums are accumulated in. */
    void *partials;
    int32_t *winners, *partial_winners;
} ewi_spmm_args;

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
    void (*spmm)(const ewi_spmm_args *args, const ewi_tile *tile);
    void (*spmm_merge)(const ewi_spmm_args *args, ewi_hub hub);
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
