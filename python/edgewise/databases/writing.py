"""Predictions and embeddings, as the record batches that a source writes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.arrays import is_tensor, to_numpy
from edgewise.databases.rows import as_ids
from edgewise.databases.source import NodeTable

_BYTES_AT_ONCE = 16 << 20
_WRITTEN_AS = {
    pa.float16(): pa.float32(),
    pa.large_string(): pa.string(),
    pa.string_view(): pa.string(),
}


def to_batches(
    blocks: Iterable[tuple[list[Any], Mapping[str, Any]]], ends: list[NodeTable]
) -> Iterator[pa.RecordBatch]:
    """A block has a list of ids for each of the `ends`, and columns by name."""
    for ids, columns in blocks:
        keys = [as_ids(_plain(own), table) for own, table in zip(ids, ends, strict=True)]
        if len(keys) == 1 and len(keys[0].unique()) < len(keys[0]):
            raise ValueError("an id is repeated, so its values would be in doubt")
        values = [_column(name, own, len(keys[0])) for name, own in columns.items()]
        names = [f"~{place}" for place in range(len(keys))]
        batch = pa.record_batch(keys + values, [*names, *columns])
        step = max(1, len(batch) * _BYTES_AT_ONCE // max(batch.nbytes, 1))
        yield from (batch.slice(start, step) for start in range(0, len(batch), step))


def _plain(values: Any) -> Any:
    if not is_tensor(values):
        return values
    is_narrow = values.is_floating_point() and values.element_size() < 4
    return to_numpy(values.float() if is_narrow else values)


def _column(name: str, values: Any, count: int) -> pa.Array:
    values = _plain(values)
    if len(values) != count:
        raise ValueError(f"{name!r} has {len(values):,} rows for {count:,} ids")
    if getattr(values, "ndim", 1) > 2:
        raise ValueError(f"{name!r} has shape {values.shape}: give a value or a vector for each id")
    if getattr(values, "ndim", 1) == 2:
        matrix = np.asarray(values)
        values = pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), matrix.shape[1])
    column = values if isinstance(values, pa.Array) else pa.array(values)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if not (pa.types.is_list(column.type) or pa.types.is_fixed_size_list(column.type)):
        return column.cast(_WRITTEN_AS.get(column.type, column.type))
    lengths = pc.list_value_length(column).drop_null().unique().to_pylist()
    if len(lengths) > 1:
        raise ValueError(f"{name!r} has vectors of {lengths[0]} and of {lengths[1]} numbers")
    element = _WRITTEN_AS.get(column.type.value_type, column.type.value_type)
    return column.cast(pa.list_(element, *lengths))
