/* The gradients of max and min. Many rows may send to one source, so threads divide the columns. */
#include "base/parallel.h"
#include "kernels/messages.h"

enum { LINE_COLUMNS = 16 };

typedef struct {
    const ewi_kernels *kernels;
    ewi_winner_args args;
} winner_job;

static void run_columns(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const winner_job *job = context;
    job->kernels->winner_gradients(&job->args, begin, end);
}

/* For each operand in turn, its column for each column of the result. */
static ew_status map_columns(const ewi_broadcast *broadcast, ew_array *map, ew_error *error) {
    int64_t width = broadcast->groups * broadcast->width;
    EWI_TRY(ewi_vector_create(EW_INT64, 2 * width, map, error));
    int64_t *columns = map->data;
    for (int side = 0; side < 2; side++)
        for (int64_t column = 0; column < width; column++)
            *columns++ = ewi_group_offset(broadcast, side, column / broadcast->width) +
                         (broadcast->spread[side] ? 0 : column % broadcast->width);
    return EW_OK;
}

ew_status ew_gspmm_winner_gradients(ew_adjacency *adjacency, ew_op op, const ew_array *lhs,
                                    const ew_array *rhs, const ew_array *winners,
                                    const ew_array *grad_out, ew_array *grad_lhs,
                                    ew_array *grad_rhs, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    ewi_messages messages;
    ewi_broadcast broadcast;
    EWI_TRY(ewi_spmm_messages(csc, op, lhs, rhs, &messages, error));
    if ((op == EW_COPY_RHS && grad_lhs) || (op == EW_COPY_LHS && grad_rhs))
        return EWI_FAIL(error, EW_INVALID, "a copy has no gradient for the operand it ignores");
    const ew_array *left = op == EW_COPY_RHS ? rhs : lhs, *right = op == EW_COPY_LHS ? lhs : rhs;
    EWI_TRY(ewi_broadcast_of(left, right, false, &broadcast, error));
    ew_array expected = broadcast.result;
    expected.shape[0] = csc->num_dst;
    EWI_TRY(ewi_check_like(grad_out, "the gradient", &expected, error));
    expected.dtype = EW_INT32;
    EWI_TRY(ewi_check_like(winners, "the winners", &expected, error));
    EWI_TRY(ew_adjacency_check(adjacency, op != EW_COPY_LHS, error));

    ew_dtype dtype = left->dtype, sum_type = ewi_accumulator_type(dtype);
    int64_t width = ew_array_width(&expected);
    EWI_SCOPED_ARRAY(map);
    EWI_SCOPED_ARRAY(left_sums);
    EWI_SCOPED_ARRAY(right_sums);
    EWI_TRY(map_columns(&broadcast, &map, error));
    if (grad_lhs) EWI_TRY(ewi_zeros_like(left, sum_type, &left_sums, error));
    if (grad_rhs) EWI_TRY(ewi_zeros_like(right, sum_type, &right_sums, error));
    winner_job job = {
        ewi_kernels_for(dtype, 1),
        {op,
         csc,
         width,
         winners->data,
         grad_out->data,
         {left->data, left_sums.data, ew_array_width(left), map.data},
         {right->data, right_sums.data, ew_array_width(right), (int64_t *)map.data + width}}};
    bool shares_columns =
        (grad_lhs && job.args.lhs.stride < width) || (grad_rhs && job.args.rhs.stride < width);
    int threads = shares_columns ? 1 : ew_get_num_threads();
    int64_t grain = ewi_round_up(ewi_ceil_div(width, threads), LINE_COLUMNS);
    if (width) ewi_parallel_for(threads, width, grain, run_columns, &job);

    EWI_SCOPED_ARRAY(left_result);
    EWI_TRY(ewi_convert(&left_sums, dtype, &left_result, error));
    if (grad_rhs) EWI_TRY(ewi_convert(&right_sums, dtype, grad_rhs, error));
    if (grad_lhs) *grad_lhs = ewi_move(&left_result);
    return EW_OK;
}
