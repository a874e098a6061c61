"""What every loader shares: epochs that C threads prepare, and that can be repeated and resumed."""

from __future__ import annotations

import operator
import os
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_array
from edgewise.errors import NotFoundError
from edgewise.graph import Graph
from edgewise.loaders.ahead import Lookahead
from edgewise.loaders.batches import BatchBuilder, Builder, Field
from edgewise.loaders.ranks import Ranks

if TYPE_CHECKING:
    import torch

    from edgewise._core import Array, GraphParts, Handle
    from edgewise.loaders.delivery import Destination

type Device = torch.device | str | int | None

_WORKER_OPTIONS = (
    "num_workers",
    "persistent_workers",
    "prefetch_factor",
    "worker_init_fn",
    "multiprocessing_context",
)


class Loader:
    """Cuts the rows of `seeds` into batches, and draws each with a C sampler."""

    def __new__(cls, *args: Any, **options: Any) -> Self:
        is_ours = cls.__module__.startswith("edgewise.")  # a user's subclass may take them
        if is_ours and (given := [name for name in _WORKER_OPTIONS if name in options]):
            raise TypeError(
                f"{cls.__name__} takes no {given[0]}: threads prepare its batches, as many as "
                "edgewise.set_num_threads says. Leave it out, or use the loaders of edgewise.pyg"
            )
        return super().__new__(cls)

    def __init__(
        self,
        data: Graph,
        seeds: NDArray[np.int64],
        batch_size: int,
        shuffle: bool,
        drop_last: bool,
        seed: int | None,
        columns: Iterable[str] | None,
        transform: Callable[[Graph], Any] | None,
        distributed: bool,
        device: Device,
    ):
        self.data = data
        self.distributed, self._ranks = bool(distributed), Ranks.find(distributed)
        self.rank, self.world_size = self._ranks
        self.batch_size = operator.index(batch_size)
        self.shuffle, self.drop_last = shuffle, drop_last
        self.seed = seed_or_drawn(seed, self._ranks)
        self.transform = transform
        self._seeds = np.ascontiguousarray(seeds)
        self._sampler: Handle = None
        self._learns = columns is None
        names = [columns] if isinstance(columns, str) else list(columns or ())
        self._prefetched = _named_fields(data, names)
        self._destination = _destination(device, names)
        self._position = Position(epoch=0, batch=0)
        self._resuming = True
        if self.batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")

    def _make_sampler(self) -> Handle:
        raise NotImplementedError

    def _finish(self, batch: Graph, extras: dict[str, Array]) -> None:
        """Adds to a batch what its kind has, from "input_id" and the sampler's graph columns."""

    def _settings(self) -> dict[str, Any]:
        """The sampler's arguments that must agree for a position to mean the same batches."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_sampler": None}

    def _make_builder(self, on_read: Callable[[Field], None]) -> Builder:
        # A copy, so that the epoch's batches agree even if a column is replaced meanwhile.
        return BatchBuilder(self.data.copy(), on_read)

    def _threads(self) -> int:
        return _core.get_num_threads()

    def _cuts(self, epoch: int) -> Array | None:
        """Where that epoch's batches start and end, if they do not all have `batch_size` seeds."""
        return None

    def _length(self, epoch: int) -> int:
        if (cuts := self._cuts(epoch)) is not None:
            return max(cuts.shape[0] - 1 - bool(self.drop_last), 0)
        full, rest = divmod(len(self._seeds), self.batch_size)
        return full + (rest > 0 and not self.drop_last)

    def _global_batch_size(self, position: Position) -> int:
        """The seeds that all ranks together have at this step."""
        first = position.batch
        end = min(first + self.world_size, self._length(position.epoch))
        if (cuts := self._cuts(position.epoch)) is not None:
            return memoryview(cuts)[end] - memoryview(cuts)[first]
        return min(end * self.batch_size, len(self._seeds)) - first * self.batch_size

    def _advance(self, position: Position, batch: Graph) -> None:
        """Moves past the step that this batch is of."""
        if self.distributed:
            self._attach(batch, global_batch_size=self._global_batch_size(position))
        position.batch = min(position.batch + self.world_size, self._length(position.epoch))

    def _attach(self, batch: Graph, **values: Any) -> None:
        for part in (*batch.node_sets.values(), *batch.relations.values()):
            part.attach(**values)

    def _upcoming(self) -> Position:
        epoch, batch = self._position.epoch, self._position.batch
        has_ended = batch == self._length(epoch) and not self._resuming
        return Position(epoch + 1, 0) if has_ended else self._position

    def __len__(self) -> int:
        return self._ranks.steps(self._length(self._upcoming().epoch))

    def __iter__(self) -> Iterator[Any]:
        """Starts the next epoch, or continues the one that `load_state_dict` described."""
        if not self._resuming:
            self._position = Position(self._position.epoch + 1, 0)
        self._resuming = False
        if self.distributed:
            self._ranks.check_agreement(self._facts(self._position))
        if self._destination is None:
            return self._start_pass(self._position)
        from edgewise.loaders.delivery import Delivery

        return Delivery(self, self._destination, self._position)

    def _facts(self, position: Position) -> dict[str, Any]:
        """What all ranks must agree on, lest their batches overlap."""
        cuts = self._cuts(position.epoch)
        return {
            "kind": type(self).__name__,
            "seed": self.seed,
            **vars(position),
            **self._identity(),
            "num_nodes": self.data.num_nodes,
            "num_edges": self.data.num_edges,
            "checksum of the graphs' sizes": None if cuts is None else zlib.crc32(memoryview(cuts)),
        }

    def _start_pass(self, position: Position) -> Iterator[Any]:
        if not is_sharded(self.data):
            return Epoch(self, position)
        from edgewise.distributed.epochs import ShardedEpoch

        return ShardedEpoch(self, position)

    def draw(self, positions: NDArray[np.int64], seed: int, epoch: int, number: int) -> Graph:
        """The batch of the seeds at these positions, on this thread and without `transform`."""
        self._sampler = self._sampler or self._make_sampler()
        chosen = to_array(np.array(positions, np.int64))
        seeds = _core.gather(self._seeds, chosen)
        parts = _core.sample(self._sampler, seeds, seed, epoch, number)
        batch, extras = self._make_builder(_ignore).build(parts)
        self._finish(batch, {"input_id": chosen, **extras})
        return batch

    def _twin(self, seeds: NDArray[np.int64]) -> Self:
        """A loader of other seeds that shares this one's sampler."""
        self._sampler = self._sampler or self._make_sampler()
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _seeds=np.ascontiguousarray(seeds), _position=Position(0, 0))
        return twin

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass the epoch of that number. Otherwise they count up from 0."""
        self._position = Position(operator.index(epoch), 0)
        self._resuming = True

    def state_dict(self) -> dict[str, Any]:
        """Where the next batch comes from, in plain values that JSON can hold."""
        return {"seed": self.seed, **vars(self._upcoming()), **self._identity()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass yield the batches that the saved loader had still to yield."""
        for name, value in self._identity().items():
            if state.get(name) != value:
                raise ValueError(f"the state was saved with {name}={state.get(name)}, not {value}")
        self.seed = state["seed"]
        self._position = Position(state["epoch"], state["batch"])
        self._resuming = True

    def _identity(self) -> dict[str, Any]:
        return {
            "seeds": f"{len(self._seeds)}, checksum {zlib.crc32(self._seeds.tobytes()):08x}",
            "batch_size": self.batch_size,
            "shuffle": bool(self.shuffle),
            "drop_last": bool(self.drop_last),
            **self._settings(),
        }

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} batches of {self.batch_size})"


class Position:
    """`batch` counts the batches of all ranks, so it means the same at any number of them."""

    def __init__(self, epoch: int, batch: int):
        self.epoch = epoch
        self.batch = batch


class Epoch:
    """One pass. Its threads end when it is exhausted or dropped, which no batch prevents."""

    def __init__(self, loader: Loader, position: Position):
        self._loader = loader
        self._position = position
        self._length = loader._length(position.epoch)
        self._requested: set[Field] = set()
        on_read = _reporter(loader._prefetched, weakref.ref(self)) if loader._learns else _ignore
        self._builder = loader._make_builder(on_read)
        self._handle: Handle = None
        self._process = 0
        self._start()

    def _start(self) -> None:
        loader = self._loader
        self._requested = set(loader._prefetched)
        self._ahead = Lookahead()
        loader._sampler = loader._sampler or loader._make_sampler()
        self._handle, self._process = self._start_threads(), os.getpid()

    def _start_threads(self) -> Handle:
        loader = self._loader
        return _core.epoch_start(
            sampler=loader._sampler,
            seeds=loader._seeds,
            batch_size=loader.batch_size,
            shuffle=loader.shuffle,
            drop_last=loader.drop_last,
            seed=loader.seed,
            epoch=self._position.epoch,
            first_batch=self._position.batch,
            fields=list(filter(None, map(self._builder.request, self._requested))),
            cuts=loader._cuts(self._position.epoch),
            threads=loader._threads(),
            rank=loader.rank,
            world_size=loader.world_size,
        )

    def _next_parts(self, handle: Handle) -> GraphParts:
        return _core.epoch_next(handle)

    def _add_field(self, field: Field) -> None:
        if request := self._builder.request(field):
            _core.epoch_add_field(self._handle, request)

    def prefetch(self, field: Field) -> None:
        if field not in self._requested and self._handle is not None:
            self._requested.add(field)
            self._add_field(field)

    def __iter__(self) -> Epoch:
        return self

    def __len__(self) -> int:
        return self._loader._ranks.steps(self._length)

    def __next__(self) -> Any:
        if self._position.batch >= self._length:
            raise StopIteration
        if self._handle is None or self._process != os.getpid():
            self._start()
        # If anything interrupts, the threads stop, and a next call starts again at this batch.
        handle, self._handle = self._handle, None
        try:
            steps_left = self._loader._ranks.steps(self._length - self._position.batch)
            while self._ahead.has_room(steps_left, self._requested):
                self._ahead.add(
                    self._builder.build(self._next_parts(handle)), self._builder.requests
                )
            batch, extras = self._ahead.pop(self._requested)
            self._loader._advance(self._position, batch)
            if self._position.batch < self._length:
                self._handle = handle
        finally:
            del handle  # a traceback would keep it alive
        self._loader._finish(batch, extras)
        return batch if self._loader.transform is None else self._loader.transform(batch)


def _reporter(fields: set[Field], epoch: weakref.ref[Epoch]) -> Callable[[Field], None]:
    def report(field: Field) -> None:
        fields.add(field)
        if (running := epoch()) is not None:
            running.prefetch(field)

    return report


def _ignore(field: Field) -> None:
    pass


def seed_or_drawn(seed: int | None, ranks: Ranks | None = None) -> int:
    """By default it comes from PyTorch's generator, so that `torch.manual_seed` governs it. Several
    ranks may have seeded theirs differently, so they take 0, as `DistributedSampler` does."""
    if seed is not None:
        return operator.index(seed)
    import torch

    # Drawn in any case, so that the generator's later draws do not depend on the number of ranks.
    drawn = int(torch.empty((), dtype=torch.int64, device="cpu").random_())
    return 0 if ranks and ranks.world_size > 1 else drawn


def is_sharded(data: Any) -> bool:
    return isinstance(data, Graph) and any(r.adjacency.is_served for r in data.relations.values())


def _destination(device: Device, columns: list[str]) -> Destination | None:
    if device is None or str(device).partition(":")[0] == "cpu":
        return None
    from edgewise.loaders.delivery import Destination

    return Destination(device, columns)


def _named_fields(graph: Graph, names: Iterable[str]) -> set[Field]:
    builder, fields = BatchBuilder(graph, _ignore), set()
    for name in names:
        found = builder.fields_named(name)
        if not found and name not in ("n_id", "input_id"):
            raise NotFoundError(f"the graph has no column {name!r} to prefetch")
        fields.update(found)
    return fields
