"""The softmax of edges' scores."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from edgewise import _core
from edgewise.ops import cuda, reference
from edgewise.ops.bridge import Operator, adopt, alike, gradient_operator, lend, number_of
from edgewise.ops.edges import NO_GRADIENTS, SCHEMA, Edges, edges_of, handle_of


def edge_softmax(
    graph: Any, logits: Tensor, eids: Tensor | None = None, norm_by: str = "dst"
) -> Tensor:
    """The softmax over each node's incoming edges, or with `norm_by="src"` its outgoing ones.
    With `eids`, the logits and the result are those of these edges alone."""
    (logits,) = alike(logits)
    edges = edges_of(graph)
    if eids is not None:
        edges = edges.subset(eids)
    if number_of(norm_by, ("dst", "src"), "norm_by"):
        edges = edges.flip()
    if not cuda.has_kernels(logits):
        return reference.edge_softmax(edges.ends(logits.device)[1], edges.num_dst(), logits)
    out: Tensor = _softmax(*edges, logits)
    return out


def _kernel(*args: Any) -> Tensor:
    """Of the scores; or of the softmax and its gradient."""
    if not args[5].is_cpu:
        call, probabilities = cuda.Call(args[5].device), args[5] if args[6:] else None
        packed = call.packed(Edges(*args[:5]))
        return _core.cuda_edge_softmax(
            call.queue, packed, *map(call.lend, (args[-1], probabilities))
        )
    return adopt(_core.edge_softmax(handle_of(*args[:5]), *map(lend, args[5:])))


def _fake(*args: Any) -> Tensor:
    return torch.empty_like(args[5], memory_format=torch.contiguous_format)


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    Edges(*inputs[:5]).save_in(ctx, output)


def _backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    edges, out = Edges.saved_in(ctx)
    return *NO_GRADIENTS, _gradient(*edges, out, grad)


_softmax = Operator(
    f"edge_softmax({SCHEMA}, Tensor scores) -> Tensor", _kernel, _fake, _setup, _backward
)
_gradient = gradient_operator(
    f"edge_softmax_backward({SCHEMA}, Tensor out, Tensor grad) -> Tensor",
    _kernel,
    _fake,
    of="edge_softmax",
)
