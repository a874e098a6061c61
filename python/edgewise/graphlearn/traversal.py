"""Going through a type's nodes or edges in batches."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise.graphlearn.config import positive, settings
from edgewise.graphlearn.remaking import Sampler

EDGE_SRC, EDGE_DST, NODE = range(3)
_STRATEGIES = ("by_order", "shuffle", "random")


class OutOfRangeError(Exception):
    """The epoch is over. The next call starts another."""


class Population:
    """Some rows of a table, with the places that its samplers share."""

    def __init__(self, rows: NDArray[Any] | range, name: str):
        self._rows, self._name = rows, name
        self._places = {"by_order": 0, "shuffle": 0}
        self._shuffled = np.empty(0, np.int64)  # what is left of the windows begun so far
        self._lock = threading.Lock()

    def take(self, count: int, strategy: str) -> NDArray[Any]:
        if strategy != "random":
            with self._lock:
                places = self._advance(count, strategy)
        elif len(self._rows):
            places = settings.random.integers(len(self._rows), size=count)
        else:
            raise ValueError(f"{self._name} has nothing to draw")
        return places if isinstance(self._rows, range) else self._rows[places]

    def _advance(self, count: int, strategy: str) -> NDArray[Any]:
        first, total = self._places[strategy], len(self._rows)
        end = self._places[strategy] = min(first + count, total)
        if first == total:
            self._places[strategy] = 0
            raise OutOfRangeError(f"the epoch over {self._name} has ended")
        if strategy == "by_order":
            return np.arange(first, end)
        size = settings.shuffle_window
        starts = range(first + len(self._shuffled), end, size)
        windows = [
            start + settings.random.permutation(min(size, total - start)) for start in starts
        ]
        ready = np.concatenate([self._shuffled, *windows]) if windows else self._shuffled
        self._shuffled = ready[end - first :]
        return ready[: end - first]


class TraversalSampler(Sampler):
    def __init__(
        self,
        population: Population,
        batch_size: int,
        strategy: str,
        wrap: Callable[[NDArray[Any]], Any],
    ):
        if strategy not in _STRATEGIES:
            raise ValueError(f"the strategy must be one of {_STRATEGIES}, not {strategy!r}")
        self._population, self._strategy, self._wrap = population, strategy, wrap
        self._batch_size = positive(batch_size, "batch_size")

    def get(self) -> Any:
        """The next batch. After an epoch's last, it raises `OutOfRangeError` once."""
        return self._wrap(self._population.take(self._batch_size, self._strategy))
