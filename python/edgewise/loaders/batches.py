"""Turns the C loader's batches into graphs whose columns are gathered when first read."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from edgewise import _core
from edgewise.adjacency import Adjacency
from edgewise.columns import Column, Kind
from edgewise.graph import Graph
from edgewise.lazy import LazyColumn
from edgewise.loaders.in_place import InPlace, in_place_of
from edgewise.loaders.origin import Origin
from edgewise.loaders.scaled import ScaledColumn
from edgewise.parts import NodeSet, Relation, edge_columns, node_columns
from edgewise.served import Request

if TYPE_CHECKING:
    from edgewise._core import (
        Array,
        ColumnParts,
        FieldParts,
        GraphParts,
        NodeSetParts,
        RelationParts,
    )


class FieldKind(enum.IntEnum):
    """ew_field_kind of include/edgewise/batch.h."""

    NODE_COLUMN = 0
    EDGE_COLUMN = 1
    EDGE_IDS = 2
    EDGE_INDEX = 3


class Field(NamedTuple):
    """Something that a batch can hold."""

    kind: FieldKind
    owner: int
    name: str


class GatheredColumn(LazyColumn):
    """Some rows of a whole graph's column."""

    def __init__(
        self, make: Callable[[], Any], table: Column, rows: Column, in_place: InPlace | None = None
    ):
        super().__init__(make, rows.shape + table.shape[1:], table)
        self.table = table
        self.rows = rows
        self.in_place = in_place

    @property
    def unread(self) -> bool:
        """Then no one can have changed it, and a kernel may read the table in its place."""
        return self._make is not None

    @property
    def is_served(self) -> bool:
        return self.unread and self.table.is_served

    def take(self, rows: Column) -> Any:
        if not self.is_served:
            return super().take(rows)
        return self.table.take(Column(self.rows.take(rows)))


def reporting(
    on_read: Callable[[Field], None], field: Field, ready: Any, make: Callable[[], Any]
) -> Callable[[], Any]:
    """What a lazy column calls: it reports the field, and makes it unless it is ready."""

    def read() -> Any:
        on_read(field)
        return make() if ready is None else ready

    return read


class Builder(Protocol):
    """What an epoch needs to turn the C loader's batches into a loader's own."""

    requests: dict[Field, Request]  # for the served columns of the batch that it built last

    def request(self, field: Field) -> FieldParts | None: ...
    def build(self, parts: GraphParts) -> tuple[Graph, dict[str, Array]]: ...


class BatchBuilder:
    """Wraps the batches of one graph, and tells `on_read` of each field that gets used."""

    def __init__(self, graph: Graph, on_read: Callable[[Field], None]):
        self.graph = graph
        self._on_read = on_read
        self._node_sets = list(graph.node_sets.values())
        self._relations = list(graph.relations.values())
        self.requests: dict[Field, Request] = {}
        tables = (nodes.data.raw.get("x") for nodes in self._node_sets)
        self._in_place = {x: in_place_of(x) for x in tables if x}

    def fields_named(self, name: str) -> list[Field]:
        """The fields that a name in `columns=` stands for."""
        if name in ("e_id", "edge_index"):
            kind = FieldKind.EDGE_IDS if name == "e_id" else FieldKind.EDGE_INDEX
            return [Field(kind, owner, name) for owner in range(len(self._relations))]
        kinds: dict[FieldKind, list[Any]] = {
            FieldKind.NODE_COLUMN: self._node_sets,
            FieldKind.EDGE_COLUMN: self._relations,
        }
        return [
            Field(kind, owner, name)
            for kind, parts in kinds.items()
            for owner, part in enumerate(parts)
            if name in part.data.raw
        ]

    def request(self, field: Field) -> FieldParts | None:
        """The field as the C loader takes it, if the C loader can make it."""
        kind, owner, name = field
        if kind in (FieldKind.EDGE_IDS, FieldKind.EDGE_INDEX):
            return kind, owner, (f"{name}{owner}", Kind.NUMBERS, None, None)
        part = (self._node_sets if kind == FieldKind.NODE_COLUMN else self._relations)[owner]
        column = part.data.raw.get(name)
        if isinstance(column, ScaledColumn) and column.is_served:
            return kind, owner, column.table.lasting().parts(name), column.scaling
        if not column or not column.in_host_memory:
            return None
        return kind, owner, column.lasting().parts(name)

    def build(self, parts: GraphParts) -> tuple[Graph, dict[str, Array]]:
        """The batch, and the graph columns that the C library gave it."""
        node_parts, relation_parts, graph_columns = parts
        extras, self.requests = _by_name(graph_columns), {}
        batch = Graph.assemble(
            (self._node_set(owner, nodes) for owner, nodes in enumerate(node_parts)),
            (self._relation(owner, edges, extras) for owner, edges in enumerate(relation_parts)),
            self.graph.gdata.with_columns(self.graph.gdata.raw),
        )
        for whole, relation in zip(self._relations, batch.relations.values(), strict=True):
            if "num_sampled_nodes" in vars(batch.node_sets[whole.edge_type[0]]):
                src, dst = (batch.node_sets[name].n_id for name in whole.edge_type[::2])
                relation.drawn_from = Origin(whole, src, dst)
        return batch, extras

    def _gathered(self, field: Field, ready: Any, table: Column, rows: Column) -> Column:
        request = Request(table, rows)
        if table.is_served and ready is None:
            self.requests[field] = request
        make = reporting(self._on_read, field, ready, request)
        return GatheredColumn(make, table, rows, self._in_place.get(table))

    def _node_set(self, owner: int, parts: NodeSetParts) -> NodeSet:
        whole = self._node_sets[owner]
        _, count, _, columns, origin = parts
        assert origin is not None
        ready, n_id = _by_name(columns), Column(origin[0])
        data = node_columns(whole.node_type, count)
        for name, table in whole.data.raw.items():
            field = Field(FieldKind.NODE_COLUMN, owner, name)
            data.raw[name] = self._gathered(field, ready.get(name), table, n_id)
        data.raw["n_id"] = n_id
        if origin[2] is not None:
            data.raw["batch"] = Column(origin[2])
        nodes = whole.subset(n_id, data)
        if origin[1] is not None:
            nodes.attach(num_sampled_nodes=origin[1])
        return nodes

    def _relation(self, owner: int, parts: RelationParts, extras: dict[str, Any]) -> Relation:
        whole = self._relations[owner]
        *_, handle, columns, origin = parts
        assert origin is not None
        ready, adjacency = _by_name(columns), Adjacency(handle)
        make_ids = reporting(
            self._on_read,
            Field(FieldKind.EDGE_IDS, owner, "e_id"),
            ready.get("e_id"),
            lambda: _core.gather_edge_ids(origin[2], origin[0]) if origin[2] else origin[0],
        )
        make_edge_index = reporting(
            self._on_read,
            Field(FieldKind.EDGE_INDEX, owner, "edge_index"),
            extras.get(f"edge_index{owner}"),
            adjacency.to_coo,
        )
        e_id = LazyColumn(make_ids, (adjacency.num_edges,))
        data = edge_columns(whole.edge_type, adjacency.num_edges)
        for name, table in whole.data.raw.items():
            field = Field(FieldKind.EDGE_COLUMN, owner, name)
            data.raw[name] = self._gathered(field, ready.get(name), table, e_id)
        data.raw["e_id"] = e_id
        edge_index = LazyColumn(make_edge_index, (2, adjacency.num_edges))
        relation = Relation(whole.edge_type, adjacency, data, edge_index=edge_index)
        if origin[1] is not None:
            relation.attach(num_sampled_edges=origin[1])
        return relation


def _by_name(columns: list[ColumnParts]) -> dict[str, Any]:
    return {name: values for name, _, values, _ in columns}
