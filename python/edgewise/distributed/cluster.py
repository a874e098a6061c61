"""Questions about rows, sent to the shards that hold them and answered in the order asked."""

from __future__ import annotations

import collections
import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_numpy
from edgewise.distributed import layout
from edgewise.distributed.layout import Layout
from edgewise.distributed.lockstep import ask_together
from edgewise.distributed.shard import Arrays, Call, Rows, Unordered, open_stamped
from edgewise.errors import ShardError, StoreError

if TYPE_CHECKING:
    from edgewise._core import Array, Spread
    from edgewise.distributed.actors import Actors

# From some edges' ids and neighbours to their weights and their times, either of which may be None.
type MakeKeys = Callable[[NDArray[Any], NDArray[Any]], tuple[Any, Any]]
_MOST_ATTEMPTS = 64  # each gives a shard one order


class Question(NamedTuple):
    """A call of `Shard.method(its rows, *common, *its part of by_row)`."""

    method: str
    part: str  # whose rows they are
    rows: Any
    common: tuple[Any, ...] = ()
    by_row: tuple[Any, ...] = ()


class Answer(NamedTuple):
    places: Array
    replies: list[Arrays]

    def merged(self, item: int, none: NDArray[Any], counts: Any = None) -> Array:
        """`none` is that item for no rows. With `counts`, it has so many rows for each."""
        return _core.merge_rows(
            [none, *(reply[item] for reply in self.replies)], self.places, counts
        )


class _Route(NamedTuple):
    places: Array
    shards: dict[int, tuple[slice, NDArray[Any]]]  # for each that has any: its places and rows

    @staticmethod
    def of(spread: Spread, rows: Array) -> _Route:
        ends, places, own_rows = _core.route_rows(spread, rows)
        spans = itertools.starmap(slice, itertools.pairwise(to_numpy(ends).tolist()))
        found = ((shard, span) for shard, span in enumerate(spans) if span.start < span.stop)
        return _Route(places, {shard: (span, to_numpy(own_rows)[span]) for shard, span in found})


class Cluster:
    """Any thread may use it. It maps 4 bytes for each node, which say where that node lies."""

    def __init__(self, folder: Path, about: Layout, actors: Actors):
        self.folder, self.layout, self.actors = folder, about, actors
        self._traffic: collections.Counter[str] = collections.Counter()
        self._counting, self._ordering = threading.Lock(), threading.Lock()
        self._orders_put: collections.Counter[tuple[int, Rows]] = collections.Counter()
        self._spreads: dict[str, Spread] = {}
        store = open_stamped(folder / layout.ADDRESSES, about.stamp)
        addresses, self.probes = store.node_sets.values(), store.gdata.raw
        self._node_types = store.node_types
        if [nodes.num_nodes for nodes in addresses] != list(map(sum, about.node_counts)):
            raise StoreError(f"{folder / layout.LAYOUT} does not have the counts of its shards")
        for number, (nodes, counts) in enumerate(zip(addresses, about.node_counts, strict=True)):
            spread = nodes.data.column(layout.ADDRESS).values, np.cumsum([0, *counts])
            self._spreads[layout.nodes_name(number)] = spread
        for number, counts in enumerate(about.edge_counts):
            bounds = np.array(layout.id_bounds(sum(counts), about.num_shards))
            self._spreads[layout.edges_name(number)] = None, bounds

    def __reduce__(self) -> tuple[Any, ...]:
        return Cluster, (self.folder, self.layout, self.actors)

    def ask(
        self, questions: Sequence[Question], orders: Mapping[Rows, MakeKeys] | None = None
    ) -> list[Answer]:
        """In one request to each shard that holds any of the rows."""
        return ask_together(self._ask, list(questions), dict(orders or {}))

    def _ask(self, questions: list[Question], orders: dict[Rows, MakeKeys]) -> list[Answer]:
        calls: dict[int, list[Call]] = collections.defaultdict(list)
        routes: dict[tuple[str, int], _Route] = {}  # columns of the same rows share one
        sent = []
        for method, part, rows, common, by_row in questions:
            if (part, id(rows)) not in routes:
                routes[part, id(rows)] = _Route.of(self._spreads[part], rows)
            places, shards = routes[part, id(rows)]
            columns = [own and to_numpy(_core.gather(own, places)) for own in by_row]
            sent.append((places, [(shard, len(calls[shard])) for shard in shards]))
            for shard, (span, own_rows) in shards.items():
                own = (column if column is None else column[span] for column in columns)
                calls[shard].append((method, (own_rows, *common, *own)))
        replies = self._exchange(calls, orders)
        return [Answer(places, [replies[s][n] for s, n in asked]) for places, asked in sent]

    def count_nodes(self, node_type: str, first: int) -> list[int]:
        """How many of the first so many nodes each shard has."""
        addresses, bounds = self._spreads[layout.nodes_name(self._node_types.index(node_type))]
        counts: list[int] = np.histogram(to_numpy(addresses)[:first], bounds - 0.5)[0].tolist()
        return counts

    def ask_all(self, method: str, *arguments: Any) -> list[Arrays]:
        calls = dict.fromkeys(range(self.layout.num_shards), [(method, arguments)])  # noqa: RUF024
        return [reply for [reply] in self._send(calls).values()]

    def _exchange(
        self, calls: dict[int, list[Call]], orders: Mapping[Rows, MakeKeys]
    ) -> dict[int, list[Arrays]]:
        replies: dict[int, Any] = {}
        for _ in range(len(orders) + _MOST_ATTEMPTS):
            before = self._orders_put.copy()
            replies |= self._send(calls)
            calls = {s: own for s, own in calls.items() if isinstance(replies[s], Unordered)}
            if not calls:
                return replies
            with self._ordering:
                for shard in calls:
                    key = shard, replies[shard].rows
                    if self._orders_put[key] == before[key]:  # or another thread has seen to it
                        self.put_order(*key, orders[key[1]])
        raise ShardError(f"shard {min(calls)} of {self.folder} keeps losing the order of its edges")

    def put_order(self, shard: int, rows: Rows, make_keys: MakeKeys) -> None:
        """The keys lie by edge id or with the neighbours, so they pass through here."""
        [edges] = self._send({shard: [("list_edges", (rows.name,))]})[shard]
        weights, times = make_keys(*edges)
        if weights is not None:
            _check_weights(weights, edges[0])
        self._send({shard: [("put_order", (rows, weights, times))]})
        self._orders_put[shard, rows] += 1

    def _send(self, calls: Mapping[int, list[Call]]) -> dict[int, Any]:
        replies = self.actors.send(calls) if calls else {}
        sizes = {"sent": bytes_in(calls.values()), "received": bytes_in(replies.values())}
        with self._counting:
            self._traffic.update(sizes, requests=len(calls))
        return replies

    def traffic(self) -> dict[str, int]:
        return {name: self._traffic[name] for name in ("requests", "sent", "received")}


def _check_weights(weights: NDArray[Any], edge_ids: NDArray[Any]) -> None:
    """Here, since a shard would name the edge by an id of its own."""
    if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights < 0))):
        raise ValueError(
            f"edge {edge_ids[bad[0]]} has the weight {weights[bad[0]]:g}, but weights must be "
            "finite and not negative"
        )


def bytes_in(items: Any) -> int:
    return sum(
        bytes_in(item) if isinstance(item, list | tuple) else getattr(item, "nbytes", 0)
        for item in items
    )
