#include "kernels/messages.h"

static bool is_dot(int op) {
    return op == EW_DOT || op == EWI_LEAKY_DOT;
}

ew_status ewi_messages_of(int op, const ew_array *lhs, ewi_list lhs_list, const ew_array *rhs,
                          ewi_list rhs_list, ewi_messages *messages, ew_error *error) {
    ewi_broadcast *broadcast = &messages->broadcast;
    const ew_array *operands[] = {lhs, rhs};
    ewi_list lists[] = {lhs_list, rhs_list};
    int left = op == EW_COPY_RHS, right = op != EW_COPY_LHS;
    EWI_TRY(ewi_broadcast_of(operands[left], operands[right], is_dot(op), broadcast, error));
    if (op == EW_MUL && broadcast->spread[0] && !broadcast->spread[1]) {
        left = 1, right = 0; /* the fast loop scales by its right operand */
        EWI_TRY(ewi_broadcast_of(operands[left], operands[right], false, broadcast, error));
    }
    if (is_dot(op) && broadcast->result.ndim > 1)
        broadcast->result.shape[broadcast->result.ndim - 1] = 1;
    messages->args = (ewi_message_args){
        .op = op == EW_COPY_RHS ? EW_COPY_LHS : op,
        .width = broadcast->width,
        .lhs = ewi_operand_of(operands[left], lists[left], broadcast->spread[0]),
        .rhs = ewi_operand_of(operands[right], lists[right], broadcast->spread[1]),
        .out.stride = ew_array_width(&broadcast->result),
    };
    return EW_OK;
}

static ewi_message_args args_of_group(const ewi_messages *messages, int64_t group) {
    const ewi_broadcast *broadcast = &messages->broadcast;
    ewi_message_args args = messages->args;
    if (group == 0) return args;
    ew_dtype dtype = broadcast->result.dtype;
    int64_t column = is_dot(args.op) ? group : group * args.width;
    int64_t left = ewi_group_offset(broadcast, 0, group);
    args.lhs.data = ewi_advance(args.lhs.data, dtype, left);
    args.extra.data = ewi_advance(args.extra.data, dtype, left);
    args.rhs.data = ewi_advance(args.rhs.data, dtype, ewi_group_offset(broadcast, 1, group));
    args.out.data = ewi_advance(args.out.data, dtype, column);
    args.partials = ewi_advance(args.partials, ewi_accumulator_type(dtype), column);
    args.winners = ewi_advance(args.winners, EW_INT32, column);
    args.partial_winners = ewi_advance(args.partial_winners, EW_INT32, column);
    return args;
}

static const ewi_kernels *kernels_of(const ewi_messages *messages) {
    return ewi_kernels_for(messages->broadcast.result.dtype, messages->args.width);
}

static void run_groups(void (*kernel)(const ewi_message_args *, const ewi_tile *),
                       const ewi_messages *messages, const ewi_tile *tile) {
    for (int64_t group = 0; group < messages->broadcast.groups; group++) {
        ewi_message_args args = args_of_group(messages, group);
        kernel(&args, tile);
    }
}

void ewi_sddmm_tile(const ewi_messages *messages, const ewi_tile *tile) {
    run_groups(kernels_of(messages)->sddmm, messages, tile);
}

void ewi_spmm_tile(const ewi_messages *messages, const ewi_tile *tile) {
    run_groups(kernels_of(messages)->spmm, messages, tile);
}

void ewi_spmm_merge(const ewi_messages *messages, ewi_hub hub) {
    ewi_message_args whole_rows = messages->args;
    whole_rows.width *= messages->broadcast.groups;
    kernels_of(messages)->spmm_merge(&whole_rows, hub);
}

ew_status ewi_spmm_add_partials(const ewi_plan *plan, ewi_messages *messages, ew_array *memory,
                                ew_error *error) {
    ewi_message_args *args = &messages->args;
    ew_dtype dtype = ewi_accumulator_type(messages->broadcast.result.dtype);
    int64_t count = plan->num_partials * args->out.stride;
    if (count == 0) return EW_OK;
    EWI_TRY(ewi_vector_create(dtype, args->winners ? 2 * count : count, memory, error));
    args->partials = memory->data;
    if (args->winners) args->partial_winners = ewi_advance(memory->data, dtype, count);
    return EW_OK;
}
