#include "kernels/messages.h"

static void visit(void *messages, const ewi_tile *tile) {
    ewi_spmm_tile(messages, tile);
}

static void merge(void *messages, ewi_hub hub) {
    ewi_spmm_merge(messages, hub);
}

ew_status ewi_spmm_run(const ewi_plan *plan, ewi_messages *messages, const int64_t *source_rows,
                       ew_error *error) {
    EWI_SCOPED_ARRAY(partials);
    EWI_TRY(ewi_spmm_add_partials(plan, messages, &partials, error));
    ewi_walk walk = {ewi_lists_of(&messages->args),
                     source_rows,
                     messages->broadcast.groups * messages->args.width,
                     visit,
                     merge,
                     messages};
    if (walk.width) ewi_walk_tiles(plan, &walk);
    return EW_OK;
}

ew_status ewi_spmm_messages(const ew_csc *csc, ew_op op, const ew_array *lhs, const ew_array *rhs,
                            ewi_messages *messages, ew_error *error) {
    if ((unsigned)op >= EW_DOT)
        return EWI_FAIL(error, EW_INVALID, "g-SpMM has no operation %d", op);
    if (op != EW_COPY_RHS)
        EWI_TRY(ewi_check_operand(lhs, "lhs", NULL, csc->num_src, "source node", error));
    if (op != EW_COPY_LHS)
        EWI_TRY(ewi_check_operand(rhs, "rhs", op == EW_COPY_RHS ? NULL : lhs, csc->num_edges,
                                  "edge", error));
    return ewi_messages_of(op, lhs, EWI_SOURCE_LIST, rhs, EWI_EDGE_LIST, messages, error);
}

ew_status ewi_check_reduction(ew_reduction reduction, ew_error *error) {
    if ((unsigned)reduction <= EW_MIN) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "there is no reduction %d", reduction);
}

ew_status ew_gspmm(ew_adjacency *adjacency, ew_op op, ew_reduction reduction, const ew_array *lhs,
                   const ew_array *rhs, ew_array *out, ew_array *winners, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    EWI_TRY(ewi_check_reduction(reduction, error));
    ewi_messages messages;
    ewi_plan plan;
    EWI_TRY(ewi_spmm_messages(csc, op, lhs, rhs, &messages, error));
    EWI_TRY(ewi_plan_for(adjacency, op != EW_COPY_LHS, op == EW_COPY_RHS ? 0 : ewi_row_bytes(lhs),
                         &plan, error));

    EWI_SCOPED_ARRAY(result);
    EWI_SCOPED_ARRAY(ranks);
    EWI_TRY(ewi_array_like(&messages.broadcast.result, csc->num_dst, &result, error));
    if (winners && reduction >= EW_MAX) {
        if (plan.largest_degree > INT32_MAX)
            return EWI_FAIL(error, EW_INVALID, "cannot rank a node's %" PRId64 " edges in int32",
                            plan.largest_degree);
        EWI_TRY(ew_array_create(EW_INT32, result.ndim, result.shape, &ranks, error));
    }
    messages.args.reduction = reduction;
    messages.args.out.data = result.data;
    messages.args.winners = ranks.data;
    EWI_TRY(ewi_spmm_run(&plan, &messages, NULL, error));
    *out = ewi_move(&result);
    if (winners) *winners = ewi_move(&ranks);
    return EW_OK;
}

ew_status ew_segment_reduce(const ew_array *offsets, ew_reduction reduction, const ew_array *values,
                            ew_array *out, ew_error *error) {
    /* Each row of values is an edge from one dummy node to its segment. */
    EWI_SCOPED_ARRAY(sources);
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *segments = NULL;
    EWI_TRY(ewi_vector_filled(EW_INT32, values->shape[0], 0, &sources, error));
    ew_csc csc = {1, offsets->shape[0] - 1, values->shape[0], *offsets, sources};
    EWI_TRY(ew_adjacency_from_csc(&csc, &segments, error));
    return ew_gspmm(segments, EW_COPY_RHS, reduction, NULL, values, out, NULL, error);
}
