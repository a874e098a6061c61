"""The implementation of `Graph.to_undirected`."""

import os

from edgewise import _core
from edgewise.graph import Graph, Path, from_parts, to_parts


def add_reverses(graph: Graph, edge_columns: bool, folder: Path | None) -> Graph:
    node_sets, relations, _ = to_parts(graph, columns=False)
    if edge_columns:
        relations = [
            (*parts[:5], relation.data.parts(), None)
            for parts, relation in zip(relations, graph.relations.values(), strict=True)
        ]
    place = () if folder is None else (os.fsencode(folder),)
    made = _core.graph_make_undirected((node_sets, relations, []), not edge_columns, *place)
    twin = graph.copy()
    return Graph.assemble(twin.node_sets.values(), from_parts(made).relations.values(), twin.gdata)
