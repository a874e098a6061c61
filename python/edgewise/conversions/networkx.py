"""NetworkX's graphs, both ways. They hold an object for each node and edge, so this is Python."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from edgewise.arrays import is_tensor, to_numpy
from edgewise.columns import Column, Columns, Kind, named_column
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph, check_graph
from edgewise.ids import Ids

_KEY = "key"


def from_networkx(
    graph: Any,
    node_attrs: Iterable[str] | None = None,
    edge_attrs: Iterable[str] | None = None,
    graph_attrs: Iterable[str] | None = None,
) -> Graph:
    """The graph with NetworkX's nodes in their order, and their labels as ids.

    An undirected edge is two edges, with the reverses last; a loop is one. Labels that are neither
    strings nor integers, such as a grid's pairs, give ids by `str`. Keys that a multigraph did not
    number itself are the edge column `key`.

    Args:
        node_attrs, edge_attrs, graph_attrs: The attributes that become columns. By default all.
    """
    if not hasattr(graph, "is_multigraph"):
        raise TypeError(f"expected a graph of NetworkX's, not {type(graph).__name__}")
    labels = list(graph)
    index = {label: number for number, label in enumerate(labels)}
    edges = list(graph.edges(data=True))
    if graph.is_multigraph():
        keys = [key for *_, key in graph.edges(keys=True)]
        if any(
            list(ties) != list(range(len(ties)))
            for row in graph.adj.values()
            for ties in row.values()
        ):
            edges = [
                (u, v, {_KEY: key, **own}) for (u, v, own), key in zip(edges, keys, strict=True)
            ]
    if not graph.is_directed():
        edges += [(v, u, own) for u, v, own in edges if u != v]
    whole = graph.graph if graph_attrs is None else {key: graph.graph[key] for key in graph_attrs}
    result = Graph(
        np.array([(index[u], index[v]) for u, v, _ in edges], np.int64).reshape(-1, 2).T,
        len(labels),
        _columns(list(graph.nodes(data=True)), node_attrs, "node"),
        _columns([((u, v), own) for u, v, own in edges], edge_attrs, "edge"),
        whole,
    )
    if labels != list(range(len(labels))):
        result.node_set()._ids = Ids.of(NODE_TYPE, list(map(str, labels)))
    if not graph.is_directed():
        result.relation().reverse_type = EDGE_TYPE
    return result


def to_networkx(graph: Graph) -> Any:
    """The graph as a `MultiDiGraph`, whose labels are the ids and whose attributes the columns.

    With several node types a label is (type, id), and with several relations an edge has the
    attribute `edge_type`. A class is its name, and a time a `datetime`.
    """
    import networkx

    result = networkx.MultiDiGraph()
    result.graph.update({name: _plain(c) for name, c in check_graph(graph).gdata.raw.items()})
    labels: dict[str, list[Any]] = {}
    for node_type, nodes in graph.node_sets.items():
        ids = nodes.id_of(np.arange(nodes.num_nodes)).tolist()
        if len(set(ids)) < len(ids):
            raise ValueError(f"this batch repeats nodes of type {node_type!r}: NetworkX cannot")
        labels[node_type] = [(node_type, id) for id in ids] if len(graph.node_sets) > 1 else ids
        result.add_nodes_from(zip(labels[node_type], _rows(nodes.data, len(ids)), strict=True))
    for edge_type, relation in graph.relations.items():
        src, dst = (labels[name] for name in edge_type[::2])
        kind = {"edge_type": edge_type[1]} if len(graph.relations) > 1 else {}
        ends = to_numpy(relation.adjacency.to_coo()).tolist()
        edges = zip(*ends, _rows(relation.data, relation.num_edges), strict=True)
        result.add_edges_from((src[u], dst[v], {**kind, **own}) for u, v, own in edges)
    return result


def _columns(
    items: Sequence[tuple[Any, Mapping[str, Any]]], names: Iterable[str] | None, what: str
) -> dict[str, Column]:
    if names is None:
        names = {name: None for _, own in items for name in own}
    columns = {}
    for name in [names] if isinstance(names, str) else names:
        values = [own.get(name) for _, own in items]
        missing = next((label for label, own in items if name not in own), None)
        if missing is not None and not any(isinstance(value, str) for value in values):
            raise ValueError(
                f"{what} {missing!r} has no attribute {name!r}: "
                f"give it one, or choose the attributes with {what}_attrs"
            )
        columns[name] = named_column(name, [to_numpy(v) if is_tensor(v) else v for v in values])
    return columns


def _plain(column: Column) -> Any:
    if column.kind == Kind.CATEGORY:
        return np.array([*column.names, None], object)[column.numpy()].tolist()
    if column.kind == Kind.TIME:
        return column.numpy().view("datetime64[us]").tolist()
    return column.read().tolist()


def _rows(columns: Columns, count: int) -> list[dict[str, Any]]:
    values = {name: _plain(column) for name, column in columns.raw.items()}
    return [{name: rows[row] for name, rows in values.items()} for row in range(count)]
