/* One walk by source recomputes the weights, sums the gradients of the sources' operands and leaves
 * each raw score's gradient. An ordinary g-SpMM then takes those to the destinations' operand. */
#include "base/parallel.h"
#include "kernels/attention.h"

#include <stdlib.h>

enum { RECORD_GRAIN = 1024 };

typedef struct {
    const ewi_attending *state;
    const ewi_kernels *by_head;
    ewi_record_args records;
    ewi_head_args weighted;
    ewi_messages to_left, scatter;
} backward_job;

static void visit(void *context, const ewi_tile *tile) {
    const backward_job *job = context;
    const ewi_attending *state = job->state;
    ewi_score_args scores = ewi_scores_of(state, tile);
    if (!job->records.right) ewi_score_tile(state, tile);
    job->by_head->read_records(&job->records, &scores, tile);
    state->flat->recompute_weights(&scores, tile);
    ewi_head_args weighted = job->weighted;
    weighted.dots = scores.grad;
    ewi_sum_weighted(state, weighted, tile);
    state->flat->score_gradients(&scores, tile);

    ewi_messages to_left = job->to_left, scatter = job->scatter;
    if (to_left.args.lhs.list == EWI_LOCAL_LIST) to_left.args.lhs.data = scores.grad;
    if (to_left.args.rhs.list == EWI_LOCAL_LIST) to_left.args.rhs.data = scores.grad;
    ewi_spmm_tile(&to_left, tile);
    scatter.args.lhs.data = scores.grad;
    ewi_sddmm_tile(&scatter, tile);
}

static void merge(void *context, ewi_hub hub) {
    const backward_job *job = context;
    ewi_merge_weighted(job->state, &job->weighted, hub);
    ewi_spmm_merge(&job->to_left, hub);
}

static void write_records(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const backward_job *job = context;
    job->state->wide->write_records(&job->records, begin, end);
}

/* Describes the sum that takes the raw scores' gradients to `own`, the scoring operand of the rows
 * that are walked, and makes its result. `other` is the operand at the edges' other end. */
static ew_status to_operand(const ew_attention *attention, const ew_array *own,
                            const ew_array *other, const ew_array *grad_raw, ewi_list list,
                            ewi_messages *messages, ew_array *grad_own, ew_error *error) {
    const int ops[] = {[EW_GAT] = EW_COPY_RHS, [EW_GATV2] = EWI_GATED, [EW_SCALED_DOT] = EW_MUL};
    EWI_TRY(ewi_messages_of(ops[attention->kind], other, EWI_SOURCE_LIST, grad_raw, list, messages,
                            error));
    EWI_TRY(ewi_array_like(own, own->shape[0], grad_own, error));
    if (attention->kind == EW_GATV2)
        messages->args.extra = ewi_operand_of(own, EWI_TARGET_LIST, false);
    messages->args.slope = attention->factor;
    messages->args.out.data = grad_own->data;
    return EW_OK;
}

static ew_status walk_sources(const ewi_attending *state, const ew_attention *attention,
                              const ew_array *out, const ew_array *log_sums, const ew_array *grad,
                              ew_attention_operands *gradients, ew_array *grad_raw,
                              ew_error *error) {
    const ew_attention_operands *operands = &state->operands;
    int64_t heads = state->scores.heads;
    bool is_gat = attention->kind == EW_GAT;
    backward_job job = {state, ewi_kernels_for(state->dtype, heads)};
    ew_adjacency *reversed;
    ewi_plan plan;
    EWI_SCOPED_ARRAY(records);
    EWI_SCOPED_ARRAY(value_partials);
    EWI_SCOPED_ARRAY(left_partials);
    EWI_TRY(ewi_vector_create(state->dtype, out->shape[0] * EWI_RECORD_FIELDS * heads, &records,
                              error));
    job.records = (ewi_record_args){heads,
                                    out->shape[2],
                                    out->data,
                                    grad->data,
                                    log_sums->data,
                                    operands->left.data,
                                    is_gat ? operands->right.data : NULL,
                                    records.data};
    ewi_parallel_for(state->threads, out->shape[0], RECORD_GRAIN, write_records, &job);

    /* In the reversed adjacency, an edge's source is the node that attended. */
    EWI_TRY(ew_adjacency_reversed(state->adjacency, &reversed, error));
    EWI_TRY(ewi_plan_for(reversed, true, ewi_row_bytes(grad), &plan, error));
    EWI_TRY(ewi_prepare_weighted_sum(&plan, grad, &job.weighted, &gradients->values,
                                     &value_partials, error));
    job.weighted.own = operands->values.data;
    EWI_TRY(to_operand(attention, &operands->left, &operands->right, &state->local, EWI_LOCAL_LIST,
                       &job.to_left, &gradients->left, error));
    EWI_TRY(ewi_spmm_add_partials(&plan, &job.to_left, &left_partials, error));
    EWI_TRY(ewi_array_like(&state->local, plan.csc->num_edges, grad_raw, error));
    EWI_TRY(
        ewi_messages_of(EW_COPY_LHS, &state->local, EWI_LOCAL_LIST, NULL, 0, &job.scatter, error));
    job.scatter.args.out = ewi_operand_of(grad_raw, EWI_EDGE_LIST, false);
    ewi_walk walk = state->walk;
    walk.visit = visit, walk.merge = merge, walk.context = &job;
    ewi_walk_tiles(&plan, &walk);
    return EW_OK;
}

static ew_status walk_destinations(const ewi_attending *state, const ew_attention *attention,
                                   const ew_array *grad_raw, ew_array *grad_right,
                                   ew_error *error) {
    const ew_attention_operands *operands = &state->operands;
    ewi_messages to_right;
    ewi_plan plan;
    EWI_TRY(to_operand(attention, &operands->right, &operands->left, grad_raw, EWI_EDGE_LIST,
                       &to_right, grad_right, error));
    EWI_TRY(ewi_plan_for(state->adjacency, true,
                         attention->kind == EW_GAT ? 0 : ewi_row_bytes(&operands->left), &plan,
                         error));
    return ewi_spmm_run(&plan, &to_right, NULL, error);
}

/* leaky_relu(z) is z times its slope, so GATv2's gated sums give its weights' gradient too. */
static ew_status weigh_gated_sums(const ewi_attending *state, ew_attention_operands *gradients,
                                  ew_error *error) {
    const ew_attention_operands *operands = &state->operands;
    int64_t width = ew_array_width(&operands->left);
    EWI_MEMORY double *totals = ewi_calloc((size_t)width, sizeof *totals, error);
    if (!totals) return EW_NO_MEMORY;
    state->flat->weigh_gated_sums(&gradients->left, operands->left.data, operands->weights.data,
                                  totals);
    state->flat->weigh_gated_sums(&gradients->right, operands->right.data, operands->weights.data,
                                  totals);
    EWI_TRY(ewi_array_like(&operands->weights, 1, &gradients->weights, error));
    for (int64_t at = 0; at < width; at++) {
        if (state->dtype == EW_FLOAT64)
            ((double *)gradients->weights.data)[at] = totals[at];
        else
            ((float *)gradients->weights.data)[at] = (float)totals[at];
    }
    return EW_OK;
}

ew_status ewi_check_attended(int64_t num_dst, const ew_attention *attention, const ew_array *out,
                             const ew_array *log_sums, const ew_array *grad_out, ew_error *error) {
    ew_array expected = attention->operands.values;
    expected.shape[0] = num_dst;
    EWI_TRY(ewi_check_like(out, "the output", &expected, error));
    EWI_TRY(ewi_check_like(grad_out, "the gradient", &expected, error));
    expected.dtype = ewi_accumulator_type(expected.dtype);
    expected.shape[2] = 1;
    return ewi_check_like(log_sums, "the log sums", &expected, error);
}

ew_status ew_attention_backward(ew_adjacency *adjacency, const ew_attention *attention,
                                const ew_array *out, const ew_array *log_sums,
                                const ew_array *grad_out, ew_attention_operands *gradients,
                                ew_error *error) {
    EWI_SCOPED(ewi_attending_release) ewi_attending state = {0};
    EWI_TRY(ewi_attending_start(adjacency, attention, true, &state, error));
    EWI_TRY(ewi_check_attended(ew_adjacency_csc(adjacency)->num_dst, attention, out, log_sums,
                               grad_out, error));

    EWI_SCOPED_ARRAY(wide_out);
    EWI_SCOPED_ARRAY(wide_grad);
    EWI_SCOPED_ARRAY(grad_raw);
    EWI_SCOPED(ew_attention_operands_release) ew_attention_operands wide = {0};
    EWI_TRY(ewi_convert(out, state.dtype, &wide_out, error));
    EWI_TRY(ewi_convert(grad_out, state.dtype, &wide_grad, error));
    EWI_TRY(
        walk_sources(&state, attention, &wide_out, log_sums, &wide_grad, &wide, &grad_raw, error));
    EWI_TRY(walk_destinations(&state, attention, &grad_raw, &wide.right, error));
    if (attention->kind == EW_GATV2) EWI_TRY(weigh_gated_sums(&state, &wide, error));
    ew_status status = ewi_convert_operands(&wide, out->dtype, gradients, error);
    if (status != EW_OK) ew_attention_operands_release(gradients);
    return status;
}
