/* The edge softmax and its gradient. A column is one vector of an edge's row. A hub's pieces are
 * measured, their statistics merged, and the pieces then visited again. */
#define RESIDENT_BLOCKS (VEC <= 4 ? 4 : 2)

#include "kernels/cuda/device/threads.h"

/* Backward, a total is the sum of the gradients times the probabilities, and peaks do not move. */
typedef struct {
    vec peaks, totals;
} statistics;

/* The places, scores and probabilities of some edges. */
typedef struct {
    int64_t places[IN_FLIGHT];
    vec values[IN_FLIGHT], probabilities[IN_FLIGHT];
} group;

EWI_INLINE group group_at(const ewi_cuda_softmax_args *args, ewi_cuda_task task, uint32_t first) {
    group found;
    EACH(at, IN_FLIGHT) {
        int64_t place = edge_at(args->rows, task, first + at).id * args->width + my_start();
        found.places[at] = place;
        found.values[at] = load(args->in, place);
        found.probabilities[at] = IS(BACKWARD) ? load(args->probabilities, place) : filled(0);
    }
    return found;
}

EWI_INLINE statistics *statistics_of(const ewi_cuda_softmax_args *args, int64_t piece) {
    return (statistics *)args->statistics + piece * args->grid.columns + my_column();
}

EWI_INLINE statistics measure(const ewi_cuda_softmax_args *args, ewi_cuda_task task) {
    statistics found = {filled(LOWEST), filled(0)};
    for (uint32_t first = 0; first < task.count; first += IN_FLIGHT) {
        group edges = group_at(args, task, first);
        EACH(part, VEC) {
            real *peak = &found.peaks.at[part], *total = &found.totals.at[part], highest = *peak;
            EACH(at, IN_FLIGHT) {
                if (edges.values[at].at[part] > highest) highest = edges.values[at].at[part];
            }
            if (!IS(BACKWARD)) raise_peak(peak, total, highest);
            EACH(at, IN_FLIGHT) {
                real value = edges.values[at].at[part];
                real term = IS(BACKWARD) ? value * edges.probabilities[at].at[part]
                                         : exponential(value - *peak);
                if (first + at < task.count) *total += term;
            }
        }
    }
    return found;
}

KERNEL softmax_measure(ewi_cuda_softmax_args args) {
    if (is_idle(args.grid)) return;
    *statistics_of(&args, my_item()) = measure(&args, args.rows.tasks[my_item()]);
}

KERNEL softmax_merge(ewi_cuda_softmax_args args) {
    if (is_idle(args.grid)) return;
    ewi_cuda_hub hub = args.rows.hubs[my_item()];
    statistics all = {filled(LOWEST), filled(0)};
    for (uint32_t piece = 0; piece < hub.pieces; piece++) {
        statistics own = *statistics_of(&args, hub.first_piece + piece);
        EACH(at, VEC) {
            raise_peak(&all.peaks.at[at], &all.totals.at[at], own.peaks.at[at]);
            all.totals.at[at] +=
                own.totals.at[at] * exponential(own.peaks.at[at] - all.peaks.at[at]);
        }
    }
    for (uint32_t piece = 0; piece < hub.pieces; piece++)
        *statistics_of(&args, hub.first_piece + piece) = all;
}

KERNEL softmax(ewi_cuda_softmax_args args) {
    if (is_idle(args.grid)) return;
    ewi_cuda_task task = args.rows.tasks[my_item()];
    statistics row =
        my_item() < args.rows.num_pieces ? *statistics_of(&args, my_item()) : measure(&args, task);
    if (!IS(BACKWARD))
        EACH(at, VEC)
            row.totals.at[at] = 1 / row.totals.at[at];
    for (uint32_t first = 0; first < task.count; first += IN_FLIGHT) {
        group edges = group_at(&args, task, first);
        EACH(at, IN_FLIGHT) {
            vec result;
            EACH(part, VEC) {
                real value = edges.values[at].at[part], total = row.totals.at[part];
                result.at[part] = IS(BACKWARD) ? edges.probabilities[at].at[part] * (value - total)
                                               : exponential(value - row.peaks.at[part]) * total;
            }
            if (first + at < task.count) store(args.out, edges.places[at], result);
        }
    }
}
