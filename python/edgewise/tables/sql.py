"""Connections to DuckDB, and users' names and paths as parts of its queries."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from edgewise.threads import get_num_threads

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from edgewise.tables.budget import Budget


def connect(
    spill: os.PathLike[str] | None = None, budget: Budget | None = None
) -> DuckDBPyConnection:
    """`spill` is a folder that DuckDB may make for what exceeds its memory."""
    import duckdb

    settings: dict[str, Any] = {
        "threads": get_num_threads() + 1,  # it counts the caller, which is busy importing
        "autoinstall_known_extensions": False,
        "temp_directory": os.fspath(spill or ""),
        "enable_external_file_cache": False,
    }
    database = duckdb.connect(config=settings | (budget.settings() if budget else {}))
    if budget:
        budget.restrain(database)
    return database.execute("SET enable_progress_bar=false")


@contextmanager
def plain_duckdb_errors(context: str) -> Iterator[None]:
    """For queries that only a full disk or Ctrl-C can stop."""
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        raise OSError(f"{context}: {str(error).splitlines()[0]}") from None
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_literal(path: str) -> str:
    """Exactly that file: absolute, so that it is no URL, and with no character taken as a glob."""
    return literal(re.sub(r"[*?\[]", r"[\g<0>]", os.path.realpath(path)))


def scan_of(reader: str, path: str, *settings: str) -> str:
    return f"{reader}({', '.join([file_literal(path), 'hive_partitioning=false', *settings])})"


def as_text(columns: list[str]) -> str:
    return "columns={" + ", ".join(f"{literal(name)}: 'VARCHAR'" for name in columns) + "}"


def split_at_spaces(lines: str, names: list[str]) -> str:
    """DuckDB has no delimiter that stands for any run of spaces."""
    words = f"(SELECT regexp_extract_all(line, '\\S+') AS words, line FROM {lines})"
    refusal = f"error('expected {len(names)} fields in the line ' || line)"
    checked = f"if(coalesce(len(words), 0) IN (0, {len(names)}), words, {refusal})"
    columns = [f"({checked})[{n + 1}] AS {quoted_name(name)}" for n, name in enumerate(names)]
    return f"(SELECT {', '.join(columns)} FROM {words})"
