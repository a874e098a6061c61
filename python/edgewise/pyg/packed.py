"""PyG's graphs as a set of Edgewise's, whose selections come out as PyG's `Batch`.

Each attribute is a graph column. One that PyG increments is a column of node indices, into a node
type that has as many nodes in each graph as `__inc__` says.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.data.collate import collate

from edgewise import _core
from edgewise.arrays import to_array, to_tensor
from edgewise.columns import Column, node_index
from edgewise.conversions.pyg import store_of
from edgewise.conversions.roles import Owner
from edgewise.graph import Graph
from edgewise.pyg.joined import Joined, Rows
from edgewise.sets.union import Union

_MOST_NODES = 2**31 - 1


class _Packed(NamedTuple):
    """An attribute's place among the columns, and the node types that it is offset by."""

    column: int
    types: tuple[int, ...]


class Packed:
    """What C cannot join, such as a sparse tensor or a dict, is left to PyG, batch by batch."""

    def __init__(self, joined: Joined, follow_batch: Collection[str]):
        self._joined, self._follow, self.num_graphs = joined, follow_batch, joined.num_graphs
        self._counts: list[NDArray[np.int64]] = []  # for each node type
        self._columns: list[tuple[Column, NDArray[np.int64]]] = []
        self._node_types = {
            owner: self._type_with(store.node_counts)
            for owner, store in joined.stores.items()
            if store.node_counts is not None
        }
        self._plans: dict[Owner, dict[str, Any]] = {
            owner: {
                name: self._pack(owner, name, rows) if isinstance(rows, Rows) else rows
                for name, rows in store.attributes.items()
            }
            for owner, store in joined.stores.items()
        }
        names = [(n, how) for plan in self._plans.values() for n, how in plan.items()]
        self._left_to_pyg = {name for name, how in names if how is None}
        self._not_for_pyg = {name for store in joined.first.stores for name in store}
        self._not_for_pyg -= self._left_to_pyg
        self._type_with(
            np.zeros(joined.num_graphs, np.int64)
        )  # so that the bounds always have a row
        counts = {str(number): int(each.sum()) for number, each in enumerate(self._counts)}
        columns = {str(number): column for number, (column, _) in enumerate(self._columns)}
        bounds = [*map(_bounds_of, self._counts), *(bounds for _, bounds in self._columns)]
        graph = Graph({}, counts, gdata=columns)
        self._nodes, _, parts = Union.of(graph, bounds, [False] * len(columns)).parts
        self._gdata, self._ends = graph.gdata, parts[len(columns) :]
        self._blank = Batch(_base_cls=type(joined.first)).stores_as(joined.first)

    def _type_with(self, counts: NDArray[np.int64]) -> int:
        for number, known in enumerate(self._counts):
            if np.array_equal(known, counts):
                return number
        self._counts.append(counts)
        return len(self._counts) - 1

    def _pack(self, owner: Owner, name: str, rows: Rows) -> _Packed | None:
        values, axis = rows.values, rows.axis % rows.values.dim()
        increments = _increments(self._joined, owner, name)
        if increments is None:
            return None
        types: tuple[int, ...] = ()
        if increments.ndim == 1 and not increments.any():
            if axis:
                return None
            column = Column.of(values)
        else:
            shifted = _shifted(rows, increments) if axis == values.dim() - 1 else None
            if shifted is None:
                return None
            types = tuple(map(self._type_with, increments.reshape(len(increments), -1).T))
            column = node_index(shifted, [*map(str, types)])
        try:
            to_array(column.values)
        except (TypeError, ValueError, BufferError):  # a type or a rank that C has no arrays of
            return None
        self._columns.append((column, rows.bounds))
        return _Packed(len(self._columns) - 1, types)

    def batch(self, indices: NDArray[np.int64]) -> Any:
        """What `Batch.from_data_list` makes of these graphs."""
        # Arrays are taken anew, since a dataset's tensors move when it goes to a worker process.
        whole: Any = self._nodes, [], self._gdata.parts() + self._ends
        *columns, bounds, _ = _core.set_select(whole, indices)[2]
        rows, count = to_tensor(bounds[2]).unbind(), len(indices)
        host_rows, first_column = np.asarray(bounds[2]), len(self._counts)
        out, zeros = copy.copy(self._blank), torch.zeros(count, dtype=torch.int64)
        all_slices: dict[Any, Any] = {}
        all_increments: dict[Any, Any] = {}
        by_pyg = self._collate_rest(indices) if self._left_to_pyg else None
        for owner, plan in self._plans.items():
            store = store_of(out, owner)
            values, slices, increments = store._mapping, all_slices, all_increments
            if owner is not None:  # even with no attributes, where PyG's to_data_list would fail
                slices, increments = slices.setdefault(owner, {}), increments.setdefault(owner, {})
            for name, how in plan.items():
                if how is None:
                    slices[name], increments[name] = _take_over(by_pyg, owner, name, values, count)
                    continue
                if isinstance(how, _Packed):
                    values[name] = to_tensor(columns[how.column][2])
                    slices[name] = rows[first_column + how.column]
                    increments[name] = _starts([rows[t] for t in how.types]) if how.types else zeros
                else:
                    values[name] = [how[index] for index in indices.tolist()]
                    slices[name], increments[name] = torch.arange(count + 1), None
                if name in self._follow:
                    values[f"{name}_batch"] = to_tensor(_core.set_membership(slices[name].numpy()))
                    values[f"{name}_ptr"] = slices[name].clone()
            if owner in self._node_types:
                starts = host_rows[self._node_types[owner]]
                if self._joined.stores[owner].states_count:
                    store._num_nodes = np.diff(starts).tolist()
                    values["num_nodes"] = int(starts[-1])
                values["batch"] = to_tensor(_core.set_membership(starts))
                values["ptr"] = torch.from_numpy(starts.copy())
        vars(store_of(out, None)).update(
            _num_graphs=count, _slice_dict=all_slices, _inc_dict=all_increments
        )
        return out

    def _collate_rest(self, indices: NDArray[np.int64]) -> Any:
        items = [self._joined.item(index) for index in indices.tolist() or [0]]
        return collate(Batch, items, True, False, self._follow, self._not_for_pyg)


def _take_over(
    by_pyg: Any, owner: Owner, name: str, values: dict[str, Any], count: int
) -> tuple[Any, ...]:
    """Copies an attribute from what PyG's `collate` gave, and returns its slices and increments."""
    batch, *notes = by_pyg
    store = store_of(batch, owner)
    found = {key: store[key] for key in (name, f"{name}_batch", f"{name}_ptr") if key in store}
    if not count:  # PyG cannot join no graphs, so it was given one
        found = {key: without_rows(value, store, key) for key, value in found.items()}
    values.update(found)
    return tuple((note if owner is None else note[owner])[name] for note in notes)


def without_rows(value: Any, store: Any = None, name: str = "") -> Any:
    """What PyG has joined of one item, as it would be of none."""
    if isinstance(value, Mapping):
        return {key: without_rows(part, store, key) for key, part in value.items()}
    if not isinstance(value, Tensor):
        return []
    axes = 0 if store is None else store._parent().__cat_dim__(name, value, store) or 0
    shape = list(value.shape)
    for axis in axes if isinstance(axes, tuple) else [axes]:
        shape[axis] = 0
    empty = torch.zeros(shape, dtype=value.dtype, device=value.device)
    return empty if value.layout == torch.strided else empty.to_sparse(layout=value.layout)


def _bounds_of(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.concatenate([np.zeros((1, *counts.shape[1:]), np.int64), counts.cumsum(0)])


def _starts(bounds: Sequence[Tensor]) -> Tensor:
    return bounds[0][:-1] if len(bounds) == 1 else torch.stack(list(bounds), 1)[:-1, :, None]


def _increments(joined: Joined, owner: Owner, name: str) -> NDArray[np.int64] | None:
    """What `__inc__` gives for each graph: a number, or a column of two. None for anything else."""
    kind = type(joined.first)
    base = Data if issubclass(kind, Data) else HeteroData
    if kind.__inc__ is base.__inc__ and kind.num_nodes is base.num_nodes and "batch" not in name:
        if base is Data and ("index" in name or name == "face"):
            return joined.stores[None].node_counts
        if isinstance(owner, tuple) and "index" in name:
            ends: Any = [joined.stores[t].node_counts for t in owner[::2] if t in joined.stores]
            is_known = len(ends) == 2 and all(counts is not None for counts in ends)
            return np.stack(ends, 1)[:, :, None] if is_known else None
        return np.zeros(joined.num_graphs, np.int64)
    found = []
    for item in map(joined.item, range(joined.num_graphs)):
        store = store_of(item, owner)
        found.append(item.__inc__(name, store[name], store))
    increments = np.asarray(torch.stack(found) if isinstance(found[0], Tensor) else found)
    return (
        increments
        if increments.dtype == np.int64 and increments.shape[1:] in ((), (2, 1))
        else None
    )


def _shifted(rows: Rows, increments: NDArray[np.int64]) -> NDArray[Any] | None:
    """The values as indices into all the graphs' nodes, if each lies within its own graph's."""
    is_pair = increments.ndim > 1
    if rows.values.dtype not in ((torch.int64,) if is_pair else (torch.int32, torch.int64)):
        return None
    values, lengths, bounds = rows.values.numpy(), np.diff(rows.bounds), _bounds_of(increments)
    if is_pair:
        if values.shape[:-1] != (2,):
            return None
        increments, bounds = increments[:, :, 0].T, bounds[:, :, 0].T
    if increments.min() < 0 or bounds.max() > _MOST_NODES or lengths.sum() != values.shape[-1]:
        return None
    if values.min(initial=0) < 0 or (values >= increments.repeat(lengths, -1)).any():
        return None
    shifted: NDArray[Any] = values + bounds[..., :-1].astype(values.dtype).repeat(lengths, -1)
    return shifted
