/* Drawing by weight from an ew_edge_order (edgewise/order.h; in Python, edgewise/orders.py).
 * graph/order.h also says whether an edge exists. */
#ifndef EWI_WEIGHTS_H
#define EWI_WEIGHTS_H

#include "base/random.h"
#include "graph/order.h"

/* The rank of one of the first `degree` edges of a row, of which there must be some. `sums` is the
 * order's `cumulative` from the row's start. */
EWI_INLINE int64_t ewi_draw_weighted(const double *sums, int64_t degree, uint64_t *stream) {
    return ewi_sums_up_to(sums, degree - 1, ewi_random_fraction(stream) * sums[degree - 1]);
}

EWI_INLINE double ewi_weight_at(const double *sums, int64_t rank) {
    return sums[rank] - (rank ? sums[rank - 1] : 0);
}

#endif
