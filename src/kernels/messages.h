/* g-SpMM and g-SDDMM a tile at a time, from which the fused kernels are composed too. */
#ifndef EWI_MESSAGES_H
#define EWI_MESSAGES_H

#include "kernels/operands.h"

typedef struct {
    ewi_message_args args; /* of the first group */
    ewi_broadcast broadcast;
} ewi_messages;

/* Describes op(lhs, rhs), all but where it goes. Only the operands' types, shapes and addresses are
 * read. A copy has its one operand on both sides. */
ew_status ewi_messages_of(int op, const ew_array *lhs, ewi_list lhs_list, const ew_array *rhs,
                          ewi_list rhs_list, ewi_messages *messages, ew_error *error);

/* Checks the operands that g-SpMM's `op` reads, and describes its messages. */
ew_status ewi_spmm_messages(const ew_csc *csc, ew_op op, const ew_array *lhs, const ew_array *rhs,
                            ewi_messages *messages, ew_error *error);

/* The same for g-SDDMM. */
ew_status ewi_sddmm_messages(const ew_csc *csc, ew_op op, const ew_array *lhs, ew_target lhs_target,
                             const ew_array *rhs, ew_target rhs_target, ewi_messages *messages,
                             ew_error *error);

ew_status ewi_check_reduction(ew_reduction reduction, ew_error *error);

static inline unsigned ewi_lists_of(const ewi_message_args *args) {
    return 1U << args->lhs.list | 1U << args->rhs.list |
           (args->extra.data ? 1U << args->extra.list : 0);
}

/* Writes each edge's message. */
void ewi_sddmm_tile(const ewi_messages *messages, const ewi_tile *tile);

/* Reduces each row's messages. Hubs need ewi_spmm_add_partials before, and a merge after. */
void ewi_spmm_tile(const ewi_messages *messages, const ewi_tile *tile);
void ewi_spmm_merge(const ewi_messages *messages, ewi_hub hub);
ew_status ewi_spmm_add_partials(const ewi_plan *plan, ewi_messages *messages, ew_array *memory,
                                ew_error *error);

/* All of that, for a whole graph. */
ew_status ewi_spmm_run(const ewi_plan *plan, ewi_messages *messages, const int64_t *source_rows,
                       ew_error *error);

#endif
