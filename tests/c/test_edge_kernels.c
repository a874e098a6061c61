/* g-SDDMM, softmax and attention against plain loops, on a graph with a hub. */
#include "kernel_support.h"

#include "kernels/operands.h"

#include <math.h>

enum { HEADS = 3, WIDTH = 19 };

static void sddmm_equals_plain_loops(void **state) {
    (void)state;
    RANDOM_EDGES(edges, 70, 90, 2100);
    for (size_t index = 0; index < EWI_COUNT_OF(widths); index++) {
        RANDOM_MATRIX(u, edges.num_src, widths[index], 1);
        RANDOM_MATRIX(v, edges.num_dst, widths[index], 2);
        EWI_SCOPED_ARRAY(differences);
        EWI_SCOPED_ARRAY(dots);
        SUCCEEDS(ew_gsddmm(edges.adjacency, EW_SUB, &v, EW_DESTINATION, &u, EW_SOURCE, &differences,
                           &error));
        SUCCEEDS(
            ew_gsddmm(edges.adjacency, EW_DOT, &u, EW_SOURCE, &v, EW_DESTINATION, &dots, &error));
        for (int64_t edge = 0; edge < edges.edges; edge++) {
            float dot = 0;
            for (int64_t column = 0; column < widths[index]; column++) {
                float left = at(&u, edges.src[edge], column),
                      right = at(&v, edges.dst[edge], column);
                assert_true(at(&differences, edge, column) == right - left);
                dot += left * right;
            }
            assert_true(at(&dots, edge, 0) == dot);
        }
    }
}

static void softmax_equals_plain_loops(void **state) {
    (void)state;
    RANDOM_EDGES(edges, 9, 500, 6300);
    for (size_t index = 0; widths[index] < 100; index++) {
        RANDOM_MATRIX(scores, edges.edges, widths[index], 1);
        EWI_SCOPED_ARRAY(out);
        EWI_SCOPED_ARRAY(grad);
        SUCCEEDS(ew_edge_softmax(edges.adjacency, &scores, &out, &error));
        SUCCEEDS(ew_edge_softmax_backward(edges.adjacency, &out, &scores, &grad, &error));
        for (int64_t column = 0; column < widths[index]; column++) {
            double sums[500] = {0}, weighted[500] = {0};
            for (int64_t edge = 0; edge < edges.edges; edge++) {
                double score = at(&scores, edge, column);
                sums[edges.dst[edge]] += exp(score);
                weighted[edges.dst[edge]] += score * exp(score);
            }
            for (int64_t edge = 0; edge < edges.edges; edge++) {
                double score = at(&scores, edge, column), sum = sums[edges.dst[edge]];
                double share = exp(score) / sum, baseline = weighted[edges.dst[edge]] / sum;
                assert_true(fabs(at(&out, edge, column) - share) < 1e-4 * share);
                assert_true(fabs(at(&grad, edge, column) - share * (score - baseline)) <
                            1e-3 * share);
            }
        }
    }
}

static void winners_take_the_gradient_in_a_half_type(void **state) {
    (void)state;
    RANDOM_EDGES(edges, 70, 90, 400);
    RANDOM_MATRIX(x, edges.num_src, 40, 1);
    EWI_SCOPED_ARRAY(narrow);
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(winners);
    EWI_SCOPED_ARRAY(grad);
    EWI_SCOPED_ARRAY(wide_out);
    EWI_SCOPED_ARRAY(wide_grad);
    SUCCEEDS(ewi_convert(&x, EW_FLOAT16, &narrow, &error));
    SUCCEEDS(ew_gspmm(edges.adjacency, EW_COPY_LHS, EW_MAX, &narrow, NULL, &out, &winners, &error));
    SUCCEEDS(ew_gspmm_winner_gradients(edges.adjacency, EW_COPY_LHS, &narrow, NULL, &winners, &out,
                                       &grad, NULL, &error));
    SUCCEEDS(ewi_convert(&out, EW_FLOAT32, &wide_out, &error));
    SUCCEEDS(ewi_convert(&grad, EW_FLOAT32, &wide_grad, &error));
    /* The output is linear in its winners, so out . out is x . grad. */
    for (int64_t column = 0; column < 40; column++) {
        float difference = 0;
        for (int64_t row = 0; row < edges.num_dst; row++)
            difference += at(&wide_out, row, column) * at(&wide_out, row, column);
        for (int64_t row = 0; row < edges.num_src; row++)
            difference -= at(&x, row, column) * at(&wide_grad, row, column);
        assert_true(difference == 0);
    }
}

static void segments_may_be_empty(void **state) {
    (void)state;
    ew_array offsets = {(int64_t[]){0, 2, 2, 3}, NULL, EW_INT64, 1, {4}};
    ew_array values = {(double[]){1, 4, -2}, NULL, EW_FLOAT64, 1, {3}};
    EWI_SCOPED_ARRAY(means);
    SUCCEEDS(ew_segment_reduce(&offsets, EW_MEAN, &values, &means, &error));
    assert_same_array(&means, &(ew_array){(double[]){2.5, 0, -2}, NULL, EW_FLOAT64, 1, {3}});
}

static ew_array random_operand(int64_t rows, int64_t width, uint64_t stream) {
    ew_array operand;
    SUCCEEDS(ew_array_create(EW_FLOAT64, 3, (int64_t[]){rows, HEADS, width}, &operand, &error));
    for (int64_t index = 0; index < rows * HEADS * width; index++)
        ((double *)operand.data)[index] =
            (double)ewi_random_below(&stream, 1 << 30) / (1 << 30) - 0.5;
    return operand;
}

static double inner_product(const ew_array *one, const ew_array *other) {
    double sum = 0;
    for (size_t index = 0; index < ew_array_bytes(one) / sizeof sum; index++)
        sum += ((const double *)one->data)[index] * ((const double *)other->data)[index];
    return sum;
}

static double loss_after_step(ew_adjacency *adjacency, const ew_attention *attention,
                              const ew_array *weights, const ew_array *operand,
                              const ew_array *direction, double step) {
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(log_sums);
    for (size_t index = 0; index < ew_array_bytes(operand) / sizeof step; index++)
        ((double *)operand->data)[index] += step * ((const double *)direction->data)[index];
    SUCCEEDS(ew_attention_forward(adjacency, attention, &out, &log_sums, &error));
    return inner_product(&out, weights);
}

static void assert_gradients_match_differences(const random_edges *edges, ew_attention_kind kind) {
    int64_t width = kind == EW_GAT ? 1 : WIDTH;
    EWI_SCOPED(ew_attention_operands_release) ew_attention_operands operands = {
        random_operand(edges->num_src, WIDTH, 1), random_operand(edges->num_src, width, 2),
        random_operand(edges->num_dst, width, 3)};
    if (kind == EW_GATV2) operands.weights = random_operand(1, width, 4);
    ew_attention attention = {kind, operands, 0.3, .self_loops = kind == EW_GAT, .dropout = 0.2};
    EWI_SCOPED(ew_array_release) ew_array weights = random_operand(edges->num_dst, WIDTH, 5);
    EWI_SCOPED(ew_attention_operands_release) ew_attention_operands found = {0};
    EWI_SCOPED_ARRAY(out);
    EWI_SCOPED_ARRAY(log_sums);
    SUCCEEDS(ew_attention_forward(edges->adjacency, &attention, &out, &log_sums, &error));
    SUCCEEDS(ew_attention_backward(edges->adjacency, &attention, &out, &log_sums, &weights, &found,
                                   &error));
    const ew_array *pairs[][2] = {{&operands.values, &found.values},
                                  {&operands.left, &found.left},
                                  {&operands.right, &found.right},
                                  {&operands.weights, &found.weights}};
    for (int index = 0; index < (kind == EW_GATV2 ? 4 : 3); index++) {
        const ew_array *operand = pairs[index][0], *grad = pairs[index][1];
        double step = 1e-7, expected = inner_product(grad, grad);
        double above = loss_after_step(edges->adjacency, &attention, &weights, operand, grad, step);
        double below =
            loss_after_step(edges->adjacency, &attention, &weights, operand, grad, -2 * step);
        assert_true(expected > 0 &&
                    fabs((above - below) / (2 * step) - expected) < 1e-3 * expected);
    }
}

static void attention_gradients_match_differences(void **state) {
    (void)state;
    RANDOM_EDGES(edges, 3, 300, 6300); /* with hubs both ways */
    assert_gradients_match_differences(&edges, EW_GAT);
    assert_gradients_match_differences(&edges, EW_GATV2);
    assert_gradients_match_differences(&edges, EW_SCALED_DOT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sddmm_equals_plain_loops),
        cmocka_unit_test(softmax_equals_plain_loops),
        cmocka_unit_test(winners_take_the_gradient_in_a_half_type),
        cmocka_unit_test(segments_may_be_empty),
        cmocka_unit_test(attention_gradients_match_differences),
    };
    return ON_EACH_INSTRUCTION_SET(tests);
}
