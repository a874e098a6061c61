#include "graph/adjacency.h"

#include "base/bits.h"
#include "base/parallel.h"

#include <stdlib.h>

enum { EDGE_GRAIN = 1 << 16 };

ew_status ewi_check_node_counts(int64_t num_src, int64_t num_dst, ew_error *error) {
    int64_t bad = num_src < 0 || num_src > EW_MAX_NODES ? num_src : num_dst;
    if (bad >= 0 && bad <= EW_MAX_NODES) return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "a node type has 0 to %d nodes, not %" PRId64, EW_MAX_NODES,
                    bad);
}

static ew_status check_shapes(const ew_csc *csc, ew_error *error) {
    EWI_TRY(ewi_check_node_counts(csc->num_src, csc->num_dst, error));
    if (!ewi_is_vector(&csc->offsets, EW_INT64) || csc->offsets.shape[0] != csc->num_dst + 1)
        return EWI_FAIL(error, EW_INVALID, "expected %" PRId64 " int64 offsets", csc->num_dst + 1);
    if (!ewi_is_vector(&csc->indices, EW_INT32) || csc->indices.shape[0] != csc->num_edges)
        return EWI_FAIL(error, EW_INVALID, "expected %" PRId64 " int32 indices", csc->num_edges);
    if (ewi_present(&csc->edge_ids) &&
        (!ewi_is_index_vector(&csc->edge_ids) || csc->edge_ids.shape[0] != csc->num_edges))
        return EWI_FAIL(error, EW_INVALID, "expected %" PRId64 " int32 or int64 edge ids",
                        csc->num_edges);
    return EW_OK;
}

ew_status ew_adjacency_from_csc(const ew_csc *csc, ew_adjacency **adjacency, ew_error *error) {
    *adjacency = NULL;
    EWI_TRY(check_shapes(csc, error));
    ew_adjacency *made = ewi_calloc(1, sizeof *made, error);
    if (!made) return EW_NO_MEMORY;
    made->csc = *csc;
    ew_array_retain(&csc->offsets);
    ew_array_retain(&csc->indices);
    ew_array_retain(&csc->edge_ids);
    atomic_init(&made->references, 1);
    atomic_init(&made->calls_before_clustering, EWI_CALLS_FOR_A_GRAPH);
    *adjacency = made;
    return EW_OK;
}

ew_status ewi_adjacency_from_valid_csc(const ew_csc *csc, ew_adjacency **adjacency,
                                       ew_error *error) {
    EWI_TRY(ew_adjacency_from_csc(csc, adjacency, error));
    (*adjacency)->structure_checked = true;
    (*adjacency)->edge_ids_checked = true;
    return EW_OK;
}

ew_adjacency *ew_adjacency_retain(ew_adjacency *adjacency) {
    atomic_fetch_add(&adjacency->references, 1);
    return adjacency;
}

void ewi_csc_release(ew_csc *csc) {
    ew_array_release(&csc->offsets);
    ew_array_release(&csc->indices);
    ew_array_release(&csc->edge_ids);
}

static void free_cached(ew_array *array) {
    ew_array_release(array);
    free(array);
}

ew_status ewi_cache_array(_Atomic(ew_array *) *cache, ew_array *array, ew_error *error) {
    ew_array *kept = ewi_calloc(1, sizeof *kept, error), *none = NULL;
    if (!kept) return EW_NO_MEMORY;
    *kept = ewi_move(array);
    if (!atomic_compare_exchange_strong(cache, &none, kept)) free_cached(kept);
    return EW_OK;
}

void ew_adjacency_release(ew_adjacency *adjacency) {
    if (!adjacency || atomic_fetch_sub(&adjacency->references, 1) > 1) return;
    ew_adjacency_release(adjacency->reversed);
    ew_adjacency_release(adjacency->looped);
    ew_adjacency_release(adjacency->without_ids);
    ew_adjacency_release(adjacency->by_source);
    ew_adjacency_release(adjacency->hubs);
    ewi_csc_release(&adjacency->csc);
    free_cached(adjacency->edge_list);
    free_cached(adjacency->plain_plan);
    free_cached(adjacency->clustered_plan);
    free(adjacency);
}

void ewi_cache_adjacency(const ew_adjacency *parent, _Atomic(ew_adjacency *) *cache,
                         ew_adjacency *derived) {
    ew_adjacency *none = NULL;
    derived->calls_before_clustering = (int)ewi_max(parent->calls_before_clustering, 0);
    if (!atomic_compare_exchange_strong(cache, &none, derived)) ew_adjacency_release(derived);
}

void ewi_adjacency_release_at(ew_adjacency **adjacency) {
    ew_adjacency_release(*adjacency);
}

const ew_csc *ew_adjacency_csc(const ew_adjacency *adjacency) {
    return &adjacency->csc;
}

static ew_status check_indices(const ew_array *indices, int64_t limit, const char *what,
                               ew_error *error) {
    EWI_TRY(ew_array_check(indices, error));
    int64_t bad = ewi_first_outside(indices, 0, limit);
    if (bad < 0) return EW_OK;
    return EWI_FAIL(error, EW_OUT_OF_RANGE,
                    "%s %" PRId64 " at position %" PRId64 " is outside [0, %" PRId64 ")", what,
                    ewi_index_at(indices->data, indices->dtype == EW_INT64, bad), bad, limit);
}

static ew_status check_edge_ids(const ew_csc *csc, ew_error *error) {
    if (!ewi_present(&csc->edge_ids)) return EW_OK;
    EWI_TRY(check_indices(&csc->edge_ids, csc->num_edges, "edge id", error));
    /* A repeated id would leave some edge's row of a result unwritten. */
    EWI_SCOPED_ARRAY(seen);
    EWI_TRY(
        ewi_vector_filled(EW_INT64, ewi_ceil_div(csc->num_edges, EWI_WORD_BITS), 0, &seen, error));
    uint64_t *bits = seen.data;
    for (int64_t position = 0; position < csc->num_edges; position++) {
        int64_t id = ewi_edge_at(csc, position);
        if (ewi_bit_at(bits, id))
            return EWI_FAIL(error, EW_INVALID, "edge id %" PRId64 " occurs twice", id);
        ewi_set_bit(bits, id);
    }
    return EW_OK;
}

ew_status ew_adjacency_check(ew_adjacency *adjacency, bool edge_ids, ew_error *error) {
    const ew_csc *csc = &adjacency->csc;
    if (!adjacency->structure_checked) {
        EWI_TRY(ew_array_check(&csc->offsets, error));
        if (!ewi_offsets_rise_to(&csc->offsets, csc->num_edges))
            return EWI_FAIL(error, EW_INVALID, "offsets must rise from 0 to the %" PRId64 " edges",
                            csc->num_edges);
        EWI_TRY(check_indices(&csc->indices, csc->num_src, "node", error));
        adjacency->structure_checked = true;
    }
    if (edge_ids && !adjacency->edge_ids_checked) {
        EWI_TRY(check_edge_ids(csc, error));
        adjacency->edge_ids_checked = true;
    }
    return EW_OK;
}

int64_t ewi_row_at(const ew_csc *csc, int64_t position) {
    const int64_t *offsets = csc->offsets.data;
    int64_t low = 0, high = csc->num_dst;
    while (low < high) {
        int64_t middle = (low + high + 1) / 2;
        if (offsets[middle] <= position)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

typedef struct {
    const ew_csc *csc;
    ew_array *edge_index;
    uint64_t *pairs; /* by edge id: the destination, above the source */
} coo_job;

EWI_INLINE void write_coo(const coo_job *job, int64_t begin, int64_t end, bool wide) {
    const ew_csc csc = *job->csc;
    const int64_t *offsets = csc.offsets.data;
    const int32_t *indices = csc.indices.data;
    void *out = job->edge_index->data;
    for (int64_t at = begin; at < end; at++)
        ewi_set_index(out, wide, at, indices[at]);
    for (int64_t row = ewi_row_at(&csc, begin), at = begin; at < end; row++) {
        int64_t row_end = ewi_min(offsets[row + 1], end);
        enum { RUN = 8 };
        if (row_end + RUN <= end) {
            /* Short rows take one unbranched store; the next rows overwrite the excess. */
            for (; at < row_end; at += RUN)
                for (int lane = 0; lane < RUN; lane++)
                    ewi_set_index(out, wide, csc.num_edges + at + lane, row);
            at = row_end;
        }
        for (; at < row_end; at++)
            ewi_set_index(out, wide, csc.num_edges + at, row);
    }
}

static void write_coo_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const coo_job *job = context;
    if (job->edge_index->dtype == EW_INT64)
        write_coo(job, begin, end, true);
    else
        write_coo(job, begin, end, false);
}

/* Both ends go in one word, so that an edge misses the cache once. */
static void scatter_pairs(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    enum { AHEAD = 32 };
    const coo_job *job = context;
    const ew_csc csc = *job->csc;
    const int64_t *offsets = csc.offsets.data;
    const uint32_t *indices = csc.indices.data;
    uint64_t *pairs = job->pairs;
    for (int64_t row = ewi_row_at(&csc, begin), at = begin; at < end; row++) {
        for (int64_t row_end = ewi_min(offsets[row + 1], end); at < row_end; at++) {
            __builtin_prefetch(pairs + ewi_edge_at(&csc, ewi_min(at + AHEAD, end - 1)), 1);
            pairs[ewi_edge_at(&csc, at)] = (uint64_t)row << 32 | indices[at];
        }
    }
}

static void split_pairs(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const coo_job job = *(coo_job *)context;
    void *out = job.edge_index->data;
    int64_t edges = job.csc->num_edges;
    bool wide = job.edge_index->dtype == EW_INT64;
    for (int64_t id = begin; id < end; id++) {
        uint64_t pair = job.pairs[id];
        ewi_set_index(out, wide, id, (uint32_t)pair);
        ewi_set_index(out, wide, edges + id, (int64_t)(pair >> 32));
    }
}

ew_status ew_adjacency_to_coo(ew_adjacency *adjacency, ew_dtype dtype, ew_array *edge_index,
                              ew_error *error) {
    if (dtype != EW_INT32 && dtype != EW_INT64)
        return EWI_FAIL(error, EW_INVALID, "indices are int32 or int64, not %s",
                        ew_dtype_name(dtype));
    coo_job job = {&adjacency->csc, edge_index};
    int64_t edges = job.csc->num_edges;
    int threads = ew_get_num_threads();
    bool in_order = !ewi_present(&job.csc->edge_ids);
    EWI_SCOPED_ARRAY(pairs);
    EWI_TRY(ew_adjacency_check(adjacency, true, error));
    if (!in_order && dtype == EW_INT32) EWI_TRY(ewi_vector_create(EW_INT64, edges, &pairs, error));
    EWI_TRY(ew_array_create(dtype, 2, (int64_t[]){2, edges}, edge_index, error));
    job.pairs = dtype == EW_INT32 ? pairs.data : edge_index->data; /* a wide row can hold them */
    ewi_parallel_for(threads, edges, EDGE_GRAIN, in_order ? write_coo_range : scatter_pairs, &job);
    if (!in_order) ewi_parallel_for(threads, edges, EDGE_GRAIN, split_pairs, &job);
    return EW_OK;
}

ew_status ew_adjacency_reversed(ew_adjacency *adjacency, ew_adjacency **reversed, ew_error *error) {
    if (!adjacency->reversed) {
        const ew_csc *csc = &adjacency->csc;
        EWI_SCOPED_ARRAY(edge_index);
        EWI_TRY(ew_adjacency_to_coo(adjacency, EW_INT32, &edge_index, error));
        ew_array src = {edge_index.data, NULL, EW_INT32, 1, {csc->num_edges}}, dst = src;
        dst.data = (int32_t *)src.data + csc->num_edges;
        ew_adjacency *built;
        // NOLINTNEXTLINE(readability-suspicious-call-argument): the swap is the point
        EWI_TRY(ew_adjacency_from_coo(&dst, &src, csc->num_dst, csc->num_src, &built, error));
        ewi_cache_adjacency(adjacency, &adjacency->reversed, built);
    }
    *reversed = adjacency->reversed;
    return EW_OK;
}

ew_status ewi_adjacency_without_ids(ew_adjacency *adjacency, ew_adjacency **twin, ew_error *error) {
    if (ewi_present(&adjacency->csc.edge_ids) && !adjacency->without_ids) {
        ew_csc csc = adjacency->csc;
        csc.edge_ids = (ew_array){0};
        EWI_TRY(ew_adjacency_check(adjacency, false, error));
        EWI_TRY(ewi_adjacency_from_valid_csc(&csc, twin, error));
        ewi_cache_adjacency(adjacency, &adjacency->without_ids, *twin);
    }
    *twin = adjacency->without_ids ? adjacency->without_ids : adjacency;
    return EW_OK;
}

ew_status ew_adjacency_degrees(ew_adjacency *adjacency, bool outgoing, ew_array *degrees,
                               ew_error *error) {
    const ew_csc *csc = &adjacency->csc;
    EWI_TRY(ew_adjacency_check(adjacency, false, error));
    EWI_TRY(ewi_vector_filled(EW_INT64, outgoing ? csc->num_src : csc->num_dst, 0, degrees, error));
    int64_t *counts = degrees->data, edges = csc->num_edges, rows = csc->num_dst;
    const int64_t *offsets = csc->offsets.data;
    const int32_t *indices = csc->indices.data;
    if (outgoing) {
        for (int64_t at = 0; at < edges; at++)
            counts[indices[at]]++;
    } else {
        for (int64_t row = 0; row < rows; row++)
            counts[row] = offsets[row + 1] - offsets[row];
    }
    return EW_OK;
}
