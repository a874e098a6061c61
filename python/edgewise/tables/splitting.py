"""Tables that hold several types, cut into one table for each.

DuckDB keeps a copy of the rows, sorted by type, and the importer reads each stretch of it as it
would a file. So each type's columns get their roles, and their gaps their values, on their own.
Under a memory limit a wide table is not sorted, but read once for each type.
"""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from edgewise.errors import NotFoundError
from edgewise.graph import EDGE_TYPE, Graph
from edgewise.tables import names
from edgewise.tables.options import Options
from edgewise.tables.roles import find_key_columns
from edgewise.tables.slips import near_twins
from edgewise.tables.sources import Opener
from edgewise.tables.spare import own_catalog
from edgewise.tables.sql import literal, quoted_name
from edgewise.tables.streams import Stream

type TypeKey = tuple[str, ...]  # a node type alone, or a relation's triple

_TYPE_HEADERS = ("~label", ":label"), ("~label", ":type")  # of nodes and edges, as exported
_MOST_TYPES = 10_000
_IDS_AT_ONCE = 1 << 17
_SURVEYED_ROWS = 2048
_SEVERAL = -1  # in place of the type of an id that two types have


def type_column(columns: list[str], options: Options, edges: bool) -> int | None:
    """The one that the user named, or else Neptune's or Neo4j's if it has no other use."""
    for name in options.names("edge_type" if edges else "node_type"):
        if (place := names.place_of(name, columns)) is not None:
            return place
    place = next(
        (n for n, name in enumerate(columns) if name.lower() in _TYPE_HEADERS[edges]), None
    )
    claims = (name for role in options.roles(edges) for name in options.names(role))
    return None if any(names.place_of(name, columns) == place for name in claims) else place


class _Copy(NamedTuple):
    """A source's rows in the database, with the columns c0, c1 and so on."""

    table: str
    source: Stream
    aliases: list[str]  # for each column, SQL that gives it its name back
    texts: list[str]  # for each column, SQL for its value as the importer spells it, or NULL
    type_place: int | None
    key_places: list[int]
    is_wide: bool  # for the memory limit, if there is one


class _Stretch(NamedTuple):
    """The rows of one type in a copy."""

    copy: _Copy
    where: str
    length: int
    filled: set[str]  # the columns that have a value, in lower case


class Splitter:
    def __init__(self, opener: Opener, options: Options, notes: list[str]):
        self._opener = opener
        self._options = options
        self._notes = notes
        self._numbers = itertools.count()
        self._stretches: dict[str, _Stretch] = {}  # by the name of the table that it becomes
        self._database: Any = None

    def nodes(self, sources: list[Stream]) -> dict[TypeKey, list[Stream]]:
        return self._split(sources, False, [])

    def edges(self, sources: list[Stream], ends: Graph | str) -> dict[TypeKey, list[Stream]]:
        """`ends` is the one node type, or the nodes whose ids show the types of each edge's."""
        if isinstance(ends, str):
            return self._split(sources, True, [ends])
        with self._reading(sources[0].name):
            self._list_owners(ends)
        return self._split(sources, True, ends.node_types)

    def with_source_rows(self, message: str) -> str:
        """The importer counts the rows that it was given, and a user those of the whole table."""
        found = re.match(r"(?s)(.*?), row (\d+)(:.*)", message)
        if not found or found[1] not in self._stretches:
            return message
        copy, where, *_ = self._stretches[found[1]]
        rows = f"SELECT row FROM {copy.table} WHERE {where}"
        [(row,)] = self._rows(f"{rows} LIMIT 1 OFFSET {int(found[2]) - 1}")
        return f"{found[1]}, row {row}{found[3]}"

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        import duckdb

        try:
            if self._database is None:
                self._database = self._opener.cursor()
                if self._opener.budget:
                    self._opener.budget.hold_tables(self._database)
                else:
                    self._opener.resources.enter_context(own_catalog(self._database))
            yield
        except (duckdb.Error, RuntimeError) as error:  # the second is how it reports Ctrl-C
            raise ValueError(f"cannot read {name}: {error}") from None

    def _rows(self, query: str) -> list[Any]:
        rows: list[Any] = self._database.execute(query).fetchall()
        return rows

    def _split(
        self, sources: list[Stream], edges: bool, end_types: list[str]
    ) -> dict[TypeKey, list[Stream]]:
        by_type: dict[TypeKey, list[_Stretch]] = {}
        for source in sources:
            with self._reading(source.name):
                copy = self._copy(source, edges, needs_type=len(end_types) < 2)
                is_sorted = len(end_types) > 1 or not copy.is_wide
                self._add_types(copy, len(end_types) > 1, is_sorted)
                self._check(copy, end_types)
                for kind, src, dst, stretch in self._stretches_of(copy, is_sorted):
                    key = (end_types[src], kind, end_types[dst]) if edges else (kind,)
                    by_type.setdefault(key, []).append(stretch)
        if not by_type and not edges:
            raise ValueError(f"{sources[0].name} has no rows, so it gives no node type")
        for twin, name in near_twins(key[edges] for key in by_type):
            self._notes.append(f"{sources[0].name}: {twin!r} and {name!r} are different types")
        return {key: self._streams(key, stretches) for key, stretches in by_type.items()}

    def _copy(self, source: Stream, edges: bool, needs_type: bool) -> _Copy:
        rows = source.rows
        if not source.in_database:
            rows = self._database.from_arrow(rows.__arrow_c_stream__())
        columns = source.columns or rows.columns
        place = type_column(columns, self._options, edges)
        if place is None and needs_type:
            raise ValueError(f"{source.name} lacks the column that gives each row's type")
        [(catalog,)] = self._rows("SELECT current_database()")  # a file's cursor has its own
        table = f"{catalog}.main.copy_{next(self._numbers)}"
        renamed = (f"{quoted_name(name)} AS c{n}" for n, name in enumerate(rows.columns))
        aliases = [f"c{n} AS {quoted_name(name)}" for n, name in enumerate(rows.columns)]
        texts = [_as_text(f"c{n}", str(type), source.trim) for n, type in enumerate(rows.types)]
        is_wide = bool(self._opener.budget and self._opener.budget.is_wide(len(columns)))
        self._prepare_to_write(source, is_wide)
        rows.project(", ".join(renamed)).create(table)
        self._notes += source.notes
        source.resources.close()
        source = dataclasses.replace(
            source,
            rows=None,
            columns=columns,
            notes=[],
            in_database=True,
            resources=ExitStack(),
            batch_bytes=0,
        )
        copy = _Copy(table, source, aliases, texts, place, [], is_wide)

        others = [n for n in range(len(columns)) if n != place]
        if not others:
            raise ValueError(f"{source.name} has no column beside its types")
        head = self._opener.start(
            self._stream(copy, source.name, others, f"rowid < {_SURVEYED_ROWS}", _SURVEYED_ROWS)
        )
        keys = [others[n] for n in find_key_columns(head, self._options, edges)]
        head.close()
        return copy._replace(key_places=keys)

    def _prepare_to_write(self, source: Stream, is_wide: bool) -> None:
        self._opener.make_room(source)
        if is_wide:
            self._database.execute("SET threads=1")

    def _list_owners(self, nodes: Graph) -> None:
        self._database.execute("CREATE TABLE ids (id VARCHAR, type INTEGER)")
        for number, node_set in enumerate(nodes.node_sets.values()):
            for start in range(0, node_set.num_nodes, _IDS_AT_ONCE):
                indices = np.arange(start, min(start + _IDS_AT_ONCE, node_set.num_nodes))
                self._database.register("block", {"id": node_set.ids.id_of(indices)})
                self._database.execute(f"INSERT INTO ids SELECT id::VARCHAR, {number} FROM block")
        self._database.execute(
            f"CREATE TABLE owners AS SELECT id, if(count(*) > 1, {_SEVERAL}, min(type)) AS type "
            "FROM ids GROUP BY id"
        )

    def _add_types(self, copy: _Copy, look_up_ends: bool, sort: bool) -> None:
        """Adds each row's number, its type and those of its ends, and drops the empty rows."""
        kind = f"'{EDGE_TYPE[1]}'" if copy.type_place is None else copy.texts[copy.type_place]
        ends, joins = "0 AS src, 0 AS dst", ""
        if look_up_ends:
            src, dst = (copy.texts[place] for place in copy.key_places)
            ends = "a.type AS src, b.type AS dst"
            joins = f"LEFT JOIN owners a ON a.id = {src} LEFT JOIN owners b ON b.id = {dst}"
        order = "ORDER BY kind, src, dst, row" * sort
        self._prepare_to_write(copy.source, copy.is_wide)
        self._database.execute(
            f"CREATE OR REPLACE TABLE {copy.table} AS "
            f"SELECT t.*, t.rowid + 1 AS row, {kind} AS kind, {ends} FROM {copy.table} t {joins} "
            f"WHERE coalesce({', '.join(copy.texts)}) IS NOT NULL {order}"
        )

    def _check(self, copy: _Copy, end_types: list[str]) -> None:
        """Raises for the first row that cannot be given a type."""
        name, columns = copy.source.name, copy.source.columns
        ids = [copy.texts[place] for place in copy.key_places]
        skips = self._options.unknown_nodes == "skip"
        faults = ["kind IS NULL", f"{_SEVERAL} IN (src, dst)", *(f"{id} IS NULL" for id in ids)]
        faults += ["src + dst IS NULL"] * (not skips)
        for row, kind, *ends in self._rows(
            f"SELECT row, kind, src, dst, {', '.join(ids)} FROM {copy.table} "
            f"WHERE {' OR '.join(faults)} ORDER BY row LIMIT 1"
        ):
            at = f"{name}, row {row}"
            if kind is None and copy.type_place is not None:
                raise ValueError(f"{at}: column {columns[copy.type_place]!r} has no type")
            sides = zip(("source", "destination"), copy.key_places, ends, ends[2:], strict=False)
            for side, place, owner, id in sides:
                if id is None:
                    raise ValueError(f"{at}: column {columns[place]!r} has no id")
                if owner == _SEVERAL:
                    query = "SELECT type FROM ids WHERE id = ? ORDER BY type"
                    owners = self._database.execute(query, [id]).fetchall()
                    both = " and ".join(repr(end_types[number]) for (number,) in owners[:2])
                    raise ValueError(
                        f"{at}: the {side} {id!r} is an id of both {both}, so the edges need their "
                        "types too: give them as SRC:RELATION:DST=FILE"
                    )
                if owner is None and not skips:
                    raise NotFoundError(
                        f"{at}: the {side} {id!r} is no node's id, so its type is unknown; "
                        "--unknown-nodes skip leaves such edges out"
                    )
        [(skipped,)] = self._rows(f"SELECT count(*) FROM {copy.table} WHERE src + dst IS NULL")
        if skipped:
            rows = "row" if skipped == 1 else "rows"
            self._notes.append(f"{name}: skipped {skipped} {rows} with an unknown node")

    def _stretches_of(
        self, copy: _Copy, is_sorted: bool
    ) -> Iterator[tuple[str, int, int, _Stretch]]:
        """Each type's name, ends and rows, in order of appearance."""
        any_values = ", ".join(f"count({text}) > 0" for text in copy.texts)
        groups = self._rows(
            f"SELECT kind, src, dst, min(rowid), count(*), {any_values} FROM {copy.table} "
            f"WHERE src + dst IS NOT NULL GROUP BY ALL ORDER BY min(row) LIMIT {_MOST_TYPES + 1}"
        )
        if len(groups) > _MOST_TYPES:
            raise ValueError(
                f"{copy.source.name} would give over {_MOST_TYPES:,} types: check the type column"
            )
        for kind, src, dst, start, count, *flags in groups:
            filled = {name.casefold() for name in itertools.compress(copy.source.columns, flags)}
            stretch = f"rowid >= {start} AND rowid < {start + count}"
            where = stretch if is_sorted else f"kind = {literal(kind)}"
            yield kind, src, dst, _Stretch(copy, where, count, filled)

    def _streams(self, key: TypeKey, stretches: list[_Stretch]) -> list[Stream]:
        """Without the columns that are empty for the type in all of its tables."""
        filled = set().union(*(stretch.filled for stretch in stretches))
        streams = []
        for stretch in stretches:
            copy, where, count, _ = stretch
            places = [
                place
                for place, column in enumerate(copy.source.columns)
                if place != copy.type_place and column.casefold() in filled
            ]
            name = f"{copy.source.name} ({':'.join(key)})"
            self._stretches[name] = stretch
            streams.append(self._stream(copy, name, places, where, count))
        return streams

    def _stream(self, copy: _Copy, name: str, places: list[int], where: str, count: int) -> Stream:
        # Filtered first, as a user's column may have the name of one of ours.
        rows = self._database.sql(
            f"SELECT {', '.join(copy.aliases[place] for place in places)} "
            f"FROM (FROM {copy.table} WHERE {where})"
        )
        columns = [copy.source.columns[place] for place in places]
        return dataclasses.replace(
            copy.source, rows=rows, name=name, columns=columns, expected_rows=count
        )


def _as_text(column: str, type: str, trim: bool) -> str:
    if type in ("FLOAT", "DOUBLE") or re.fullmatch(r"DECIMAL\(.*\)", type):
        whole = f"if({column} = trunc({column}), TRY_CAST({column} AS BIGINT), NULL)"
        return f"coalesce({whole}::VARCHAR, if(isnan({column}), NULL, {column}::VARCHAR))"
    text = f"{column}::VARCHAR"
    if not trim:
        return f"nullif({text}, '')"
    # DuckDB is slow to trim several characters, so it does that only where there may be one.
    padded = f"{text} < '!' OR ascii(right({text}, 1)) <= 32 OR contains({text}, '\xa0')"
    return f"if({padded}, nullif(trim({text}, ' \t\n\v\f\r\xa0'), ''), {text})"
