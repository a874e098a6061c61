/* Many graphs as one: their disjoint union, with two graph columns that say how to take it apart.
 * A dataset and a batch of its graphs are both such a set, and ew_store_save writes either.
 *
 * EW_SET_BOUNDS is int64, with a row for each node type, then each relation, then each graph
 * column. Graph i has the nodes, edges or entries from row[i] up to row[i + 1].
 * EW_SET_SCALARS is a bool for each graph column: whether each graph has one value with no axis.
 * Both follow the graph columns that they describe.
 *
 * Columns are joined along their first axis, but for graph columns of kind EW_NODE_INDEX, which
 * like an edge list are joined along their last. Node indices follow their nodes. */
#ifndef EDGEWISE_SETS_H
#define EDGEWISE_SETS_H

#include "edgewise/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

#define EW_SET_BOUNDS "set.bounds"
#define EW_SET_SCALARS "set.scalars"

/* Makes the set of `count` items, at least one. An item is a graph or a set, whose graphs are then
 * taken in order. All have the same types and columns in the same order. Id dictionaries are not
 * carried over. With a `folder`, which may be NULL, the result lies in unnamed files there instead
 * of in memory. O(size), with no sort. EW_INVALID names the graph and the column that differ, and
 * EW_OUT_OF_RANGE a node index that lies outside its graph; they count graphs from `first`. */
EW_CHECKED ew_status ew_set_join(const ew_graph *items, int64_t count, int64_t first,
                                 const char *folder, ew_graph *set, ew_error *error);

/* Makes the set of the graphs at `indices`, an int64 vector that may be empty or hold repeats. In
 * time proportional to the result, once the checksums are verified. `folder` is as above. */
EW_CHECKED ew_status ew_set_select(const ew_graph *set, const ew_array *indices, const char *folder,
                                   ew_graph *selected, ew_error *error);

/* The number of graphs, after a check of shapes that reads none of the graphs. */
EW_CHECKED ew_status ew_set_count(const ew_graph *set, int64_t *count, ew_error *error);

/* For one row of the bounds, the int64 number of the graph that each position is in. */
EW_CHECKED ew_status ew_set_membership(const ew_array *bounds, ew_array *graphs, ew_error *error);

/* A sampler whose seeds are indices of graphs, and whose batch is what ew_set_select makes of them.
 * Unlike other samplers' batches, it has the columns and no `origin`. Its node types have `trees`.
 */
EW_CHECKED ew_status ew_set_sampler_create(const ew_graph *set, ew_sampler **sampler,
                                           ew_error *error);

#ifdef __cplusplus
}
#endif
#endif
