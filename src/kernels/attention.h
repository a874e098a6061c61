/* Fused attention scores, normalises and sums one tile at a time, with the scores in a
 * thread's own memory. This is what its forward and backward passes share. */
#ifndef EWI_ATTENTION_H
#define EWI_ATTENTION_H

#include "kernels/messages.h"

typedef struct {
    ew_attention_operands operands; /* in the type that is computed in */
    ew_dtype dtype;
    ew_adjacency *adjacency;        /* with its loops, and with positions for edge ids */
    const ewi_kernels *flat, *wide; /* for a whole tile's scores, and for a head's values */
    int threads;
    ew_array scratch; /* for each thread, the arrays of ewi_score_args */
    ew_array local;   /* the type and shape of such an array, with one column for each head */
    ewi_messages scoring;
    ewi_score_args scores;
    ewi_walk walk;
} ewi_attending;

ew_status ewi_check_attention(const ew_csc *csc, const ew_attention *attention, ew_error *error);

/* Checks what the backward pass is given of the forward one. */
ew_status ewi_check_attended(int64_t num_dst, const ew_attention *attention, const ew_array *out,
                             const ew_array *log_sums, const ew_array *grad_out, ew_error *error);

/* Checks the operands and prepares to walk by destination, or by source if `by_source`. */
ew_status ewi_attending_start(ew_adjacency *adjacency, const ew_attention *attention,
                              bool by_source, ewi_attending *state, ew_error *error);
void ewi_attending_release(ewi_attending *state);

/* The arguments for the steps on a tile's scores. */
ewi_score_args ewi_scores_of(const ewi_attending *state, const ewi_tile *tile);

/* Computes the tile's raw scores. */
void ewi_score_tile(const ewi_attending *state, const ewi_tile *tile);

/* Prepares a weighted sum of `table` into a new array. */
ew_status ewi_prepare_weighted_sum(const ewi_plan *plan, const ew_array *table,
                                   ewi_head_args *weighted, ew_array *sums, ew_array *partials,
                                   ew_error *error);

/* Does that sum for a tile, with its thread's weights; and finishes a hub's. */
void ewi_sum_weighted(const ewi_attending *state, ewi_head_args weighted, const ewi_tile *tile);
void ewi_merge_weighted(const ewi_attending *state, const ewi_head_args *weighted, ewi_hub hub);

/* The four arrays in another type. Release the result whatever this returns. */
ew_status ewi_convert_operands(const ew_attention_operands *operands, ew_dtype dtype,
                               ew_attention_operands *converted, ew_error *error);

#endif
