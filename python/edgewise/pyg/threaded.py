"""Lets a `DataLoader` of PyTorch's or PyG's get its batches from an Edgewise loader's threads."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data._utils.pin_memory import pin_memory

from edgewise.loaders.base import Loader, seed_or_drawn
from edgewise.pyg.keys import Keys
from edgewise.pyg.sources import Converter, Source


class Threaded(torch.utils.data.DataLoader[Any]):
    """PyTorch's own iterator takes over for what threads cannot do: following a `sampler`, or
    running Python in worker processes. `collate_fn` then draws one batch at a time."""

    _loader: Loader
    _source: Source
    _keys: Keys

    def _take_options(self, seed: int | None, options: dict[str, Any]) -> dict[str, Any]:
        """Reads the arguments for `DataLoader`, and returns those for Edgewise's loader."""
        refuse_replacements(options)
        generator = options.get("generator")
        if seed is None and generator is not None:
            seed = int(torch.empty((), dtype=torch.int64).random_(generator=generator))
        seed = seed_or_drawn(seed)
        self._owns_generator, self._epoch = generator is None, 0
        options["generator"] = generator or _EpochGenerator()
        self._chooses_seeds = (
            options.get("sampler") is None and options.get("batch_sampler") is None
        )
        if options.get("batch_size", 1) is None:
            raise ValueError("batch_size cannot be None: pass a batch_sampler for uneven batches")
        flags = {name: bool(options.get(name)) for name in ("shuffle", "drop_last")}
        return {"seed": seed, **flags}

    def set_epoch(self, epoch: int) -> None:
        """Makes the next pass the epoch of that number. Otherwise they count up from 0."""
        self._epoch = operator.index(epoch)

    def _needs_torch(self) -> bool:
        has_python = self._source.runs_python or getattr(self, "transform", None) is not None
        needs_workers = has_python or self.worker_init_fn is not None or self.timeout > 0
        return not self._chooses_seeds or (self.num_workers > 0 and needs_workers)

    def _converter(self) -> Converter:
        return self._source.converter(self._loader.data)

    def __iter__(self) -> Any:
        epoch, self._epoch = self._epoch, self._epoch + 1
        if self._needs_torch():
            self._keys.set_epoch(epoch)
            if self._owns_generator:  # which seeds the workers
                self.generator.manual_seed(hash((self._keys.seed, epoch, 0)))
            if self._chooses_seeds and isinstance(self.sampler, torch.utils.data.RandomSampler):
                self.sampler.generator = _EpochGenerator().manual_seed(
                    hash((self._keys.seed, epoch, 1))
                )
            return super().__iter__()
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

    def __init__(self, loader: Any, steps: Iterator[Any], finish: Callable[[Any], Any]):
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
