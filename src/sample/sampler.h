/* A kind of sampler is a struct that starts with an ew_sampler, and this table of its functions. */
#ifndef EWI_SAMPLER_H
#define EWI_SAMPLER_H

#include "edgewise/sample.h"
#include "graph/adjacency.h"

typedef struct {
    size_t bytes; /* of the whole struct, which starts zeroed and is read-only once set up */
    size_t workspace_bytes; /* of what one draw at a time may use and leave; it starts zeroed */
    ew_status (*set_up)(ew_sampler *sampler, const void *options, ew_error *error);
    /* The seeds are known to be int64. */
    ew_status (*check_seeds)(const ew_sampler *sampler, const ew_array *seeds, ew_error *error);
    /* The batch starts empty, and the caller releases it after a failure. */
    ew_status (*draw)(const ew_sampler *sampler, void *workspace, const ew_array *seeds,
                      uint64_t key, ew_graph *batch, ew_error *error);
    /* These release what the structs hold, even if a step failed, and not the structs. */
    void (*release_workspace)(const ew_sampler *sampler, void *workspace);
    void (*release)(ew_sampler *sampler);
} ewi_sampler_kind;

enum { EWI_IDLE_WORKSPACES = 16 };

struct ew_sampler {
    const ewi_sampler_kind *kind;
    ew_graph topology; /* checked */
    atomic_long references;
    _Atomic(void *) idle[EWI_IDLE_WORKSPACES];
};

ew_status ewi_sampler_create(const ewi_sampler_kind *kind, const ew_graph *graph,
                             const void *options, ew_sampler **sampler, ew_error *error);

/* Gives an empty graph the types and the checked adjacencies of another. */
ew_status ewi_copy_topology(const ew_graph *graph, ew_graph *copy, ew_error *error);

void ewi_sampler_release_at(ew_sampler **sampler);

ew_status ewi_sampler_check_seeds(const ew_sampler *sampler, const ew_array *seeds,
                                  ew_error *error);

ew_status ewi_check_node_type(const ew_graph *graph, int32_t type, ew_error *error);

/* Checks that a column of the seeds holds nodes of that type. */
ew_status ewi_check_seed_nodes(const ew_array *seeds, int64_t column, const ew_node_set *nodes,
                               ew_error *error);

/* Appends to a batch its part of the next relation, from arrays that need no check. If the
 * whole has no adjacency, the positions are edge ids. */
ew_status ewi_batch_add_relation(ew_graph *batch, const ew_relation *whole, const ew_csc *csc,
                                 const ew_array *positions, ew_error *error);

#endif
