"""The rows that were fetched most recently, in bounded memory."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_numpy

_BYTES_PER_SLOT = 16  # its node and its last use


class RowCache:
    def __init__(self, num_nodes: int, width: int, size: int):
        capacity = min(num_nodes, size // (4 * width + _BYTES_PER_SLOT))
        # Pages that are never written take no memory.
        self._rows = np.zeros((capacity, width), np.float32)
        self._node_in = np.zeros(capacity, np.int64)
        self._last_use = np.zeros(capacity, np.int64)
        self._slot_of = np.full(num_nodes, -1, np.int32)
        self._filled = self._clock = 0
        self._lock = threading.Lock()

    def look_up(self, nodes: NDArray[Any]) -> tuple[NDArray[np.float32], NDArray[Any]]:
        """A row for each node, and the places of those that it lacks."""
        with self._lock:
            self._clock += 1
            slots = self._slot_of[nodes].astype(np.int64)
            absent = slots < 0
            if self._filled < len(self._slot_of):  # or nothing will ever be evicted
                self._last_use[slots[~absent]] = self._clock
            rows = _core.gather_or(self._rows, slots, self._filled, np.zeros(1, np.float32))
        return to_numpy(rows), np.flatnonzero(absent)

    def add(self, nodes: NDArray[Any], rows: NDArray[np.float32]) -> None:
        """Distinct nodes. They displace none that the latest look-up found, so a batch that is
        larger than the cache does not empty it."""
        with self._lock:
            new = np.flatnonzero(self._slot_of[nodes] < 0)
            slots = self._make_room(len(new))
            new = new[: len(slots)]
            self._rows[slots] = rows[new]
            self._node_in[slots], self._slot_of[nodes[new]] = nodes[new], slots
            self._last_use[slots] = self._clock

    def _make_room(self, count: int) -> NDArray[Any]:
        unused = np.arange(self._filled, min(self._filled + count, len(self._rows)))
        oldest = unused[:0]
        if wanted := min(count - len(unused), self._filled):
            oldest = np.argpartition(self._last_use[: self._filled], wanted - 1)[:wanted]
            oldest = oldest[self._last_use[oldest] < self._clock]
            self._slot_of[self._node_in[oldest]] = -1
        self._filled += len(unused)
        return np.concatenate([unused, oldest])
