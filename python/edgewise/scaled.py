"""Standardised features that are made from a table's rows as they are gathered."""

from __future__ import annotations

from typing import TYPE_CHECKING

from edgewise import _core
from edgewise.arrays import to_array
from edgewise.columns import Column
from edgewise.served import ServedColumn

if TYPE_CHECKING:
    from edgewise._core import ScalingParts


class ScaledColumn(ServedColumn):
    """`scaling` is an ew_scaling of include/edgewise/batch.h, which loaders' threads apply."""

    def __init__(self, table: Column, scaling: ScalingParts):
        super().__init__(
            lambda rows: _core.gather_scaled(to_array(table.values), to_array(rows), scaling),
            (table.shape[0], to_array(scaling[1]).shape[0]),
        )
        self.table, self.scaling = table, scaling
