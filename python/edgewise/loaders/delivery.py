"""Takes a loader's batches to a GPU, on threads and a stream of their own, ahead of their use."""

from __future__ import annotations

import collections
import contextlib
import math
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise import _core, devices
from edgewise.adjacency import Adjacency
from edgewise.columns import Column, Kind
from edgewise.devices import Move, MovedColumn, Queued
from edgewise.graph import Graph
from edgewise.lazy import LazyColumn
from edgewise.loaders.base import Device, Epoch, Loader, Position
from edgewise.loaders.batches import Field, FieldKind, GatheredColumn
from edgewise.loaders.resident import ResidentRows, table_on
from edgewise.nn.blocks import hops_of, layer_blocks
from edgewise.ops import cuda
from edgewise.ops.edges import Edges
from edgewise.sets.batch import Batch

_RESIDENT = "x", "y"
_SAMPLERS_FOR_A_SENDER, _MOST_SENDERS = 4, 4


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
            for name in _RESIDENT:
                table = nodes.data.raw.get(name)
                if table is not None and (copy := table_on(self.device, table)) is not None:
                    tables[table] = copy
                    loader._prefetched.discard(Field(FieldKind.NODE_COLUMN, owner, name))
        self.tables = tables


class _Sending(Move):
    """Of one batch. Columns that no earlier batch has had read wait until they are."""

    def __init__(self, to: Destination, lock: threading.RLock):
        super().__init__(to.device)
        self._wanted, self._tables, self._lock = to.wanted, to.tables, lock
        self.tensors: list[Tensor] = []
        self._done: dict[Column, Column] = {}

    def tensor(self, tensor: Tensor) -> Tensor:
        self.tensors.append(devices.sent(tensor, self.device, alone=True))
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
            with self._lock if isinstance(column, LazyColumn) else contextlib.nullcontext():
                values = column.read()
            return Column(self.tensor(values), column.kind, column.strings)
        wanted, lock, device = self._wanted, self._lock, self.device

        def read() -> Tensor:
            wanted.add(name)
            with lock:  # a first read changes what the epoch prepares
                return devices.sent(column.read(), device)

        return MovedColumn(read, column.shape, column)


class _Turn(NamedTuple):
    batch: Graph  # on the host, so that running out of memory does not lose it
    following: int  # the position after it
    sent: Future[tuple[Graph, Queued | None]] | None


def _send(batch: Graph, to: Destination, lock: threading.RLock) -> tuple[Graph, Queued | None]:
    sending = _Sending(to, lock)
    if isinstance(batch, Batch):  # all its columns are made, and a compiled model can send none
        to.wanted.update(*(columns.raw for columns in batch._all_columns()))
    if not to.is_streamed:
        return batch.moved(sending), None
    with torch.get_device_module(to.device).stream(to.stream):
        moved = batch.moved(sending)
        if cuda.serves(to.device):
            cuda.send_ahead(_blocks_of(moved), to.device)
        return moved, Queued(to.device, sending.tensors)


def _blocks_of(batch: Graph) -> list[tuple[Adjacency, Edges]]:
    """Those that each layer reads. A first layer's input seldom needs a gradient."""
    hops = hops_of(batch)
    layers = len(next(iter(hops.edges.values()), ())) if hops else 1
    return [
        (batch.relations[edge_type].adjacency, edges)
        for layer, blocks in enumerate(layer_blocks(batch, layers))
        for edge_type, block in blocks.items()
        for edges in (block.edges, block.edges.flip())[: 1 + (layer > 0 or not hops)]
    ]


def _start_sender(device: torch.device) -> None:
    # A new thread starts on the first GPU, and would make a context there.
    torch.get_device_module(device).set_device(device)
    _core.work_alone()


class Delivery:
    """One pass. Its threads end when it is exhausted or dropped."""

    _threads: ThreadPoolExecutor | None = None

    def __init__(self, loader: Loader, to: Destination, position: Position):
        to.start_epoch(loader)
        self._loader, self._position, self._to = loader, position, to
        plain = object.__new__(type(loader))
        vars(plain).update(vars(loader), transform=None)
        self._taken = Position(position.epoch, position.batch)
        self._batches: Iterator[Graph] = plain._start_pass(self._taken)
        self._lock = threading.RLock()
        self._turns: collections.deque[_Turn] = collections.deque()
        self._depth = 1
        self._failure: Exception | None = None  # which is raised in its turn
        # A dataset's own code does not run ahead, so that its random numbers keep their order.
        if to.is_streamed and isinstance(self._batches, Epoch):
            count = min(math.ceil(_core.get_num_threads() / _SAMPLERS_FOR_A_SENDER), _MOST_SENDERS)
            self._threads = ThreadPoolExecutor(
                count, "edgewise-device", _start_sender, (to.device,)
            )
            self._depth = count + 2

    def __iter__(self) -> Delivery:
        return self

    def __len__(self) -> int:
        return self._loader._ranks.steps(self._loader._length(self._position.epoch))

    def _take_ahead(self) -> None:
        while len(self._turns) < self._depth and self._failure is None:
            try:
                with self._lock:
                    batch = next(self._batches, None)
            except Exception as error:
                self._failure = error
                return
            if batch is None:
                return
            threads = self._threads
            sent = threads.submit(_send, batch, self._to, self._lock) if threads else None
            self._turns.append(_Turn(batch, self._taken.batch, sent))

    def __next__(self) -> Any:
        self._take_ahead()
        if not self._turns:
            failure, self._failure = self._failure, None
            if failure is None:
                self._stop()
            raise failure or StopIteration
        batch, following, sent = self._turns[0]
        if sent and sent.exception():  # which waits
            self._turns[0] = _Turn(batch, following, None)
        batch, queued = sent.result() if sent else _send(batch, self._to, self._lock)
        self._turns.popleft()
        if queued:
            queued.on(devices.current_stream(self._to.device))
        self._position.batch, transform = following, self._loader.transform
        return batch if transform is None else transform(batch)

    def _stop(self) -> None:
        if self._threads:
            self._threads.shutdown(wait=False, cancel_futures=True)
            self._threads = None

    __del__ = _stop
