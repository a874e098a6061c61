/* A tree's rows are consecutive in a frontier. So one small table, which stays in cache, serves
 * each tree in turn: it is filled with the tree's nodes so far, and then takes the new ones. */
#include "sample/forest.h"

#include "sample/renumber.h"
#include "sample/slots.h"

#include <string.h>

enum { SLOTS_PER_NODE = 4 };

/* With every bit set, it is that of an empty tree. */
typedef struct {
    int32_t newest, size_less_one;
} summary;

void ewi_forest_release(ewi_forest *forest) {
    ew_array *arrays[] = {&forest->nodes, &forest->trees, &forest->earlier, &forest->summaries,
                          &forest->slots};
    for (size_t at = 0; at < EWI_COUNT_OF(arrays); at++)
        ew_array_release(arrays[at]);
}

static ew_status make_room(ewi_forest *forest, int64_t more, ew_error *error) {
    int64_t most = forest->nodes.shape[0] + more;
    EWI_TRY(ewi_check_batch_size(most, error));
    EWI_TRY(ewi_array_reserve(&forest->nodes, most + 1, error));
    EWI_TRY(ewi_array_reserve(&forest->trees, most, error));
    return ewi_array_reserve(&forest->earlier, most, error);
}

/* Makes the nodes from the last counted one up to `size` part of the tree. */
static void adopt(ewi_forest *forest, int64_t tree, int64_t size) {
    summary *of_tree = (summary *)forest->summaries.data + tree;
    int64_t *trees = forest->trees.data, first = forest->nodes.shape[0];
    int32_t *earlier = forest->earlier.data;
    if (size == first) return;
    for (int64_t index = first; index < size; index++) {
        trees[index] = tree;
        earlier[index] = (int32_t)index - 1;
    }
    earlier[first] = of_tree->newest;
    *of_tree = (summary){(int32_t)size - 1, of_tree->size_less_one + (int32_t)(size - first)};
    forest->nodes.shape[0] = forest->trees.shape[0] = forest->earlier.shape[0] = size;
}

ew_status ewi_forest_start(ewi_forest *forest, int64_t num_trees, const int64_t *seeds,
                           const int64_t *trees, int64_t count, ew_error *error) {
    ewi_forest_release(forest);
    EWI_TRY(ewi_vector_create(EW_INT64, 0, &forest->nodes, error));
    EWI_TRY(ewi_vector_create(EW_INT64, 0, &forest->trees, error));
    EWI_TRY(ewi_vector_create(EW_INT32, 0, &forest->earlier, error));
    EWI_TRY(ewi_vector_create(EW_INT64, 0, &forest->slots, error));
    EWI_TRY(ewi_vector_filled(EW_INT64, num_trees, 0xFF, &forest->summaries, error));
    EWI_TRY(make_room(forest, count, error));
    for (int64_t index = 0; index < count; index++) {
        ((int64_t *)forest->nodes.data)[index] = seeds[index];
        adopt(forest, trees[index], index + 1);
    }
    return EW_OK;
}

static ew_status renumber_tree(ewi_forest *forest, int64_t tree, int32_t *sources, int64_t count,
                               ew_error *error) {
    summary of_tree = ((const summary *)forest->summaries.data)[tree];
    int bits =
        64 - __builtin_clzll((uint64_t)(SLOTS_PER_NODE * (of_tree.size_less_one + 1 + count) - 1));
    forest->slots.shape[0] = 0;
    EWI_TRY(ewi_array_resize(&forest->slots, INT64_C(1) << bits, error));
    ewi_slot *slots = memset(forest->slots.data, 0xFF, sizeof *slots << bits);
    int64_t *nodes = forest->nodes.data, size = forest->nodes.shape[0];
    const int32_t *earlier = forest->earlier.data;
    for (int32_t index = of_tree.newest; index >= 0; index = earlier[index])
        *ewi_find_slot(slots, bits, nodes[index]) = (ewi_slot){(int32_t)nodes[index], index};
    size = ewi_renumber_hashed(slots, bits, sources, count, nodes, size, false);
    adopt(forest, tree, size);
    return EW_OK;
}

ew_status ewi_forest_renumber(ewi_forest *forest, const ew_array *row_trees, int64_t first_row,
                              const int64_t *offsets, int64_t rows, int32_t *sources,
                              ew_error *error) {
    EWI_TRY(make_room(forest, offsets[rows] - offsets[0], error));
    const int64_t *trees = (const int64_t *)row_trees->data + first_row;
    for (int64_t begin = 0, end = 0; begin < rows; begin = end) {
        while (end < rows && trees[end] == trees[begin])
            end++;
        if (offsets[end] > offsets[begin])
            EWI_TRY(renumber_tree(forest, trees[begin], sources + offsets[begin],
                                  offsets[end] - offsets[begin], error));
    }
    return EW_OK;
}
