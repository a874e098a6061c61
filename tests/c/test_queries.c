#include "support.h"

#include "edgewise/batch.h"
#include "edgewise/queries.h"

enum { NODES = 1500, EDGES = 4000, COUNT = 4 };

static void answers_hold_each_nodes_own_edges(void **state) {
    (void)state;
    RANDOM_EDGES(edges, NODES, NODES, EDGES);
    const ew_csc *csc = ew_adjacency_csc(edges.adjacency);
    const int64_t *offsets = csc->offsets.data;
    int64_t nodes[NODES + 1];
    for (int64_t at = 0; at <= NODES; at++)
        nodes[at] = at - 1;
    ew_set_num_threads(3);
    for (int variant = 0; variant < 9; variant++) {
        ew_query query = {variant % 3, variant / 3, COUNT, 7};
        bool replaces = query.choice == EW_WITH_REPLACEMENT;
        if (replaces && query.padding == EW_RAGGED) continue;
        EWI_SCOPED(ew_answer_release) ew_answer answer = {0};
        SUCCEEDS(ew_query_neighbors(&(ew_edge_order){edges.adjacency},
                                    &(ew_array){nodes, NULL, EW_INT64, 1, {NODES + 1}}, &query,
                                    &answer, &error));
        const int64_t *position = answer.positions.data;
        for (int64_t node = -1; node < NODES; node++) {
            int64_t degree = node < 0 ? 0 : offsets[node + 1] - offsets[node];
            int64_t count = replaces && degree ? COUNT : ewi_min(degree, COUNT);
            assert_int_equal(((const int64_t *)answer.counts.data)[node + 1], count);
            for (int64_t at = 0; at < (query.padding == EW_RAGGED ? count : COUNT);
                 at++, position++) {
                bool is_gap = !count || (at >= count && query.padding == EW_PAD_WITH_GAPS);
                assert_true(is_gap ? *position == -1 : ewi_row_at(csc, *position) == node);
            }
        }
        EWI_SCOPED_ARRAY(sources);
        SUCCEEDS(ew_gather_or(&csc->indices, &answer.positions,
                              &(ew_array){&(int32_t){-1}, NULL, EW_INT32}, &sources, &error));
        for (int64_t at = 0; at < sources.shape[0]; at++)
            assert_int_equal(((const int32_t *)sources.data)[at],
                             ((const int64_t *)answer.neighbors.data)[at]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(answers_hold_each_nodes_own_edges),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
