/* Bidirectional batches: each relation gains the reverses of the edges drawn in its counterpart. */
#include "graph/order.h"
#include "sample/neighbors.h"

enum { NO_EDGE = -1 };

typedef struct {
    const ewi_neighbor_sampler *sampler;
    const int64_t *deadlines;
    const ew_graph *drawn;
    int32_t index;
    const ew_csc *sorted;    /* the whole relation by source, unless it has times */
    struct questions *asked; /* if the relation is remote */
} completing;

/* Which edges are looked for depends on no answer, so a first pass lists them all. */
typedef struct questions {
    int64_t *src, *dst, count;
    const int64_t *answers;
} questions;

static int32_t counterpart_of(const ew_graph *graph, int32_t index) {
    const ew_relation *relation = &graph->relations[index];
    int32_t known = relation->reverse;
    if (known >= 0 && known < graph->num_relations &&
        graph->relations[known].src_type == relation->dst_type &&
        graph->relations[known].dst_type == relation->src_type)
        return known;
    return relation->src_type == relation->dst_type ? index : -1;
}

/* The id of a row's latest edge with that neighbour, among those from one time to another. */
static int64_t find_between(const ew_edge_order *order, int64_t node, int64_t neighbor,
                            int64_t first, int64_t last) {
    const ew_csc *csc = &order->adjacency->csc;
    const int64_t *row = (const int64_t *)csc->offsets.data + node, *times = order->times.data;
    int64_t latest = row[0] + ewi_times_up_to(times + row[0], row[1] - row[0], last) - 1;
    for (int64_t at = latest; at >= row[0] && times[at] >= first; at--)
        if (((const int32_t *)csc->indices.data)[at] == neighbor) return ewi_edge_at(csc, at);
    return NO_EDGE;
}

/* The id of an edge that the whole relation has between two of the batch's nodes, in their time.
 * Most reverses have the time of the drawn edge, where looking first spares a search of a hub. */
static int64_t find_in_whole(const completing *job, int64_t src, int64_t dst,
                             const int64_t *drawn_time) {
    const ew_relation *part = &job->drawn->relations[job->index];
    const ew_node_set *targets = &job->drawn->node_sets[part->dst_type];
    int64_t ends[] = {((const int64_t *)job->drawn->node_sets[part->src_type].origin.data)[src],
                      ((const int64_t *)targets->origin.data)[dst]};
    if (job->asked) {
        int64_t at = job->asked->count++;
        job->asked->src[at] = ends[0], job->asked->dst[at] = ends[1];
        return job->asked->answers ? job->asked->answers[at] : NO_EDGE;
    }
    if (job->sorted) {
        int64_t position = ewi_find_edge(job->sorted, ends[0], ends[1]);
        return position < 0 ? NO_EDGE : ewi_edge_at(job->sorted, position);
    }
    const ew_edge_order *order = &job->sampler->options.orders[job->index];
    bool outgoing = job->sampler->options.outgoing;
    int64_t node = ends[!outgoing], neighbor = ends[outgoing];
    int64_t deadline = job->deadlines[((const int64_t *)targets->trees.data)[dst]];
    int64_t twin =
        drawn_time ? find_between(order, node, neighbor, *drawn_time, *drawn_time) : NO_EDGE;
    return twin != NO_EDGE ? twin : find_between(order, node, neighbor, INT64_MIN, deadline);
}

static ew_status complete(const completing *job, const ew_relation *other, ewi_picked *both,
                          ew_error *error) {
    const ew_relation *part = &job->drawn->relations[job->index];
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a batch has every relation
    const ew_csc *own = &part->adjacency->csc, *back = NULL;
    ew_adjacency *reversed;
    if (other) {
        EWI_TRY(ew_adjacency_reversed(other->adjacency, &reversed, error));
        back = &reversed->csc;
    }
    int64_t most = own->num_edges + (back ? back->num_edges : 0), count = 0;
    EWI_SCOPED_ARRAY(marks);
    EWI_TRY(ewi_vector_filled(EW_INT32, own->num_src, 0xFF, &marks, error));
    EWI_TRY(ewi_picked_create(both, error));
    EWI_TRY(ewi_array_resize(&both->offsets, own->num_dst + 1, error));
    EWI_TRY(ewi_array_resize(&both->sources, most, error));
    EWI_TRY(ewi_array_resize(&both->positions, most, error));
    int32_t *last_row_of = marks.data, *sources = both->sources.data;
    int64_t *ids = both->positions.data;
    const int64_t *times =
        other ? job->sampler->options.orders[other - job->drawn->relations].times.data : NULL;
    for (int32_t row = 0; row < own->num_dst; row++) {
        for (int side = 0; side < 1 + (back != NULL); side++) {
            const ew_csc *csc = side ? back : own;
            const int64_t *offsets = csc->offsets.data;
            const int64_t *origins = (side ? other : part)->origin.data;
            for (int64_t at = offsets[row]; at < offsets[row + 1]; at++) {
                int32_t source = sources[count] = ((const int32_t *)csc->indices.data)[at];
                if (side && last_row_of[source] == row) continue;
                last_row_of[source] = row;
                int64_t origin = origins[ewi_edge_at(csc, at)];
                ids[count] =
                    side ? find_in_whole(job, source, row, times ? &times[origin] : NULL) : NO_EDGE;
                if (ids[count] == NO_EDGE && (!side || other == part))
                    ids[count] =
                        part->drawn_from ? ewi_edge_at(&part->drawn_from->csc, origin) : origin;
                count += ids[count] != NO_EDGE;
            }
        }
        ((int64_t *)both->offsets.data)[row + 1] = count;
    }
    both->sources.shape[0] = both->positions.shape[0] = count;
    return EW_OK;
}

static ew_status complete_remotely(completing job, const ew_relation *other, ewi_picked *both,
                                   ew_error *error) {
    int64_t most = other ? other->adjacency->csc.num_edges : 0;
    EWI_SCOPED_ARRAY(ends);
    EWI_SCOPED_ARRAY(answers);
    EWI_TRY(ewi_vector_create(EW_INT64, 2 * most + 1, &ends, error));
    questions asked = {ends.data, (int64_t *)ends.data + most};
    job.asked = &asked;
    EWI_TRY(complete(&job, other, both, error));
    ewi_picked_release(both);
    EWI_TRY(ewi_find_remotely(&job.sampler->options.remote, job.index, asked.src, asked.dst,
                              asked.count, &answers, error));
    asked.answers = answers.data, asked.count = 0;
    return complete(&job, other, both, error);
}

ew_status ewi_add_reverses(const ewi_neighbor_sampler *sampler, const int64_t *deadlines,
                           ew_graph *batch, ew_error *error) {
    const ew_graph *whole = &sampler->base.topology, drawn = *batch;
    EWI_SCOPED(ew_graph_release) ew_graph replaced = {.relations = batch->relations,
                                                      .num_relations = batch->num_relations};
    batch->relations = NULL;
    batch->num_relations = 0;
    for (int32_t index = 0; index < whole->num_relations; index++) {
        const ew_relation *relation = &whole->relations[index];
        completing job = {sampler, deadlines, &drawn, index};
        int32_t other = counterpart_of(whole, index);
        EWI_SCOPED(ewi_picked_release) ewi_picked both = {0};
        if (!sampler->options.orders[index].times.data)
            EWI_TRY(ewi_sorted_by_source(relation->adjacency, &job.sorted, error));
        const ew_relation *back = other < 0 ? NULL : &drawn.relations[other];
        EWI_TRY(sampler->options.remote.pick ? complete_remotely(job, back, &both, error)
                                             : complete(&job, back, &both, error));
        ew_csc csc = {batch->node_sets[relation->src_type].count,
                      batch->node_sets[relation->dst_type].count, both.sources.shape[0],
                      both.offsets, both.sources};
        EWI_TRY(ewi_batch_add_relation(batch, relation, &csc, &both.positions, error));
        ew_adjacency_release(batch->relations[index].drawn_from);
        batch->relations[index].drawn_from = NULL;
    }
    return EW_OK;
}
