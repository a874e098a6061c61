/* The asking side of edgewise/remote.h. */
#ifndef EWI_REMOTE_H
#define EWI_REMOTE_H

#include "sample/pick.h"

/* Requests that go out together. */
typedef struct {
    ew_pick_request *requests;
    ew_picks *answers;
    int32_t count;
} ewi_exchange;

ew_status ewi_exchange_create(int32_t count, ewi_exchange *exchange, ew_error *error);
void ewi_exchange_release(ewi_exchange *exchange);

/* Appends the frontier of a local request to a remote one, and gives it the same rules. */
ew_status ewi_extend_request(const ewi_pick_request *local, ew_pick_request *request,
                             ew_error *error);

ew_status ewi_exchange_send(const ew_remote_edges *remote, const ewi_exchange *exchange,
                            ew_error *error);

/* Checks an answer and appends it as ewi_pick would, with edge ids for positions. */
ew_status ewi_take_answer(const ewi_exchange *exchange, int32_t number, int64_t num_neighbors,
                          ewi_picked *picked, ew_error *error);

/* The checked answer of `find`. */
ew_status ewi_find_remotely(const ew_remote_edges *remote, int32_t relation, const int64_t *src,
                            const int64_t *dst, int64_t count, ew_array *edge_ids, ew_error *error);

#endif
