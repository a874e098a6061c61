#include "kernels/attention.h"

enum { RAW, WEIGHTS, LOG_SUMS, BASELINES, GRAD, SCORE_ARRAYS };

void ew_attention_operands_release(ew_attention_operands *operands) {
    if (!operands) return;
    ew_array_release(&operands->values);
    ew_array_release(&operands->left);
    ew_array_release(&operands->right);
    ew_array_release(&operands->weights);
}

ew_status ewi_convert_operands(const ew_attention_operands *operands, ew_dtype dtype,
                               ew_attention_operands *converted, ew_error *error) {
    *converted = (ew_attention_operands){0};
    EWI_TRY(ewi_convert(&operands->values, dtype, &converted->values, error));
    EWI_TRY(ewi_convert(&operands->left, dtype, &converted->left, error));
    EWI_TRY(ewi_convert(&operands->right, dtype, &converted->right, error));
    return ewi_convert(&operands->weights, dtype, &converted->weights, error);
}

ew_status ewi_check_attention(const ew_csc *csc, const ew_attention *attention, ew_error *error) {
    const ew_attention_operands *operands = &attention->operands;
    if ((unsigned)attention->kind > EW_SCALED_DOT)
        return EWI_FAIL(error, EW_INVALID, "there is no attention of kind %d", attention->kind);
    if (!(attention->dropout >= 0 && attention->dropout <= 1))
        return EWI_FAIL(error, EW_INVALID, "dropout is in [0, 1], not %g", attention->dropout);
    EWI_TRY(ewi_check_operand(&operands->values, "the values", NULL, csc->num_src, "source node",
                              error));
    if (operands->values.ndim != 3 || operands->left.ndim != 3)
        return EWI_FAIL(error, EW_INVALID, "expected operands of shape (nodes, heads, width)");
    ew_array expected = operands->values;
    expected.shape[2] = attention->kind == EW_GAT ? 1 : operands->left.shape[2];
    EWI_TRY(ewi_check_like(&operands->left, "the sources' scoring operand", &expected, error));
    expected.shape[0] = csc->num_dst;
    EWI_TRY(
        ewi_check_like(&operands->right, "the destinations' scoring operand", &expected, error));
    expected.shape[0] = 1;
    if (attention->kind != EW_GATV2 && !ewi_present(&operands->weights)) return EW_OK;
    if (attention->kind != EW_GATV2) return EWI_FAIL(error, EW_INVALID, "only GATv2 has weights");
    return ewi_check_like(&operands->weights, "the attention weights", &expected, error);
}

ew_status ewi_attending_start(ew_adjacency *adjacency, const ew_attention *attention,
                              bool by_source, ewi_attending *state, ew_error *error) {
    EWI_TRY(ewi_check_attention(ew_adjacency_csc(adjacency), attention, error));
    ew_attention_operands *operands = &state->operands;
    int64_t heads = attention->operands.values.shape[1];
    state->dtype = ewi_accumulator_type(attention->operands.values.dtype);
    state->flat = ewi_kernels_for(state->dtype, EWI_ANY_WIDTH);
    state->threads = ew_get_num_threads();
    state->wide = ewi_kernels_for(state->dtype, attention->operands.values.shape[2]);
    state->local =
        (ew_array){.dtype = state->dtype, .ndim = 3, .shape = {EWI_TILE_EDGES, heads, 1}};
    EWI_TRY((attention->self_loops ? ewi_adjacency_looped : ewi_adjacency_without_ids)(
        adjacency, &state->adjacency, error));
    EWI_TRY(ewi_convert_operands(&attention->operands, state->dtype, operands, error));
    /* The flat steps work on whole vectors, and so read a little past what was written. */
    int64_t most_edges =
        ewi_min(EWI_TILE_EDGES, ewi_round_up(state->adjacency->csc.num_edges, state->flat->lanes));
    ew_array scratch = {.ndim = 2,
                        .shape = {(int64_t)state->threads * SCORE_ARRAYS, most_edges * heads}};
    EWI_TRY(ewi_zeros_like(&scratch, state->dtype, &state->scratch, error));

    const int ops[] = {[EW_GAT] = EW_ADD, [EW_GATV2] = EWI_LEAKY_DOT, [EW_SCALED_DOT] = EW_DOT};
    EWI_TRY(ewi_messages_of(ops[attention->kind], &operands->left,
                            by_source ? EWI_TARGET_LIST : EWI_SOURCE_LIST, &operands->right,
                            by_source ? EWI_SOURCE_LIST : EWI_TARGET_LIST, &state->scoring, error));
    state->scoring.args.extra.data = operands->weights.data;
    state->scoring.args.slope = attention->factor;
    state->scores = (ewi_score_args){heads, attention->kind == EW_GAT ? attention->factor : 1,
                                     attention->kind == EW_SCALED_DOT ? attention->factor : 1,
                                     attention->dropout, attention->dropout_key};
    state->walk =
        (ewi_walk){.lists = 1U << EWI_SOURCE_LIST | 1U << EWI_TARGET_LIST | 1U << EWI_LOCAL_LIST |
                            (by_source || attention->dropout > 0 ? 1U << EWI_EDGE_LIST : 0),
                   .width = ew_array_width(&operands->values) + 16 * heads,
                   .most_threads = state->threads};
    return EW_OK;
}

void ewi_attending_release(ewi_attending *state) {
    ew_attention_operands_release(&state->operands);
    ew_array_release(&state->scratch);
}

static void *score_array(const ewi_attending *state, const ewi_tile *tile, int which) {
    int64_t row = (int64_t)tile->thread * SCORE_ARRAYS + which;
    return ewi_advance(state->scratch.data, state->dtype, row * state->scratch.shape[1]);
}

ewi_score_args ewi_scores_of(const ewi_attending *state, const ewi_tile *tile) {
    ewi_score_args args = state->scores;
    args.raw = score_array(state, tile, RAW);
    args.weights = score_array(state, tile, WEIGHTS);
    args.log_sums = score_array(state, tile, LOG_SUMS);
    args.baselines = score_array(state, tile, BASELINES);
    args.grad = score_array(state, tile, GRAD);
    return args;
}

void ewi_score_tile(const ewi_attending *state, const ewi_tile *tile) {
    ewi_messages scoring = state->scoring;
    scoring.args.out =
        (ewi_operand){score_array(state, tile, RAW), state->scores.heads, EWI_LOCAL_LIST};
    ewi_sddmm_tile(&scoring, tile);
}

ew_status ewi_prepare_weighted_sum(const ewi_plan *plan, const ew_array *table,
                                   ewi_head_args *weighted, ew_array *sums, ew_array *partials,
                                   ew_error *error) {
    EWI_TRY(ewi_array_like(table, plan->csc->num_dst, sums, error));
    EWI_TRY(ewi_array_like(table, plan->num_partials, partials, error));
    *weighted = (ewi_head_args){table->shape[1], table->shape[2], table->data, .out = sums->data,
                                .partials = partials->data};
    return EW_OK;
}

void ewi_sum_weighted(const ewi_attending *state, ewi_head_args weighted, const ewi_tile *tile) {
    weighted.weights = score_array(state, tile, WEIGHTS);
    state->wide->sum_heads(&weighted, tile);
}

void ewi_merge_weighted(const ewi_attending *state, const ewi_head_args *weighted, ewi_hub hub) {
    int64_t width = weighted->heads * weighted->width;
    state->wide->spmm_merge(&(ewi_message_args){.width = width,
                                                .out = {weighted->out, width},
                                                .partials = weighted->partials},
                            hub);
}

typedef struct {
    const ewi_attending *state;
    const ewi_kernels *by_head;
    ewi_softmax_args softmax;
    ewi_head_args weighted;
} forward_job;

static void attend(void *context, const ewi_tile *tile) {
    const forward_job *job = context;
    const ewi_attending *state = job->state;
    ewi_score_args scores = ewi_scores_of(state, tile);
    ewi_softmax_args softmax = job->softmax;
    softmax.in = (ewi_operand){scores.raw, scores.heads, EWI_LOCAL_LIST};
    softmax.out = (ewi_operand){scores.weights, scores.heads, EWI_LOCAL_LIST};
    ewi_score_tile(state, tile);
    state->flat->activate_scores(&scores, tile);
    job->by_head->softmax(&softmax, tile);
    if (softmax.measures_hubs) return;
    if (scores.dropout > 0) state->flat->drop_weights(&scores, tile);
    ewi_sum_weighted(state, job->weighted, tile);
}

static void merge(void *context, ewi_hub hub) {
    const forward_job *job = context;
    if (job->softmax.measures_hubs)
        job->by_head->softmax_merge(&job->softmax, hub);
    else
        ewi_merge_weighted(job->state, &job->weighted, hub);
}

ew_status ew_attention_forward(ew_adjacency *adjacency, const ew_attention *attention,
                               ew_array *out, ew_array *log_sums, ew_error *error) {
    EWI_SCOPED(ewi_attending_release) ewi_attending state = {0};
    EWI_TRY(ewi_attending_start(adjacency, attention, false, &state, error));
    const ew_array *values = &state.operands.values;
    int64_t heads = state.scores.heads;
    ewi_plan plan;
    forward_job job = {&state, ewi_kernels_for(state.dtype, heads)};
    EWI_SCOPED_ARRAY(sums);
    EWI_SCOPED_ARRAY(partials);
    EWI_SCOPED_ARRAY(statistics);
    EWI_SCOPED_ARRAY(logs);
    EWI_TRY(
        ewi_plan_for(state.adjacency, attention->dropout > 0, ewi_row_bytes(values), &plan, error));
    EWI_TRY(ewi_prepare_weighted_sum(&plan, values, &job.weighted, &sums, &partials, error));
    EWI_TRY(ewi_vector_create(state.dtype, 2 * plan.num_partials * heads, &statistics, error));
    EWI_TRY(ewi_array_like(&state.local, plan.csc->num_dst, &logs, error));
    job.softmax = (ewi_softmax_args){heads, .statistics = statistics.data, .log_sums = logs.data};
    ewi_walk walk = state.walk;
    walk.visit = attend, walk.merge = merge, walk.context = &job;
    for (int pass = 0; pass < 2; pass++) {
        walk.hubs_only = job.softmax.measures_hubs = pass == 0;
        ewi_walk_tiles(&plan, &walk);
    }
    EWI_TRY(ewi_convert(&sums, attention->operands.values.dtype, out, error));
    *log_sums = ewi_move(&logs);
    return EW_OK;
}
