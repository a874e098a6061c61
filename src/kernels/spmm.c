#include "kernels/spmm.h"

typedef struct {
    const ewi_kernels *kernels;
    const ewi_broadcast *broadcast;
    ewi_spmm_args args;
} spmm_job;

static ewi_spmm_args args_of_group(const spmm_job *job, int64_t group) {
    ewi_spmm_args args = job->args;
    ew_dtype dtype = job->broadcast->result.dtype;
    int64_t column = group * args.width;
    args.lhs.data = ewi_advance(args.lhs.data, dtype, ewi_group_offset(job->broadcast, 0, group));
    args.rhs.data = ewi_advance(args.rhs.data, dtype, ewi_group_offset(job->broadcast, 1, group));
    args.out.data = ewi_advance(args.out.data, dtype, column);
    args.partials = ewi_advance(args.partials, ewi_accumulator_type(dtype), column);
    args.winners = ewi_advance(args.winners, EW_INT32, column);
    args.partial_winners = ewi_advance(args.partial_winners, EW_INT32, column);
    return args;
}

static void visit(void *context, const ewi_tile *tile) {
    const spmm_job *job = context;
    for (int64_t group = 0; group < job->broadcast->groups; group++) {
        ewi_spmm_args args = args_of_group(job, group);
        job->kernels->spmm(&args, tile);
    }
}

static void merge(void *context, ewi_hub hub) {
    const spmm_job *job = context;
    ewi_spmm_args whole_rows = job->args;
    whole_rows.width *= job->broadcast->groups;
    job->kernels->spmm_merge(&whole_rows, hub);
}

ew_status ewi_spmm_run(const ewi_plan *plan, const ewi_spmm_args *args,
                       const ewi_broadcast *broadcast, const int64_t *source_rows,
                       ew_error *error) {
    ew_dtype dtype = broadcast->result.dtype;
    spmm_job job = {ewi_kernels_for(dtype, args->width), broadcast, *args};
    int64_t partial_size = plan->num_partials * args->out.stride;
    EWI_SCOPED_ARRAY(partials);
    EWI_SCOPED_ARRAY(partial_winners);
    if (partial_size)
        EWI_TRY(ewi_vector_create(ewi_accumulator_type(dtype), partial_size, &partials, error));
    if (partial_size && args->winners)
        EWI_TRY(ewi_vector_create(EW_INT32, partial_size, &partial_winners, error));
    job.args.partials = partials.data;
    job.args.partial_winners = partial_winners.data;
    ewi_walk walk = {1U << args->lhs.list | 1U << args->rhs.list,
                     source_rows,
                     broadcast->groups * args->width,
                     visit,
                     merge,
                     &job};
    if (walk.width) ewi_walk_tiles(plan, &walk);
    return EW_OK;
}

ew_status ew_gspmm(ew_adjacency *adjacency, ew_op op, ew_reduction reduction, const ew_array *lhs,
                   const ew_array *rhs, ew_array *out, ew_array *winners, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    if ((unsigned)op >= EW_DOT || (unsigned)reduction > EW_MIN)
        return EWI_FAIL(error, EW_INVALID, "g-SpMM has no operation %d with reduction %d", op,
                        reduction);
    bool reads_nodes = op != EW_COPY_RHS, reads_edges = op != EW_COPY_LHS;
    if (reads_nodes)
        EWI_TRY(ewi_check_operand(lhs, "lhs", NULL, csc->num_src, "source node", error));
    if (reads_edges)
        EWI_TRY(
            ewi_check_operand(rhs, "rhs", reads_nodes ? lhs : NULL, csc->num_edges, "edge", error));
    /* A copy has its one operand on both sides. */
    const ew_array *left = reads_nodes ? lhs : rhs, *right = reads_edges ? rhs : lhs;
    ewi_broadcast broadcast;
    ewi_plan plan;
    EWI_TRY(ewi_broadcast_of(left, right, false, &broadcast, error));
    int64_t row_bytes = reads_nodes ? ew_array_width(lhs) * (int64_t)ew_dtype_size(lhs->dtype) : 0;
    EWI_TRY(ewi_plan_for(adjacency, reads_edges, row_bytes, &plan, error));

    EWI_SCOPED_ARRAY(result);
    EWI_SCOPED_ARRAY(ranks);
    EWI_TRY(ewi_array_like(&broadcast.result, csc->num_dst, &result, error));
    if (winners && reduction >= EW_MAX) {
        if (plan.largest_degree > INT32_MAX)
            return EWI_FAIL(error, EW_INVALID, "cannot rank a node's %" PRId64 " edges in int32",
                            plan.largest_degree);
        EWI_TRY(ew_array_create(EW_INT32, result.ndim, result.shape, &ranks, error));
    }
    ewi_spmm_args args = {
        .op = reads_nodes ? op : EW_COPY_LHS,
        .reduction = reduction,
        .width = broadcast.width,
        .lhs = ewi_operand_of(left, reads_nodes ? EWI_SOURCE_LIST : EWI_EDGE_LIST,
                              broadcast.spread[0]),
        .rhs = ewi_operand_of(right, reads_edges ? EWI_EDGE_LIST : EWI_SOURCE_LIST,
                              broadcast.spread[1]),
        .out = ewi_operand_of(&result, EWI_TARGET_LIST, false),
        .winners = ranks.data,
    };
    EWI_TRY(ewi_spmm_run(&plan, &args, &broadcast, NULL, error));
    *out = ewi_move(&result);
    if (winners) *winners = ewi_move(&ranks);
    return EW_OK;
}
