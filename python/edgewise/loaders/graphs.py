"""The loader of whole graphs, whose batches are disjoint unions."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_array, to_numpy, to_tensor
from edgewise.columns import Kind
from edgewise.conversions.roles import Roles
from edgewise.graph import Graph
from edgewise.lazy import LazyColumn
from edgewise.loaders.base import Device, Loader, Position
from edgewise.loaders.batches import Field, FieldKind, reporting
from edgewise.loaders.ranks import facts_of_dataset
from edgewise.served import Request
from edgewise.sets.batch import Batch
from edgewise.sets.graph_set import GraphSet
from edgewise.sets.items import excluded, key_names
from edgewise.sets.selection import as_vector
from edgewise.sets.union import BOUNDS, Union

if TYPE_CHECKING:
    from edgewise._core import Array, FieldParts, GraphParts, Handle


class DataLoader(Loader):
    """Batches of whole graphs.

    Args:
        dataset: A `GraphSet` or a `Dataset`; a list of `Graph`, `Data` or `HeteroData`, which is
            packed now; or anything else with a length and such items, read batch by batch.
        batch_size: The most graphs in a batch. By default 1, or with a cap as many as fit.
        max_nodes, max_edges: Caps on a batch's totals. A larger graph is a batch by itself.
        follow_batch, exclude_keys, roles: As for `Batch.from_data_list`.

    The other arguments are those of `NeighborLoader`. A batch's `input_id` has each graph's place
    in `dataset`.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        follow_batch: Collection[str] | None = None,
        exclude_keys: Collection[str] | None = None,
        *,
        max_nodes: int | None = None,
        max_edges: int | None = None,
        drop_last: bool = False,
        seed: int | None = None,
        roles: Roles | None = None,
        transform: Callable[[Any], Any] | None = None,
        distributed: bool = False,
        device: Device = None,
    ):
        self.dataset, self.roles = dataset, roles
        self.follow_batch, self.exclude_keys = key_names(follow_batch), excluded(exclude_keys)
        given = {"nodes": max_nodes, "edges": max_edges}
        self._caps = {what: operator.index(cap) for what, cap in given.items() if cap is not None}
        for what, cap in self._caps.items():
            if cap < 1:
                raise ValueError(f"max_{what} must be at least 1, not {cap}")
        self._graphs = _packed(dataset, roles, self.exclude_keys)
        seeds = as_vector(range(len(dataset)) if self._graphs is None else self._graphs.indices())
        if batch_size is None:
            batch_size = max(len(seeds), 1) if self._caps else 1
        super().__init__(
            Graph({}),
            seeds,
            batch_size,
            shuffle,
            drop_last,
            seed,
            None,
            transform,
            distributed,
            device,
        )
        self._costs = self._measure() if self._caps else None
        self._last_cuts: tuple[Any, Any] = None, None

    def _measure(self) -> NDArray[np.int64]:
        """What each graph takes of the batch size and of each cap."""
        sizes: dict[str, Any]
        if self._graphs is not None:
            sizes = {"nodes": self._graphs.node_counts(), "edges": self._graphs.edge_counts()}
        else:
            items = map(self.dataset.__getitem__, range(len(self._seeds)))
            pairs = np.array([(item.num_nodes, item.num_edges) for item in items], np.int64)
            sizes = dict(zip(("nodes", "edges"), pairs.reshape(-1, 2).T, strict=True))
        costs = [to_numpy(sizes[what]) for what in self._caps]
        for (what, cap), cost in zip(self._caps.items(), costs, strict=True):
            if len(large := np.flatnonzero(cost > cap)):
                warnings.warn(
                    f"graph {large[0]} has {cost[large[0]]} {what}, more than max_{what}={cap}: "
                    f"each such graph ({len(large)} in all) is a batch by itself",
                    stacklevel=3,
                )
        return np.stack([np.ones(len(self._seeds), np.int64), *costs], 1)

    def _threads(self) -> int:
        """Joining is as quick as wrapping the result, so more would only slow the consumer."""
        return (super()._threads() + 1) // 2

    def _order(self, epoch: int) -> Array:
        return _core.epoch_order(len(self._seeds), self.shuffle, self.seed, epoch)

    def _cuts(self, epoch: int) -> Array | None:
        if self._costs is None:
            return None
        key = (self.seed, epoch) if self.shuffle else ()
        if self._last_cuts[0] != key:
            limits = np.array([self.batch_size, *self._caps.values()], np.int64)
            self._last_cuts = key, _core.epoch_cut(self._order(epoch), self._costs, limits)
        cuts: Array = self._last_cuts[1]
        return cuts

    def _settings(self) -> dict[str, Any]:
        return {f"max_{what}": self._caps.get(what) for what in ("nodes", "edges")}

    def _facts(self, position: Position) -> dict[str, Any]:
        return super()._facts(position) | facts_of_dataset(self.dataset)

    def _make_sampler(self) -> Handle:
        assert self._graphs is not None
        return _core.set_sampler(self._graphs._union.without(self.exclude_keys).parts)

    def _make_builder(self, on_read: Callable[[Field], None]) -> _Builder:
        return _Builder(on_read)

    def _finish(self, batch: Any, extras: dict[str, Array]) -> None:
        if "input_id" in extras:
            vars(batch)["input_id"] = to_tensor(extras["input_id"])
        batch._follow(self.follow_batch)

    def _attach(self, batch: Graph, **values: Any) -> None:
        vars(batch).update(values)

    def _start_pass(self, position: Position) -> Iterator[Any]:
        if self._graphs is not None and getattr(self.dataset, "transform", None) is not None:
            self._graphs, self._last_cuts = None, (None, None)  # it has been set since
            self._costs = self._measure() if self._caps else None
        if self._graphs is not None:
            return super()._start_pass(position)
        return self._read_items(position, self._length(position.epoch))

    def _read_items(self, position: Position, length: int) -> Iterator[Any]:
        order, cuts = to_numpy(self._order(position.epoch)), self._cuts(position.epoch)
        starts = np.arange(length + 1) * self.batch_size if cuts is None else to_numpy(cuts)
        while position.batch < length:
            first, end = (starts[min(position.batch + self.rank + at, length)] for at in (0, 1))
            places = order[first:end].copy()
            # An empty batch takes its types and columns from the first graph.
            items = [self.dataset[place] for place in places.tolist() or [0]]
            try:
                batch = Batch.from_data_list(items, None, self.exclude_keys, roles=self.roles)
            except (TypeError, ValueError, IndexError) as error:
                error.add_note(f"The batch's graphs are these of the dataset: {places.tolist()}")
                raise
            if not len(places):
                batch = Batch.of(batch._as_union().select(places))
            self._finish(batch, {} if "input_id" in batch.gdata else {"input_id": to_array(places)})
            self._advance(position, batch)
            yield batch if self.transform is None else self.transform(batch)

    def __repr__(self) -> str:
        return f"DataLoader({len(self)} batches of {len(self._seeds)} graphs in all)"


class _Builder:
    """Wraps the set sampler's batches. Once an `edge_index` has been read, the threads make it."""

    def __init__(self, on_read: Callable[[Field], None]):
        self._on_read = on_read
        self.requests: dict[Field, Request] = {}

    def request(self, field: Field) -> FieldParts:
        return field.kind, field.owner, (field.name, Kind.NUMBERS, None, None)

    def build(self, parts: GraphParts) -> tuple[Batch, dict[str, Array]]:
        nodes, relations, columns = parts
        end = [column[0] for column in columns].index(BOUNDS) + 2
        extras = {name: values for name, _, values, _ in columns[end:]}
        members = [part[4][2] for part in nodes if part[4]]
        batch = Batch.of(Union.from_parts((nodes, relations, columns[:end])), members)
        for owner, relation in enumerate(batch.relations.values()):
            field = Field(FieldKind.EDGE_INDEX, owner, f"set.edge_index{owner}")
            make = reporting(
                self._on_read, field, extras.get(field.name), relation.adjacency.to_coo
            )
            relation._edge_index = LazyColumn(make, (2, relation.num_edges))
        return batch, extras


def _packed(dataset: Any, roles: Roles | None, exclude: Collection[str]) -> GraphSet | None:
    """The dataset's graphs, unless reading an item may do more than look it up."""
    if isinstance(dataset, GraphSet):
        if roles:
            raise ValueError("a GraphSet's roles are settled: give them when you make it")
        return dataset
    if hasattr(type(dataset), "as_stored"):
        stored: GraphSet | None = dataset.as_stored()
        return None if roles else stored
    is_pyg_in_memory = getattr(dataset, "slices", None) is not None and dataset.transform is None
    is_lazy = hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")
    if is_lazy and not (is_pyg_in_memory or isinstance(dataset, list | tuple | Batch)):
        if hasattr(dataset, "edge_stores"):
            raise TypeError(f"expected a dataset of graphs, not one {type(dataset).__name__}")
        return None
    return GraphSet(dataset, roles, exclude_keys=exclude)
