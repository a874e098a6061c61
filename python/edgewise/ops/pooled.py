"""PyTorch's arithmetic into the library's pooled memory. PyTorch maps fresh pages for each large
result, and on a whole graph their faults cost more than a product or a division does."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from edgewise import _core
from edgewise.ops.bridge import adopt, is_eager

_LARGE = 1 << 20  # elements


def is_worth_pooling(elements: int, *operands: Tensor) -> bool:
    return (
        is_eager(*operands)
        and elements >= _LARGE
        and all(operand.dtype == torch.float32 for operand in operands)
        and not torch.is_autocast_enabled("cpu")
    )


def _empty(*shape: int) -> Tensor:
    return adopt(_core.empty(4 * math.prod(shape)).reinterpret("float32", shape))


def divide(values: Tensor, divisors: Tensor) -> Tensor:
    """By integers that broadcast to the values' shape."""
    if torch.is_grad_enabled() or not is_worth_pooling(values.numel(), values):
        return values / divisors
    return torch.div(values, divisors, out=_empty(*values.shape))


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    if x.dim() != 2 or not is_worth_pooling(x.shape[0] * max(weight.shape), x, weight):
        return torch.nn.functional.linear(x, weight, bias)
    out: Tensor = _Product.apply(x, weight.T)  # type: ignore[no-untyped-call]
    return out if bias is None else out.add_(bias)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, matrix: Tensor) -> Tensor:
        ctx.save_for_backward(rows, matrix)
        return torch.mm(rows, matrix, out=_empty(rows.shape[0], matrix.shape[1]))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (rows, matrix), (of_rows, of_matrix) = ctx.saved_tensors, ctx.needs_input_grad
        return linear(grad, matrix) if of_rows else None, (grad.T @ rows).T if of_matrix else None
