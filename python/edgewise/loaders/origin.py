"""Where a neighbour batch's edges came from, for the layers that need the whole graph's degrees."""

from __future__ import annotations

import functools
import importlib
import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise.adjacency import Adjacency
from edgewise.arrays import to_numpy, to_tensor
from edgewise.parts import Relation

if TYPE_CHECKING:
    from torch import Tensor


class HiddenEdges:
    """The edges of an adjacency that join some pairs of nodes. They are found on first use."""

    def __init__(
        self, adjacency: Adjacency, nodes: tuple[Tensor, Tensor], index: Tensor, ways: list[int]
    ):
        """The pairs are `nodes[0][index[0]]` and `nodes[1][index[1]]`: as they are for the way 1,
        and reversed for -1."""
        self._adjacency, self._nodes, self._index, self._ways = adjacency, nodes, index, ways

    @functools.cached_property
    def _edges(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        pairs = [to_numpy(self._nodes[side][self._index[side]]) for side in (0, 1)]
        ends = np.concatenate([pairs[::way] for way in self._ways], axis=1)
        dst, src = np.divmod(np.unique(ends[1] << 32 | ends[0]), 1 << 32)
        pair, edge_ids = self._adjacency.find(src, dst)
        return src[pair], dst[pair], edge_ids

    def totals(self, nodes: Tensor, with_loops: bool, weights: Tensor | None = None) -> Tensor:
        """How many lead to each node, or their weight."""
        import torch

        src, dst, edge_ids = map(to_tensor, self._edges)
        each: Tensor = (src != dst) | with_loops
        each = each if weights is None else weights[edge_ids].cpu().double() * each
        sums = torch.nn.functional.pad(each.cumsum(0), (1, 0))
        return (
            sums[torch.searchsorted(dst, nodes, right=True)] - sums[torch.searchsorted(dst, nodes)]
        )


class Origin(NamedTuple):
    """The relation, and there the index of each of the batch's sources and destinations."""

    relation: Relation
    src: Tensor
    dst: Tensor
    drawable: Adjacency | None = None  # if not all its edges: those whose weight is not 0
    hidden: HiddenEdges | None = None

    @staticmethod
    def itself(relation: Relation) -> Origin:
        """For a batch that must know nothing of the rest of the graph, such as its future."""
        import torch

        adjacency = relation.adjacency
        return Origin(
            relation.copy(), torch.arange(adjacency.num_src), torch.arange(adjacency.num_dst)
        )

    def degrees(self, nodes: Tensor, with_loops: bool, drawable: bool = False) -> Tensor:
        """In-degrees that count no hidden edge."""
        adjacency = (self.drawable if drawable else None) or self.relation.adjacency
        degrees = adjacency.degrees_of(nodes, with_loops)
        return degrees if self.hidden is None else degrees - self.hidden.totals(nodes, with_loops)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled batch has its nodes' degrees in place of the whole relation. That goes along
        only with columns that could be weights, since a layer would need their sums."""
        weights = {
            name: column
            for name, column in self.relation.data.raw.items()
            if len(column.shape) == 1 and "float" in column.dtype
        }
        if weights and not self.relation.adjacency.is_served:
            edges = self.relation
            relation = Relation(edges.edge_type, edges.adjacency, edges.data.with_columns(weights))
            return Origin, (relation, *self[1:])
        importlib.import_module("edgewise.ops")  # which gives an adjacency its `edges`
        nodes = self.dst.unique()
        ways = itertools.product((False, True), repeat=2)
        return _Degrees, (self.src, self.dst, nodes, {w: self.degrees(nodes, *w) for w in ways})


class _Degrees(NamedTuple):
    """An `Origin` for layers without weights."""

    src: Tensor
    dst: Tensor
    nodes: Tensor  # in rising order
    tables: dict[tuple[bool, ...], Tensor]

    @property
    def relation(self) -> Relation:
        raise ValueError("on a neighbour batch, edge_weight must be a float column of the graph")

    def degrees(self, nodes: Tensor, with_loops: bool, drawable: bool = False) -> Tensor:
        import torch

        return self.tables[with_loops, drawable][torch.searchsorted(self.nodes, nodes)]
