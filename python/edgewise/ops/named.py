"""g-SpMM and g-SDDMM as users call them, with DGL's names.

`g` is a Graph with one relation, a relation such as `g["buys"]`, or an `edge_index`, whose nodes
are counted from the operands. u is an edge's source, v its destination and e the edge itself.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from torch import Tensor

from edgewise.ops.bridge import alike, number_of
from edgewise.ops.edges import edges_of
from edgewise.ops.messages import OPS, REDUCTIONS, TARGETS, sddmm, spmm


def _read_by(op: str, lhs: Any, rhs: Any) -> tuple[Any, ...]:
    if (lhs is None and op != "copy_rhs") or (rhs is None and op != "copy_lhs"):
        raise TypeError(f"expected a tensor for each operand of {op!r}, not None")
    return alike(None if op == "copy_rhs" else lhs, None if op == "copy_lhs" else rhs)


def _rows(tensor: Tensor | None) -> int | None:
    return tensor.shape[0] if tensor is not None and tensor.dim() else None


def gspmm(
    g: Any, op: str, reduce_op: str, lhs_data: Tensor | None, rhs_data: Tensor | None
) -> Tensor:
    """For each node v, the reduction of `op(lhs_data[u], rhs_data[e])` over its incoming edges.

    A node with none gets 0. Under max and min a NaN wins, and among equals the lowest edge id wins
    and takes the whole gradient.
    """
    number_of(op, OPS[:-1], "an operation")
    number_of(reduce_op, REDUCTIONS, "a reduction")
    lhs, rhs = _read_by(op, lhs_data, rhs_data)
    return spmm(edges_of(g, _rows(lhs)), op, reduce_op, lhs, rhs)


def gsddmm(
    g: Any,
    op: str,
    lhs_data: Tensor | None,
    rhs_data: Tensor | None,
    lhs_target: str = "u",
    rhs_target: str = "v",
) -> Tensor:
    """For each edge in id order, `op` of its operands. "dot" keeps a last axis of length 1."""
    number_of(op, OPS, "an operation")
    number_of(lhs_target, TARGETS, "a target")
    number_of(rhs_target, TARGETS, "a target")
    lhs, rhs = _read_by(op, lhs_data, rhs_data)
    counts = {t: _rows(x) for t, x in ((lhs_target, lhs), (rhs_target, rhs)) if x is not None}
    edges = edges_of(g, counts.get("u"), counts.get("v"))
    return sddmm(edges, op, lhs, rhs, lhs_target + rhs_target)


def _reducing_forms(reduce: str) -> dict[str, Callable[..., Tensor]]:
    def binary(op: str) -> Callable[..., Tensor]:
        return lambda g, x, y: gspmm(g, op, reduce, x, y)

    return {
        f"copy_u_{reduce}": lambda g, x: gspmm(g, "copy_lhs", reduce, x, None),
        f"copy_e_{reduce}": lambda g, x: gspmm(g, "copy_rhs", reduce, None, x),
        **{f"u_{op}_e_{reduce}": binary(op) for op in OPS[2:-1]},
    }


def _edge_forms(left: str, right: str) -> dict[str, Callable[..., Tensor]]:
    def binary(op: str) -> Callable[..., Tensor]:
        return lambda g, x, y: gsddmm(g, op, x, y, left, right)

    return {f"{left}_{op}_{right}": binary(op) for op in OPS[2:]}


def _all_forms() -> dict[str, Callable[..., Tensor]]:
    forms: dict[str, Callable[..., Tensor]] = {
        "copy_u": lambda g, x: gsddmm(g, "copy_lhs", x, None),
        "copy_v": lambda g, x: gsddmm(g, "copy_rhs", None, x),
        "copy_e": lambda g, x: x,
    }
    for reduce in REDUCTIONS:
        forms |= _reducing_forms(reduce)
    for left, right in itertools.permutations(TARGETS, 2):
        forms |= _edge_forms(left, right)
    for name, form in forms.items():
        form.__name__ = form.__qualname__ = name
        form.__module__ = __package__
        form.__doc__ = "A named form of `gspmm` or `gsddmm`."
    return forms


FORMS = _all_forms()
