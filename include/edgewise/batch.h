/* Gathering columns for batches, and loading batches ahead of their consumer. */
#ifndef EDGEWISE_BATCH_H
#define EDGEWISE_BATCH_H

#include "edgewise/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Makes the array whose row i is row rows[i] of `table`; `rows` is an int64 vector. On all threads.
 * EW_OUT_OF_RANGE names a row that the table does not have. Of a large table in a store, only those
 * rows' pages are read and checked, many at a time. */
EW_CHECKED ew_status ew_gather(const ew_array *table, const ew_array *rows, ew_array *gathered,
                               ew_error *error);

/* The same, but every element of a row that the table does not have is `missing`, which is one
 * element of the table's type. */
EW_CHECKED ew_status ew_gather_or(const ew_array *table, const ew_array *rows,
                                  const ew_array *missing, ew_array *gathered, ew_error *error);

/* Turns a row of any type into float32 features: some stretches of its elements, side by side, each
 * element as (value - center) / scale. */
typedef struct {
    ew_array stretches;     /* int64: a row for each, with its start and its stop */
    ew_array center, scale; /* float32: one for each feature */
} ew_scaling;

/* ew_gather, with each row turned into features on the way. */
EW_CHECKED ew_status ew_gather_scaled(const ew_array *table, const ew_array *rows,
                                      const ew_scaling *scaling, ew_array *gathered,
                                      ew_error *error);

/* Reads and checks what ew_gather would, for a caller that then reads those rows in place. A row
 * that the table does not have is passed over. */
EW_CHECKED ew_status ew_fetch_rows(const ew_array *table, const ew_array *rows, ew_error *error);

/* The int64 ids of the edges at `positions` of a CSC, such as a batch relation's `origin` in its
 * `drawn_from`. With no adjacency, the positions are the ids. */
EW_CHECKED ew_status ew_gather_edge_ids(ew_adjacency *adjacency, const ew_array *positions,
                                        ew_array *edge_ids, ew_error *error);

/* What a loader can add to a batch. Each arrives as a column of the batch. */
typedef enum {
    EW_FIELD_NODE_COLUMN, /* the batch's rows of `column`, under its name */
    EW_FIELD_EDGE_COLUMN, /* likewise; implies EW_FIELD_EDGE_IDS */
    EW_FIELD_EDGE_IDS,    /* edge column "e_id": each edge's id in the whole graph */
    EW_FIELD_EDGE_INDEX,  /* graph column named by `column.name`: the 2 x edges list, int64 */
} ew_field_kind;

typedef struct {
    ew_field_kind kind;
    int32_t owner; /* the node type or the relation */
    ew_column column;
    ew_scaling scaling; /* optional, for a column of numbers */
} ew_field;

typedef struct {
    ew_array seeds; /* as the sampler takes them; they must not change while the epoch lasts */
    int64_t batch_size;
    bool shuffle, drop_last;
    uint64_t seed;
    int64_t epoch;
    int64_t first_batch; /* to resume in mid-epoch */
    const ew_field *fields;
    int32_t num_fields;
    ew_array cuts;   /* from ew_epoch_cut, in place of `batch_size`; or absent */
    int32_t threads; /* the most to start; 0 for ew_get_num_threads() */
    /* To share the epoch among processes: this one takes batch first_batch + rank, and every
     * `world_size`-th after it. All take equally many, so the last may have no seeds. 0 is as 1. */
    int32_t rank, world_size;
} ew_epoch_options;

/* The int64 positions of `count` seeds in the order in which that epoch takes them. */
EW_CHECKED ew_status ew_epoch_order(int64_t count, bool shuffle, uint64_t seed, int64_t epoch,
                                    ew_array *order, ew_error *error);

/* Cuts such an order into batches that are as long as the int64 `limits` allow. `costs` has a row
 * for each seed and a column for each limit, and a seed that exceeds one is a batch by itself.
 * Batch i has the places from cuts[i] up to cuts[i + 1]. With `drop_last`, an epoch leaves out the
 * last of them. O(costs). */
EW_CHECKED ew_status ew_epoch_cut(const ew_array *order, const ew_array *costs,
                                  const ew_array *limits, ew_array *cuts, ew_error *error);

/* One pass over the seeds, whose batches threads prepare a few ahead. One thread consumes them. */
typedef struct ew_epoch ew_epoch;

/* Checks the options and starts its threads. The epoch retains what it needs. Its
 * batches depend on neither the threads nor `first_batch`. */
EW_CHECKED ew_status ew_epoch_start(ew_sampler *sampler, const ew_epoch_options *options,
                                    ew_epoch **epoch, ew_error *error);

/* The batches in the whole epoch, those before `first_batch` and other ranks' included. */
EW_API int64_t ew_epoch_length(const ew_epoch *epoch);

/* Adds a field to the batches that have not been started yet. */
EW_CHECKED ew_status ew_epoch_add_field(ew_epoch *epoch, const ew_field *field, ew_error *error);

/* Waits at most that long, and says whether ew_epoch_next would now return at once. */
EW_API bool ew_epoch_wait(ew_epoch *epoch, int milliseconds);

/* Waits for the next batch, as ew_sampler_sample describes it. Its graph column "input_id", unless
 * the sampler made one, has each seed's position in `seeds`. EW_OUT_OF_RANGE after the last batch.
 * In a forked child, which has none of the threads, it is EW_INVALID: start again with
 * `first_batch`. */
EW_CHECKED ew_status ew_epoch_next(ew_epoch *epoch, ew_graph *batch, ew_error *error);

/* Stops the threads at any point and frees the epoch. Batches already taken stay valid. */
EW_API void ew_epoch_release(ew_epoch *epoch);

#ifdef __cplusplus
}
#endif
#endif
