/* The neighbourhood sampler, which the link sampler extends. */
#ifndef EWI_NEIGHBORS_H
#define EWI_NEIGHBORS_H

#include "sample/forest.h"
#include "sample/induce.h"
#include "sample/remote.h"
#include "sample/renumber.h"
#include "sample/sampler.h"

typedef struct {
    ew_sampler base;
    ew_neighbor_options options; /* whose arrays are its own; every order has an adjacency */
    double nodes_per_seed;       /* a rough bound */
} ewi_neighbor_sampler;

typedef struct {
    struct ewi_type_state *types;
    ewi_picked *picked; /* by relation */
    ewi_pick_scratch scratch;
    ewi_induce_scratch inducing;
} ewi_neighbor_workspace;

/* These serve as the functions of an ewi_sampler_kind. */
ew_status ewi_neighbors_set_up(ew_sampler *base, const void *neighbor_options, ew_error *error);
void ewi_neighbors_release(ew_sampler *base);
void ewi_neighbors_release_workspace(const ew_sampler *base, void *workspace);

typedef struct {
    int32_t type;
    int64_t count;
    const int64_t *nodes, *trees; /* a disjoint batch needs each one's tree */
} ewi_seeds;

typedef struct {
    ewi_seeds seeds[2]; /* of different types, unless one has none */
    int64_t num_trees;
    const int64_t *deadlines; /* by tree, if temporal */
    const ewi_pairs *pairs;
    const uint8_t *hides; /* optional, by relation: how it hides those */
    uint64_t key;
} ewi_neighborhood;

ew_status ewi_draw_neighborhood(const ewi_neighbor_sampler *sampler, ewi_neighbor_workspace *work,
                                const ewi_neighborhood *wanted, ew_graph *batch, ew_error *error);

/* Makes a directional batch bidirectional. */
ew_status ewi_add_reverses(const ewi_neighbor_sampler *sampler, const int64_t *deadlines,
                           ew_graph *batch, ew_error *error);

/* Checks that the seeds have so many nodes in a row, and a time after them if it is temporal. */
ew_status ewi_check_seed_width(const ewi_neighbor_sampler *sampler, const ew_array *seeds,
                               int64_t nodes, ew_error *error);

#endif
