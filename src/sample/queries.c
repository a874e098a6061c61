/* The loaders' picker, run on pieces of the nodes, with its rows laid out and padded. */
#include "edgewise/queries.h"

#include "base/parallel.h"
#include "sample/remote.h"

enum { PIECE_NODES = 512, GAP = -1 };

typedef struct {
    const ew_edge_order *order;
    const ew_query *query;
    const int64_t *nodes;
    const int64_t *starts; /* of each node's run in the answer, and of the end */
    const ew_answer *answer;
    atomic_bool out_of_memory;
} asking;

static void shuffle(int64_t *neighbors, int64_t *positions, int64_t count, uint64_t stream) {
    for (int64_t at = 1; at < count; at++) {
        int64_t other = ewi_random_below(&stream, at + 1), held[] = {neighbors[at], positions[at]};
        neighbors[at] = neighbors[other], positions[at] = positions[other];
        neighbors[other] = held[0], positions[other] = held[1];
    }
}

static void lay_out(const asking *job, int64_t node, const ewi_picked *picked, int64_t first,
                    int64_t count) {
    int64_t *neighbors = (int64_t *)job->answer->neighbors.data + job->starts[node];
    int64_t *positions = (int64_t *)job->answer->positions.data + job->starts[node];
    for (int64_t at = 0; at < count; at++) {
        neighbors[at] = ((const int32_t *)picked->sources.data)[first + at];
        positions[at] = ((const int64_t *)picked->positions.data)[first + at];
    }
    if (job->query->choice == EW_WITHOUT_REPLACEMENT)
        shuffle(neighbors, positions, count, ewi_subkey(~job->query->key, (uint64_t)node));
    bool repeats = count && job->query->padding == EW_PAD_IN_A_CIRCLE;
    for (int64_t at = count; at < job->starts[node + 1] - job->starts[node]; at++) {
        neighbors[at] = repeats ? neighbors[at - count] : GAP;
        positions[at] = repeats ? positions[at - count] : GAP;
    }
    ((int64_t *)job->answer->counts.data)[node] = count;
}

/* `known` has room for the piece. */
static ewi_pick_request request_of(const asking *job, int64_t begin, int64_t end, int64_t *known) {
    ewi_pick_request request = {known,
                                .fanout = job->query->count,
                                .replace = job->query->choice == EW_WITH_REPLACEMENT,
                                .takes_first = job->query->choice == EW_FIRST,
                                .nodes_repeat = true,
                                .key = ewi_subkey(job->query->key, (uint64_t)begin)};
    for (int64_t at = begin; at < end; at++)
        if (job->nodes[at] != GAP) known[request.count++] = job->nodes[at];
    return request;
}

static void lay_out_all(const asking *job, int64_t begin, int64_t end, const ewi_picked *picked) {
    const int64_t *row = picked->offsets.data;
    for (int64_t at = begin; at < end; at++) {
        bool is_known = job->nodes[at] != GAP;
        lay_out(job, at, picked, row[0], is_known ? row[1] - row[0] : 0);
        row += is_known;
    }
}

static void answer_piece(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    asking *job = context;
    int64_t known[PIECE_NODES];
    ewi_pick_request request = request_of(job, begin, end, known);
    EWI_SCOPED(ewi_pick_scratch_release) ewi_pick_scratch scratch = {0};
    EWI_SCOPED(ewi_picked_release) ewi_picked picked = {0};
    if (ewi_picked_create(&picked, NULL) == EW_OK &&
        ewi_pick(job->order, &request, &scratch, &picked, NULL) == EW_OK)
        lay_out_all(job, begin, end, &picked);
    else
        job->out_of_memory = true;
}

/* In one request, with the random choices that the pieces would make. */
static ew_status pick_remotely(const asking *job, int64_t count, ewi_picked *picked,
                               ew_error *error) {
    EWI_SCOPED(ewi_exchange_release) ewi_exchange exchange = {0};
    EWI_TRY(ewi_exchange_create(1, &exchange, error));
    for (int64_t begin = 0; begin < count; begin += PIECE_NODES) {
        int64_t known[PIECE_NODES];
        ewi_pick_request piece = request_of(job, begin, ewi_min(begin + PIECE_NODES, count), known);
        EWI_TRY(ewi_extend_request(&piece, exchange.requests, error));
    }
    EWI_TRY(ewi_exchange_send(&job->query->remote, &exchange, error));
    EWI_TRY(ewi_picked_create(picked, error));
    return ewi_take_answer(&exchange, 0, EW_MAX_NODES, picked, error);
}

static ew_status check_query(const ew_edge_order *order, const ew_array *nodes,
                             const ew_query *query, ew_error *error) {
    bool is_ragged = query->padding == EW_RAGGED;
    if ((unsigned)query->choice > EW_FIRST || (unsigned)query->padding > EW_RAGGED ||
        (is_ragged && query->choice == EW_WITH_REPLACEMENT))
        return EWI_FAIL(error, EW_INVALID, "there is no choice %d with padding %d", query->choice,
                        query->padding);
    if (query->count < -is_ragged || query->count > INT32_MAX)
        return EWI_FAIL(error, EW_INVALID, "a node cannot have %" PRId64 " neighbours",
                        query->count);
    if (!ewi_is_vector(nodes, EW_INT64) || nodes->shape[0] > EW_MAX_NODES)
        return EWI_FAIL(error, EW_INVALID, "expected an int64 vector of at most %d nodes",
                        EW_MAX_NODES);
    EWI_TRY(ew_array_check(nodes, error));
    int64_t bad = ewi_first_outside(
        nodes, GAP, query->remote.pick ? EW_MAX_NODES : order->adjacency->csc.num_dst);
    if (bad >= 0)
        return EWI_FAIL(error, EW_OUT_OF_RANGE, "there is no node %" PRId64,
                        ((const int64_t *)nodes->data)[bad]);
    return query->remote.pick ? EW_OK : ew_adjacency_check(order->adjacency, false, error);
}

static ew_status ask(const ew_edge_order *order, const ew_array *nodes, const ew_query *query,
                     ew_answer *answer, ew_error *error) {
    EWI_TRY(check_query(order, nodes, query, error));
    int64_t count = nodes->shape[0];
    EWI_SCOPED_ARRAY(start_array);
    EWI_TRY(ewi_vector_create(EW_INT64, count + 1, &start_array, error));
    int64_t *starts = start_array.data, most = query->count < 0 ? INT64_MAX : query->count;
    asking job = {order, query, nodes->data, starts, answer};
    EWI_SCOPED(ewi_picked_release) ewi_picked picked = {0};
    bool is_remote = query->remote.pick != NULL;
    if (is_remote) EWI_TRY(pick_remotely(&job, count, &picked, error));
    const int64_t *offsets = is_remote ? picked.offsets.data : order->adjacency->csc.offsets.data;
    starts[0] = 0;
    for (int64_t at = 0, known = 0; at < count; at++) {
        int64_t length = query->padding == EW_RAGGED ? 0 : most;
        if (query->padding == EW_RAGGED && job.nodes[at] != GAP) {
            int64_t row = is_remote ? known++ : job.nodes[at];
            length = ewi_min(offsets[row + 1] - offsets[row], most);
        }
        starts[at + 1] = starts[at] + length;
    }
    EWI_TRY(ewi_vector_create(EW_INT64, count, &answer->counts, error));
    EWI_TRY(ewi_vector_create(EW_INT64, starts[count], &answer->neighbors, error));
    EWI_TRY(ewi_vector_create(EW_INT64, starts[count], &answer->positions, error));
    if (is_remote)
        lay_out_all(&job, 0, count, &picked);
    else
        ewi_parallel_for(ew_get_num_threads(), count, PIECE_NODES, answer_piece, &job);
    return job.out_of_memory
               ? EWI_FAIL(error, EW_NO_MEMORY, "there is no memory to pick neighbours")
               : EW_OK;
}

ew_status ew_query_neighbors(const ew_edge_order *order, const ew_array *nodes,
                             const ew_query *query, ew_answer *answer, ew_error *error) {
    *answer = (ew_answer){0};
    ew_status status = ask(order, nodes, query, answer, error);
    if (status != EW_OK) ew_answer_release(answer);
    return status;
}

void ew_answer_release(ew_answer *answer) {
    if (!answer) return;
    ew_array_release(&answer->counts);
    ew_array_release(&answer->neighbors);
    ew_array_release(&answer->positions);
}
