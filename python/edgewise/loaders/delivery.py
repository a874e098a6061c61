"""Takes a loader's batches to a GPU, on a thread and a stream of their own, ahead of their use."""

from __future__ import annotations

import collections
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise import devices
from edgewise.columns import Column, Kind
from edgewise.devices import Move, MovedColumn, Queued
from edgewise.graph import Graph
from edgewise.loaders.base import Device, Epoch, Loader, Position
from edgewise.loaders.batches import Field, FieldKind, GatheredColumn
from edgewise.loaders.resident import ResidentRows, table_on
from edgewise.nn.blocks import hops_of, layer_blocks
from edgewise.ops import cuda
from edgewise.sets.batch import Batch

_BATCHES_AHEAD = 2


class Destination:
    """What a loader keeps about its device from one epoch to the next."""

    def __init__(self, device: Device, columns: list[str]):
        self.device = torch.empty(0, device=device).device  # with its index
        self.is_streamed = self.device.type in devices.STREAMED
        self.wanted = {"n_id", *columns}  # the columns that are sent before they are read
        self.tables: dict[Column, Column] = {}
        self.stream: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Destination, (self.device, list(self.wanted))

    def start_epoch(self, loader: Loader) -> None:
        if not self.is_streamed:
            return
        self.stream = self.stream or torch.get_device_module(self.device).Stream(self.device)
        tables = {}
        for owner, nodes in enumerate(loader.data.node_sets.values()):
            x = nodes.data.raw.get("x")
            if x is not None and (copy := table_on(self.device, x)) is not None:
                tables[x] = copy
                loader._prefetched.discard(Field(FieldKind.NODE_COLUMN, owner, "x"))
        self.tables = tables


class _Sending(Move):
    """Of one batch. Columns that no earlier batch has had read wait until they are."""

    def __init__(self, to: Destination, lock: threading.RLock):
        super().__init__(to.device)
        self._wanted, self._tables, self._lock = to.wanted, to.tables, lock
        self.tensors: list[Tensor] = []
        self._done: dict[Column, Column] = {}

    def tensor(self, tensor: Tensor) -> Tensor:
        self.tensors.append(devices.sent(tensor, self.device))
        return self.tensors[-1]

    def column(self, name: str, column: Column) -> Column:
        if column not in self._done:
            self._done[column] = self._moved(name, column)
        return self._done[column]

    def _moved(self, name: str, column: Column) -> Column:
        if column.kind == Kind.TEXT:
            return column
        if isinstance(column, GatheredColumn):
            if column.unread and column.table in self._tables:
                return ResidentRows(self._tables[column.table], self.column("n_id", column.rows))
            is_fixed = column.table.in_host_memory or column.table.is_served
        else:
            is_fixed = column.in_host_memory
        if is_fixed and name in self._wanted:
            return Column(self.tensor(column.read()), column.kind, column.strings)
        wanted, lock, device = self._wanted, self._lock, self.device

        def read() -> Tensor:
            wanted.add(name)
            with lock:  # a first read changes what the epoch prepares
                return devices.sent(column.read(), device)

        return MovedColumn(read, column.shape, column)


class _Sent(NamedTuple):
    batch: Graph
    queued: Queued | None
    following: int  # the position after it


class _Sender:
    def __init__(self, loader: Loader, to: Destination, position: Position):
        plain = object.__new__(type(loader))
        vars(plain).update(vars(loader), transform=None)
        self._position = Position(position.epoch, position.batch)
        self.batches: Iterator[Graph] = plain._start_pass(self._position)
        self._to, self._lock = to, threading.RLock()
        self._unsent: Graph | None = None  # so that running out of memory loses no batch

    def send_next(self) -> _Sent | None:
        with self._lock:
            if self._unsent is None:
                self._unsent = next(self.batches, None)
            if self._unsent is None:
                return None
            sent = _Sent(*self._send(self._unsent), self._position.batch)
            self._unsent = None
            return sent

    def _send(self, batch: Graph) -> tuple[Graph, Queued | None]:
        device, sending = self._to.device, _Sending(self._to, self._lock)
        if isinstance(batch, Batch):  # all its columns are made, and a compiled model can send none
            self._to.wanted.update(*(columns.raw for columns in batch._all_columns()))
        if not self._to.is_streamed:
            return batch.moved(sending), None
        with torch.get_device_module(device).stream(self._to.stream):
            moved = batch.moved(sending)
            if cuda.serves(device):
                _send_edges(moved, device)
            return moved, Queued(device, sending.tensors)


def _send_edges(batch: Graph, device: torch.device) -> None:
    """Those that each layer reads. A first layer's input seldom needs a gradient."""
    hops = hops_of(batch)
    layers = len(next(iter(hops.edges.values()), ())) if hops else 1
    for layer, blocks in enumerate(layer_blocks(batch, layers)):
        for edge_type, block in blocks.items():
            whole = batch.relations[edge_type].adjacency
            cuda.send_ahead(whole, block.edges, device, backward=layer > 0 or not hops)


class Delivery:
    """One pass. Its thread ends when it is exhausted or dropped."""

    _thread: ThreadPoolExecutor | None = None

    def __init__(self, loader: Loader, to: Destination, position: Position):
        to.start_epoch(loader)
        self._loader, self._position, self._device = loader, position, to.device
        self._sender = _Sender(loader, to, position)
        self._ahead: collections.deque[Future[_Sent | None]] = collections.deque()
        # A dataset's own code stays on this thread, where its random numbers have an order.
        if to.is_streamed and isinstance(self._sender.batches, Epoch):
            # A new thread starts on the first GPU, and would make a context there.
            choose = torch.get_device_module(to.device).set_device
            self._thread = ThreadPoolExecutor(1, "edgewise-device", choose, (to.device,))

    def __iter__(self) -> Delivery:
        return self

    def __len__(self) -> int:
        return self._loader._ranks.steps(self._loader._length(self._position.epoch))

    def _next_sent(self) -> _Sent | None:
        if self._thread is None:
            return self._sender.send_next()
        while len(self._ahead) <= _BATCHES_AHEAD:
            self._ahead.append(self._thread.submit(self._sender.send_next))
        self._ahead[0].exception()  # waits, so that Ctrl-C leaves it in the queue
        return self._ahead.popleft().result()

    def __next__(self) -> Any:
        if (sent := self._next_sent()) is None:
            self._stop()
            raise StopIteration
        if sent.queued:
            sent.queued.on(devices.current_stream(self._device))
        self._position.batch, transform = sent.following, self._loader.transform
        return sent.batch if transform is None else transform(sent.batch)

    def _stop(self) -> None:
        if self._thread:
            self._thread.shutdown(wait=False, cancel_futures=True)
            self._thread = None

    __del__ = _stop
