"""A whole graph's features, for the layers that read a batch's rows where they lie."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

from edgewise import _core
from edgewise.adjacency import hold_weakly
from edgewise.arrays import to_array, to_lasting_array
from edgewise.columns import HALF_TYPES, Column
from edgewise.loaders.scaled import ScaledColumn

if TYPE_CHECKING:
    from torch import Tensor

_by_key: dict[int, weakref.ref[InPlace]] = {}


class InPlace:
    """Made ahead of time, since a compiled model cannot call C to make a tensor. No row of
    `unchecked` may be read before `fetch_rows` has been given it, with `key`."""

    def __init__(self, table: Column, scaling: Tensor | None = None):
        import torch

        self.scaling = scaling
        self.array = to_lasting_array(table.values)
        with torch.inference_mode(False):
            self.unchecked: Tensor = torch._C._from_dlpack(self.array.unchecked_dlpack())
            self.key = torch.tensor(id(self), device="cpu")
        # Rows on disk are better left to the loader's threads, and no kernel widens as it reads.
        self.beats_gathering = table.dtype not in HALF_TYPES and _core.fits_in_memory(
            self.array.nbytes
        )
        hold_weakly(_by_key, id(self), self)


def in_place_of(x: Column) -> InPlace | None:
    if isinstance(x, ScaledColumn) and x.is_served:
        scaling = x.scaling_after_mean()
        return None if scaling is None else InPlace(x.table, scaling)
    return InPlace(x) if x.in_host_memory else None


def fetch_rows(key: Tensor, rows: Tensor) -> None:
    """Brings those rows into memory, and checks them."""
    table = _by_key[int(key)]()
    assert table is not None
    _core.fetch_rows(table.array, to_array(rows))
