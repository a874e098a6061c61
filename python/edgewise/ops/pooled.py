"""PyTorch's arithmetic into the library's pooled memory. PyTorch maps fresh pages for each large
result, and on a whole graph their faults cost more than a product or a division does."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edgewise import _core
from edgewise.ops.bridge import adopt, is_eager, needs_gradient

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


def _elementwise(operation: Callable[..., Tensor], values: Tensor, other: Tensor) -> Tensor:
    """`other` broadcasts to the values' shape, and does not widen their type."""
    if needs_gradient(values, other) or not is_worth_pooling(values.numel(), values):
        return operation(values, other)
    return operation(values, other, out=_empty(*values.shape))


divide = functools.partial(_elementwise, torch.div)
subtract = functools.partial(_elementwise, torch.sub)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    if x.dim() != 2 or not is_worth_pooling(x.shape[0] * max(weight.shape), x, weight):
        return torch.nn.functional.linear(x, weight, bias)
    out: Tensor = _Product.apply(x, weight.T)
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
