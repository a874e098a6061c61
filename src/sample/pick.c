/* Nearly every read here misses the cache, so each kind of read has its own loop, in which many
 * misses are in flight at once. */
#include "sample/pick.h"

#include "base/rows.h"
#include "sample/row.h"

enum {
    NODES_AHEAD = 24,
    SEARCHES_AHEAD = 8,
    TRIES = 4,        /* for each hidden edge that was drawn */
    BLOCK_NODES = 32, /* whose edges are requested while the block before is read */
};

enum { TRIES_PART, TOP_UP_PART }; /* of a node's stream */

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

typedef struct {
    const ew_csc *csc;
    ewi_pick_request request;
    ewi_row_rule rule;
    ewi_span *spans;
    int64_t *row_ends; /* from the end of the row before the first */
    ewi_picked *picked;
} picking;

static void find_spans(const picking *job) {
    const int64_t *offsets = job->csc->offsets.data;
    const int64_t *frontier = job->request.rows ? job->request.rows : job->request.frontier;
    ewi_span *restrict spans = job->spans;
    ewi_ask_for_rows(&job->csc->offsets, (ewi_rows){frontier, job->request.count, 1});
    for (int64_t at = 0, count = job->request.count; at < count; at++) {
        __builtin_prefetch(&offsets[frontier[ewi_min(at + NODES_AHEAD, count - 1)]]);
        spans[at] =
            (ewi_span){offsets[frontier[at]], offsets[frontier[at] + 1] - offsets[frontier[at]]};
    }
}

/* What a search of the row's 8-byte values reads first, which for a short row is all of it. */
EWI_INLINE void prefetch_search(const void *values, ewi_span row) {
    for (int64_t quarter = 0; quarter <= 4; quarter++)
        __builtin_prefetch((const int64_t *)values + row.start +
                           ewi_max(row.degree - 1, 0) * quarter / 4);
}

static void cut_at_deadlines(const picking *job, const int64_t *times) {
    const ewi_pick_request request = job->request;
    for (int64_t at = 0; at < request.count; at++) {
        ewi_span *row = &job->spans[at];
        prefetch_search(times, job->spans[ewi_min(at + SEARCHES_AHEAD, request.count - 1)]);
        row->degree =
            ewi_times_up_to(times + row->start, row->degree, ewi_deadline_of(&request, at));
    }
}

/* Fills the row ends, and returns the largest degree. */
static int64_t count_edges(const picking *job) {
    int64_t *restrict row_ends = job->row_ends, end = row_ends[0], largest = 0;
    int64_t most = job->request.fanout < 0 ? INT64_MAX : job->request.fanout;
    int64_t least = job->rule.replace ? most : 0;
    for (int64_t at = 0, count = job->request.count; at < count; at++) {
        int64_t degree = job->spans[at].degree;
        largest = ewi_max(largest, degree);
        row_ends[at + 1] = end += ewi_max(ewi_min(degree, most), degree ? least : 0);
    }
    return largest;
}

static void draw_rows(const picking job) {
    const int32_t *indices = job.csc->indices.data;
    const int64_t *row_ends = job.row_ends, count = job.request.count;
    int64_t *positions = job.picked->positions.data, unread = row_ends[0];
    int32_t *sources = job.picked->sources.data;
    for (int64_t first = 0; first < count; first += BLOCK_NODES) {
        for (int64_t at = first; at < ewi_min(first + BLOCK_NODES, count); at++) {
            int64_t wanted = row_ends[at + 1] - row_ends[at], *out = positions + row_ends[at];
            if (job.rule.sums)
                prefetch_search(job.rule.sums, job.spans[ewi_min(at + SEARCHES_AHEAD, count - 1)]);
            ewi_draw_row(&job.rule, job.spans[at], wanted, ewi_stream_of(&job.request, at), out);
            for (int64_t edge = 0; edge < wanted; edge++)
                __builtin_prefetch(&indices[out[edge]]);
        }
        for (; unread < row_ends[first]; unread++)
            sources[unread] = indices[positions[unread]];
    }
    for (; unread < row_ends[count]; unread++)
        sources[unread] = indices[positions[unread]];
}

/* The shortest end of a row that has `wanted` edges that are not hidden, or the whole row. */
static ewi_span visible_end(const picking *job, int64_t at, int64_t wanted) {
    const int32_t *indices = job->csc->indices.data;
    int64_t start = job->spans[at].start, end = start + job->spans[at].degree, first = end;
    while (wanted && first > start)
        wanted -= !ewi_hides(job->request.hiding, indices[--first], job->request.frontier[at]);
    return (ewi_span){first, end - first};
}

/* Draws up to `missing` more edges for a node that has `*end - begin`, from those that are not
 * hidden. Going on with a draw like this is the same as never having had the hidden edges. */
static ew_status top_up(const picking *job, int64_t at, int64_t begin, int64_t missing,
                        int64_t *end, ew_error *error) {
    ewi_row_rule rule = job->rule;
    /* A link is usually its own ends' latest edge, so a hub would be read once for each link. */
    ewi_span row = rule.takes_last ? visible_end(job, at, *end - begin + missing) : job->spans[at];
    ewi_span rest = {0, 0};
    const int32_t *indices = job->csc->indices.data;
    int64_t *positions = job->picked->positions.data;
    EWI_SCOPED_ARRAY(left);
    EWI_SCOPED_ARRAY(left_sums);
    EWI_TRY(ewi_vector_create(EW_INT64, row.degree, &left, error));
    EWI_TRY(ewi_vector_create(EW_FLOAT64, rule.sums ? row.degree : 0, &left_sums, error));
    for (int64_t edge = begin; edge < *end && !rule.replace; edge++)
        ewi_set_bit(rule.taken, positions[edge] - row.start);
    double sum = 0;
    for (int64_t rank = 0; rank < row.degree; rank++) {
        if (ewi_bit_at(rule.taken, rank) ||
            ewi_hides(job->request.hiding, indices[row.start + rank], job->request.frontier[at]))
            continue;
        if (rule.sums)
            ((double *)left_sums.data)[rest.degree] = sum +=
                ewi_weight_at(rule.sums + row.start, rank);
        ((int64_t *)left.data)[rest.degree++] = row.start + rank;
    }
    ewi_clear_taken(rule.taken, row, positions + begin, *end - begin);
    if (rule.sums) rule.sums = left_sums.data;
    if (!rule.replace || !rest.degree) missing = ewi_min(missing, rest.degree);
    ewi_draw_row(&rule, rest, missing, ewi_subkey(~ewi_stream_of(&job->request, at), TOP_UP_PART),
                 positions + *end);
    for (; missing--; ++*end) {
        positions[*end] = ((const int64_t *)left.data)[positions[*end]];
        ((int32_t *)job->picked->sources.data)[*end] = indices[positions[*end]];
    }
    return EW_OK;
}

/* The same by a few tries, which in a long row nearly always succeed. */
static void try_again(const picking *job, int64_t at, int64_t begin, int64_t wanted_end,
                      int64_t *end) {
    ewi_span row = job->spans[at];
    const ewi_row_rule *rule = &job->rule;
    int64_t *positions = job->picked->positions.data;
    uint64_t stream = ewi_subkey(~ewi_stream_of(&job->request, at), TRIES_PART);
    for (int64_t edge = begin; edge < *end; edge++)
        ewi_set_bit(rule->taken, positions[edge] - row.start);
    for (int64_t tries = TRIES * (wanted_end - *end); tries && *end < wanted_end; tries--) {
        int64_t rank = rule->sums ? ewi_draw_weighted(rule->sums + row.start, row.degree, &stream)
                                  : ewi_random_below(&stream, row.degree);
        int32_t source = ((const int32_t *)job->csc->indices.data)[row.start + rank];
        if ((!rule->replace && ewi_bit_at(rule->taken, rank)) ||
            ewi_hides(job->request.hiding, source, job->request.frontier[at]))
            continue;
        ewi_set_bit(rule->taken, rank);
        ((int32_t *)job->picked->sources.data)[*end] = source;
        positions[(*end)++] = row.start + rank;
    }
    ewi_clear_taken(rule->taken, row, positions + begin, *end - begin);
}

/* Few draws meet a hidden edge, and a row is read whole only when trying again fails too. */
static ew_status replace_hidden(const picking *job, ew_error *error) {
    ewi_hiding hiding = job->request.hiding;
    int64_t *positions = job->picked->positions.data, end = job->row_ends[0];
    int32_t *sources = job->picked->sources.data;
    for (int64_t at = 0, edge = end; at < job->request.count; job->row_ends[++at] = end) {
        int64_t node = job->request.frontier[at], begin = end, drawn = job->row_ends[at + 1] - edge;
        for (; edge < job->row_ends[at + 1]; edge++) {
            positions[end] = positions[edge];
            sources[end] = sources[edge];
            end += !ewi_hides(hiding, sources[edge], node);
        }
        if (end - begin == drawn || (!job->rule.replace && drawn == job->spans[at].degree))
            continue;
        if (!job->rule.takes_last) try_again(job, at, begin, begin + drawn, &end);
        if (end - begin < drawn)
            EWI_TRY(top_up(job, at, begin, drawn - (end - begin), &end, error));
    }
    job->picked->sources.shape[0] = job->picked->positions.shape[0] = end;
    return EW_OK;
}

ew_status ewi_pick(const ew_edge_order *order, const ewi_pick_request *request,
                   ewi_pick_scratch *scratch, ewi_picked *picked, ew_error *error) {
    int64_t rows_before = picked->offsets.shape[0] - 1;
    if (scratch->spans.shape[0] < 2 * request->count) {
        ew_array_release(&scratch->spans);
        EWI_TRY(ewi_vector_create(EW_INT64, 3 * request->count, &scratch->spans, error));
    }
    EWI_TRY(ewi_array_resize(&picked->offsets, rows_before + request->count + 1, error));
    bool takes_last = request->takes_last && (order->times.data || order->cumulative.data);
    picking job = {&order->adjacency->csc,
                   *request,
                   {request->replace && request->fanout >= 0, request->takes_first, takes_last,
                    takes_last ? NULL : order->cumulative.data},
                   scratch->spans.data,
                   (int64_t *)picked->offsets.data + rows_before,
                   picked};
    find_spans(&job);
    if (request->deadlines && order->times.data) cut_at_deadlines(&job, order->times.data);
    int64_t words = ewi_ceil_div(count_edges(&job), EWI_WORD_BITS);
    if (scratch->taken.shape[0] < words) {
        ew_array_release(&scratch->taken);
        EWI_TRY(ewi_vector_filled(EW_INT64, 2 * words, 0, &scratch->taken, error));
    }
    job.rule.taken = scratch->taken.data;
    EWI_TRY(ewi_array_resize(&picked->sources, job.row_ends[request->count], error));
    EWI_TRY(ewi_array_resize(&picked->positions, job.row_ends[request->count], error));
    /* Most rows lie within the page that they start in, and hubs tend to stay in memory. */
    ewi_ask_for_rows(&job.csc->indices, (ewi_rows){scratch->spans.data, request->count, 2});
    draw_rows(job);
    return request->hiding.flags ? replace_hidden(&job, error) : EW_OK;
}
