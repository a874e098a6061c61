/* Moving the rows of spilled arrays about, with long reads and writes only. */
#ifndef EWI_DEAL_H
#define EWI_DEAL_H

#include "base/spill.h"

/* Appends each row of the pieces to its bucket in the matching one of `wholes`, keeping their
 * order. `buckets` is an int32 vector in which -1 leaves a row out, and is overwritten. `cursors`,
 * int64, has the next row of each bucket. */
ew_status ewi_deal_rows(const ew_array *buckets, const ew_array *cursors, int columns,
                        const ew_array *pieces, const ew_array *wholes, ew_error *error);

/* A vector of first, first + 1 and so on, which replaces what `numbers` held. */
ew_status ewi_count_from(int64_t first, int64_t count, ew_dtype dtype, ew_array *numbers,
                         ew_error *error);

/* to[places[i]] = values[i], or i if `values` is NULL. The places are distinct or -1, and every
 * byte of a row that none names is -1. */
ew_status ewi_scatter_rows(const ew_spill *spill, const ew_array *values, const ew_array *places,
                           const ew_array *to, ew_error *error);

/* to[i] = values[places[i]]. The places are distinct if `values` is spilled. */
ew_status ewi_gather_rows(const ew_spill *spill, const ew_array *values, const ew_array *places,
                          const ew_array *to, ew_error *error);

#endif
