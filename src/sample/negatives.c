/* By rejection. A pair that has failed as often as there are candidates looks at them all, once. */
#include "sample/negatives.h"

#include "base/random.h"
#include "graph/order.h"
#include "sample/remote.h"

enum { PAIRS_AHEAD = 8, ANY_SOURCE = -1 };

typedef struct {
    const ew_link_options *options;
    int64_t first_src, num_src, num_dst, deadline;
    const ewi_pairs *found; /* optional: remote edges that earlier tries have met */
} candidates;

static bool src_exists(const candidates *among, int64_t src) {
    const int64_t *times = among->options->src_times.data;
    return !times || among->options->negatives != EW_BINARY || times[src] <= among->deadline;
}

static bool dst_exists(const candidates *among, int64_t dst) {
    const int64_t *times = among->options->dst_times.data;
    return !times || times[dst] <= among->deadline;
}

static bool is_negative(const candidates *among, int64_t src, int64_t dst) {
    const ew_link_options *options = among->options;
    if (src == dst && options->src_type == options->dst_type) return false;
    if (among->found && ewi_hides((ewi_hiding){among->found, EW_HIDE_LINKS}, src, dst))
        return false;
    for (int32_t at = 0; at < options->num_true_edges; at++)
        if (ewi_find_edge(ew_adjacency_csc(options->true_edges[at]->by_source), src, dst) >= 0)
            return false;
    return true;
}

static bool has_negative(const candidates *among) {
    for (int64_t dst = 0; dst < among->num_dst; dst++) {
        if (!dst_exists(among, dst)) continue;
        for (int64_t src = among->first_src; src < among->first_src + among->num_src; src++)
            if (src_exists(among, src) && is_negative(among, src, dst)) return true;
    }
    return false;
}

/* An end that exists waits for the other: early in a growing graph, both at once are too rare. */
static bool draw_pair(const candidates *among, uint64_t stream, int64_t *src, int64_t *dst) {
    bool has_src = false, has_dst = false;
    for (int64_t failures = 0;; failures++) {
        if (failures == ewi_min(among->num_src * among->num_dst, among->num_src + among->num_dst) &&
            !has_negative(among))
            return false;
        if (!has_dst) *dst = ewi_random_below(&stream, among->num_dst);
        if (!has_src) *src = among->first_src + ewi_random_below(&stream, among->num_src);
        has_dst = dst_exists(among, *dst);
        has_src = src_exists(among, *src);
        if (!has_dst || !has_src) continue;
        if (is_negative(among, *src, *dst)) return true;
        has_src = has_dst = false;
    }
}

static void prefetch_first_tries(const ew_link_options *options, uint64_t key, int64_t at,
                                 int64_t num_dst) {
    uint64_t near = ewi_subkey(key, (uint64_t)at + PAIRS_AHEAD),
             far = ewi_subkey(key, (uint64_t)at + 2UL * PAIRS_AHEAD);
    int64_t rows[] = {ewi_random_below(&near, num_dst), ewi_random_below(&far, num_dst)};
    for (int32_t known = 0; known < options->num_true_edges; known++) {
        const ew_csc *csc = ew_adjacency_csc(options->true_edges[known]->by_source);
        const int64_t *offsets = csc->offsets.data;
        __builtin_prefetch(&offsets[rows[1]]);
        __builtin_prefetch((const int32_t *)csc->indices.data + offsets[rows[0]]);
    }
}

static ew_status draw_all(const ew_graph *graph, const ew_link_options *options, uint64_t key,
                          const int64_t *deadlines, const ewi_pairs *found, int64_t *src,
                          int64_t *dst, int64_t count, ew_error *error) {
    const ew_node_set *sources = &graph->node_sets[options->src_type],
                      *targets = &graph->node_sets[options->dst_type];
    for (int64_t at = 0; at < count; at++) {
        int64_t given = options->negatives == EW_BINARY ? ANY_SOURCE : src[at];
        candidates among = {options,
                            ewi_max(given, 0),
                            given == ANY_SOURCE ? sources->count : 1,
                            targets->count,
                            deadlines ? deadlines[at] : INT64_MAX,
                            found};
        prefetch_first_tries(options, key, at, targets->count);
        if (draw_pair(&among, ewi_subkey(key, (uint64_t)at), &src[at], &dst[at])) continue;
        const char *when = options->src_times.data || options->dst_times.data
                               ? " that exists at the link's time"
                               : "";
        if (given == ANY_SOURCE)
            return EWI_FAIL(
                error, EW_INVALID,
                "there is no negative to draw: every '%s' has an edge to every other '%s'%s",
                sources->name, targets->name, when);
        return EWI_FAIL(error, EW_INVALID,
                        "there is no negative to draw: '%s' %" PRId64
                        " has an edge to every other '%s'%s",
                        sources->name, given, targets->name, when);
    }
    return EW_OK;
}

/* Adds the pairs that are edges to those found. */
static ew_status remember(const int64_t *edge_ids, const int64_t *src, const int64_t *dst,
                          int64_t count, int64_t edges, ewi_pairs *found, ew_error *error) {
    int64_t before = found->list.shape[1], total = before + edges;
    EWI_SCOPED_ARRAY(list);
    EWI_TRY(ewi_vector_create(EW_INT64, 2 * total, &list, error));
    for (int64_t side = 0; side < 2; side++) {
        int64_t *out = (int64_t *)list.data + side * total;
        for (int64_t at = 0; at < before; at++)
            *out++ = ((const int64_t *)found->list.data)[side * before + at];
        for (int64_t at = 0; at < count; at++)
            if (edge_ids[at] >= 0) *out++ = side ? dst[at] : src[at];
    }
    return ewi_pairs_fill(found, list.data, total, error);
}

/* Remote edges are learnt of in rounds. Each repeats the same tries, knowing more of those that
 * fail, so the last ends where one with all the edges at hand would. */
ew_status ewi_draw_negatives(const ew_graph *graph, const ew_link_options *options, uint64_t key,
                             const int64_t *deadlines, int64_t *src, int64_t *dst, int64_t count,
                             ew_error *error) {
    const ew_remote_edges *remote = &options->neighbors.remote;
    EWI_TRY(draw_all(graph, options, key, deadlines, NULL, src, dst, count, error));
    if (!remote->pick) return EW_OK;
    EWI_SCOPED(ewi_pairs_release) ewi_pairs found = {0};
    while (true) {
        EWI_SCOPED_ARRAY(answer);
        EWI_TRY(ewi_find_remotely(remote, EW_TRUE_EDGES, src, dst, count, &answer, error));
        int64_t edges = 0;
        for (int64_t at = 0; at < count; at++)
            edges += ((const int64_t *)answer.data)[at] >= 0;
        if (!edges) return EW_OK;
        EWI_TRY(remember(answer.data, src, dst, count, edges, &found, error));
        EWI_TRY(draw_all(graph, options, key, deadlines, &found, src, dst, count, error));
    }
}
