/* An edge list to CSC in three passes. The first counts degrees, which cut the rows into slabs
 * whose edges fit in memory. The second deals the edges to their slabs, which are already the right
 * stretches of the result. The third sorts each slab there. */
#include "graph/slabs.h"

#include "base/deal.h"

#include <string.h>

enum {
    EDGE_BYTES = 40, /* while a slab is sorted: its three columns, and its CSC being built */
    ROW_BYTES = 8,
    GUIDE_BITS = 12,
};

enum { SOURCES, ROWS, IDS, COLUMNS };

typedef struct {
    const ew_spill *spill;
    const ew_array *given[COLUMNS]; /* no ids means that they count from 0 */
    bool uses_up;
    ew_csc *csc;
    ew_array bounds;  /* int64: each slab's first row, and the end */
    ew_array guide;   /* int32: the slab of every 2^GUIDE_BITS-th row */
    ew_array cursors; /* int64: each slab's next position */
    ew_array dealt[COLUMNS], pieces[COLUMNS];
} sorter;

static void release_sorter(sorter *sort) {
    ew_array_release(&sort->bounds);
    ew_array_release(&sort->guide);
    ew_array_release(&sort->cursors);
    for (int column = 0; column < COLUMNS; column++) {
        ew_array_release(&sort->dealt[column]);
        ew_array_release(&sort->pieces[column]);
    }
}

ew_status ewi_offsets_of(const ew_array *dst, int64_t num_dst, ew_array *made, ew_error *error) {
    EWI_TRY(ewi_vector_filled(EW_INT64, num_dst + 1, 0, made, error));
    int64_t *offsets = made->data;
    EWI_PASS(pass, dst, NULL);
    while (ewi_pass_next(&pass, error))
        for (const int32_t *row = pass.in.data, *end = row + pass.count; row < end; row++)
            offsets[*row + INT64_C(1)]++;
    for (int64_t row = 0; row < num_dst; row++)
        offsets[row + 1] += offsets[row];
    return pass.status;
}

/* A row with too many edges is a slab of its own, which needs no sorting. */
static ew_status cut_slabs(sorter *sort, int64_t step_bytes, ew_error *error) {
    const int64_t *offsets = sort->csc->offsets.data;
    int64_t rows = sort->csc->num_dst, slabs = 0;
    EWI_TRY(ewi_vector_create(EW_INT32, (rows >> GUIDE_BITS) + 1, &sort->guide, error));
    EWI_TRY(ewi_vector_filled(EW_INT64, 1, 0, &sort->bounds, error));
    for (int64_t first = 0, end = 0; first < rows; first = end, slabs++) {
        end = first + 1;
        while (end < rows &&
               (offsets[end + 1] - offsets[first]) * EDGE_BYTES + (end - first) * ROW_BYTES <=
                   step_bytes)
            end++;
        for (int64_t row = ewi_round_up(first, 1 << GUIDE_BITS); row < end; row += 1 << GUIDE_BITS)
            ((int32_t *)sort->guide.data)[row >> GUIDE_BITS] = (int32_t)slabs;
        EWI_TRY(ewi_array_resize(&sort->bounds, slabs + 2, error));
        ((int64_t *)sort->bounds.data)[slabs + 1] = end;
    }
    EWI_TRY(ewi_vector_create(EW_INT64, slabs, &sort->cursors, error));
    for (int64_t slab = 0; slab < slabs; slab++)
        ((int64_t *)sort->cursors.data)[slab] = offsets[((int64_t *)sort->bounds.data)[slab]];
    return EW_OK;
}

static ew_status deal_piece(sorter *sort, int64_t first, int64_t count, ew_error *error) {
    for (int column = 0; column < COLUMNS; column++) {
        const ew_array *given = sort->given[column];
        ew_array *piece = &sort->pieces[column];
        EWI_TRY(given ? ewi_rows_load(given, first, count, piece, error)
                      : ewi_count_from(first, count, sort->dealt[IDS].dtype, piece, error));
        if (given && sort->uses_up) ewi_rows_discard(given, first, count);
    }
    EWI_SCOPED_ARRAY(slabs);
    EWI_TRY(ewi_vector_create(EW_INT32, count, &slabs, error));
    const int32_t *rows = sort->pieces[ROWS].data, *guide = sort->guide.data;
    const int64_t *bounds = sort->bounds.data;
    for (int64_t edge = 0; edge < count; edge++) {
        int32_t slab = guide[rows[edge] >> GUIDE_BITS];
        while (rows[edge] >= bounds[slab + 1])
            slab++;
        ((int32_t *)slabs.data)[edge] = slab;
    }
    return ewi_deal_rows(&slabs, &sort->cursors, COLUMNS, sort->pieces, sort->dealt, error);
}

static ew_status sort_slab(sorter *sort, int64_t first_row, int64_t end_row, ew_error *error) {
    const int64_t *offsets = sort->csc->offsets.data;
    int64_t first = offsets[first_row], count = offsets[end_row] - first;
    if (end_row - first_row < 2 || count < 2) return EW_OK;
    ew_array *pieces = sort->pieces;
    for (int column = 0; column < COLUMNS; column++)
        EWI_TRY(ewi_rows_load(&sort->dealt[column], first, count, &pieces[column], error));
    for (int32_t *row = pieces[ROWS].data, *end = row + count; row < end; row++)
        *row -= (int32_t)first_row;
    EWI_SCOPED(ewi_adjacency_release_at) ew_adjacency *slab = NULL;
    EWI_TRY(ew_adjacency_from_coo(&pieces[SOURCES], &pieces[ROWS], sort->csc->num_src,
                                  end_row - first_row, &slab, error));
    EWI_SCOPED_ARRAY(ids);
    EWI_TRY(ewi_array_like(&pieces[IDS], count, &ids, error));
    EWI_TRY(ewi_gather_rows(sort->spill, &pieces[IDS], &slab->csc.edge_ids, &ids, error));
    EWI_TRY(ewi_rows_save(&sort->dealt[SOURCES], first, &slab->csc.indices, error));
    return ewi_rows_save(&sort->dealt[IDS], first, &ids, error);
}

static ew_status sort_edges(sorter *sort, ew_error *error) {
    ew_csc *csc = sort->csc;
    int64_t edges = csc->num_edges;
    EWI_TRY(ewi_offsets_of(sort->given[ROWS], csc->num_dst, &csc->offsets, error));
    int64_t step_bytes = ewi_step_bytes(sort->spill);
    EWI_TRY(cut_slabs(sort, step_bytes, error));
    for (int column = 0; column < COLUMNS; column++) {
        const ew_array *given = sort->given[column];
        ew_dtype dtype = given ? given->dtype : edges > INT32_MAX ? EW_INT64 : EW_INT32;
        EWI_TRY(ewi_spillable_vector(sort->spill, dtype, edges, &sort->dealt[column], error));
    }
    int64_t step = ewi_max(step_bytes / EDGE_BYTES, 1);
    for (int64_t first = 0; first < edges; first += step)
        EWI_TRY(deal_piece(sort, first, ewi_min(step, edges - first), error));
    const int64_t *bounds = sort->bounds.data;
    for (int64_t slab = 0; slab < sort->cursors.shape[0]; slab++)
        EWI_TRY(sort_slab(sort, bounds[slab], bounds[slab + 1], error));
    csc->indices = ewi_move(&sort->dealt[SOURCES]);
    csc->edge_ids = ewi_move(&sort->dealt[IDS]);
    return EW_OK;
}

ew_status ewi_adjacency_from_ends(const ew_spill *spill, const ew_array *src, const ew_array *dst,
                                  int64_t num_src, int64_t num_dst, ew_adjacency **adjacency,
                                  ew_error *error) {
    if (!spill->folder) return ew_adjacency_from_coo(src, dst, num_src, num_dst, adjacency, error);
    EWI_SCOPED(ewi_csc_release) ew_csc csc = {num_src, num_dst, src->shape[0]};
    EWI_SCOPED(release_sorter) sorter sort = {spill, {src, dst}, true, &csc};
    EWI_TRY(sort_edges(&sort, error));
    EWI_TRY(ewi_array_spill(spill, &csc.offsets, error));
    return ewi_adjacency_from_valid_csc(&csc, adjacency, error);
}

/* The row that each position is in. */
static ew_status list_rows(const ew_spill *spill, const ew_csc *csc, ew_array *rows,
                           ew_error *error) {
    EWI_SCOPED_ARRAY(offsets);
    EWI_TRY(ewi_rows_load(&csc->offsets, 0, csc->num_dst + 1, &offsets, error));
    EWI_TRY(ewi_spillable_vector(spill, EW_INT32, csc->num_edges, rows, error));
    const int64_t *ends = (const int64_t *)offsets.data + 1;
    EWI_PASS(pass, NULL, rows);
    for (int32_t row = 0; ewi_pass_next(&pass, error);)
        for (int64_t at = 0; at < pass.count; at++) {
            while (ends[row] <= pass.first + at)
                row++;
            ((int32_t *)pass.out.data)[at] = row;
        }
    return pass.status;
}

ew_status ewi_csc_transpose(const ew_spill *spill, const ew_csc *csc, ew_csc *transposed,
                            ew_error *error) {
    *transposed = (ew_csc){csc->num_dst, csc->num_src, csc->num_edges};
    EWI_SCOPED_ARRAY(rows);
    EWI_TRY(list_rows(spill, csc, &rows, error));
    const ew_array *ids = ewi_present(&csc->edge_ids) ? &csc->edge_ids : NULL;
    EWI_SCOPED(release_sorter) sorter sort = {
        spill, {&rows, &csc->indices, ids}, false, transposed};
    return sort_edges(&sort, error);
}

static ew_status in_id_order(const ew_spill *spill, const ew_csc *csc, const ew_array *by_position,
                             ew_array *by_id, ew_error *error) {
    EWI_TRY(ewi_spillable_vector(spill, EW_INT32, csc->num_edges, by_id, error));
    if (!ewi_present(&csc->edge_ids)) return ewi_rows_copy(by_position, by_id, error);
    return ewi_scatter_rows(spill, by_position, &csc->edge_ids, by_id, error);
}

ew_status ewi_adjacency_reverse(const ew_spill *spill, ew_adjacency *adjacency,
                                ew_adjacency **reversed, ew_error *error) {
    if (!spill->folder) {
        EWI_TRY(ew_adjacency_reversed(adjacency, reversed, error));
        ew_adjacency_retain(*reversed);
        return EW_OK;
    }
    const ew_csc *csc = &adjacency->csc;
    EWI_SCOPED_ARRAY(rows);
    EWI_SCOPED_ARRAY(sources);
    EWI_SCOPED_ARRAY(destinations);
    EWI_TRY(ew_adjacency_check(adjacency, true, error));
    EWI_TRY(list_rows(spill, csc, &rows, error));
    EWI_TRY(in_id_order(spill, csc, &rows, &sources, error));
    ew_array_release(&rows);
    EWI_TRY(in_id_order(spill, csc, &csc->indices, &destinations, error));
    // NOLINTNEXTLINE(readability-suspicious-call-argument): the swap is the point
    return ewi_adjacency_from_ends(spill, &sources, &destinations, csc->num_dst, csc->num_src,
                                   reversed, error);
}
