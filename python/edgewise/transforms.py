"""Changes to graphs, under PyG's names. Each returns a new graph and leaves its argument alone.

They take a `Graph`, a `Batch`, a whole `GraphSet` or PyG's objects, and return the same kind. On
many graphs at once the result is that of changing each.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgewise.adjacency import Adjacency
from edgewise.arrays import to_numpy, to_tensor
from edgewise.columns import Kind
from edgewise.conversions.pyg import from_pyg, to_pyg
from edgewise.derived.edge_subsets import columns_at, rebuilt, with_edges
from edgewise.graph import Graph
from edgewise.ops import pooled
from edgewise.ops.reference import per_row
from edgewise.parts import Relation
from edgewise.sets.batch import Batch
from edgewise.sets.graph_set import GraphSet
from edgewise.sets.items import key_names, owners_of

__all__ = [
    "AddSelfLoops",
    "Coalesce",
    "Compose",
    "NormalizeFeatures",
    "RemoveDuplicatedEdges",
    "RemoveSelfLoops",
    "ToUndirected",
]

_REDUCTIONS = {
    "add": "sum",
    "sum": "sum",
    "mean": "mean",
    "min": "amin",
    "max": "amax",
    "mul": "prod",
}
_MISSING = {Kind.NUMBERS: 0, Kind.TIME: -(2**63)}  # and -1 for the kinds that are indices


class Transform:
    def forward(self, graph: Graph) -> Graph:
        raise NotImplementedError

    def __call__(self, data: Any) -> Any:
        if isinstance(data, GraphSet):
            return GraphSet([self(data.to_batch())]) if len(data) else data
        if not isinstance(data, Graph):
            return to_pyg(self.forward(from_pyg(data)))
        result = self.forward(data)
        return _regrouped(data, result) if isinstance(data, Batch) else result


class Compose:
    """Applies any callables in turn."""

    def __init__(self, transforms: Iterable[Callable[[Any], Any]]):
        self.transforms = list(transforms)

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        return f"Compose({self.transforms})"


@dataclass
class ToUndirected(Transform):
    """`Graph.to_undirected`. It adds the missing reverses and, unlike PyG's, changes no weight."""

    def forward(self, graph: Graph) -> Graph:
        return graph.to_undirected()


class _EdgeTransform(Transform):
    def change(self, relation: Relation) -> Relation:
        raise NotImplementedError

    def forward(self, graph: Graph) -> Graph:
        twin = graph.copy()
        for key, relation in twin.relations.items():
            twin.relations[key] = self.change(relation)
        return twin


@dataclass
class AddSelfLoops(_EdgeTransform):
    """Appends a loop for every node, in each relation within one type. In the column `attr` the
    loops have `fill_value`, and in the others zero or a missing value."""

    attr: str = "edge_weight"
    fill_value: float | Tensor = 1.0

    def change(self, relation: Relation) -> Relation:
        if relation.edge_type[0] != relation.edge_type[2]:
            return relation
        count, columns = relation.adjacency.num_dst, {}
        for name, column in relation.data.raw.items():
            values = to_tensor(column.values)
            fill = self.fill_value if name == self.attr else _MISSING.get(Kind(column.kind), -1)
            loops = torch.as_tensor(fill, dtype=values.dtype, device=values.device)
            joined = torch.cat([values, loops.expand(count, *values.shape[1:])])
            columns[name] = column.holding(joined)
        return rebuilt(relation, relation.adjacency.change_loops(add=True), columns)


@dataclass
class RemoveSelfLoops(_EdgeTransform):
    """In each relation within one node type."""

    def change(self, relation: Relation) -> Relation:
        if relation.edge_type[0] != relation.edge_type[2]:
            return relation
        columns = {}
        if relation.data.raw:
            columns = columns_at(relation, np.flatnonzero(np.not_equal(*_ends(relation))))
        return rebuilt(relation, relation.adjacency.change_loops(drop=True), columns)


@dataclass
class Coalesce(_EdgeTransform):
    """Sorts the edges by source and destination, and merges those that repeat. Columns of numbers
    are reduced by "add", "mean", "min", "max" or "mul". Others keep the first edge's value."""

    reduce: str = "add"

    def __post_init__(self) -> None:
        if self.reduce not in _REDUCTIONS:
            raise ValueError(f"reduce must be one of {list(_REDUCTIONS)}, not {self.reduce!r}")

    def change(self, relation: Relation) -> Relation:
        old = relation.adjacency
        by_source = old.by_position().reversed()  # which sorts each row by destination
        dst, src = to_numpy(by_source.by_position().to_coo())
        leads = np.ones(len(src), bool)
        leads[1:] = (src[1:] != src[:-1]) | (dst[1:] != dst[:-1])
        ends = (src, dst) if leads.all() else (src[leads], dst[leads])
        adjacency = Adjacency.from_coo(*ends, old.num_src, old.num_dst)
        if not relation.data.raw:
            return rebuilt(relation, adjacency, {})
        ids = to_numpy(by_source.edge_ids)
        ids = (ids if old.edge_ids is None else to_numpy(old.edge_ids)[ids]).astype(np.int64)
        merged, groups = rebuilt(relation, adjacency, columns_at(relation, ids[leads])), ids.copy()
        groups[ids] = leads.cumsum() - 1
        for name, column in relation.data.raw.items():
            if column.kind == Kind.NUMBERS and adjacency.num_edges < old.num_edges:
                values = _reduce(column.read(), to_tensor(groups), adjacency.num_edges, self.reduce)
                merged.data.raw[name] = column.holding(values)
        return merged


RemoveDuplicatedEdges = Coalesce


class NormalizeFeatures(Transform):
    """As PyG does: subtracts the graph's least value, and divides each row by its sum if that
    exceeds 1. `attrs` are node or edge columns."""

    def __init__(self, attrs: Iterable[str] = ("x",)):
        self.attrs = key_names(attrs)

    def forward(self, graph: Graph) -> Graph:
        twin = graph.copy()
        for owner, columns in owners_of(twin):
            for name in self.attrs if owner is not None else ():
                if name not in columns.raw or 0 in columns.raw[name].shape:
                    continue
                if (column := columns.raw[name]).kind != Kind.NUMBERS:
                    raise TypeError(f"column {name!r} does not hold numbers")
                values = column.read()
                values = values if values.is_floating_point() else values.float()
                ptr = graph.ptr_of(owner) if isinstance(graph, Batch) else None
                columns.raw[name] = column.holding(_normalized(values, ptr))
        return twin

    def __repr__(self) -> str:
        return f"NormalizeFeatures({list(self.attrs)})"


def _normalized(values: Tensor, ptr: Tensor | None) -> Tensor:
    rows = values if values.dim() > 1 else values[:, None]
    least = rows.min()
    if ptr is not None:
        graphs = torch.repeat_interleave(ptr.diff()).to(rows.device)
        least = _reduce(rows.flatten(1).amin(1), graphs, len(ptr) - 1, "min")[graphs]
        least = per_row(least, rows)
    rows = pooled.subtract(rows, least)
    sums = rows.sum(-1, keepdim=True).clamp(min=1)
    return (rows / sums if rows.requires_grad else rows.div_(sums)).view_as(values)


def _reduce(values: Tensor, groups: Tensor, count: int, how: str) -> Tensor:
    index = per_row(groups.to(values.device), values).expand_as(values)
    result = values.new_zeros(count, *values.shape[1:])
    return result.scatter_reduce(0, index, values, _REDUCTIONS[how], include_self=False)


def _ends(relation: Relation) -> NDArray[np.int64]:
    return to_numpy(relation.adjacency.to_coo())


def _regrouped(batch: Batch, changed: Graph) -> Batch:
    """The changed graph as a batch again, in which each graph's edges must be consecutive."""
    for key, relation in changed.relations.items():
        src, dst = _ends(relation)
        graphs = to_numpy(batch.node_sets[key[2]].batch)[dst]
        if np.any(graphs[1:] < graphs[:-1]):
            order = np.argsort(graphs, kind="stable")
            changed.relations[key] = with_edges(relation, src, dst, order)
    return batch._with_edges_of(changed)
