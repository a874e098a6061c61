/* What the subgraph samplers share. Each chooses flat nodes, and the rest is the same. */
#ifndef EWI_SUBGRAPHS_H
#define EWI_SUBGRAPHS_H

#include "edgewise/subgraphs.h"
#include "graph/flatten.h"
#include "sample/induce.h"
#include "sample/renumber.h"
#include "sample/sampler.h"

typedef struct {
    ewi_induce_scratch induce;
    ewi_renumbering distinct; /* for a sampler whose draws repeat */
} ewi_subgraph_workspace;

void ewi_subgraph_workspace_release(const ew_sampler *sampler, void *workspace);

/* The ewi_sampler_kind of a struct `type` that draws with this workspace. */
#define EWI_SUBGRAPH_KIND(type, set_up, check_seeds, draw, release)                                \
    {sizeof(type), sizeof(ewi_subgraph_workspace), set_up, check_seeds,                            \
     draw,         ewi_subgraph_workspace_release, release}

/* Fills an empty batch with these flat nodes, an int64 vector, and the edges between them. */
ew_status ewi_subgraph_of(const ew_sampler *sampler, ewi_subgraph_workspace *workspace,
                          const ew_array *nodes, ew_graph *batch, ew_error *error);

bool ewi_is_saint_sampler(const ew_sampler *sampler);

#endif
