#include "edgewise/batch.h"

#include "base/array.h"

#include <string.h>

/* Takes a seed's costs from what is left, and says whether they were still there to take. */
static bool spend(int64_t *left, const int64_t *costs, int64_t kinds) {
    bool fits = true;
    for (int64_t kind = 0; kind < kinds; kind++)
        fits &= !__builtin_sub_overflow(left[kind], costs[kind], &left[kind]) && left[kind] >= 0;
    return fits;
}

ew_status ew_epoch_cut(const ew_array *order, const ew_array *costs, const ew_array *limits,
                       ew_array *cuts, ew_error *error) {
    *cuts = (ew_array){0};
    int64_t kinds = limits->shape[0], count = order->shape[0], made = 0;
    if (!ewi_is_vector(limits, EW_INT64) || kinds < 1 || costs->dtype != EW_INT64 ||
        costs->ndim != 2 || costs->shape[1] != kinds)
        return EWI_FAIL(error, EW_INVALID, "expected int64 limits, and a column of costs for each");
    EWI_TRY(ewi_check_numbers(order, costs->shape[0], "seed", error));
    EWI_TRY(ew_array_check(costs, error));
    EWI_TRY(ew_array_check(limits, error));
    EWI_SCOPED_ARRAY(left);
    EWI_TRY(ewi_vector_create(EW_INT64, kinds, &left, error));
    EWI_TRY(ewi_vector_create(EW_INT64, count + 1, cuts, error));
    int64_t *starts = cuts->data;
    for (int64_t at = 0; at < count; at++) {
        const int64_t *cost = (const int64_t *)costs->data + ((int64_t *)order->data)[at] * kinds;
        if (at && spend(left.data, cost, kinds)) continue;
        starts[made++] = at;
        memcpy(left.data, limits->data, ew_array_bytes(limits));
        spend(left.data, cost, kinds);
    }
    starts[made] = count;
    cuts->shape[0] = made + 1;
    return EW_OK;
}
