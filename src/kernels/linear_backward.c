/* After a ReLU, half or more of the gradient is zero, which a dense library multiplies anyway.
 * Rows are cut into segments whose count depends on the rows alone; each segment sums its own
 * share of the weight's gradient, and the shares are added in order. */
#include "base/parallel.h"
#include "kernels/operands.h"

#include <string.h>

enum {
    SEGMENT_ROWS = 512, /* at least */
    MOST_SEGMENTS = 64,
    MOST_SHARE_BYTES = 16 << 20, /* unless that leaves fewer than FEW_SEGMENTS */
    FEW_SEGMENTS = 8,
    OUTPUT_GRAIN = 16,
};

typedef struct {
    const ewi_kernels *kernels;
    ewi_gradient_args whole;
    int64_t chunks, segments, segment_rows;
    int64_t bias_size; /* a share is the bias's gradient, then the chunked weight's */
    ew_array shares, scratch, chunked_weight;
    ew_linear_gradients gradients;
} backward_job;

void ew_linear_gradients_release(ew_linear_gradients *gradients) {
    if (!gradients) return;
    ew_array_release(&gradients->weight);
    ew_array_release(&gradients->bias);
    ew_array_release(&gradients->inputs);
}

static void release_job(backward_job *job) {
    ew_array_release(&job->shares);
    ew_array_release(&job->scratch);
    ew_array_release(&job->chunked_weight);
    ew_linear_gradients_release(&job->gradients);
}

static ewi_gradient_args rows_of(const ewi_gradient_args *whole, int64_t first, int64_t end) {
    ewi_gradient_args part = *whole;
    part.rows = ewi_min(EWI_GRADIENT_ROWS, end - first);
    part.grad_out += first * part.outputs;
    part.inputs += first * part.depth;
    if (part.relu_out) part.relu_out += first * part.outputs;
    if (part.grad_inputs) part.grad_inputs += first * part.depth;
    return part;
}

static void run_segment(void *context, int64_t begin, int64_t end, int thread) {
    const backward_job *job = context;
    ewi_gradient_args whole = job->whole;
    whole.scratch = ewi_row_in(&job->scratch, thread);
    whole.grad_bias = ewi_row_in(&job->shares, begin / job->segment_rows);
    whole.grad_weight = whole.grad_bias + job->bias_size;
    memset(whole.grad_bias, 0, (size_t)job->shares.shape[1] * sizeof(float));
    for (int64_t first = begin; first < end; first += EWI_GRADIENT_ROWS) {
        ewi_gradient_args part = rows_of(&whole, first, end);
        ewi_gradient_args next = rows_of(&whole, first + part.rows, end);
        ewi_wishes wishes;
        wishes.count = 0;
        if (part.grad_inputs) ewi_wish_for(&wishes, part.grad_inputs, part.rows * part.depth);
        if (next.relu_out) ewi_wish_for(&wishes, next.relu_out, next.rows * next.outputs);
        ewi_wish_for(&wishes, next.grad_out, next.rows * next.outputs);
        ewi_wish_for(&wishes, next.inputs, next.rows * next.depth);
        job->kernels->linear_gradient(&part, &wishes);
    }
}

static void add_shares(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const backward_job *job = context;
    int64_t chunk = job->whole.chunk, depth = job->whole.depth;
    float *bias = job->gradients.bias.data;
    memset(bias + begin, 0, (size_t)(end - begin) * sizeof *bias);
    memset(ewi_row_in(&job->gradients.weight, begin), 0,
           (size_t)((end - begin) * depth) * sizeof *bias);
    for (int64_t segment = 0; segment < job->segments; segment++) {
        const float *share = ewi_row_in(&job->shares, segment);
        for (int64_t output = begin; output < end; output++)
            bias[output] += share[output];
        for (int64_t first = 0; first < depth; first += chunk) {
            for (int64_t output = begin; output < end; output++) {
                const float *from =
                    share + job->bias_size + first * job->whole.outputs + output * chunk;
                float *restrict to = ewi_row_in(&job->gradients.weight, output) + first;
                for (int64_t at = 0; at < ewi_min(chunk, depth - first); at++)
                    to[at] += from[at];
            }
        }
    }
}

static ew_status chunk_weight(backward_job *job, const ew_array *weight, ew_error *error) {
    int64_t chunk = job->whole.chunk, depth = job->whole.depth, outputs = job->whole.outputs;
    EWI_TRY(ewi_vector_filled(EW_FLOAT32, job->chunks * outputs * chunk, 0, &job->chunked_weight,
                              error));
    float *to = job->chunked_weight.data;
    job->whole.weight = to;
    for (int64_t first = 0; first < depth; first += chunk)
        for (int64_t output = 0; output < outputs; output++, to += chunk)
            memcpy(to, ewi_row_in(weight, output) + first,
                   (size_t)ewi_min(chunk, depth - first) * sizeof *to);
    return EW_OK;
}

static void cut_work(backward_job *job) {
    ewi_gradient_args *whole = &job->whole;
    job->chunks = ewi_max(ewi_ceil_div(whole->depth, job->kernels->widest_chunk), 1);
    whole->chunk =
        ewi_round_up(ewi_max(ewi_ceil_div(whole->depth, job->chunks), 1), job->kernels->lanes);
    job->bias_size = ewi_round_up(whole->outputs, EWI_GRADIENT_ROWS);
    int64_t share_bytes = whole->outputs * whole->depth * (int64_t)sizeof(float), wanted = 1;
    while (wanted < MOST_SEGMENTS && 2 * wanted * SEGMENT_ROWS <= whole->rows &&
           (wanted < FEW_SEGMENTS || 2 * wanted * share_bytes <= MOST_SHARE_BYTES))
        wanted *= 2;
    job->segment_rows = ewi_max(ewi_ceil_div(whole->rows, wanted), 1);
    job->segments = ewi_ceil_div(whole->rows, job->segment_rows);
}

ew_status ew_linear_backward(const ew_array *grad_out, const ew_array *relu_out, float scale,
                             const ew_array *inputs, const ew_array *weight, bool of_inputs,
                             ew_linear_gradients *gradients, ew_error *error) {
    EWI_TRY(ewi_check_float_matrix(inputs, "the inputs", -1, -1, error));
    int64_t rows = inputs->shape[0], depth = inputs->shape[1];
    EWI_TRY(ewi_check_float_matrix(weight, "the weight", -1, depth, error));
    int64_t outputs = weight->shape[0];
    EWI_TRY(ewi_check_float_matrix(grad_out, "the gradient", rows, outputs, error));
    if (relu_out) EWI_TRY(ewi_check_float_matrix(relu_out, "the output", rows, outputs, error));

    int threads = ew_get_num_threads();
    EWI_SCOPED(release_job) backward_job job = {ewi_kernels_for(EW_FLOAT32, EWI_ANY_WIDTH),
                                                {rows, depth, outputs, .grad_out = grad_out->data,
                                                 .relu_out = relu_out ? relu_out->data : NULL,
                                                 .inputs = inputs->data, .scale = scale}};
    cut_work(&job);
    int64_t share_size = job.bias_size + job.chunks * outputs * job.whole.chunk;
    EWI_TRY(ewi_matrix_create(job.segments, share_size, &job.shares, error));
    EWI_TRY(ewi_matrix_create(threads, ewi_gradient_scratch(outputs, job.whole.chunk), &job.scratch,
                              error));
    EWI_TRY(ewi_matrix_create(outputs, depth, &job.gradients.weight, error));
    EWI_TRY(ewi_vector_create(EW_FLOAT32, outputs, &job.gradients.bias, error));
    if (of_inputs) {
        EWI_TRY(ewi_matrix_create(rows, depth, &job.gradients.inputs, error));
        EWI_TRY(chunk_weight(&job, weight, error));
        job.whole.grad_inputs = job.gradients.inputs.data;
    }
    ewi_parallel_for(threads, rows, job.segment_rows, run_segment, &job);
    ewi_parallel_for(threads, outputs, OUTPUT_GRAIN, add_shares, &job);
    *gradients = job.gradients;
    job.gradients = (ew_linear_gradients){0};
    return EW_OK;
}
