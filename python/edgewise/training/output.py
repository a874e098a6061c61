"""The table of predictions, which DuckDB writes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import duckdb
from numpy.typing import NDArray
from torch import Tensor

from edgewise.drafts import publish, workspace_beside
from edgewise.tables.sql import connect, file_literal, plain_duckdb_errors
from edgewise.training.blocks import BLOCK_ELEMENTS

_EMBEDDINGS = r"(,embedding(_\d+)?)*"
_SQL_TYPES = {"O": "VARCHAR", "i": "BIGINT", "f": "FLOAT"}
_LONGEST_HEADER = 1 << 20
_MEMORY_LIMIT = "256MB"
_MOST_THREADS = 4  # each holds a row group, within that limit
_LARGEST_ROW_GROUP = 122_880  # DuckDB's default
# To a spreadsheet, a lone sign is text and a signed number is a number.
_ESCAPING = r"""
CREATE MACRO is_formula(text) AS
    regexp_matches(text, '(?s)^([-+=@].|[\t\r])')
    AND NOT regexp_full_match(text, '[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?');
CREATE MACRO escaped(text) AS CASE WHEN is_formula(text) THEN '''' || text ELSE text END;
"""

type Block = Mapping[str, NDArray[Any]]  # some rows of each column


def check_output_target(path: Path, header: str) -> None:
    """Raises unless writing there would lose nothing but earlier predictions of this kind."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise ValueError(
            f"--out must end in .csv or .parquet, or be a database's address, unlike {path}"
        )
    if path.exists() and not (
        path.is_file()
        and (not path.stat().st_size or re.fullmatch(header + _EMBEDDINGS, _header_of(path)))
    ):
        raise FileExistsError(
            f"{path} exists and does not hold earlier predictions of this kind: "
            "move it, or choose another name"
        )


def write_predictions(
    path: Path, header: str, blocks: Iterable[Block], embeddings: Tensor | None = None
) -> int:
    """Returns how many cells were escaped."""
    target = path.resolve()
    with (
        workspace_beside(target) as workspace,
        connect(workspace / "spill") as database,
        plain_duckdb_errors(f"cannot write {path}"),
    ):
        draft = workspace / "predictions"
        database.execute(f"SET memory_limit = '{_MEMORY_LIMIT}'")
        database.execute(f"SET threads = least(current_setting('threads'), {_MOST_THREADS})")
        width = _collect(database, blocks, embeddings)
        escaped = (_write_parquet if _is_parquet(path) else _write_csv)(database, draft, width)
        check_output_target(path, header)
        publish(draft, target)
    return escaped


def _collect(
    database: duckdb.DuckDBPyConnection, blocks: Iterable[Block], embeddings: Tensor | None
) -> int:
    """Fills the table `predictions`, and returns the width of its embeddings."""
    for block in blocks:
        types = ", ".join(f"{name} {_SQL_TYPES[v.dtype.kind]}" for name, v in block.items())
        database.execute(f"CREATE TABLE IF NOT EXISTS predictions ({types})")
        database.register("block", block)
        database.execute("INSERT INTO predictions FROM block")
    if embeddings is None:
        database.execute("CREATE VIEW result AS FROM predictions")
        return 0
    # They are on disk already, so DuckDB reads them in place.
    columns = {f"embedding_{n}": column for n, column in enumerate(embeddings.numpy().T)}
    database.register("embeddings", columns)
    database.execute("CREATE VIEW result AS FROM predictions POSITIONAL JOIN embeddings")
    return len(columns)


def _write_parquet(database: duckdb.DuckDBPyConnection, draft: Path, width: int) -> int:
    embedding = ", list_value(*COLUMNS('embedding_.*')) AS embedding" if width else ""
    own = ", ".join(database.table("predictions").columns)
    database.sql(f"SELECT {own}{embedding} FROM result").write_parquet(
        os.fspath(draft), row_group_size=min(_LARGEST_ROW_GROUP, BLOCK_ELEMENTS // (4 * width + 1))
    )
    return 0


def _write_csv(database: duckdb.DuckDBPyConnection, draft: Path, width: int) -> int:
    database.execute(_ESCAPING)
    table = database.table("predictions")
    texts = [
        name for name, type in zip(table.columns, table.types, strict=True) if type == "VARCHAR"
    ]
    replaced = f"REPLACE ({', '.join(f'escaped({name}) AS {name}' for name in texts)})"
    rows = database.sql(f"SELECT * {replaced if texts else ''} FROM result")
    rows.write_csv(os.fspath(draft), header=True)
    counts = "".join(f" + count(*) FILTER (is_formula({name}))" for name in texts)
    [(escaped,)] = database.sql(f"SELECT 0 * count(*){counts} FROM predictions").fetchall()
    return int(escaped)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _header_of(path: Path) -> str:
    if not _is_parquet(path):
        with path.open(errors="replace") as text:
            return text.readline(_LONGEST_HEADER).rstrip("\n")
    scan = f"FROM read_parquet({file_literal(os.fspath(path))}, hive_partitioning=false)"
    try:
        with connect() as database:
            return ",".join(database.sql(scan).columns)
    except duckdb.Error:
        return ""
