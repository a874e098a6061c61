"""What an actor runs: one shard's store, and answers about its rows. It knows nothing of Ray."""

from __future__ import annotations

import functools
import threading
from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.adjacency import Adjacency
from edgewise.arrays import to_array, to_numpy
from edgewise.distributed import layout
from edgewise.errors import StoreError
from edgewise.graph import Graph
from edgewise.graph import open as open_store

if TYPE_CHECKING:
    from edgewise._core import OrderParts, PickRule

type Call = tuple[str, tuple[Any, ...]]  # a method of Shard, and its arguments
type Arrays = tuple[NDArray[Any], ...]
_ORDERS_KEPT = 4  # for each relation and direction


class Rows(NamedTuple):
    """Names the edges that a shard's nodes have in one relation."""

    name: str
    keys: Hashable = None  # stands for the weights and times that order them, if any do


class Unordered(NamedTuple):
    """In place of all answers: the shard has yet to be given these rows' keys, or has restarted."""

    rows: Rows


class _LacksOrder(Exception):
    pass


class Shard:
    def __init__(self, folder: str, number: int, stamp: str):
        self._path, self._stamp = Path(folder) / layout.shard_file(number), stamp
        self._orders: dict[str, dict[Hashable, OrderParts]] = {}
        self._lock = threading.Lock()

    @functools.cached_property
    def _store(self) -> Graph:
        """Opened by a request, so that a failure is that request's error."""
        return open_stamped(self._path, self._stamp)

    def serve(self, calls: list[Call]) -> list[Arrays] | Unordered:
        try:
            return [getattr(self, method)(*arguments) for method, arguments in calls]
        except _LacksOrder as lack:
            return Unordered(*lack.args)

    def check(self) -> Arrays:
        return (np.array(self._store.num_edges),)

    def take(self, rows: NDArray[Any], column: str) -> Arrays:
        return (as_numpy(_core.gather(self._store.gdata.column(column).values, rows)),)

    def ids_at(self, rows: NDArray[Any], nodes: str, as_text: bool) -> Arrays:
        """Numbers; or the length of each text, and all their bytes."""
        ids = self._store.node_set(nodes).ids.id_of(rows)
        if not as_text:
            return (ids,)
        # A shard whose own ids are all plain numbers holds them as int64.
        offsets, content = map(to_numpy, _core.encode_strings([*map(str, ids.tolist())])[1])
        return np.diff(offsets), content

    def find_ids(self, nodes: str, ids: NDArray[Any]) -> Arrays:
        """The places of those that it has, and their indices in the whole graph."""
        rows = self._store.node_set(nodes).ids.find(ids)
        return np.flatnonzero(rows >= 0), *self.take(rows[rows >= 0], nodes)

    def pick(self, rows: NDArray[Any], edges: Rows, rule: PickRule, *by_node: Any) -> Arrays:
        counts, neighbors, own_ids = _core.pick(self._order(edges), rows, rule, *by_node)
        return to_numpy(counts), to_numpy(neighbors), *self.take(to_numpy(own_ids), edges.name)

    def find(self, rows: NDArray[Any], edges: Rows, neighbors: NDArray[Any]) -> Arrays:
        """How many edges each row has with its neighbour, and their ids."""
        places, own_ids = Adjacency(self._order(edges)[0]).find(neighbors, rows)
        return np.bincount(places, minlength=len(rows)), *self.take(own_ids.copy(), edges.name)

    def degrees(self, rows: NDArray[Any], edges: Rows) -> Arrays:
        offsets = to_numpy(Adjacency(self._order(edges)[0]).offsets)
        return (offsets[rows + 1] - offsets[rows],)

    def list_edges(self, name: str) -> Arrays:
        """What their keys are made from: each edge's id and neighbour."""
        neighbors = to_numpy(self._store.relation(name).adjacency.to_coo())[0]
        return self._store.gdata.column(name).numpy(), neighbors

    def put_order(self, edges: Rows, weights: Any, times: Any) -> Arrays:
        adjacency = self._store.relation(edges.name).adjacency
        order = _core.edge_order(adjacency.handle, weights, times, None)
        with self._lock:
            kept = [*self._orders.get(edges.name, {}).items(), (edges.keys, order)]
            self._orders[edges.name] = dict(kept[-_ORDERS_KEPT:])
        return ()

    def _order(self, edges: Rows) -> OrderParts:
        if edges.keys is None:
            return self._store.relation(edges.name).adjacency.handle, None, None
        if (order := self._orders.get(edges.name, {}).get(edges.keys)) is None:
            raise _LacksOrder(edges)
        return order


def open_stamped(path: Path, stamp: str) -> Graph:
    store = open_store(path)
    if layout.STAMP not in store.gdata or store.gdata[layout.STAMP] != stamp:
        raise StoreError(f"{path} is of another cut than the layout that was opened")
    return store


def as_numpy(values: Any) -> NDArray[Any]:
    """Which Ray sends without pickling its content. NumPy has no bfloat16."""
    array = to_array(values)
    return to_numpy(array.reinterpret("int16", array.shape) if array.dtype == "bfloat16" else array)
