"""Trees of neighbours along a meta-path of outgoing edges."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise.graphlearn.config import settings
from edgewise.graphlearn.remaking import Sampler
from edgewise.graphlearn.tables import (
    FIRST,
    RAGGED,
    WITH_REPLACEMENT,
    WITHOUT_REPLACEMENT,
    EdgeTable,
)
from edgewise.graphlearn.values import Edges, Layer, Layers, Nodes, SparseEdges, SparseNodes
from edgewise.ids import as_ids

if TYPE_CHECKING:
    from edgewise.graphlearn.graph import Graph

_STRATEGIES = {
    "random": (WITH_REPLACEMENT, "as loaded"),
    "random_without_replacement": (WITHOUT_REPLACEMENT, "as loaded"),
    "topk": (FIRST, "as stored"),
    "edge_weight": (WITH_REPLACEMENT, "by weight"),
    "in_degree": (WITH_REPLACEMENT, "by degree"),
    "full": (FIRST, "as stored"),
}


class NeighborSampler(Sampler):
    def __init__(
        self, graph: Graph, path: list[EdgeTable], expand_factor: int | Sequence[int], strategy: str
    ):
        if strategy not in _STRATEGIES:
            raise ValueError(f"the strategy must be one of {list(_STRATEGIES)}, not {strategy!r}")
        for before, after in itertools.pairwise(path):
            if before.dst is not after.src:
                raise ValueError(
                    f"{before} ends at {before.dst.name!r}, "
                    f"but {after} starts at {after.src.name!r}"
                )
        self._graph, self._path, self._is_full = graph, path, strategy == "full"
        self._counts = [operator.index(count) for count in np.atleast_1d(expand_factor)]
        self._choice, by = _STRATEGIES[strategy]
        self._orders = [table.order(by) for table in path]

    def get(self, ids: Any) -> Layers:
        """With B ids, the hops have the shapes (B, k1), (B * k1, k2) and so on, or are sparse."""
        if len(self._counts) != len(self._path) or not self._path:
            raise ValueError(
                f"there are {len(self._counts)} expand factors for {len(self._path)} edge types"
            )
        parents, layers = Nodes(self._graph, self._path[0].src, as_ids(ids).flatten()), []
        for hop in range(len(self._path)):
            layers.append(self._expand(hop, parents))
            parents = layers[-1].nodes
        return Layers(layers)

    def _expand(self, hop: int, parents: Nodes) -> Layer:
        graph, table, order, count = (
            self._graph,
            self._path[hop],
            self._orders[hop],
            self._counts[hop],
        )
        is_full, key = self._is_full, int(settings.random.integers(2**63))
        padding, most = (
            (RAGGED, count if count > 0 else -1) if is_full else (settings.padding, count)
        )
        counts, rows, edge_ids = order(parents._rows, self._choice, padding, most, key)
        shape = rows.shape if is_full else (len(counts), count)
        ids = table.dst.ids_at(rows).reshape(shape)
        # As in Graph-Learn, padding that is a real node's id is that node.
        if not is_full and counts.min(initial=count) < count:
            rows[rows < 0] = table.dst.rows_of(as_ids([settings.neighbor_id]))[0]

        def edges() -> Edges:
            repeats = counts if is_full else count
            sources = (SparseNodes if is_full else Nodes)(
                graph,
                table.src,
                parents.ids.repeat(repeats).reshape(shape),
                parents._rows.repeat(repeats),
            )
            if isinstance(sources, SparseNodes):
                sources.with_offsets(counts)
            made = (SparseEdges if is_full else Edges)(
                graph, table, table.name, (sources, nodes), edge_ids
            )
            return made.with_offsets(counts) if isinstance(made, SparseEdges) else made

        nodes = (
            SparseNodes(graph, table.dst, ids, rows).with_offsets(counts)
            if is_full
            else Nodes(graph, table.dst, ids, rows)
        )
        return Layer(nodes, edges)
