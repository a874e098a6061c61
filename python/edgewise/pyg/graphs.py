"""PyG's `DataLoader`, whose batches are unions of whole graphs."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import torch
import torch_geometric.loader as pyg
from torch_geometric.data import Data
from torch_geometric.loader.dataloader import Collater

from edgewise.conversions.pyg import to_pyg
from edgewise.graph import Graph
from edgewise.loaders.ranks import facts_of_dataset
from edgewise.pyg.joined import Unalike, is_graph, is_looked_up, join_dataset, join_items
from edgewise.pyg.packed import Packed, without_rows
from edgewise.pyg.threaded import Epochs, Pass, refuse_replacements
from edgewise.sets.items import key_names

_MAPPING, _VERSION = operator.attrgetter("_store._mapping"), operator.attrgetter("_version")


class DataLoader(Epochs, pyg.DataLoader):  # type: ignore[misc]
    """PyG's `DataLoader`, with its arguments. After the same `torch.manual_seed` it has the same
    batches.

    A list of graphs or an `InMemoryDataset` without a transform is packed for C on the first pass,
    and again on any that finds it changed. Any other dataset is read item by item.

    `distributed` is Edgewise's. Several ranks shuffle by `generator`, or by the seed 0.
    """

    dataset: Any
    batch_sampler: Any

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = False,
        follow_batch: Collection[str] | None = None,
        exclude_keys: Collection[str] | None = None,
        **kwargs: Any,
    ):
        refuse_replacements(kwargs)
        self._take_ranks(kwargs)
        if self.distributed and batch_size is None:
            raise ValueError("distributed=True needs a batch_size")
        self._seed = 0
        if self.world_size > 1 and kwargs.get("generator") is not None:
            self._choose_seed(None, kwargs["generator"])
        if is_graph(dataset) or (isinstance(dataset, Graph) and not hasattr(dataset, "__len__")):
            raise TypeError(f"expected a dataset of graphs, not one {type(dataset).__name__}")
        pyg.DataLoader.__init__(
            self, dataset, batch_size, shuffle, follow_batch, exclude_keys, **kwargs
        )
        self.collate_fn = _Collater(dataset, key_names(follow_batch), key_names(exclude_keys))
        self._packed: Packed | None = None
        self._packed_from: _Snapshot | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_packed": None, "_packed_from": None}

    def _facts(self) -> dict[str, Any]:
        return facts_of_dataset(self.dataset)

    def _start_pass(self, epoch: int) -> Iterator[Any]:
        if self.world_size > 1:
            self._shuffle_for(epoch)
        needs_workers = self.num_workers > 0 and (self.worker_init_fn or self.timeout > 0)
        packed = None if needs_workers or self.batch_sampler is None else self._pack()
        if packed is None:
            return super()._start_pass(epoch)
        places = np.asarray(
            self.dataset.indices() if is_looked_up(self.dataset) else range(len(self.dataset)),
            np.int64,
        )
        places = places % packed.num_graphs  # a subset may count from the end
        chosen: Iterator[Any] = iter(self.batch_sampler)
        # PyTorch draws a seed for its workers here. So do we, and later draws then agree.
        torch.empty((), dtype=torch.int64).random_(generator=self.generator)
        return Pass(
            self, chosen, lambda indices: packed.batch(places[np.asarray(indices, np.int64)])
        )

    def _pack(self) -> Packed | None:
        dataset, collater = self.dataset, self.collate_fn
        is_list = type(dataset) in (list, tuple)
        if not (is_list or is_looked_up(dataset)) or not len(dataset):
            return None
        if not isinstance(collater, _Collater):  # PyG's users set their own on a loader
            return None
        items = list(dataset) if is_list else [dataset._data]
        if len(set(map(type, items))) > 1 or not is_graph(items[0]):
            return None
        now = _Snapshot(items, () if is_list else (dataset.slices,))
        if now != self._packed_from:
            self._packed, self._packed_from = None, None
            try:
                join, source = (join_items, items) if is_list else (join_dataset, dataset)
                self._packed = Packed(join(source, collater.exclude_keys), collater.follow_batch)
            except Unalike:
                pass  # each batch may still be of one kind
            self._packed_from = now
        return self._packed


class _Collater(Collater):  # type: ignore[misc]
    def __call__(self, batch: list[Any]) -> Any:
        return self._join(batch, len(batch)) if batch else self._none_like(self.dataset[0])

    def _none_like(self, item: Any) -> Any:
        """The batch of no such items."""
        if isinstance(item, Graph) or is_graph(item):
            return self._join([item], 0)
        if isinstance(item, Mapping):
            return {key: self._none_like(part) for key, part in item.items()}
        if isinstance(item, list | tuple):
            parts = map(self._none_like, item)
            return type(item)(*parts) if hasattr(item, "_fields") else list(parts)
        return without_rows(super().__call__([item]))

    def _join(self, batch: list[Any], count: int) -> Any:
        if isinstance(batch[0], Graph):
            batch = [to_pyg(graph) for graph in batch]
        if not is_graph(batch[0]):
            return super().__call__(batch)
        try:
            joined = join_items(batch, self.exclude_keys)
        except Unalike as error:
            raise ValueError(
                f"in a batch, {error}; exclude_keys can leave an attribute out"
            ) from None
        return Packed(joined, self.follow_batch).batch(np.arange(count))


class _Snapshot:
    """Which objects some graphs hold, and how often PyTorch has written to each tensor."""

    def __init__(self, items: list[Any], others: tuple[Any, ...]):
        if isinstance(items[0], Data):
            mappings = list(map(_MAPPING, items))
        else:
            mappings = [store._mapping for item in items for store in item.stores]
        self._names = list(itertools.chain.from_iterable(mappings))
        self._objects = list(itertools.chain.from_iterable(map(dict.values, mappings)))
        try:
            self._versions = list(map(_VERSION, self._objects))
        except (AttributeError, RuntimeError):  # not all are tensors that count their writes
            self._versions = list(map(_version_of, self._objects))
        self._objects += (*items, *others)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _Snapshot)
            and (self._names, self._versions) == (other._names, other._versions)
            and all(map(operator.is_, self._objects, other._objects))
        )


def _version_of(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return None
    return object() if value.is_inference() else value._version  # an object equals no later one
