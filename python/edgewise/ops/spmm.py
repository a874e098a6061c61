"""g-SpMM: each node reduces the messages of its incoming edges."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from edgewise import _core
from edgewise.ops.bridge import Operator, adopt, lend
from edgewise.ops.edges import NO_GRADIENTS, SCHEMA, Edges, edges_of, handle_of

REDUCTIONS = {"sum": 0, "mean": 1}


def _kernel(*args: Any) -> Tensor:
    *edges, reduce, x = args
    return adopt(_core.gspmm(handle_of(*edges), 0, REDUCTIONS[reduce], lend(x), None, False)[0])


def _fake(*args: Any) -> Tensor:
    x: Tensor = args[6]
    return x.new_empty(Edges(*args[:5]).num_dst, *x.shape[1:])


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    Edges(*inputs[:5]).save_in(ctx)
    ctx.reduce = inputs[5]


def _backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    (edges,) = Edges.saved_in(ctx)
    return *NO_GRADIENTS, None, spread_back(edges, ctx.reduce, grad)


_spmm = Operator(
    f"spmm({SCHEMA}, str reduce, Tensor x) -> Tensor", _kernel, _fake, _setup, _backward
)


def per_row(values: Tensor, like: Tensor) -> Tensor:
    return values.to(like.device).view(-1, *[1] * (like.dim() - 1))


def spread_back(edges: Edges, reduce: str, grad: Tensor) -> Tensor:
    """The gradient of a sum or mean of source rows."""
    if reduce == "mean":
        grad = grad / per_row(edges.in_degrees().clamp(min=1), grad)
    return aggregate(edges.flip(), "sum", grad)


def aggregate(edges: Edges, reduce: str, x: Tensor) -> Tensor:
    if not x.is_cpu:
        src, dst = edges.ends(x.device)
        out = x.new_zeros(edges.num_dst, *x.shape[1:]).index_add(0, dst, x[src])
        return out / per_row(edges.in_degrees().clamp(min=1), out) if reduce == "mean" else out
    result: Tensor = _spmm(*edges, reduce, x)
    return result


def copy_u_sum(g: Any, x: Tensor) -> Tensor:
    """For each node, the sum of `x` over the sources of its incoming edges."""
    return aggregate(edges_of(g, len(x), len(x)), "sum", x)


def copy_u_mean(g: Any, x: Tensor) -> Tensor:
    """For each node, the mean of `x` over the sources of its incoming edges, or 0."""
    return aggregate(edges_of(g, len(x), len(x)), "mean", x)
