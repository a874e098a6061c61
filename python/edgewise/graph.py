"""The one graph type: stored, in memory or a batch, with one type of node and edge or several."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise import _core
from edgewise.adjacency import Adjacency, edge_list
from edgewise.columns import Column, Columns, named_column
from edgewise.devices import Move
from edgewise.dgl.methods import DGLMethods
from edgewise.errors import NotFoundError
from edgewise.ids import Ids
from edgewise.parts import EdgeType, NodeSet, Part, Relation, edge_columns, node_columns

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from edgewise._core import GraphParts, NodeSetParts, RelationParts

type Path = str | os.PathLike[str]

NODE_TYPE = "node"
EDGE_TYPE: EdgeType = (NODE_TYPE, "edge", NODE_TYPE)
_STANDARD_NODE_COLUMNS = ("x", "y", "pos", "train_mask", "val_mask", "test_mask")
_STANDARD_EDGE_COLUMNS = ("edge_attr", "edge_weight")


class Graph(DGLMethods):
    """Typed nodes and edges with their columns.

    `edge_index` is a 2 x E array of sources and destinations, or a dict of them by
    (source type, relation, destination type); with a dict, the other arguments but `gdata` are
    dicts by type too. Without `num_nodes`, a type has as many nodes as its columns have rows, or
    else one more than its highest index.

    With one node type and one relation, their attributes and columns are the graph's:
    `g.x` is `g["node"].x`.
    """

    node_sets: dict[str, NodeSet]
    relations: dict[EdgeType, Relation]
    gdata: Columns

    def __init__(
        self,
        edge_index: Any,
        num_nodes: int | Mapping[str, int] | None = None,
        ndata: Mapping[str, Any] | None = None,
        edata: Mapping[Any, Any] | None = None,
        gdata: Mapping[str, Any] | None = None,
    ):
        counts: Any = num_nodes
        ndata, edata = ndata or {}, edata or {}
        if not isinstance(edge_index, Mapping):
            edge_index, ndata, edata = (
                {EDGE_TYPE: edge_index},
                {NODE_TYPE: ndata},
                {EDGE_TYPE: edata},
            )
            counts = {NODE_TYPE: num_nodes}
        _check_typed_arguments(edge_index, counts or {}, ndata, edata)
        edges = {edge_type: edge_list(ends) for edge_type, ends in edge_index.items()}
        node_types = [
            *(counts or ()),
            *ndata,
            *(name for src, _, dst in edges for name in (src, dst)),
        ]

        self._assemble([], [], Columns("the graph", None))
        for name in dict.fromkeys(node_types):
            columns = {
                key: named_column(key, values) for key, values in ndata.get(name, {}).items()
            }
            count = _count_nodes(name, (counts or {}).get(name), columns, edges)
            self.node_sets[name] = NodeSet(Ids(name, count))
            self.node_sets[name].data.update(columns)
        for edge_type, (src, dst) in edges.items():
            sizes = [self.node_sets[name].num_nodes for name in edge_type[::2]]
            try:
                adjacency = Adjacency.from_coo(src, dst, *sizes)
            except IndexError as error:
                raise IndexError(f"relation {edge_type}: {error}") from None
            self.relations[edge_type] = Relation(edge_type, adjacency)
        for edge_type, columns in edata.items():
            self.relation(edge_type).data.update(columns)
        self.gdata.update(gdata or {})

    def _assemble(
        self, node_sets: Iterable[NodeSet], relations: Iterable[Relation], gdata: Columns
    ) -> None:
        vars(self).update(
            node_sets={nodes.node_type: nodes for nodes in node_sets},
            relations={relation.edge_type: relation for relation in relations},
            gdata=gdata,
        )

    @staticmethod
    def assemble(
        node_sets: Iterable[NodeSet], relations: Iterable[Relation], gdata: Columns
    ) -> Graph:
        """The graph of these parts, which it does not copy."""
        graph = Graph.__new__(Graph)
        graph._assemble(node_sets, relations, gdata)
        return graph

    # Types

    @property
    def node_types(self) -> list[str]:
        return list(self.node_sets)

    @property
    def edge_types(self) -> list[EdgeType]:
        return list(self.relations)

    def metadata(self) -> tuple[list[str], list[EdgeType]]:
        """The node types and the relations, as typed models take them."""
        return self.node_types, self.edge_types

    def node_set(self, node_type: str | None = None) -> NodeSet:
        """The nodes of that type, which may be left out if there is only one."""
        if node_type is None:
            return _only(self.node_sets, "node type")
        if node_type not in self.node_sets:
            raise NotFoundError(f"there is no node type {node_type!r}, only {self.node_types}")
        return self.node_sets[node_type]

    def relation(self, edge_type: EdgeType | str | None = None) -> Relation:
        """The relation with that triple or name, which may be left out if there is only one."""
        if edge_type is None:
            return _only(self.relations, "relation")
        matches = {key: r for key, r in self.relations.items() if edge_type in (key, key[1])}
        if not matches:
            raise NotFoundError(f"there is no relation {edge_type!r}, only {self.edge_types}")
        return _only(matches, f"relation named {edge_type!r}")

    def __getitem__(self, key: str | EdgeType) -> Any:
        if key in self.node_sets:
            return self.node_sets[key]
        if any(key in (edge_type, edge_type[1]) for edge_type in self.relations):
            return self.relation(key)
        raise NotFoundError(f"there is no type {key!r}, only {self.node_types + self.edge_types}")

    @property
    def num_nodes(self) -> int:
        """The nodes of all types."""
        return sum(nodes.num_nodes for nodes in self.node_sets.values())

    @property
    def num_edges(self) -> int:
        """The edges of all relations."""
        return sum(relation.num_edges for relation in self.relations.values())

    # Columns

    @property
    def ndata(self) -> Any:
        """The node columns; with several types, a dict of them by type."""
        return _columns_by_type(self.node_sets)

    @property
    def edata(self) -> Any:
        """The edge columns; with several relations, a dict of them by triple."""
        return _columns_by_type(self.relations)

    @property
    def x_dict(self) -> dict[str, Tensor]:
        """`x` by node type, for the types that have it."""
        return {name: nodes.x for name, nodes in self.node_sets.items() if "x" in nodes.data.raw}

    @property
    def edge_index_dict(self) -> dict[EdgeType, Tensor]:
        return {edge_type: relation.edge_index for edge_type, relation in self.relations.items()}

    def _all_columns(self) -> list[Columns]:
        parts = *self.node_sets.values(), *self.relations.values()
        return [self.gdata, *(part.data for part in parts)]

    def _sole_parts(self) -> list[Part]:
        groups: list[Mapping[Any, Part]] = [self.node_sets, self.relations]
        return [part for group in groups if len(group) == 1 for part in group.values()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "gdata" not in vars(self):  # while being copied or unpickled
            raise AttributeError(name)
        parts = self._sole_parts()
        for part in parts:
            if name in part.data.raw or name in vars(part) or hasattr(type(part), name):
                return getattr(part, name)
        for columns in (self.gdata, *(part.data for part in parts)):
            if name in columns:
                return columns[name]
        hint = "" if len(parts) == 2 else "; with several types, use g[type]." + name
        raise AttributeError(f"the graph has no column {name!r}{hint}")

    def __setattr__(self, name: str, values: Any) -> None:
        for columns in (*(part.data for part in self._sole_parts()), self.gdata):
            if name in columns.raw:
                columns[name] = values
                return
        if name in _STANDARD_NODE_COLUMNS:
            self.node_set().data[name] = values
        elif name in _STANDARD_EDGE_COLUMNS:
            self.relation().data[name] = values
        else:
            raise AttributeError(f"cannot set {name!r}: add a column to ndata, edata or gdata")

    def __contains__(self, name: str) -> bool:
        return name in self.gdata or any(name in part for part in self._sole_parts())

    # Ids

    def index_of(self, ids: Any, node_type: str | None = None) -> Tensor:
        """The index of each id. An unknown id is an error."""
        return self.node_set(node_type).index_of(ids)

    def id_of(self, indices: Any, node_type: str | None = None) -> Any:
        """The id of each index: a tensor of integers, or a NumPy array of `str`."""
        return self.node_set(node_type).id_of(indices)

    def types_of(self, ids: Any) -> list[Any]:
        """For each id, the list of node types that hold it; for a single id, that one list."""
        held = np.stack([nodes.ids.find(ids) >= 0 for nodes in self.node_sets.values()], -1)
        names = np.array(self.node_types, object)
        if held.ndim == 1:
            return list(names[held])
        patterns, pattern_of = np.unique(held.reshape(-1, len(names)), axis=0, return_inverse=True)
        lists = [list(names[pattern]) for pattern in patterns]
        return [lists[pattern].copy() for pattern in pattern_of.ravel().tolist()]

    # The whole graph

    def copy(self) -> Graph:
        """A graph that shares this one's arrays, but whose columns are set separately."""
        return Graph.assemble(
            (nodes.copy() for nodes in self.node_sets.values()),
            (relation.copy() for relation in self.relations.values()),
            self.gdata.with_columns(self.gdata.raw),
        )

    __copy__ = copy

    def to(self, device: torch.device | str, non_blocking: bool = False) -> Graph:
        """The graph with all its tensors on that device."""
        import torch

        everything = [
            *(c for columns in self._all_columns() for c in columns.raw.values()),
            *(r._edge_index for r in self.relations.values() if r._edge_index is not None),
        ]
        if torch.device(device).type == "cpu" and all(
            c.in_host_memory or c.is_served for c in everything
        ):
            return self  # and what is lazy stays so
        return self.moved(Move(device, non_blocking))

    def moved(self, move: Move) -> Graph:
        return Graph.assemble(
            (nodes.moved(move) for nodes in self.node_sets.values()),
            (relation.moved(move) for relation in self.relations.values()),
            self.gdata.with_columns(move.columns(self.gdata.raw)),
        )

    def to_undirected(self, edge_columns: bool = True, folder: Path | None = None) -> Graph:
        """The graph with the reverse edges that it lacks, sharing all else with this one.

        New edges come last and copy their originals' columns. Between two node types they are the
        relation `rev_NAME`. Without `edge_columns`, edges lose their columns and may be renumbered.
        With a `folder`, a completed adjacency lies in unnamed files there instead of in memory.
        """
        from edgewise.derived.undirected import add_reverses

        return add_reverses(
            self, edge_columns, None if folder is None else (os.fsencode(folder), 0, 0)
        )

    def subgraph(self, subset: Any) -> Graph:
        """These nodes and every edge between them, with their columns, `n_id` and `e_id`.

        `subset` is a mask, or distinct indices whose order is kept. With several node types it is a
        dict of them by type, and a type that it leaves out keeps all its nodes.
        """
        from edgewise.derived.subgraphs import induced_subgraph

        return induced_subgraph(self, subset)

    def save(self, path: Path) -> None:
        """Writes a store atomically. It replaces an older store, but no other kind of file.
        Features that are still in their database stay there."""
        from edgewise.databases.remote import detach_features

        _core.store_save(to_parts(detach_features(self)), os.fsencode(path))

    def __repr__(self) -> str:
        parts = [*self.node_sets.values(), *self.relations.values()]
        return f"Graph({', '.join(map(repr, parts))}, gdata={self.gdata})"


def open(path: Path) -> Graph:
    """Maps a store, in time independent of its size. Nothing done to the graph changes the file."""
    return from_parts(_core.store_open(os.fsencode(path)))


def verify(path: Path) -> None:
    """Checks every byte of a store, and raises `StoreError` if any is wrong."""
    _core.store_verify(os.fsencode(path))


def check_graph(data: Any) -> Graph:
    if not isinstance(data, Graph):
        raise TypeError(f"expected an edgewise.Graph, not {type(data).__name__}")
    return data


def from_parts(parts: GraphParts) -> Graph:
    """The graph that the C library handed over."""
    node_parts, relation_parts, graph_columns = parts
    node_sets = [
        NodeSet(Ids(name, count, ids), node_columns(name, count).add_parts(columns))
        for name, count, ids, columns, _ in node_parts
    ]
    types = [
        (node_parts[src][0], name, node_parts[dst][0]) for src, name, dst, *_ in relation_parts
    ]
    relations = []
    for edge_type, (*_, reverse, handle, columns, _) in zip(types, relation_parts, strict=True):
        adjacency = Adjacency(handle)
        data = edge_columns(edge_type, adjacency.num_edges).add_parts(columns)
        relations.append(
            Relation(edge_type, adjacency, data, types[reverse] if reverse >= 0 else None)
        )
    return Graph.assemble(node_sets, relations, Columns("the graph", None).add_parts(graph_columns))


def to_parts(graph: Graph, columns: bool = True) -> GraphParts:
    """The graph as the C library takes it; without `columns`, only its topology."""
    node_number = {name: number for number, name in enumerate(graph.node_sets)}
    relation_number: dict[EdgeType | None, int] = {t: n for n, t in enumerate(graph.relations)}

    def parts_of(data: Columns) -> list[Any]:
        return data.parts() if columns else []

    node_sets: list[NodeSetParts] = [
        (name, n.num_nodes, n._ids.parts if n._origin is None else None, parts_of(n.data), None)
        for name, n in graph.node_sets.items()
    ]
    relations: list[RelationParts] = []
    for (src, name, dst), relation in graph.relations.items():
        reverse = relation_number.get(relation.reverse_type, -1)
        ends = node_number[src], name, node_number[dst]
        relations.append((*ends, reverse, relation.adjacency.handle, parts_of(relation.data), None))
    return node_sets, relations, parts_of(graph.gdata)


def _only[P: Part](parts: Mapping[Any, P], what: str) -> P:
    if len(parts) != 1:
        raise ValueError(f"expected one {what}, but the graph has {list(parts)}: say which")
    return next(iter(parts.values()))


def _columns_by_type(parts: Mapping[Any, Part]) -> Any:
    if len(parts) == 1:
        return next(iter(parts.values())).data
    return MappingProxyType({key: part.data for key, part in parts.items()})


def _check_typed_arguments(edge_index: Mapping[Any, Any], counts: Any, *data: Any) -> None:
    for key in edge_index:
        if not (isinstance(key, tuple) and len(key) == 3 and all(isinstance(k, str) for k in key)):
            raise TypeError(
                f"an edge type is (source type, relation, destination type), not {key!r}"
            )
    if not isinstance(counts, Mapping) or not all(
        isinstance(columns, Mapping) for by_type in data for columns in by_type.values()
    ):
        raise TypeError("with typed edges, num_nodes, ndata and edata are dicts by type")


def _count_nodes(
    node_type: str, given: Any, columns: Mapping[str, Column], edges: Mapping[EdgeType, Any]
) -> int:
    if given is not None:
        if not 0 <= operator.index(given) < 2**31:
            raise ValueError(
                f"node type {node_type!r} cannot have {given} nodes, only 0 to {2**31 - 1}"
            )
        return operator.index(given)
    for column in columns.values():
        if column.shape:
            return column.shape[0]
    highest = [
        int(indices.max(initial=-1))
        for edge_type, ends in edges.items()
        for name, indices in zip(edge_type[::2], ends, strict=True)
        if name == node_type
    ]
    return max(highest, default=-1) + 1
