/* Label propagation (Raghavan, Albert and Kumara, 2007) on a few of each node's neighbours.
 * Threads read labels that others are changing, so the order varies from run to run; only the
 * kernels' speed depends on it. */
#include "base/parallel.h"
#include "base/random.h"
#include "kernels/plan.h"

enum {
    MOST_ROUNDS = 16,
    VOTERS = 24,
    SETTLED_SHARE = 32, /* stop when under one label in so many has changed */
    TALLY_BITS = 10,
    ROWS_AHEAD = 4,
    ROW_GRAIN = 4096,
};

typedef struct {
    const ew_csc *csc;
    _Atomic int32_t *labels;
    int round;
    _Atomic int64_t changes;
} propagation;

/* Each round hears another run of a long row. */
EWI_INLINE const int32_t *voters_of(const ew_csc *csc, int64_t row, int round, int *count) {
    const int64_t *offsets = csc->offsets.data;
    int64_t degree = offsets[row + 1] - offsets[row];
    uint64_t stream = (uint64_t)(row * MOST_ROUNDS + round);
    *count = (int)ewi_min(degree, VOTERS);
    return (const int32_t *)csc->indices.data + offsets[row] +
           ewi_random_below(&stream, degree - *count + 1);
}

static void vote(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    propagation *state = context;
    _Atomic int32_t *labels = state->labels;
    const ew_csc csc = *state->csc;
    int round = state->round, count;
    uint8_t tally[1 << TALLY_BITS] = {0}; /* by hash: a rare collision only miscounts a vote */
    uint32_t buckets[VOTERS];
    int64_t changes = 0;
    for (int64_t row = begin; row < end; row++) {
        const int32_t *voters =
            voters_of(&csc, ewi_min(row + 2L * ROWS_AHEAD, end - 1), round, &count);
        ewi_prefetch_range(voters, VOTERS * sizeof *voters);
        voters = voters_of(&csc, ewi_min(row + ROWS_AHEAD, end - 1), round, &count);
        for (int at = 0; at < count; at++)
            __builtin_prefetch((const void *)&labels[voters[at]]);

        voters = voters_of(&csc, row, round, &count);
        int32_t own = atomic_load_explicit(&labels[row], memory_order_relaxed);
        uint64_t best = (uint32_t)own;
        for (int at = 0; at < count; at++) {
            uint32_t label =
                (uint32_t)atomic_load_explicit(&labels[voters[at]], memory_order_relaxed);
            buckets[at] = (uint32_t)(label * EWI_GOLDEN_GAMMA >> (64 - TALLY_BITS));
            /* Most votes first; a tie goes by a hash of the label and the row. */
            uint64_t chance = (uint32_t)((label ^ (uint64_t)row) * EWI_GOLDEN_GAMMA >> 40);
            uint64_t score = (uint64_t)++tally[buckets[at]] << 56 | chance << 32 | label;
            best = score > best ? score : best;
        }
        for (int at = 0; at < count; at++)
            tally[buckets[at]] = 0;
        if ((int32_t)best == own) continue;
        atomic_store_explicit(&labels[row], (int32_t)best, memory_order_relaxed);
        changes++;
    }
    state->changes += changes;
}

ew_status ewi_cluster_rows(const ew_csc *csc, int32_t *order, ew_error *error) {
    int32_t rows = (int32_t)csc->num_dst;
    EWI_SCOPED_ARRAY(label_array);
    EWI_SCOPED_ARRAY(start_array);
    EWI_TRY(ewi_vector_create(EW_INT32, rows, &label_array, error));
    EWI_TRY(ewi_vector_filled(EW_INT32, (int64_t)rows + 1, 0, &start_array, error));
    int32_t *labels = label_array.data, *starts = start_array.data;
    for (int32_t row = 0; row < rows; row++)
        labels[row] = row;
    propagation state = {csc, label_array.data, .changes = rows};
    for (; state.round < MOST_ROUNDS && state.changes > rows / SETTLED_SHARE; state.round++) {
        state.changes = 0;
        ewi_parallel_for(ew_get_num_threads(), rows, ROW_GRAIN, vote, &state);
    }
    /* A label is a member's number, so any locality in the users' numbering survives. */
    for (int32_t row = 0; row < rows; row++)
        starts[labels[row] + 1]++;
    for (int32_t label = 0; label < rows; label++)
        starts[label + 1] += starts[label];
    for (int32_t row = 0; row < rows; row++)
        order[starts[labels[row]]++] = row;
    return EW_OK;
}
