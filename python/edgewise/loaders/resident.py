"""Feature tables that stay on a GPU, so that a batch brings only the indices of its rows."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
import torch

from edgewise import _core, devices
from edgewise.arrays import to_array
from edgewise.columns import Column, Kind
from edgewise.loaders.batches import GatheredColumn
from edgewise.loaders.scaled import ScaledColumn

_SHARE_OF_FREE_MEMORY = 0.5
_BYTES_AT_ONCE = 64 << 20

# Loaders of one graph share a copy, which lives as long as one of them or of their batches does.
_copies: weakref.WeakValueDictionary[tuple[Any, ...], DeviceTable] = weakref.WeakValueDictionary()


class DeviceTable(Column):
    def __init__(self, table: Column, dtype: torch.dtype, device: torch.device):
        with torch.inference_mode(False):
            values = torch.empty(table.shape, dtype=dtype, device=device)
            step = max(_BYTES_AT_ONCE // max(table.width * dtype.itemsize, 1), 1)
            for first in range(0, len(values), step):
                rows = Column.of(np.arange(first, min(first + step, len(values))))
                values[first : first + step] = devices.sent(Column(table.take(rows)).read(), device)
        super().__init__(values, table.kind, table.strings)
        self.source, self.queued = table, devices.Queued(device, [values])


class ResidentRows(GatheredColumn):
    """A batch's rows of a table on its device. A first layer may read them where they lie."""

    def __init__(self, table: Column, rows: Column):
        super().__init__(lambda: table.take(rows), table, rows)


def table_on(device: torch.device, table: Column) -> Column | None:
    """The table there, as it is now, unless it lies elsewhere, is learned or does not fit."""
    stored = table.table if isinstance(table, ScaledColumn) and table.is_served else table
    if table.kind == Kind.TEXT or stored.is_served:
        return None
    if not stored.in_host_memory:
        return table if table.read().device == device else None
    dtype = getattr(torch, table.dtype)
    size = table.shape[0] * table.width * dtype.itemsize
    module = torch.get_device_module(device)
    free, total = module.mem_get_info(device)
    free += module.memory_reserved(device) - module.memory_allocated(device)  # in PyTorch's pool
    if size > total * _SHARE_OF_FREE_MEMORY:
        return None
    key = id(table), device, _core.checksum(to_array(stored.values))
    if (copy := _copies.get(key)) is not None:
        copy.queued.on(devices.current_stream(device))
    elif size <= free * _SHARE_OF_FREE_MEMORY:
        copy = _copies[key] = DeviceTable(table, dtype, device)
    return copy
