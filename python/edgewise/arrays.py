"""Conversions between the C library's arrays, NumPy's and PyTorch's, none of which copies."""

from __future__ import annotations

import copyreg
import ctypes
import sys
import weakref
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise._core import Array

if TYPE_CHECKING:
    from torch import Tensor, UntypedStorage

_keepers: weakref.WeakValueDictionary[tuple[int, int], UntypedStorage] = (
    weakref.WeakValueDictionary()
)


def is_tensor(value: object) -> TypeGuard[Tensor]:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def unwrapped(tensor: Tensor) -> Tensor:
    """PyG's `EdgeIndex` and `Index` hold their numbers in another tensor."""
    inner: Tensor = tensor.as_tensor() if hasattr(tensor, "as_tensor") else tensor
    return inner


def to_tensor(values: Any) -> Tensor:
    """An Array, or anything that `to_array` takes, as a tensor."""
    import torch

    if isinstance(values, torch.Tensor):
        return values
    if torch.compiler.is_dynamo_compiling():  # which cannot call C
        torch._dynamo.graph_break(msg="read a graph's columns, such as g.x, before a compiled call")
    tensor: Tensor = torch._C._from_dlpack(to_array(values).dlpack())
    return tensor


def to_numpy(values: Any) -> NDArray[Any]:
    """An Array, a tensor or a sequence as a NumPy array."""
    if is_tensor(values):
        return unwrapped(values).numpy(force=True)
    # np.asarray alone would swallow a damaged store's error.
    return np.asarray(memoryview(values) if isinstance(values, Array) else values)


def to_array(values: Any) -> Array:
    """A tensor or NumPy array as an Array. It is copied only if strided or on another device."""
    if isinstance(values, Array):
        return values
    if is_tensor(values):
        return _core.as_array(
            sys.modules["torch"]._C._to_dlpack(unwrapped(values).cpu().contiguous())
        )
    return _core.as_array(np.require(values, requirements=["C", "A"]))


def to_lasting_array(values: Any) -> Array:
    """`to_array`, for C to read after this call has returned.

    Holding a tensor does not hold its memory: `share_memory_`, which sending it to a process
    calls, frees that. So the memory is handed to a storage that nobody else can reach.
    """
    if not is_tensor(values):
        return to_array(values)
    tensor = unwrapped(values).detach().cpu().contiguous()
    storage = tensor.untyped_storage()
    is_fixed = not tensor.numel() or storage.is_shared() or tensor.is_pinned()
    if not is_fixed and hasattr(storage, "_swap_data_ptr_"):  # older PyTorch has no way
        layout = tensor.storage_offset(), tensor.shape, tensor.stride()
        tensor = tensor.new_empty(0).set_(_keeper_of(storage), *layout)
    return to_array(tensor)


def _keeper_of(storage: UntypedStorage) -> UntypedStorage:
    """Afterwards it owns the storage's memory, and the storage holds it in turn."""
    import torch

    address, size = key = storage.data_ptr(), storage.nbytes()
    if (keeper := _keepers.get(key)) is None:
        alias: Any = (ctypes.c_char * size).from_address(address)
        alias.owner = keeper = torch.frombuffer(alias, dtype=torch.uint8).untyped_storage()
        storage._swap_data_ptr_(keeper)  # type: ignore[attr-defined]
        _keepers[key] = keeper
    return keeper


def to_indices(values: Any, what: str) -> NDArray[Any]:
    """Integers of any kind as an int32 or int64 array."""
    indices = to_numpy(values)
    if indices.dtype in (np.int32, np.int64):
        return indices
    if indices.dtype.kind not in "iu" and indices.size:
        raise TypeError(f"{what} must hold integers, not {indices.dtype}")
    return indices.astype(np.int64)


def _from_bytes(content: bytes, dtype: str, shape: tuple[int, ...]) -> Array:
    return to_array(np.frombuffer(content, np.uint8).copy()).reinterpret(dtype, shape)


def _pickle(array: Array) -> tuple[Any, ...]:
    content = bytes(array.reinterpret("uint8", (array.nbytes,)))
    return _from_bytes, (content, array.dtype, array.shape)


copyreg.pickle(Array, _pickle)
