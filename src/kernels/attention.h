/* Fused attention runs the ordinary kernels one after another on each tile, with the scores in a
 * thread's own memory. This is what its forward and backward passes share. */
#ifndef EWI_ATTENTION_H
#define EWI_ATTENTION_H

#include "kernels/messages.h"

/* A thread's arrays of a tile's edges x heads. */
enum { EWI_RAW, EWI_WEIGHTS, EWI_LOG_SUMS, EWI_BASELINES, EWI_GRAD, EWI_SCORE_ARRAYS };

typedef struct {
    ew_attention_operands operands; /* in the type that is computed in */
    ew_dtype dtype;
    ew_adjacency *adjacency; /* with its loops */
    const ewi_kernels *flat;
    int threads;
    ew_array scratch;
    ew_array local; /* the type and shape of such an array, with one column for each head */
    ewi_messages scoring;
    ewi_score_args scores;
    ewi_walk walk;
} ewi_attending;

/* Checks the operands and prepares to walk by destination, or by source if `by_source`. */
ew_status ewi_attending_start(ew_adjacency *adjacency, const ew_attention *attention,
                              bool by_source, ewi_attending *state, ew_error *error);
void ewi_attending_release(ewi_attending *state);

void *ewi_score_array(const ewi_attending *state, const ewi_tile *tile, int which);

/* Writes the messages of a tile into one of its thread's arrays. */
void ewi_gather_scores(const ewi_attending *state, ewi_messages messages, const ewi_tile *tile,
                       int which);

/* Computes the tile's raw scores, and gives the arguments for the steps on them. */
ewi_score_args ewi_score_tile(const ewi_attending *state, const ewi_tile *tile);

/* Sums the tile's messages, each weighted by the thread's EWI_WEIGHTS. */
void ewi_sum_weighted(const ewi_attending *state, ewi_messages weighted, const ewi_tile *tile);

/* Prepares such a sum of `table` into a new array with that many rows. */
ew_status ewi_prepare_weighted_sum(const ewi_attending *state, const ewi_plan *plan,
                                   const ew_array *table, ewi_messages *weighted, ew_array *sums,
                                   ew_array *partials, ew_error *error);

/* The four arrays in another type. Release the result whatever this returns. */
ew_status ewi_convert_operands(const ew_attention_operands *operands, ew_dtype dtype,
                               ew_attention_operands *converted, ew_error *error);

#endif
