/* What a CPU kernel sees of a graph: a few rows, with their edges as flat lists of row numbers.
 * Index widths, row order, hubs and threads all end here. */
#ifndef EWI_TILE_H
#define EWI_TILE_H

#include "kernels/plan.h"

/* How far past its last edge a list can be read, for prefetching. */
enum { EWI_LIST_PADDING = 64 };

/* The first three match ew_target. The local list counts from 0, for arrays as long as a tile. */
typedef enum {
    EWI_SOURCE_LIST,
    EWI_EDGE_LIST,
    EWI_TARGET_LIST,
    EWI_LOCAL_LIST,
    EWI_LISTS
} ewi_list;

typedef struct {
    int count, edges;
    int thread;         /* below the walk's most_threads */
    int64_t partial;    /* for a piece of a hub, its number among all pieces; otherwise -1 */
    int64_t first_rank; /* of a piece's first edge within its row */
    int64_t rows[EWI_TILE_ROWS];
    int32_t offsets[EWI_TILE_ROWS + 1];
    int64_t lists[EWI_LISTS][EWI_TILE_EDGES + EWI_LIST_PADDING];
} ewi_tile;

/* Fills the tile, with the lists whose bits are set in `lists`. */
void ewi_tile_stage(const ewi_plan *plan, ewi_task task, unsigned lists, ewi_tile *tile);

/* Replaces each source u by source_rows[u]. */
void ewi_tile_redirect(ewi_tile *tile, const int64_t *source_rows);

typedef struct {
    int64_t row, degree;
    int64_t first_partial, pieces;
} ewi_hub;

typedef struct {
    unsigned lists;
    const int64_t *source_rows; /* optional */
    int64_t width;              /* roughly, the elements handled for each edge */
    void (*visit)(void *context, const ewi_tile *tile);
    void (*merge)(void *context, ewi_hub hub); /* optional; runs after all the visits */
    void *context;
    bool hubs_only;
    int most_threads; /* 0: any */
} ewi_walk;

/* Visits every tile, on as many threads as the work is worth. */
void ewi_walk_tiles(const ewi_plan *plan, const ewi_walk *walk);

/* The same over a 2 x edges list of int32, in its order, with tiles that have no rows. */
void ewi_walk_edges(const ew_array *edge_list, const ewi_walk *walk);

#endif
