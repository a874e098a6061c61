/* What the C tests share: cmocka, and seeded random graphs. */
#ifndef EWI_TEST_SUPPORT_H
#define EWI_TEST_SUPPORT_H

#include "base/random.h"
#include "graph/adjacency.h"
#include "sample/sampler.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define SUCCEEDS(call)                                                                             \
    do {                                                                                           \
        ew_error error = {0};                                                                      \
        if ((call) != EW_OK) {                                                                     \
            fail_msg("%s", error.message);                                                         \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define FAILS(call, expected, words)                                                               \
    do {                                                                                           \
        ew_error error = {0};                                                                      \
        assert_int_equal(call, expected);                                                          \
        if (!strstr(error.message, words)) fail_msg("'%s' lacks '%s'", error.message, words);      \
    } while (0)

#define GRAPH(name) EWI_SCOPED(ew_graph_release) ew_graph name = {0}
#define SAMPLER(name) EWI_SCOPED(ewi_sampler_release_at) ew_sampler *(name) = NULL

// NOLINTNEXTLINE(readability-non-const-parameter): an array's data is not const
static inline ew_array vector_of(int64_t *values, int64_t count) {
    return (ew_array){values, NULL, EW_INT64, 1, {count}};
}

/* An edge list and its CSC. A third of the edges go to the last node. */
typedef struct {
    int64_t num_src, num_dst, edges;
    ew_array ends[2];
    const int64_t *src, *dst;
    ew_adjacency *adjacency;
} random_edges;

static inline random_edges make_edges(int64_t num_src, int64_t num_dst, int64_t edges) {
    random_edges made = {num_src, num_dst, edges};
    uint64_t stream = (uint64_t)edges;
    for (int side = 0; side < 2; side++) {
        SUCCEEDS(ewi_vector_create(EW_INT64, edges, &made.ends[side], &error));
        for (int64_t edge = 0; edge < edges; edge++)
            ((int64_t *)made.ends[side].data)[edge] =
                side && edge % 3 == 0 ? num_dst - 1
                                      : ewi_random_below(&stream, side ? num_dst : num_src);
    }
    made.src = made.ends[0].data;
    made.dst = made.ends[1].data;
    SUCCEEDS(ew_adjacency_from_coo(&made.ends[0], &made.ends[1], num_src, num_dst, &made.adjacency,
                                   &error));
    return made;
}

static inline void release_edges(random_edges *edges) {
    ew_array_release(&edges->ends[0]);
    ew_array_release(&edges->ends[1]);
    ew_adjacency_release(edges->adjacency);
}

#define RANDOM_EDGES(name, ...)                                                                    \
    EWI_SCOPED(release_edges) random_edges name = make_edges(__VA_ARGS__)

/* float32 whole numbers from -4 to 4, whose sums are exact in any order. */
static inline ew_array random_matrix(int64_t rows, int64_t columns, uint64_t stream) {
    ew_array matrix;
    SUCCEEDS(ew_array_create(EW_FLOAT32, 2, (int64_t[]){rows, columns}, &matrix, &error));
    for (int64_t at = 0; at < rows * columns; at++)
        ((float *)matrix.data)[at] = (float)(ewi_random_below(&stream, 9) - 4);
    return matrix;
}

#define RANDOM_MATRIX(name, ...)                                                                   \
    EWI_SCOPED(ew_array_release) ew_array name = random_matrix(__VA_ARGS__)

/* The graph of these edges, with node column "x". */
static inline ew_graph graph_of(ew_adjacency *adjacency, const ew_array *x) {
    ew_graph graph = {0};
    SUCCEEDS(ew_graph_add_nodes(&graph, "node", x->shape[0], &error));
    SUCCEEDS(ew_graph_add_relation(&graph, 0, "edge", 0, adjacency, &error));
    SUCCEEDS(
        ew_columns_set(&graph.node_sets[0].columns, &(ew_column){"x", EW_NUMBERS, *x}, &error));
    return graph;
}

static inline void assert_same_array(const ew_array *one, const ew_array *other) {
    assert_int_equal(ew_array_bytes(one), ew_array_bytes(other));
    assert_int_equal(memcmp(one->data, other->data, ew_array_bytes(one)), 0);
}

#endif
