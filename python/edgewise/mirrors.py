"""What the host knows of a GPU's index tensors, so that it need not wait to read them back."""

from __future__ import annotations

import functools
import weakref
from typing import TYPE_CHECKING, Any

from edgewise.columns import Column

if TYPE_CHECKING:
    from torch import Tensor

    from edgewise.adjacency import Adjacency

_mirrors: dict[int, tuple[Any, Mirror, object]] = {}


class Mirror:
    def __init__(self) -> None:
        self.values: Column | None = None
        self.adjacencies: dict[tuple[int, ...], Adjacency] = {}  # by their counts


def mirror_of(tensor: Tensor) -> Mirror:
    """It lasts until the tensor is gone, or until its version shows a write."""
    if tensor.is_inference():  # which has no version
        return Mirror()
    key, stamp = id(tensor), (tensor._version, tensor.data_ptr(), tensor.shape)
    if key not in _mirrors or _mirrors[key][0] != stamp:
        _mirrors[key] = stamp, Mirror(), weakref.ref(tensor, functools.partial(_mirrors.pop, key))
    return _mirrors[key][1]


def mirrored(tensor: Tensor) -> Tensor:
    """Its values on the CPU, which must not be written to."""
    import torch

    mirror = mirror_of(tensor)
    with torch.inference_mode(False):  # they may be saved for a backward pass later
        mirror.values = mirror.values or Column.of(tensor.cpu())
        values: Tensor = mirror.values.read()
    return values
