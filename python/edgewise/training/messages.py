"""The edges that messages follow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from edgewise.adjacency import Adjacency
from edgewise.graph import Graph
from edgewise.ids import Ids
from edgewise.parts import EdgeType, NodeSet, Relation

# Given to a node type that nothing leads to, so that it has layers for its own features.
_NO_EDGES = "no_edges"


def check_store(graph: Graph) -> None:
    if not graph.relations:
        raise ValueError("the store has no edge table: import one with --edges")
    if not graph.num_nodes:
        raise ValueError("the store has no nodes")


def spelled(edge_type: EdgeType) -> str:
    return ":".join(edge_type)


def types_in(edge_types: Iterable[EdgeType]) -> list[str]:
    return list(dict.fromkeys(name for edge_type in edge_types for name in edge_type[::2]))


def message_graph(graph: Graph, undirected: bool, folder: Path | None = None) -> Graph:
    """The graph with no columns. New edges lie in `folder` if it is given."""
    bare = graph.to_undirected(edge_columns=False, folder=folder) if undirected else graph.copy()
    for columns in bare._all_columns():
        columns.raw.clear()
    return bare


def has_edges(graph: Graph, node_type: str) -> Tensor:
    """For each node, whether any edge starts or ends there."""
    found = torch.zeros(graph.node_set(node_type).num_nodes, dtype=torch.bool)
    for (src, _, dst), relation in graph.relations.items():
        if src == node_type:
            found |= relation.out_degrees() > 0
        if dst == node_type:
            found |= relation.in_degrees() > 0
    return found


def relations_by_layer(
    edge_types: Sequence[EdgeType], targets: Iterable[str], num_layers: int
) -> list[list[EdgeType]]:
    """Those whose messages can reach the target types from each layer."""
    layers: list[list[EdgeType]] = []
    for _ in range(num_layers):
        wanted = types_in(layers[0]) if layers else list(targets)
        layers.insert(0, [edge_type for edge_type in edge_types if edge_type[2] in wanted])
    return layers


def relations_in_reach(graph: Graph, targets: Sequence[str], num_layers: int) -> list[EdgeType]:
    """The relations that a model for these node types has layers for."""
    used = relations_by_layer(graph.edge_types, targets, num_layers)[0]
    if not used:
        raise ValueError(f"no relation leads to the node type {targets[0]!r}")
    unfed = [name for name in types_in(used) if all(dst != name for _, _, dst in used)]
    return used + [(name, _NO_EDGES, name) for name in unfed]


def restricted(graph: Graph, edge_types: Sequence[EdgeType]) -> Graph:
    """Only these relations and their node types."""
    relations = []
    for edge_type in edge_types:
        src, name, dst = edge_type
        if edge_type in graph.relations:
            relations.append(graph.relations[edge_type])
        elif name == _NO_EDGES and src == dst and src in graph.node_sets:
            count, none = graph.node_set(src).num_nodes, np.empty(0, np.int32)
            adjacency = Adjacency.from_coo(none, none, count, count)
            relations.append(Relation(edge_type, adjacency))
        else:
            raise ValueError(
                f"the store lacks the relation {spelled(edge_type)} that the model was trained on; "
                f"it has {', '.join(map(spelled, graph.edge_types))}"
            )
    return Graph.assemble(map(graph.node_set, types_in(edge_types)), relations, graph.gdata)


def named_as(graph: Graph, edge_types: Sequence[EdgeType]) -> Graph:
    """With one node type and one relation on both sides, their names do not matter."""
    if not len(edge_types) == len(graph.relations) == len(graph.node_sets) == 1:
        return graph
    [edge_type], nodes, edges = edge_types, graph.node_set(), graph.relation()
    reverse = edge_type if edges.reverse_type else None
    return Graph.assemble(
        [NodeSet(Ids(edge_type[0], nodes.num_nodes, nodes.ids.parts), nodes.data)],
        [Relation(edge_type, edges.adjacency, edges.data, reverse)],
        graph.gdata,
    )
