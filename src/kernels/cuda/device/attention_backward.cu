/* As on the CPU, a walk by source recomputes the weights, sums the gradients of the sources'
 * operands and leaves each score's gradient. A walk by destination then sums those. */
#include "kernels/cuda/device/heads.h"

/* An item is a node, and its baseline the mean of its weights' gradients, by those weights. */
KERNEL attention_baselines(ewi_cuda_attention_args args) {
    if (is_idle(args.grid)) return;
    real baseline =
        team_dot(read_values(&args, args.out, my_item()), read_values(&args, args.grad, my_item()));
    if (leads_team()) ((real *)args.baselines)[head_place(&args, my_item())] = baseline;
}

/* What is read for an edge. By source, its other end is the node that attended. */
typedef struct {
    int64_t id;
    share other, grad;
    real log_sum, baseline, grad_score;
} neighbor;

EWI_INLINE neighbor read_neighbor(arguments args, edge ends) {
    neighbor found = {ends.id, read_scoring(args, args->other, ends.source), zeros(), 0, 0, 0};
    if (IS(BY_SOURCE)) {
        found.grad = read_values(args, args->grad, ends.source);
        found.log_sum = ((const real *)args->log_sums)[head_place(args, ends.source)];
        found.baseline = ((const real *)args->baselines)[head_place(args, ends.source)];
    } else {
        found.grad_score = ((const real *)args->grad_scores)[head_place(args, ends.id)];
    }
    return found;
}

/* The part of the chain rule that both ends share, so that GAT's second walk reads nothing else. */
EWI_INLINE real common_factor(arguments args, share own, share other) {
    if (KIND == EW_GAT) return slope_at(args, own.at[0] + other.at[0]);
    return KIND == EW_SCALED_DOT ? (real)args->factor : 1;
}

EWI_INLINE void add_to_own(arguments args, share *sums, real grad_score, share own, share other) {
    EACH(at, SHARE) {
        real factor = KIND == EW_GATV2 ? slope_at(args, own.at[at] + other.at[at]) : other.at[at];
        sums->at[at] += KIND == EW_GAT ? grad_score : grad_score * factor;
    }
}

EWI_INLINE void write_sums(arguments args, void *out, void *partials, int64_t row, uint32_t width,
                           share sums) {
    if (my_item() < args->rows.num_pieces)
        write_share(args, partials, true, my_item(), width, sums);
    else
        write_share(args, out, false, row, width, sums);
}

EWI_INLINE void write_own(arguments args, int64_t row, share own, share sums) {
    if (KIND == EW_GAT) {
        if (!leads_team()) return;
        if (my_item() < args->rows.num_pieces)
            ((real *)args->own_partials)[head_place(args, my_item())] = sums.at[0];
        else
            store_one(args->own_sums, head_place(args, row), sums.at[0]);
        return;
    }
    if (KIND == EW_GATV2) { /* leaky_relu(z) is z times its slope, so these sums serve twice */
        share weights = read_weights(args);
        EACH(at, SHARE) {
            own.at[at] *= sums.at[at];
            sums.at[at] *= weights.at[at];
        }
        bool is_piece = my_item() < args->rows.num_pieces;
        write_share(args, is_piece ? args->weight_partials : args->weight_parts, true,
                    is_piece ? my_item() : row, args->score_width, own);
    }
    write_sums(args, args->own_sums, args->own_partials, row, args->score_width, sums);
}

KERNEL attention_backward(ewi_cuda_attention_args args) {
    if (is_idle(args.grid)) return;
    ewi_cuda_task task = args.rows.tasks[my_item()];
    share own = read_scoring(&args, args.own, task.row), weights = read_weights(&args);
    share values = IS(BY_SOURCE) ? read_values(&args, args.values, task.row) : zeros();
    share own_sums = zeros(), value_sums = zeros();
    for (uint32_t first = 0; first < task.count; first += EDGES_AT_ONCE) {
        neighbor edges[EDGES_AT_ONCE];
        EACH(at, EDGES_AT_ONCE) {
            edges[at] = read_neighbor(&args, edge_at(args.rows, task, first + at));
        }
        EACH(at, EDGES_AT_ONCE) {
            if (first + at >= task.count) continue;
            neighbor next = edges[at];
            if (IS(BY_SOURCE)) {
                real weight = exponential(score_of(&args, own, next.other, weights) - next.log_sum);
                real kept = kept_factor(&args, next.id);
                add_scaled(&value_sums, weight * kept, next.grad);
                next.grad_score = weight * (kept * team_dot(next.grad, values) - next.baseline) *
                                  common_factor(&args, own, next.other);
                if (leads_team())
                    ((real *)args.grad_scores)[head_place(&args, next.id)] = next.grad_score;
            }
            add_to_own(&args, &own_sums, next.grad_score, own, next.other);
        }
    }
    if (IS(BY_SOURCE))
        write_sums(&args, args.value_sums, args.value_partials, task.row, args.value_width,
                   value_sums);
    write_own(&args, task.row, own, own_sums);
}

/* A column is one element. Repeated, it sums the parts of the gradient of GATv2's weights. */
KERNEL total_rows(ewi_cuda_total_args args) {
    if (is_idle(args.grid)) return;
    int64_t first = my_item() * EWI_ROWS_SUMMED_AT_ONCE;
    real sum = 0;
    for (int64_t row = first; row < first + EWI_ROWS_SUMMED_AT_ONCE && row < args.rows; row++)
        sum += ((const real *)args.in)[row * args.grid.columns + my_column()];
    if (args.grid.items == 1)
        store_one(args.out, my_column(), sum);
    else
        ((real *)args.out)[my_item() * args.grid.columns + my_column()] = sum;
}
