"""The table of predictions, which DuckDB writes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from edgewise.ids import Ids
from edgewise.tables.sources import connect, file_literal
from edgewise.training.blocks import BLOCK_ELEMENTS
from edgewise.training.drafts import publish, workspace_beside
from edgewise.training.layerwise import Predicted

_HEADER = re.compile(r"id,prediction,probability(,embedding(_\d+)?)*")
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


def check_output_target(path: Path) -> None:
    """Raises unless writing there would lose nothing but earlier predictions."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise ValueError(f"--out must end in .csv or .parquet, which {path} does not")
    if path.exists() and not (
        path.is_file() and (not path.stat().st_size or _HEADER.fullmatch(_header_of(path)))
    ):
        raise FileExistsError(
            f"{path} exists and does not hold earlier predictions: move it, or choose another name"
        )


def write_predictions(path: Path, blocks: Iterable[Predicted], ids: Ids, classes: list[str]) -> int:
    """Returns how many cells were escaped."""
    target = path.resolve()
    with workspace_beside(target) as workspace, connect() as database:
        draft = workspace / "predictions"
        try:
            database.execute("SET temp_directory = ?", [os.fspath(workspace / "spill")])
            database.execute(f"SET memory_limit = '{_MEMORY_LIMIT}'")
            database.execute(f"SET threads = least(current_setting('threads'), {_MOST_THREADS})")
            width = _collect(database, blocks, ids, classes)
            escaped = (_write_parquet if _is_parquet(path) else _write_csv)(database, draft, width)
        except duckdb.Error as error:
            raise OSError(f"cannot write {path}: {str(error).splitlines()[0]}") from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # as DuckDB reports Ctrl-C
                raise KeyboardInterrupt from None
            raise
        check_output_target(path)
        publish(draft, target)
    return escaped


def _collect(
    database: duckdb.DuckDBPyConnection, blocks: Iterable[Predicted], ids: Ids, classes: list[str]
) -> int:
    """Fills the table `predictions`, and returns the width of its embeddings."""
    database.execute(
        f"CREATE TABLE predictions (id {'VARCHAR' if ids.are_text else 'BIGINT'}, "
        "prediction VARCHAR, probability FLOAT)"
    )
    names = np.array(classes, object)
    embeddings: Any = None
    for block in blocks:
        columns = {
            "id": ids.id_of(np.arange(block.rows.start, block.rows.stop)),
            "prediction": names[block.classes.numpy()],
            "probability": block.probabilities.numpy(),
        }
        database.register("block", columns)
        database.execute("INSERT INTO predictions FROM block")
        embeddings = block.embeddings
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
    database.sql(f"SELECT id, prediction, probability{embedding} FROM result").write_parquet(
        os.fspath(draft), row_group_size=min(_LARGEST_ROW_GROUP, BLOCK_ELEMENTS // (4 * width + 1))
    )
    return 0


def _write_csv(database: duckdb.DuckDBPyConnection, draft: Path, width: int) -> int:
    database.execute(_ESCAPING)
    database.sql(
        "SELECT * REPLACE (escaped(id::VARCHAR) AS id, escaped(prediction) AS prediction) "
        "FROM result"
    ).write_csv(os.fspath(draft), header=True)
    [(escaped,)] = database.sql(
        "SELECT count_if(is_formula(id::VARCHAR)) + count_if(is_formula(prediction)) "
        "FROM predictions"
    ).fetchall()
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
