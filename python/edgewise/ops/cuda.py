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
from edgewise.ops.edges import SCHEMA, Edges, handle_of, remembered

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
    """An adjacency on one GPU."""

    def __init__(self, edges: Edges, device: torch.device):
        self._device, self._calls = device, 0
        self._send(edges, by_community=False)

    def _send(self, edges: Edges, by_community: bool) -> None:
        self._counts, packed = _core.cuda_pack(handle_of(*edges), by_community, _pinned)
        self._queued = devices.Queued(self._device, [packed.to(self._device, non_blocking=True)])

    def on(self, stream: Any, edges: Edges) -> Packed:
        self._calls += 1
        is_large = edges.num_src() == edges.num_dst() >= _LEAST_ORDERED_ROWS
        if self._calls == _CALLS_BEFORE_ORDERING and is_large:
            self._send(edges, by_community=True)
        return self._counts, lend(*self._queued.on(stream))


def _copy_of(edges: Edges, device: torch.device) -> _Copy:
    return remembered(edges, device, lambda: _Copy(edges, device))


def send_ahead(whole: Adjacency, block: Edges, device: torch.device, backward: bool) -> None:
    """Queues the copies that a layer will need of some leading rows of a batch's adjacency."""
    if block.num_dst() < whole.num_dst or block.num_src() < whole.num_src:
        whole.derived["block", block.num_src(), block.num_dst()] = Adjacency(handle_of(*block))
    for edges in (block, block.flip())[: 1 + backward]:
        _copy_of(edges, device)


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
        return _copy_of(edges, self._device).on(self._stream, edges)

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
