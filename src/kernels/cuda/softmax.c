/* Launches the edge softmax. */
#include "kernels/cuda/launch.h"

ew_status ew_cuda_edge_softmax(const ew_cuda_queue *queue, const ew_cuda_adjacency *adjacency,
                               const ew_array *in, const ew_array *probabilities, ew_array *out,
                               ew_error *error) {
    EWI_TRY(ewi_check_softmax(adjacency->num_edges, in, probabilities, error));
    EWI_SCOPED_ARRAY(result);
    EWI_SCOPED_ARRAY(statistics);
    EWI_TRY(ewi_cuda_array(queue, in, in->dtype, adjacency->num_edges, &result, error));
    EWI_TRY(ewi_cuda_scratch(queue, in, 2 * adjacency->num_pieces, &statistics, error));
    int64_t width = ew_array_width(in);
    int vec = ewi_aligned_vector(ewi_widest_vector(in->dtype, width), in);
    if (probabilities) vec = ewi_aligned_vector(vec, probabilities);
    ewi_kernel kernel = {{"softmax", in->dtype, vec, 1, probabilities ? 1U << EWI_BACKWARD_BIT : 0},
                         EWI_WARP};
    ewi_cuda_softmax_args args = {{adjacency->num_pieces, (uint32_t)(width / vec)},
                                  .in = in->data,
                                  .probabilities = probabilities ? probabilities->data : NULL,
                                  .out = result.data,
                                  .statistics = statistics.data,
                                  .width = (uint32_t)width};
    EWI_TRY(ewi_cuda_rows_of(adjacency, &args.rows, error));
    EWI_TRY(ewi_cuda_launch(queue, kernel, "softmax_measure", &args.grid, error));
    args.grid.items = adjacency->num_hubs;
    EWI_TRY(ewi_cuda_launch(queue, kernel, "softmax_merge", &args.grid, error));
    args.grid.items = ewi_cuda_task_count(adjacency);
    EWI_TRY(ewi_cuda_launch(queue, kernel, "softmax", &args.grid, error));
    *out = ewi_move(&result);
    return EW_OK;
}
