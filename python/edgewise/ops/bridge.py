"""Makes a C kernel a PyTorch operator."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from edgewise import threads

threads.share_torch_threads()

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
# A CUDA graph would not repeat the work that they do on the host. PyTorch 2.7 lacks that tag.
_TAGS = [
    getattr(torch.Tag, n) for n in ("pt2_compliant_tag", "cudagraph_unsafe") if n in dir(torch.Tag)
]
_library = torch.library.Library("edgewise", "FRAGMENT")


def lend(tensor: Tensor | None) -> Any:
    """A tensor as the extension module takes it."""
    return None if tensor is None else torch._C._to_dlpack(tensor.contiguous())


def adopt(array: Any, or_empty_like: Tensor | None = None) -> Tensor:
    """A kernel's result as a tensor. Operators cannot return None, so they return it empty."""
    if array is None and or_empty_like is not None:
        return or_empty_like.new_empty(0)
    tensor: Tensor = torch._C._from_dlpack(array.dlpack())
    return tensor


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)


def alike(*tensors: Any) -> tuple[Any, ...]:
    """Checks that the operands, of which some may be None, are tensors on one device with one type.
    Under autocast, where types get mixed, it gives them all the widest."""
    first, is_mixed = None, False
    for tensor in tensors:
        if tensor is None:
            continue
        if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
            found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
            raise TypeError(f"expected a tensor of floats, not {found}")
        if first is None:
            first = tensor
        elif tensor.device != first.device:
            raise ValueError(f"expected one device, not {first.device} and {tensor.device}")
        elif tensor.dtype != first.dtype:
            if not torch.is_autocast_enabled(tensor.device.type):
                raise TypeError(
                    f"expected operands of one type, not {first.dtype} and {tensor.dtype}"
                )
            is_mixed = True
    if not is_mixed:
        return tensors
    widest = functools.reduce(torch.promote_types, [t.dtype for t in tensors if t is not None])
    return tuple(t if t is None else t.to(widest) for t in tensors)


def number_of(name: Any, names: tuple[str, ...], what: str) -> int:
    """The value of a C enumeration whose members have these names."""
    if name not in names:
        raise ValueError(f"expected {what} among {names}, not {name!r}")
    return names.index(name)


def dropout_key(probability: float) -> Tensor | None:
    """Drawn from PyTorch's generator, so that its seed governs the kernels' dropout."""
    return torch.randint(2**62, (), device="cpu") if probability else None


def gradient_operator(
    schema: str, kernel: Callable[..., Any], fake: Callable[..., Any], of: str
) -> Operator:
    """An operator for a backward pass that cannot itself be differentiated, and says so."""

    def refuse(ctx: Any, *grads: Any) -> None:
        raise RuntimeError(f"{of} has no second derivative")

    return Operator(schema, kernel, fake, lambda ctx, inputs, output: None, refuse)


class Operator:
    """A `torch.library` operator. Plain eager calls reach the same functions without the
    dispatcher, whose tens of microseconds would exceed a small graph's whole kernel."""

    def __init__(
        self,
        schema: str,
        kernel: Callable[..., Any],
        fake: Callable[..., Any],
        setup: Callable[..., None] | None = None,
        backward: Callable[..., Any] | None = None,
    ):
        name = schema.partition("(")[0]
        _library.define(schema, tags=_TAGS)
        for device in "CPU", "CUDA":
            _library.impl(name, kernel, device)
        self.op = getattr(torch.ops.edgewise, name).default
        self._kernel = kernel
        self._with_gradient = self.op
        torch.library.register_fake(self.op, fake, lib=_library)
        if setup and backward:
            torch.library.register_autograd(self.op, backward, setup_context=setup, lib=_library)
            self._with_gradient = _function(name, kernel, setup, backward)

    def __call__(self, *args: Any) -> Any:
        if torch.compiler.is_compiling() or _intercepted():
            return self.op(*args)
        differentiated = forward_ad._current_level >= 0
        for arg in args:
            if isinstance(arg, Tensor):
                if type(arg) not in _PLAIN_TYPES or not (arg.is_cpu or arg.is_cuda):
                    return self.op(*args)
                differentiated = differentiated or arg.requires_grad
        if differentiated and torch.is_grad_enabled():
            return self._with_gradient(*args)
        return self._kernel(*args)


def is_eager(*tensors: Tensor) -> bool:
    """Whether these are ordinary CPU tensors, with no tracing, mode or transform in force."""
    return not (
        torch.compiler.is_compiling() or _intercepted() or forward_ad._current_level >= 0
    ) and all(
        type(tensor) in _PLAIN_TYPES and tensor.is_cpu and tensor.layout == torch.strided
        for tensor in tensors
    )


def _intercepted() -> bool:
    return bool(
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _function(
    name: str, kernel: Callable[..., Any], setup: Callable[..., None], backward: Callable[..., Any]
) -> Any:
    def forward(ctx: Any, *inputs: Any) -> Any:
        output = kernel(*inputs)
        setup(ctx, inputs, output)
        return output

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(name, (torch.autograd.Function,), methods)
    # Function.apply itself only prepares for functorch, whose calls do not come this way.
    return super(torch.autograd.Function, function).apply
