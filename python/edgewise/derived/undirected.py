"""The implementation of `Graph.to_undirected`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from edgewise import _core
from edgewise.graph import Graph, from_parts, to_parts

if TYPE_CHECKING:
    from edgewise._core import Spill


def add_reverses(graph: Graph, edge_columns: bool, spill: Spill) -> Graph:
    node_sets, relations, _ = to_parts(graph, columns=False)
    if edge_columns:
        relations = [
            (*parts[:5], relation.data.parts(), None)
            for parts, relation in zip(relations, graph.relations.values(), strict=True)
        ]
    made = _core.graph_make_undirected((node_sets, relations, []), not edge_columns, spill)
    twin = graph.copy()
    completed = from_parts(made).relations
    for edge_type, relation in graph.relations.items():
        completed[edge_type].split_from = relation.split_from
    return Graph.assemble(twin.node_sets.values(), completed.values(), twin.gdata)
