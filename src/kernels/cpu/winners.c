#include "kernels/cpu/kernels.h"

EWI_INLINE void send_row(const ewi_winner_args *restrict args, ew_op op, int64_t row, int64_t first,
                         int64_t end) {
    const ew_csc *csc = args->csc;
    const int64_t *offsets = csc->offsets.data;
    int64_t start = offsets[row], degree = offsets[row + 1] - start;
    const int32_t *winners = args->winners + row * args->width,
                  *sources = (const int32_t *)csc->indices.data + start;
    const element *grad_out = (const element *)args->grad_out + row * args->width;
    real *grad_lhs = args->lhs.grad, *grad_rhs = args->rhs.grad;
    for (int64_t column = first; column < end; column++) {
        int64_t rank = winners[column];
        if ((uint64_t)rank >= (uint64_t)degree) continue;
        real to_lhs = load_one(grad_out + column), to_rhs = op == EW_SUB ? -to_lhs : to_lhs;
        if (op == EW_COPY_LHS) {
            grad_lhs[sources[rank] * args->lhs.stride + column] += to_lhs;
            continue;
        }
        int64_t left = sources[rank] * args->lhs.stride + args->lhs.columns[column];
        int64_t right =
            ewi_edge_at(csc, start + rank) * args->rhs.stride + args->rhs.columns[column];
        if (op == EW_MUL || op == EW_DIV) {
            real lhs = load_one((const element *)args->lhs.values + left);
            real rhs = load_one((const element *)args->rhs.values + right);
            to_lhs = op == EW_MUL ? to_lhs * rhs : to_lhs / rhs;
            to_rhs = op == EW_MUL ? to_rhs * lhs : -to_lhs * lhs / rhs;
        }
        if (grad_lhs) grad_lhs[left] += to_lhs;
        if (grad_rhs) grad_rhs[right] += to_rhs;
    }
}

/* Rows go by number, since their order decides how a source's gradient is rounded. */
void KERNEL(winner_gradients)(const ewi_winner_args *args, int64_t first_column,
                              int64_t end_column) {
    for (int64_t row = 0; row < args->csc->num_dst; row++) {
        if (args->op == EW_COPY_LHS && args->lhs.grad)
            send_row(args, EW_COPY_LHS, row, first_column, end_column);
        else if (args->op != EW_COPY_LHS)
            send_row(args, args->op, row, first_column, end_column);
    }
}
