/* Opens a store, samples the neighbours of its first nodes and averages their features.
 *
 *     cc sample_and_aggregate.c -ledgewise && ./a.out graph.ew
 */
#include <edgewise/batch.h>
#include <edgewise/kernels.h>
#include <edgewise/neighbors.h>
#include <edgewise/store.h>

#include <inttypes.h>
#include <stdio.h>

enum { SEEDS = 3, FANOUT = 10 };

static void print_means(const ew_graph *batch, const ew_array *means) {
    const int64_t *nodes = batch->node_sets[0].origin.data;
    const int64_t *offsets = ew_adjacency_csc(batch->relations[0].adjacency)->offsets.data;
    for (int seed = 0; seed < SEEDS; seed++)
        printf("node %" PRId64 ": mean of %" PRId64 " neighbours starts with %g\n", nodes[seed],
               offsets[seed + 1] - offsets[seed],
               (double)((const float *)means->data)[seed * ew_array_width(means)]);
}

int main(int count, char **arguments) {
    if (count != 2) {
        (void)fprintf(stderr, "usage: %s STORE\n", arguments[0]);
        return 2;
    }
    ew_error error = {.message = "expected one node type, one relation and float32 features"};
    ew_graph graph = {0}, batch = {0};
    ew_sampler *sampler = NULL;
    const ew_column *x = NULL;
    ew_array features = {0}, means = {0};
    int64_t fanout = FANOUT, first_nodes[SEEDS] = {0, 1, 2};
    ew_array seeds = {.data = first_nodes, .dtype = EW_INT64, .ndim = 1, .shape = {SEEDS}};
    ew_neighbor_options options = {.hops = 1, .fanouts = &fanout};

    bool done =
        ew_store_open(arguments[1], &graph, &error) == EW_OK && graph.num_node_sets == 1 &&
        graph.num_relations == 1 &&
        ew_columns_get(&graph.node_sets[0].columns, "x", &x, &error) == EW_OK &&
        x->values.dtype == EW_FLOAT32 && ew_array_width(&x->values) > 0 &&
        ew_neighbor_sampler_create(&graph, &options, &sampler, &error) == EW_OK &&
        ew_sampler_sample(sampler, &seeds, ew_batch_key(0, 0, 0), &batch, &error) == EW_OK &&
        ew_gather(&x->values, &batch.node_sets[0].origin, &features, &error) == EW_OK &&
        ew_gspmm(batch.relations[0].adjacency, EW_COPY_LHS, EW_MEAN, &features, NULL, &means, NULL,
                 &error) == EW_OK;
    if (done)
        print_means(&batch, &means);
    else
        (void)fprintf(stderr, "%s\n", error.message);

    ew_array_release(&means);
    ew_array_release(&features);
    ew_graph_release(&batch);
    ew_sampler_release(sampler);
    ew_graph_release(&graph);
    return done ? 0 : 1;
}
