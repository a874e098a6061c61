#include "kernels/messages.h"

static void visit(void *messages, const ewi_tile *tile) {
    ewi_sddmm_tile(messages, tile);
}

static ew_status check_side(const ew_csc *csc, const ew_array *operand, ew_target target,
                            const char *name, const ew_array *like, ew_error *error) {
    if ((unsigned)target > EW_DESTINATION)
        return EWI_FAIL(error, EW_INVALID, "there is no target %d", target);
    const int64_t rows[] = {csc->num_src, csc->num_edges, csc->num_dst};
    const char *const row_names[] = {"source node", "edge", "destination node"};
    return ewi_check_operand(operand, name, like, rows[target], row_names[target], error);
}

/* The bytes of an operand's row, if it has that list. */
static int64_t bytes_by(const ewi_messages *messages, ewi_list list) {
    const ewi_message_args *args = &messages->args;
    int64_t elements = ewi_max(args->lhs.list == list ? args->lhs.stride : 0,
                               args->rhs.list == list ? args->rhs.stride : 0);
    return elements * (int64_t)ew_dtype_size(messages->broadcast.result.dtype);
}

static ew_status run(ew_adjacency *adjacency, ewi_messages *messages, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    ewi_walk walk = {ewi_lists_of(&messages->args) | 1U << EWI_EDGE_LIST,
                     NULL,
                     messages->broadcast.groups * messages->args.width,
                     visit,
                     NULL,
                     messages};
    int64_t source_bytes = bytes_by(messages, EWI_SOURCE_LIST);
    bool are_cached =
        source_bytes * csc->num_src + bytes_by(messages, EWI_TARGET_LIST) * csc->num_dst <=
        EWI_CACHED_TABLE_BYTES;
    /* In edge order the result is written front to back, but the node tables are read anywhere.
     * That is the better trade unless the result is a mere dot product. */
    if (ewi_present(&csc->edge_ids) && (are_cached || messages->args.op != EW_DOT)) {
        messages->args.streams = are_cached;
        EWI_SCOPED_ARRAY(edge_list);
        if (!adjacency->edge_list) {
            EWI_TRY(ew_adjacency_to_coo(adjacency, EW_INT32, &edge_list, error));
            EWI_TRY(ewi_cache_array(&adjacency->edge_list, &edge_list, error));
        }
        ewi_walk_edges(adjacency->edge_list, &walk);
        return EW_OK;
    }
    ewi_plan plan;
    EWI_TRY(ewi_plan_for(adjacency, true, source_bytes, &plan, error));
    ewi_walk_tiles(&plan, &walk);
    return EW_OK;
}

ew_status ewi_sddmm_messages(const ew_csc *csc, ew_op op, const ew_array *lhs, ew_target lhs_target,
                             const ew_array *rhs, ew_target rhs_target, ewi_messages *messages,
                             ew_error *error) {
    if ((unsigned)op > EW_DOT)
        return EWI_FAIL(error, EW_INVALID, "g-SDDMM has no operation %d", op);
    if (op != EW_COPY_RHS) EWI_TRY(check_side(csc, lhs, lhs_target, "lhs", NULL, error));
    if (op != EW_COPY_LHS)
        EWI_TRY(check_side(csc, rhs, rhs_target, "rhs", op == EW_COPY_RHS ? NULL : lhs, error));
    return ewi_messages_of(op, lhs, (ewi_list)lhs_target, rhs, (ewi_list)rhs_target, messages,
                           error);
}

ew_status ew_gsddmm(ew_adjacency *adjacency, ew_op op, const ew_array *lhs, ew_target lhs_target,
                    const ew_array *rhs, ew_target rhs_target, ew_array *out, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    ewi_messages messages;
    EWI_SCOPED_ARRAY(result);
    EWI_TRY(ewi_sddmm_messages(csc, op, lhs, lhs_target, rhs, rhs_target, &messages, error));
    EWI_TRY(ewi_array_like(&messages.broadcast.result, csc->num_edges, &result, error));
    messages.args.out = ewi_operand_of(&result, EWI_EDGE_LIST, false);
    if (messages.args.out.stride) EWI_TRY(run(adjacency, &messages, error));
    *out = ewi_move(&result);
    return EW_OK;
}
