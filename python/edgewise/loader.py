"""Mini-batches of sampled neighbourhoods, prepared by C threads ahead of the training loop."""

from __future__ import annotations

import operator
import os
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_indices, to_numpy
from edgewise.batches import BatchBuilder, Field
from edgewise.errors import NotFoundError
from edgewise.graph import Graph, to_parts
from edgewise.parts import NodeSet

if TYPE_CHECKING:
    from edgewise._core import Handle


class NeighborLoader:
    """Yields the sampled neighbourhood of each batch of seeds, as a `Graph` with the seeds first.

    Args:
        data: The graph.
        num_neighbors: For each hop, the most incoming edges drawn for a node; -1 takes all.
        input_nodes: The seeds as indices, a boolean mask or None for every node. With several
            node types: the type, or a pair of the type and its seeds.
        replace: Draws exactly `num_neighbors` edges, with repeats, for a node that has any.
        seed: With the epoch's number, it decides every random choice. By default it is drawn
            from PyTorch's generator, so `torch.manual_seed` governs it.
        columns: What to prepare ahead: names of columns, "edge_index" or "e_id". By default,
            whatever was read from earlier batches. The rest is made when it is read.
        transform: Applied to each batch.
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: Sequence[int],
        input_nodes: Any = None,
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        drop_last: bool = False,
        replace: bool = False,
        seed: int | None = None,
        columns: Iterable[str] | None = None,
        transform: Callable[[Graph], Any] | None = None,
    ):
        if not isinstance(data, Graph):
            raise TypeError(f"expected an edgewise.Graph, not {type(data).__name__}")
        self.data = data
        self.num_neighbors = _fanouts(num_neighbors)
        self.batch_size = operator.index(batch_size)
        self.shuffle, self.drop_last, self.replace = shuffle, drop_last, replace
        self.seed = _seed_from_torch() if seed is None else operator.index(seed)
        self.transform = transform
        nodes, self._seeds, self._masked = _seeds(data, input_nodes)
        self._seed_type = nodes.node_type
        self._learns = columns is None
        self._prefetched = _named_fields(data, self._seed_type, columns or ())
        self._position = _Position(epoch=0, batch=0)
        self._resuming = True
        if self.batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {batch_size}")

    def __len__(self) -> int:
        full, rest = divmod(len(self._seeds), self.batch_size)
        return full + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        """Starts the next epoch, or continues the one that `load_state_dict` described."""
        if not self._resuming:
            self._position = _Position(self._position.epoch + 1, 0)
        self._resuming = False
        return _Epoch(self, self._position)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass the epoch of that number. Otherwise they count up from 0."""
        self._position = _Position(operator.index(epoch), 0)
        self._resuming = True

    def state_dict(self) -> dict[str, Any]:
        """Where the next batch comes from, in plain values that JSON can hold."""
        epoch, batch = self._position.epoch, self._position.batch
        if batch == len(self) and not self._resuming:
            epoch, batch = epoch + 1, 0
        return {"seed": self.seed, "epoch": epoch, "batch": batch, **self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass yield the batches that the saved loader had still to yield."""
        for name, value in self._settings().items():
            if state[name] != value:
                raise ValueError(f"the state was saved with {name}={state[name]}, not {value}")
        self.seed = state["seed"]
        self._position = _Position(state["epoch"], state["batch"])
        self._resuming = True

    def _settings(self) -> dict[str, Any]:
        """What must agree for a position to mean the same batches."""
        return {
            "input_nodes": f"{len(self._seeds)} seeds, checksum {zlib.crc32(self._seeds.data):08x}",
            "num_neighbors": list(self.num_neighbors),
            "batch_size": self.batch_size,
            "shuffle": bool(self.shuffle),
            "drop_last": bool(self.drop_last),
            "replace": bool(self.replace),
        }

    def __repr__(self) -> str:
        return f"NeighborLoader({self.num_neighbors}, {len(self)} batches of {self.batch_size})"


class _Position:
    def __init__(self, epoch: int, batch: int):
        self.epoch = epoch
        self.batch = batch


class _Epoch:
    """One pass. Its threads end when it is exhausted or dropped, which no batch prevents."""

    def __init__(self, loader: NeighborLoader, position: _Position):
        self._loader = loader
        self._position = position
        self._length = len(loader)
        self._requested: set[Field] = set()
        on_read = _reporter(loader._prefetched, weakref.ref(self)) if loader._learns else _ignore
        # A copy, so that the epoch's batches agree even if a column is replaced meanwhile.
        self._builder = BatchBuilder(loader.data.copy(), loader._seed_type, on_read)
        self._handle: Handle = None
        self._process = 0
        self._start()

    def _start(self) -> None:
        loader, graph = self._loader, self._builder.graph
        self._requested = set(loader._prefetched)
        fanouts = np.array(loader.num_neighbors, np.int64)
        self._handle = _core.epoch_start(
            graph=to_parts(graph, columns=False),
            fanouts=fanouts[:, None].repeat(len(graph.relations), 1),
            replace=loader.replace,
            seed_type=graph.node_types.index(loader._seed_type),
            seeds=loader._seeds,
            batch_size=loader.batch_size,
            shuffle=loader.shuffle,
            drop_last=loader.drop_last,
            seed=loader.seed,
            epoch=self._position.epoch,
            first_batch=self._position.batch,
            fields=list(filter(None, map(self._builder.request, self._requested))),
        )
        self._process = os.getpid()

    def prefetch(self, field: Field) -> None:
        if field not in self._requested and self._handle is not None:
            self._requested.add(field)
            if request := self._builder.request(field):
                _core.epoch_add_field(self._handle, request)

    def __iter__(self) -> _Epoch:
        return self

    def __len__(self) -> int:
        return self._length

    def __next__(self) -> Any:
        if self._position.batch >= self._length:
            raise StopIteration
        if self._handle is None or self._process != os.getpid():
            self._start()
        # If anything interrupts, the threads stop, and a next call starts again at this batch.
        handle, self._handle = self._handle, None
        try:
            batch = self._builder.build(_core.epoch_next(handle))
            self._position.batch += 1
            if self._position.batch < self._length:
                self._handle = handle
        finally:
            del handle  # a traceback would keep it alive
        if self._loader._masked:  # as in PyG, a position in the mask
            seeds = batch.node_sets[self._loader._seed_type]
            seeds.input_id = seeds.n_id[: seeds.batch_size].clone()
        return batch if self._loader.transform is None else self._loader.transform(batch)


def _reporter(fields: set[Field], epoch: weakref.ref[_Epoch]) -> Callable[[Field], None]:
    def report(field: Field) -> None:
        fields.add(field)
        if (running := epoch()) is not None:
            running.prefetch(field)

    return report


def _ignore(field: Field) -> None:
    pass


def _seed_from_torch() -> int:
    import torch

    return int(torch.empty((), dtype=torch.int64, device="cpu").random_())


def _fanouts(num_neighbors: Sequence[int]) -> list[int]:
    try:
        fanouts = [operator.index(count) for count in num_neighbors]
    except TypeError:
        raise TypeError(
            f"num_neighbors must be a list with an integer for each hop, not {num_neighbors!r}"
        ) from None
    if min(fanouts, default=0) < -1:
        raise ValueError(f"a fan-out is at least 0, or -1 for all, not {min(fanouts)}")
    return fanouts


def _seeds(graph: Graph, input_nodes: Any) -> tuple[NodeSet, NDArray[np.int64], bool]:
    """The seeds' node type, their indices, and whether they came as a mask."""
    node_type = None
    if isinstance(input_nodes, str):
        node_type, input_nodes = input_nodes, None
    elif (
        isinstance(input_nodes, tuple) and len(input_nodes) == 2 and isinstance(input_nodes[0], str)
    ):
        node_type, input_nodes = input_nodes
    nodes = graph.node_set(node_type)
    count = nodes.num_nodes
    seeds = np.arange(count) if input_nodes is None else to_numpy(input_nodes)
    if seeds.ndim != 1 or (seeds.dtype == bool and len(seeds) != count):
        raise ValueError(
            f"input_nodes must be a vector of indices or a mask of {count} nodes, "
            f"not {seeds.dtype} of shape {seeds.shape}"
        )
    if seeds.dtype == bool:
        return nodes, np.flatnonzero(seeds), True
    seeds = to_indices(seeds, "input_nodes (Graph.index_of turns ids into indices)")
    outside = seeds[(seeds < 0) | (seeds >= count)]
    if len(outside):
        raise IndexError(f"seed {outside[0]} is not in the graph, which has {count} nodes")
    return nodes, seeds.astype(np.int64), False


def _named_fields(graph: Graph, seed_type: str, names: Iterable[str]) -> set[Field]:
    builder, fields = BatchBuilder(graph, seed_type, _ignore), set()
    for name in [names] if isinstance(names, str) else names:
        found = builder.fields_named(name)
        if not found and name not in ("n_id", "input_id"):
            raise NotFoundError(f"the graph has no column {name!r} to prefetch")
        fields.update(found)
    return fields
