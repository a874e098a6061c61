/* Launches g-SpMM and g-SDDMM. */
#include "kernels/messages.h"
#include "kernels/cuda/launch.h"

enum { LINE_BYTES = 128, DOT_TEAM = LINE_BYTES / EWI_LOAD_BYTES };
_Static_assert(EWI_MOST_AXES == EW_MAX_DIMS, "the kernels broadcast along every axis");

typedef struct {
    ewi_kernel kernel;
    ewi_cuda_message_args args;
    ew_array message; /* its type and shape */
} launch;

static ew_status check_mask(const ew_cuda_message *message, const ewi_broadcast *broadcast,
                            ew_error *error) {
    if (!ewi_present(&message->mask)) return EW_OK;
    ew_array expected = message->lhs;
    expected.dtype = EW_INT32;
    if (message->op == EW_COPY_RHS ||
        ew_array_width(&expected) != broadcast->groups * broadcast->width)
        return EWI_FAIL(error, EW_INVALID, "a mask needs an lhs that is read and not broadcast");
    return ewi_check_like(&message->mask, "the mask", &expected, error);
}

/* The GPU runs all rows for one block of columns before the next. So if a narrower block of the
 * sources' table stays in cache, most reads never reach memory. */
static int block_columns(const ew_cuda *gpu, int64_t sources, int64_t vector_bytes) {
    for (int columns = EWI_WARP; columns * vector_bytes >= LINE_BYTES; columns /= 2)
        if (sources * columns * vector_bytes <= ewi_cuda_cache_bytes(gpu) / 2) return columns;
    return EWI_WARP;
}

static ew_status prepare(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                         const ew_cuda_message *message, const ewi_messages *messages,
                         const char *file, launch *made, ew_error *error) {
    const ewi_broadcast *broadcast = &messages->broadcast;
    const ewi_operand *sides[] = {&messages->args.lhs, &messages->args.rhs};
    ewi_cuda_message_args *args = &made->args;
    ewi_cuda_operand *operands[] = {&args->lhs, &args->rhs};
    ew_dtype dtype = broadcast->result.dtype;
    EWI_TRY(check_mask(message, broadcast, error));
    EWI_TRY(ewi_cuda_rows_of(adjacency, &args->rows, error));
    int vec = ewi_aligned_vector(ewi_widest_vector(dtype, broadcast->width), &message->mask);
    for (int side = 0; side < 2; side++) {
        if (sides[side]->stride > INT32_MAX)
            return EWI_FAIL(error, EW_INVALID, "an operand's rows are too long for a GPU");
        *operands[side] = (ewi_cuda_operand){sides[side]->data, (uint32_t)sides[side]->stride};
        for (int axis = 0; axis < EWI_MOST_AXES; axis++) {
            bool is_outer = axis > 0 && axis < broadcast->outer_axes;
            args->lengths[axis] = is_outer ? (uint32_t)broadcast->result.shape[axis] : 1;
            operands[side]->strides[axis] = (uint32_t)broadcast->strides[side][axis];
        }
        if (!broadcast->spread[side])
            vec = ewi_aligned_vector(vec, &(ew_array){sides[side]->data, .dtype = dtype});
    }
    args->run = (uint32_t)(broadcast->width / vec);
    args->width = (uint32_t)ew_array_width(&broadcast->result);
    args->grid = (ewi_cuda_grid){ewi_cuda_task_count(adjacency), args->width / (uint32_t)vec};
    args->mask = message->mask.data;
    made->message = broadcast->result;
    uint32_t settings = (uint32_t)messages->args.op << EWI_OP_BIT |
                        (uint32_t)sides[0]->list << EWI_LHS_BIT |
                        (uint32_t)sides[1]->list << EWI_RHS_BIT |
                        (uint32_t)broadcast->spread[0] << EWI_LHS_SPREAD_BIT |
                        (uint32_t)broadcast->spread[1] << EWI_RHS_SPREAD_BIT |
                        (uint32_t)ewi_present(&message->mask) << EWI_MASKED_BIT;
    bool reads_edges = sides[0]->list == EWI_EDGE_LIST || sides[1]->list == EWI_EDGE_LIST;
    int64_t vector_bytes = vec * (int64_t)ew_dtype_size(dtype);
    made->kernel = (ewi_kernel){
        {file, dtype, vec, 1, settings},
        reads_edges ? EWI_WARP : block_columns(queue->gpu, adjacency->num_src, vector_bytes)};
    return EW_OK;
}

static ew_status prepare_spmm(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                              int64_t lhs_rows, const ew_cuda_message *message,
                              ew_reduction reduction, launch *made, ew_error *error) {
    ew_csc counts = ewi_cuda_counts(adjacency);
    ewi_messages messages;
    counts.num_src = lhs_rows;
    EWI_TRY(ewi_check_reduction(reduction, error));
    EWI_TRY(
        ewi_spmm_messages(&counts, message->op, &message->lhs, &message->rhs, &messages, error));
    EWI_TRY(prepare(queue, adjacency, message, &messages, "spmm", made, error));
    made->kernel.variant.settings |= (uint32_t)reduction << EWI_REDUCTION_BIT;
    return EW_OK;
}

/* The result has rows like those of `model`. */
static ew_status run_spmm(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                          launch *job, const ew_array *model, ew_array *out, ew_error *error) {
    EWI_SCOPED_ARRAY(result);
    EWI_SCOPED_ARRAY(partials);
    EWI_TRY(ewi_cuda_array(queue, model, model->dtype, adjacency->num_dst, &result, error));
    EWI_TRY(ewi_cuda_scratch(queue, &job->message, adjacency->num_pieces, &partials, error));
    job->args.out = result.data, job->args.partials = partials.data;
    EWI_TRY(ewi_cuda_launch(queue, job->kernel, "spmm", &job->args.grid, error));
    job->args.grid.items = adjacency->num_hubs;
    EWI_TRY(ewi_cuda_launch(queue, job->kernel, "spmm_merge", &job->args.grid, error));
    *out = ewi_move(&result);
    return EW_OK;
}

ew_status ew_cuda_gspmm(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                        const ew_cuda_message *message, ew_reduction reduction, ew_array *out,
                        ew_array *winners, ew_error *error) {
    launch job = {0};
    EWI_TRY(prepare_spmm(queue, adjacency, adjacency->num_src, message, reduction, &job, error));
    const ew_array *model = &job.message;
    EWI_SCOPED_ARRAY(ids);
    EWI_SCOPED_ARRAY(partial_ids);
    if (winners && reduction >= EW_MAX) {
        EWI_TRY(ewi_cuda_array(queue, model, EW_INT32, adjacency->num_dst, &ids, error));
        EWI_TRY(ewi_cuda_array(queue, model, EW_INT32, adjacency->num_pieces, &partial_ids, error));
        job.kernel.variant.settings |= 1U << EWI_RANKED_BIT;
        job.args.winners = ids.data, job.args.partial_winners = partial_ids.data;
    }
    EWI_TRY(run_spmm(queue, adjacency, &job, model, out, error));
    if (winners) *winners = ewi_move(&ids);
    return EW_OK;
}

static ew_status check_rooted(const ew_cuda_adjacency *adjacency, const ew_array *matrix,
                              ew_error *error) {
    if (matrix->ndim == 2 && adjacency->num_dst <= adjacency->num_src) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "expected a matrix, and no more destinations than sources");
}

ew_status ew_cuda_sage_inputs(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                              const ew_array *table, const ew_array *rows, ew_reduction reduction,
                              ew_array *inputs, ew_error *error) {
    bool is_redirected = ewi_present(rows);
    launch job = {0};
    EWI_TRY(check_rooted(adjacency, table, error));
    if (is_redirected && !(ewi_is_vector(rows, EW_INT64) && rows->shape[0] >= adjacency->num_src))
        return EWI_FAIL(error, EW_INVALID, "expected an int64 row for each source");
    EWI_TRY(prepare_spmm(queue, adjacency, is_redirected ? table->shape[0] : adjacency->num_src,
                         &(ew_cuda_message){EW_COPY_LHS, *table}, reduction, &job, error));
    job.kernel.variant.settings |= 1U << EWI_ROOTED_BIT | (uint32_t)is_redirected
                                                              << EWI_REDIRECTED_BIT;
    job.args.source_rows = rows->data;
    ew_array model = *table;
    model.shape[1] *= 2;
    return run_spmm(queue, adjacency, &job, &model, inputs, error);
}

ew_status ew_cuda_sage_gradient(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                                const ew_cuda_adjacency *reversed, const ew_array *grad_inputs,
                                ew_reduction reduction, ew_array *grad_table, ew_error *error) {
    ew_cuda_message of_sums = {EW_COPY_LHS, *grad_inputs};
    ewi_cuda_rows forward;
    launch job = {0};
    EWI_TRY(check_rooted(adjacency, grad_inputs, error));
    EWI_TRY(ewi_cuda_check_reversed(adjacency, reversed, error));
    if (grad_inputs->shape[1] % 2 || (reduction != EW_SUM && reduction != EW_MEAN))
        return EWI_FAIL(error, EW_INVALID, "expected rows of two halves, and a sum or a mean");
    of_sums.lhs.shape[1] /= 2;
    EWI_TRY(ewi_cuda_rows_of(adjacency, &forward, error));
    EWI_TRY(prepare_spmm(queue, reversed, reversed->num_src, &of_sums, EW_SUM, &job, error));
    job.kernel.variant.settings |= 1U << EWI_ROOTED_BIT | 1U << EWI_BACKWARD_BIT |
                                   (uint32_t)(reduction == EW_MEAN) << EWI_AVERAGED_BIT;
    job.args.lhs.stride *= 2;
    job.args.degrees = forward.degrees, job.args.num_roots = adjacency->num_dst;
    return run_spmm(queue, reversed, &job, &job.message, grad_table, error);
}

ew_status ewi_cuda_merge_sums(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                              const ew_array *partials, const ew_array *sums, ew_error *error) {
    int64_t width = ew_array_width(sums);
    int vec = ewi_widest_vector(sums->dtype, width);
    ewi_cuda_message_args args = {{adjacency->num_hubs, (uint32_t)(width / vec)},
                                  .width = (uint32_t)width,
                                  .out = sums->data,
                                  .partials = partials->data};
    ewi_kernel kernel = {{"spmm", sums->dtype, vec, 1, EW_SUM << EWI_REDUCTION_BIT}, EWI_WARP};
    EWI_TRY(ewi_cuda_rows_of(adjacency, &args.rows, error));
    return ewi_cuda_launch(queue, kernel, "spmm_merge", &args.grid, error);
}

ew_status ew_cuda_gsddmm(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                         const ew_cuda_message *message, ew_target lhs_target, ew_target rhs_target,
                         ew_array *out, ew_error *error) {
    ew_csc counts = ewi_cuda_counts(adjacency);
    ewi_messages messages;
    launch job = {0};
    EWI_TRY(ewi_sddmm_messages(&counts, message->op, &message->lhs, lhs_target, &message->rhs,
                               rhs_target, &messages, error));
    EWI_TRY(prepare(queue, adjacency, message, &messages, "sddmm", &job, error));
    const ew_array *model = &job.message;
    EWI_SCOPED_ARRAY(result);
    EWI_TRY(ewi_cuda_array(queue, model, model->dtype, counts.num_edges, &result, error));
    job.args.out = result.data;
    job.kernel.block_columns = EWI_WARP; /* writing whole rows matters more than the cache */
    if (message->op == EW_DOT) {
        uint32_t team_bits = ewi_team_bits(job.args.run, DOT_TEAM);
        job.kernel.variant.settings |= team_bits << EWI_TEAM_BIT;
        job.args.grid.columns = job.args.width << team_bits;
    }
    EWI_TRY(ewi_cuda_launch(queue, job.kernel, message->op == EW_DOT ? "sddmm_dot" : "sddmm",
                            &job.args.grid, error));
    *out = ewi_move(&result);
    return EW_OK;
}
