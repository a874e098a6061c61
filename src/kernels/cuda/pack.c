/* A GPU's plan has a task for each row. A warp's threads wait for its longest row, so nearby rows
 * are sorted by degree, and long ones cut into pieces that come first. As on the CPU, the cuts
 * depend on the degree alone. */
#include "kernels/cuda/pack.h"

#include "base/parallel.h"
#include "kernels/plan.h"

#include <math.h>
#include <string.h>

enum { LONGEST_ROW = 128, SORTED_ROWS = 2048, ALIGNMENT = 256, COPY_GRAIN = 1 << 18 };
enum { TASKS, HUBS, DEGREES, INDICES, EDGE_IDS, END };

typedef struct {
    int64_t starts[END + 1];
} layout;

static layout layout_of(const ew_cuda_adjacency *packed) {
    const int64_t sizes[] = {
        [TASKS] = ewi_cuda_task_count(packed) * (int64_t)sizeof(ewi_cuda_task),
        [HUBS] = packed->num_hubs * (int64_t)sizeof(ewi_cuda_hub),
        [DEGREES] = packed->num_dst * (int64_t)sizeof(uint32_t),
        [INDICES] = packed->num_edges * (int64_t)sizeof(int32_t),
        [EDGE_IDS] = packed->has_edge_ids ? packed->num_edges * (int64_t)sizeof(uint32_t) : 0,
    };
    layout found = {{0}};
    for (int part = 0; part < END; part++)
        found.starts[part + 1] = ewi_round_up(found.starts[part] + sizes[part], ALIGNMENT);
    return found;
}

static ewi_cuda_rows rows_of(const ew_cuda_adjacency *adjacency) {
    layout parts = layout_of(adjacency);
    const char *bytes = adjacency->bytes.data;
    return (ewi_cuda_rows){
        (const ewi_cuda_task *)(bytes + parts.starts[TASKS]),
        (const ewi_cuda_hub *)(bytes + parts.starts[HUBS]),
        (const int32_t *)(bytes + parts.starts[INDICES]),
        adjacency->has_edge_ids ? (const uint32_t *)(bytes + parts.starts[EDGE_IDS]) : NULL,
        (const uint32_t *)(bytes + parts.starts[DEGREES]),
        adjacency->num_pieces,
    };
}

ew_status ewi_cuda_rows_of(const ew_cuda_adjacency *adjacency, ewi_cuda_rows *rows,
                           ew_error *error) {
    int64_t bytes = layout_of(adjacency).starts[END];
    if ((int64_t)ew_array_bytes(&adjacency->bytes) != bytes)
        return EWI_FAIL(error, EW_INVALID, "expected the %" PRId64 " bytes that were packed",
                        bytes);
    *rows = rows_of(adjacency);
    return EW_OK;
}

/* One thread merges a hub's pieces, so a very large hub has as many as each has edges. */
static int64_t pieces_of(int64_t degree) {
    return ewi_min(ewi_ceil_div(degree, LONGEST_ROW), (int64_t)sqrt((double)degree) + LONGEST_ROW);
}

typedef struct {
    const ew_csc *csc;
    const int32_t *order; /* optional */
    ewi_cuda_task *pieces, *whole_rows;
    ewi_cuda_hub *hubs;
    uint32_t *degrees;
    int64_t num_pieces;
} cutter;

static ewi_cuda_task task_at(const cutter *state, int64_t place) {
    const int64_t *offsets = state->csc->offsets.data;
    int32_t row = state->order ? state->order[place] : (int32_t)place;
    return (ewi_cuda_task){(uint32_t)offsets[row], (uint32_t)(offsets[row + 1] - offsets[row]),
                           row};
}

static void cut_hub(cutter *state, ewi_cuda_task whole) {
    int64_t pieces = pieces_of(whole.count);
    *state->hubs++ =
        (ewi_cuda_hub){(uint32_t)state->num_pieces, (uint32_t)pieces, whole.count, whole.row};
    for (int64_t piece = 0; piece < pieces; piece++) {
        int64_t begin = whole.count * piece / pieces, end = whole.count * (piece + 1) / pieces;
        state->pieces[state->num_pieces++] =
            (ewi_cuda_task){whole.begin + (uint32_t)begin, (uint32_t)(end - begin), whole.row};
    }
}

static void cut_rows(cutter *state, int64_t begin, int64_t end) {
    int32_t starts[LONGEST_ROW + 2] = {0}; /* by degree, the longest first */
    for (int64_t place = begin; place < end; place++) {
        ewi_cuda_task task = task_at(state, place);
        state->degrees[task.row] = task.count;
        if (task.count > LONGEST_ROW)
            cut_hub(state, task);
        else
            starts[LONGEST_ROW - task.count + 1]++;
    }
    for (int at = 0; at <= LONGEST_ROW; at++)
        starts[at + 1] += starts[at];
    for (int64_t place = begin; place < end; place++) {
        ewi_cuda_task task = task_at(state, place);
        if (task.count <= LONGEST_ROW) state->whole_rows[starts[LONGEST_ROW - task.count]++] = task;
    }
    state->whole_rows += starts[LONGEST_ROW + 1];
}

typedef struct {
    const ew_csc *csc;
    ewi_cuda_rows rows;
} copy_job;

static void copy_edges(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const copy_job *job = context;
    const ew_csc csc = *job->csc;
    uint32_t *ids = (uint32_t *)job->rows.edge_ids;
    memcpy((int32_t *)job->rows.indices + begin, (const int32_t *)csc.indices.data + begin,
           (size_t)(end - begin) * sizeof(int32_t));
    for (int64_t at = begin; ids && at < end; at++)
        ids[at] = (uint32_t)ewi_edge_at(&csc, at);
}

ew_status ew_cuda_measure(ew_adjacency *adjacency, ew_cuda_adjacency *packed, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    *packed = (ew_cuda_adjacency){csc->num_src, csc->num_dst, csc->num_edges,
                                  .has_edge_ids = ewi_present(&csc->edge_ids)};
    if (csc->num_edges >= EWI_NO_WINNER)
        return EWI_FAIL(error, EW_INVALID, "a GPU takes fewer than %u edges, not %" PRId64,
                        EWI_NO_WINNER, csc->num_edges);
    EWI_TRY(ew_adjacency_check(adjacency, true, error));
    const int64_t *offsets = csc->offsets.data;
    for (int64_t row = 0; row < csc->num_dst; row++) {
        if (offsets[row + 1] - offsets[row] <= LONGEST_ROW) continue;
        packed->num_hubs++;
        packed->num_pieces += pieces_of(offsets[row + 1] - offsets[row]);
    }
    packed->bytes =
        (ew_array){.dtype = EW_UINT8, .ndim = 1, .shape = {layout_of(packed).starts[END]}};
    return EW_OK;
}

ew_status ew_cuda_pack(ew_adjacency *adjacency, bool by_community, const ew_cuda_adjacency *packed,
                       ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    EWI_SCOPED_ARRAY(order);
    if (by_community && csc->num_src == csc->num_dst && csc->num_edges) {
        EWI_TRY(ewi_vector_create(EW_INT32, csc->num_dst, &order, error));
        EWI_TRY(ewi_cluster_rows(csc, order.data, error));
    }
    copy_job job = {csc, rows_of(packed)};
    ewi_cuda_task *tasks = (ewi_cuda_task *)job.rows.tasks;
    cutter state = {csc,
                    order.data,
                    tasks,
                    tasks + packed->num_pieces,
                    (ewi_cuda_hub *)job.rows.hubs,
                    (uint32_t *)job.rows.degrees};
    for (int64_t first = 0; first < csc->num_dst; first += SORTED_ROWS)
        cut_rows(&state, first, ewi_min(first + SORTED_ROWS, csc->num_dst));
    ewi_parallel_for(ew_get_num_threads(), csc->num_edges, COPY_GRAIN, copy_edges, &job);
    return EW_OK;
}
