#include "graph/adjacency.h"

static ew_status build_looped(const ew_csc *csc, ew_adjacency **looped, ew_error *error) {
    int64_t loops = ewi_min(csc->num_src, csc->num_dst), rows = csc->num_dst, count = 0;
    EWI_SCOPED(ewi_csc_release) ew_csc made = {csc->num_src, rows};
    EWI_TRY(ewi_vector_create(EW_INT64, rows + 1, &made.offsets, error));
    EWI_TRY(ewi_vector_create(EW_INT32, csc->num_edges + loops, &made.indices, error));
    const int64_t *offsets = csc->offsets.data;
    const int32_t *indices = csc->indices.data;
    int64_t *new_offsets = made.offsets.data;
    int32_t *new_indices = made.indices.data;
    new_offsets[0] = 0;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t at = offsets[row], end = offsets[row + 1]; at < end; at++) {
            new_indices[count] = indices[at];
            count += indices[at] != row;
        }
        if (row < loops) new_indices[count++] = (int32_t)row;
        new_offsets[row + 1] = count;
    }
    made.num_edges = made.indices.shape[0] = count;
    return ewi_adjacency_from_valid_csc(&made, looped, error);
}

ew_status ewi_adjacency_looped(ew_adjacency *adjacency, ew_adjacency **looped, ew_error *error) {
    if (!adjacency->looped) {
        ew_adjacency *built;
        EWI_TRY(ew_adjacency_check(adjacency, false, error));
        EWI_TRY(build_looped(&adjacency->csc, &built, error));
        ewi_cache_adjacency(adjacency, &adjacency->looped, built);
    }
    *looped = adjacency->looped;
    return EW_OK;
}

ew_status ew_adjacency_count_loops(ew_adjacency *adjacency, ew_array *loops, ew_error *error) {
    const ew_csc *csc = &adjacency->csc;
    EWI_TRY(ew_adjacency_check(adjacency, false, error));
    EWI_TRY(ewi_vector_create(EW_INT64, csc->num_dst, loops, error));
    const int64_t *offsets = csc->offsets.data;
    const int32_t *indices = csc->indices.data;
    for (int32_t row = 0; row < csc->num_dst; row++) {
        int64_t count = 0;
        for (int64_t at = offsets[row]; at < offsets[row + 1]; at++)
            count += indices[at] == row;
        ((int64_t *)loops->data)[row] = count;
    }
    return EW_OK;
}
