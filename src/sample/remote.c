#include "sample/remote.h"

#include "graph/order.h"

#include <stdlib.h>
#include <string.h>

void ew_picks_release(ew_picks *picks) {
    if (!picks) return;
    ew_array_release(&picks->counts);
    ew_array_release(&picks->neighbors);
    ew_array_release(&picks->edge_ids);
}

static bool is_list(const ew_array *values, int64_t count) {
    return ewi_is_vector(values, EW_INT64) && values->shape[0] == count;
}

static ew_status check_request(const ew_edge_order *order, const ew_array *rows,
                               const ew_pick_request *request, ew_error *error) {
    EWI_TRY(ewi_check_numbers(rows, order->adjacency->csc.num_dst, "row", error));
    EWI_TRY(ewi_check_numbers(&request->nodes, EW_MAX_NODES, "node", error));
    int64_t count = rows->shape[0];
    if (!is_list(&request->nodes, count) || !is_list(&request->streams, count) ||
        (ewi_present(&request->deadlines) && !is_list(&request->deadlines, count)))
        return EWI_FAIL(error, EW_INVALID,
                        "a request has a node, stream and deadline for each row");
    if (request->fanout < -1 || request->fanout > INT32_MAX)
        return EWI_FAIL(error, EW_INVALID, "there is no fan-out %" PRId64, request->fanout);
    if (request->hides) {
        ew_array ends = request->pairs;
        if (ends.ndim != 2 || ends.shape[0] != 2)
            return EWI_FAIL(error, EW_INVALID, "hidden pairs are two rows of nodes");
        ends.ndim = 1, ends.shape[0] = 2 * ends.shape[1];
        EWI_TRY(ewi_check_numbers(&ends, EW_MAX_NODES, "node", error));
    }
    return ew_adjacency_check(order->adjacency, true, error);
}

ew_status ew_pick(const ew_edge_order *order, const ew_array *rows, const ew_pick_request *request,
                  ew_picks *picks, ew_error *error) {
    *picks = (ew_picks){0};
    EWI_TRY(check_request(order, rows, request, error));
    EWI_SCOPED(ewi_pairs_release) ewi_pairs pairs = {0};
    if (request->hides)
        EWI_TRY(ewi_pairs_fill(&pairs, request->pairs.data, request->pairs.shape[1], error));
    ewi_pick_request local = {.frontier = request->nodes.data,
                              .count = rows->shape[0],
                              .fanout = request->fanout,
                              .replace = request->replace,
                              .takes_first = request->takes_first,
                              .takes_last = request->takes_last,
                              .deadlines = request->deadlines.data,
                              .hiding = {&pairs, request->hides},
                              .rows = rows->data,
                              .streams = request->streams.data};
    EWI_SCOPED(ewi_pick_scratch_release) ewi_pick_scratch scratch = {0};
    EWI_SCOPED(ewi_picked_release) ewi_picked picked = {0};
    EWI_TRY(ewi_picked_create(&picked, error));
    EWI_TRY(ewi_pick(order, &local, &scratch, &picked, error));
    int64_t *counts = picked.offsets.data, *ids = picked.positions.data;
    for (int64_t at = 0; at < local.count; at++)
        counts[at] = counts[at + 1] - counts[at];
    picked.offsets.shape[0] = local.count;
    for (int64_t at = 0; at < picked.positions.shape[0]; at++)
        ids[at] = ewi_edge_at(&order->adjacency->csc, ids[at]);
    *picks = (ew_picks){ewi_move(&picked.offsets), ewi_move(&picked.sources),
                        ewi_move(&picked.positions)};
    return EW_OK;
}

ew_status ewi_exchange_create(int32_t count, ewi_exchange *exchange, ew_error *error) {
    exchange->requests = ewi_calloc((size_t)count, sizeof *exchange->requests, error);
    exchange->answers = ewi_calloc((size_t)count, sizeof *exchange->answers, error);
    if (!exchange->requests || !exchange->answers) return EW_NO_MEMORY;
    exchange->count = count;
    for (int32_t at = 0; at < count; at++) {
        exchange->requests[at].relation = at;
        EWI_TRY(ewi_vector_create(EW_INT64, 0, &exchange->requests[at].nodes, error));
        EWI_TRY(ewi_vector_create(EW_INT64, 0, &exchange->requests[at].streams, error));
    }
    return EW_OK;
}

void ewi_exchange_release(ewi_exchange *exchange) {
    for (int32_t at = 0; at < exchange->count; at++) {
        ew_pick_request *request = &exchange->requests[at];
        ew_array_release(&request->nodes);
        ew_array_release(&request->streams);
        ew_array_release(&request->deadlines);
        ew_array_release(&request->pairs);
        ew_picks_release(&exchange->answers[at]);
    }
    free(exchange->requests);
    free(exchange->answers);
}

ew_status ewi_extend_request(const ewi_pick_request *local, ew_pick_request *request,
                             ew_error *error) {
    int64_t first = request->nodes.shape[0], end = first + local->count;
    request->fanout = local->fanout, request->replace = local->replace;
    request->takes_first = local->takes_first, request->takes_last = local->takes_last;
    EWI_TRY(ewi_array_resize(&request->nodes, end, error));
    EWI_TRY(ewi_array_resize(&request->streams, end, error));
    if (local->deadlines) {
        if (!ewi_present(&request->deadlines))
            EWI_TRY(ewi_vector_create(EW_INT64, 0, &request->deadlines, error));
        EWI_TRY(ewi_array_resize(&request->deadlines, end, error));
    }
    for (int64_t at = 0; at < local->count; at++) {
        ((int64_t *)request->nodes.data)[first + at] = local->frontier[at];
        ((uint64_t *)request->streams.data)[first + at] = ewi_stream_of(local, at);
        if (local->deadlines)
            ((int64_t *)request->deadlines.data)[first + at] = ewi_deadline_of(local, at);
    }
    request->hides = local->hiding.flags;
    if (request->hides && !ewi_present(&request->pairs))
        request->pairs = ew_array_retain(&local->hiding.pairs->list);
    return EW_OK;
}

ew_status ewi_exchange_send(const ew_remote_edges *remote, const ewi_exchange *exchange,
                            ew_error *error) {
    return remote->pick(remote->context, exchange->requests, exchange->count, exchange->answers,
                        error);
}

ew_status ewi_take_answer(const ewi_exchange *exchange, int32_t number, int64_t num_neighbors,
                          ewi_picked *picked, ew_error *error) {
    const ew_pick_request *request = &exchange->requests[number];
    const ew_picks *answer = &exchange->answers[number];
    int64_t nodes = request->nodes.shape[0], edges = answer->neighbors.shape[0];
    int64_t rows_before = picked->offsets.shape[0] - 1, before = picked->sources.shape[0];
    bool fits = is_list(&answer->counts, nodes) && is_list(&answer->edge_ids, edges) &&
                ewi_is_vector(&answer->neighbors, EW_INT32) &&
                ewi_first_outside(&answer->neighbors, 0, num_neighbors) < 0 &&
                ewi_first_outside(&answer->counts, 0,
                                  1 + (request->fanout < 0 ? edges : request->fanout)) < 0;
    EWI_TRY(ewi_array_resize(&picked->offsets, rows_before + nodes + 1, error));
    int64_t *ends = (int64_t *)picked->offsets.data + rows_before;
    for (int64_t at = 0; fits && at < nodes; at++)
        ends[at + 1] = ends[at] + ((const int64_t *)answer->counts.data)[at];
    if (!fits || ends[nodes] != before + edges)
        return EWI_FAIL(error, EW_INVALID, "the answer for relation %d does not fit its request",
                        request->relation);
    EWI_TRY(ewi_array_resize(&picked->sources, before + edges, error));
    EWI_TRY(ewi_array_resize(&picked->positions, before + edges, error));
    if (!edges) return EW_OK;
    memcpy((int32_t *)picked->sources.data + before, answer->neighbors.data,
           ew_array_bytes(&answer->neighbors));
    memcpy((int64_t *)picked->positions.data + before, answer->edge_ids.data,
           ew_array_bytes(&answer->edge_ids));
    return EW_OK;
}

ew_status ewi_find_remotely(const ew_remote_edges *remote, int32_t relation, const int64_t *src,
                            const int64_t *dst, int64_t count, ew_array *edge_ids,
                            ew_error *error) {
    if (!count) return ewi_vector_create(EW_INT64, 0, edge_ids, error);
    EWI_SCOPED_ARRAY(pairs);
    EWI_TRY(ew_array_create(EW_INT64, 2, (int64_t[]){2, count}, &pairs, error));
    memcpy(pairs.data, src, (size_t)count * sizeof *src);
    memcpy((int64_t *)pairs.data + count, dst, (size_t)count * sizeof *dst);
    EWI_TRY(remote->find(remote->context, relation, &pairs, edge_ids, error));
    if (is_list(edge_ids, count)) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "expected an int64 edge id for each of %" PRId64 " pairs",
                    count);
}
