"""A float32 linear layer and its ReLU in one pass: the fused GraphSAGE layer, without edges."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from edgewise import _core
from edgewise.ops.bridge import Operator, adopt, lend
from edgewise.ops.sage import linear_gradients

if TYPE_CHECKING:
    from edgewise._core import Handle

_NO_SOURCES = np.empty((0, 0), np.float32)


@functools.lru_cache(maxsize=4)
def _edgeless(rows: int) -> Handle:
    return _core.adjacency_from_csc(np.zeros(rows + 1, np.int64), np.empty(0, np.int32), None, 0)


def _kernel(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    operands = _NO_SOURCES, lend(x), None, None, None, lend(weight), lend(bias)
    return adopt(_core.sage_forward(_edgeless(x.shape[0]), 0, *operands, relu, 0.0, 0, False)[0])


def _setup(ctx: Any, inputs: tuple[Any, ...], out: Tensor) -> None:
    x, weight, _, relu = inputs
    ctx.save_for_backward(x, weight, out if relu else None)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    (x, weight, relu_out), (of_x, _, of_bias, _) = ctx.saved_tensors, ctx.needs_input_grad
    grad_weight, grad_bias, grad_x = linear_gradients(grad, relu_out, 1.0, x, weight, of_x)
    return grad_x if of_x else None, grad_weight, grad_bias if of_bias else None, None


dense = Operator(
    "dense(Tensor x, Tensor weight, Tensor? bias, bool relu) -> Tensor",
    _kernel,
    lambda x, weight, *_: x.new_empty(x.shape[0], weight.shape[0]),
    _setup,
    _backward,
)
