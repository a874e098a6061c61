"""Single subgraphs, whose columns are gathered when first read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from edgewise import _core
from edgewise.graph import Graph, to_parts
from edgewise.loaders.batches import BatchBuilder
from edgewise.selection import select


def induced_subgraph(graph: Graph, subset: Any) -> Graph:
    """`Graph.subgraph`."""
    if not isinstance(subset, Mapping):
        subset = {graph.node_set().node_type: subset}
    for node_type in subset:
        graph.node_set(node_type)
    flat, first = [], 0
    for node_type, nodes in graph.node_sets.items():
        indices = select(nodes, subset.get(node_type), "subset")
        distinct, counts = np.unique(indices, return_counts=True)
        if len(distinct) < len(indices):
            raise ValueError(f"subset repeats node {distinct[counts > 1][0]} of type {node_type!r}")
        flat.append(first + indices)
        first += nodes.num_nodes
    sampler = _core.induced_sampler(to_parts(graph, columns=False))
    parts = _core.sample(sampler, np.concatenate(flat), 0, 0, 0)
    subgraph, _ = BatchBuilder(graph.copy(), lambda field: None).build(parts)
    for edge_type, relation in subgraph.relations.items():
        relation.reverse_type = graph.relations[edge_type].reverse_type
    return subgraph
