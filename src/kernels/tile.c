#include "kernels/tile.h"

#include "base/parallel.h"

#include <string.h>

enum {
    ROWS_AHEAD = 8,
    RUN = 8,                   /* rows are copied in runs, and the next row overwrites the excess */
    EDGE_OVERHEAD = 8,         /* in elements */
    WORK_PER_THREAD = 1 << 15, /* elements */
    PREFETCHED_INDEX_BYTES = 512,
    MERGE_GRAIN = 64,
};

EWI_INLINE void widen(int64_t *restrict to, const int32_t *restrict from, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        to[at] = from[at];
}

EWI_INLINE void stage_edges(const ew_csc *csc, int64_t position, int count, unsigned lists,
                            ewi_tile *tile, int at) {
    if (lists & 1U << EWI_SOURCE_LIST)
        widen(tile->lists[EWI_SOURCE_LIST] + at, (const int32_t *)csc->indices.data + position,
              count);
    if (!(lists & 1U << EWI_EDGE_LIST)) return;
    int64_t *restrict ids = tile->lists[EWI_EDGE_LIST] + at;
    if (csc->edge_ids.dtype == EW_INT32) {
        widen(ids, (const int32_t *)csc->edge_ids.data + position, count);
    } else {
        const ew_csc unaliased = *csc;
        for (int edge = 0; edge < count; edge++)
            ids[edge] = ewi_edge_at(&unaliased, position + edge);
    }
}

static void stage_scattered_rows(const ewi_plan *plan, ewi_task task, unsigned lists,
                                 ewi_tile *tile) {
    const ew_csc *csc = plan->csc;
    const int64_t *offsets = csc->offsets.data;
    int64_t starts[EWI_TILE_ROWS];
    for (int at = 0; at < task.count; at++) {
        int64_t row = tile->rows[at] = plan->order[task.first + at];
        starts[at] = offsets[row];
        tile->offsets[at + 1] = tile->offsets[at] + (int32_t)(offsets[row + 1] - starts[at]);
    }
    for (int at = -ROWS_AHEAD; at < task.count; at++) {
        int later = at + ROWS_AHEAD;
        if (later < task.count) {
            int64_t degree = tile->offsets[later + 1] - tile->offsets[later];
            int64_t bytes = ewi_min(4 * degree + 1, PREFETCHED_INDEX_BYTES);
            ewi_prefetch_range((const int32_t *)csc->indices.data + starts[later], bytes);
            if (lists & 1U << EWI_EDGE_LIST && csc->edge_ids.dtype == EW_INT32)
                ewi_prefetch_range((const int32_t *)csc->edge_ids.data + starts[later], bytes);
        }
        if (at >= 0)
            stage_edges(csc, starts[at], tile->offsets[at + 1] - tile->offsets[at], lists, tile,
                        tile->offsets[at]);
    }
}

static void stage_targets(ewi_tile *tile) {
    int64_t *targets = tile->lists[EWI_TARGET_LIST];
    for (int at = 0; at < tile->count; at++) {
        int64_t row = tile->rows[at], edge = tile->offsets[at], end = tile->offsets[at + 1];
        do {
            for (int lane = 0; lane < RUN; lane++)
                targets[edge + lane] = row;
        } while ((edge += RUN) < end);
    }
}

static void count_from(int64_t first, int64_t *list, int count) {
    for (int at = 0; at < count; at++)
        list[at] = first + at;
}

static void finish_lists(ewi_tile *tile, unsigned lists) {
    if (lists & 1U << EWI_LOCAL_LIST) count_from(0, tile->lists[EWI_LOCAL_LIST], tile->edges);
    for (int list = 0; list < EWI_LISTS; list++)
        if (lists & 1U << list)
            memset(tile->lists[list] + tile->edges, 0, EWI_LIST_PADDING * sizeof(int64_t));
}

static int64_t row_of(const ewi_plan *plan, ewi_task task) {
    return plan->order ? plan->order[task.first] : task.first;
}

void ewi_tile_stage(const ewi_plan *plan, ewi_task task, unsigned lists, ewi_tile *tile) {
    const int64_t *offsets = plan->csc->offsets.data;
    int64_t row = row_of(plan, task);
    if (task.count < 0) __builtin_unreachable();
    tile->count = task.count ? task.count : 1;
    tile->partial = task.count ? -1 : task.partial;
    tile->first_rank = (int64_t)task.piece * EWI_TILE_EDGES;
    tile->offsets[0] = 0;
    if (plan->order && task.count) {
        stage_scattered_rows(plan, task, lists, tile);
    } else {
        int64_t start = offsets[row] + tile->first_rank;
        for (int at = 0; at < tile->count; at++) {
            tile->rows[at] = row + at;
            tile->offsets[at + 1] = (int32_t)ewi_min(offsets[row + at + 1] - start, EWI_TILE_EDGES);
        }
        stage_edges(plan->csc, start, tile->offsets[tile->count], lists, tile, 0);
    }
    tile->edges = tile->offsets[tile->count];
    if (lists & 1U << EWI_TARGET_LIST) stage_targets(tile);
    finish_lists(tile, lists);
}

void ewi_tile_redirect(ewi_tile *tile, const int64_t *source_rows) {
    int64_t *sources = tile->lists[EWI_SOURCE_LIST];
    for (int edge = 0; edge < tile->edges; edge++)
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.ArraySubscript): the list is staged
        sources[edge] = source_rows[sources[edge]];
}

typedef struct {
    const ewi_plan *plan;
    const ewi_walk *walk;
    const ew_array *edge_list;
} walker;

static void visit_tasks(void *context, int64_t begin, int64_t end, int thread) {
    const ewi_plan *plan = ((const walker *)context)->plan;
    const ewi_walk *walk = ((const walker *)context)->walk;
    ewi_tile tile;
    tile.thread = thread;
    for (int64_t at = begin; at < end; at++) {
        if (walk->hubs_only && plan->tasks[at].count) continue;
        ewi_tile_stage(plan, plan->tasks[at], walk->lists, &tile);
        if (walk->source_rows) ewi_tile_redirect(&tile, walk->source_rows);
        walk->visit(walk->context, &tile);
    }
}

static void merge_hubs(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const ewi_plan *plan = ((const walker *)context)->plan;
    const ewi_walk *walk = ((const walker *)context)->walk;
    const int64_t *offsets = plan->csc->offsets.data;
    for (const ewi_task *task = plan->tasks + begin; task < plan->tasks + end; task++) {
        if (task->count || task->piece) continue;
        int64_t row = row_of(plan, *task), degree = offsets[row + 1] - offsets[row];
        walk->merge(walk->context,
                    (ewi_hub){row, degree, task->partial, ewi_ceil_div(degree, EWI_TILE_EDGES)});
    }
}

static int threads_for(const ewi_walk *walk, int64_t items) {
    double work = (double)items * (double)(walk->width + EDGE_OVERHEAD);
    int threads = walk->most_threads ? walk->most_threads : ew_get_num_threads();
    return work < (double)threads * WORK_PER_THREAD ? 1 + (int)(work / WORK_PER_THREAD) : threads;
}

static void visit_edges(void *context, int64_t begin, int64_t end, int thread) {
    const ewi_walk *walk = ((const walker *)context)->walk;
    const ew_array *edge_list = ((const walker *)context)->edge_list;
    const int32_t *sources = edge_list->data, *targets = sources + edge_list->shape[1];
    ewi_tile tile;
    tile.thread = thread;
    tile.count = 0;
    for (int64_t first = begin; first < end; first += EWI_TILE_EDGES) {
        tile.edges = (int)ewi_min(EWI_TILE_EDGES, end - first);
        if (walk->lists & 1U << EWI_SOURCE_LIST)
            widen(tile.lists[EWI_SOURCE_LIST], sources + first, tile.edges);
        if (walk->lists & 1U << EWI_TARGET_LIST)
            widen(tile.lists[EWI_TARGET_LIST], targets + first, tile.edges);
        count_from(first, tile.lists[EWI_EDGE_LIST], tile.edges);
        finish_lists(&tile, walk->lists);
        walk->visit(walk->context, &tile);
    }
}

void ewi_walk_edges(const ew_array *edge_list, const ewi_walk *walk) {
    int64_t edges = edge_list->shape[1];
    int threads = threads_for(walk, edges);
    int64_t grain = ewi_min(edges / (8L * threads) + EWI_LIST_PADDING, 16L * EWI_TILE_EDGES);
    ewi_parallel_for(threads, edges, grain, visit_edges, &(walker){NULL, walk, edge_list});
}

void ewi_walk_tiles(const ewi_plan *plan, const ewi_walk *walk) {
    if (walk->hubs_only && !plan->num_partials) return;
    walker context = {plan, walk};
    int threads = threads_for(walk, plan->csc->num_edges + plan->csc->num_dst);
    /* Runs of tiles keep a community in one core's cache. */
    int64_t grain = ewi_min(ewi_max(plan->num_tasks / (32L * threads), 1), 64);
    ewi_parallel_for(threads, plan->num_tasks, grain, visit_tasks, &context);
    if (walk->merge && plan->num_partials)
        ewi_parallel_for(threads, plan->num_tasks, MERGE_GRAIN, merge_hubs, &context);
}
