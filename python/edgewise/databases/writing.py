"""Predictions and embeddings, as the record batches that a source writes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from edgewise.arrays import is_tensor, to_numpy
from edgewise.databases.rows import as_ids
from edgewise.databases.source import NodeTable

_BYTES_AT_ONCE = 16 << 20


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
        return pa.FixedSizeListArray.from_arrays(pa.array(values.ravel()), values.shape[1])
    column = pa.array(values)
    if pa.types.is_list(column.type) and count:
        return column.cast(pa.list_(column.type.value_type, len(column[0])))
    return column
