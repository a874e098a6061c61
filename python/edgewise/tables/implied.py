"""What an edge table says of its graph that would otherwise take an option."""

from collections.abc import Sequence

from edgewise import _core
from edgewise.arrays import to_numpy
from edgewise.columns import Kind
from edgewise.graph import Graph
from edgewise.parts import Relation
from edgewise.tables.names import USERS, WARES, key_of, place_of
from edgewise.tables.options import Options
from edgewise.tables.plans import Plan

_DIRECTIONS = {"directed", "undirected"}


def end_types(ends: Sequence[str]) -> tuple[str, str] | None:
    """Of ends such as `userId` and `movieId`, whose ids 1 are not the same node."""
    keys = [key_of(name) for name in ends]
    if len(keys) == 2 and any(
        USERS.fullmatch(a) and WARES.fullmatch(b) for a, b in (keys, keys[::-1])
    ):
        src, dst = (key.removesuffix("id").removesuffix("_") for key in keys)
        return src, dst
    return None


def end_types_in(header: list[str], options: Options) -> tuple[str, str] | None:
    """Before the rows are read: by the columns that the user names, or the first two."""
    named = (place_of(name, header) for role in ("src", "dst") for name in options.names(role))
    return end_types([header[place] for place in named if place is not None] or header[:2])


def check_one_type(relation: Relation, plan: Plan) -> None:
    """For edges that came without types, and were given one for both ends."""
    if not (types := end_types(plan.end_names)):
        return
    has_in, has_out = (to_numpy(relation.adjacency.degrees(out)) > 0 for out in (False, True))
    if (has_in & has_out).any():
        raise ValueError(
            f"in {plan.table}, a {' and a '.join(plan.end_names)} have the same id and would be "
            f"one node: give the types, as in {':edge:'.join(types)}=FILE, or node:edge:node=FILE"
        )


def _directions_in(relation: Relation) -> set[str]:
    """The values of Gephi's column `Type`."""
    for name, column in relation.data.raw.items():
        is_type = key_of(name) == "type" and column.kind == Kind.TEXT
        if is_type and str(column.at([0]).numpy()[0]).casefold() in _DIRECTIONS:
            return {value.casefold() for value in _core.decode_strings(column.strings)}
    return set()


def is_undirected(graph: Graph) -> bool:
    directions = [_directions_in(own) for own in graph.relations.values() if own.num_edges]
    if not any("undirected" in own for own in directions):
        return False
    if any(own != {"undirected"} for own in directions):
        raise ValueError(
            "only some edges have the Type Undirected: say --undirected to store all both ways, "
            "or --ignore Type to store each as it is listed"
        )
    return True
