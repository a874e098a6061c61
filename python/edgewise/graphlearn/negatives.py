"""Negative nodes, drawn with replacement."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise.arrays import to_numpy
from edgewise.graphlearn.config import positive, settings
from edgewise.graphlearn.remaking import Sampler
from edgewise.graphlearn.tables import FIRST, RAGGED, EdgeTable, NodeTable
from edgewise.graphlearn.values import Nodes
from edgewise.ids import as_ids

if TYPE_CHECKING:
    from edgewise.graphlearn.graph import Graph

_ROUNDS = 16  # of rejection, after which the few that are left are drawn from what is allowed


class NegativeSampler(Sampler):
    """Draws rows of a node table in proportion to their weights."""

    def __init__(self, graph: Graph, table: NodeTable, weights: NDArray[Any], count: int):
        for row in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
            raise ValueError(
                f"{table.name!r} {table.ids.id_of(row).item()!r} has the weight {weights[row]}"
            )
        self._graph, self._table, self._count = graph, table, positive(count, "expand_factor")
        self._weights = weights.astype(float)
        self._sums = self._weights.cumsum()

    def get(self, ids: Any) -> Nodes:
        """Nodes of shape (len(ids), expand_factor)."""
        seeds = as_ids(ids).ravel()
        rows = self._draw(self._sums, len(seeds) * self._count, "there is none of any weight")
        self._replace_rejected(seeds, rows)
        found = self._table.ids_at(rows).reshape(len(seeds), self._count)
        return Nodes(self._graph, self._table, found, rows)

    def _replace_rejected(self, seeds: NDArray[Any], rows: NDArray[Any]) -> None:
        pass

    def _draw(self, sums: NDArray[Any], count: int, cause: str = "") -> NDArray[Any]:
        total = sums[-1] if len(sums) else 0
        if count and not total:
            raise ValueError(f"there is no negative {self._table.name!r} to draw: {cause}")
        return np.searchsorted(sums, settings.random.random(count) * total, side="right")

    def _draw_without(self, banned: NDArray[Any], count: int, cause: str) -> NDArray[Any]:
        weights = self._weights.copy()
        weights[banned] = 0
        return self._draw(weights.cumsum(), count, cause)


class OutsideBatchSampler(NegativeSampler):
    """Gives none of the ids that it is given."""

    def _replace_rejected(self, seeds: NDArray[Any], rows: NDArray[Any]) -> None:
        banned, left = self._table.rows_of(seeds), np.arange(len(rows))
        banned = banned[(banned >= 0) & (banned < len(self._weights))]
        for _ in range(_ROUNDS):
            left = left[np.isin(rows[left], banned)]
            if not len(left):
                return
            rows[left] = self._draw(self._sums, len(left))
        rows[left] = self._draw_without(banned, len(left), "the batch has them all")


class NonNeighborSampler(NegativeSampler):
    """Gives no seed one of its own neighbours."""

    def __init__(self, graph: Graph, edges: EdgeTable, count: int):
        super().__init__(graph, edges.dst, to_numpy(edges.in_degrees), count)
        self._edges = edges

    def _replace_rejected(self, seeds: NDArray[Any], rows: NDArray[Any]) -> None:
        edges, left = self._edges, np.arange(len(rows))
        sources = edges.src.rows_of(seeds).repeat(self._count)
        for _ in range(_ROUNDS):
            left = left[edges.first_edges(sources[left], rows[left]) >= 0]
            if not len(left):
                return
            rows[left] = self._draw(self._sums, len(left))
        for source in np.unique(sources[left]):
            own = left[sources[left] == source]
            _, banned, _ = edges.order("as loaded")(np.array([source]), FIRST, RAGGED, -1, 0)
            cause = f"{edges.src.ids.id_of(source).item()!r} has an edge to every one"
            rows[own] = self._draw_without(banned, len(own), cause)
