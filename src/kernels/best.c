/* Each row's best scores so far are a heap with the worst on top. Once that is any good, nearly
 * every run of new scores is dismissed by one vector comparison. */
#include "base/parallel.h"
#include "kernels/operands.h"

enum { RUN = 32, GRAIN_SCORES = 1 << 16 };

typedef struct {
    const ew_array *scores, *best, *columns;
    int64_t first_column;
} best_job;

typedef struct {
    float *scores;
    int64_t *columns, size;
} heap;

static bool is_worse(heap own, int64_t at, float score, int64_t column) {
    return own.scores[at] < score || (own.scores[at] == score && own.columns[at] > column);
}

static void replace_worst(heap own, float score, int64_t column) {
    int64_t at = 0;
    for (int64_t child = 1; child < own.size; at = child, child = 2 * at + 1) {
        child +=
            child + 1 < own.size && is_worse(own, child + 1, own.scores[child], own.columns[child]);
        if (!is_worse(own, child, score, column)) break;
        own.scores[at] = own.scores[child];
        own.columns[at] = own.columns[child];
    }
    own.scores[at] = score;
    own.columns[at] = column;
}

static bool any_above(const float *scores, float least) {
    int found = 0;
#pragma GCC unroll 1 /* or it is unrolled in place of being vectorised */
    for (int at = 0; at < RUN; at++)
        found |= scores[at] > least ? -1 : 0;
    return found;
}

static void update_rows(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const best_job *job = context;
    int64_t width = job->scores->shape[1], size = job->best->shape[1];
    for (int64_t row = begin; row < end; row++) {
        const float *scores = ewi_row_in(job->scores, row);
        heap own = {ewi_row_in(job->best, row), (int64_t *)job->columns->data + row * size, size};
        for (int64_t first = 0; first < width; first += RUN) {
            if (first + RUN <= width && !any_above(scores + first, own.scores[0])) continue;
            for (int64_t at = first; at < ewi_min(first + RUN, width); at++)
                if (scores[at] > own.scores[0])
                    replace_worst(own, scores[at], job->first_column + at);
        }
    }
}

ew_status ew_keep_best(const ew_array *scores, int64_t first_column, const ew_array *best,
                       const ew_array *columns, ew_error *error) {
    EWI_TRY(ewi_check_float_matrix(scores, "the scores", -1, -1, error));
    int64_t rows = scores->shape[0], width = scores->shape[1];
    EWI_TRY(ewi_check_float_matrix(best, "the best scores", rows, -1, error));
    ew_array expected = *best;
    expected.dtype = EW_INT64;
    EWI_TRY(ewi_check_like(columns, "their columns", &expected, error));
    if (first_column < 0 || first_column > INT64_MAX - width)
        return EWI_FAIL(error, EW_INVALID, "columns cannot start at %" PRId64, first_column);
    if (!width || !best->shape[1]) return EW_OK;
    ewi_parallel_for(ew_get_num_threads(), rows, ewi_ceil_div(GRAIN_SCORES, width), update_rows,
                     &(best_job){scores, best, columns, first_column});
    return EW_OK;
}
