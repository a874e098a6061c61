"""The times of a graph's nodes and edges, as integers that compare as they do."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise.errors import NotFoundError
from edgewise.graph import Graph
from edgewise.orders import numbers_in
from edgewise.parts import EdgeType

_LEAST, _MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class Times:
    """The column `name` of each node type and relation that has it."""

    def __init__(self, graph: Graph, name: str):
        parts: dict[Any, Any] = {**graph.node_sets, **graph.relations}
        self.name = name
        self.values: dict[str | EdgeType, NDArray[Any]] = {
            # Copies, since a tensor's memory moves when it is sent to a worker process.
            key: numbers_in(part, name).copy()
            for key, part in parts.items()
            if name in part.data
        }
        if not self.values:
            raise NotFoundError(f"no node type or relation has the time column {name!r}")
        self._are_floats = any(values.dtype.kind == "f" for values in self.values.values())

    def comparable(self, times: NDArray[Any], what: str) -> NDArray[np.int64]:
        missing = np.isnan(times) if times.dtype.kind == "f" else times == _LEAST
        if missing.any():
            raise ValueError(f"{what} has no time in row {missing.argmax()}")
        if not self._are_floats:
            if times.dtype.kind == "f":
                times = np.floor(times.astype(np.float64)).clip(-(2.0**63) + 1024, 2.0**63 - 1024)
            return times.astype(np.int64, copy=False)
        bits: NDArray[np.int64] = np.add(times, 0.0, dtype=np.float64).view(np.int64)  # -0 is 0
        return bits ^ (bits >> 63 & _MOST)


def times_of(times: Times | None, part: str | EdgeType) -> NDArray[np.int64] | None:
    """Those of a node type or relation, if there are times and it has any."""
    if times is None or part not in times.values:
        return None
    return times.comparable(times.values[part], f"column {times.name!r} of {part!r}")
