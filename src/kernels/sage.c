/* A GraphSAGE layer in one pass. Aggregating a sampled batch waits on memory and multiplying does
 * not, so each strip of rows is multiplied while the next strip's neighbours are on their way. */
#include "base/parallel.h"
#include "kernels/messages.h"

#include <string.h>

enum {
    STRIP_ROWS = 24,
    BLOCK_ROWS = 16 * STRIP_ROWS,
    /* Beyond this degree, aggregation has enough loads in flight to be done first, by itself. */
    INTERLEAVED_DEGREE = EWI_TILE_EDGES / STRIP_ROWS,
};

typedef struct {
    const ew_sage_layer *layer;
    const int64_t *offsets;
    ewi_plan plan;
    bool interleaved;
    int64_t source_width, root_width;
    ewi_message_args aggregation;
    ewi_linear_args linear;
    ew_array panels, out;
    ew_array inputs; /* a row for each node, or if not `keeps_inputs` a strip for each thread */
    bool keeps_inputs;
} sage_job;

static void release_job(sage_job *job) {
    ew_array_release(&job->panels);
    ew_array_release(&job->out);
    ew_array_release(&job->inputs);
}

static const float *row_of_node(const ew_sage_layer *layer, const ew_array *table, int64_t node) {
    return ewi_row_in(table, layer->rows.data ? ((const int64_t *)layer->rows.data)[node] : node);
}

/* Completes a row of inputs, whose neighbours are aggregated, with the node's own features. */
static void add_own(const sage_job *job, int64_t node, float *restrict inputs) {
    const ew_sage_layer *layer = job->layer;
    int64_t width = job->source_width;
    if (job->root_width)
        memcpy(inputs + width, row_of_node(layer, &layer->roots, node),
               (size_t)job->root_width * sizeof *inputs);
    if (!layer->own_weights.data) return;
    const float *own = row_of_node(layer, &layer->sources, node);
    float weight = ((const float *)layer->own_weights.data)[node];
    for (int64_t at = 0; at < width; at++)
        inputs[at] += weight * own[at];
}

static void standardize(const sage_job *job, int64_t node, float *restrict inputs) {
    int64_t width = job->source_width;
    const float *center = job->layer->scaling.data, *scale = center + width;
    bool has_mean = job->offsets[node] < job->offsets[node + 1];
    for (int64_t first = has_mean ? 0 : width; first < job->linear.depth; first += width)
        for (int64_t at = 0; at < width; at++)
            inputs[first + at] = (inputs[first + at] - center[at]) / scale[at];
}

/* A prefetch that misses the TLB holds up the arithmetic behind it. So scattered rows are touched
 * once now, back to back, while their page walks can overlap each other. */
static void wish_for_row(ewi_wishes *wishes, const float *row, int64_t width) {
    __builtin_prefetch(row, 0, 2);
    ewi_wish_for(wishes, row, width);
}

/* Stages the strip's edges, and lists all that it will touch. */
static void prepare_strip(const sage_job *job, int64_t first, int64_t rows, ewi_tile *tile,
                          ewi_wishes *wishes) {
    const ew_sage_layer *layer = job->layer;
    for (int64_t at = 0; job->root_width && at < rows; at++)
        wish_for_row(wishes, row_of_node(layer, &layer->roots, first + at), job->root_width);
    for (int64_t at = 0; layer->own_weights.data && at < rows; at++)
        wish_for_row(wishes, row_of_node(layer, &layer->sources, first + at), job->source_width);
    if (job->keeps_inputs)
        ewi_wish_for(wishes, ewi_row_in(&job->inputs, first), rows * job->linear.depth);
    if (!job->interleaved) return;
    ewi_tile_stage(&job->plan, (ewi_task){(int32_t)first, (int32_t)rows},
                   ewi_lists_of(&job->aggregation), tile);
    if (layer->rows.data) ewi_tile_redirect(tile, layer->rows.data);
    for (int edge = 0; edge < tile->edges; edge++)
        wish_for_row(wishes, ewi_row_in(&layer->sources, tile->lists[EWI_SOURCE_LIST][edge]),
                     job->source_width);
    for (int at = 0; at < rows; at++)
        tile->rows[at] = at;
}

static void run_block(void *context, int64_t begin, int64_t end, int thread) {
    const sage_job *job = context;
    const ewi_kernels *sparse = ewi_kernels_for(EW_FLOAT32, job->source_width);
    const ewi_kernels *dense = ewi_kernels_for(EW_FLOAT32, EWI_ANY_WIDTH);
    ewi_message_args aggregation = job->aggregation;
    ewi_linear_args linear = job->linear;
    ewi_tile tile;
    ewi_wishes wishes;
    wishes.count = 0;
    prepare_strip(job, begin, ewi_min(STRIP_ROWS, end - begin), &tile, &wishes);
    for (int64_t first = begin; first < end; first += STRIP_ROWS) {
        int64_t rows = ewi_min(STRIP_ROWS, end - first), next = first + rows;
        float *inputs =
            ewi_row_in(&job->inputs, job->keeps_inputs ? first : (int64_t)thread * STRIP_ROWS);
        aggregation.out.data = inputs;
        if (job->interleaved) sparse->spmm(&aggregation, &tile);
        for (int64_t at = 0; at < rows; at++)
            add_own(job, first + at, inputs + at * linear.depth);
        for (int64_t at = 0; job->layer->scaling.data && at < rows; at++)
            standardize(job, first + at, inputs + at * linear.depth);

        wishes.count = 0;
        if (next < end) prepare_strip(job, next, ewi_min(STRIP_ROWS, end - next), &tile, &wishes);
        linear.rows = rows;
        linear.first_row = first;
        linear.inputs = inputs;
        linear.out = ewi_row_in(&job->out, first);
        dense->linear(&linear, &wishes);
    }
}

static ew_status pack_weights(const ew_sage_layer *layer, ew_array *packed, ew_error *error) {
    int64_t outputs = layer->weight.shape[0], depth = layer->weight.shape[1];
    int64_t width = ewi_kernels_for(EW_FLOAT32, EWI_ANY_WIDTH)->panel_width;
    EWI_TRY(ewi_vector_filled(EW_FLOAT32, ewi_round_up(outputs, width) * (depth + 1), 0, packed,
                              error));
    for (int64_t output = 0; output < outputs; output++) {
        float *lane = (float *)packed->data + output / width * width * (depth + 1) + output % width;
        const float *weights = ewi_row_in(&layer->weight, output);
        if (layer->bias.data) lane[0] = ((const float *)layer->bias.data)[output];
        for (int64_t input = 0; input < depth; input++)
            lane[(input + 1) * width] = weights[input];
    }
    return EW_OK;
}

static ew_status check_table(const ew_array *table, const char *name, const ew_array *rows,
                             int64_t nodes, ew_error *error) {
    EWI_TRY(ewi_check_float_matrix(table, name, -1, -1, error));
    if (!ewi_present(rows)) {
        if (table->shape[0] >= nodes) return EW_OK;
        return EWI_FAIL(error, EW_INVALID, "expected %s for %" PRId64 " nodes, not %" PRId64, name,
                        nodes, table->shape[0]);
    }
    ew_array used = *rows;
    used.shape[0] = nodes;
    if (ewi_is_vector(rows, EW_INT64) && rows->shape[0] >= nodes &&
        ewi_first_outside(&used, 0, table->shape[0]) < 0)
        return EW_OK;
    return EWI_FAIL(error, EW_INVALID, "expected an int64 row of %s for each of %" PRId64 " nodes",
                    name, nodes);
}

static ew_status check_factors(const ew_array *factors, const char *name, int64_t count,
                               ew_error *error) {
    ew_array expected = {.dtype = EW_FLOAT32, .ndim = 1, .shape = {count}};
    return ewi_present(factors) ? ewi_check_like(factors, name, &expected, error) : EW_OK;
}

static ew_status check_scaling(const ew_sage_layer *layer, ew_error *error) {
    if (!ewi_present(&layer->scaling)) return EW_OK;
    int64_t width = layer->sources.shape[1];
    if (layer->reduction != EW_MEAN || ewi_present(&layer->edge_weights) ||
        ewi_present(&layer->own_weights) ||
        (ewi_present(&layer->roots) && layer->roots.shape[1] != width))
        return EWI_FAIL(error, EW_INVALID, "scaling needs a plain mean, and tables of one width");
    return ewi_check_float_matrix(&layer->scaling, "the scaling", 2, width, error);
}

static ew_status check_layer(const ew_csc *csc, const ew_sage_layer *layer, ew_error *error) {
    if (layer->reduction != EW_SUM && layer->reduction != EW_MEAN)
        return EWI_FAIL(error, EW_INVALID, "the fused layer reduces by sum or mean");
    if (!(layer->dropout >= 0 && layer->dropout < 1) || (layer->dropout > 0 && !layer->relu))
        return EWI_FAIL(error, EW_INVALID, "dropout follows ReLU and is in [0, 1), not %g",
                        (double)layer->dropout);
    EWI_TRY(ew_array_check(&layer->rows, error));
    EWI_TRY(check_table(&layer->sources, "source features", &layer->rows, csc->num_src, error));
    if (ewi_present(&layer->roots))
        EWI_TRY(check_table(&layer->roots, "root features", &layer->rows, csc->num_dst, error));
    EWI_TRY(check_scaling(layer, error));
    int64_t depth = layer->sources.shape[1] + layer->roots.shape[1];
    EWI_TRY(ewi_check_float_matrix(&layer->weight, "the weight", -1, depth, error));
    EWI_TRY(check_factors(&layer->edge_weights, "edge weights", csc->num_edges, error));
    EWI_TRY(check_factors(&layer->own_weights, "own weights", csc->num_dst, error));
    if (ewi_present(&layer->own_weights))
        EWI_TRY(check_table(&layer->sources, "own features", &layer->rows, csc->num_dst, error));
    return check_factors(&layer->bias, "the bias", layer->weight.shape[0], error);
}

ew_status ew_sage_forward(ew_adjacency *adjacency, const ew_sage_layer *layer, ew_array *out,
                          ew_array *inputs, ew_error *error) {
    const ew_csc *csc = ew_adjacency_csc(adjacency);
    EWI_TRY(check_layer(csc, layer, error));
    int64_t outputs = layer->weight.shape[0], depth = layer->weight.shape[1], rows = csc->num_dst;
    int threads = ew_get_num_threads();
    EWI_SCOPED(release_job) sage_job job = {layer, csc->offsets.data,
                                            .source_width = layer->sources.shape[1],
                                            .root_width = layer->roots.shape[1]};
    bool weighted = ewi_present(&layer->edge_weights);
    EWI_TRY(ewi_plan_for(adjacency, weighted, job.source_width * 4, &job.plan, error));
    job.interleaved = !job.plan.order && job.plan.largest_degree <= INTERLEAVED_DEGREE;
    job.keeps_inputs = inputs || !job.interleaved;
    int64_t input_rows = job.keeps_inputs ? rows : (int64_t)threads * STRIP_ROWS;
    EWI_TRY(ewi_matrix_create(input_rows, depth, &job.inputs, error));
    EWI_TRY(ewi_matrix_create(rows, outputs, &job.out, error));
    EWI_TRY(pack_weights(layer, &job.panels, error));

    ewi_operand sources = ewi_operand_of(&layer->sources, EWI_SOURCE_LIST, false);
    job.aggregation = (ewi_message_args){
        weighted ? EW_MUL : EW_COPY_LHS,
        layer->reduction,
        job.source_width,
        sources,
        weighted ? ewi_operand_of(&layer->edge_weights, EWI_EDGE_LIST, true) : sources,
        ewi_operand_of(&job.inputs, EWI_TARGET_LIST, false)};
    job.linear = (ewi_linear_args){.depth = depth,
                                   .outputs = outputs,
                                   .panels = job.panels.data,
                                   .relu = layer->relu,
                                   .dropout = layer->dropout,
                                   .dropout_key = layer->dropout_key};
    if (!job.interleaved) {
        ewi_messages messages = {job.aggregation, {.result.dtype = EW_FLOAT32, .groups = 1}};
        EWI_TRY(ewi_spmm_run(&job.plan, &messages, layer->rows.data, error));
    }
    int64_t block = ewi_min(BLOCK_ROWS, ewi_round_up(rows / (4L * threads) + 1, STRIP_ROWS));
    ewi_parallel_for(threads, rows, block, run_block, &job);
    *out = ewi_move(&job.out);
    if (inputs) *inputs = ewi_move(&job.inputs);
    return EW_OK;
}
