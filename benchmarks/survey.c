/* The C interface's part of survey.py: prints the least seconds that a step takes on a store.
 *
 *     survey STORE {build,gather,sum}
 */
#include <edgewise/batch.h>
#include <edgewise/kernels.h>
#include <edgewise/store.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { REPEATS = 7, SCATTER = 1000003 };

static ew_error error;

static void check(ew_status status) {
    if (status == EW_OK) return;
    (void)fprintf(stderr, "%s\n", error.message);
    _Exit(1);
}

static double now(void) {
    struct timespec time;
    (void)timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static ew_array indices(void *data, int64_t count) {
    return (ew_array){.data = data, .dtype = EW_INT64, .ndim = 1, .shape = {count}};
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    ew_graph graph = {0};
    ew_array ends = {0};
    const ew_column *x = NULL;
    check(ew_store_open(arguments[1], &graph, &error));
    check(ew_columns_get(&graph.node_sets[0].columns, "x", &x, &error));
    ew_adjacency *adjacency = graph.relations[0].adjacency;
    check(ew_adjacency_to_coo(adjacency, EW_INT64, &ends, &error));
    int64_t nodes = x->values.shape[0], edges = ends.shape[1];
    int64_t *order = malloc((size_t)nodes * sizeof *order);
    if (!order) return 1;
    for (int64_t node = 0; node < nodes; node++)
        order[node] = node * SCATTER % nodes;
    ew_array src = indices(ends.data, edges), dst = indices((int64_t *)ends.data + edges, edges);
    ew_array rows = indices(order, nodes);

    double least = 0;
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        ew_adjacency *built = NULL;
        ew_array out = {0};
        double start = now();
        if (strcmp(arguments[2], "build") == 0)
            check(ew_adjacency_from_coo(&src, &dst, nodes, nodes, &built, &error));
        else if (strcmp(arguments[2], "gather") == 0)
            check(ew_gather(&x->values, &rows, &out, &error));
        else
            check(ew_gspmm(adjacency, EW_COPY_LHS, EW_SUM, &x->values, NULL, &out, NULL, &error));
        double seconds = now() - start;
        least = repeat && least < seconds ? least : seconds;
        ew_adjacency_release(built);
        ew_array_release(&out);
    }
    printf("%g\n", least);
    free(order);
    ew_array_release(&ends);
    ew_graph_release(&graph);
    return 0;
}
