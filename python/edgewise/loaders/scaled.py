"""Standardised features that are made from a table's rows as they are gathered."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from edgewise import _core
from edgewise.arrays import to_array, to_numpy, to_tensor
from edgewise.columns import Column
from edgewise.served import ServedColumn

if TYPE_CHECKING:
    from torch import Tensor

    from edgewise._core import ScalingParts

_MOST_CENTER_OVER_SCALE = 8  # which costs a mean three of its 24 bits
_LARGEST_SCALE = 1e18  # far from what would overflow a sum


class ScaledColumn(ServedColumn):
    """`scaling` is an ew_scaling of include/edgewise/batch.h, which loaders' threads apply."""

    def __init__(self, table: Column, scaling: ScalingParts):
        super().__init__(
            lambda rows: _core.gather_scaled(to_array(table.values), to_array(rows), scaling),
            (table.shape[0], to_array(scaling[1]).shape[0]),
        )
        self.table, self.scaling = table, scaling

    def scaling_after_mean(self) -> Tensor | None:
        """The centers and scales, if a kernel may apply them to means of the table's rows."""
        stretches, center, scale = map(to_numpy, self.scaling)
        is_whole = self.table.shape == self.shape and len(stretches) == 1
        is_mild = (abs(center) / _MOST_CENTER_OVER_SCALE <= scale) & (scale <= _LARGEST_SCALE)
        if is_whole and self.table.dtype == "float32" and is_mild.all():
            return to_tensor(np.stack([center, scale]))
        return None
