"""Which role each attribute of PyG's `Data` or `HeteroData` has."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from edgewise.errors import NotFoundError
from edgewise.parts import EdgeType


class Role(enum.StrEnum):
    NODE = "node"
    EDGE = "edge"
    GRAPH = "graph"
    NODE_INDEX = "node_index"


# By name, or by (type, name) for one type's attribute. None leaves the attribute out.
type Roles = Mapping[Any, str | None]
type Owner = str | EdgeType | None

NOTES = "_edgewise_notes"
_STRUCTURE = ("edge_index", "num_nodes", "num_edges")
_STANDARD_NAMES = {
    Role.NODE: "x y z pos normal feat batch node_type n_id node_id node_norm "
    "train_mask val_mask test_mask",
    Role.EDGE: "edge_attr edge_weight edge_type edge_time edge_norm e_id",
    Role.GRAPH: "ptr input_id seed_time num_sampled_nodes num_sampled_edges "
    "edge_label edge_label_time pos_edge_label neg_edge_label",
    Role.NODE_INDEX: "face edge_label_index pos_edge_label_index neg_edge_label_index",
}
_STANDARD_ROLES = {name: role for role, names in _STANDARD_NAMES.items() for name in names.split()}


class Note(NamedTuple):
    """What `to_pyg` knows of a column and a tensor has no place for."""

    role: Role
    kind: int
    names: list[str]  # of the classes, or of the elements in a row
    holds_ids: bool = False


def notes_in(store: Any) -> dict[str, Note]:
    """By attribute. PyG copies and pickles a private name with its store, and shows it nowhere."""
    return {
        name: Note(Role(role), *rest) for name, (role, *rest) in vars(store).get(NOTES, {}).items()
    }


def add_note(store: Any, name: str, note: Note) -> None:
    # In plain types, so that the file that torch.save writes needs no Edgewise.
    vars(store).setdefault(NOTES, {})[name] = [str(note.role), int(note.kind), *note[2:]]


class Attribute(NamedTuple):
    owner: Owner  # the type whose store holds it; None in `Data` and on the whole of `HeteroData`
    name: str
    value: Any
    role: Role


def check_data(data: Any) -> None:
    if not hasattr(data, "edge_stores"):
        raise TypeError(f"expected PyG's Data or HeteroData, not {type(data).__name__}")


def is_typed(data: Any) -> bool:
    return "_global_store" in vars(data)


def attributes_of(data: Any, roles: Roles | None = None) -> Iterator[Attribute]:
    """Every attribute but the edges and the counts. One with no known role is an error.

    A role comes from `roles`, `to_pyg`, PyG's standard names or the type that holds the attribute.
    A single value is the graph's, and by PyG's convention so is a `y` of shape (1, ...).
    """
    check_data(data)
    roles, typed = roles or {}, is_typed(data)
    unused = set(roles)
    for store in data.stores:
        owner, notes = store._key, notes_in(store)
        for name, value in store.items():
            if name in _STRUCTURE:
                continue
            unused -= {name, (owner, name)}
            key = (owner, name) if (owner, name) in roles else name
            if key not in roles and name in notes:
                yield Attribute(owner, name, value, notes[name].role)
            elif key not in roles:
                yield Attribute(owner, name, value, _default_role(typed, owner, name, value))
            elif (given := roles[key]) is not None:
                yield Attribute(owner, name, value, _given_role(typed, owner, name, given))
    if unused:
        raise NotFoundError(f"roles names {unused.pop()!r}, which the data does not have")


def _role_of_store(owner: Owner) -> Role:
    return Role.GRAPH if owner is None else Role.NODE if isinstance(owner, str) else Role.EDGE


def _default_role(typed: bool, owner: Owner, name: str, value: Any) -> Role:
    shape = getattr(value, "shape", (len(value),) if isinstance(value, list | tuple) else ())
    if not shape or (name == "y" and shape[0] == 1 and not typed):
        return Role.GRAPH
    standard = _STANDARD_ROLES.get(name)
    if typed:
        is_rowless = standard in (Role.GRAPH, Role.NODE_INDEX) and owner is not None
        return standard if standard and is_rowless else _role_of_store(owner)
    if standard is None:
        raise ValueError(
            f"attribute {name!r} has no standard name, so its role is unknown: pass "
            f"roles={{{name!r}: ROLE}} with one of {[*map(str, Role)]}, or None to leave it out"
        )
    return standard


def _given_role(typed: bool, owner: Owner, name: str, given: str) -> Role:
    if given not in list(Role):
        raise ValueError(f"the role of {name!r} must be one of {[*map(str, Role)]}, not {given!r}")
    role = Role(given)
    if typed and role in (Role.NODE, Role.EDGE) and role != _role_of_store(owner):
        place = "the whole graph" if owner is None else repr(owner)
        raise ValueError(f"{name!r} belongs to {place}, so its role cannot be {given!r}")
    return role
