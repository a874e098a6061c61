"""A whole GraphSAGE layer as one float32 operator: aggregation, product, bias, ReLU and dropout."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise import _core
from edgewise.ops.bridge import Operator, adopt, dropout_key, lend, needs_gradient
from edgewise.ops.edges import NO_GRADIENTS, SCHEMA, Edges, handle_of
from edgewise.ops.messages import REDUCTIONS, over_degrees, spmm


class _Layer(NamedTuple):
    """The operator's arguments after the edges."""

    sources: Tensor
    roots: Tensor | None  # None: the leading sources, if the weight has columns for them
    rows: Tensor | None
    edge_weights: Tensor | None
    own_weights: Tensor | None
    weight: Tensor
    bias: Tensor | None
    dropout_key: Tensor | None
    reduce: str
    relu: bool
    dropout: float
    keep_inputs: bool
    scaling: Tensor | None

    @property
    def root_table(self) -> Tensor | None:
        if self.roots is None and self.weight.shape[1] > self.sources.shape[1]:
            return self.sources
        return self.roots


def _kernel(*args: Any) -> tuple[Tensor, Tensor]:
    layer = _Layer(*args[5:])
    out, inputs = _core.sage_forward(
        handle_of(*args[:5]),
        REDUCTIONS.index(layer.reduce),
        lend(layer.sources),
        lend(layer.root_table),
        lend(layer.rows),
        lend(layer.edge_weights),
        lend(layer.own_weights),
        lend(layer.weight),
        lend(layer.bias),
        layer.relu,
        layer.dropout,
        0 if layer.dropout_key is None else int(layer.dropout_key),
        layer.keep_inputs,
        lend(layer.scaling),
    )
    return adopt(out), adopt(inputs, layer.weight)


def _fake(*args: Any) -> tuple[Tensor, Tensor]:
    rows, layer = Edges(*args[:5]).num_dst(), _Layer(*args[5:])
    outputs, depth = layer.weight.shape
    new = layer.weight.new_empty
    return new(rows, outputs), new((rows, depth) if layer.keep_inputs else 0)


def _setup(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    layer, (out, multiplied) = _Layer(*inputs[5:]), output
    Edges(*inputs[:5]).save_in(
        ctx,
        layer.weight,
        out if layer.relu else None,
        multiplied,
        layer.edge_weights,
        layer.own_weights,
    )
    ctx.set_materialize_grads(False)
    ctx.reduce, ctx.scale = layer.reduce, 1 / (1 - layer.dropout)
    ctx.source_width = layer.sources.shape[1]
    ctx.root_count = None if layer.roots is None else layer.roots.shape[0]


def _backward(ctx: Any, grad: Tensor | None, grad_inputs: Tensor | None) -> tuple[Any, ...]:
    """Only a second derivative sends a gradient to the inputs that the weight multiplied."""
    edges, weight, relu_out, inputs, edge_weights, own_weights = Edges.saved_in(ctx)
    of_sources, of_roots, *_, of_bias = ctx.needs_input_grad[5:12]
    grad_sources = grad_roots = grad_weight = grad_bias = None
    if grad is not None:
        differentiate = _composed_linear_backward if torch.is_grad_enabled() else _linear_backward
        grad_weight, grad_bias, through_weight = differentiate(
            grad, relu_out, ctx.scale, inputs, weight, of_sources or of_roots
        )
        grad_inputs = through_weight if grad_inputs is None else grad_inputs + through_weight
    if grad_inputs is not None and (of_sources or of_roots):
        of_means, of_own = grad_inputs[:, : ctx.source_width], grad_inputs[:, ctx.source_width :]
        if of_sources:
            spread = over_degrees(edges, of_means) if ctx.reduce == "mean" else of_means
            op, factors = ("copy_lhs", None) if edge_weights is None else ("mul", edge_weights)
            grad_sources = spmm(edges.flip(), op, "sum", spread, factors)
            if own_weights is not None:
                grad_sources[: edges.num_dst()].addcmul_(of_means, own_weights[:, None])
            if ctx.root_count is None and of_own.shape[1]:
                grad_sources[: edges.num_dst()].add_(of_own)
        if of_roots:
            grad_roots = torch.nn.functional.pad(
                of_own, (0, 0, 0, ctx.root_count - edges.num_dst())
            )
    tensors = (
        grad_sources,
        grad_roots,
        None,
        None,
        None,
        grad_weight,
        grad_bias if of_bias else None,
    )
    return *NO_GRADIENTS, *tensors, None, None, None, None, None, None


def _composed_linear_backward(
    grad: Tensor, relu_out: Tensor | None, scale: float, inputs: Tensor, weight: Tensor, _: bool
) -> tuple[Tensor, Tensor, Tensor]:
    grad = scale * (grad if relu_out is None else grad * (relu_out > 0))
    return grad.T @ inputs, grad.sum(0), grad @ weight


def _linear_backward_kernel(
    grad: Tensor,
    relu_out: Tensor | None,
    scale: float,
    inputs: Tensor,
    weight: Tensor,
    of_inputs: bool,
) -> tuple[Tensor, ...]:
    gradients = _core.linear_backward(
        lend(grad), lend(relu_out), scale, lend(inputs), lend(weight), of_inputs
    )
    return tuple(adopt(gradient, grad) for gradient in gradients)


def _linear_backward_fake(*args: Any) -> tuple[Tensor, ...]:
    inputs, weight, of_inputs = args[3:]
    shapes = weight.shape, weight.shape[:1], inputs.shape if of_inputs else 0
    return tuple(weight.new_empty(shape) for shape in shapes)


_linear_backward = Operator(
    "linear_backward(Tensor grad, Tensor? relu_out, float scale, Tensor inputs, Tensor weight, "
    "bool of_inputs) -> (Tensor, Tensor, Tensor)",
    _linear_backward_kernel,
    _linear_backward_fake,
)
_sage = Operator(
    f"sage({SCHEMA}, Tensor sources, Tensor? roots, Tensor? rows, "
    "Tensor? edge_weights, Tensor? own_weights, Tensor weight, Tensor? bias, "
    "Tensor? dropout_key, str reduce, bool relu, float dropout, bool keep_inputs, "
    "Tensor? scaling) -> (Tensor, Tensor)",
    _kernel,
    _fake,
    _setup,
    _backward,
)


def can_fuse(reduce: str, *matrices: Tensor | None) -> bool:
    return (
        reduce in ("sum", "mean")
        and not torch.is_autocast_enabled("cpu")
        and all(
            m is None or (m.is_cpu and m.dtype == torch.float32 and m.dim() == 2) for m in matrices
        )
    )


def sage_layer(
    edges: Edges,
    reduce: str,
    sources: Tensor,
    roots: Tensor | None,
    rows: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    relu: bool,
    dropout: float,
    edge_weights: Tensor | None = None,
    own_weights: Tensor | None = None,
    scaling: Tensor | None = None,
) -> Tensor:
    """ew_sage_forward of include/edgewise/kernels.h. The edge and own weights get no gradient,
    nor do the tables with `rows`, which alone may have a `scaling`."""
    key = dropout_key(dropout)
    keep_inputs = needs_gradient(sources, roots, weight, bias)
    layer = _Layer(
        sources,
        roots,
        rows,
        edge_weights,
        own_weights,
        weight,
        bias,
        key,
        reduce,
        relu,
        dropout,
        keep_inputs,
        scaling,
    )
    out: Tensor = _sage(*edges, *layer)[0]
    return out
