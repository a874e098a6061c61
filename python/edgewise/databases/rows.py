"""A source's record batches, as the importer's C code takes them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_numpy
from edgewise.databases.remote import element_names
from edgewise.databases.source import NodeTable
from edgewise.ids import Ids
from edgewise.tables.plans import Role, Use


def to_matrix(
    rows: pa.Table, lengths: Iterable[int], name: str
) -> tuple[NDArray[np.float32], bool]:
    """The columns side by side, and whether any value is missing or not finite. A column's length
    is that of its lists, or 0."""
    uses = tuple(Use(n, Role.FEATURE, "", "x", length) for n, length in enumerate(lengths))
    table = _core.table_open(rows.__arrow_c_stream__(), name.encode(), len(rows), False, None)
    matrix, has_gaps = _core.table_to_matrix(table, uses)
    return to_numpy(matrix), has_gaps


def first_gap(matrix: NDArray[Any], lengths: dict[str, int]) -> tuple[int, str]:
    """Its row and its column's name."""
    row, place = np.argwhere(~np.isfinite(matrix))[0]
    return int(row), element_names(lengths)[place]


def ids_at(ids: Ids, nodes: NDArray[Any], table: NodeTable) -> pa.Array:
    """The nodes' ids in the table's own type, with no Python object for each."""
    if ids.parts is None or (text := ids.parts[1]) is None:
        return as_ids(ids.id_of(nodes), table)
    offsets, content = (pa.py_buffer(memoryview(array)) for array in text)
    return as_ids(pa.LargeStringArray.from_buffers(ids.count, offsets, content).take(nodes), table)


def as_ids(ids: Any, table: NodeTable) -> pa.Array:
    try:
        given = ids if isinstance(ids, pa.Array) else pa.array(ids)
        if pa.types.is_boolean(given.type):
            raise ValueError("these are a mask")
        converted = given.cast(table.id_type)
        # "007" is not the id 7.
        if converted.null_count or (len(given) and not converted.cast(given.type).equals(given)):
            raise ValueError("some of these are not plain numbers")
    except (pa.ArrowException, ValueError) as error:
        raise ValueError(f"{table.name!r} has ids of type {table.id_type}: {error}") from None
    return converted
