"""The source interface, in Cypher."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, Self

import ladybug
import pyarrow as pa
import pyarrow.compute as pc

from edgewise import databases
from edgewise.databases.source import EdgeTable, NodeTable, Schema
from edgewise.errors import DatabaseError
from edgewise.graph import Path
from edgewise.ladybug import cypher, writing
from edgewise.ladybug.files import DatabaseFile
from edgewise.ladybug.queries import Queries, Table, returning
from edgewise.parts import EdgeType
from edgewise.threads import get_num_threads

_MOST_NULL_TESTS = 16  # more cost more to plan than the bulk path saves
_IN_MEMORY = ("", ":memory:")


class Source(databases.Source):
    """A database file, or a `ladybug.Database` that this process has open."""

    scheme = "ladybug"
    scans_in_order = True
    ids_per_fetch = 4096

    def __init__(self, database: Path | ladybug.Database):
        self._given = database if isinstance(database, ladybug.Database) else None
        self._owner = os.getpid()
        path = database.database_path if isinstance(database, ladybug.Database) else database
        self._path = os.fspath(path)
        if self._path not in _IN_MEMORY:
            self._path = os.path.realpath(os.path.expanduser(path))
        self._tables: dict[str, Table] = {}
        self.fetches_at_once = get_num_threads()

    @classmethod
    def from_address(cls, address: str) -> Self:
        return cls(address.removeprefix("ladybug:"))

    @property
    def address(self) -> str:
        return f"ladybug:{self._path}"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_given": None}

    def close(self) -> None:
        DatabaseFile.at(self._path).close()

    @contextmanager
    def _connected(self, writing: bool = False) -> Iterator[Queries]:
        """A write is one transaction, which closing the connection early undoes."""
        given = self._given if self._owner == os.getpid() else None
        try:
            with (
                nullcontext(given) if given else DatabaseFile.at(self._path).opened(writing) as own,
                ladybug.Connection(own) as connection,
            ):
                queries = Queries(connection)
                if writing:
                    queries.run("BEGIN TRANSACTION")
                yield queries
                if writing:
                    queries.run("COMMIT")
        except RuntimeError as error:
            raise DatabaseError(f"{self.address}: {str(error).splitlines()[0]}") from None

    def schema(self) -> Schema:
        with self._connected() as queries:
            nodes, edges = (
                [queries.table(name) for name in queries.table_names(kind)]
                for kind in ("NODE", "REL")
            )
            self._tables = {table.name: table for table in nodes}
            return Schema(
                [NodeTable(t.name, cypher.arrow_type(t.id_type), t.properties()) for t in nodes],
                [
                    EdgeTable(t.name, e, t.properties())
                    for t in edges
                    for e in queries.ends_of(t.name)
                ],
            )

    def scan_nodes(self, table: NodeTable, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """By id, in pages, as Ladybug holds a query's whole result."""
        with self._connected() as queries:
            nodes = queries.table(table.name)
            query = f"MATCH {nodes.pattern('n')} RETURN {nodes.id_of('n')} ORDER BY offset(id(n))"
            ids = queries.rows(query).column(0).combine_chunks()
        for start in range(0, len(ids), 4 * self.ids_per_fetch):
            page = ids.slice(start, 4 * self.ids_per_fetch)
            batches = list(self.fetch(table, page, columns))
            found = pa.chunked_array([batch.column(0) for batch in batches], page.type)
            places = pc.index_in(page, found.combine_chunks())
            if places.null_count:
                lost = page.filter(places.is_null())[0].as_py()
                raise DatabaseError(
                    f"{self.address}: {table.name!r} node {lost!r} cannot be found by its id: it "
                    f"was just deleted, or its {nodes.types[nodes.key]} key loses digits as text"
                )
            yield from pa.Table.from_batches(batches).take(places).to_batches()

    def scan_edges(self, table: EdgeTable, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        assert table.ends is not None
        with self._connected() as queries:
            src, dst, edges = map(queries.table, (*table.ends, table.name))
            path = f"{src.pattern('a')}-[e:{cypher.name(table.name)}]->{dst.pattern('b')}"
            values = [src.id_of("a"), dst.id_of("b"), *edges.values_of("e", columns)]
            rows = queries.rows(f"MATCH {path} {returning(['offset(id(e))', *values])}")
        yield from rows.sort_by("c0").remove_column(0).to_batches()

    def fetch(
        self, table: NodeTable, ids: pa.Array, columns: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        if not len(ids):
            return
        with self._connected() as queries:
            nodes = self._tables.get(table.name) or queries.table(table.name)
            values = nodes.values_of("n", columns)
            result = returning([nodes.id_of("n"), *values])
            batches = []
            if len(values) <= _MOST_NULL_TESTS:
                whole = " AND ".join(f"{value} IS NOT NULL" for value in values) or "true"
                rows = queries.bulk_rows(f"{nodes.look_up(ids)} WHERE {whole} {result}", len(ids))
                batches = rows.to_batches()
                ids = ids.filter(pc.invert(pc.is_in(ids, rows.column(0).combine_chunks())))
            if len(ids):
                batches += queries.rows(f"{nodes.look_up(ids)} {result}").to_batches()
        yield from batches

    def write_nodes(self, table: NodeTable, batches: Iterable[pa.RecordBatch]) -> int:
        with self._connected(writing=True) as queries:
            return writing.write_nodes(queries, table.name, batches)

    def write_edges(self, edge_type: EdgeType, batches: Iterable[pa.RecordBatch]) -> int:
        with self._connected(writing=True) as queries:
            return writing.write_edges(queries, edge_type, batches)
