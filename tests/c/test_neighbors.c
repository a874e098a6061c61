#include "support.h"

#include "edgewise/batch.h"
#include "edgewise/neighbors.h"

enum { NODES = 150, EDGES = 6000, LINKS = 200, LATEST = 50 };

enum {
    WEIGHTED = 1,
    TIMED = 2,
    OUTGOING = 4,
    DISJOINT = 8,
    REPLACE = 16,
    TRIPLET = 32,
    BOTH_WAYS = 64,
    VARIANTS = 128
};

static const int64_t fanouts[] = {30, 2};

typedef struct {
    const random_edges *edges;
    float weights[EDGES];
    int64_t times[EDGES], links[LINKS * 3];
    bool is_edge[NODES][NODES];
} world;

static ew_array edge_keys(void *data, ew_dtype dtype, bool wanted) {
    return wanted ? (ew_array){data, NULL, dtype, 1, {EDGES}} : (ew_array){0};
}

static void check_batch(const world *known, int variant, const ew_graph *batch) {
    const ew_csc *csc = ew_adjacency_csc(batch->relations[0].adjacency);
    const int64_t *nodes = batch->node_sets[0].origin.data, *trees = batch->node_sets[0].trees.data;
    const ew_column *pairs, *ids, *chosen;
    SUCCEEDS(ew_columns_get(&batch->columns, "edge_label_index", &pairs, &error));
    SUCCEEDS(ew_columns_get(&batch->columns, "input_id", &chosen, &error));
    SUCCEEDS(ew_columns_get(&batch->relations[0].columns, "e_id", &ids, &error));
    bool hidden[NODES][NODES] = {0};
    int64_t count = pairs->values.shape[1], links = chosen->values.shape[0];
    for (int64_t pair = 0; pair < count; pair++) {
        int64_t src = nodes[((const int64_t *)pairs->values.data)[pair]];
        int64_t dst = nodes[((const int64_t *)pairs->values.data)[count + pair]];
        assert_int_equal(known->is_edge[src][dst], pair < links);
        hidden[src][dst] = hidden[dst][src] = true;
    }
    EWI_SCOPED_ARRAY(list);
    SUCCEEDS(ew_adjacency_to_coo(batch->relations[0].adjacency, EW_INT64, &list, &error));
    assert_true(csc->num_edges > 0);
    for (int64_t at = 0; at < csc->num_edges; at++) {
        int64_t from = ((const int64_t *)list.data)[at],
                to = ((const int64_t *)list.data)[csc->num_edges + at];
        int64_t edge = ((const int64_t *)ids->values.data)[at], src = nodes[from], dst = nodes[to];
        bool is_itself = known->edges->src[edge] == src && known->edges->dst[edge] == dst;
        assert_true(is_itself || (variant & BOTH_WAYS && known->edges->src[edge] == dst &&
                                  known->edges->dst[edge] == src));
        assert_false(hidden[src][dst]);
        assert_true(!(variant & WEIGHTED) || variant & BOTH_WAYS || known->weights[edge] > 0);
        assert_true(!trees || trees[from] == trees[to]);
        if (!(variant & TIMED) || !trees) continue;
        int64_t link = ((const int64_t *)chosen->values.data)[trees[to] % links];
        assert_true(known->times[edge] <= known->links[3 * link + 2]);
    }
}

static void run_variant(world *known, const ew_graph *graph, int variant) {
    ew_adjacency *adjacency = graph->relations[0].adjacency, *followed = adjacency;
    EWI_SCOPED(ew_edge_order_release) ew_edge_order order = {0};
    ew_edge_keys keys = {edge_keys(known->weights, EW_FLOAT32, variant & WEIGHTED),
                         edge_keys(known->times, EW_INT64, variant & TIMED)};
    if (variant & OUTGOING) SUCCEEDS(ew_adjacency_reversed(adjacency, &followed, &error));
    if (variant & (WEIGHTED | TIMED))
        SUCCEEDS(ew_edge_order_create(followed, &keys, &order, &error));
    ew_link_options options = {{2, fanouts, variant & REPLACE, 0, variant & OUTGOING,
                                variant & DISJOINT, variant & TIMED,
                                variant & BOTH_WAYS ? EW_BIDIRECTIONAL : EW_DIRECTIONAL, &order},
                               .hides = (uint8_t[]){EW_HIDE_LINKS | EW_HIDE_REVERSES},
                               .negatives = variant & TRIPLET ? EW_TRIPLET : EW_BINARY,
                               .amount = 2,
                               .true_edges = &adjacency,
                               .num_true_edges = 1};
    int64_t width = variant & TIMED ? 3 : 2;
    for (int64_t link = 0; link < LINKS; link++)
        memcpy(known->links + link * width,
               (int64_t[]){known->edges->src[link], known->edges->dst[link], known->times[link]},
               (size_t)width * sizeof(int64_t));
    ew_epoch_options pass = {{known->links, NULL, EW_INT64, 2, {LINKS / 8, width}},
                             10,
                             .shuffle = true,
                             .fields = &(ew_field){EW_FIELD_EDGE_IDS},
                             .num_fields = 1};
    ew_sampler *sampler;
    ew_epoch *epoch;
    SUCCEEDS(ew_link_sampler_create(graph, &options, &sampler, &error));
    SUCCEEDS(ew_epoch_start(sampler, &pass, &epoch, &error));
    for (int64_t number = 0; number < ew_epoch_length(epoch); number++) {
        GRAPH(batch);
        SUCCEEDS(ew_epoch_next(epoch, &batch, &error));
        check_batch(known, variant, &batch);
    }
    ew_epoch_release(epoch);
    ew_sampler_release(sampler);
}

static void link_batches_keep_every_rule_in_every_mode(void **state) {
    (void)state;
    RANDOM_EDGES(edges, NODES, NODES, EDGES);
    RANDOM_MATRIX(x, NODES, 1, 1);
    EWI_SCOPED(ew_graph_release) ew_graph graph = graph_of(edges.adjacency, &x);
    static world known;
    uint64_t stream = 0;
    known.edges = &edges;
    for (int edge = 0; edge < EDGES; edge++) {
        known.weights[edge] = (float)ewi_random_below(&stream, 4);
        known.times[edge] = ewi_random_below(&stream, LATEST);
        known.is_edge[edges.src[edge]][edges.dst[edge]] = true;
    }
    ew_set_num_threads(2);
    for (int variant = 0; variant < VARIANTS; variant++)
        run_variant(&known, &graph, variant);
    known.edges = NULL;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(link_batches_keep_every_rule_in_every_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
