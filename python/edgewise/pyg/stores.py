"""An Edgewise graph as PyG's remote backend: a `FeatureStore` and a `GraphStore`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import torch
import torch_geometric.data as pyg
from numpy.typing import NDArray

from edgewise.adjacency import Adjacency, edge_list
from edgewise.arrays import to_indices, to_numpy, to_tensor
from edgewise.columns import Column, Columns, Kind
from edgewise.conversions.pyg import is_plain, pyg_value
from edgewise.errors import NotFoundError
from edgewise.graph import EDGE_TYPE, Graph, check_graph
from edgewise.ids import Ids
from edgewise.loaders.batches import GatheredColumn
from edgewise.parts import NodeSet, Relation


def remote_backend(graph: Graph, expose: str = "x") -> tuple[FeatureStore, GraphStore]:
    """The two stores that PyG's loaders, and these, take in place of `Data` or `HeteroData`.

    They share the graph's arrays, and nothing put into them changes the graph.

    Args:
        expose: "x" gives the features as one matrix, and "feats" as a vector for each, under its
            table column's name or else as `feat0`, `feat1` and so on.
    """
    graph = check_graph(graph).copy()
    return FeatureStore(graph, expose), GraphStore(graph)


class _TensorAttr(pyg.TensorAttr):  # type: ignore[misc]
    def is_set(self, key: str) -> bool:
        """PyG's compares with `!=`, and so fails for an index that is a NumPy array."""
        return getattr(self, key) is not getattr(pyg.TensorAttr, key)


class FeatureStore(pyg.FeatureStore):  # type: ignore[misc]
    """Lists the node columns that hold numbers. Text and edge columns are there by name."""

    def __init__(self, graph: Graph, expose: str = "x"):
        super().__init__(_TensorAttr)
        if expose not in ("x", "feats"):
            raise ValueError(f"expose must be 'x' or 'feats', not {expose!r}")
        self.graph, self.expose = graph, expose

    def get_all_tensor_attrs(self) -> list[pyg.TensorAttr]:
        plain = is_plain(self.graph)
        return [
            _TensorAttr(None if plain else node_type, name)
            for node_type, nodes in self.graph.node_sets.items()
            for name in self._places(nodes.data, listed=True)
        ]

    def listed_values(self, node_type: str, rows: Columns) -> dict[str, Any]:
        """The listed attributes, from the columns of a batch's nodes of that type."""
        places = self._places(self.graph.node_sets[node_type].data, listed=True)
        return {name: _read(rows, *place) for name, place in places.items()}

    def _places(self, columns: Columns, listed: bool = False) -> dict[str, tuple[str, Any]]:
        """For each attribute, its column and its place in a row of that."""
        places: dict[str, tuple[str, Any]] = {}
        for name, column in columns.raw.items():
            is_split = name == "x" and self.expose == "feats"
            if is_split:
                places = {**_features(column), **places}
            if not listed or not (is_split or column.kind == Kind.TEXT):
                places[name] = name, None
        return places

    def _columns(self, attr: pyg.TensorAttr) -> Columns:
        if isinstance(attr.group_name, tuple):
            return self.graph.relation(attr.group_name).data
        if attr.group_name is None and is_plain(self.graph) and self.graph.relations:
            edges = self.graph.relation().data
            if attr.attr_name in edges.raw and attr.attr_name not in self.graph.node_set().data:
                return edges
        return self.graph.node_set(attr.group_name).data

    def _get_tensor(self, attr: pyg.TensorAttr) -> Any:
        return self._multi_get_tensor([attr])[0]

    def _multi_get_tensor(self, attrs: list[pyg.TensorAttr]) -> list[Any]:
        # Attributes of one type and index share their rows, so `x` is gathered once for its parts.
        requests: dict[tuple[int, int], Any] = {}
        values = []
        for attr in attrs:
            columns = self._columns(attr)
            key = id(columns), id(attr.index)
            if key not in requests:
                requests[key] = self._places(columns), _rows_of(columns, attr.index)
            places, rows = requests[key]
            if attr.attr_name not in places:
                raise NotFoundError(f"there is no attribute {attr.attr_name!r}, only {[*places]}")
            value = _read(rows, *places[attr.attr_name])
            values.append(value[0] if isinstance(attr.index, int | np.integer) else value)
        return values

    def _get_tensor_size(self, attr: pyg.TensorAttr) -> tuple[int, ...] | None:
        columns = self._columns(attr)
        name, place = self._places(columns).get(attr.attr_name, (None, None))
        if name is None:
            return None
        shape = _rows_of(columns, attr.index).raw[name].shape
        if place is None:
            return shape
        return shape[:1] if isinstance(place, int) else (shape[0], place.stop - place.start)

    def _put_tensor(self, tensor: Any, attr: pyg.TensorAttr) -> bool:
        columns, given = self._columns(attr), Column.of(tensor)
        name, place = self._places(columns).get(attr.attr_name, (attr.attr_name, None))
        if attr.index is None and place is None:
            columns[name] = given
            return True
        if name not in columns.raw:
            columns[name] = given.read().new_zeros(_count_rows(columns), *given.shape[1:])
        old = columns.raw[name]
        values = old.read().clone()  # the graph that was given shares the old ones
        target = values if place is None else values.view(len(values), -1)[:, place]
        target[slice(None) if attr.index is None else attr.index] = given.read()
        columns[name] = old.holding(values)
        return True

    def update_tensor(self, tensor: Any, *args: Any, **kwargs: Any) -> bool:
        """Keeps the rows outside the index, which PyG's removing and putting would lose."""
        return bool(self.put_tensor(tensor, *args, **kwargs))

    def _remove_tensor(self, attr: pyg.TensorAttr) -> bool:
        columns = self._columns(attr)
        if self._places(columns).get(attr.attr_name, (None, None))[1] is not None:
            raise ValueError(f"{attr.attr_name!r} is part of x, and can only be removed with it")
        return columns.raw.pop(attr.attr_name, None) is not None


class GraphStore(pyg.GraphStore):  # type: ignore[misc]
    """Lists each relation as COO, whose order is that of `e_id`, and gives any layout."""

    def __init__(self, graph: Graph):
        super().__init__()
        self.graph = graph

    def get_all_edge_attrs(self) -> list[pyg.EdgeAttr]:
        plain = is_plain(self.graph)
        return [
            pyg.EdgeAttr(
                None if plain else key, "coo", size=(r.adjacency.num_src, r.adjacency.num_dst)
            )
            for key, r in self.graph.relations.items()
        ]

    def _get_edge_index(self, edge_attr: pyg.EdgeAttr) -> tuple[torch.Tensor, ...] | None:
        relation = self.graph.relations.get(edge_attr.edge_type or EDGE_TYPE)
        if relation is None:
            return None
        layout = edge_attr.layout.value
        if layout == "coo" and not edge_attr.is_sorted:
            return tuple(to_tensor(relation.adjacency.to_coo()))
        edges = relation.adjacency.reversed() if layout == "csr" else relation.adjacency
        edges.check()
        offsets, indices = to_tensor(edges.offsets).clone(), to_tensor(edges.indices).long()
        if layout == "coo":
            return indices, torch.repeat_interleave(offsets.diff())
        return (offsets, indices) if layout == "csr" else (indices, offsets)

    def _put_edge_index(self, edge_index: Any, edge_attr: pyg.EdgeAttr) -> bool:
        edge_type, layout = edge_attr.edge_type or EDGE_TYPE, edge_attr.layout.value
        src, dst = edge_list((layout, tuple(edge_index)[:: -1 if layout == "csc" else 1]))
        if edge_type in self.graph.relations:
            known = to_numpy(self.graph.relations[edge_type].adjacency.to_coo())
            if not np.array_equal(_sorted_pairs(*known), _sorted_pairs(src, dst)):
                raise ValueError(f"{edge_type} has other edges: remove them before putting these")
            return True
        sizes = []
        for name, size in zip(edge_type[::2], edge_attr.size or (None, None), strict=True):
            if name not in self.graph.node_sets:
                if size is None:
                    raise ValueError(f"node type {name!r} is new, so the edges need a size")
                self.graph.node_sets[name] = NodeSet(Ids(name, size))
            sizes.append(self.graph.node_sets[name].num_nodes)
            if size not in (None, sizes[-1]):
                raise ValueError(f"node type {name!r} has {sizes[-1]} nodes, not {size}")
        self.graph.relations[edge_type] = Relation(edge_type, Adjacency.from_coo(src, dst, *sizes))
        return True

    def _remove_edge_index(self, edge_attr: pyg.EdgeAttr) -> bool:
        return self.graph.relations.pop(edge_attr.edge_type or EDGE_TYPE, None) is not None


def _features(matrix: Column) -> dict[str, tuple[str, Any]]:
    if not matrix.fields:
        return {f"feat{at}": ("x", at) for at in range(matrix.width)}
    return {
        name: ("x", span.start if span.stop == span.start + 1 else span)
        for name, span in matrix.fields.items()
    }


def _read(columns: Columns, name: str, place: Any) -> Any:
    column = columns.raw[name]
    if column.kind == Kind.TEXT:
        return pyg_value(column)
    values = (column.widened() if name == "x" else column).read()  # for PyG's float32 layers
    return values if place is None else values.unsqueeze(-1).flatten(1)[:, place]


def _count_rows(columns: Columns) -> int:
    assert columns._rows is not None
    return columns._rows


def _rows_of(columns: Columns, index: Any) -> Columns:
    """Those rows of each column, gathered when it is read."""
    if index is None:
        return columns
    if isinstance(index, slice):
        index = np.arange(*index.indices(_count_rows(columns)))
    index = np.atleast_1d(to_numpy(index))
    if index.dtype == bool and index.shape == (_count_rows(columns),):
        index = np.flatnonzero(index)
    rows = Column.of(to_indices(index, "index").astype(np.int64, copy=False))
    return columns.with_columns(
        {
            name: GatheredColumn(functools.partial(table.take, rows), table, rows)
            for name, table in columns.raw.items()
        }
    )


def _sorted_pairs(src: NDArray[Any], dst: NDArray[Any]) -> NDArray[Any]:
    return np.sort(src.astype(np.int64) << 32 | dst)
