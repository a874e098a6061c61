"""Lets a `DataLoader` of PyTorch's or PyG's get its batches from an Edgewise loader's threads."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from edgewise.loaders.base import Loader, seed_or_drawn
from edgewise.loaders.ranks import Ranks
from edgewise.pyg.keys import Keys
from edgewise.pyg.shares import Share, check_shareable, share_out
from edgewise.pyg.sources import Converter, Source


class Epochs(torch.utils.data.DataLoader[Any]):
    """Counts its passes, and with `distributed=True` makes them this rank's share."""

    def _take_ranks(self, options: dict[str, Any]) -> None:
        self.distributed, self._epoch = bool(options.pop("distributed", False)), 0
        self._ranks = Ranks.find(self.distributed)
        self.rank, self.world_size = self._ranks
        if self.distributed:
            check_shareable(options)

    def _choose_seed(self, seed: int | None, generator: torch.Generator | None) -> None:
        if seed is None and generator is not None:
            seed = int(torch.empty((), dtype=torch.int64).random_(generator=generator))
        self._seed = seed_or_drawn(seed, self._ranks)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass the epoch of that number. Otherwise they count up from 0."""
        self._epoch = operator.index(epoch)

    def _share(self) -> Share | None:
        return share_out(self, self._ranks) if self.distributed else None

    def _shuffle_for(self, epoch: int) -> None:
        if isinstance(self.sampler, torch.utils.data.RandomSampler):
            self.sampler.generator = _EpochGenerator().manual_seed(hash((self._seed, epoch, 1)))

    def __len__(self) -> int:
        self._share()
        return super().__len__()

    def __iter__(self) -> Any:
        epoch, self._epoch = self._epoch, self._epoch + 1
        if (share := self._share()) is None:
            return self._start_pass(epoch)
        self._ranks.check_agreement(
            {"seed": self._seed, "epoch": epoch, **share.facts(), **self._facts()}
        )
        return Pass(self, share.counted(self._start_pass(epoch)))

    def _facts(self) -> dict[str, Any]:
        """What else the ranks must agree on."""
        return {}

    def _start_pass(self, epoch: int) -> Iterator[Any]:
        return super().__iter__()


class Threaded(Epochs):
    """PyTorch's own iterator takes over for what threads cannot do: following a `sampler`, or
    running Python in worker processes. `collate_fn` then draws one batch at a time."""

    _loader: Loader
    _source: Source
    _keys: Keys

    def _take_options(self, seed: int | None, options: dict[str, Any]) -> dict[str, Any]:
        """Reads the arguments for `DataLoader`, and returns those for Edgewise's loader."""
        refuse_replacements(options)
        self._take_ranks(options)
        self._choose_seed(seed, generator := options.get("generator"))
        self._owns_generator = generator is None
        options["generator"] = generator or _EpochGenerator()
        self._chooses_seeds = (
            options.get("sampler") is None and options.get("batch_sampler") is None
        )
        if options.get("batch_size", 1) is None:
            raise ValueError("batch_size cannot be None: pass a batch_sampler for uneven batches")
        flags = {name: bool(options.get(name)) for name in ("shuffle", "drop_last")}
        return {"seed": self._seed, "distributed": self.distributed, **flags}

    def _facts(self) -> dict[str, Any]:
        own = self._loader._identity() if hasattr(self, "_loader") else {}
        return {**own, "worker processes": self._needs_torch()}

    def _needs_torch(self) -> bool:
        has_python = self._source.runs_python or getattr(self, "transform", None) is not None
        needs_workers = has_python or self.worker_init_fn is not None or self.timeout > 0
        return not self._chooses_seeds or (self.num_workers > 0 and needs_workers)

    def _converter(self) -> Converter:
        return self._source.converter(self._loader.data)

    def _start_pass(self, epoch: int) -> Iterator[Any]:
        if self._needs_torch():
            self._keys.set_epoch(epoch)
            if self._owns_generator:  # which seeds the workers
                self.generator.manual_seed(hash((self._seed, epoch, 2 * self.rank)))
            if self._chooses_seeds:
                self._shuffle_for(epoch)
            return super()._start_pass(epoch)
        convert = self._converter()
        transform = getattr(self, "transform", None) or (lambda data: data)
        self._loader.set_epoch(epoch)
        return Pass(self, iter(self._loader), lambda batch: transform(convert(batch)))


class _EpochGenerator(torch.Generator):
    """Seeded for each epoch, so it leaves out its state, which PyTorch cannot send by spawn."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _EpochGenerator, ()


class Pass:
    """In place of a `DataLoader`'s own iterator: what `finish` makes of each step, pinned."""

    def __init__(
        self, loader: Any, steps: Iterator[Any], finish: Callable[[Any], Any] = lambda batch: batch
    ):
        self._loader, self._steps, self._finish = loader, steps, finish
        self._pins = loader.pin_memory and torch.accelerator.is_available()

    def __iter__(self) -> Pass:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        batch = self._finish(next(self._steps))
        return pin_memory(batch) if self._pins else batch


def refuse_replacements(options: dict[str, Any]) -> None:
    """PyG drops these two without a word."""
    for name in ("collate_fn", "dataset"):
        if options.pop(name, None) is not None:
            raise TypeError(f"this loader makes its own batches, so it takes no {name}")
