#include "graph/order.h"

#include "base/parallel.h"
#include "base/sort.h"

#include <math.h>
#include <string.h>

enum { ROW_GRAIN = 512, EDGES_AHEAD = 32 };

typedef struct {
    const ew_csc *csc;
    const ew_edge_keys *keys; /* with none, rows are sorted by source */
    ew_csc sorted;
    ew_edge_order *order;
    atomic_bool out_of_memory;
} sorting;

EWI_INLINE double weight_of(const ew_array *weights, int64_t edge) {
    return weights->dtype == EW_FLOAT64 ? ((const double *)weights->data)[edge]
                                        : ((const float *)weights->data)[edge];
}

static bool has_times(const ew_edge_keys *keys) {
    return ewi_present(&keys->edge_times) || ewi_present(&keys->source_times);
}

EWI_INLINE bool is_kept(const sorting *job, int64_t position) {
    return !job->keys->weights.data ||
           weight_of(&job->keys->weights, ewi_edge_at(job->csc, position)) > 0;
}

EWI_INLINE int64_t key_at(const sorting *job, int64_t position) {
    const int64_t *of_edges = job->keys->edge_times.data,
                  *of_sources = job->keys->source_times.data;
    int64_t edge = ewi_edge_at(job->csc, position), key;
    int32_t source = ((const int32_t *)job->csc->indices.data)[position];
    if (of_edges || of_sources)
        return ewi_max(of_edges ? of_edges[edge] : INT64_MIN,
                       of_sources ? of_sources[source] : INT64_MIN);
    if (!job->keys->weights.data) return source;
    double weight = weight_of(&job->keys->weights, edge);
    memcpy(&key, &weight, sizeof key); /* positive numbers sort as their bits do */
    return key;
}

static void prefetch_keys(const sorting *job, int64_t position) {
    const ew_array *by_edge[] = {&job->keys->weights, &job->keys->edge_times};
    int64_t edge = ewi_edge_at(job->csc, ewi_min(position, job->csc->num_edges - 1));
    for (int at = 0; at < 2; at++)
        if (by_edge[at]->data)
            __builtin_prefetch((const char *)by_edge[at]->data +
                               edge * (by_edge[at]->dtype == EW_FLOAT32 ? 4 : 8));
}

/* Weights are taken over the row's largest, so that no sum overflows. */
static void accumulate(const sorting *job, int64_t start, int64_t end) {
    double *sums = job->order->cumulative.data, largest = 0, sum = 0;
    for (int64_t at = start; at < end; at++) {
        sums[at] = weight_of(&job->keys->weights, ewi_edge_at(&job->sorted, at));
        largest = sums[at] > largest ? sums[at] : largest;
    }
    for (int64_t at = start; at < end; at++)
        sums[at] = sum += sums[at] / largest;
}

static void sort_row(const sorting *job, int64_t row, ewi_keyed *items) {
    const int64_t *offsets = job->csc->offsets.data;
    int64_t start = ((const int64_t *)job->sorted.offsets.data)[row], count = 0;
    for (int64_t at = offsets[row]; at < offsets[row + 1]; at++) {
        prefetch_keys(job, at + EDGES_AHEAD);
        if (is_kept(job, at)) items[count++] = (ewi_keyed){key_at(job, at), at};
    }
    items = ewi_sort_keyed(items, items + count, count);
    const ew_array *ids = &job->sorted.edge_ids;
    int64_t *times = job->order->times.data;
    for (int64_t at = 0; at < count; at++) {
        ((int32_t *)job->sorted.indices.data)[start + at] =
            ((const int32_t *)job->csc->indices.data)[items[at].value];
        ewi_set_index(ids->data, ids->dtype == EW_INT64, start + at,
                      ewi_edge_at(job->csc, items[at].value));
        if (times) times[start + at] = items[at].key;
    }
    if (job->keys->weights.data) accumulate(job, start, start + count);
}

static void sort_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    sorting *job = context;
    const int64_t *offsets = job->csc->offsets.data;
    int64_t longest = 0;
    for (int64_t row = begin; row < end; row++)
        longest = ewi_max(longest, offsets[row + 1] - offsets[row]);
    EWI_SCOPED_ARRAY(items);
    if (ewi_vector_create(EW_UINT8, 2 * longest * (int64_t)sizeof(ewi_keyed), &items, NULL) !=
        EW_OK) {
        job->out_of_memory = true;
        return;
    }
    for (int64_t row = begin; row < end; row++)
        sort_row(job, row, items.data);
}

static ew_status check_keys(const ew_array *keys, const char *name, bool of_right_type,
                            int64_t rows, ew_error *error) {
    if (!ewi_present(keys)) return EW_OK;
    if (!of_right_type || keys->ndim != 1 || keys->shape[0] != rows)
        return EWI_FAIL(error, EW_INVALID, "expected a vector of %" PRId64 " %s", rows, name);
    return ew_array_check(keys, error);
}

static ew_status count_zero_weights(const ew_array *weights, int64_t *zeros, ew_error *error) {
    *zeros = 0;
    for (int64_t edge = 0; edge < weights->shape[0]; edge++) {
        double weight = weight_of(weights, edge);
        if (!isfinite(weight) || weight < 0)
            return EWI_FAIL(error, EW_INVALID,
                            "edge %" PRId64
                            " has the weight %g, but weights must be finite and not negative",
                            edge, weight);
        *zeros += weight == 0;
    }
    return EW_OK;
}

static ew_status find_offsets(sorting *job, ew_error *error) {
    const ew_csc *csc = job->csc;
    if (job->sorted.num_edges == csc->num_edges) {
        job->sorted.offsets = ew_array_retain(&csc->offsets);
        return EW_OK;
    }
    EWI_TRY(ewi_vector_create(EW_INT64, csc->num_dst + 1, &job->sorted.offsets, error));
    const int64_t *offsets = csc->offsets.data;
    for (int64_t row = 0, at = 0, kept = 0; row <= csc->num_dst; row++) {
        for (; at < offsets[row]; at++)
            kept += is_kept(job, at);
        ((int64_t *)job->sorted.offsets.data)[row] = kept;
    }
    return EW_OK;
}

static ew_status sort_edges(sorting *job, ew_error *error) {
    const ew_csc *csc = job->csc;
    const ew_edge_keys *keys = job->keys;
    bool are_floats = keys->weights.dtype == EW_FLOAT32 || keys->weights.dtype == EW_FLOAT64;
    int64_t zeros;
    EWI_TRY(check_keys(&keys->weights, "float32 or float64 weights", are_floats, csc->num_edges,
                       error));
    EWI_TRY(check_keys(&keys->edge_times, "int64 edge times", keys->edge_times.dtype == EW_INT64,
                       csc->num_edges, error));
    EWI_TRY(check_keys(&keys->source_times, "int64 node times",
                       keys->source_times.dtype == EW_INT64, csc->num_src, error));
    EWI_TRY(count_zero_weights(&keys->weights, &zeros, error));
    int64_t edges = csc->num_edges - zeros;
    job->sorted = (ew_csc){csc->num_src, csc->num_dst, edges};
    EWI_TRY(find_offsets(job, error));
    EWI_TRY(ewi_vector_create(EW_INT32, edges, &job->sorted.indices, error));
    EWI_TRY(ewi_vector_create(csc->num_edges > INT32_MAX ? EW_INT64 : EW_INT32, edges,
                              &job->sorted.edge_ids, error));
    if (ewi_present(&keys->weights))
        EWI_TRY(ewi_vector_create(EW_FLOAT64, edges, &job->order->cumulative, error));
    if (has_times(keys)) EWI_TRY(ewi_vector_create(EW_INT64, edges, &job->order->times, error));
    ewi_parallel_for(ew_get_num_threads(), csc->num_dst, ROW_GRAIN, sort_rows, job);
    if (job->out_of_memory)
        return EWI_FAIL(error, EW_NO_MEMORY, "there is no memory to sort a node's edges");
    return ewi_adjacency_from_valid_csc(&job->sorted, &job->order->adjacency, error);
}

ew_status ew_edge_order_create(ew_adjacency *adjacency, const ew_edge_keys *keys,
                               ew_edge_order *order, ew_error *error) {
    *order = (ew_edge_order){0};
    EWI_TRY(ew_adjacency_check(adjacency, true, error));
    sorting job = {&adjacency->csc, keys, .order = order};
    ew_status status = sort_edges(&job, error);
    ewi_csc_release(&job.sorted);
    if (status != EW_OK) ew_edge_order_release(order);
    return status;
}

ew_edge_order ew_edge_order_retain(const ew_edge_order *order) {
    return (ew_edge_order){order->adjacency ? ew_adjacency_retain(order->adjacency) : NULL,
                           ew_array_retain(&order->cumulative), ew_array_retain(&order->times)};
}

void ew_edge_order_release(ew_edge_order *order) {
    if (!order) return;
    ew_adjacency_release(order->adjacency);
    order->adjacency = NULL;
    ew_array_release(&order->cumulative);
    ew_array_release(&order->times);
}

ew_status ewi_sorted_by_source(ew_adjacency *adjacency, const ew_csc **sorted, ew_error *error) {
    if (!adjacency->by_source) {
        ew_edge_order order;
        EWI_TRY(ew_edge_order_create(adjacency, &(ew_edge_keys){0}, &order, error));
        ewi_cache_adjacency(adjacency, &adjacency->by_source, order.adjacency);
    }
    *sorted = ew_adjacency_csc(adjacency->by_source);
    return EW_OK;
}
