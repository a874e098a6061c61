"""g-SpMM and g-SDDMM as operators. Each one's gradients are made of the two of them, so the linear
ones can be differentiated any number of times."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from edgewise import _core
from edgewise.ops import cuda, pooled, reference
from edgewise.ops.bridge import Operator, adopt, gradient_operator, lend, needs_gradient
from edgewise.ops.edges import NO_GRADIENTS, SCHEMA, Edges, handle_of
from edgewise.ops.reference import per_row

# In the order of the enumerations in include/edgewise/kernels.h.
OPS = ("copy_lhs", "copy_rhs", "add", "sub", "mul", "div", "dot")
REDUCTIONS = ("sum", "mean", "max", "min")
TARGETS = ("u", "e", "v")


def spmm(edges: Edges, op: str, reduce: str, lhs: Tensor | None, rhs: Tensor | None) -> Tensor:
    """An operand that `op` does not read is None."""
    given = _first(lhs, rhs)
    if not cuda.has_kernels(given):
        return reference.gspmm(*edges.ends(given.device), edges.num_dst(), op, reduce, lhs, rhs)
    ranked = reduce in ("max", "min") and needs_gradient(lhs, rhs)
    out: Tensor = _spmm(*edges, lhs, rhs, op, reduce, ranked)[0]
    return out


def sddmm(edges: Edges, op: str, lhs: Tensor | None, rhs: Tensor | None, targets: str) -> Tensor:
    """`targets` has a letter for each operand, as in "uv"."""
    given = _first(lhs, rhs)
    if edges.flipped:  # which spares building the reversed adjacency
        edges, targets = edges.flip(), "".join({"u": "v", "v": "u"}.get(t, t) for t in targets)
    if not cuda.has_kernels(given):
        return reference.gsddmm(*edges.ends(given.device), op, lhs, rhs, targets)
    out: Tensor = _sddmm(*edges, lhs, rhs, op, targets)
    return out


def over_degrees(edges: Edges, values: Tensor) -> Tensor:
    degrees = edges.in_degrees() if values.is_cpu else cuda.degrees_beside(*edges, values.detach())
    return pooled.divide(values, per_row(degrees.clamp_(min=1), values))


def _first(lhs: Tensor | None, rhs: Tensor | None) -> Tensor:
    given = rhs if lhs is None else lhs
    assert given is not None
    return given


def _result(rows: int, op: str, lhs: Tensor | None, rhs: Tensor | None) -> Tensor:
    shape = torch.broadcast_shapes(*(x.shape[1:] for x in (lhs, rhs) if x is not None))
    return _first(lhs, rhs).new_empty(rows, *((*shape[:-1], 1) if op == "dot" and shape else shape))


def _summed_to(grad: Tensor, row_shape: tuple[int, ...]) -> Tensor:
    """Undoes broadcasting."""
    if grad.shape[1:] == row_shape:
        return grad
    padded = (*[1] * (grad.dim() - 1 - len(row_shape)), *row_shape)
    return grad.sum_to_size(grad.shape[0], *padded).reshape(grad.shape[0], *row_shape)


def _multiplication(lhs: Tensor, rhs: Tensor, wanted: tuple[int, ...]) -> str:
    """The product, already summed over the last axis if the wanted shape lacks it."""
    sums = wanted[-1:] in ((), (1,)) and lhs.dim() > 1 and lhs.shape[-1:] == rhs.shape[1:][-1:]
    return "dot" if sums else "mul"


def _product(
    edges: Edges, lhs: Tensor, rhs: Tensor, targets: str, wanted: tuple[int, ...]
) -> Tensor:
    return sddmm(edges, _multiplication(lhs, rhs, wanted), lhs, rhs, targets)


def _cuda_spmm(
    edges: Edges, op: str, reduce: str, ranked: bool, *tensors: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """The tensors are those of an ew_cuda_message."""
    call = cuda.Call(_first(*tensors[:2]).device)
    message = OPS.index(op), *map(call.lend, tensors)
    reduction = REDUCTIONS.index(reduce)
    return _core.cuda_gspmm(call.queue, call.packed(edges), message, reduction, ranked)


def _cuda_sddmm(edges: Edges, op: str, targets: str, *tensors: Tensor | None) -> Tensor:
    call = cuda.Call(_first(*tensors[:2]).device)
    message = OPS.index(op), *map(call.lend, tensors)
    left, right = map(TARGETS.index, targets)
    return _core.cuda_gsddmm(call.queue, call.packed(edges), message, left, right)


def _spmm_kernel(*args: Any) -> tuple[Tensor, Tensor]:
    lhs, rhs, op, reduce, ranked = args[5:]
    if not (rhs if lhs is None else lhs).is_cpu:
        result, ids = _cuda_spmm(Edges(*args[:5]), op, reduce, ranked, lhs, rhs, None)
        return result, result.new_empty(0, dtype=torch.int32) if ids is None else ids
    out, winners = _core.gspmm(
        handle_of(*args[:5]), OPS.index(op), REDUCTIONS.index(reduce), lend(lhs), lend(rhs), ranked
    )
    return adopt(out), adopt(winners, args[1])


def _spmm_fake(*args: Any) -> tuple[Tensor, Tensor]:
    lhs, rhs, op, _, ranked = args[5:]
    out = _result(Edges(*args[:5]).num_dst(), op, lhs, rhs)
    return out, out.new_empty(out.shape if ranked else 0, dtype=torch.int32)


def _remember(ctx: Any, op: str, lhs: Tensor | None, rhs: Tensor | None) -> None:
    ctx.op = op
    ctx.shapes = [None if x is None else x.shape[1:] for x in (lhs, rhs)]


def _spmm_setup(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    lhs, rhs, op, ctx.reduce, ranked = inputs[5:]
    _remember(ctx, op, lhs, rhs)
    ctx.set_materialize_grads(False)
    read_later = (lhs, rhs) if ranked or op in ("mul", "div") else (None, None)
    Edges(*inputs[:5]).save_in(ctx, *read_later, output[1] if ranked else None)


def _spmm_backward(ctx: Any, grad: Tensor | None, _: Any) -> tuple[Any, ...]:
    edges, lhs, rhs, winners = Edges.saved_in(ctx)
    op, wanted = ctx.op, ctx.needs_input_grad[5:7]
    grads: list[Tensor | None] = [None, None]
    if grad is not None and ctx.reduce in ("max", "min"):
        found = _winner_gradients(*edges, lhs, rhs, winners, grad, op, *wanted)
        grads = [result if needed else None for result, needed in zip(found, wanted, strict=True)]
    elif grad is not None:
        grad = over_degrees(edges, grad) if ctx.reduce == "mean" else grad
        if wanted[0]:
            scaled = op if op in ("mul", "div") else "copy_lhs"
            grads[0] = _summed_to(spmm(edges.flip(), scaled, "sum", grad, rhs), ctx.shapes[0])
        if wanted[1]:
            grads[1] = _gradient_of(edges, op, 1, ctx.shapes[1], grad, (lhs, rhs), "uev")
    return *NO_GRADIENTS, *grads, None, None, None


def _gradient_of(
    edges: Edges,
    op: str,
    side: int,
    shape: tuple[int, ...],
    grad: Tensor,
    operands: Any,
    targets: str,
) -> Tensor:
    """The gradient of one side of each edge's `op`. `targets` are those of the two operands and of
    the gradient, of which either that side or the gradient is the edges'."""
    own, other = targets[side], targets[1 - side]
    factor = operands[1 - side]
    if op == "div" and side == 0:
        factor = factor.reciprocal()
    toward_own = edges.flip() if own == "u" else edges
    if op not in ("mul", "div", "dot"):
        result = _summed_to(grad, shape)
        if own != "e":
            result = spmm(toward_own, "copy_rhs", "sum", None, result)
        elif targets[2] != "e":
            result = sddmm(edges, "copy_lhs", result, None, targets[2] * 2)
        return -result if op == "sub" and side == 1 else result
    if own == "e":
        result = _product(edges, factor, grad, other + targets[2], shape)
    elif other in ("e", own):
        per_edge = _product(edges, factor, grad, other + "e", shape)
        result = spmm(toward_own, "copy_rhs", "sum", None, per_edge)
    else:
        result = spmm(toward_own, "mul", "sum", factor, grad)
    result = _summed_to(result, shape)
    if op != "div" or side == 0:
        return result
    return _divisor_gradient(result, operands[1], may_be_unused=own != "e")


def _divisor_gradient(products: Tensor, divisors: Tensor, may_be_unused: bool) -> Tensor:
    """From the sums of gradient times dividend. A divisor that no message used may be 0."""
    if may_be_unused:
        divisors = divisors.masked_fill(divisors.logical_or(products).logical_not_(), 1)
    return products / divisors / -divisors  # float16 cannot hold most squares


def _cuda_winner_gradients(edges: Edges, *args: Any) -> tuple[Tensor, ...]:
    """Those of a sum that leaves out all but the winners, so each one gathers and none scatters."""
    lhs, rhs, winners, grad, op, of_lhs, of_rhs = args
    scales, grad = op in ("mul", "div"), grad.contiguous()
    grads = [grad.new_empty(0), grad.new_empty(0)]
    if of_lhs:
        scaled, factor = (op, rhs) if scales else ("copy_lhs", None)
        sums, _ = _cuda_spmm(edges.flip(), scaled, "sum", False, grad, factor, winners)
        grads[0] = _summed_to(sums, lhs.shape[1:])
    if of_rhs:
        shape = rhs.shape[1:]
        scaled, factor = (_multiplication(grad, lhs, shape), lhs) if scales else ("copy_lhs", None)
        result = _summed_to(_cuda_sddmm(edges, scaled, "vu", grad, factor, winners), shape)
        result = _divisor_gradient(result, rhs, may_be_unused=True) if op == "div" else result
        grads[1] = -result if op == "sub" else result
    return tuple(grads)


def _winner_kernel(*args: Any) -> tuple[Tensor, ...]:
    *tensors, op, of_lhs, of_rhs = args[5:]
    if not tensors[3].is_cpu:
        return _cuda_winner_gradients(Edges(*args[:5]), *args[5:])
    lhs, rhs, winners, grad = map(lend, tensors)
    grads = _core.winner_gradients(
        handle_of(*args[:5]), OPS.index(op), lhs, rhs, winners, grad, of_lhs, of_rhs
    )
    return tuple(adopt(found, tensors[3]) for found in grads)


def _winner_fake(*args: Any) -> tuple[Tensor, ...]:
    lhs, rhs, _, grad, _, of_lhs, of_rhs = args[5:]
    return grad.new_empty(lhs.shape if of_lhs else 0), grad.new_empty(rhs.shape if of_rhs else 0)


def _sddmm_kernel(*args: Any) -> Tensor:
    lhs, rhs, op, targets = args[5:]
    if not (rhs if lhs is None else lhs).is_cpu:
        return _cuda_sddmm(Edges(*args[:5]), op, targets, lhs, rhs, None)
    left, right = TARGETS.index(targets[0]), TARGETS.index(targets[1])
    return adopt(
        _core.gsddmm(handle_of(*args[:5]), OPS.index(op), lend(lhs), left, lend(rhs), right)
    )


def _sddmm_setup(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    lhs, rhs, op, ctx.targets = inputs[5:]
    _remember(ctx, op, lhs, rhs)
    Edges(*inputs[:5]).save_in(ctx, *((lhs, rhs) if op in ("mul", "div", "dot") else (None, None)))


def _sddmm_backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    edges, *operands = Edges.saved_in(ctx)
    grad = grad.contiguous()  # once, not in each kernel
    grads = (
        _gradient_of(edges, ctx.op, side, ctx.shapes[side], grad, operands, ctx.targets + "e")
        if ctx.needs_input_grad[5 + side]
        else None
        for side in (0, 1)
    )
    return *NO_GRADIENTS, *grads, None, None


_OPERANDS = f"{SCHEMA}, Tensor? lhs, Tensor? rhs"
_spmm = Operator(
    f"gspmm({_OPERANDS}, str op, str reduce, bool ranked) -> (Tensor, Tensor)",
    _spmm_kernel,
    _spmm_fake,
    _spmm_setup,
    _spmm_backward,
)
_winner_gradients = gradient_operator(
    f"winner_gradients({_OPERANDS}, Tensor winners, Tensor grad, str op, bool of_lhs, bool of_rhs) "
    "-> (Tensor, Tensor)",
    _winner_kernel,
    _winner_fake,
    of="a reduction by max or min",
)
_sddmm = Operator(
    f"gsddmm({_OPERANDS}, str op, str targets) -> Tensor",
    _sddmm_kernel,
    lambda *args: _result(args[1].shape[0], args[7], args[5], args[6]),
    _sddmm_setup,
    _sddmm_backward,
)
