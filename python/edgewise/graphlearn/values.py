"""What queries return. A property is fetched when first read, and is None if there is none."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise.graphlearn.config import settings
from edgewise.graphlearn.tables import EdgeTable, NodeTable, Table

if TYPE_CHECKING:
    from edgewise.graphlearn.graph import Graph

type Shape = tuple[int, ...]
_REDUCERS: dict[str, np.ufunc] = {
    "sum": np.add,
    "mean": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "prod": np.multiply,
}


def _fetched(name: str) -> Any:
    return functools.cached_property(lambda self: self._table.fetch(name, self._rows, self.shape))


class Values:
    """`weights`, `labels` and `timestamps` have its shape, and the attributes one more axis."""

    weights = _fetched("weights")
    labels = _fetched("labels")
    timestamps = _fetched("timestamps")
    int_attrs = _fetched("int_attrs")
    float_attrs = _fetched("float_attrs")
    string_attrs = _fetched("string_attrs")

    def __init__(
        self, graph: Graph, table: Table, find_rows: Callable[[], NDArray[Any]], shape: Shape
    ):
        self.graph, self.shape = graph, shape
        self._table, self._find_rows = table, find_rows

    @functools.cached_property
    def _rows(self) -> NDArray[Any]:
        return self._find_rows()


class Nodes(Values):
    _table: NodeTable

    def __init__(
        self, graph: Graph, table: NodeTable, ids: NDArray[Any], rows: NDArray[Any] | None = None
    ):
        """`rows` is flat, and spares looking the ids up."""
        super().__init__(
            graph, table, lambda: table.rows_of(ids) if rows is None else rows, ids.shape
        )
        self.ids, self.type = ids, table.name

    def get_out_degrees(self, edge_type: str) -> NDArray[Any]:
        self._check_end(edge_type, self.graph.get_topology().get_src_type(edge_type))
        return self.graph.out_degrees(self.ids, edge_type).reshape(self.shape)

    def get_in_degrees(self, edge_type: str) -> NDArray[Any]:
        self._check_end(edge_type, self.graph.get_topology().get_dst_type(edge_type))
        return self.graph.in_degrees(self.ids, edge_type).reshape(self.shape)

    def _check_end(self, edge_type: str, end: str) -> None:
        if end != self.type:
            raise ValueError(f"edge type {edge_type!r} has {end!r} at that end, not {self.type!r}")

    def embedding_agg(self, func: str = "sum") -> NDArray[Any]:
        """Reduces `float_attrs` over each seed's neighbours by sum, mean, min, max or prod."""
        if func not in _REDUCERS:
            raise ValueError(f"func must be one of {list(_REDUCERS)}, not {func!r}")
        if self.float_attrs is None:
            raise ValueError(f"node type {self.type!r} has no float attributes")
        counts = self._counts()
        reduced = np.full(
            (len(counts), self.float_attrs.shape[-1]), settings.float_attribute, np.float32
        )
        if (some := counts > 0).any():
            found = self._reduce(_REDUCERS[func], (counts.cumsum() - counts)[some])
            reduced[some] = (
                found / counts[some, None].astype(np.float32) if func == "mean" else found
            )
        return reduced

    def _counts(self) -> NDArray[Any]:
        if len(self.shape) != 2:
            raise ValueError(f"embedding_agg needs nodes with two axes, not of shape {self.shape}")
        return np.full(*self.shape)

    def _reduce(self, reducer: np.ufunc, starts: NDArray[Any]) -> Any:
        return reducer.reduce(self.float_attrs, axis=1)

    def _slice(self, part: slice) -> Nodes:
        return Nodes(self.graph, self._table, self.ids[part], self._rows[part])


class Edges(Values):
    _table: EdgeTable

    def __init__(
        self,
        graph: Graph,
        table: EdgeTable,
        name: str,
        ends: tuple[Nodes, Nodes],
        find_ids: Callable[[], NDArray[Any]],
    ):
        """`name` is the edge type, which under a mask is not its table's."""
        super().__init__(graph, table, find_ids, ends[1].shape)
        self.src_nodes, self.dst_nodes = ends
        self.src_ids, self.dst_ids = ends[0].ids, ends[1].ids
        self.src_type, self.dst_type, self.edge_type = self.type = ends[0].type, ends[1].type, name

    @property
    def edge_ids(self) -> NDArray[Any]:
        """-1 for padding, and for a pair that no edge joins."""
        return self._rows.reshape(self.shape)

    def _slice(self, part: slice) -> Edges:
        ends = self.src_nodes._slice(part), self.dst_nodes._slice(part)
        return Edges(self.graph, self._table, self.edge_type, ends, lambda: self._rows[part])


class _Sparse:
    """A flat result in which seed i has the next `offsets[i]` items. It iterates by seed."""

    offsets: NDArray[Any]
    dense_shape: tuple[int, int]
    _slice: Any
    _cursor: Iterator[Any] | None = None

    @functools.cached_property
    def indices(self) -> list[list[int]]:
        """Each item's seed, and its place among that seed's."""
        seeds = np.repeat(np.arange(len(self.offsets)), self.offsets)
        places = np.arange(len(seeds)) - (self.offsets.cumsum() - self.offsets)[seeds]
        listed: list[list[int]] = np.column_stack([seeds, places]).tolist()
        return listed

    def __iter__(self) -> Iterator[Any]:
        bounds = itertools.pairwise([0, *self.offsets.cumsum().tolist()])
        return (self._slice(slice(*bound)) for bound in bounds)

    def __next__(self) -> Any:
        """Has a cursor of its own, which starts over after the end."""
        self._cursor = self._cursor or iter(self)
        try:
            return next(self._cursor)
        except StopIteration:
            self._cursor = None
            raise

    def with_offsets(self, counts: NDArray[Any], dense_shape: Any = None) -> Any:
        self.offsets = counts
        self.dense_shape = dense_shape or (len(counts), int(counts.max(initial=0)))
        return self


class SparseNodes(Nodes, _Sparse):
    def _counts(self) -> NDArray[Any]:
        return self.offsets

    def _reduce(self, reducer: np.ufunc, starts: NDArray[Any]) -> Any:
        return reducer.reduceat(self.float_attrs, starts)


class SparseEdges(Edges, _Sparse):
    pass


class Layer:
    """One hop's neighbours, and the edges that lead to them."""

    def __init__(self, nodes: Nodes, make_edges: Callable[[], Edges]):
        self.nodes, self.shape, self._make_edges = nodes, nodes.shape, make_edges

    @functools.cached_property
    def edges(self) -> Edges:
        return self._make_edges()


@dataclasses.dataclass
class Layers:
    """The hops count from 1."""

    layers: list[Layer]

    def layer(self, layer_id: int) -> Layer:
        if not -len(self.layers) < layer_id <= len(self.layers):
            raise ValueError(f"there is no layer {layer_id}: they are 1 to {len(self.layers)}")
        return self.layers[layer_id - 1]

    def layer_nodes(self, layer_id: int) -> Any:
        return self.layer(layer_id).nodes

    def layer_edges(self, layer_id: int) -> Any:
        return self.layer(layer_id).edges

    def layer_size(self, layer_id: int) -> Shape:
        return self.layer(layer_id).shape
