/* Adding the reverses that are missing, without ever holding the whole transpose.
 *
 * Row v must gain w for each edge v -> w whose w it lacks. The rows are taken in slabs: the edges
 * that leave a slab's nodes are picked out and sorted by those nodes, each list is struck off
 * against the row, and the row and what is left of its list are written out. */
#include "base/file.h"
#include "base/parallel.h"
#include "base/random.h"
#include "edgewise/ingest.h"
#include "graph/adjacency.h"

#include <stdio.h>
#include <string.h>

enum { SLAB_EDGES = 10 << 20, EDGE_GRAIN = 1 << 16, ROW_GRAIN = 1 << 10 };

typedef struct {
    const ew_csc *csc;
    bool flipped;
    _Atomic uint64_t sum;
} fingerprint_job;

static void add_fingerprints(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    fingerprint_job *job = context;
    const int64_t *offsets = job->csc->offsets.data;
    const int32_t *indices = job->csc->indices.data;
    int shift = job->flipped ? 32 : 0;
    uint64_t sum = 0;
    for (int64_t row = begin; row < end; row++)
        for (int64_t at = offsets[row]; at < offsets[row + 1]; at++)
            sum += ewi_subkey(0, (uint64_t)row << shift | (uint64_t)indices[at] << (32 - shift));
    job->sum += sum;
}

/* A sum of hashes, in which two different multisets of edges agree once in 2^64. */
static uint64_t fingerprint(const ew_csc *csc, bool flipped) {
    fingerprint_job job = {csc, flipped, 0};
    ewi_parallel_for(ew_get_num_threads(), csc->num_dst, ROW_GRAIN, add_fingerprints, &job);
    return job.sum;
}

typedef struct {
    const ew_csc *own, *other; /* `own` gains the reverses of the edges of `other` */
    bool with_ids;
    int threads;
    ew_csc merged;
    ew_array origins; /* int64: for each new edge, the edge of `other` that it reverses */
    ew_array marks;   /* per thread, a bit for each source */
    ew_array starts;  /* per piece of `other`: how many edges leave the slab, then from where */

    int64_t first_row, end_row;
    ew_array picked_src, picked_row, picked_id;
    ew_adjacency *slab; /* of the picked edges, reversed */
} merger;

static void release_slab(merger *merge) {
    ew_array_release(&merge->picked_src);
    ew_array_release(&merge->picked_row);
    ew_array_release(&merge->picked_id);
    ew_adjacency_release(merge->slab);
    merge->slab = NULL;
}

static void release_merger(merger *merge) {
    release_slab(merge);
    ewi_csc_release(&merge->merged);
    ew_array_release(&merge->origins);
    ew_array_release(&merge->marks);
    ew_array_release(&merge->starts);
}

static void count_leaving(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const merger *merge = context;
    const uint32_t *indices = merge->other->indices.data;
    uint32_t first = (uint32_t)merge->first_row, rows = (uint32_t)merge->end_row - first, count = 0;
    for (int64_t at = begin; at < end; at++)
        count += indices[at] - first < rows;
    ((int64_t *)merge->starts.data)[begin / EDGE_GRAIN + 1] = count;
}

static void pick_leaving(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const merger *merge = context;
    const int64_t *offsets = merge->other->offsets.data;
    const int64_t *starts = (const int64_t *)merge->starts.data + begin / EDGE_GRAIN;
    const uint32_t *indices = merge->other->indices.data;
    uint32_t first = (uint32_t)merge->first_row, rows = (uint32_t)merge->end_row - first;
    uint32_t *picked_row = merge->picked_row.data, *picked_src = merge->picked_src.data;
    /* Without a branch: each position is written, and only one that is wanted stays. */
    for (int64_t at = begin, to = starts[0], last = starts[1]; to < last && at < end; at++) {
        picked_row[to] = (uint32_t)(at - begin);
        to += indices[at] - first < rows;
    }
    for (int64_t to = starts[0], row = ewi_row_at(merge->other, begin); to < starts[1]; to++) {
        int64_t at = begin + picked_row[to];
        while (offsets[row + 1] <= at)
            row++;
        picked_src[to] = (uint32_t)row;
        picked_row[to] = indices[at] - first;
        if (merge->with_ids) ((int64_t *)merge->picked_id.data)[to] = ewi_edge_at(merge->other, at);
    }
}

/* Moves each list's missing edges to its front, and leaves their count in the merged offsets. */
static void strike_off(void *context, int64_t begin, int64_t end, int thread) {
    const merger *merge = context;
    const ew_csc *slab = &merge->slab->csc;
    const int64_t *own = (const int64_t *)merge->own->offsets.data + merge->first_row;
    const int64_t *lists = slab->offsets.data;
    const int32_t *present = merge->own->indices.data;
    int32_t *wanted = slab->indices.data;
    bool wide = slab->edge_ids.dtype == EW_INT64;
    uint64_t *marks = (uint64_t *)merge->marks.data + thread * merge->marks.shape[1];
    for (int64_t row = begin; row < end; row++) {
        int64_t kept = lists[row];
        for (int64_t at = own[row]; at < own[row + 1]; at++)
            marks[present[at] >> 6] |= UINT64_C(1) << (present[at] & 63);
        for (int64_t at = lists[row]; at < lists[row + 1]; at++) {
            int32_t source = wanted[kept] = wanted[at];
            if (merge->with_ids)
                ewi_set_index(slab->edge_ids.data, wide, kept, ewi_edge_at(slab, at));
            kept += !(marks[source >> 6] >> (source & 63) & 1);
        }
        for (int64_t at = own[row]; at < own[row + 1]; at++)
            marks[present[at] >> 6] = 0;
        ((int64_t *)merge->merged.offsets.data)[merge->first_row + row + 1] = kept - lists[row];
    }
}

static void write_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const merger *merge = context;
    const ew_csc *slab = &merge->slab->csc, *merged = &merge->merged;
    const int64_t *own = (const int64_t *)merge->own->offsets.data + merge->first_row;
    const int64_t *offsets = (const int64_t *)merged->offsets.data + merge->first_row;
    const int64_t *lists = slab->offsets.data, *picked_id = merge->picked_id.data;
    int32_t *indices = merged->indices.data;
    bool wide = merged->edge_ids.dtype == EW_INT64;
    for (int64_t row = begin; row < end; row++) {
        int64_t had = own[row + 1] - own[row], first_new = offsets[row] + had;
        int64_t gained = offsets[row + 1] - first_new, gained_before = offsets[row] - own[row];
        memcpy(indices + offsets[row], (const int32_t *)merge->own->indices.data + own[row],
               (size_t)had * sizeof *indices);
        memcpy(indices + first_new, (const int32_t *)slab->indices.data + lists[row],
               (size_t)gained * sizeof *indices);
        if (!merge->with_ids) continue;
        for (int64_t at = 0; at < had; at++)
            ewi_set_index(merged->edge_ids.data, wide, offsets[row] + at,
                          ewi_edge_at(merge->own, own[row] + at));
        for (int64_t at = 0; at < gained; at++) {
            ewi_set_index(merged->edge_ids.data, wide, first_new + at,
                          merge->own->num_edges + gained_before + at);
            ((int64_t *)merge->origins.data)[gained_before + at] =
                picked_id[ewi_edge_at(slab, lists[row] + at)];
        }
    }
}

static ew_status merge_slab(merger *merge, ew_error *error) {
    int64_t *starts = merge->starts.data, pieces = merge->starts.shape[0] - 1;
    int64_t rows = merge->end_row - merge->first_row, edges = merge->other->num_edges;
    ewi_parallel_for(merge->threads, edges, EDGE_GRAIN, count_leaving, merge);
    for (int64_t piece = 0; piece < pieces; piece++)
        starts[piece + 1] += starts[piece];
    EWI_TRY(ewi_vector_create(EW_INT32, starts[pieces], &merge->picked_src, error));
    EWI_TRY(ewi_vector_create(EW_INT32, starts[pieces], &merge->picked_row, error));
    if (merge->with_ids)
        EWI_TRY(ewi_vector_create(EW_INT64, starts[pieces], &merge->picked_id, error));
    ewi_parallel_for(merge->threads, edges, EDGE_GRAIN, pick_leaving, merge);
    EWI_TRY(ew_adjacency_from_coo(&merge->picked_src, &merge->picked_row, merge->own->num_src, rows,
                                  &merge->slab, error));
    ewi_parallel_for(merge->threads, rows, ROW_GRAIN, strike_off, merge);
    int64_t *offsets = merge->merged.offsets.data;
    const int64_t *own = merge->own->offsets.data;
    for (int64_t row = merge->first_row; row < merge->end_row; row++)
        offsets[row + 1] += offsets[row] + own[row + 1] - own[row];
    ewi_parallel_for(merge->threads, rows, ROW_GRAIN, write_rows, merge);
    release_slab(merge);
    return EW_OK;
}

static ew_status create_in(const char *folder, ew_dtype dtype, int64_t length, ew_array *vector,
                           ew_error *error) {
    return folder ? ewi_vector_in_file(folder, dtype, length, vector, error)
                  : ewi_vector_create(dtype, length, vector, error);
}

/* The arrays have room for the most that can be added. What is never written takes no memory. */
static ew_status prepare(merger *merge, const char *folder, ew_error *error) {
    ew_csc *merged = &merge->merged;
    int64_t added = merge->other->num_edges, most = merge->own->num_edges + added;
    *merged = (ew_csc){merge->own->num_src, merge->own->num_dst};
    EWI_TRY(create_in(folder, EW_INT64, merged->num_dst + 1, &merged->offsets, error));
    *(int64_t *)merged->offsets.data = 0;
    EWI_TRY(create_in(folder, EW_INT32, most, &merged->indices, error));
    if (merge->with_ids) {
        EWI_TRY(create_in(folder, most > INT32_MAX ? EW_INT64 : EW_INT32, most, &merged->edge_ids,
                          error));
        EWI_TRY(create_in(folder, EW_INT64, added, &merge->origins, error));
    }
    int64_t marks[] = {merge->threads, ewi_round_up(merged->num_src, 512) / 64};
    EWI_TRY(ew_array_create(EW_INT64, 2, marks, &merge->marks, error));
    memset(merge->marks.data, 0, ew_array_bytes(&merge->marks));
    return ewi_vector_filled(EW_INT64, ewi_ceil_div(added, EDGE_GRAIN) + 1, 0, &merge->starts,
                             error);
}

static ew_status extend_column(ew_column *column, const ew_array *origins, ew_error *error) {
    const ew_array *values = &column->values;
    EWI_TRY(ew_array_check(values, error));
    ew_array longer;
    EWI_TRY(ewi_array_like(values, values->shape[0] + origins->shape[0], &longer, error));
    size_t used = ew_array_bytes(values);
    size_t row_bytes = (size_t)ewi_row_bytes(values);
    if (used) memcpy(longer.data, values->data, used);
    for (int64_t at = 0; row_bytes && at < origins->shape[0]; at++)
        memcpy((char *)longer.data + used + (size_t)at * row_bytes,
               (const char *)values->data + ((const size_t *)origins->data)[at] * row_bytes,
               row_bytes);
    ew_array_release(&column->values);
    column->values = longer;
    return EW_OK;
}

/* Gives `relation` the reverses of the edges of `opposite`, which may be the same one. */
static ew_status complete(ew_relation *relation, const ew_relation *opposite,
                          const ew_undirected_options *options, ew_error *error) {
    EWI_SCOPED(release_merger) merger merge = {&relation->adjacency->csc, &opposite->adjacency->csc,
                                               !options->drop_edge_columns, ew_get_num_threads()};
    EWI_TRY(ew_adjacency_check(relation->adjacency, false, error));
    EWI_TRY(ew_adjacency_check(opposite->adjacency, false, error));
    if (fingerprint(merge.own, false) == fingerprint(merge.other, true)) return EW_OK;
    EWI_TRY(ew_adjacency_check(relation->adjacency, merge.with_ids, error));
    EWI_TRY(ew_adjacency_check(opposite->adjacency, merge.with_ids, error));
    EWI_SCOPED_ARRAY(degrees);
    EWI_TRY(ew_adjacency_degrees(opposite->adjacency, true, &degrees, error));
    EWI_TRY(prepare(&merge, options->folder, error));
    ew_csc *merged = &merge.merged;
    for (; merge.first_row < merged->num_dst; merge.first_row = merge.end_row) {
        for (int64_t edges = 0; edges < SLAB_EDGES && merge.end_row < merged->num_dst;)
            edges += ((const int64_t *)degrees.data)[merge.end_row++];
        EWI_TRY(merge_slab(&merge, error));
    }
    merged->num_edges = ((const int64_t *)merged->offsets.data)[merged->num_dst];
    int64_t added = merge.origins.shape[0] = merged->num_edges - merge.own->num_edges;
    if (added == 0) return EW_OK;
    if (relation != opposite && relation->columns.count)
        return EWI_FAIL(error, EW_INVALID,
                        "relation '%s' has columns of its own, and lacks %" PRId64
                        " reverses of '%s'",
                        relation->name, added, opposite->name);
    merged->indices.shape[0] = merged->num_edges;
    if (merge.with_ids) merged->edge_ids.shape[0] = merged->num_edges;
    for (int32_t at = 0; at < relation->columns.count; at++)
        EWI_TRY(extend_column(&relation->columns.items[at], &merge.origins, error));
    ew_adjacency *adjacency;
    EWI_TRY(ewi_adjacency_from_valid_csc(merged, &adjacency, error));
    ew_adjacency_release(relation->adjacency);
    relation->adjacency = adjacency;
    return EW_OK;
}

static bool is_named_reverse(const ew_relation *reverse, const ew_relation *forward) {
    return reverse->src_type == forward->dst_type && reverse->dst_type == forward->src_type &&
           strncmp(reverse->name, "rev_", 4) == 0 && strcmp(reverse->name + 4, forward->name) == 0;
}

/* Appends "rev_NAME": with the same edge ids and columns or, if those are dropped, still empty. */
static ew_status add_reverse(ew_graph *graph, int32_t index, const ew_undirected_options *options,
                             ew_error *error) {
    ew_relation forward = graph->relations[index];
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *empty = NULL;
    ew_adjacency *reversed;
    if (options->drop_edge_columns) {
        const ew_csc *csc = &forward.adjacency->csc;
        ew_array none = {NULL, NULL, EW_INT32, 1};
        // NOLINTNEXTLINE(readability-suspicious-call-argument): the swap is the point
        EWI_TRY(ew_adjacency_from_coo(&none, &none, csc->num_dst, csc->num_src, &empty, error));
        reversed = empty;
    } else {
        EWI_TRY(ew_adjacency_reversed(forward.adjacency, &reversed, error));
    }
    size_t size = strlen(forward.name) + sizeof "rev_";
    EWI_MEMORY char *name = ewi_calloc(size, 1, error);
    if (!name) return EW_NO_MEMORY;
    (void)snprintf(name, size, "rev_%s", forward.name);
    // NOLINTNEXTLINE(readability-suspicious-call-argument)
    EWI_TRY(
        ew_graph_add_relation(graph, forward.dst_type, name, forward.src_type, reversed, error));
    ew_relation *added = &graph->relations[graph->num_relations - 1];
    for (int32_t at = 0; at < forward.columns.count; at++)
        EWI_TRY(ew_columns_set(&added->columns, &forward.columns.items[at], error));
    return empty ? complete(added, &graph->relations[index], options, error) : EW_OK;
}

/* The relation that should hold this one's reverses, or the count of relations if there is none. */
static int32_t find_partner(const ew_graph *graph, int32_t index) {
    const ew_relation *relation = &graph->relations[index];
    if (relation->src_type == relation->dst_type) return index;
    int32_t partner = 0;
    for (; partner < graph->num_relations; partner++) {
        const ew_relation *other = &graph->relations[partner];
        if (other->reverse < 0 &&
            (is_named_reverse(other, relation) || is_named_reverse(relation, other)))
            break;
    }
    return partner;
}

ew_status ew_graph_make_undirected(ew_graph *graph, const ew_undirected_options *options,
                                   ew_error *error) {
    EWI_TRY(ew_graph_check_shapes(graph, error));
    for (int32_t index = 0; options->drop_edge_columns && index < graph->num_relations; index++)
        ew_columns_release(&graph->relations[index].columns);
    for (int32_t index = 0; index < graph->num_relations; index++) {
        ew_relation *relations = graph->relations;
        if (relations[index].reverse >= 0) continue;
        int32_t partner = find_partner(graph, index);
        if (partner == graph->num_relations) {
            EWI_TRY(add_reverse(graph, index, options, error));
        } else {
            EWI_TRY(complete(&relations[index], &relations[partner], options, error));
            if (partner != index)
                EWI_TRY(complete(&relations[partner], &relations[index], options, error));
        }
        graph->relations[index].reverse = partner;
        graph->relations[partner].reverse = index;
    }
    return EW_OK;
}
