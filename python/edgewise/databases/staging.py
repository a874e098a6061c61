"""A snapshot's rows in DuckDB, which spills to disk, orders them and finds the edges' end types."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from edgewise.tables.budget import Budget
from edgewise.tables.streams import Stream

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class Staged(NamedTuple):
    table: str  # with the columns c0, c1 and so on, as DuckDB's names ignore case
    columns: list[str]
    length: int


class Stage:
    def __init__(self, database: DuckDBPyConnection, budget: Budget | None):
        self._database, self._budget = database, budget
        if budget:
            budget.hold_tables(database)
        self._numbers = itertools.count()

    def add(self, chunks: Iterable[pa.Table]) -> Staged:
        """There is at least one chunk."""
        table, length = f"staged_{next(self._numbers)}", 0
        for rows in chunks:
            if self._budget:
                self._budget.room(purpose="to read from the database")
            names = [f"c{n}" for n in range(rows.num_columns)]
            self._database.register("chunk", rows.rename_columns(names))
            self._database.execute(f"CREATE TABLE IF NOT EXISTS {table} AS FROM chunk LIMIT 0")
            self._database.execute(f"INSERT INTO {table} FROM chunk")
            self._database.unregister("chunk")
            length += len(rows)
        return Staged(table, rows.column_names, length)

    def stream(self, staged: Staged, name: str, sort_keys: int, where: str = "true") -> Stream:
        """In the order of its leading columns, or as it was added if `sort_keys` is 0."""
        own = ", ".join(f"c{n}" for n in range(len(staged.columns)))
        order = f"ORDER BY {', '.join(f'c{n}' for n in range(sort_keys))}" * (sort_keys > 0)
        rows = self._database.sql(f"SELECT {own} FROM {staged.table} WHERE {where} {order}")
        if self._budget and order:  # a table is read in small batches, and a sort in large ones
            table = f"sorted_{next(self._numbers)}"
            rows.create(table)
            rows = self._database.table(table)
        return Stream(
            rows, staged.length, staged.columns, name=name, typed_headers=False, in_database=True
        )

    def list_owners(self, nodes: list[Staged]) -> None:
        each = (f"SELECT c0 AS id, {n} AS type FROM {own.table}" for n, own in enumerate(nodes))
        self._database.execute(f"CREATE TABLE IF NOT EXISTS owners AS {' UNION ALL '.join(each)}")

    def dangling(self, edges: Staged) -> tuple[int, tuple[Any, Any]]:
        """How many edges have an end that no node table holds, and one of them."""
        [(count, example)] = self._database.execute(
            f"SELECT count(*), min((c0, c1)) FROM {edges.table} "
            "WHERE c0 NOT IN (SELECT id FROM owners) OR c1 NOT IN (SELECT id FROM owners)"
        ).fetchall()
        return count, example

    def by_end_types(self, edges: Staged) -> Iterator[tuple[int, int, Staged, str]]:
        """For each pair of node tables, its edges and the condition that selects them. An edge is
        in several pairs if an end is in several tables."""
        self._database.execute(
            f"CREATE OR REPLACE TABLE {edges.table} AS SELECT e.*, a.type AS src, b.type AS dst "
            f"FROM {edges.table} e JOIN owners a ON a.id = c0 JOIN owners b ON b.id = c1 "
            "ORDER BY src, dst, e.rowid"
        )
        pairs = f"SELECT src, dst, count(*) FROM {edges.table} GROUP BY ALL ORDER BY ALL"
        for src, dst, count in self._database.execute(pairs).fetchall():
            yield src, dst, edges._replace(length=count), f"src = {src} AND dst = {dst}"
