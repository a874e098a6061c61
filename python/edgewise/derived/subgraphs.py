"""Single subgraphs, whose columns are gathered when first read."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgewise import _core
from edgewise.arrays import to_numpy
from edgewise.graph import Graph, check_graph, to_parts
from edgewise.loaders.batches import BatchBuilder
from edgewise.loaders.neighbors import NeighborLoader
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


def k_hop_subgraph(
    data: Graph, node_idx: Any, num_hops: int, flow: str = "source_to_target"
) -> Graph:
    """The subgraph of the nodes within `num_hops` of some nodes, with every edge between them.

    The given nodes come first, each once, and then each hop's. The graph column `mapping` has the
    new index of each given node.

    Args:
        data: The graph.
        node_idx: An index, indices or a mask. With several node types, a pair of a type and these.
        flow: "source_to_target" reaches the nodes whose messages arrive at the given ones, and
            "target_to_source" those that their messages arrive at.
    """
    check_graph(data)
    if flow not in ("source_to_target", "target_to_source"):
        raise ValueError(f"flow must be 'source_to_target' or 'target_to_source', not {flow!r}")
    if operator.index(num_hops) < 0:
        raise ValueError(f"num_hops cannot be {num_hops}")
    is_typed = isinstance(node_idx, tuple) and len(node_idx) == 2 and isinstance(node_idx[0], str)
    node_type, node_idx = node_idx if is_typed else (None, node_idx)
    nodes = data.node_set(node_type)
    given = select(nodes, np.atleast_1d(to_numpy(node_idx)), "node_idx")
    distinct, first_places, inverse = np.unique(given, return_index=True, return_inverse=True)
    order = first_places.argsort()
    edge_dir = "in" if flow == "source_to_target" else "out"
    seeds = nodes.node_type, distinct[order]
    reached: dict[str, Any] = {name: [] for name in data.node_types}
    size = max(len(order), 1)
    for batch in NeighborLoader(data, [-1] * num_hops, seeds, size, edge_dir=edge_dir, seed=0):
        reached = {name: batch[name].n_id for name in data.node_types}
    subgraph = induced_subgraph(data, reached)
    subgraph.gdata["mapping"] = order.argsort()[inverse]
    return subgraph
