#include "kernels/operands.h"

typedef struct {
    const ewi_kernels *kernels;
    ewi_softmax_args args;
} softmax_job;

static void visit(void *context, const ewi_tile *tile) {
    const softmax_job *job = context;
    job->kernels->softmax(&job->args, tile);
}

static void merge(void *context, ewi_hub hub) {
    const softmax_job *job = context;
    job->kernels->softmax_merge(&job->args, hub);
}

ew_status ewi_check_softmax(int64_t edges, const ew_array *in, const ew_array *probabilities,
                            ew_error *error) {
    const char *name = probabilities ? "the gradient" : "the scores";
    EWI_TRY(ewi_check_operand(in, name, NULL, edges, "edge", error));
    return probabilities ? ewi_check_like(probabilities, "the softmax", in, error) : EW_OK;
}

static ew_status run(ew_adjacency *adjacency, const ew_array *in, const ew_array *probabilities,
                     ew_array *out, ew_error *error) {
    int64_t edges = ew_adjacency_csc(adjacency)->num_edges;
    EWI_TRY(ewi_check_softmax(edges, in, probabilities, error));
    int64_t width = ew_array_width(in);
    ewi_plan plan;
    EWI_SCOPED_ARRAY(statistics);
    EWI_TRY(ewi_plan_for(adjacency, true, 0, &plan, error));
    EWI_TRY(ewi_vector_create(ewi_accumulator_type(in->dtype), 2 * plan.num_partials * width,
                              &statistics, error));
    EWI_TRY(ewi_array_like(in, edges, out, error));
    softmax_job job = {ewi_kernels_for(in->dtype, width),
                       {width, ewi_operand_of(in, EWI_EDGE_LIST, false),
                        .out = ewi_operand_of(out, EWI_EDGE_LIST, false), .measures_hubs = true,
                        .statistics = statistics.data}};
    if (probabilities) job.args.probabilities = ewi_operand_of(probabilities, EWI_EDGE_LIST, false);
    ewi_walk walk = {1U << EWI_EDGE_LIST, NULL, 4 * width, visit, merge, &job, .hubs_only = true};
    ewi_walk_tiles(&plan, &walk);
    walk.hubs_only = job.args.measures_hubs = false;
    walk.merge = NULL;
    ewi_walk_tiles(&plan, &walk);
    return EW_OK;
}

ew_status ew_edge_softmax(ew_adjacency *adjacency, const ew_array *scores, ew_array *out,
                          ew_error *error) {
    return run(adjacency, scores, NULL, out, error);
}

ew_status ew_edge_softmax_backward(ew_adjacency *adjacency, const ew_array *out,
                                   const ew_array *grad_out, ew_array *grad_scores,
                                   ew_error *error) {
    return run(adjacency, grad_out, out, grad_scores, error);
}
