/* Launches fused attention. */
#include "kernels/attention.h"
#include "kernels/cuda/launch.h"

typedef struct {
    ewi_kernel kernel;
    ewi_cuda_attention_args args;
    ew_array
        weight_parts;  /* for GATv2: what each row that is walked adds to the weights' gradient */
    ew_array per_head; /* the type and shape of a real for each row and head */
} launch;

static ew_status prepare(const ew_cuda_adjacency *adjacency, const ew_attention *attention,
                         const ew_array *out, const ew_array *grad, launch *made, ew_error *error) {
    const ew_attention_operands *operands = &attention->operands;
    ew_csc counts = ewi_cuda_counts(adjacency);
    EWI_TRY(ewi_check_attention(&counts, attention, error));
    if (attention->self_loops)
        return EWI_FAIL(error, EW_INVALID, "on a GPU, the loops have to be in the adjacency");
    ew_dtype dtype = operands->values.dtype;
    int64_t heads = operands->values.shape[1], value_width = operands->values.shape[2];
    int64_t score_width = attention->kind == EW_GAT ? 0 : operands->left.shape[2];
    if (heads * ewi_max(ewi_max(value_width, score_width), EWI_WARP) > INT32_MAX)
        return EWI_FAIL(error, EW_INVALID, "an operand's rows are too long for a GPU");
    int vec = ewi_widest_vector(dtype, value_width | score_width);
    const ew_array *read[] = {&operands->values, out, grad, &operands->left, &operands->right,
                              &operands->weights};
    for (size_t at = 0; at < (score_width ? EWI_COUNT_OF(read) : 3); at++)
        if (read[at]) vec = ewi_aligned_vector(vec, read[at]);
    int64_t vectors = ewi_max(ewi_max(value_width, score_width) / vec, 1);
    uint32_t team_bits = ewi_team_bits(vectors, EWI_WARP);
    uint32_t settings = (uint32_t)attention->kind << EWI_OP_BIT | team_bits << EWI_TEAM_BIT;
    *made = (launch){
        {{"attention", dtype, vec, (int)ewi_ceil_div(vectors, EWI_WARP), settings}, EWI_WARP},
        {{ewi_cuda_task_count(adjacency), (uint32_t)heads << team_bits},
         .heads = (uint32_t)heads,
         .value_width = (uint32_t)value_width,
         .score_width = (uint32_t)score_width,
         .factor = attention->factor,
         .kept_scale = attention->dropout < 1 ? 1 / (1 - attention->dropout) : 0,
         .drop_below = (int64_t)(attention->dropout * 0x1p32),
         .dropout_key = attention->dropout_key,
         .values = operands->values.data,
         .own = operands->right.data,
         .other = operands->left.data,
         .weights = operands->weights.data},
        .per_head = {.dtype = ewi_accumulator_type(dtype), .ndim = 3, .shape = {0, heads, 1}},
    };
    return ewi_cuda_rows_of(adjacency, &made->args.rows, error);
}

static ew_status like(const ew_cuda_queue *queue, const ew_array *model, int64_t rows,
                      ew_array *array, ew_error *error) {
    return ewi_cuda_array(queue, model, model->dtype, rows, array, error);
}

ew_status ew_cuda_attention_forward(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                                    const ew_attention *attention, ew_array *out,
                                    ew_array *log_sums, ew_error *error) {
    const ew_array *values = &attention->operands.values;
    launch job;
    EWI_SCOPED_ARRAY(sums);
    EWI_SCOPED_ARRAY(logs);
    EWI_SCOPED_ARRAY(partials);
    EWI_SCOPED_ARRAY(statistics);
    EWI_TRY(prepare(adjacency, attention, NULL, NULL, &job, error));
    EWI_TRY(like(queue, values, adjacency->num_dst, &sums, error));
    EWI_TRY(like(queue, &job.per_head, adjacency->num_dst, &logs, error));
    EWI_TRY(ewi_cuda_scratch(queue, values, adjacency->num_pieces, &partials, error));
    EWI_TRY(ewi_cuda_scratch(queue, &job.per_head, 2 * adjacency->num_pieces, &statistics, error));
    job.args.out = sums.data, job.args.log_sums = logs.data;
    job.args.value_partials = partials.data, job.args.statistics = statistics.data;
    EWI_TRY(ewi_cuda_launch(queue, job.kernel, "attention", &job.args.grid, error));
    job.args.grid.items = adjacency->num_hubs;
    EWI_TRY(ewi_cuda_launch(queue, job.kernel, "attention_merge", &job.args.grid, error));
    *out = ewi_move(&sums);
    *log_sums = ewi_move(&logs);
    return EW_OK;
}

/* One walk of the backward pass, which gives the gradient of its rows' scoring operand. */
static ew_status walk(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency, launch job,
                      const ew_array *own, const ew_array *other, ew_array *grad_own,
                      ew_error *error) {
    EWI_SCOPED_ARRAY(partials);
    EWI_SCOPED_ARRAY(weight_partials);
    EWI_TRY(like(queue, own, own->shape[0], grad_own, error));
    EWI_TRY(ewi_cuda_scratch(queue, own, adjacency->num_pieces, &partials, error));
    bool has_weights = ewi_present(&job.weight_parts);
    EWI_TRY(
        ewi_cuda_scratch(queue, own, has_weights * adjacency->num_pieces, &weight_partials, error));
    EWI_TRY(ewi_cuda_rows_of(adjacency, &job.args.rows, error));
    job.args.weight_parts = job.weight_parts.data, job.args.weight_partials = weight_partials.data;
    job.args.grid.items = ewi_cuda_task_count(adjacency);
    job.args.own = own->data, job.args.other = other->data;
    job.args.own_sums = grad_own->data, job.args.own_partials = partials.data;
    EWI_TRY(ewi_cuda_launch(queue, job.kernel, "attention_backward", &job.args.grid, error));
    if (has_weights)
        EWI_TRY(ewi_cuda_merge_sums(queue, adjacency, &weight_partials, &job.weight_parts, error));
    return ewi_cuda_merge_sums(queue, adjacency, &partials, grad_own, error);
}

static ew_status walk_sources(const ew_cuda_queue *queue, const ew_cuda_adjacency *reversed,
                              launch job, const ew_attention_operands *operands,
                              ew_attention_operands *gradients, ew_error *error) {
    const ew_array *values = &operands->values;
    EWI_SCOPED_ARRAY(partials);
    EWI_TRY(like(queue, values, values->shape[0], &gradients->values, error));
    EWI_TRY(ewi_cuda_scratch(queue, values, reversed->num_pieces, &partials, error));
    job.kernel.variant.settings |= 1U << EWI_BY_SOURCE_BIT;
    job.args.value_sums = gradients->values.data, job.args.value_partials = partials.data;
    EWI_TRY(walk(queue, reversed, job, &operands->left, &operands->right, &gradients->left, error));
    return ewi_cuda_merge_sums(queue, reversed, &partials, &gradients->values, error);
}

/* Sums all rows of reals, as a tree of fixed shape, to one row of the kernel's type. */
static ew_status total_rows(const ew_cuda_queue *queue, ewi_kernel kernel, const ew_array *rows,
                            ew_array *total, ew_error *error) {
    int64_t count = ewi_max(ewi_ceil_div(rows->shape[0], EWI_ROWS_SUMMED_AT_ONCE), 1);
    EWI_SCOPED_ARRAY(sums);
    EWI_TRY(ewi_cuda_array(queue, rows, count == 1 ? kernel.variant.dtype : rows->dtype, count,
                           &sums, error));
    ewi_cuda_total_args args = {
        {count, (uint32_t)ew_array_width(rows)}, rows->data, rows->shape[0], sums.data};
    EWI_TRY(ewi_cuda_launch(queue, kernel, "total_rows", &args.grid, error));
    if (count > 1) return total_rows(queue, kernel, &sums, total, error);
    *total = ewi_move(&sums);
    return EW_OK;
}

ew_status ew_cuda_attention_backward(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                                     const ew_cuda_adjacency *reversed,
                                     const ew_attention *attention, const ew_array *out,
                                     const ew_array *log_sums, const ew_array *grad_out,
                                     ew_attention_operands *gradients, ew_error *error) {
    const ew_attention_operands *operands = &attention->operands;
    launch job;
    EWI_TRY(prepare(adjacency, attention, out, grad_out, &job, error));
    EWI_TRY(ewi_check_attended(adjacency->num_dst, attention, out, log_sums, grad_out, error));
    EWI_TRY(ewi_cuda_check_reversed(adjacency, reversed, error));

    EWI_SCOPED_ARRAY(baselines);
    EWI_SCOPED_ARRAY(grad_scores);
    EWI_SCOPED_ARRAY(weight_parts);
    EWI_SCOPED(ew_attention_operands_release) ew_attention_operands made = {0};
    EWI_TRY(like(queue, &job.per_head, adjacency->num_dst, &baselines, error));
    EWI_TRY(like(queue, &job.per_head, adjacency->num_edges, &grad_scores, error));
    if (attention->kind == EW_GATV2)
        EWI_TRY(ewi_cuda_array(queue, &operands->weights, job.per_head.dtype,
                               adjacency->num_src + adjacency->num_dst, &weight_parts, error));
    job.kernel.variant.file = "attention_backward";
    job.args.out = out->data, job.args.grad = grad_out->data, job.args.log_sums = log_sums->data;
    job.args.baselines = baselines.data, job.args.grad_scores = grad_scores.data;
    job.weight_parts = weight_parts;
    job.args.grid.items = adjacency->num_dst;
    EWI_TRY(ewi_cuda_launch(queue, job.kernel, "attention_baselines", &job.args.grid, error));
    EWI_TRY(walk_sources(queue, reversed, job, operands, &made, error));

    job.weight_parts.data = ewi_advance(weight_parts.data, job.per_head.dtype,
                                        adjacency->num_src * job.args.heads * job.args.score_width);
    if (attention->kind == EW_GAT) { /* this walk then reads one number for an edge and head */
        job.kernel.variant.settings = EW_GAT << EWI_OP_BIT;
        job.args.grid.columns = job.args.heads;
    }
    EWI_TRY(walk(queue, adjacency, job, &operands->right, &operands->left, &made.right, error));
    if (attention->kind == EW_GATV2)
        EWI_TRY(total_rows(queue, job.kernel, &weight_parts, &made.weights, error));
    *gradients = made;
    made = (ew_attention_operands){0};
    return EW_OK;
}
