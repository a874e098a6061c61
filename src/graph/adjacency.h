#ifndef EWI_ADJACENCY_H
#define EWI_ADJACENCY_H

#include "base/array.h"
#include "edgewise/graph.h"

#include <stdatomic.h>

enum { EWI_CALLS_FOR_A_GRAPH = 1, EWI_CALLS_FOR_A_BATCH = 16 };

/* Caches are filled by compare-and-swap, never under a lock that a fork could leave held. */
struct ew_adjacency {
    ew_csc csc;
    atomic_long references;
    atomic_bool structure_checked, edge_ids_checked;
    _Atomic(ew_adjacency *) reversed, looped, without_ids, by_source, hubs;
    _Atomic(ew_array *) edge_list; /* int32, as ew_adjacency_to_coo gives it */
    /* The kernels' plans, which visit rows by number and by community. */
    _Atomic(ew_array *) plain_plan, clustered_plan;
    /* The large kernel calls still to come before clustering is likely to repay its cost. */
    atomic_int calls_before_clustering;
};

void ewi_adjacency_release_at(ew_adjacency **adjacency);

/* Moves the array into an empty cache; if another thread was first, releases it. */
ew_status ewi_cache_array(_Atomic(ew_array *) *cache, ew_array *array, ew_error *error);

void ewi_csc_release(ew_csc *csc);

/* ew_adjacency_from_csc for arrays that the library has made, which need no check. */
ew_status ewi_adjacency_from_valid_csc(const ew_csc *csc, ew_adjacency **adjacency,
                                       ew_error *error);

/* Cached and borrowed, like the reversed one: the edges without their loops, then one loop for each
 * node that is both a source and a destination. Edge ids are positions. */
ew_status ewi_adjacency_looped(ew_adjacency *adjacency, ew_adjacency **looped, ew_error *error);

/* Likewise: the same CSC with positions for edge ids, which keeps a row's edge values together. */
ew_status ewi_adjacency_without_ids(ew_adjacency *adjacency, ew_adjacency **twin, ew_error *error);

/* Hands a derived adjacency over to its parent's cache; if another thread was first, releases it.
 */
void ewi_cache_adjacency(const ew_adjacency *parent, _Atomic(ew_adjacency *) *cache,
                         ew_adjacency *derived);

ew_status ewi_check_node_counts(int64_t num_src, int64_t num_dst, ew_error *error);

static inline int64_t ewi_edge_at(const ew_csc *csc, int64_t position) {
    const ew_array *ids = &csc->edge_ids;
    return ids->data ? ewi_index_at(ids->data, ids->dtype == EW_INT64, position) : position;
}

/* The last row whose offset is at most `position`: for an edge's position, the row it is in. */
int64_t ewi_row_at(const ew_csc *csc, int64_t position);

#endif
