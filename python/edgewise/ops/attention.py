"""Attention over each node's incoming edges, with no tensor of features for each edge.

Operands have the shape (nodes, heads, width). `dropout` is the probability of dropping a normalised
score: pass 0 outside training. `self_loops` gives each node one loop in place of any that it has.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise import _core
from edgewise.ops import cuda, reference
from edgewise.ops.bridge import Operator, adopt, alike, dropout_key, gradient_operator, lend
from edgewise.ops.edges import NO_GRADIENTS, SCHEMA, Edges, edges_of, handle_of, looped_adjacency

_KINDS = ("gat", "gatv2", "scaled_dot")  # ew_attention_kind


def gat_attention(
    g: Any,
    h: Tensor,
    left: Tensor,
    right: Tensor,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    self_loops: bool = False,
) -> Tensor:
    """Sums `h[u]` by the softmax of `leaky_relu(left[u] + right[v])`; these two have width 1."""
    return _attend(g, "gat", (h, left, right, None), negative_slope, self_loops, dropout)


def gatv2_attention(
    g: Any,
    left: Tensor,
    right: Tensor,
    att: Tensor,
    negative_slope: float = 0.2,
    dropout: float = 0.0,
    self_loops: bool = False,
) -> Tensor:
    """Sums `left[u]` by the softmax of `att . leaky_relu(left[u] + right[v])`.
    `att` has the shape (1, heads, width)."""
    return _attend(g, "gatv2", (left, left, right, att), negative_slope, self_loops, dropout)


def dot_attention(
    g: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale: float | None = None,
    dropout: float = 0.0,
    self_loops: bool = False,
) -> Tensor:
    """Sums `value[u]` by the softmax of `scale * query[v] . key[u]`; by default, over the square
    root of their width."""
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    return _attend(g, "scaled_dot", (value, key, query, None), scale, self_loops, dropout)


def _attend(
    g: Any, kind: str, operands: tuple[Any, ...], factor: float, self_loops: bool, dropout: float
) -> Tensor:
    values, left, right, weights = alike(*operands)
    edges = edges_of(g, values.shape[0], right.shape[0])
    if not cuda.has_kernels(values):
        src, dst = edges.ends(values.device)
        return reference.attention(
            src, dst, kind, values, left, right, weights, factor, self_loops, dropout
        )
    settings = dropout_key(dropout), kind, factor, self_loops, dropout
    out: Tensor = _forward(*edges, values, left, right, weights, *settings)[0]
    return out


class _Attention(NamedTuple):
    """The operators' arguments after the edges."""

    values: Tensor
    left: Tensor
    right: Tensor
    weights: Tensor | None
    key: Tensor | None
    kind: str
    factor: float
    self_loops: bool
    dropout: float

    def lent(self, lend: Callable[[Tensor | None], Any] = lend) -> Any:
        key = 0 if self.key is None else int(self.key)
        return *map(lend, self[:4]), key, _KINDS.index(self.kind), *self[6:]


def _on_gpu(edges: Edges, attention: _Attention, *saved: Tensor) -> tuple[Any, ...]:
    """Forward; or given its two results and the first one's gradient, backward."""
    call = cuda.Call(attention.values.device)
    looped = looped_adjacency(edges) if attention.self_loops else None
    edges = looped.edges if looped else edges
    packed, parts = call.packed(edges), attention._replace(self_loops=False).lent(call.lend)
    if not saved:
        return _core.cuda_attention_forward(call.queue, packed, parts)
    out, log_sums, grad = map(call.lend, saved)
    return _core.cuda_attention_backward(
        call.queue, packed, call.packed(edges.flip()), parts, out, log_sums, grad
    )


def _kernel(*args: Any) -> tuple[Tensor, ...]:
    attention = _Attention(*args[5:])
    if not attention.values.is_cpu:
        return _on_gpu(Edges(*args[:5]), attention)
    return tuple(map(adopt, _core.attention_forward(handle_of(*args[:5]), attention.lent())))


def _fake(*args: Any) -> tuple[Tensor, Tensor]:
    values, count = args[5], Edges(*args[:5]).num_dst()
    wide = torch.promote_types(values.dtype, torch.float32)
    return values.new_empty(count, *values.shape[1:]), values.new_empty(
        count, values.shape[1], 1, dtype=wide
    )


def _setup(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    Edges(*inputs[:5]).save_in(ctx, *inputs[5:10], *output)
    ctx.mark_non_differentiable(output[1])
    ctx.settings = inputs[10:]


def _backward(ctx: Any, grad: Tensor, _: Any) -> tuple[Any, ...]:
    edges, *tensors, out, log_sums = Edges.saved_in(ctx)
    *grads, grad_weights = _gradients(*edges, *tensors, *ctx.settings, out, log_sums, grad)
    return *NO_GRADIENTS, *grads, None if tensors[3] is None else grad_weights, *[None] * 5


def _gradients_kernel(*args: Any) -> tuple[Tensor, ...]:
    attention = _Attention(*args[5:-3])
    if not attention.values.is_cpu:
        *made, weights = _on_gpu(Edges(*args[:5]), attention, *args[-3:])
        return *made, attention.values.new_empty(0) if weights is None else weights
    out, log_sums, grad = map(lend, args[-3:])
    grads = _core.attention_backward(handle_of(*args[:5]), attention.lent(), out, log_sums, grad)
    return tuple(adopt(found, attention.values) for found in grads)


def _gradients_fake(*args: Any) -> tuple[Tensor, ...]:
    return tuple(
        args[5].new_empty(0 if operand is None else operand.shape) for operand in args[5:9]
    )


_ARGUMENTS = (
    f"{SCHEMA}, Tensor values, Tensor left, Tensor right, Tensor? weights, Tensor? key, str kind, "
    "float factor, bool self_loops, float dropout"
)
_forward = Operator(
    f"attention({_ARGUMENTS}) -> (Tensor, Tensor)", _kernel, _fake, _setup, _backward
)
_gradients = gradient_operator(
    f"attention_backward({_ARGUMENTS}, Tensor out, Tensor log_sums, Tensor grad) "
    "-> (Tensor, Tensor, Tensor, Tensor)",
    _gradients_kernel,
    _gradients_fake,
    of="fused attention",
)
