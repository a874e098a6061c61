/* What attention's two passes share. A team of columns has one head of one task, and each of its
 * threads keeps CHUNKS vectors of that head's rows in registers. */
#ifndef EWI_DEVICE_HEADS_H
#define EWI_DEVICE_HEADS_H

#define RESIDENT_BLOCKS (SHARE <= 4 && sizeof(real) == 4 ? 3 : SHARE <= 8 ? 2 : 1)

#include "base/random.h"
#include "kernels/cuda/device/threads.h"

#define KIND SETTING(OP, 3)
#define EDGES_AT_ONCE (CHUNKS * VEC <= 4 ? IN_FLIGHT : CHUNKS * VEC <= 8 ? 2 : 1)
#define SHARE (CHUNKS * VEC)

typedef const ewi_cuda_attention_args *arguments;

/* A thread's share of one head's row, with zeros past the row's end. */
typedef struct {
    real at[SHARE];
} share;

EWI_INLINE bool leads_team(void) {
    return my_column() % TEAM == 0;
}

/* In an array with one number for each row and head. */
EWI_INLINE int64_t head_place(arguments args, int64_t row) {
    return row * args->heads + my_column() / TEAM;
}

EWI_INLINE uint32_t chunk_start(int chunk) {
    return (chunk * TEAM + my_column() % TEAM) * VEC;
}

EWI_INLINE share zeros(void) {
    share result;
    EACH(at, SHARE)
        result.at[at] = 0;
    return result;
}

/* From elements, or from the reals of a partial result. */
EWI_INLINE share read_share(arguments args, const void *array, bool reals, int64_t row,
                            uint32_t width) {
    share result = zeros();
    EACH(chunk, CHUNKS) {
        if (chunk_start(chunk) >= width) continue;
        int64_t place = head_place(args, row) * width + chunk_start(chunk);
        vec values = reals ? *reals_at((void *)array, place) : load(array, place);
        EACH(at, VEC)
            result.at[chunk * VEC + at] = values.at[at];
    }
    return result;
}

EWI_INLINE void write_share(arguments args, void *array, bool reals, int64_t row, uint32_t width,
                            share own) {
    EACH(chunk, CHUNKS) {
        if (chunk_start(chunk) >= width) continue;
        int64_t place = head_place(args, row) * width + chunk_start(chunk);
        vec values;
        EACH(at, VEC)
            values.at[at] = own.at[chunk * VEC + at];
        if (reals)
            *reals_at(array, place) = values;
        else
            store(array, place, values);
    }
}

EWI_INLINE share read_values(arguments args, const void *array, int64_t row) {
    return read_share(args, array, false, row, args->value_width);
}

/* GAT's operands have one element for each head, which the whole team reads. */
EWI_INLINE share read_scoring(arguments args, const void *array, int64_t row) {
    if (KIND != EW_GAT) return read_share(args, array, false, row, args->score_width);
    share result = zeros();
    result.at[0] = load_one(array, head_place(args, row));
    return result;
}

EWI_INLINE share read_weights(arguments args) {
    return KIND == EW_GATV2 ? read_scoring(args, args->weights, 0) : zeros();
}

EWI_INLINE void add_scaled(share *sums, real factor, share values) {
    EACH(at, SHARE)
        sums->at[at] += factor * values.at[at];
}

EWI_INLINE real team_dot(share left, share right) {
    real sum = 0;
    EACH(at, SHARE)
        sum += left.at[at] * right.at[at];
    return team_sum(sum);
}

EWI_INLINE real slope_at(arguments args, real value) {
    return value > 0 ? 1 : (real)args->factor;
}

EWI_INLINE real score_of(arguments args, share own, share other, share weights) {
    if (KIND == EW_SCALED_DOT) return (real)args->factor * team_dot(own, other);
    EACH(at, SHARE) {
        own.at[at] += other.at[at];
        own.at[at] *= slope_at(args, own.at[at]);
    }
    return KIND == EW_GAT ? own.at[0] : team_dot(own, weights);
}

/* What dropout multiplies an edge's weight by: the draw that the CPU makes for this head. */
EWI_INLINE real kept_factor(arguments args, int64_t id) {
    if (args->drop_below == 0) return 1;
    uint64_t stream = ewi_subkey(args->dropout_key, id) + my_column() / TEAM * EWI_GOLDEN_GAMMA;
    return ewi_random_below(&stream, (int64_t)1 << 32) < args->drop_below ? 0
                                                                          : (real)args->kept_scale;
}

#endif
