/* Adding the reverses that are missing, without ever holding the whole transpose.
 *
 * Row v must gain w for each edge v -> w whose w it lacks. The rows are taken in slabs: the edges
 * that leave a slab's nodes are picked out and sorted by those nodes, each list is struck off
 * against the row, and the row and what is left of its list are written out. Edges that are spilled
 * are not read again for each slab: they are transposed once, on the disk. */
#include "ingest/reverses.h"

#include "base/bits.h"
#include "base/parallel.h"
#include "base/random.h"
#include "graph/slabs.h"

#include <string.h>

enum {
    SLAB_EDGES = 10 << 20,
    EDGE_GRAIN = 1 << 16,
    ROW_GRAIN = 1 << 10,
    BARE_EDGE_BYTES = 8, /* that an edge of a spilled slab takes, as it is read and written */
    EDGE_BYTES = 32,     /* the same with its id and origin */
};

typedef struct {
    const ew_csc *csc;
    bool flipped;
    const ewi_pass *pass; /* over its indices */
    _Atomic uint64_t sum;
} fingerprint_job;

static void add_fingerprints(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    fingerprint_job *job = context;
    const int64_t *offsets = job->csc->offsets.data, first = job->pass->first;
    const int32_t *indices = job->pass->in.data;
    int shift = job->flipped ? 32 : 0;
    uint64_t sum = 0;
    for (int64_t at = begin, row = ewi_row_at(job->csc, first + begin); at < end; row++)
        for (int64_t row_end = ewi_min(offsets[row + 1] - first, end); at < row_end; at++)
            sum += ewi_subkey(0, (uint64_t)row << shift | (uint64_t)indices[at] << (32 - shift));
    job->sum += sum;
}

/* A sum of hashes, in which two different multisets of edges agree once in 2^64. */
static ew_status fingerprint(const ew_csc *csc, bool flipped, uint64_t *sum, ew_error *error) {
    EWI_SCOPED(ewi_csc_release) ew_csc rows = {csc->num_src, csc->num_dst};
    EWI_TRY(ewi_rows_load(&csc->offsets, 0, csc->num_dst + 1, &rows.offsets, error));
    EWI_PASS(pass, &csc->indices, NULL);
    fingerprint_job job = {&rows, flipped, &pass, 0};
    while (ewi_pass_next(&pass, error))
        ewi_parallel_for(ew_get_num_threads(), pass.count, EDGE_GRAIN, add_fingerprints, &job);
    *sum = job.sum;
    return pass.status;
}

typedef struct {
    const ew_csc *own, *other; /* `own` gains the reverses of the edges of `other` */
    const ew_spill *spill;
    bool with_ids;
    int threads;
    ew_array own_offsets; /* in memory, as are those of the next two */
    ew_csc merged;
    ew_csc transposed; /* of `other`; only its offsets, unless that is spilled */
    ew_array origins;  /* int64: for each new edge, the edge of `other` that it reverses */
    ew_array marks;    /* per thread, a bit for each source */
    ew_array starts;   /* per piece of `other`: how many edges leave the slab, then from where */

    int64_t first_row, end_row;
    ew_array picked_src, picked_row, picked_id;
    ew_csc slab; /* of the picked edges, reversed */
    /* The slab's stretches of the edges of `own` and `merged`, and of the origins. */
    ew_csc before, after;
    ew_array new_origins;
} merger;

static void release_slab(merger *merge) {
    ew_array_release(&merge->picked_src);
    ew_array_release(&merge->picked_row);
    ew_array_release(&merge->picked_id);
    ewi_csc_release(&merge->slab);
    ewi_csc_release(&merge->before);
    ewi_csc_release(&merge->after);
    ew_array_release(&merge->new_origins);
}

static void release_merger(merger *merge) {
    release_slab(merge);
    ew_array_release(&merge->own_offsets);
    ewi_csc_release(&merge->merged);
    ewi_csc_release(&merge->transposed);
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

static ew_status pick_slab(merger *merge, ew_error *error) {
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
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *sorted = NULL;
    EWI_TRY(ew_adjacency_from_coo(&merge->picked_src, &merge->picked_row, merge->own->num_src, rows,
                                  &sorted, error));
    merge->slab = sorted->csc;
    sorted->csc = (ew_csc){0};
    return EW_OK;
}

/* Loads the positions that these offsets give the slab's rows. */
static ew_status load_edges(const merger *merge, const ew_csc *csc, const int64_t *offsets,
                            ew_csc *stretch, ew_error *error) {
    int64_t first = offsets[merge->first_row], count = offsets[merge->end_row] - first;
    EWI_TRY(ewi_rows_load(&csc->indices, first, count, &stretch->indices, error));
    if (!merge->with_ids || !ewi_present(&csc->edge_ids)) return EW_OK;
    return ewi_rows_load(&csc->edge_ids, first, count, &stretch->edge_ids, error);
}

static ew_status load_slab(merger *merge, ew_error *error) {
    const int64_t *offsets = merge->transposed.offsets.data, first = merge->first_row;
    EWI_TRY(ewi_vector_create(EW_INT64, merge->end_row - first + 1, &merge->slab.offsets, error));
    for (int64_t row = first; row <= merge->end_row; row++)
        ((int64_t *)merge->slab.offsets.data)[row - first] = offsets[row] - offsets[first];
    return load_edges(merge, &merge->transposed, offsets, &merge->slab, error);
}

/* Moves each list's missing edges to its front, and leaves their count in the merged offsets. */
static void strike_off(void *context, int64_t begin, int64_t end, int thread) {
    const merger *merge = context;
    const ew_csc *slab = &merge->slab;
    const int64_t *own = (const int64_t *)merge->own_offsets.data + merge->first_row;
    const int64_t *lists = slab->offsets.data;
    const int32_t *present = merge->before.indices.data;
    int32_t *wanted = slab->indices.data;
    bool wide = slab->edge_ids.dtype == EW_INT64;
    uint64_t *marks = (uint64_t *)merge->marks.data + thread * merge->marks.shape[1];
    for (int64_t row = begin; row < end; row++) {
        int64_t kept = lists[row], first = own[row] - own[0], last = own[row + 1] - own[0];
        for (int64_t at = first; at < last; at++)
            ewi_set_bit(marks, present[at]);
        for (int64_t at = lists[row]; at < lists[row + 1]; at++) {
            int32_t source = wanted[kept] = wanted[at];
            if (merge->with_ids)
                ewi_set_index(slab->edge_ids.data, wide, kept, ewi_edge_at(slab, at));
            kept += !ewi_bit_at(marks, source);
        }
        for (int64_t at = first; at < last; at++)
            marks[(uint32_t)present[at] / EWI_WORD_BITS] = 0;
        ((int64_t *)merge->merged.offsets.data)[merge->first_row + row + 1] = kept - lists[row];
    }
}

static void write_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const merger *merge = context;
    const ew_csc *slab = &merge->slab, *before = &merge->before;
    const int64_t *own = (const int64_t *)merge->own_offsets.data + merge->first_row;
    const int64_t *offsets = (const int64_t *)merge->merged.offsets.data + merge->first_row;
    const int64_t *lists = slab->offsets.data, *picked_id = merge->picked_id.data;
    int32_t *indices = merge->after.indices.data;
    void *ids = merge->after.edge_ids.data;
    bool wide = merge->after.edge_ids.dtype == EW_INT64;
    int64_t implied_id = before->edge_ids.data ? 0 : own[0];
    for (int64_t row = begin; row < end; row++) {
        int64_t from = own[row] - own[0], to = offsets[row] - offsets[0];
        int64_t had = own[row + 1] - own[row], gained = offsets[row + 1] - offsets[row] - had;
        if (had)
            memcpy(indices + to, (const int32_t *)before->indices.data + from,
                   (size_t)had * sizeof *indices);
        memcpy(indices + to + had, (const int32_t *)slab->indices.data + lists[row],
               (size_t)gained * sizeof *indices);
        if (!merge->with_ids) continue;
        for (int64_t at = 0; at < had; at++)
            ewi_set_index(ids, wide, to + at, implied_id + ewi_edge_at(before, from + at));
        for (int64_t at = 0; at < gained; at++) {
            ewi_set_index(ids, wide, to + had + at,
                          merge->own->num_edges + offsets[row] - own[row] + at);
            int64_t origin = ewi_edge_at(slab, lists[row] + at);
            ((int64_t *)merge->new_origins.data)[to - from + at] =
                picked_id ? picked_id[origin] : origin;
        }
    }
}

static ew_status write_slab(merger *merge, ew_error *error) {
    const ew_csc *merged = &merge->merged;
    const int64_t *offsets = merged->offsets.data, *own = merge->own_offsets.data;
    int64_t first = offsets[merge->first_row], count = offsets[merge->end_row] - first;
    int64_t first_new = first - own[merge->first_row];
    int64_t gained = offsets[merge->end_row] - own[merge->end_row] - first_new;
    EWI_TRY(ewi_rows_blank(&merged->indices, first, count, &merge->after.indices, error));
    if (merge->with_ids) {
        EWI_TRY(ewi_rows_blank(&merged->edge_ids, first, count, &merge->after.edge_ids, error));
        EWI_TRY(ewi_rows_blank(&merge->origins, first_new, gained, &merge->new_origins, error));
    }
    ewi_parallel_for(merge->threads, merge->end_row - merge->first_row, ROW_GRAIN, write_rows,
                     merge);
    if (merge->with_ids) {
        EWI_TRY(ewi_rows_save(&merged->edge_ids, first, &merge->after.edge_ids, error));
        EWI_TRY(ewi_rows_save(&merge->origins, first_new, &merge->new_origins, error));
    }
    return ewi_rows_save(&merged->indices, first, &merge->after.indices, error);
}

static ew_status merge_slab(merger *merge, ew_error *error) {
    int64_t *offsets = merge->merged.offsets.data;
    const int64_t *own = merge->own_offsets.data;
    EWI_TRY((ewi_present(&merge->transposed.indices) ? load_slab : pick_slab)(merge, error));
    EWI_TRY(load_edges(merge, merge->own, own, &merge->before, error));
    ewi_parallel_for(merge->threads, merge->end_row - merge->first_row, ROW_GRAIN, strike_off,
                     merge);
    for (int64_t row = merge->first_row; row < merge->end_row; row++)
        offsets[row + 1] += offsets[row] + own[row + 1] - own[row];
    EWI_TRY(write_slab(merge, error));
    release_slab(merge);
    return EW_OK;
}

static ew_status list_leaving(merger *merge, ew_error *error) {
    const ew_csc *other = merge->other;
    if (merge->spill->folder &&
        (ewi_is_spilled(&other->indices) || ewi_is_spilled(&other->offsets) ||
         ewi_is_spilled(&other->edge_ids)))
        return ewi_csc_transpose(merge->spill, other, &merge->transposed, error);
    EWI_TRY(ewi_offsets_of(&other->indices, other->num_src, &merge->transposed.offsets, error));
    return ewi_vector_filled(EW_INT64, ewi_ceil_div(other->num_edges, EDGE_GRAIN) + 1, 0,
                             &merge->starts, error);
}

/* The arrays have room for the most that can be added. What is never written takes no space. */
static ew_status prepare(merger *merge, ew_error *error) {
    ew_csc *merged = &merge->merged;
    int64_t added = merge->other->num_edges, most = merge->own->num_edges + added;
    *merged = (ew_csc){merge->own->num_src, merge->own->num_dst};
    EWI_TRY(list_leaving(merge, error));
    EWI_TRY(
        ewi_rows_load(&merge->own->offsets, 0, merged->num_dst + 1, &merge->own_offsets, error));
    EWI_TRY(ewi_vector_filled(EW_INT64, merged->num_dst + 1, 0, &merged->offsets, error));
    EWI_TRY(ewi_spillable_vector(merge->spill, EW_INT32, most, &merged->indices, error));
    if (merge->with_ids) {
        EWI_TRY(ewi_spillable_vector(merge->spill, most > INT32_MAX ? EW_INT64 : EW_INT32, most,
                                     &merged->edge_ids, error));
        EWI_TRY(ewi_spillable_vector(merge->spill, EW_INT64, added, &merge->origins, error));
    }
    int64_t marks[] = {merge->threads, ewi_round_up(merged->num_src, 512) / 64};
    EWI_TRY(ew_array_create(EW_INT64, 2, marks, &merge->marks, error));
    memset(merge->marks.data, 0, ew_array_bytes(&merge->marks));
    return EW_OK;
}

static ew_status merge_slabs(merger *merge, ew_error *error) {
    const int64_t *leaving = merge->transposed.offsets.data, *own = merge->own_offsets.data;
    int64_t rows = merge->merged.num_dst, most = INT64_MAX;
    if (merge->spill->folder)
        most = ewi_step_bytes(merge->spill) / (merge->with_ids ? EDGE_BYTES : BARE_EDGE_BYTES);
    for (int64_t first = 0, end = 0; first < rows; first = end) {
        end = first + 1;
        while (end < rows && leaving[end] - leaving[first] < SLAB_EDGES &&
               leaving[end + 1] - leaving[first] + own[end + 1] - own[first] + end - first < most)
            end++;
        merge->first_row = first;
        merge->end_row = end;
        EWI_TRY(merge_slab(merge, error));
    }
    return EW_OK;
}

ew_status ewi_merge_reverses(ew_adjacency *own, ew_adjacency *other,
                             const ew_undirected_options *options, ew_adjacency **merged,
                             ew_array *origins, ew_error *error) {
    EWI_SCOPED(release_merger) merger merge = {&own->csc, &other->csc, &options->spill,
                                               !options->drop_edge_columns, ew_get_num_threads()};
    uint64_t present, wanted;
    *merged = NULL;
    EWI_TRY(ew_adjacency_check(own, false, error));
    EWI_TRY(ew_adjacency_check(other, false, error));
    EWI_TRY(fingerprint(merge.own, false, &present, error));
    EWI_TRY(fingerprint(merge.other, true, &wanted, error));
    if (present == wanted) return EW_OK;
    EWI_TRY(ew_adjacency_check(own, merge.with_ids, error));
    EWI_TRY(ew_adjacency_check(other, merge.with_ids, error));
    EWI_TRY(prepare(&merge, error));
    EWI_TRY(merge_slabs(&merge, error));
    ew_csc *csc = &merge.merged;
    csc->indices.shape[0] = csc->num_edges = ((const int64_t *)csc->offsets.data)[csc->num_dst];
    if (csc->num_edges == own->csc.num_edges) return EW_OK;
    if (merge.with_ids) {
        csc->edge_ids.shape[0] = csc->num_edges;
        merge.origins.shape[0] = csc->num_edges - own->csc.num_edges;
    }
    EWI_TRY(ewi_array_spill(merge.spill, &csc->offsets, error));
    EWI_TRY(ewi_adjacency_from_valid_csc(csc, merged, error));
    *origins = ewi_move(&merge.origins);
    return EW_OK;
}
