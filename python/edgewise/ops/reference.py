"""Every operator in plain PyTorch, a tensor for each edge. Devices with no kernel run these, and
the tests hold the kernels to them."""

from __future__ import annotations

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

_BINARY: dict[str, Callable[..., Tensor]] = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "dot": torch.mul,
}


def with_axes(tensor: Tensor, count: int) -> Tensor:
    """Adds axes after the first, so that operands' rows broadcast as they do in NumPy."""
    return tensor[(slice(None), *[None] * (count - tensor.dim()))]


def per_row(values: Tensor, like: Tensor) -> Tensor:
    return with_axes(values, like.dim())


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def _combine(op: str, lhs: Tensor | None, rhs: Tensor | None) -> Tensor:
    operands = [_widened(operand) for operand in (lhs, rhs) if operand is not None]
    if op not in _BINARY:
        return operands[0]
    result = _BINARY[op](*(with_axes(x, max(x.dim() for x in operands)) for x in operands))
    return result.sum(-1, keepdim=True) if op == "dot" and result.dim() > 1 else result


def _reduce(messages: Tensor, dst: Tensor, count: int, reduce: str) -> Tensor:
    zeros = messages.new_zeros(count, *messages.shape[1:])
    if reduce in ("sum", "mean"):
        sums = zeros.index_add(0, dst, messages)
        degrees = torch.zeros(count, dtype=dst.dtype, device=dst.device).index_add(
            0, dst, torch.ones_like(dst)
        )
        return sums if reduce == "sum" else sums / per_row(degrees.clamp(min=1), sums)
    rows = per_row(dst, messages).expand_as(messages)
    values = messages.detach()
    best = zeros.scatter_reduce(0, rows, values, "a" + reduce, include_self=False)
    edges = per_row(torch.arange(len(dst), device=dst.device), messages)
    candidates = torch.where((values == best[dst]) | values.isnan(), edges, len(dst))
    winners = torch.full_like(zeros, len(dst), dtype=torch.int64).scatter_reduce(
        0, rows, candidates, "amin"
    )
    return torch.cat([messages, messages.new_zeros(1, *messages.shape[1:])]).gather(0, winners)


def gspmm(
    src: Tensor,
    dst: Tensor,
    num_dst: int,
    op: str,
    reduce: str,
    lhs: Tensor | None,
    rhs: Tensor | None,
) -> Tensor:
    messages = _combine(op, None if lhs is None else _widened(lhs)[src], rhs)
    return _reduce(messages, dst, num_dst, reduce).to(rhs if lhs is None else lhs)


def gsddmm(
    src: Tensor, dst: Tensor, op: str, lhs: Tensor | None, rhs: Tensor | None, targets: str
) -> Tensor:
    """`targets` has a letter for each operand, as in "uv"."""
    rows: dict[str, Tensor | slice] = {"u": src, "v": dst, "e": slice(None)}
    left, right = (
        x if x is None else _widened(x)[rows[t]] for x, t in zip((lhs, rhs), targets, strict=True)
    )
    return _combine(op, left, right).to(rhs if lhs is None else lhs)


def edge_softmax(dst: Tensor, num_dst: int, scores: Tensor) -> Tensor:
    wide = _widened(scores)
    exponentials = (wide - _reduce(wide.detach(), dst, num_dst, "max")[dst]).exp()
    return (exponentials / _reduce(exponentials, dst, num_dst, "sum")[dst]).to(scores)


def with_one_loop_each(src: Tensor, dst: Tensor, count: int) -> tuple[Tensor, Tensor]:
    kept, loops = src != dst, torch.arange(count, device=src.device)
    return torch.cat([src[kept], loops]), torch.cat([dst[kept], loops])


def attention(
    src: Tensor,
    dst: Tensor,
    kind: str,
    values: Tensor,
    left: Tensor,
    right: Tensor,
    weights: Tensor | None,
    factor: float,
    self_loops: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    if self_loops:
        src, dst = with_one_loop_each(src, dst, min(len(left), len(right)))
    if kind == "scaled_dot":
        scores = factor * gsddmm(src, dst, "dot", _widened(left), _widened(right), "uv")
    else:
        scores = F.leaky_relu(_widened(left)[src] + _widened(right)[dst], factor)
        scores = scores if weights is None else (scores * _widened(weights)).sum(-1, keepdim=True)
    probabilities = F.dropout(edge_softmax(dst, len(right), scores), dropout)
    return gspmm(src, dst, len(right), "mul", "sum", _widened(values), probabilities).to(values)
