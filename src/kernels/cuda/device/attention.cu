/* Fused attention in one pass over the edges, with a running softmax (Milakov and Gimelshein,
 * 2018). Nothing is stored for an edge. */
#include "kernels/cuda/device/heads.h"

typedef struct {
    real peak, total;
} statistics;

typedef struct {
    statistics scores;
    share sums;
} running;

EWI_INLINE running nothing(void) {
    running result = {{LOWEST, 0}, zeros()};
    return result;
}

EWI_INLINE void rise_to(running *so_far, real peak) {
    real factor = raise_peak(&so_far->scores.peak, &so_far->scores.total, peak);
    EACH(at, SHARE)
        so_far->sums.at[at] *= factor;
}

EWI_INLINE statistics *statistics_of(arguments args, int64_t piece) {
    return (statistics *)args->statistics + head_place(args, piece);
}

EWI_INLINE void finish(arguments args, int64_t row, bool has_edges, running result) {
    real total = has_edges ? result.scores.total : 1, inverse = 1 / total;
    EACH(at, SHARE)
        result.sums.at[at] *= inverse;
    write_share(args, args->out, false, row, args->value_width, result.sums);
    if (leads_team())
        ((real *)args->log_sums)[head_place(args, row)] = result.scores.peak + logarithm(total);
}

KERNEL attention(ewi_cuda_attention_args args) {
    if (is_idle(args.grid)) return;
    ewi_cuda_task task = args.rows.tasks[my_item()];
    share own = read_scoring(&args, args.own, task.row), weights = read_weights(&args);
    running result = nothing();
    for (uint32_t first = 0; first < task.count; first += EDGES_AT_ONCE) {
        edge ends[EDGES_AT_ONCE];
        share values[EDGES_AT_ONCE], others[EDGES_AT_ONCE];
        real scores[EDGES_AT_ONCE], peak = LOWEST;
        EACH(at, EDGES_AT_ONCE) {
            ends[at] = edge_at(args.rows, task, first + at);
            values[at] = read_values(&args, args.values, ends[at].source);
            others[at] = read_scoring(&args, args.other, ends[at].source);
        }
        EACH(at, EDGES_AT_ONCE) {
            scores[at] = score_of(&args, own, others[at], weights);
            if (scores[at] > peak) peak = scores[at];
        }
        rise_to(&result, peak);
        EACH(at, EDGES_AT_ONCE) {
            if (first + at >= task.count) continue;
            real weight = exponential(scores[at] - result.scores.peak);
            result.scores.total += weight;
            add_scaled(&result.sums, weight * kept_factor(&args, ends[at].id), values[at]);
        }
    }
    if (my_item() >= args.rows.num_pieces) {
        finish(&args, task.row, task.count > 0, result);
        return;
    }
    write_share(&args, args.value_partials, true, my_item(), args.value_width, result.sums);
    if (leads_team()) *statistics_of(&args, my_item()) = result.scores;
}

KERNEL attention_merge(ewi_cuda_attention_args args) {
    if (is_idle(args.grid)) return;
    ewi_cuda_hub hub = args.rows.hubs[my_item()];
    running result = nothing();
    for (uint32_t piece = hub.first_piece; piece < hub.first_piece + hub.pieces; piece++) {
        statistics own = *statistics_of(&args, piece);
        share sums = read_share(&args, args.value_partials, true, piece, args.value_width);
        rise_to(&result, own.peak);
        real weight = exponential(own.peak - result.scores.peak);
        result.scores.total += weight * own.total;
        add_scaled(&result.sums, weight, sums);
    }
    finish(&args, hub.row, true, result);
}
