/* g-SpMM. A column is one vector of the result's row. */
#include "kernels/cuda/device/message.h"

#define REDUCTION SETTING(REDUCTION, 2)
#define SUMS (REDUCTION == EW_SUM || REDUCTION == EW_MEAN)

typedef struct {
    vec values;
    ids winners;
} running;

EWI_INLINE ids all_of(uint32_t id) {
    ids result;
    EACH(at, VEC)
        result.at[at] = id;
    return result;
}

/* A NaN wins, and among equals the earlier one, which has the lower edge id. */
EWI_INLINE void fold(running *so_far, running next, bool is_first) {
    EACH(at, VEC) {
        real value = next.values.at[at], best = so_far->values.at[at];
        bool beats = REDUCTION == EW_MAX ? !(value <= best) : !(value >= best);
        if (SUMS) {
            so_far->values.at[at] += value;
        } else if (is_first || (beats && best == best)) {
            so_far->values.at[at] = value;
            so_far->winners.at[at] = next.winners.at[at];
        }
    }
}

EWI_INLINE int64_t my_place_in(const ewi_cuda_message_args *args, int64_t row) {
    return row * args->width + my_start();
}

EWI_INLINE void store_beside_root(const ewi_cuda_message_args *args, int64_t row, vec values) {
    int64_t own = IS(REDIRECTED) ? args->source_rows[row] : row;
    store(args->out, my_place_in(args, 2 * row), values);
    store(args->out, my_place_in(args, 2 * row + 1), load(args->lhs.data, my_place_in(args, own)));
}

EWI_INLINE void finish(const ewi_cuda_message_args *args, int64_t row, uint32_t degree,
                       running result) {
    if (REDUCTION == EW_MEAN && degree) result.values = scaled(result.values, 1 / (real)degree);
    if (IS(ROOTED) && !IS(BACKWARD)) {
        store_beside_root(args, row, result.values);
        return;
    }
    if (IS(ROOTED) && row < args->num_roots) {
        running as_root = {load(args->lhs.data, my_place_in(args, 2 * row + 1)), result.winners};
        fold(&result, as_root, false);
    }
    store(args->out, my_place_in(args, row), result.values);
    if (IS(RANKED)) *(ids *)(args->winners + my_place_in(args, row)) = result.winners;
}

KERNEL spmm(ewi_cuda_message_args args) {
    if (is_idle(args.grid)) return;
    ewi_cuda_task task = args.rows.tasks[my_item()];
    places mine = my_places(&args);
    running result = {filled(0), all_of(EWI_NO_WINNER)};
    for (uint32_t first = 0; first < task.count; first += IN_FLIGHT) {
        running messages[IN_FLIGHT];
        EACH(at, IN_FLIGHT) {
            edge ends = edge_at(args.rows, task, first + at);
            messages[at].values = message_of(&args, mine, ends, task.row);
            messages[at].winners = all_of((uint32_t)ends.id);
        }
        /* A repeat of the last edge changes no maximum. */
        EACH(at, IN_FLIGHT) {
            if (!SUMS || first + at < task.count) fold(&result, messages[at], first + at == 0);
        }
    }
    if (my_item() >= args.rows.num_pieces) {
        finish(&args, task.row, task.count, result);
        return;
    }
    *reals_at(args.partials, my_place_in(&args, my_item())) = result.values;
    if (IS(RANKED)) *(ids *)(args.partial_winners + my_place_in(&args, my_item())) = result.winners;
}

KERNEL spmm_merge(ewi_cuda_message_args args) {
    if (is_idle(args.grid)) return;
    ewi_cuda_hub hub = args.rows.hubs[my_item()];
    running result = {filled(0), all_of(EWI_NO_WINNER)};
    for (uint32_t piece = 0; piece < hub.pieces; piece++) {
        int64_t place = my_place_in(&args, hub.first_piece + piece);
        running next = {*reals_at(args.partials, place), all_of(EWI_NO_WINNER)};
        if (IS(RANKED)) next.winners = *(const ids *)(args.partial_winners + place);
        fold(&result, next, piece == 0);
    }
    finish(&args, hub.row, hub.degree, result);
}
