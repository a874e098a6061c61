"""A relation's edges in order of weight or time, which the samplers draw from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import is_tensor, to_array, to_numpy
from edgewise.columns import Column, Kind
from edgewise.parts import Part, Relation

if TYPE_CHECKING:
    from edgewise._core import OrderParts


def as_numbers(values: Any, what: str) -> NDArray[Any]:
    """One number for each row, given as a vector or as a matrix of one column."""
    if is_tensor(values) and values.is_floating_point() and values.element_size() < 4:
        values = values.float()
    numbers = to_numpy(values)
    if numbers.dtype.kind == "M":
        numbers = numbers.astype("datetime64[us]").view(np.int64)
    if numbers.dtype.kind not in "biuf" or numbers.ndim == 0 or numbers.size != len(numbers):
        raise TypeError(
            f"{what} must have a number for each row, not {numbers.dtype} of shape {numbers.shape}"
        )
    return numbers.reshape(-1)


def numbers_in(part: Part, name: str, rows: Any = None) -> NDArray[Any]:
    """Such a column of a node type or relation, or some rows of it."""
    data, column = part.data, holder_of(part, name)
    if name in data.raw and column.kind in (Kind.TEXT, Kind.CATEGORY):
        raise TypeError(f"column {name!r} holds text, not numbers")
    if rows is not None:
        taken = column.at(np.asarray(rows, np.int64))
        data = data.with_columns({name if name in data.raw else "": taken})
    return as_numbers(data[name], f"column {name!r}")


def holder_of(part: Part, name: str) -> Column:
    """The column of that name, or else the matrix with such a part."""
    matrix = None if name in part.data.raw else part.data.matrix_with(name)
    return matrix or part.data.column(name)


def as_weights(numbers: NDArray[Any]) -> NDArray[Any]:
    return numbers if numbers.dtype == np.float32 else numbers.astype(np.float64, copy=False)


def edge_order(
    relation: Relation,
    outgoing: bool,
    weights: NDArray[Any] | None = None,
    edge_times: NDArray[np.int64] | None = None,
    neighbor_times: NDArray[np.int64] | None = None,
) -> OrderParts:
    """ew_edge_order of include/edgewise/order.h, with a row for each source if `outgoing`.
    The adjacency keeps the latest one for as long as the keys have the same content."""
    weights = None if weights is None else as_weights(weights)
    keys = [key if key is None else to_array(key) for key in (weights, edge_times, neighbor_times)]
    content = [key and (key.dtype, key.shape, _core.checksum(key)) for key in keys]
    adjacency, slot = relation.adjacency, ("order", outgoing)
    known_content, order = adjacency.derived.get(slot, (None, None))
    if known_content != content:
        handle = _core.adjacency_reversed(adjacency.handle) if outgoing else adjacency.handle
        try:
            order = _core.edge_order(handle, *keys)
        except ValueError as error:
            raise ValueError(f"relation {relation.edge_type}: {error}") from None
        adjacency.derived[slot] = content, order
    result: OrderParts = order
    return result
