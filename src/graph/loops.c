#include "base/bits.h"
#include "graph/adjacency.h"

/* The loops among 64 consecutive edge ids, and how many come before those. */
typedef struct {
    uint64_t bits;
    int64_t before;
} loop_word;

/* Returns the number of loops. */
static int64_t mark_loops(const ew_csc *csc, loop_word *words) {
    const int64_t *offsets = csc->offsets.data;
    const int32_t *indices = csc->indices.data;
    for (int64_t row = 0; row < csc->num_dst; row++) {
        for (int64_t at = offsets[row], end = offsets[row + 1]; at < end; at++) {
            if (indices[at] != row) continue;
            int64_t id = ewi_edge_at(csc, at);
            words[id / EWI_WORD_BITS].bits |= UINT64_C(1) << id % EWI_WORD_BITS;
        }
    }
    int64_t count = 0;
    for (int64_t word = 0; word < ewi_ceil_div(csc->num_edges, EWI_WORD_BITS); word++) {
        words[word].before = count;
        count += __builtin_popcountll(words[word].bits);
    }
    return count;
}

/* An edge's id once the loops are gone. */
static int64_t closed_up(const loop_word *words, int64_t id) {
    loop_word word = words[id / EWI_WORD_BITS];
    uint64_t lower = word.bits & ((UINT64_C(1) << id % EWI_WORD_BITS) - 1);
    return id - word.before - (lower ? __builtin_popcountll(lower) : 0);
}

/* Fills the arrays that `made` has. New loops get ids from `first_loop`. */
EWI_INLINE void copy_rows(ew_csc csc, bool drops, const loop_word *words, int64_t loops,
                          int64_t first_loop, ew_csc *made) {
    const int64_t *offsets = csc.offsets.data;
    const int32_t *indices = csc.indices.data;
    int64_t *new_offsets = made->offsets.data, count = 0;
    int32_t *new_indices = made->indices.data;
    void *ids = made->edge_ids.data;
    bool wide = made->edge_ids.dtype == EW_INT64;
    new_offsets[0] = 0;
    for (int64_t row = 0; row < csc.num_dst; row++) {
        for (int64_t at = offsets[row], end = offsets[row + 1]; at < end; at++) {
            if (drops && indices[at] == row) continue;
            int64_t id = ids ? ewi_edge_at(&csc, at) : 0;
            if (ids) ewi_set_index(ids, wide, count, drops ? closed_up(words, id) : id);
            new_indices[count++] = indices[at];
        }
        if (row < loops && ids) ewi_set_index(ids, wide, count, first_loop + row);
        if (row < loops) new_indices[count++] = (int32_t)row;
        new_offsets[row + 1] = count;
    }
    made->num_edges = made->indices.shape[0] = count;
}

static ew_status change_loops(const ew_csc *csc, bool drops, bool adds, bool with_ids,
                              ew_adjacency **changed, ew_error *error) {
    int64_t loops = adds ? ewi_min(csc->num_src, csc->num_dst) : 0, kept = csc->num_edges;
    EWI_SCOPED_ARRAY(words);
    if (drops && with_ids) {
        EWI_TRY(
            ewi_vector_filled(EW_INT64, 2 * ewi_ceil_div(kept, EWI_WORD_BITS), 0, &words, error));
        kept -= mark_loops(csc, words.data);
    }
    int64_t most = kept + loops;
    EWI_SCOPED(ewi_csc_release) ew_csc made = {csc->num_src, csc->num_dst};
    EWI_TRY(ewi_vector_create(EW_INT64, csc->num_dst + 1, &made.offsets, error));
    EWI_TRY(ewi_vector_create(EW_INT32, most, &made.indices, error));
    if (with_ids)
        EWI_TRY(
            ewi_vector_create(most > INT32_MAX ? EW_INT64 : EW_INT32, most, &made.edge_ids, error));
    if (drops)
        copy_rows(*csc, true, words.data, loops, kept, &made);
    else
        copy_rows(*csc, false, NULL, loops, kept, &made);
    return ewi_adjacency_from_valid_csc(&made, changed, error);
}

ew_status ew_adjacency_change_loops(ew_adjacency *adjacency, bool drop, bool add,
                                    ew_adjacency **changed, ew_error *error) {
    *changed = NULL;
    EWI_TRY(ew_adjacency_check(adjacency, true, error));
    return change_loops(&adjacency->csc, drop, add, true, changed, error);
}

ew_status ewi_adjacency_looped(ew_adjacency *adjacency, ew_adjacency **looped, ew_error *error) {
    if (!adjacency->looped) {
        ew_adjacency *built;
        EWI_TRY(ew_adjacency_check(adjacency, false, error));
        EWI_TRY(change_loops(&adjacency->csc, true, true, false, &built, error));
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
