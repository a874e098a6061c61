/* Each test runs on every instruction set that the build and the CPU have, against plain loops.
 * The operands are small whole numbers, so right results are equal, not merely close. */
#include "kernel_support.h"

#include <math.h>

static float message(ew_op op, float lhs, float rhs) {
    switch (op) {
    case EW_COPY_LHS:
        return lhs;
    case EW_COPY_RHS:
        return rhs;
    case EW_SUB:
        return lhs - rhs;
    default:
        return lhs * rhs;
    }
}

static void assert_reduces(const random_edges *edges, ew_op op, ew_reduction reduction,
                           const ew_array *lhs, const ew_array *rhs) {
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(winners);
    SUCCEEDS(ew_gspmm(edges->adjacency, op, reduction, lhs, rhs, &out, &winners, &error));
    const ew_csc *csc = ew_adjacency_csc(edges->adjacency);
    const int64_t *offsets = csc->offsets.data;
    for (int64_t element = 0; element < edges->num_dst * out.shape[1]; element++) {
        int64_t row = element / out.shape[1], column = element % out.shape[1], winner = -1;
        float expected = 0, sign = reduction == EW_MIN ? -1 : 1;
        for (int64_t rank = 0; rank < offsets[row + 1] - offsets[row]; rank++) {
            int64_t edge = ewi_edge_at(csc, offsets[row] + rank);
            float value = message(op, at(lhs, edges->src[edge], column), at(rhs, edge, column));
            if (reduction == EW_SUM) {
                expected += value;
            } else if (winner < 0 || sign * value > sign * expected) {
                expected = value;
                winner = rank;
            }
        }
        assert_true(at(&out, row, column) == expected);
        if (reduction != EW_SUM) assert_int_equal(((const int32_t *)winners.data)[element], winner);
    }
}

static void spmm_equals_plain_loops(void **state) {
    (void)state;
    RANDOM_EDGES(edges, 70, 1500, 6300);
    for (size_t index = 0; index < EWI_COUNT_OF(widths); index++) {
        RANDOM_MATRIX(x, edges.num_src, widths[index], 1);
        RANDOM_MATRIX(vectors, edges.edges, widths[index], 2);
        RANDOM_MATRIX(weights, edges.edges, 1, 3);
        assert_reduces(&edges, EW_COPY_LHS, EW_SUM, &x, &vectors);
        assert_reduces(&edges, EW_MUL, EW_SUM, &x, &weights);
        assert_reduces(&edges, EW_SUB, EW_SUM, &x, &vectors);
        assert_reduces(&edges, EW_COPY_RHS, EW_MAX, &x, &vectors);
        assert_reduces(&edges, EW_MUL, EW_MIN, &x, &weights);
    }
}

static void visiting_rows_by_community_changes_no_result(void **state) {
    (void)state;
    RANDOM_EDGES(edges, 40000, 40000, 90000);
    RANDOM_MATRIX(x, 40000, 112, 1);
    EWI_SCOPED_ARRAY(first);
    EWI_SCOPED_ARRAY(second);
    SUCCEEDS(ew_gspmm(edges.adjacency, EW_COPY_LHS, EW_MEAN, &x, NULL, &first, NULL, &error));
    assert_null(edges.adjacency->clustered_plan);
    SUCCEEDS(ew_gspmm(edges.adjacency, EW_COPY_LHS, EW_MEAN, &x, NULL, &second, NULL, &error));
    assert_non_null(edges.adjacency->clustered_plan);
    assert_same_array(&first, &second);
}

static void assert_gradients(const ew_array *out, const ew_array *inputs, const ew_array *weight) {
    int64_t rows = out->shape[0], outputs = out->shape[1], depth = inputs->shape[1];
    RANDOM_MATRIX(grad, rows, outputs, 5);
    EWI_SCOPED(ew_linear_gradients_release) ew_linear_gradients found = {0};
    SUCCEEDS(ew_linear_backward(&grad, out, 2, inputs, weight, true, &found, &error));
    for (int64_t element = 0; element < rows * outputs; element++) {
        int64_t row = element / outputs, output = element % outputs;
        float counted = at(out, row, output) > 0 ? 2 * at(&grad, row, output) : 0;
        ((float *)found.bias.data)[output] -= counted;
        for (int64_t input = 0; input < depth; input++) {
            ((float *)found.weight.data)[output * depth + input] -=
                counted * at(inputs, row, input);
            ((float *)found.inputs.data)[row * depth + input] -=
                counted * at(weight, output, input);
        }
    }
    const ew_array *remainders[] = {&found.weight, &found.bias, &found.inputs};
    for (size_t index = 0; index < EWI_COUNT_OF(remainders); index++)
        for (size_t element = 0; element < ew_array_bytes(remainders[index]) / 4; element++)
            assert_true(((const float *)remainders[index]->data)[element] == 0);
}

static void assert_layer(int64_t rows, int64_t num_edges, int64_t width, int64_t outputs) {
    int64_t num_dst = rows;
    RANDOM_EDGES(edges, num_dst + 9, num_dst, num_edges);
    RANDOM_MATRIX(x, edges.num_src, width, 1);
    RANDOM_MATRIX(weight, outputs, 2 * width, 2);
    RANDOM_MATRIX(bias, outputs, 1, 3);
    EWI_SCOPED_ARRAY(sums);
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(inputs);
    EWI_SCOPED_ARRAY(out_alone);
    ew_sage_layer layer = {EW_SUM, x, x, .weight = weight, .bias = bias, .relu = true};
    layer.bias.ndim = 1;
    SUCCEEDS(ew_gspmm(edges.adjacency, EW_COPY_LHS, EW_SUM, &x, NULL, &sums, NULL, &error));
    SUCCEEDS(ew_sage_forward(edges.adjacency, &layer, &out, &inputs, &error));
    SUCCEEDS(ew_sage_forward(edges.adjacency, &layer, &out_alone, NULL, &error));
    assert_same_array(&out, &out_alone);
    for (int64_t element = 0; element < rows * outputs; element++) {
        int64_t row = element / outputs, output = element % outputs;
        float expected = at(&bias, output, 0);
        for (int64_t input = 0; input < 2 * width; input++)
            expected += at(&weight, output, input) * at(input < width ? &sums : &x, row, input);
        assert_true(at(&out, row, output) == (expected > 0 ? expected : 0));
    }
    assert_gradients(&out, &inputs, &weight);
}

static void the_fused_layer_equals_plain_loops(void **state) {
    (void)state;
    assert_layer(1, 0, 1, 1);
    assert_layer(131, 200, 3, 70);
    assert_layer(1100, 7000, 9, 17);
    assert_layer(67, 150, 150, 128);
}

static void the_best_scores_outlast_later_blocks(void **state) {
    (void)state;
    enum { WIDTH = 70, PLACES = 3 };
    float scores[WIDTH] = {[5] = 2, [40] = 9, [69] = 3}, best[] = {-INFINITY, -INFINITY, -INFINITY};
    int64_t columns[PLACES] = {0};
    ew_array row = {scores, NULL, EW_FLOAT32, 2, {1, WIDTH}};
    ew_array kept = {best, NULL, EW_FLOAT32, 2, {1, PLACES}};
    ew_array places = {columns, NULL, EW_INT64, 2, {1, PLACES}};
    SUCCEEDS(ew_keep_best(&row, 0, &kept, &places, &error));
    SUCCEEDS(ew_keep_best(&row, WIDTH, &kept, &places, &error));
    assert_true(best[0] + best[1] + best[2] == 9 + 9 + 3);
    assert_int_equal(columns[0] + columns[1] + columns[2], 40 + (WIDTH + 40) + 69);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spmm_equals_plain_loops),
        cmocka_unit_test(visiting_rows_by_community_changes_no_result),
        cmocka_unit_test(the_best_scores_outlast_later_blocks),
        cmocka_unit_test(the_fused_layer_equals_plain_loops),
    };
    return ON_EACH_INSTRUCTION_SET(tests);
}
