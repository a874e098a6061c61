"""What the C samplers call for edges that lie in shards: ew_remote_edges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise.arrays import to_numpy
from edgewise.distributed.parts import NO_NUMBERS, ShardedAdjacency

if TYPE_CHECKING:
    from edgewise._core import Array, PickRequest

_TRUE_EDGES = -1  # EW_TRUE_EDGES


class RemoteEdges:
    def __init__(
        self,
        node_counts: Sequence[int],
        plain: Sequence[ShardedAdjacency],
        ordered: Sequence[ShardedAdjacency],
        outgoing: bool,
        true_edges: Sequence[ShardedAdjacency] = (),
    ):
        """`plain` and `ordered` are by relation, and of one cluster."""
        self.node_counts = np.array(node_counts, np.int64)
        self._plain, self._ordered, self._true_edges = plain, ordered, true_edges
        self._outgoing, self._cluster = outgoing, plain[0].cluster
        self._orders = {
            rows: make for own in ordered for rows, make in own.orders(outgoing).items()
        }

    def pick(self, requests: list[PickRequest]) -> list[tuple[Array, Array, Array]]:
        """A whole hop."""
        questions = []
        for relation, unordered, (*flags, pairs, hides), nodes, streams, deadlines in requests:
            edges = (self._plain if unordered else self._ordered)[relation]
            rule = *flags, pairs and to_numpy(pairs), hides
            outgoing = self._outgoing and not unordered
            by_node = nodes, streams, deadlines
            questions.append(edges.question("pick", nodes, outgoing, (rule,), by_node))
        picks = []
        for answer in self._cluster.ask(questions, self._orders):
            counts = answer.merged(0, NO_NUMBERS)
            neighbors = answer.merged(1, np.empty(0, np.int32), counts)
            picks.append((counts, neighbors, answer.merged(2, NO_NUMBERS, counts)))
        return picks

    def find(self, relation: int, pairs: Array) -> NDArray[Any]:
        src, dst = to_numpy(pairs)
        first = np.full(len(src), -1)
        for edges in self._true_edges if relation == _TRUE_EDGES else [self._plain[relation]]:
            first = np.maximum(first, edges.first_edges(src, dst))
        return first
