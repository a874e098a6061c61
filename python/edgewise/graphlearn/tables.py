"""An Edgewise node type or relation, seen as Graph-Learn's ids and properties."""

from __future__ import annotations

import functools
import re
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise._core import Array
from edgewise.arrays import to_array, to_numpy
from edgewise.columns import Column, Columns, Kind
from edgewise.graphlearn.building import LISTED
from edgewise.graphlearn.config import settings
from edgewise.graphlearn.decoder import Decoder
from edgewise.graphlearn.files import EDGE_COLUMNS, NODE_COLUMNS
from edgewise.ids import Ids
from edgewise.parts import NodeSet, Relation
from edgewise.served import mapped
from edgewise.times import ordered_bits

if TYPE_CHECKING:
    from edgewise._core import OrderParts

# Each node's count of edges, their other ends, and what gives their ids.
type Neighbors = tuple[NDArray[Any], NDArray[Any], Callable[[], NDArray[Any]]]
# Of rows, and the choice, padding, count and key of an ew_query.
type Order = Callable[..., Neighbors]
WITH_REPLACEMENT, WITHOUT_REPLACEMENT, FIRST = range(3)  # ew_choice
RAGGED = 2  # ew_padding

_CLASS_NUMBER = re.compile(r"-?[0-9]{1,9}")
_EVERY_ROW = 2**63 - 1


class _Property(NamedTuple):
    dtype: str
    default: str  # among the settings
    names: tuple[str, ...] = ()  # of the column that holds it; none for a matrix of attributes


_PROPERTIES = {
    "weights": _Property("float32", "weight", ("edge_weight", "weight")),
    "labels": _Property("int32", "label", ("y", "label")),
    "timestamps": _Property("int64", "timestamp", ("timestamp", "time")),
    "int_attrs": _Property("int64", "int_attribute"),
    "float_attrs": _Property("float32", "float_attribute"),
    "string_attrs": _Property("str", "string_attribute"),
}


def gather_or(
    table: Any, rows: NDArray[Any], default: Any, limit: int = _EVERY_ROW
) -> NDArray[Any]:
    """Those rows of an Array, with the default for any that is negative or not below the limit."""
    return to_numpy(_core.gather_or(table, rows, limit, np.array(default, table.dtype)))


class Table:
    """The properties of a part's first `count` rows."""

    def __init__(self, data: Columns, count: int, features: str):
        self.count = count
        self._columns = _by_property(data, features)
        self._arrays: dict[Column, Array] = {}

    def has(self, name: str) -> bool:
        return bool(self._columns[name])

    @property
    def decoder(self) -> Decoder:
        widths = {
            kind: sum(column.width for column in self._columns[f"{kind}_attrs"])
            for kind in ("int", "float", "string")
        }
        types = [kind for kind, width in widths.items() for _ in range(width)]
        return Decoder(self.has("weights"), self.has("labels"), self.has("timestamps"), types)

    def fetch(self, name: str, rows: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any] | None:
        """A property of a flat list of rows, in which -1 is unknown."""
        if not self._columns[name]:
            return None
        about = _PROPERTIES[name]
        default = getattr(settings, about.default)
        parts = []
        for column in self._columns[name]:
            own, own_rows = self._at_hand(column, rows)
            if about.dtype == "str":
                parts.append(self._texts(own, own_rows, default))
            else:
                table = (
                    self._numbers(own, about.dtype)
                    if own is column
                    else _as_matrix(own, about.dtype)
                )
                parts.append(
                    gather_or(table, own_rows, default, self.count if own is column else _EVERY_ROW)
                )
        values = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        return values.reshape(shape if about.names else (*shape, values.shape[1]))

    def _at_hand(self, column: Column, rows: NDArray[Any]) -> tuple[Column, NDArray[Any]]:
        """Of a served column, the rows that are needed, and where each of `rows` is among them."""
        if not column.is_served:
            return column, np.where(
                rows < self.count, rows, -1
            ) if column.kind == Kind.TEXT else rows
        known = (rows >= 0) & (rows < self.count)
        return column.at(rows[known]), np.where(known, known.cumsum() - 1, -1)

    def whole(self, name: str, owner: str, rows: NDArray[Any] | None = None) -> NDArray[Any]:
        """A property that a sampler needs for every row, or for each of these."""
        if not self._columns[name]:
            raise ValueError(f"{owner} has no {name}")
        if rows is not None:
            return cast(NDArray[Any], self.fetch(name, rows, rows.shape))
        column = self._columns[name][0]
        return to_numpy(self._numbers(column, _PROPERTIES[name].dtype))[: self.count, 0]

    def _numbers(self, column: Column, dtype: str) -> Array:
        if column not in self._arrays:
            self._arrays[column] = _as_matrix(column, dtype)
        return self._arrays[column]

    def _texts(self, column: Column, rows: NDArray[Any], default: str) -> NDArray[Any]:
        codes = gather_or(to_array(column.values), rows, -1)
        codes = codes.reshape(len(rows), column.width)
        texts = np.array(_core.decode_strings(column.strings, codes), object).reshape(codes.shape)
        texts[codes < 0] = default
        return texts.astype(str)


def _as_matrix(column: Column, dtype: str) -> Array:
    """It is a copy only if the column has another type."""
    array, shape = to_array(column.values), (column.shape[0], column.width)
    if array.dtype == "bfloat16":  # which NumPy lacks
        bits = to_numpy(array.reinterpret("int16", shape)).astype(np.int32) << 16
        array = to_array(bits.view(np.float32))
    if array.dtype != dtype:
        array = to_array(to_numpy(array).astype(dtype))
    return array.reinterpret(dtype, shape)


def _by_property(data: Columns, features: str) -> dict[str, list[Column]]:
    found: dict[str, list[Column]] = {name: [] for name in _PROPERTIES}
    rest = dict(data.raw)
    for name, about in _PROPERTIES.items():
        for key in about.names:
            if not found[name] and (column := _single_value(data, key, about.dtype)):
                found[name] = [column]
                rest.pop(key, None)
    times = [key for key, column in rest.items() if column.kind == Kind.TIME]
    if not found["timestamps"] and len(times) == 1 and len(rest[times[0]].shape) == 1:
        found["timestamps"] = [rest.pop(times[0])]
    rest.pop("y", None)  # a target that `labels` cannot hold must not leak into the attributes
    for key in sorted(rest, key=lambda key: key != features):
        column = rest[key]
        if column.kind != Kind.CATEGORY and column.dtype != "bool" and column.width:
            kind = (
                "string"
                if column.kind == Kind.TEXT
                else "float"
                if "float" in column.dtype
                else "int"
            )
            found[f"{kind}_attrs"].append(column)
    return found


def _single_value(data: Columns, name: str, dtype: str) -> Column | None:
    """The column or the part of a matrix with that name, if it has one such number in each row."""
    column = data.raw.get(name)
    if column is None and (matrix := data.matrix_with(name)):
        span = matrix.fields[name]
        column = mapped(
            matrix,
            lambda rows: to_numpy(_as_matrix(rows, rows.dtype.replace("bfloat16", "float32")))[
                :, span
            ],
        )
    if column is None or column.kind == Kind.TEXT or column.width != 1:
        return None
    if column.kind == Kind.CATEGORY and all(_CLASS_NUMBER.fullmatch(n) for n in column.names):
        numbers = np.array([*map(int, column.names), -1])
        column = mapped(column, lambda rows: numbers[rows.numpy()])
    return column if "float" in dtype or "float" not in column.dtype else None


class NodeTable(Table):
    def __init__(self, nodes: NodeSet):
        marks = nodes.data.raw.get(LISTED)
        count = nodes.num_nodes
        if marks is not None and marks.dtype == "bool" and marks.shape == (count,):
            listed = marks.numpy()
            count = count if listed[listed.sum() :].any() else int(listed.sum())
        super().__init__(nodes.data, count, NODE_COLUMNS["float_attrs"])
        self.name, self.ids, self.data = nodes.node_type, nodes.ids, nodes.data

    def rows_of(self, ids: NDArray[Any]) -> NDArray[Any]:
        """As a flat list, with -1 for an unknown id."""
        return self.ids.find(ids).reshape(-1)

    def ids_at(self, rows: NDArray[Any]) -> NDArray[Any]:
        """With the default neighbour id for -1."""
        default, are_text = settings.neighbor_id, self.ids.are_text
        if isinstance(default, str) and not are_text:
            raise TypeError(f"{self.name!r} has numbers for ids, so {default!r} cannot pad them")
        if not are_text and type(self.ids) is Ids and (parts := self.ids.parts):
            return gather_or(parts[0], rows, default)
        ids = np.full(len(rows), str(default), object) if are_text else np.full(len(rows), default)
        ids[rows >= 0] = self.ids.id_of(rows[rows >= 0])
        return ids.astype(str) if are_text else ids


class EdgeTable(Table):
    def __init__(self, name: str, relation: Relation, src: NodeTable, dst: NodeTable):
        super().__init__(relation.data, relation.num_edges, EDGE_COLUMNS["float_attrs"])
        self.name, self.src, self.dst = name, src, dst
        self.adjacency, self.data = relation.adjacency, relation.data
        self._orders: dict[str, Order] = {}

    def __str__(self) -> str:
        return f"edge type {self.name!r}"

    @functools.cached_property
    def in_degrees(self) -> Array:
        return self.adjacency.degrees(outgoing=False)

    @functools.cached_property
    def out_degrees(self) -> Array:
        return self.adjacency.degrees(outgoing=True)

    def first_edges(self, src: NDArray[Any], dst: NDArray[Any]) -> NDArray[Any]:
        """The lowest id of an edge between each pair of rows, or -1."""
        known, first = np.flatnonzero((src >= 0) & (dst >= 0)), np.full(len(src), -1)
        first[known] = self.adjacency.first_edges(src[known], dst[known])
        return first

    def order(self, by: str) -> Order:
        """Each source's edges "as loaded" or "as stored", or to draw "by weight" or "by degree"."""
        if by not in self._orders:
            self._orders[by] = self._make_order(by)
        return self._orders[by]

    def _make_order(self, by: str) -> Order:
        if by == "by weight":
            self.whole("weights", str(self), np.empty(0, np.int64))
        is_plain = by == "as loaded" or (
            by == "as stored" and not (self.has("timestamps") or self.has("weights"))
        )
        edges: Any = self.adjacency
        if edges.is_served:
            edges = (
                edges
                if is_plain
                else edges.ordered(uuid.uuid4(), functools.partial(self._keys, by))
            )
            return functools.partial(_query_shards, edges)
        order: OrderParts = _core.adjacency_reversed(edges.handle), None, None
        if not is_plain:
            destinations = to_numpy(edges.to_coo())[1] if by == "by degree" else None
            weights, times = (
                k if k is None else to_array(k) for k in self._keys(by, None, destinations)
            )
            try:
                order = _core.edge_order(order[0], weights, times, None)
            except ValueError as error:
                raise ValueError(f"{self}: {error}") from None
        return functools.partial(_query, (order[0], order[1], None))

    def _keys(self, by: str, edge_ids: Any, destinations: Any) -> tuple[Any, Any]:
        """The weights to draw those edges by, or the times to sort them by."""
        if by == "by degree":
            return to_numpy(self.in_degrees).astype(float)[destinations], None
        if by == "as stored" and self.has("timestamps"):
            return None, self.whole("timestamps", str(self), edge_ids)
        weights = self.whole("weights", str(self), edge_ids)
        return (weights, None) if by == "by weight" else (None, ~ordered_bits(weights))


def _query(order: OrderParts, rows: NDArray[Any], *query: int) -> Neighbors:
    counts, neighbors, positions = map(to_numpy, _core.query_neighbors(order, rows, *query))

    def edge_ids() -> NDArray[Any]:
        by_position = _core.adjacency_csc(order[0])[2]
        found = positions if by_position is None else gather_or(by_position, positions, -1)
        return found.astype(np.int64, copy=False)

    return counts, neighbors, edge_ids


def _query_shards(edges: Any, rows: NDArray[Any], *query: int) -> Neighbors:
    counts, neighbors, edge_ids = map(to_numpy, edges.query(rows, *query))
    return counts, neighbors, lambda: edge_ids
