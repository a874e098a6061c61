"""Runs the kernels on a GPU, with PyTorch's current stream and its allocator.

An adjacency stays in host memory, where it is checked and planned. A packed copy goes to each GPU
that it is used on, and lives as long as it does.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from edgewise import _core, devices
from edgewise.adjacency import Adjacency
from edgewise.errors import DeviceError
from edgewise.ops.bridge import Operator, lend
from edgewise.ops.edges import SCHEMA, Edges, handle_of, remember, remembered

if TYPE_CHECKING:
    from edgewise._core import Handle, Packed, Queue

_DRIVER = "libcuda.so.1"
# Ordering a graph's rows by community takes long, so it waits until the graph is in steady use.
_CALLS_BEFORE_ORDERING, _LEAST_ORDERED_ROWS = 32, 1 << 16

_served_type: str | None = None


def use_cuda_kernels(enabled: bool = True) -> None:
    """Runs the operators on CUDA tensors as Edgewise's own kernels, or as plain PyTorch, which is
    the default unless the variable EDGEWISE_CUDA_KERNELS is 1. Call it before any operator."""
    global _served_type
    _served_type = "cuda" if enabled and torch.version.cuda else None


use_cuda_kernels(os.environ.get("EDGEWISE_CUDA_KERNELS") == "1")


def serves(device: torch.device) -> bool:
    return device.type == _served_type


def has_kernels(tensor: Tensor) -> bool:
    return tensor.is_cpu or serves(tensor.device)


def compiler_library() -> str:
    """The NVRTC of PyTorch's own CUDA: from the package that came with it, or else the system's."""
    name = f"libnvrtc.so.{(torch.version.cuda or '').partition('.')[0]}"
    packages = Path(torch.__file__).parents[1]
    return str(next(packages.glob(f"nvidia/*/lib/{name}"), name))


@functools.cache
def _gpu(index: int) -> Handle:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "edgewise")
    with contextlib.suppress(OSError):  # then kernels are compiled in each process
        cache.mkdir(0o700, parents=True, exist_ok=True)
    compiler = Path(compiler_library())
    if compiler.is_absolute():  # NVRTC 13.0 does not look for this beside itself
        for builtins in compiler.parent.glob("libnvrtc-builtins.so.*"):
            ctypes.CDLL(str(builtins))
    return _core.cuda_open(os.fsencode(_DRIVER), bytes(compiler), bytes(cache), index)


def _pinned(dtype: str, shape: tuple[int, ...]) -> Tensor:
    return devices.pinned(shape, getattr(torch, dtype))


class _Copy:
    """An adjacency on one GPU, in bytes that it may share with others."""

    def __init__(self, counts: tuple[int, ...], queued: devices.Queued):
        self.counts, self.queued, self.calls = counts, queued, 0


def _send(
    adjacencies: list[Edges], device: torch.device, by_community: bool = False
) -> list[_Copy]:
    handles = [(handle_of(*edges[:4], False), edges.flipped) for edges in adjacencies]
    counts, packed = _core.cuda_pack(handles, by_community, _pinned)
    queued = devices.Queued(device, [packed.to(device, non_blocking=True)])
    return [_Copy(own, queued) for own in counts]


def send_ahead(blocks: list[tuple[Adjacency, Edges]], device: torch.device) -> None:
    """Queues, as one copy, what layers will need of the leading rows of a batch's adjacencies."""
    for whole, block in blocks:
        key = "block", block.columns, block.offsets.shape[0] - 1
        if key[1:] != (whole.num_src, whole.num_dst) and key not in whole.derived:
            whole.derived[key] = Adjacency(handle_of(*block[:4], False))
    adjacencies = [block for _, block in blocks]
    for block, copy in zip(adjacencies, _send(adjacencies, device), strict=True):
        remember(block, device, copy)


class Call:
    """The arguments that all of the extension's GPU functions take."""

    def __init__(self, device: torch.device):
        def allocate(dtype: str, shape: tuple[int, ...]) -> Tensor:
            return torch.empty(shape, dtype=getattr(torch, dtype), device=device)

        # A replay would repeat the dropout, and read an adjacency that may since have been freed.
        if torch.get_device_module(device).is_current_stream_capturing():
            raise DeviceError("Edgewise's kernels cannot be captured in a CUDA graph")
        self._device, self._stream = device, devices.current_stream(device)
        self.queue: Queue = _gpu(device.index), self._stream.cuda_stream, allocate

    def packed(self, edges: Edges) -> Packed:
        copy = remembered(edges, self._device, lambda: _send([edges], self._device)[0])
        copy.calls += 1
        if (
            copy.calls == _CALLS_BEFORE_ORDERING
            and edges.num_src() == edges.num_dst() >= _LEAST_ORDERED_ROWS
        ):
            [ordered] = _send([edges], self._device, by_community=True)
            copy.counts, copy.queued = ordered.counts, ordered.queued
        return copy.counts, lend(*copy.queued.on(self._stream))

    def lend(self, tensor: Tensor | None) -> Any:
        if tensor is not None and tensor.device != self._device:
            raise ValueError(f"expected one device, not {self._device} and {tensor.device}")
        return lend(tensor)


def _degrees_kernel(*args: Any) -> Tensor:
    edges, device = Edges(*args[:5]), args[5].device

    def send() -> devices.Queued:
        return devices.Queued(device, [devices.sent(edges.in_degrees(), device)])

    [degrees] = remembered(edges, ("degrees", device), send).on(devices.current_stream(device))
    return degrees.clone()


degrees_beside = Operator(
    f"degrees_beside({SCHEMA}, Tensor like) -> Tensor",
    _degrees_kernel,
    lambda *args: args[5].new_empty(Edges(*args[:5]).num_dst(), dtype=torch.int64),
)
