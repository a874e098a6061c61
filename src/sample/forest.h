/* Renumbering for disjoint batches, in which each seed's tree has its own copy of a node. */
#ifndef EWI_FOREST_H
#define EWI_FOREST_H

#include "base/array.h"

/* For one node type. Starts zeroed, and is reused from batch to batch. */
typedef struct {
    ew_array nodes, trees; /* int64, for each of the batch's nodes; the caller may take them */
    ew_array earlier;      /* int32, for each: the one before it in its tree, or -1 */
    ew_array summaries;    /* for each tree: its newest node and its size */
    ew_array slots;
} ewi_forest;

/* Starts a batch with these nodes, which keep their places even if they repeat. */
ew_status ewi_forest_start(ewi_forest *forest, int64_t num_trees, const int64_t *seeds,
                           const int64_t *trees, int64_t count, ew_error *error);

/* Replaces each source by its batch index, appending those that their trees lack. Row i's are
 * sources[offsets[i]] up to sources[offsets[i + 1]], and belong to tree row_trees->data[first_row +
 * i]. `row_trees` may be this forest's own. */
ew_status ewi_forest_renumber(ewi_forest *forest, const ew_array *row_trees, int64_t first_row,
                              const int64_t *offsets, int64_t rows, int32_t *sources,
                              ew_error *error);

void ewi_forest_release(ewi_forest *forest);

#endif
