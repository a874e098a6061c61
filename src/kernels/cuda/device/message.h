/* An edge's message, op(lhs, rhs), for g-SpMM and g-SDDMM. */
#ifndef EWI_DEVICE_MESSAGE_H
#define EWI_DEVICE_MESSAGE_H

#include "kernels/cuda/device/threads.h"

#define OP SETTING(OP, 3)

/* Where a thread's vector lies within a row of each operand. */
typedef struct {
    uint32_t lhs, rhs;
} places;

EWI_INLINE places places_of(const ewi_cuda_message_args *args, uint32_t group, uint32_t vector) {
    places found = {IS(LHS_SPREAD) ? 0 : vector * VEC, IS(RHS_SPREAD) ? 0 : vector * VEC};
    if (group == 0) return found;
    EACH(step, EWI_MOST_AXES - 1) {
        const int axis = EWI_MOST_AXES - 1 - step;
        if (args->lengths[axis] > 1) {
            found.lhs += group % args->lengths[axis] * args->lhs.strides[axis];
            found.rhs += group % args->lengths[axis] * args->rhs.strides[axis];
            group /= args->lengths[axis];
        }
    }
    return found;
}

EWI_INLINE places my_places(const ewi_cuda_message_args *args) {
    return places_of(args, my_column() / args->run, my_column() % args->run);
}

EWI_INLINE int64_t row_of(int target, edge ends, int64_t destination) {
    return target == EW_SOURCE ? ends.source : target == EW_EDGE ? ends.id : destination;
}

EWI_INLINE vec read_operand(const void *array, int64_t place, bool spread) {
    return spread ? filled(load_one(array, place)) : load(array, place);
}

EWI_INLINE real combine(real left, real right) {
    return OP == EW_ADD   ? left + right
           : OP == EW_SUB ? left - right
           : OP == EW_DIV ? left / right
                          : left * right;
}

EWI_INLINE vec message_of(const ewi_cuda_message_args *args, places mine, edge ends,
                          int64_t destination) {
    if (IS(REDIRECTED)) ends.source = args->source_rows[ends.source];
    int64_t left = row_of(SETTING(LHS, 2), ends, destination) * args->lhs.stride + mine.lhs;
    int64_t right = row_of(SETTING(RHS, 2), ends, destination) * args->rhs.stride + mine.rhs;
    vec result = read_operand(args->lhs.data, left, IS(LHS_SPREAD));
    if (OP != EW_COPY_LHS) {
        vec other = read_operand(args->rhs.data, right, IS(RHS_SPREAD));
        EACH(at, VEC)
            result.at[at] = combine(result.at[at], other.at[at]);
    }
    if (IS(AVERAGED)) result = scaled(result, 1 / (real)args->degrees[ends.source]);
    if (IS(MASKED)) {
        ids winners = *(const ids *)(args->mask + left);
        EACH(at, VEC)
            result.at[at] = winners.at[at] == (uint32_t)ends.id ? result.at[at] : 0;
    }
    return result;
}

#endif
