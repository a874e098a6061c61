#include "kernels/cpu/functions.h"
#include "kernels/cpu/kernels.h"

#ifndef HALF_WIDTH

enum { LOG_SUM, BASELINE, RIGHT };

/* A baseline is the dot product of an output and its gradient, which the softmax subtracts. */
void KERNEL(write_records)(const ewi_record_args *args, int64_t begin, int64_t end) {
    int64_t heads = args->heads, width = args->width, last = width - LANES;
    ivec fresh = last_lanes((width + LANES - 1) % LANES + 1);
    for (int64_t node = begin; node < end; node++) {
        for (int64_t head = 0, at = node * heads; head < heads; head++, at++) {
            const real *out = (const real *)args->out + at * width,
                       *grad = (const real *)args->grad + at * width;
            real *record = (real *)args->records + node * EWI_RECORD_FIELDS * heads + head;
            vec dot =
                width ? choose(fresh, load(out + last) * load(grad + last), splat(0)) : splat(0);
            for (int64_t column = 0; column < last; column += LANES)
                dot += load(out + column) * load(grad + column);
            record[LOG_SUM * heads] = ((const real *)args->log_sums)[at];
            record[BASELINE * heads] = sum_of_lanes(dot);
            if (args->right) record[RIGHT * heads] = ((const real *)args->right)[at];
        }
    }
}

void KERNEL(read_records)(const ewi_record_args *args, const ewi_score_args *scores,
                          const ewi_tile *tile) {
    enum { EDGES_AHEAD = 24 };
    const int64_t *sources = tile->lists[EWI_SOURCE_LIST], *targets = tile->lists[EWI_TARGET_LIST];
    const real *left = args->right ? args->left : NULL;
    real *log_sums = scores->log_sums, *baselines = scores->baselines, *raw = scores->raw;
    int64_t heads = args->heads, stride = EWI_RECORD_FIELDS * heads, edges = tile->edges;
    for (int64_t next = 0; next < heads; next += LANES) {
        int64_t head = ewi_min(next, heads - LANES);
        const real *records = (const real *)args->records + head;
        for (int64_t edge = 0, at = head; edge < edges; edge++, at += heads) {
            const real *record = records + sources[edge] * stride,
                       *later = records + sources[edge + EDGES_AHEAD] * stride;
            __builtin_prefetch(later);
            __builtin_prefetch(later + RIGHT * heads + LANES - 1);
            store(log_sums + at, load(record + LOG_SUM * heads));
            store(baselines + at, load(record + BASELINE * heads));
            if (!left) continue;
            __builtin_prefetch(left + targets[edge + EDGES_AHEAD] * heads + head);
            store(raw + at,
                  load(left + targets[edge] * heads + head) + load(record + RIGHT * heads));
        }
    }
}

#endif
