/* How a kernel's work is cut up: rows into tiles of bounded size, and hubs into pieces.
 * The cuts within a row depend on its degree alone, so no order or thread count changes a sum. */
#ifndef EWI_PLAN_H
#define EWI_PLAN_H

#include "graph/adjacency.h"

enum {
    EWI_TILE_ROWS = 256,
    EWI_TILE_EDGES = 2048,             /* a row with more is a hub */
    EWI_CACHED_TABLE_BYTES = 16 << 20, /* below this, the order of reading a table hardly matters */
};

/* Consecutive rows of the order, or one piece of a hub. */
typedef struct {
    int32_t first, count; /* in the order; a piece has count 0 */
    int32_t piece;        /* its number within its hub */
    int32_t partial;      /* its number among all pieces */
} ewi_task;

typedef struct {
    const ew_csc *csc;
    const int32_t *order; /* NULL: by number */
    const ewi_task *tasks;
    int64_t num_tasks, num_partials, largest_degree;
} ewi_plan;

/* Checks the adjacency and gives its cached plan, which lives as long as it does. A kernel that
 * will read `row_bytes` of a table for each edge may get an order that keeps those in cache. */
ew_status ewi_plan_for(ew_adjacency *adjacency, bool edge_ids, int64_t row_bytes, ewi_plan *plan,
                       ew_error *error);

/* An int32 order of a square CSC's rows in which those that share neighbours are close. */
ew_status ewi_cluster_rows(const ew_csc *csc, int32_t *order, ew_error *error);

#endif
