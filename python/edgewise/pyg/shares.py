"""`distributed=True` for the loaders that are PyTorch `DataLoader`s."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import BatchSampler
from torch_geometric.data import Data, HeteroData

from edgewise.loaders.ranks import Ranks


class Share:
    """In place of a loader's `batch_sampler`: this rank's batches. The last may be empty."""

    def __init__(self, whole: BatchSampler, ranks: Ranks):
        self._whole, self._ranks = whole, ranks

    def __len__(self) -> int:
        return self._ranks.steps(len(self._whole))

    def __iter__(self) -> Iterator[list[int]]:
        rank, world_size = self._ranks
        own = itertools.islice(self._whole, rank, None, world_size)
        return itertools.islice(itertools.chain(own, [[]]), len(self))

    def facts(self) -> dict[str, Any]:
        """What the ranks must agree on."""
        whole: Any = self._whole
        return {
            "seeds": len(whole.sampler),
            "batch_size": whole.batch_size,
            "shuffle": isinstance(whole.sampler, torch.utils.data.RandomSampler),
            "drop_last": whole.drop_last,
        }

    def counted(self, batches: Iterator[Any]) -> Iterator[Any]:
        """Gives each batch, or each graph in it, the number of seeds that all ranks have."""
        size, seeds = self._whole.batch_size, self.facts()["seeds"]
        left, most = min(seeds, len(self._whole) * size), size * self._ranks.world_size
        for batch in batches:
            for graph in _graphs_in(batch):
                graph.global_batch_size = min(left, most)
            left -= most
            yield batch


def share_out(loader: Any, ranks: Ranks) -> Share:
    if not isinstance(loader.batch_sampler, Share):
        # PyTorch refuses to set it on a loader that has been made.
        vars(loader)["batch_sampler"] = Share(loader.batch_sampler, ranks)
    share: Share = loader.batch_sampler
    return share


def check_shareable(options: Mapping[str, Any]) -> None:
    for name in ("sampler", "batch_sampler"):
        if options.get(name) is not None:
            raise ValueError(f"distributed=True chooses each rank's seeds, so it takes no {name}")
    if not options.get("in_order", True):
        raise ValueError("distributed=True needs in_order=True, so that the ranks' steps match")


def _graphs_in(batch: Any) -> Iterator[Any]:
    if isinstance(batch, Data | HeteroData):
        yield batch
    elif isinstance(batch, list | tuple | dict):
        for part in batch.values() if isinstance(batch, dict) else batch:
            yield from _graphs_in(part)
