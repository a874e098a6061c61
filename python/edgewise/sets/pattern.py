"""A short cut from PyG's `Data` to a union, for all the items that are like a first one.

Working out each attribute's role and making a `Graph` takes many times as long as joining it, so
such items are joined an attribute at a time.
"""

from __future__ import annotations

import copy
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_array
from edgewise.columns import Column, Kind
from edgewise.conversions.roles import NOTES, is_typed
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph, from_parts
from edgewise.sets.union import Union

type Values = tuple[Any, ...]  # an item's attributes, in the pattern's order
type _Counts = NDArray[np.int64]
_COUNTED_BY = ("num_nodes", "x", "pos")


class Pattern:
    def __init__(self, item: Any, graph: Graph):
        self._item, self._keys = copy.copy(item), list(item.keys())
        self._get, self._notes = operator.itemgetter(*self._keys), vars(item._store).get(NOTES)
        self._groups = [dict(data.raw) for data in (graph.ndata, graph.edata, graph.gdata)]

    @staticmethod
    def of(item: Any, graph: Graph) -> Pattern | None:
        """`graph` is what the item became. With one node, it may not show whose `y` is."""
        if is_typed(item) or graph.num_nodes == 1 or not graph.relations:
            return None
        keys, rowed = set(item.keys()), [*graph.ndata.raw.values(), *graph.edata.raw.values()]
        names = {*graph.ndata, *graph.edata, *graph.gdata, "edge_index"}
        is_plain = all(column.kind != Kind.NODE_INDEX for column in rowed)
        return (
            Pattern(item, graph) if is_plain and names <= keys and keys & {*_COUNTED_BY} else None
        )

    def values(self, item: Any) -> Values | None:
        """None if it has other attributes."""
        if type(item) is not type(self._item):
            return None
        store = vars(item._store)
        if len(store["_mapping"]) != len(self._keys) or store.get(NOTES) != self._notes:
            return None
        try:
            values: Values = self._get(store["_mapping"])
        except KeyError:
            return None
        return values

    def item(self, values: Values) -> Any:
        item = copy.copy(self._item)
        item._store._mapping.update(zip(self._keys, values, strict=True))
        return item

    def join(self, items: Sequence[Values]) -> Union | None:
        """None for anything unusual or wrong, which the long way then converts or explains."""
        try:
            return self._join(dict(zip(self._keys, zip(*items, strict=True), strict=True)))
        except (AttributeError, IndexError, OverflowError, RuntimeError, TypeError, ValueError):
            return None

    def _join(self, given: dict[str, Values]) -> Union:
        counter = next(key for key in _COUNTED_BY if key in given)
        found = {
            name: _concatenated(given[name], like)
            for group in self._groups
            for name, like in group.items()
        }
        if counter == "num_nodes":
            nodes = np.array([*map(operator.index, given[counter])])
        else:
            nodes = found[counter][1] if counter in found else _lengths(given[counter], 0)
        ends, edges = _concatenated(given["edge_index"], Column(None, Kind.NODE_INDEX))
        src, dst = _following(ends, edges, nodes)
        rows = [nodes, edges]
        parts: list[list[Any]] = []
        for group, expected in zip(self._groups, (nodes, edges, None), strict=True):
            parts.append([])
            for name, like in group.items():
                values, lengths = found[name]
                strings = like.strings
                if like.kind == Kind.TEXT:
                    values, strings = _core.encode_strings(values)
                if like.kind == Kind.NODE_INDEX:
                    values = _following(values, lengths, nodes)
                # A graph column's role may have come from its shape.
                elif np.any(lengths != ((*like.shape, 1)[0] if expected is None else expected)):
                    raise ValueError(name)
                rows += [lengths] * (expected is None)
                parts[-1].append((name, int(like.kind), to_array(values), strings))
        count = int(nodes.sum())
        handle = _core.adjacency_from_coo(src, dst, count, count)
        relation = (0, EDGE_TYPE[1], 0, -1, handle, parts[1], None)
        graph = from_parts(([(NODE_TYPE, count, None, parts[0], None)], [relation], parts[2]))
        bounds = np.zeros((len(rows), len(nodes) + 1), np.int64)
        np.cumsum(rows, 1, out=bounds[:, 1:])
        return Union.of(graph, list(bounds), [not like.shape for like in self._groups[2].values()])


def _lengths(tensors: Values, axis: int) -> _Counts:
    shapes = map(operator.attrgetter("shape"), tensors)
    return np.fromiter(map(operator.itemgetter(axis), shapes), np.int64, len(tensors))


def _concatenated(values: Values, like: Column) -> tuple[Any, _Counts]:
    """With each one's length. They are tensors of one type, or Python's numbers or strings."""
    import torch

    (kind,), ones = set(map(type, values)), np.ones(len(values), np.int64)
    is_scalar = like.kind != Kind.NODE_INDEX and not like.shape
    if is_scalar and kind is str and like.kind == Kind.TEXT:
        return list(values), ones
    if is_scalar and kind in (bool, int, float) and like.kind == Kind.NUMBERS:
        return np.array(values, kind), ones
    if kind is not torch.Tensor or like.kind == Kind.TEXT:
        raise TypeError(kind)
    (_,) = set(map(operator.attrgetter("dtype"), values))  # or torch.cat would widen them
    axis = -1 if like.kind == Kind.NODE_INDEX else 0
    with torch.enable_grad():  # so that one that needs a gradient shows
        joined = torch.stack(values) if is_scalar else torch.cat(values, axis)
    if joined.requires_grad or not joined.is_cpu or (is_scalar and joined.dim() > 1):
        raise ValueError(joined.shape)
    return joined.contiguous(), ones if is_scalar else _lengths(values, axis)


def _following(indices: Any, lengths: _Counts, nodes: _Counts) -> NDArray[np.int64]:
    """Moves each graph's indices to where its nodes lie in the union."""
    moved: NDArray[np.int64] = indices.numpy()
    if moved.dtype != np.int64 or nodes.min() < 0:
        raise TypeError(moved.dtype)
    if np.any(moved.view(np.uint64) >= nodes.view(np.uint64).repeat(lengths)):
        raise IndexError("outside its graph")
    moved += (nodes.cumsum() - nodes).repeat(lengths)
    return moved
