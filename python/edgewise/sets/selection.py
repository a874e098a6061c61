"""Indexing, shuffling and splitting, for sequences of graphs whose subsets share their storage."""

from __future__ import annotations

import copy
import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_indices, to_numpy, to_tensor
from edgewise.loaders.base import seed_or_drawn

type Indices = range | NDArray[np.int64]


def is_single(key: Any) -> bool:
    return isinstance(key, int) or getattr(key, "ndim", None) == 0


def choose_one(indices: Indices, key: Any) -> int:
    place = operator.index(key)
    if not -len(indices) <= place < len(indices):
        raise IndexError(f"there is no graph {place}: there are {len(indices)}")
    return int(indices[place])


def choose(indices: Indices, key: Any) -> Indices:
    """Those at a slice, at a vector of places or where a mask is true."""
    if isinstance(key, slice):
        return indices[key]
    places = to_numpy(key)
    if places.ndim != 1 or (places.dtype == bool and len(places) != len(indices)):
        raise IndexError(
            f"expected an index, a slice, a vector of indices or a mask of {len(indices)} graphs, "
            f"not {places.dtype} of shape {places.shape}"
        )
    places = np.flatnonzero(places) if places.dtype == bool else to_indices(places, "indices")
    for extreme in (places.min(), places.max()) if len(places) else ():
        choose_one(indices, extreme)
    places = np.where(places < 0, places + np.int64(len(indices)), places.astype(np.int64))
    return np.asarray(
        indices.start + places * indices.step if isinstance(indices, range) else indices[places]
    )


def as_vector(indices: Indices) -> NDArray[np.int64]:
    if isinstance(indices, range):
        return np.arange(indices.start, indices.stop, indices.step)
    return indices


class Selection:
    """Some of the graphs in a storage. A subclass gives `_count` and `_item`."""

    _chosen: Indices | None = None

    def _count(self) -> int:
        raise NotImplementedError

    def _item(self, index: int) -> Any:
        raise NotImplementedError

    def indices(self) -> Indices:
        """Where its graphs are in the set or dataset that it was first taken from."""
        return range(self._count()) if self._chosen is None else self._chosen

    def __len__(self) -> int:
        return len(self.indices())

    def __getitem__(self, key: Any) -> Any:
        """A graph; or for a slice, a vector of indices or a mask, a subset."""
        if is_single(key):
            return self._item(choose_one(self.indices(), key))
        return self.index_select(key)

    def __iter__(self) -> Iterator[Any]:
        return (self._item(int(index)) for index in self.indices())

    def index_select(self, key: Any) -> Self:
        """The subset at a slice, a vector of indices or a mask. No graph is copied."""
        subset = copy.copy(self)
        subset._chosen = choose(self.indices(), key)
        return subset

    def shuffle(self, return_perm: bool = False, *, seed: int | None = None) -> Any:
        """The graphs in a random order. By default the seed comes from PyTorch's generator."""
        order = _core.epoch_order(len(self), True, seed_or_drawn(seed), 0)
        shuffled = self.index_select(to_numpy(order))
        return (shuffled, to_tensor(order)) if return_perm else shuffled

    def split(
        self, sizes: Sequence[float], *, shuffle: bool = True, seed: int | None = None
    ) -> list[Self]:
        """Disjoint subsets, by counts that add up to all or by fractions that add up to 1."""
        ends = np.cumsum([0, *sizes])
        total = len(self) if all(isinstance(size, Integral) for size in sizes) else 1
        if min(sizes, default=-1) < 0 or not math.isclose(ends[-1], total, abs_tol=1e-9):
            raise ValueError(
                f"sizes must be counts that add up to {len(self)}, or fractions that add up to 1, "
                f"not {list(sizes)}"
            )
        cuts = np.rint(ends * (len(self) / max(total, 1))).astype(int).tolist()
        whole = self.shuffle(seed=seed) if shuffle else self
        return [whole[begin:end] for begin, end in itertools.pairwise(cuts)]
