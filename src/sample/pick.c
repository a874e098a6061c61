/* Nearly every read here misses the cache, so each kind of read has its own loop, in which many
 * misses are in flight at once. Subsets come from Floyd's algorithm (Bentley, "A sample of
 * brilliance", 1987): one random number for each edge, whatever the degree. */
#include "sample/pick.h"

#include "base/random.h"

enum {
    NODES_AHEAD = 24,
    BLOCK_NODES = 32, /* whose edges are requested while the block before is read */
    WORD_BITS = 64,
};

typedef struct {
    int64_t start, degree;
} span;

ew_status ewi_picked_create(ewi_picked *picked, ew_error *error) {
    EWI_TRY(ewi_vector_filled(EW_INT64, 1, 0, &picked->offsets, error));
    EWI_TRY(ewi_vector_create(EW_INT32, 0, &picked->sources, error));
    return ewi_vector_create(EW_INT64, 0, &picked->positions, error);
}

void ewi_picked_release(ewi_picked *picked) {
    ew_array_release(&picked->offsets);
    ew_array_release(&picked->sources);
    ew_array_release(&picked->positions);
}

void ewi_pick_scratch_release(ewi_pick_scratch *scratch) {
    ew_array_release(&scratch->spans);
    ew_array_release(&scratch->taken);
}

/* Fills the spans and the row ends after row_ends[0], and returns the largest degree. */
static int64_t measure_rows(const ew_csc *csc, const ewi_pick_request *request,
                            span *restrict spans, int64_t *restrict row_ends) {
    const int64_t *offsets = csc->offsets.data, *frontier = request->frontier;
    int64_t count = request->count, end = row_ends[0], largest = 0;
    int64_t most = request->fanout < 0 ? INT64_MAX : request->fanout;
    int64_t least = request->replace ? ewi_max(request->fanout, 0) : 0;
    for (int64_t at = 0; at < count; at++) {
        __builtin_prefetch(&offsets[frontier[ewi_min(at + NODES_AHEAD, count - 1)]]);
        int64_t start = offsets[frontier[at]], degree = offsets[frontier[at] + 1] - start;
        spans[at] = (span){start, degree};
        largest = ewi_max(largest, degree);
        end += ewi_max(ewi_min(degree, most), degree ? least : 0);
        row_ends[at + 1] = end;
    }
    return largest;
}

EWI_INLINE void draw_from_few(span row, int64_t wanted, uint64_t stream, int64_t *restrict out) {
    uint64_t taken = 0;
    for (int64_t newest = row.degree - wanted; newest < row.degree; newest++) {
        int64_t choice = ewi_random_below(&stream, newest + 1);
        choice = taken >> choice & 1 ? newest : choice;
        taken |= UINT64_C(1) << choice;
        *out++ = row.start + choice;
    }
}

/* `taken` is all zero before and after. */
EWI_INLINE void draw_from_many(span row, int64_t wanted, uint64_t stream, uint64_t *restrict taken,
                               int64_t *restrict out) {
    for (int64_t at = 0; at < wanted; at++) {
        uint64_t newest = (uint64_t)(row.degree - wanted + at);
        uint64_t choice = (uint64_t)ewi_random_below(&stream, (int64_t)newest + 1);
        choice = taken[choice / WORD_BITS] >> choice % WORD_BITS & 1 ? newest : choice;
        taken[choice / WORD_BITS] |= UINT64_C(1) << choice % WORD_BITS;
        out[at] = row.start + (int64_t)choice;
    }
    for (int64_t at = 0; at < wanted; at++)
        taken[(uint64_t)(out[at] - row.start) / WORD_BITS] = 0;
}

EWI_INLINE void draw_row(const ewi_pick_request *request, int64_t at, span row, int64_t wanted,
                         uint64_t *taken, int64_t *restrict out) {
    uint64_t identity = (uint64_t)request->frontier[at];
    if (request->nodes_repeat) identity |= (uint64_t)at << 32;
    uint64_t stream = ewi_subkey(request->key, identity);
    if (request->replace && request->fanout >= 0) {
        for (int64_t draw = 0; draw < wanted; draw++)
            out[draw] = row.start + ewi_random_below(&stream, row.degree);
    } else if (wanted == row.degree) {
        for (int64_t edge = 0; edge < wanted; edge++)
            out[edge] = row.start + edge;
    } else if (row.degree <= WORD_BITS) {
        draw_from_few(row, wanted, stream, out);
    } else {
        draw_from_many(row, wanted, stream, taken, out);
    }
}

static void draw_rows(const ew_csc *csc, ewi_pick_request request, const ewi_pick_scratch *scratch,
                      const int64_t *row_ends, const ewi_picked *picked) {
    const span *spans = scratch->spans.data;
    const int32_t *indices = csc->indices.data;
    int64_t *positions = picked->positions.data, unread = row_ends[0];
    int32_t *sources = picked->sources.data;
    for (int64_t first = 0; first < request.count; first += BLOCK_NODES) {
        for (int64_t at = first; at < ewi_min(first + BLOCK_NODES, request.count); at++) {
            int64_t wanted = row_ends[at + 1] - row_ends[at], *out = positions + row_ends[at];
            draw_row(&request, at, spans[at], wanted, scratch->taken.data, out);
            for (int64_t edge = 0; edge < wanted; edge++)
                __builtin_prefetch(&indices[out[edge]]);
        }
        for (; unread < row_ends[first]; unread++)
            sources[unread] = indices[positions[unread]];
    }
    for (; unread < row_ends[request.count]; unread++)
        sources[unread] = indices[positions[unread]];
}

ew_status ewi_pick_uniform(const ew_csc *csc, const ewi_pick_request *request,
                           ewi_pick_scratch *scratch, ewi_picked *picked, ew_error *error) {
    int64_t rows_before = picked->offsets.shape[0] - 1;
    if (scratch->spans.shape[0] < 2 * request->count) {
        ew_array_release(&scratch->spans);
        EWI_TRY(ewi_vector_create(EW_INT64, 3 * request->count, &scratch->spans, error));
    }
    EWI_TRY(ewi_array_resize(&picked->offsets, rows_before + request->count + 1, error));
    int64_t *row_ends = (int64_t *)picked->offsets.data + rows_before;
    int64_t words =
        ewi_ceil_div(measure_rows(csc, request, scratch->spans.data, row_ends), WORD_BITS);
    if (scratch->taken.shape[0] < words) {
        ew_array_release(&scratch->taken);
        EWI_TRY(ewi_vector_filled(EW_INT64, 2 * words, 0, &scratch->taken, error));
    }
    EWI_TRY(ewi_array_resize(&picked->sources, row_ends[request->count], error));
    EWI_TRY(ewi_array_resize(&picked->positions, row_ends[request->count], error));
    draw_rows(csc, *request, scratch, row_ends, picked);
    return EW_OK;
}
