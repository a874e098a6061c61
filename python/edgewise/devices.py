"""Moving tensors to a GPU without waiting for it."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any, cast

from edgewise.columns import Column, Kind
from edgewise.lazy import LazyColumn
from edgewise.mirrors import mirror_of

if TYPE_CHECKING:
    import torch
    from torch import Tensor

    from edgewise.adjacency import Adjacency

STREAMED = {"cuda"}  # the kinds of device that have streams and pinned memory


def pinned(shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """PyTorch reuses this memory only once the copies that read it are done."""
    import torch

    return torch.empty(shape, dtype=dtype, device="cpu", pin_memory=True)


def sent(tensor: Tensor, device: torch.device, alone: bool = False) -> Tensor:
    """The tensor on that device. From ordinary memory, a copy would wait for all queued work.
    `alone` is for threads beside the samplers, whose cores PyTorch's team would take."""
    import torch

    is_plain = tensor.is_cpu and not tensor.requires_grad and not torch.compiler.is_compiling()
    if not is_plain or device.type not in STREAMED:
        return tensor.to(device)
    staged = pinned(tensor.shape, tensor.dtype)
    if alone and type(tensor) is torch.Tensor and tensor.is_contiguous():
        ctypes.memmove(staged.data_ptr(), tensor.data_ptr(), tensor.nbytes)
    else:
        staged.copy_(tensor)
    return staged.to(device, non_blocking=True)


def current_stream(device: torch.device) -> Any:
    import torch

    return torch.get_device_module(device).current_stream(device)


class Queued:
    """Tensors whose making has been queued on the current stream, and that any stream may use."""

    def __init__(self, device: torch.device, tensors: list[Tensor]):
        stream = current_stream(device)
        self._tensors, self._streams, self._made = tensors, {stream}, stream.record_event()

    def on(self, stream: Any) -> list[Tensor]:
        if stream not in self._streams:
            stream.wait_event(self._made)
            for tensor in self._tensors:
                tensor.record_stream(stream)
            self._streams.add(stream)
        return self._tensors


class MovedColumn(LazyColumn):
    """One that goes to a device when it is first read."""

    @property
    def in_host_memory(self) -> bool:
        return self._make is None and super().in_host_memory


class Move:
    """What `to(device)` does with each piece of a graph."""

    def __init__(self, device: torch.device | str, non_blocking: bool = False):
        import torch

        self.device, self._non_blocking = torch.device(device), non_blocking

    def tensor(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, non_blocking=self._non_blocking)

    def attribute(self, tensor: Tensor) -> Tensor:
        """Such as `batch` and `ptr`, which pooling reads on the host."""
        import torch

        if tensor.is_floating_point() or not tensor.is_cpu or self.device.type not in STREAMED:
            return self.tensor(tensor)
        with torch.inference_mode(False):
            moved = self.tensor(tensor)
            mirror_of(moved).values = Column.of(tensor.clone())
        return moved

    def edge_index(self, column: Column, adjacency: Adjacency) -> Column:
        """A layer that is given it in place of the graph then finds the adjacency."""
        import torch

        def read() -> Tensor:
            with torch.inference_mode(False):
                result, source = moved.read(), column.read()
            if source.is_cpu and not source.is_inference() and source._version == 0:  # unedited
                mirror = mirror_of(result)
                mirror.values = LazyColumn(adjacency.to_coo, column.shape)
                mirror.adjacencies[adjacency.num_src, adjacency.num_dst] = adjacency
            return cast("Tensor", result)

        moved = self.column("edge_index", column)
        if self.device.type not in STREAMED:
            return moved
        is_sent = not isinstance(moved, MovedColumn)
        return Column(read()) if is_sent else MovedColumn(read, column.shape, column)

    def column(self, name: str, column: Column) -> Column:
        if column.kind == Kind.TEXT:
            return column
        if name == "edge_index" and self.device.type != "cpu":  # which the layers do not read
            return MovedColumn(lambda: sent(column.read(), self.device), column.shape, column)
        return Column(self.tensor(column.read()), column.kind, column.strings)

    def columns(self, raw: dict[str, Column]) -> dict[str, Column]:
        return {name: self.column(name, column) for name, column in raw.items()}
