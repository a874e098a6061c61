"""On a GPU, what a GraphSAGE layer's weights multiply: each destination's reduction of its sources'
rows beside its own row. One kernel makes both, and one product then does the rest."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from edgewise import _core
from edgewise.ops import cuda
from edgewise.ops.bridge import Operator
from edgewise.ops.edges import NO_GRADIENTS, SCHEMA, Edges
from edgewise.ops.messages import REDUCTIONS


def beside_roots(edges: Edges, table: Tensor, rows: Tensor | None, reduce: str) -> Tensor:
    """Source u has `table[rows[u]]`, which is not checked. Only a sum or a mean with no `rows` has
    a gradient."""
    inputs: Tensor = _inputs(*edges, table, reduce, rows)
    return inputs


def _inputs_kernel(*args: Any) -> Tensor:
    table, reduce, rows = args[5:]
    call = cuda.Call(table.device)
    packed, reduction = call.packed(Edges(*args[:5])), REDUCTIONS.index(reduce)
    return _core.cuda_sage_inputs(call.queue, packed, call.lend(table), call.lend(rows), reduction)


def _gradient_kernel(*args: Any) -> Tensor:
    edges, (grad, reduce) = Edges(*args[:5]), args[5:]
    call = cuda.Call(grad.device)
    both = call.packed(edges), call.packed(edges.flip())
    return _core.cuda_sage_gradient(call.queue, *both, call.lend(grad), REDUCTIONS.index(reduce))


def _setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    Edges(*inputs[:5]).save_in(ctx)
    ctx.reduce = inputs[6]


# Both are linear, and each is the other's gradient.
_inputs: Operator = Operator(
    f"beside_roots({SCHEMA}, Tensor table, str reduce, Tensor? rows) -> Tensor",
    _inputs_kernel,
    lambda *args: args[5].new_empty(Edges(*args[:5]).num_dst(), 2 * args[5].shape[1]),
    _setup,
    lambda ctx, grad: (
        *NO_GRADIENTS,
        _gradient(*Edges.saved_in(ctx)[0], grad, ctx.reduce),
        None,
        None,
    ),
)
_gradient: Operator = Operator(
    f"beside_roots_backward({SCHEMA}, Tensor grad, str reduce) -> Tensor",
    _gradient_kernel,
    lambda *args: args[5].new_empty(Edges(*args[:5]).num_src(), args[5].shape[1] // 2),
    _setup,
    lambda ctx, grad: (
        *NO_GRADIENTS,
        beside_roots(Edges.saved_in(ctx)[0], grad, None, ctx.reduce),
        None,
    ),
)
