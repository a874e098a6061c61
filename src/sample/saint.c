/* GraphSAINT's three ways to choose nodes. A draw takes constant time and needs no table of
 * probabilities. */
#include "sample/subgraphs.h"

#include "base/random.h"

enum { GROUP = 128 }; /* walks that step together */

typedef struct {
    ew_sampler base;
    ew_saint_options options;
    int64_t nodes_per_draw;
    ew_adjacency *flat;
    const ew_csc *incoming, *outgoing; /* borrowed from `flat` */
    ew_array
        ends; /* int32: the nodes that have an incoming edge, then those with an outgoing one */
    int64_t num_destinations;
} saint_sampler;

static bool is_symmetric(const ew_graph *graph) {
    for (int32_t index = 0; index < graph->num_relations; index++)
        if (graph->relations[index].reverse < 0) return false;
    return true;
}

static void append_ends(const ew_csc *csc, ew_array *ends) {
    const int64_t *offsets = csc->offsets.data;
    for (int64_t node = 0; node < csc->num_dst; node++)
        if (offsets[node + 1] > offsets[node])
            ((int32_t *)ends->data)[ends->shape[0]++] = (int32_t)node;
}

static ew_status list_ends(saint_sampler *sampler, ew_error *error) {
    EWI_TRY(ewi_vector_create(EW_INT32, 2 * sampler->incoming->num_dst, &sampler->ends, error));
    sampler->ends.shape[0] = 0;
    append_ends(sampler->incoming, &sampler->ends);
    sampler->num_destinations = sampler->ends.shape[0];
    append_ends(sampler->outgoing, &sampler->ends);
    return EW_OK;
}

static ew_status set_options(saint_sampler *sampler, const ew_saint_options *options,
                             ew_error *error) {
    if ((unsigned)options->kind > EW_SAINT_WALKS)
        return EWI_FAIL(error, EW_INVALID, "there is no GraphSAINT sampler %d", options->kind);
    int64_t steps =
        options->kind == EW_SAINT_WALKS ? options->walk_length : options->kind == EW_SAINT_EDGES;
    if (steps < 0 || steps >= EW_MAX_NODES)
        return EWI_FAIL(error, EW_INVALID, "a walk cannot have %" PRId64 " steps", steps);
    sampler->options = *options;
    sampler->nodes_per_draw = steps + 1;
    if (options->draws < 1 || options->draws > EW_MAX_NODES / sampler->nodes_per_draw)
        return EWI_FAIL(error, EW_INVALID, "the batch size is 1 to %" PRId64 ", not %" PRId64,
                        EW_MAX_NODES / sampler->nodes_per_draw, options->draws);
    return EW_OK;
}

static ew_status set_up(ew_sampler *base, const void *options, ew_error *error) {
    saint_sampler *sampler = (saint_sampler *)base;
    EWI_TRY(set_options(sampler, options, error));
    EWI_TRY(ewi_flatten(&base->topology, &sampler->flat, error));
    ew_saint_kind kind = sampler->options.kind;
    ew_adjacency *reversed = sampler->flat;
    if (kind != EW_SAINT_NODES && !is_symmetric(&base->topology))
        EWI_TRY(ew_adjacency_reversed(sampler->flat, &reversed, error));
    sampler->incoming = &sampler->flat->csc;
    sampler->outgoing = &reversed->csc;
    if (kind == EW_SAINT_WALKS ? !sampler->incoming->num_dst : !sampler->incoming->num_edges)
        return EWI_FAIL(error, EW_INVALID, "the graph has no %s to draw from",
                        kind == EW_SAINT_WALKS ? "nodes" : "edges");
    return kind == EW_SAINT_EDGES ? list_ends(sampler, error) : EW_OK;
}

static void release(ew_sampler *base) {
    ew_adjacency_release(((saint_sampler *)base)->flat);
    ew_array_release(&((saint_sampler *)base)->ends);
}

static ew_status check_seeds(const ew_sampler *base, const ew_array *seeds, ew_error *error) {
    (void)base, (void)seeds, (void)error;
    return EW_OK;
}

/* Where to read a uniform neighbour, or the node itself if it has none. */
EWI_INLINE const int32_t *any_neighbor(const ew_csc *csc, const int32_t *node, uint64_t *stream) {
    const int64_t *row = (const int64_t *)csc->offsets.data + *node;
    int64_t position = row[0] + ewi_random_below(stream, row[1] - row[0]);
    return row[1] > row[0] ? (const int32_t *)csc->indices.data + position : node;
}

static void draw_nodes(const saint_sampler *sampler, uint64_t stream, int32_t *nodes) {
    const int32_t *sources = sampler->incoming->indices.data;
    for (int64_t at = 0; at < sampler->options.draws; at++)
        nodes[at] = sources[ewi_random_below(&stream, sampler->incoming->num_edges)];
}

/* A uniform end and then a uniform edge of it is u -> v in proportion to 1/out(u) + 1/in(v). */
static void draw_edges(const saint_sampler *sampler, uint64_t stream, int32_t *nodes) {
    const int32_t *ends = sampler->ends.data;
    for (int64_t at = 0; at < sampler->options.draws; at++) {
        int64_t end = ewi_random_below(&stream, sampler->ends.shape[0]);
        const ew_csc *csc = end < sampler->num_destinations ? sampler->incoming : sampler->outgoing;
        nodes[2 * at] = ends[end];
        nodes[2 * at + 1] = *any_neighbor(csc, &ends[end], &stream);
    }
}

/* Each kind of read has its own loop, so that the cache misses overlap. */
static void take_steps(const ew_csc *csc, const int32_t *from, int64_t count, uint64_t *stream,
                       int32_t *to) {
    const int32_t *chosen[GROUP];
    for (int64_t at = 0; at < count; at++)
        __builtin_prefetch((const int64_t *)csc->offsets.data + from[at]);
    for (int64_t at = 0; at < count; at++) {
        chosen[at] = any_neighbor(csc, &from[at], stream);
        __builtin_prefetch(chosen[at]);
    }
    for (int64_t at = 0; at < count; at++)
        to[at] = *chosen[at];
}

static void draw_walks(const saint_sampler *sampler, uint64_t stream, int32_t *nodes) {
    int64_t roots = sampler->options.draws;
    for (int64_t at = 0; at < roots; at++)
        nodes[at] = (int32_t)ewi_random_below(&stream, sampler->outgoing->num_dst);
    for (int64_t step = 1; step < sampler->nodes_per_draw; step++, nodes += roots)
        for (int64_t first = 0; first < roots; first += GROUP)
            take_steps(sampler->outgoing, nodes + first, ewi_min(GROUP, roots - first), &stream,
                       nodes + roots + first);
}

static ew_status draw(const ew_sampler *base, void *workspace, const ew_array *seeds, uint64_t key,
                      ew_graph *batch, ew_error *error) {
    if (!seeds->shape[0]) return ewi_subgraph_of(base, workspace, seeds, batch, error);
    static void (*const drawers[])(const saint_sampler *, uint64_t,
                                   int32_t *) = {[EW_SAINT_NODES] = draw_nodes,
                                                 [EW_SAINT_EDGES] = draw_edges,
                                                 [EW_SAINT_WALKS] = draw_walks};
    const saint_sampler *sampler = (const saint_sampler *)base;
    ewi_renumbering *distinct = &((ewi_subgraph_workspace *)workspace)->distinct;
    int64_t count = sampler->options.draws * sampler->nodes_per_draw;
    EWI_SCOPED_ARRAY(drawn);
    EWI_TRY(ewi_vector_create(EW_INT32, count, &drawn, error));
    drawers[sampler->options.kind](sampler, key, drawn.data);
    EWI_TRY(
        ewi_renumbering_start(distinct, sampler->incoming->num_dst, (double)count, NULL, 0, error));
    EWI_TRY(ewi_renumber(distinct, drawn.data, count, error));
    return ewi_subgraph_of(base, workspace, &distinct->nodes, batch, error);
}

static const ewi_sampler_kind saint_kind =
    EWI_SUBGRAPH_KIND(saint_sampler, set_up, check_seeds, draw, release);

ew_status ew_saint_sampler_create(const ew_graph *graph, const ew_saint_options *options,
                                  ew_sampler **sampler, ew_error *error) {
    return ewi_sampler_create(&saint_kind, graph, options, sampler, error);
}

bool ewi_is_saint_sampler(const ew_sampler *sampler) {
    return sampler->kind == &saint_kind;
}
