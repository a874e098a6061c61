"""The disjoint union of graphs, with the bounds that undo it: include/edgewise/sets.h in Python."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_array, to_numpy
from edgewise.columns import Kind
from edgewise.conversions.roles import Owner
from edgewise.graph import Graph, Path, from_parts, to_parts
from edgewise.ids import Ids
from edgewise.sets.items import IDS, names_in, owners_of, parts_like, with_relations

if TYPE_CHECKING:
    from edgewise._core import Array, GraphParts

BOUNDS, SCALARS = "set.bounds", "set.scalars"


class Union:
    """`bounds` has a row for each node type, relation and column of `graph.gdata`, in that order.
    `scalars` says of each such column whether every graph has one value with no axis."""

    def __init__(self, graph: Graph, bounds: Array, scalars: Array):
        self.graph, self.bounds, self.scalars = graph, bounds, scalars
        self.count = bounds.shape[1] - 1

    @staticmethod
    def from_parts(parts: GraphParts) -> Union:
        *own, bounds, scalars = parts[2]
        return Union(from_parts((parts[0], parts[1], own)), bounds[2], scalars[2])

    @staticmethod
    def of(graph: Graph, rows: Sequence[Any], scalars: Sequence[bool]) -> Union:
        """From the rows of the bounds."""
        bounds = np.stack(rows) if len(rows) else np.zeros((0, 1), np.int64)
        return Union(graph, to_array(bounds), to_array(np.array(scalars, bool)))

    @staticmethod
    def cut(graph: Graph, sizes: Sequence[NDArray[np.int64]]) -> Union:
        """Of graphs that lie one after another already. `sizes` has their counts for each type, and
        each has one row of every graph column."""
        ones = [np.ones_like(sizes[0])] * len(graph.gdata)
        rows = [np.concatenate([[0], np.cumsum(row)]) for row in (*sizes, *ones)]
        return Union.of(graph, rows, [False] * len(ones))

    @staticmethod
    def join(items: Sequence[Graph | Union], folder: Path | None = None, first: int = 0) -> Union:
        """Of graphs and of other unions. Errors count graphs from `first`."""
        if len(items) == 1 and isinstance(items[0], Union) and folder is None:
            return items[0]
        graphs = [item.graph if isinstance(item, Union) else item for item in items]
        known = {key: relation for graph in graphs for key, relation in graph.relations.items()}
        graphs = [with_relations(graph, known) for graph in graphs]
        parts, number, model, names = [], first, graphs[0], names_in(graphs[0])
        for item, graph in zip(items, graphs, strict=True):
            if isinstance(item, Union):
                parts.append(item._extended_to(graph)._parts_like(model, number))
                number += item.count
            else:
                is_alike = names_in(graph) == names
                parts.append(to_parts(graph) if is_alike else parts_like(model, graph, number))
                number += 1
        return Union.from_parts(_core.set_join(parts, first, *_place(folder)))

    def _extended_to(self, graph: Graph) -> Union:
        """For its own graph with empty relations appended."""
        if not (added := len(graph.relations) - len(self.graph.relations)):
            return self
        end = len(self.graph.node_sets) + len(self.graph.relations)
        bounds = np.insert(to_numpy(self.bounds), [end] * added, 0, axis=0)
        return Union(graph, to_array(bounds), self.scalars)

    @functools.cached_property
    def parts(self) -> GraphParts:
        graph = self.graph.copy()
        for _, columns in owners_of(graph):
            columns.raw = {name: column.lasting() for name, column in columns.raw.items()}
        return Union(graph, self.bounds, self.scalars)._parts_like(graph, 0)

    def _parts_like(self, model: Graph, number: int) -> GraphParts:
        nodes, relations, columns = parts_like(model, self.graph, number)
        bounds, scalars = self.bounds, self.scalars
        if _rows_of(model) != (own := _rows_of(self.graph)):
            order = np.array([own.index(row) for row in _rows_of(model)])
            skipped = len(order) - len(columns)
            bounds = to_array(to_numpy(bounds)[order])
            scalars = to_array(to_numpy(scalars)[order[skipped:] - skipped])
        ends = [(BOUNDS, Kind.NUMBERS, bounds, None), (SCALARS, Kind.NUMBERS, scalars, None)]
        return nodes, relations, [*columns, *ends]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "parts"}

    def row_of(self, owner: Owner, name: str = "") -> int:
        """The row of the bounds for a type, or with no owner for the graph column of that name."""
        return _rows_of(self.graph).index((owner, name if owner is None else ""))

    def sizes(self, rows: slice) -> NDArray[np.int64]:
        """Each graph's total over some rows of the bounds."""
        sizes: NDArray[np.int64] = np.diff(to_numpy(self.bounds)[rows].sum(0))
        return sizes

    def select(self, indices: Any, folder: Path | None = None) -> Union:
        chosen = np.ascontiguousarray(indices, np.int64)
        return Union.from_parts(_core.set_select(self.parts, chosen, *_place(folder)))

    def get(self, index: int) -> Graph:
        """One graph, as it was before it was joined."""
        graph = self.select([index]).graph
        raw = graph.gdata.raw
        for (name, column), is_scalar in zip(raw.items(), memoryview(self.scalars), strict=True):
            if is_scalar:
                values = column.values.reinterpret(column.dtype, ())
                raw[name] = column.holding(values)
        for nodes in graph.node_sets.values():
            if IDS in nodes.data.raw:
                nodes._ids = Ids.of(nodes.node_type, nodes.data.raw.pop(IDS).numpy())
        return graph

    def keeping(self, wanted: Callable[[str], bool]) -> Union:
        """The same graphs with only some of their columns."""
        graph = self.graph.copy()
        for _, columns in owners_of(graph):
            columns.raw = {name: column for name, column in columns.raw.items() if wanted(name)}
        kept = np.array([wanted(name) for name in self.graph.gdata.raw], bool)
        if kept.all():
            return Union(graph, self.bounds, self.scalars)
        rows = np.concatenate([np.ones(self.bounds.shape[0] - len(kept), bool), kept])
        return Union(
            graph, to_array(to_numpy(self.bounds)[rows]), to_array(to_numpy(self.scalars)[kept])
        )

    def without(self, names: Collection[str]) -> Union:
        return self.keeping(lambda name: name not in names) if names else self

    def save(self, path: Path) -> None:
        _core.store_save(self.parts, os.fsencode(path))


def is_set(parts: GraphParts) -> bool:
    return [column[0] for column in parts[2][-2:]] == [BOUNDS, SCALARS]


def _rows_of(graph: Graph) -> list[tuple[Owner, str]]:
    types: list[Owner] = [*graph.node_sets, *graph.relations]
    return [(key, "") for key in types] + [(None, name) for name in graph.gdata.raw]


def _place(folder: Path | None) -> tuple[bytes, ...]:
    return () if folder is None else (os.fsencode(folder),)
