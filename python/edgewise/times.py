"""The times of a graph's nodes and edges, as integers that compare as they do."""

from __future__ import annotations

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise.arrays import is_tensor
from edgewise.columns import Kind
from edgewise.errors import NotFoundError
from edgewise.graph import Graph
from edgewise.orders import as_numbers, holder_of, numbers_in
from edgewise.parts import EdgeType, Part

_LEAST, _MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class _ServedTimes:
    """Stands for their array, and fetches the rows that are indexed."""

    def __init__(self, part: Part, name: str):
        self._part, self._name = part.copy(), name
        self.dtype = self[[]].dtype

    def __getitem__(self, rows: Any) -> NDArray[Any]:
        return numbers_in(self._part, self._name, rows)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return self[np.arange(holder_of(self._part, self._name).shape[0])]


class Times:
    """The column `name` of each node type and relation that has it."""

    def __init__(self, graph: Graph, name: str):
        parts: dict[Any, Any] = {**graph.node_sets, **graph.relations}
        self.name = name
        self.values: dict[str | EdgeType, Any] = {
            # Copies, since a tensor's memory moves when it is sent to a worker process.
            key: _ServedTimes(part, name)
            if holder_of(part, name).is_served
            else numbers_in(part, name).copy()
            for key, part in parts.items()
            if name in part.data
        }
        if not self.values:
            raise NotFoundError(f"no node type or relation has the time column {name!r}")
        self.are_floats = any(values.dtype.kind == "f" for values in self.values.values())
        columns = (part.data.raw.get(name) for part in parts.values())
        self._are_dates = any(column and column.kind == Kind.TIME for column in columns)

    def read(self, given: Any, what: str) -> NDArray[Any]:
        """A user's times, in the column's units."""
        if not is_tensor(given):
            given = _with_numpy_dates(np.asarray(given))
            if given.dtype.kind == "M" and not self._are_dates:
                raise TypeError(
                    f"{what} holds dates, but column {self.name!r} holds numbers: "
                    "give numbers in its unit"
                )
        return as_numbers(given, what)

    def comparable(self, times: NDArray[Any], what: str, rows: Any = None) -> NDArray[np.int64]:
        missing = np.isnan(times) if times.dtype.kind == "f" else times == _LEAST
        if missing.any():
            row = missing.argmax() if rows is None else rows[missing].min()
            raise ValueError(f"{what} has no time in row {row}")
        if not self.are_floats:
            if times.dtype.kind == "f":
                times = np.floor(times.astype(np.float64)).clip(-(2.0**63) + 1024, 2.0**63 - 1024)
            return times.astype(np.int64, copy=False)
        return ordered_bits(times)


def ordered_bits(numbers: NDArray[Any]) -> NDArray[np.int64]:
    """Integers that compare as these floats do."""
    bits: NDArray[np.int64] = np.add(numbers, 0.0, dtype=np.float64).view(np.int64)  # -0 is 0
    return bits ^ (bits >> 63 & _MOST)


def _with_numpy_dates(values: NDArray[Any]) -> NDArray[Any]:
    """Python's and pandas' dates as datetime64, in UTC if they have a zone."""
    if not values.size or not all(isinstance(value, datetime.date) for value in values.flat):
        return values
    dates = [
        date.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(date, "tzinfo", 0) else date
        for date in values.flat
    ]
    known = [date if date == date else None for date in dates]  # NumPy refuses pandas' NaT
    return np.array(known, "datetime64[us]").reshape(values.shape)


def times_of(
    times: Times | None, part: str | EdgeType, rows: Any = None
) -> NDArray[np.int64] | None:
    """Those of a node type or relation, or of some rows of it, if it has any."""
    if times is None or part not in times.values:
        return None
    values = np.asarray(times.values[part]) if rows is None else times.values[part][rows]
    return times.comparable(values, f"column {times.name!r} of {part!r}", rows)
