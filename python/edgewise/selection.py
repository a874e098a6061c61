"""Reads an argument that names some nodes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise.arrays import to_indices, to_numpy
from edgewise.parts import NodeSet


def select(nodes: NodeSet, chosen: Any, what: str) -> NDArray[np.int64]:
    """The indices that a vector of indices, a mask or None for all stands for."""
    count = nodes.num_nodes
    values = np.arange(count) if chosen is None else to_numpy(chosen)
    if values.ndim != 1 or (values.dtype == bool and len(values) != count):
        raise ValueError(
            f"{what} must be a vector of indices or a mask of {count} nodes, "
            f"not {values.dtype} of shape {values.shape}"
        )
    if values.dtype == bool:
        return np.flatnonzero(values)
    indices = to_indices(values, f"{what} (Graph.index_of turns ids into indices)")
    outside = indices[(indices < 0) | (indices >= count)]
    if len(outside):
        raise IndexError(
            f"{what} has node {outside[0]}, but there are {count} of type {nodes.node_type!r}"
        )
    return indices.astype(np.int64)
