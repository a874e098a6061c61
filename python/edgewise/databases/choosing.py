"""The tables and properties that a snapshot reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from edgewise.databases.source import OWN_PREFIX, EdgeTable, NodeTable, Schema
from edgewise.errors import NotFoundError
from edgewise.tables.options import Names

type ColumnNames = Names | Mapping[str, Names]


def choose(
    schema: Schema, nodes: Names, edges: Names, columns: ColumnNames, notes: list[str]
) -> Schema:
    """The part of the schema that was asked for, in the schema's order."""
    node_tables = _named(schema.nodes, nodes, "node type", notes)
    if not node_tables:
        raise ValueError("there is no node type to read")
    known = {table.name for table in node_tables}
    named = _named(schema.edges, edges, "edge type", notes)
    edge_tables = [table for table in named if known.issuperset(table.ends or ())]
    for name in _listed(edges) or ():
        if all(table.name != name for table in edge_tables):
            raise ValueError(f"the edge type {name!r} joins node types that were not chosen")
    _check_columns([*node_tables, *edge_tables], columns)
    return Schema(
        [_with_columns(table, columns, notes) for table in node_tables],
        [_with_columns(table, columns, notes) for table in edge_tables],
    )


def _listed(names: Names) -> Sequence[str] | None:
    return [names] if isinstance(names, str) else names


def _named[T: (NodeTable, EdgeTable)](
    tables: list[T], names: Names, what: str, notes: list[str]
) -> list[T]:
    known = list(dict.fromkeys(table.name for table in tables))
    wanted = _listed(names)
    if wanted is None:
        wanted = [name for name in known if not name.startswith(OWN_PREFIX)]
        notes += [
            f"left out the {what} {n!r}, which Edgewise wrote" for n in known if n not in wanted
        ]
    for name in wanted:
        if name not in known:
            raise NotFoundError(f"the database has no {what} {name!r}, only {known}")
    return [table for table in tables if table.name in wanted]


def _check_columns(tables: list[NodeTable | EdgeTable], columns: ColumnNames) -> None:
    by_table = columns if isinstance(columns, Mapping) else {None: columns}
    for owner, names in by_table.items():
        owners = [table for table in tables if owner in (None, table.name)]
        if not owners:
            raise NotFoundError(f"columns names {owner!r}, which is not a chosen node or edge type")
        for name in _listed(names) or ():
            if all(name not in table.properties for table in owners):
                subject = "no chosen type has" if owner is None else f"{owner!r} does not have"
                raise NotFoundError(f"{subject} the property {name!r}")


def _with_columns[T: (NodeTable, EdgeTable)](table: T, columns: ColumnNames, notes: list[str]) -> T:
    wanted = _listed(columns.get(table.name) if isinstance(columns, Mapping) else columns)
    kept = {}
    for name, type in table.properties.items():
        about = f"the property {name!r} of {table.name!r}"
        if wanted is None and name.startswith(OWN_PREFIX):
            notes.append(f"left out {about}, which Edgewise wrote")
        elif wanted is None and type is None:
            notes.append(f"left out {about}, whose type cannot be imported")
        elif wanted is None or name in wanted:
            if type is None:
                raise ValueError(f"{about} has a type that cannot be imported")
            kept[name] = type
    return table._replace(properties=kept)
