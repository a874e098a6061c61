/* Each read of a walk misses the cache and depends on the one before. So a group of walks advances
 * together, one kind of read at a time, and each asks for its next read a whole pass early.
 *
 * node2vec's bias is by rejection, as in KnightKing (Yang et al., 2019), which needs no table for
 * each pair of edges: an ordinary step is proposed, and accepted with its bias over the largest. */
#include "edgewise/walks.h"

#include "base/parallel.h"
#include "sample/weights.h"

#include <math.h>

enum {
    GROUP = 64,
    GROUPS_IN_GRAIN = 4,
    STEPS_IN_TURN = 1 << 14, /* of grains, between chances to stop */
    LEAST_PROPOSALS = 32,    /* before a step is drawn from the whole row */
};

typedef struct {
    const ew_csc *rows; /* by source */
    const double *sums; /* NULL for a uniform step */
} leg;

/* The chances that a proposal is accepted, by where it leads from the node before. */
typedef struct {
    double back, near, far;
    const ew_csc *sorted; /* the rows by destination, if near and far differ */
} bias;

typedef struct {
    const leg *legs;
    const ew_walk_options *options;
    const bias *bias; /* or NULL */
    const int64_t *starts;
    int64_t *nodes, *edge_ids;
} job;

/* Walks by their place in the group. */
typedef struct {
    int count;
    int walks[GROUP];
} list;

typedef struct {
    uint64_t streams[GROUP];
    int32_t before[GROUP], at[GROUP], next[GROUP];
    int64_t row_starts[GROUP], degrees[GROUP], positions[GROUP];
} group;

/* Finds each walk's row, and drops those whose row is empty. */
static void find_rows(const leg *way, group *restrict state, list *restrict live) {
    const int64_t *offsets = way->rows->offsets.data;
    int kept = 0;
    for (int place = 0; place < live->count; place++) {
        int walk = live->walks[place];
        const int64_t *row = &offsets[state->at[walk]];
        state->row_starts[walk] = row[0];
        state->degrees[walk] = row[1] - row[0];
        live->walks[kept] = walk;
        kept += row[1] > row[0];
        if (way->sums) {
            __builtin_prefetch(&way->sums[ewi_max(row[1] - 1, 0)]);
            __builtin_prefetch(&way->sums[(row[0] + row[1]) / 2]);
        }
    }
    live->count = kept;
}

static void propose(const leg *way, group *restrict state, const list *restrict open) {
    const int32_t *targets = way->rows->indices.data;
    for (int place = 0; place < open->count; place++) {
        int walk = open->walks[place];
        int64_t start = state->row_starts[walk], degree = state->degrees[walk];
        uint64_t *stream = &state->streams[walk];
        state->positions[walk] =
            start + (way->sums ? ewi_draw_weighted(way->sums + start, degree, stream)
                               : ewi_random_below(stream, degree));
        __builtin_prefetch(&targets[state->positions[walk]]);
    }
    for (int place = 0; place < open->count; place++)
        state->next[open->walks[place]] = targets[state->positions[open->walks[place]]];
}

static double chance_of(const bias *chances, int32_t before, int32_t next) {
    if (next == before) return chances->back;
    bool is_near = chances->sorted && ewi_find_edge(chances->sorted, next, before) >= 0;
    return is_near ? chances->near : chances->far;
}

/* Leaves open the walks whose proposal is rejected. Most tosses decide that with no search. */
static void judge(const bias *chances, group *restrict state, list *restrict open) {
    double tosses[GROUP];
    double low = fmin(chances->near, chances->far), high = fmax(chances->near, chances->far);
    list unsure = {0};
    int rejected = 0;
    for (int place = 0; place < open->count; place++) {
        int walk = open->walks[place];
        double toss = tosses[walk] = ewi_random_fraction(&state->streams[walk]);
        bool returns = state->next[walk] == state->before[walk];
        open->walks[rejected] = unsure.walks[unsure.count] = walk;
        rejected += toss >= (returns ? chances->back : high);
        unsure.count += !returns & (toss >= low) & (toss < high);
    }
    for (int place = 0; place < unsure.count; place++) {
        const int64_t *row = chances->sorted->offsets.data;
        row += state->before[unsure.walks[place]];
        __builtin_prefetch((const int32_t *)chances->sorted->indices.data + (row[0] + row[1]) / 2);
    }
    for (int place = 0; place < unsure.count; place++) {
        int walk = unsure.walks[place];
        open->walks[rejected] = walk;
        rejected += tosses[walk] >= chance_of(chances, state->before[walk], state->next[walk]);
    }
    open->count = rejected;
}

/* The same distribution in one pass over the row, for when nearly all proposals are rejected. */
static void draw_from_whole_row(const leg *way, const bias *chances, group *state, int walk) {
    const int32_t *targets = way->rows->indices.data;
    int64_t start = state->row_starts[walk];
    double total = 0;
    for (int64_t at = start; at < start + state->degrees[walk]; at++) {
        double weight = chance_of(chances, state->before[walk], targets[at]);
        if (way->sums) weight *= ewi_weight_at(way->sums + start, at - start);
        total += weight;
        if (ewi_random_fraction(&state->streams[walk]) * total < weight)
            state->positions[walk] = at;
    }
    state->next[walk] = targets[state->positions[walk]];
}

static void step_with_bias(const leg *way, const bias *chances, group *state, list open) {
    for (int64_t proposals = 1; open.count; proposals++) {
        propose(way, state, &open);
        judge(chances, state, &open);
        if (proposals < LEAST_PROPOSALS) continue;
        for (int place = open.count; place--;) {
            if (proposals < state->degrees[open.walks[place]]) continue;
            draw_from_whole_row(way, chances, state, open.walks[place]);
            open.walks[place] = open.walks[--open.count];
        }
    }
}

static void end_walks(int64_t *rows, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        rows[at] = EW_WALK_ENDED;
}

static void walk_group(const job *all, int64_t first, int count) {
    int64_t steps = all->options->steps, width = steps + 1;
    int64_t *nodes = all->nodes + first * width;
    int64_t *edge_ids = all->edge_ids ? all->edge_ids + first * steps : NULL;
    end_walks(nodes, count * width);
    if (edge_ids) end_walks(edge_ids, count * steps);
    group state;
    list live = {count};
    for (int walk = 0; walk < count; walk++) {
        live.walks[walk] = walk;
        nodes[walk * width] = state.at[walk] = (int32_t)all->starts[first + walk];
        state.streams[walk] =
            ewi_subkey(ewi_scramble(all->options->seed), (uint64_t)(first + walk));
    }
    for (int64_t step = 0; step < steps && live.count; step++) {
        const leg *way = &all->legs[step % all->options->path_length];
        const leg *after = &all->legs[ewi_min(step + 1, steps - 1) % all->options->path_length];
        const int64_t *coming = after->rows->offsets.data;
        find_rows(way, &state, &live);
        if (all->bias && step)
            step_with_bias(way, all->bias, &state, live);
        else
            propose(way, &state, &live);
        for (int place = 0; place < live.count; place++) {
            int walk = live.walks[place];
            state.before[walk] = state.at[walk];
            nodes[walk * width + step + 1] = state.at[walk] = state.next[walk];
            if (step + 1 < steps) __builtin_prefetch(&coming[state.at[walk]]);
        }
        for (int place = 0; edge_ids && place < live.count; place++)
            edge_ids[live.walks[place] * steps + step] =
                ewi_edge_at(way->rows, state.positions[live.walks[place]]);
    }
}

static void walk_range(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    for (int64_t first = begin; first < end; first += GROUP)
        walk_group(context, first, (int)ewi_min(GROUP, end - first));
}

static ew_status check_path(const ew_graph *graph, const ew_walk_options *options,
                            ew_error *error) {
    int32_t length = options->path_length;
    if (options->steps < 0 || options->steps == INT64_MAX)
        return EWI_FAIL(error, EW_INVALID, "a walk cannot have %" PRId64 " steps", options->steps);
    if (length < 1) return EWI_FAIL(error, EW_INVALID, "a meta-path needs at least one relation");
    for (int32_t at = 0; at < length; at++)
        if (options->path[at].relation < 0 || options->path[at].relation >= graph->num_relations)
            return EWI_FAIL(error, EW_INVALID, "there is no relation %d among %d",
                            options->path[at].relation, graph->num_relations);
    for (int32_t at = 0; at < length - (options->steps <= length); at++) {
        const ew_relation *one = &graph->relations[options->path[at].relation];
        const ew_relation *next = &graph->relations[options->path[(at + 1) % length].relation];
        if (one->dst_type != next->src_type)
            return EWI_FAIL(error, EW_INVALID,
                            "step %d ends at type '%s', but step %d takes '%s' from type '%s'",
                            at + 1, graph->node_sets[one->dst_type].name, at + 2, next->name,
                            graph->node_sets[next->src_type].name);
    }
    return EW_OK;
}

static ew_status find_rows_by_source(const ew_graph *graph, const ew_walk_leg *given,
                                     ew_adjacency **rows, ew_error *error) {
    const ew_relation *relation = &graph->relations[given->relation];
    if (!given->weights.adjacency) return ew_adjacency_reversed(relation->adjacency, rows, error);
    *rows = given->weights.adjacency;
    const ew_csc *csc = &(*rows)->csc, *own = &relation->adjacency->csc;
    if (csc->num_dst == own->num_src && csc->num_src == own->num_dst &&
        ewi_is_vector(&given->weights.cumulative, EW_FLOAT64) &&
        given->weights.cumulative.shape[0] == csc->num_edges)
        return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "the weights are not those of '%s' reversed",
                    relation->name);
}

static ew_status set_bias(const ew_walk_options *options, ew_adjacency *rows, bias *chances,
                          ew_error *error) {
    double p = options->p, q = options->q, least = fmin(fmin(p, q), 1);
    if (!(p > 0 && q > 0 && isfinite(p) && isfinite(q)))
        return EWI_FAIL(error, EW_INVALID, "p and q must be positive and finite, not %g and %g", p,
                        q);
    if (options->path_length > 1)
        return EWI_FAIL(error, EW_INVALID, "p and q need one relation, not a meta-path of %d",
                        options->path_length);
    *chances = (bias){least / p, least, least / q};
    return q == 1 ? EW_OK : ewi_sorted_by_source(rows, &chances->sorted, error);
}

ew_status ew_random_walks(const ew_graph *graph, const ew_array *starts,
                          const ew_walk_options *options, ew_array *nodes, ew_array *edge_ids,
                          ew_error *error) {
    EWI_TRY(check_path(graph, options, error));
    const ew_relation *first = &graph->relations[options->path[0].relation];
    EWI_TRY(ewi_check_numbers(starts, graph->node_sets[first->src_type].count, "node", error));
    EWI_MEMORY leg *legs = ewi_calloc((size_t)options->path_length, sizeof *legs, error);
    if (!legs) return EW_NO_MEMORY;
    ew_adjacency *rows = NULL;
    for (int32_t at = 0; at < options->path_length; at++) {
        const ew_edge_order *weights = &options->path[at].weights;
        EWI_TRY(find_rows_by_source(graph, &options->path[at], &rows, error));
        legs[at] = (leg){&rows->csc, weights->adjacency ? weights->cumulative.data : NULL};
    }
    bias chances;
    bool is_biased = options->p != 1 || options->q != 1;
    if (is_biased) EWI_TRY(set_bias(options, rows, &chances, error));

    int64_t count = starts->shape[0];
    EWI_SCOPED_ARRAY(visited);
    EWI_TRY(ew_array_create(EW_INT64, 2, (int64_t[]){count, options->steps + 1}, &visited, error));
    EWI_SCOPED_ARRAY(taken);
    if (edge_ids)
        EWI_TRY(ew_array_create(EW_INT64, 2, (int64_t[]){count, options->steps}, &taken, error));
    job all = {legs, options, is_biased ? &chances : NULL, starts->data, visited.data, taken.data};
    EWI_TRY(ewi_stoppable_for(ew_get_num_threads(), count, (int64_t)GROUP * GROUPS_IN_GRAIN,
                              STEPS_IN_TURN / (options->steps + 1) + 1, walk_range, &all,
                              options->consent, error));
    if (edge_ids) *edge_ids = ewi_move(&taken);
    *nodes = ewi_move(&visited);
    return EW_OK;
}
