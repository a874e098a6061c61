"""A space's vids, tags and edge types, as graphd describes them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from edgewise.databases.source import EdgeTable, NodeTable, Schema
from edgewise.errors import DatabaseError, NotFoundError
from edgewise.nebula import ngql
from edgewise.nebula.graphd import Graphd
from edgewise.nebula.replies import Rows

_ARROW_TYPES = {
    "bool": pa.bool_(),
    "int8": pa.int8(),
    "int16": pa.int16(),
    "int32": pa.int32(),
    "int64": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "fixed_string": pa.string(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "timestamp": pa.timestamp("us"),
}


class Space(NamedTuple):
    number: int
    vid_bytes: int | None  # None if vids are integers

    @property
    def id_type(self) -> pa.DataType:
        return pa.int64() if self.vid_bytes is None else pa.string()

    def possible(self, ids: pa.Array) -> pa.Array:
        """Without those that no vertex can have, any of which would fail a whole statement."""
        ids = ids.cast(self.id_type).drop_null()
        if self.vid_bytes is None:
            return ids
        fits = pc.less_equal(pc.binary_length(ids), self.vid_bytes)
        return ids.filter(pc.and_not(fits, pc.match_substring(ids, "\0")))


class Catalog:
    """A `kind` is TAG or EDGE."""

    def __init__(self, graphd: Graphd) -> None:
        self.graphd = graphd
        self._space: Space | None = None

    @property
    def space(self) -> Space:
        if self._space is None:
            (row,) = self.graphd.ask(f"DESCRIBE SPACE {ngql.name(self.graphd.settings.space)}")
            length = re.fullmatch(r"FIXED_STRING\((\d+)\)", row["Vid Type"], re.IGNORECASE)
            self._space = Space(row["ID"], int(length[1]) if length else None)
        return self._space

    def names(self, kind: str) -> list[str]:
        return sorted(row["Name"] for row in self.graphd.ask(f"SHOW {kind}S"))

    def declared(self, kind: str, name: str) -> dict[str, str]:
        """Each property's type in nGQL."""
        rows = self.graphd.ask(f"DESCRIBE {kind} {ngql.name(name)}")
        return {row["Field"]: row["Type"].lower() for row in rows}

    def _properties(self, kind: str, name: str) -> dict[str, pa.DataType | None]:
        declared = self.declared(kind, name).items()
        return {field: _ARROW_TYPES.get(text.partition("(")[0]) for field, text in declared}

    def tag(self, name: str) -> NodeTable:
        return NodeTable(name, self.space.id_type, self._properties("TAG", name))

    def schema(self) -> Schema:
        self._space = None  # it may have been made anew
        edges = self.names("EDGE")
        return Schema(
            [self.tag(name) for name in self.names("TAG")],
            [EdgeTable(name, None, self._properties("EDGE", name), ranked=True) for name in edges],
        )


def fields(table: NodeTable | EdgeTable, columns: Sequence[str]) -> list[pa.Field]:
    for column in columns:
        if column not in table.properties:
            raise NotFoundError(f"{table.name} has no property {column!r}")
        if table.properties[column] is None:
            raise ValueError(f"the property {column!r} of {table.name} cannot be read as a column")
    return [pa.field(column, table.properties[column]) for column in columns]


def node_schema(table: NodeTable, columns: Sequence[str]) -> pa.Schema:
    return pa.schema([("_vid", table.id_type), *fields(table, columns)])


def edge_schema(table: EdgeTable, id_type: pa.DataType, columns: Sequence[str]) -> pa.Schema:
    key = [("_src", id_type), ("_dst", id_type), ("_rank", pa.int64())]
    return pa.schema([*key, *fields(table, columns)])


def whole(rows: Rows, schema: pa.Schema) -> pa.RecordBatch:
    """The rows of a reply in which every cell must have a value, if only NULL."""
    if rows.has_empty.any():
        raise DatabaseError("the reply lacks some of the values that were asked for")
    return rows.batch.rename_columns(schema.names)
