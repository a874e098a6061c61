"""Float32 linear layers in a row as one step of autograd, for eager mode. Each may sum over the
edges first and apply a ReLU last. On small graphs, a step for each costs more than its arithmetic.
"""

from __future__ import annotations

from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from edgewise import _core
from edgewise.ops.bridge import adopt, lend, needs_gradient
from edgewise.ops.edges import Edges, handle_of
from edgewise.ops.messages import OPS, REDUCTIONS, spmm

_SUM, _COPY = REDUCTIONS.index("sum"), OPS.index("copy_lhs")
_NO_SOURCES = np.empty((0, 0), np.float32)


class Stage(NamedTuple):
    own_weight: float | None  # of a node beside its neighbours' sum; None for no sum
    relu: bool


def linear_stack(edges: Edges, x: Tensor, stages: list[Stage], parameters: list[Any]) -> Tensor:
    """`parameters` are each stage's weight and bias in turn. If a stage sums, x has a row for each
    source, and those are the destinations too."""
    if needs_gradient(x, *parameters):
        out: Tensor = _Stack.apply(edges, stages, x, *parameters)
        return out
    return _forward(edges, stages, x, parameters, None)


def _forward(
    edges: Edges, stages: list[Stage], h: Tensor, parameters: Any, kept: list[Any] | None
) -> Tensor:
    """For each stage, `kept` gets what the weight multiplied, and the result of any ReLU."""
    rows = h.shape[0]
    edgeless = _core.adjacency_from_csc(
        np.zeros(rows + 1, np.int64), np.empty(0, np.int32), None, 0
    )
    for number, (own_weight, relu) in enumerate(stages):
        weight, bias = map(lend, parameters[2 * number : 2 * number + 2])
        if own_weight is None:  # the fused layer is then its product with the roots
            handle, sources, roots, own = edgeless, _NO_SOURCES, lend(h), None
        else:
            handle, sources, roots = handle_of(*edges), lend(h), None
            own = np.full(rows, own_weight, np.float32)
        keeps = kept is not None and own is not None
        out, sums = _core.sage_forward(
            handle, _SUM, sources, roots, None, None, own, weight, bias, relu, 0.0, 0, keeps
        )
        inputs, h = h if sums is None else adopt(sums), adopt(out)
        if kept is not None:
            kept += inputs, h if relu else None
    return h


def _composed(edges: Edges, stages: list[Stage], h: Tensor, parameters: Any) -> Tensor:
    for number, (own_weight, relu) in enumerate(stages):
        if own_weight is not None:
            h = spmm(edges, "copy_lhs", "sum", h, None) + own_weight * h
        h = torch.nn.functional.linear(h, *parameters[2 * number : 2 * number + 2])
        h = h.relu() if relu else h
    return h


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, stages: list[Stage], x: Tensor, *parameters: Any) -> Tensor:
        kept: list[Any] = []
        out = _forward(edges, stages, x, parameters, kept)
        edges.save_in(ctx, x, *parameters, *kept)
        ctx.stages = stages
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        stages, wanted = ctx.stages, ctx.needs_input_grad[2:]
        edges, x, *saved = Edges.saved_in(ctx)
        parameters, kept = saved[: 2 * len(stages)], saved[2 * len(stages) :]
        if torch.is_grad_enabled():  # a second derivative may follow
            # Views, so that a weight that two stages share gets each one's part once.
            own: list[Any] = [t if t is None else t.view_as(t) for t in (x, *parameters)]
            out = _composed(edges, stages, own[0], own[1:])
            found = iter(
                torch.autograd.grad(out, [*compress(own, wanted)], grad, create_graph=True)
            )
            return None, None, *(next(found) if needed else None for needed in wanted)
        grads: list[Any] = []
        for number in reversed(range(len(stages))):
            (inputs, relu_out), goes_on = kept[2 * number : 2 * number + 2], number > 0 or wanted[0]
            *of_parameters, of_inputs = _core.linear_backward(
                lend(grad), lend(relu_out), 1.0, lend(inputs), lend(parameters[2 * number]), goes_on
            )
            grads[:0] = map(adopt, of_parameters)
            grad = adopt(of_inputs, grad)
            if goes_on and (own_weight := stages[number].own_weight) is not None:
                sums, _ = _core.gspmm(handle_of(*edges.flip()), _COPY, _SUM, of_inputs, None, False)
                grad = adopt(sums).add_(grad, alpha=own_weight)
        return (
            None,
            None,
            *(g if needed else None for g, needed in zip((grad, *grads), wanted, strict=True)),
        )
