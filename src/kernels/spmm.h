#ifndef EWI_SPMM_H
#define EWI_SPMM_H

#include "kernels/operands.h"

/* Runs checked arguments, whose partials it provides, for each group of a broadcast. */
ew_status ewi_spmm_run(const ewi_plan *plan, const ewi_spmm_args *args,
                       const ewi_broadcast *broadcast, const int64_t *source_rows, ew_error *error);

#endif
