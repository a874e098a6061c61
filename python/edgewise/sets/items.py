"""Reads the graphs that users hand over, and makes sure that they are alike."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise.adjacency import Adjacency
from edgewise.columns import Column, Columns, Kind, node_index
from edgewise.conversions.pyg import from_pyg
from edgewise.conversions.roles import Owner, Role, Roles
from edgewise.errors import NotFoundError
from edgewise.graph import Graph, to_parts
from edgewise.parts import EdgeType, Relation, edge_columns

if TYPE_CHECKING:
    from edgewise._core import GraphParts

IDS = "set.ids"  # the node column that stands in for the graphs' id dictionaries


def owners_of(graph: Graph) -> Iterator[tuple[Owner, Columns]]:
    """Each node type and relation with its columns, then None with the graph's."""
    for node_type, nodes in graph.node_sets.items():
        yield node_type, nodes.data
    for edge_type, relation in graph.relations.items():
        yield edge_type, relation.data
    yield None, graph.gdata


def columns_of(graph: Graph, owner: Owner) -> Columns:
    if owner is None:
        return graph.gdata
    return (graph.node_sets[owner] if isinstance(owner, str) else graph.relations[owner]).data


def as_graph(item: Any, number: int, roles: Roles | None, exclude: Collection[str]) -> Graph:
    """An item as a graph whose ids are a column. `number` is its place, for errors."""
    try:
        if not isinstance(item, Graph):
            item, roles, exclude = _from_pyg(item, roles, exclude), None, ()
        return _declared(item, roles or {}, exclude)
    except (TypeError, ValueError, IndexError, NotFoundError) as error:
        raise type(error)(f"graph {number}: {error}") from None


def _from_pyg(item: Any, roles: Roles | None, exclude: Collection[str]) -> Graph:
    if not hasattr(item, "edge_stores"):
        raise TypeError(f"expected a Graph, Data or HeteroData, not {type(item).__name__}")
    left_out = [name for name in exclude if name in item]
    return from_pyg(item, {**(roles or {}), **dict.fromkeys(left_out)})


def _declared(graph: Graph, roles: Roles, exclude: Collection[str]) -> Graph:
    with_ids = [n for n in graph.node_sets.values() if n._ids.parts and n._origin is None]
    if not (roles or exclude or with_ids):
        return graph
    graph, unused = graph.copy(), set(roles)
    for nodes in with_ids:
        ids = nodes.ids.id_of(np.arange(nodes.num_nodes))
        graph.node_sets[nodes.node_type].data[IDS] = ids
    for owner, columns in owners_of(graph):
        for name, column in list(columns.raw.items()):
            unused -= {name, (owner, name)}
            role = roles.get((owner, name), roles.get(name, Role.GRAPH))
            if role is None or name in exclude:
                del columns.raw[name]
            elif Role(role) == Role.NODE_INDEX and column.kind != Kind.NODE_INDEX:
                columns.raw[name] = node_index(column.values)
    if unused:
        raise NotFoundError(f"roles names {unused.pop()!r}, which the graph does not have")
    return graph


def settle_labels(converted: Sequence[tuple[Graph, Any]]) -> None:
    """In PyG's `Data` with one node, `y` could be the node's or the graph's. The others decide."""
    graphs = [g for g, item in converted if not isinstance(item, Graph) and len(g.node_sets) == 1]
    if any("y" in graph.ndata.raw for graph in graphs):
        for graph in graphs:
            if graph.num_nodes == 1 and "y" in graph.gdata.raw and graph.gdata.raw["y"].shape:
                graph.ndata.raw["y"] = graph.gdata.raw.pop("y")


def with_relations(graph: Graph, known: dict[EdgeType, Relation]) -> Graph:
    """Appends, with no edges, those that it lacks. `known` includes its own."""
    if len(graph.relations) == len(known):
        return graph
    twin, none = graph.copy(), np.empty(0, np.int64)
    for key, like in known.items():
        if key in twin.relations or not {*key[::2]} <= {*twin.node_sets}:
            continue
        adjacency = Adjacency.from_coo(none, none, *(twin[end].num_nodes for end in key[::2]))
        data = edge_columns(key, 0).with_columns(dict.fromkeys(like.data.raw, Column.of(none)))
        twin.relations[key] = Relation(key, adjacency, data, like.reverse_type)
    return twin


def parts_like(model: Graph, graph: Graph, number: int) -> GraphParts:
    """The graph as the C library takes it, with its types and columns in the model's order."""
    if names_in(graph) != names_in(model):
        graph = _reordered(model, graph, number)
    return to_parts(graph)


def names_in(graph: Graph) -> list[Any]:
    return [(owner, *columns.raw) for owner, columns in owners_of(graph)]


def _reordered(model: Graph, graph: Graph, number: int) -> Graph:
    for describe in (_types, _columns):
        expected, found = describe(model), describe(graph)
        for extra in (entry for entry in found if entry not in expected):
            raise ValueError(f"graph {number} has {extra}, which the graphs before it lack")
        for missing in (entry for entry in expected if entry not in found):
            raise ValueError(f"graph {number} lacks {missing}, which the graphs before it have")
    twin = graph.copy()
    for owner, columns in owners_of(twin):
        raw: dict[str, Column] = columns.raw
        columns.raw = {name: raw[name] for name in columns_of(model, owner).raw}
    return Graph.assemble(
        map(twin.node_sets.__getitem__, model.node_sets),
        map(twin.relations.__getitem__, model.relations),
        twin.gdata,
    )


def _types(graph: Graph) -> list[str]:
    return [f"the type {key!r}" for key in (*graph.node_sets, *graph.relations)]


def _columns(graph: Graph) -> list[str]:
    return [
        f"{'ids' if name == IDS else f'column {name!r}'} of {_spelled(owner)}"
        for owner, columns in owners_of(graph)
        for name in columns.raw
    ]


def _spelled(owner: Owner) -> str:
    if owner is None:
        return "the whole graph"
    return f"{'node type' if isinstance(owner, str) else 'relation'} {owner!r}"


def excluded(names: Iterable[str] | None) -> tuple[str, ...]:
    if "edge_index" in (names := key_names(names)):
        raise ValueError("exclude_keys can name columns, but not edge_index")
    return names


def key_names(names: Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
