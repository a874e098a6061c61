/* The first step of a hop: choosing edges for a frontier of nodes, in the whole graph's indices. */
#ifndef EWI_PICK_H
#define EWI_PICK_H

#include "sample/hidden.h"

typedef struct {
    const int64_t *frontier;
    int64_t count;
    int64_t fanout;
    bool replace, takes_first, takes_last;
    bool nodes_repeat; /* then a node's draws depend on its position too */
    uint64_t key;
    const int64_t *trees, *deadlines; /* optional: each node's tree, and each tree's latest time */
    ewi_hiding hiding;
    /* In a shard: each node's row there, and its stream in place of the key. */
    const int64_t *rows;
    const uint64_t *streams;
} ewi_pick_request;

EWI_INLINE uint64_t ewi_stream_of(const ewi_pick_request *request, int64_t at) {
    if (request->streams) return request->streams[at];
    return ewi_subkey(request->key, (uint64_t)request->frontier[at] |
                                        (request->nodes_repeat ? (uint64_t)at << 32 : 0));
}

EWI_INLINE int64_t ewi_deadline_of(const ewi_pick_request *request, int64_t at) {
    return request->deadlines[request->trees ? request->trees[at] : at];
}

/* A CSC that grows by one row for each frontier node. */
typedef struct {
    ew_array offsets;   /* int64 */
    ew_array sources;   /* int32 */
    ew_array positions; /* int64: where each edge lies in the whole graph's CSC */
} ewi_picked;

/* Memory that one thread reuses from call to call. Starts zeroed. */
typedef struct {
    ew_array spans, taken;
} ewi_pick_scratch;

ew_status ewi_picked_create(ewi_picked *picked, ew_error *error);
void ewi_picked_release(ewi_picked *picked);
void ewi_pick_scratch_release(ewi_pick_scratch *scratch);

/* Appends each frontier node's edges. The order may be a plain adjacency with no arrays. */
ew_status ewi_pick(const ew_edge_order *order, const ewi_pick_request *request,
                   ewi_pick_scratch *scratch, ewi_picked *picked, ew_error *error);

#endif
