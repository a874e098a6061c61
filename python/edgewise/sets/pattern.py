"""A short cut from PyG's `Data` to the C library, for all the items that are like a first one.

Working out each attribute's role and making a `Graph` takes several times as long as joining it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise import _core
from edgewise.arrays import to_array
from edgewise.columns import Column, Kind
from edgewise.conversions.roles import is_typed, notes_in
from edgewise.graph import EDGE_TYPE, NODE_TYPE, Graph

if TYPE_CHECKING:
    from edgewise._core import ColumnParts, GraphParts


class Pattern:
    def __init__(self, item: Any, graph: Graph):
        import torch

        self._torch, self._type = torch, type(item)
        self._keys, self._notes = set(item.keys()), notes_in(item._store)
        self._groups = [
            [(name, int(column.kind), column.strings, column.shape[:1]) for name, column in raw]
            for raw in (data.raw.items() for data in (graph.ndata, graph.edata, graph.gdata))
        ]
        self._counted_by = next(key for key in ("num_nodes", "x", "pos") if key in self._keys)

    @staticmethod
    def of(item: Any, graph: Graph) -> Pattern | None:
        """`graph` is what the item became. With one node, it may not show whose `y` is."""
        if isinstance(item, Graph) or is_typed(item) or graph.num_nodes == 1:
            return None
        keys = set(item.keys())
        names = {*graph.ndata, *graph.edata, *graph.gdata, "edge_index"}
        return Pattern(item, graph) if names <= keys and keys & {"num_nodes", "x", "pos"} else None

    def parts(self, item: Any) -> GraphParts | None:
        """None for anything unusual or wrong, which the long way then converts or explains."""
        if type(item) is not self._type:
            return None
        values = item._store._mapping
        if values.keys() != self._keys or notes_in(item._store) != self._notes:
            return None
        try:
            counted = values[self._counted_by]
            count = counted if self._counted_by == "num_nodes" else counted.shape[0]
            src, dst = values["edge_index"].numpy()
            adjacency = _core.adjacency_from_coo(src, dst, count, count)
            nodes, edges, own = (
                [self._column(values[entry[0]], *entry, rows) for entry in group]
                for group, rows in zip(self._groups, (count, len(src), None), strict=True)
            )
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
            return None
        relation = (0, EDGE_TYPE[1], 0, -1, adjacency, edges, None)
        return [(NODE_TYPE, count, None, nodes, None)], [relation], own

    def _column(
        self, value: Any, name: str, kind: int, strings: Any, first: Any, rows: int | None
    ) -> ColumnParts:
        if type(value) is str and kind == Kind.TEXT and not first:
            return Column.of(value).parts(name)
        if type(value) in (bool, int, float) and kind == Kind.NUMBERS and not first:
            return name, kind, to_array(np.asarray(value)), None
        if type(value) is not self._torch.Tensor or value.requires_grad or kind == Kind.TEXT:
            raise TypeError(name)
        if kind == Kind.NODE_INDEX:
            is_alike = value.dtype == self._torch.int64
        else:  # a graph column's role may have come from its shape
            is_alike = value.shape[:1] == (first if rows is None else (rows,))
        if not is_alike:
            raise ValueError(name)
        return name, kind, _core.as_array(self._torch._C._to_dlpack(value)), strings
