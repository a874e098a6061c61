"""Fetches the served columns of the next few batches while the current one is in use."""

from __future__ import annotations

import collections
import os
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgewise._core import Array
    from edgewise.graph import Graph
    from edgewise.loaders.batches import Field
    from edgewise.served import Request

    Built = tuple[Graph, dict[str, Array]]

_BATCHES_AHEAD = 3


class Lookahead:
    """A queue of batches, which holds only one unless served columns are being read."""

    def __init__(self) -> None:
        self._queue: collections.deque[tuple[Built, dict[Field, Request]]] = collections.deque()
        self._thread: ThreadPoolExecutor | None = None
        self._process = os.getpid()

    def has_room(self, batches_left: int, wanted: set[Field]) -> bool:
        if not self._queue:
            return True
        fetches = not wanted.isdisjoint(self._queue[0][1])
        return fetches and len(self._queue) < min(batches_left, 1 + _BATCHES_AHEAD)

    def add(self, built: Built, requests: dict[Field, Request]) -> None:
        self._queue.append((built, requests))

    def pop(self, wanted: set[Field]) -> Built:
        for _, requests in self._queue:
            for field in wanted.intersection(requests):
                if self._thread is None:
                    requests[field].prepare()
                    # Only one, so that a batch finds in the cache what the one before has fetched.
                    self._thread = ThreadPoolExecutor(1, "edgewise-ahead")
                requests[field].start(self._thread)
        return self._queue.popleft()[0]

    def __del__(self) -> None:
        if self._thread and self._process == os.getpid():
            self._thread.shutdown(wait=False, cancel_futures=True)
