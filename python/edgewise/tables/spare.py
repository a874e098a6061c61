"""One idle DuckDB database, since starting one takes as long as reading a small file."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from edgewise.tables.sql import connect
from edgewise.threads import get_num_threads

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_idle: deque[DuckDBPyConnection] = deque(maxlen=1)


@contextmanager
def borrowed_database() -> Iterator[DuckDBPyConnection]:
    """The borrower leaves no table or cursor in it. While idle it has no thread, so the process
    can fork. After an error it is closed."""
    try:
        database = _idle.pop()
    except IndexError:
        database = connect()
    try:
        database.execute(f"SET threads={get_num_threads() + 1}; RESET async_threads")
        yield database
        database.execute("SET threads=1; SET async_threads=0")
    except BaseException:
        database.close()
        raise
    _idle.append(database)


@contextmanager
def own_catalog(cursor: DuckDBPyConnection) -> Iterator[None]:
    """The tables that the cursor makes go at the end."""
    cursor.execute("ATTACH ':memory:' AS staged; USE staged")
    try:
        yield
    finally:
        cursor.execute("USE memory; DETACH staged")
