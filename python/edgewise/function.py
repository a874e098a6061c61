"""DGL's built-in message and reduce functions, for `apply_edges` and `update_all`.

Messages are `copy_u(field, out)`, `copy_e(field, out)` and, for any two of u, v and e and each of
add, sub, mul, div and dot, the likes of `u_mul_e(u_field, e_field, out)`. Reducers are `sum`,
`mean`, `max` and `min`, each `(message, out)`.
"""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple


class Message(NamedTuple):
    op: str
    targets: str  # a letter for each field
    fields: tuple[str, ...]
    out_field: str


class Reducer(NamedTuple):
    name: str
    msg_field: str
    out_field: str


def copy_u(u: str, out: str) -> Message:
    return Message("copy_lhs", "u", (u,), out)


def copy_e(e: str, out: str) -> Message:
    return Message("copy_lhs", "e", (e,), out)


def _binary(op: str, targets: str) -> Callable[[str, str, str], Message]:
    return lambda lhs_field, rhs_field, out: Message(op, targets, (lhs_field, rhs_field), out)


def _reducer(name: str) -> Callable[[str, str], Reducer]:
    return lambda msg, out: Reducer(name, msg, out)


sum, mean, max, min = map(_reducer, ("sum", "mean", "max", "min"))
globals().update(
    (f"{left}_{op}_{right}", _binary(op, left + right))
    for left, right in itertools.permutations("uve", 2)
    for op in ("add", "sub", "mul", "div", "dot")
)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[[str, str, str], Message]: ...
