/* g-SDDMM. Edges are visited by destination, so that its row is read once for several. */
#include "kernels/cuda/device/message.h"

/* A column is one vector of the result's row. */
KERNEL sddmm(ewi_cuda_message_args args) {
    if (is_idle(args.grid)) return;
    ewi_cuda_task task = args.rows.tasks[my_item()];
    places mine = my_places(&args);
    for (uint32_t first = 0; first < task.count; first += IN_FLIGHT) {
        edge ends[IN_FLIGHT];
        vec messages[IN_FLIGHT];
        EACH(at, IN_FLIGHT) {
            ends[at] = edge_at(args.rows, task, first + at);
            messages[at] = message_of(&args, mine, ends[at], task.row);
        }
        EACH(at, IN_FLIGHT) {
            if (first + at < task.count)
                store(args.out, ends[at].id * args.width + my_start(), messages[at]);
        }
    }
}

/* A team of columns makes one element of the result's row. */
KERNEL sddmm_dot(ewi_cuda_message_args args) {
    if (is_idle(args.grid)) return;
    ewi_cuda_task task = args.rows.tasks[my_item()];
    uint32_t group = my_column() / TEAM, lane = my_column() % TEAM;
    places start = places_of(&args, group, 0);
    for (uint32_t first = 0; first < task.count; first += IN_FLIGHT) {
        edge ends[IN_FLIGHT];
        real sums[IN_FLIGHT];
        EACH(at, IN_FLIGHT) {
            ends[at] = edge_at(args.rows, task, first + at);
            sums[at] = 0;
        }
#pragma unroll 2
        for (uint32_t vector = lane; vector < args.run; vector += TEAM) {
            places mine = {start.lhs + vector * VEC, start.rhs + vector * VEC};
            EACH(at, IN_FLIGHT) {
                vec products = message_of(&args, mine, ends[at], task.row);
                EACH(part, VEC)
                    sums[at] += products.at[part];
            }
        }
        EACH(at, IN_FLIGHT) {
            real sum = team_sum(sums[at]);
            if (lane == 0 && first + at < task.count)
                store_one(args.out, ends[at].id * args.width + group, sum);
        }
    }
}
