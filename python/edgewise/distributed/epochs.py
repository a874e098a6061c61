"""An epoch on shards. Its threads are Python's, since they wait on Ray."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, cast

from edgewise import _core
from edgewise.arrays import to_array, to_numpy
from edgewise.columns import Kind
from edgewise.distributed.cluster import bytes_in
from edgewise.distributed.lockstep import Lockstep
from edgewise.distributed.parts import ShardedRows
from edgewise.graph import Graph
from edgewise.loaders.base import Epoch, Loader, Position
from edgewise.loaders.batches import BatchBuilder, Field, FieldKind

if TYPE_CHECKING:
    from edgewise._core import Array, GraphParts, Handle

# Batches go in groups, which share their requests: small ones many at once, and large ones alone.
_LEAST_GROUPS, _FIRST_SIZE, _LARGEST_SIZE, _GROUP_BYTES = 3, 2, 8, 256 << 20


class ShardedEpoch(Epoch):
    def _start_threads(self) -> Handle:
        graph = cast(BatchBuilder, self._builder).graph
        return _InFlight(self._loader, self._position, graph, self._requested)

    def _add_field(self, field: Field) -> None:
        """The threads see it among those requested."""

    def _next_parts(self, handle: Handle) -> GraphParts:
        parts: GraphParts = handle.next()
        return parts


class _InFlight:
    def __init__(self, loader: Loader, position: Position, graph: Graph, fields: set[Field]):
        self._groups, self._size = (
            max(_LEAST_GROUPS, min(loader._threads(), _LARGEST_SIZE)),
            _FIRST_SIZE,
        )
        # A thread for each batch in flight, or a group would wait for a member that cannot start.
        self._threads = ThreadPoolExecutor(self._groups * _LARGEST_SIZE + 1, "edgewise-shards")
        self._futures: collections.deque[Future[GraphParts]] = collections.deque()
        left = loader._length(position.epoch) - position.batch
        numbers = itertools.count(position.batch + loader.rank, loader.world_size)
        self._numbers = itertools.islice(numbers, loader._ranks.steps(left))
        order = _core.epoch_order(len(loader._seeds), loader.shuffle, loader.seed, position.epoch)
        kept = to_numpy(order)[: loader._length(position.epoch) * loader.batch_size]
        draw = loader._sampler, loader._seeds, loader.seed, position.epoch
        self._make = functools.partial(_make, *draw, kept, loader.batch_size, graph, fields)
        self._graph, self._fields, self._is_first = graph, fields, True
        self._top_up()

    def _top_up(self) -> None:
        while len(self._futures) <= (self._groups - 1) * self._size and (
            numbers := list(itertools.islice(self._numbers, self._size))
        ):
            group = Lockstep(len(numbers))
            try:
                for number in numbers:
                    self._futures.append(self._threads.submit(group.run, self._make, number))
            except BaseException:  # such as Ctrl-C
                group.disband()
                raise

    def next(self) -> GraphParts:
        parts = self._futures.popleft().result()
        # The batches to come bring the columns that have been read since this one was drawn.
        lacking = _lacking(parts, self._graph, self._fields.copy())
        size = bytes_in(parts) + sum(rows.row_bytes * at.shape[0] for rows, at, *_ in lacking)
        most = _LARGEST_SIZE if self._fields or not self._is_first else _FIRST_SIZE
        self._size, self._is_first = min(max(_GROUP_BYTES // max(size, 1), 1), most), False
        self._top_up()
        return parts

    def __del__(self) -> None:
        self._threads.shutdown(wait=False)


def _make(
    sampler: Handle,
    seeds: Any,
    seed: int,
    epoch: int,
    order: Any,
    size: int,
    graph: Graph,
    fields: set[Field],
    number: int,
) -> GraphParts:
    chosen = to_array(order[number * size : (number + 1) * size].copy())
    parts = _core.sample(sampler, _core.gather(seeds, chosen), seed, epoch, number)
    parts[2].append(("input_id", Kind.NUMBERS, chosen, None))
    _add_fields(parts, graph, fields.copy())
    return parts


def _lacking(
    parts: GraphParts, graph: Graph, fields: set[Field]
) -> Iterator[tuple[ShardedRows, Array, list[Any], str]]:
    """For each of those columns that has yet to come from the shards: what serves it, the batch's
    rows, the columns that it will join, and its name."""
    for kind, owner, name in fields:
        if kind in (FieldKind.NODE_COLUMN, FieldKind.EDGE_COLUMN):
            of_edges = kind == FieldKind.EDGE_COLUMN
            whole: list[Any] = [*(graph.relations if of_edges else graph.node_sets).values()]
            column, own = whole[owner].data.raw.get(name), parts[1 if of_edges else 0][owner]
            columns, origin = own[-2:]
            rows = getattr(column, "serve", None) if column and column.is_served else None
            if isinstance(rows, ShardedRows) and all(had[0] != name for had in columns):
                yield rows, origin[0], columns, name  # type: ignore[index]


def _add_fields(parts: GraphParts, graph: Graph, fields: set[Field]) -> None:
    """All columns that lie in shards come in one request to each."""
    for kind, owner, name in fields:
        if kind == FieldKind.EDGE_INDEX:
            edge_index = _core.adjacency_to_coo(parts[1][owner][4])
            parts[2].append((f"{name}{owner}", Kind.NUMBERS, edge_index, None))
    wanted = list(_lacking(parts, graph, fields))
    for cluster in {rows.cluster for rows, *_ in wanted}:
        own_wanted = [item for item in wanted if item[0].cluster is cluster]
        answers = cluster.ask([rows.question(indices) for rows, indices, *_ in own_wanted])
        for (rows, _, columns, name), answer in zip(own_wanted, answers, strict=True):
            columns.append((name, Kind.NUMBERS, rows.values(answer), None))
