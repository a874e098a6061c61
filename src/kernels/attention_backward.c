/* One walk by source recomputes the weights, sums the values' gradient and leaves each raw score's
 * gradient. Ordinary g-SpMMs then take those to the two scoring operands. */
#include "kernels/attention.h"

#include <stdlib.h>

typedef struct {
    const ewi_attending *state;
    ewi_messages log_sums, baselines, alignment, scatter, weighted;
} backward_job;

static void visit(void *context, const ewi_tile *tile) {
    const backward_job *job = context;
    const ewi_attending *state = job->state;
    ewi_score_args scores = ewi_score_tile(state, tile);
    ewi_gather_scores(state, job->log_sums, tile, EWI_LOG_SUMS);
    ewi_gather_scores(state, job->baselines, tile, EWI_BASELINES);
    ewi_gather_scores(state, job->alignment, tile, EWI_GRAD);
    state->flat->score_gradients(&scores, tile);
    ewi_sum_weighted(state, job->weighted, tile);
    ewi_messages scatter = job->scatter;
    scatter.args.lhs.data = scores.grad;
    ewi_sddmm_tile(&scatter, tile);
}

static void merge(void *context, ewi_hub hub) {
    ewi_spmm_merge(&((const backward_job *)context)->weighted, hub);
}

/* The dot product of each node's output and gradient, which the softmax subtracts from each edge's.
 */
static ew_status find_baselines(const ew_array *out, const ew_array *grad, ew_array *baselines,
                                ew_error *error) {
    int64_t nodes = out->shape[0];
    EWI_SCOPED(ewi_csc_release) ew_csc one_row = {1, 1, nodes};
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *an_edge_each = NULL;
    EWI_TRY(ewi_vector_filled(EW_INT32, nodes, 0, &one_row.indices, error));
    EWI_TRY(ewi_vector_filled(EW_INT64, 2, 0, &one_row.offsets, error));
    ((int64_t *)one_row.offsets.data)[1] = nodes;
    EWI_TRY(ewi_adjacency_from_valid_csc(&one_row, &an_edge_each, error));
    return ew_gsddmm(an_edge_each, EW_DOT, out, EW_EDGE, grad, EW_EDGE, baselines, error);
}

static ew_status walk_sources(const ewi_attending *state, ew_adjacency *reversed,
                              const ew_array *out, const ew_array *log_sums, const ew_array *grad,
                              ew_array *grad_values, ew_array *grad_raw, ew_error *error) {
    backward_job job = {state};
    ewi_plan plan;
    EWI_SCOPED_ARRAY(baselines);
    EWI_SCOPED_ARRAY(partials);
    EWI_TRY(find_baselines(out, grad, &baselines, error));
    EWI_TRY(ewi_plan_for(reversed, true, ewi_row_bytes(grad), &plan, error));
    EWI_TRY(
        ewi_prepare_weighted_sum(state, &plan, grad, &job.weighted, grad_values, &partials, error));
    EWI_TRY(ewi_array_like(&state->local, plan.csc->num_edges, grad_raw, error));
    /* In the reversed adjacency, an edge's source is the node that attended. */
    EWI_TRY(ewi_messages_of(EW_COPY_LHS, log_sums, EWI_SOURCE_LIST, NULL, 0, &job.log_sums, error));
    EWI_TRY(
        ewi_messages_of(EW_COPY_LHS, &baselines, EWI_SOURCE_LIST, NULL, 0, &job.baselines, error));
    EWI_TRY(ewi_messages_of(EW_DOT, grad, EWI_SOURCE_LIST, &state->operands.values, EWI_TARGET_LIST,
                            &job.alignment, error));
    EWI_TRY(
        ewi_messages_of(EW_COPY_LHS, &state->local, EWI_LOCAL_LIST, NULL, 0, &job.scatter, error));
    job.scatter.args.out = ewi_operand_of(grad_raw, EWI_EDGE_LIST, false);
    ewi_walk walk = state->walk;
    walk.visit = visit, walk.merge = merge, walk.context = &job;
    ewi_walk_tiles(&plan, &walk);
    return EW_OK;
}

/* The gradient of `own`, an operand of the adjacency's destinations; `other` is its sources'. */
static ew_status to_operand(const ewi_attending *state, const ew_attention *attention,
                            ew_adjacency *adjacency, const ew_array *own, const ew_array *other,
                            const ew_array *grad_raw, ew_array *grad_own, double *grad_weights,
                            ew_error *error) {
    if (attention->kind != EW_GATV2)
        return ew_gspmm(adjacency, attention->kind == EW_GAT ? EW_COPY_RHS : EW_MUL, EW_SUM, other,
                        grad_raw, grad_own, NULL, error);
    ewi_messages gated;
    ewi_plan plan;
    EWI_TRY(
        ewi_messages_of(EWI_GATED, other, EWI_SOURCE_LIST, grad_raw, EWI_EDGE_LIST, &gated, error));
    EWI_TRY(ewi_plan_for(adjacency, true, ewi_row_bytes(other), &plan, error));
    EWI_TRY(ewi_array_like(own, own->shape[0], grad_own, error));
    gated.args.extra = ewi_operand_of(own, EWI_TARGET_LIST, false);
    gated.args.slope = attention->factor;
    gated.args.out.data = grad_own->data;
    EWI_TRY(ewi_spmm_run(&plan, &gated, NULL, error));
    /* leaky_relu(z) is z times its slope, so the same sums give the weights' gradient. */
    state->flat->weigh_gated_sums(grad_own, own->data, state->operands.weights.data, grad_weights);
    return EW_OK;
}

static ew_status to_operands(const ewi_attending *state, const ew_attention *attention,
                             ew_adjacency *reversed, const ew_array *grad_raw,
                             ew_attention_operands *gradients, ew_error *error) {
    const ew_attention_operands *operands = &state->operands;
    int64_t width = ew_array_width(&operands->left);
    EWI_MEMORY double *totals = ewi_calloc((size_t)width, sizeof *totals, error);
    if (!totals) return EW_NO_MEMORY;
    EWI_TRY(to_operand(state, attention, reversed, &operands->left, &operands->right, grad_raw,
                       &gradients->left, totals, error));
    EWI_TRY(to_operand(state, attention, state->adjacency, &operands->right, &operands->left,
                       grad_raw, &gradients->right, totals, error));
    if (attention->kind != EW_GATV2) return EW_OK;
    EWI_TRY(ewi_array_like(&operands->weights, 1, &gradients->weights, error));
    for (int64_t at = 0; at < width; at++) {
        if (state->dtype == EW_FLOAT64)
            ((double *)gradients->weights.data)[at] = totals[at];
        else
            ((float *)gradients->weights.data)[at] = (float)totals[at];
    }
    return EW_OK;
}

ew_status ew_attention_backward(ew_adjacency *adjacency, const ew_attention *attention,
                                const ew_array *out, const ew_array *log_sums,
                                const ew_array *grad_out, ew_attention_operands *gradients,
                                ew_error *error) {
    EWI_SCOPED(ewi_attending_release) ewi_attending state = {0};
    EWI_TRY(ewi_attending_start(adjacency, attention, true, &state, error));
    ew_array expected = attention->operands.values, expected_logs = state.local;
    expected.shape[0] = expected_logs.shape[0] = ew_adjacency_csc(adjacency)->num_dst;
    EWI_TRY(ewi_check_like(out, "the output", &expected, error));
    EWI_TRY(ewi_check_like(grad_out, "the gradient", &expected, error));
    EWI_TRY(ewi_check_like(log_sums, "the log sums", &expected_logs, error));

    ew_adjacency *reversed;
    EWI_SCOPED_ARRAY(wide_out);
    EWI_SCOPED_ARRAY(wide_grad);
    EWI_SCOPED_ARRAY(grad_raw);
    EWI_SCOPED(ew_attention_operands_release) ew_attention_operands wide = {0};
    EWI_TRY(ew_adjacency_reversed(state.adjacency, &reversed, error));
    EWI_TRY(ewi_convert(out, state.dtype, &wide_out, error));
    EWI_TRY(ewi_convert(grad_out, state.dtype, &wide_grad, error));
    EWI_TRY(walk_sources(&state, reversed, &wide_out, log_sums, &wide_grad, &wide.values, &grad_raw,
                         error));
    EWI_TRY(to_operands(&state, attention, reversed, &grad_raw, &wide, error));
    ew_status status = ewi_convert_operands(&wide, expected.dtype, gradients, error);
    if (status != EW_OK) ew_attention_operands_release(gradients);
    return status;
}
