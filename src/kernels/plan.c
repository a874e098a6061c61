#include "kernels/plan.h"

/* A plan is cached as one array: this, the order if there is one, and the tasks. */
typedef struct {
    int64_t order_length, num_tasks, num_partials, largest_degree;
} plan_header;

static ewi_plan view_of(const ew_csc *csc, const ew_array *cached) {
    const plan_header *header = cached->data;
    const int32_t *order = (const int32_t *)(header + 1);
    return (ewi_plan){csc,
                      header->order_length ? order : NULL,
                      (const ewi_task *)(order + header->order_length),
                      header->num_tasks,
                      header->num_partials,
                      header->largest_degree};
}

static void cut(const ew_csc *csc, const int32_t *order, ewi_task *tasks, plan_header *header) {
    const int64_t *offsets = csc->offsets.data;
    int64_t count = 0, largest = 0, edges = 0;
    int32_t rows = (int32_t)csc->num_dst, first = 0, partials = 0;
    for (int32_t at = 0; at < rows; at++) {
        int64_t row = order ? order[at] : at, degree = offsets[row + 1] - offsets[row];
        largest = ewi_max(largest, degree);
        edges += degree;
        if (edges <= EWI_TILE_EDGES && at - first < EWI_TILE_ROWS) continue;
        if (at > first) tasks[count++] = (ewi_task){first, at - first};
        first = at;
        edges = degree;
        if (degree <= EWI_TILE_EDGES) continue;
        for (int32_t piece = 0; piece < ewi_ceil_div(degree, EWI_TILE_EDGES); piece++)
            tasks[count++] = (ewi_task){at, 0, piece, partials++};
        first = at + 1;
        edges = 0;
    }
    if (rows > first) tasks[count++] = (ewi_task){first, rows - first};
    header->num_tasks = count;
    header->num_partials = partials;
    header->largest_degree = largest;
}

static ew_status make_plan(const ew_csc *csc, bool clustered, _Atomic(ew_array *) *cache,
                           ew_error *error) {
    /* Every tile is full of rows, or overflows with the next; a hub adds a piece and ends a tile.
     */
    int64_t most_tasks = csc->num_dst / EWI_TILE_ROWS + 4 * (csc->num_edges / EWI_TILE_EDGES) + 4;
    int64_t order_length = clustered ? csc->num_dst : 0;
    int64_t bytes = (int64_t)sizeof(plan_header) + order_length * (int64_t)sizeof(int32_t) +
                    most_tasks * (int64_t)sizeof(ewi_task);
    EWI_SCOPED_ARRAY(plan);
    EWI_TRY(ewi_vector_create(EW_UINT8, bytes, &plan, error));
    plan_header *header = plan.data;
    int32_t *order = (int32_t *)(header + 1);
    header->order_length = order_length;
    if (clustered) EWI_TRY(ewi_cluster_rows(csc, order, error));
    cut(csc, clustered ? order : NULL, (ewi_task *)(order + order_length), header);
    return ewi_cache_array(cache, &plan, error);
}

ew_status ewi_plan_for(ew_adjacency *adjacency, bool edge_ids, int64_t row_bytes, ewi_plan *plan,
                       ew_error *error) {
    const ew_csc *csc = &adjacency->csc;
    EWI_TRY(ew_adjacency_check(adjacency, edge_ids, error));
    bool clustered = csc->num_src == csc->num_dst && row_bytes >= EWI_CACHE_LINE &&
                     csc->num_src > EWI_CACHED_TABLE_BYTES / row_bytes;
    if (clustered && adjacency->calls_before_clustering > 0) {
        adjacency->calls_before_clustering--;
        clustered = false;
    }
    _Atomic(ew_array *) *cache = clustered ? &adjacency->clustered_plan : &adjacency->plain_plan;
    if (!*cache) EWI_TRY(make_plan(csc, clustered, cache, error));
    *plan = view_of(csc, *cache);
    return EW_OK;
}
