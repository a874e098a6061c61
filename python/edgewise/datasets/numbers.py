"""Reads the files that TUDataset and OGB are made of: rows of numbers with no header."""

from __future__ import annotations

import itertools
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise.tables.spare import borrowed_database
from edgewise.tables.sql import as_text
from edgewise.tables.text_files import DAMAGED, open_file, read_tidied, scan_of_text

_EXPECTED = "expected numbers separated by commas, with no header"


def read_numbers(path: Path, rows: int | None = None, of: str = "") -> NDArray[Any]:
    """A matrix of int64 if all are spelled as integers, otherwise of float64 with NaN for a gap.
    `rows` is how many there must be, one for each of the things that `of` names."""
    import duckdb

    try:
        width = _width(path)
        with ExitStack() as copies:
            found = read_tidied(partial(_query, width), str(path), copies) if width else None
    except (duckdb.Error, UnicodeError, *DAMAGED) as error:
        cause = " ".join(str(error).partition("Possible")[0].split())
        raise ValueError(f"cannot read {path}: {_EXPECTED}. {cause[:300]}") from None
    values = np.empty((0, 1), np.int64) if found is None else _matrix(path, found, width, rows)
    if values.shape[1] > 1 and len(values) and np.isnan(values[:, -1]).all():
        raise ValueError(f"the last column of {path} is empty: no row may end with a comma")
    if rows is not None and len(values) != rows:
        raise ValueError(f"{path} has {len(values):,} rows, but there are {rows:,} {of}")
    return values


def read_integers(
    path: Path, width: int | None, rows: int | None = None, of: str = ""
) -> NDArray[np.int64]:
    """The same for a file that must hold integers, `width` in each row if that is given."""
    values = read_numbers(path, rows, of)
    if width is not None and values.shape[1] != width and len(values):
        raise ValueError(f"{path} has {values.shape[1]} numbers in a row, not {width}")
    for row, column in np.argwhere(~(np.abs(values) <= 2**53) | (values != np.trunc(values)))[:1]:
        raise ValueError(f"row {row + 1} of {path} has {values[row, column]}, not an integer")
    return values.astype(np.int64, copy=False).reshape(len(values), width or values.shape[1])


def _width(path: Path) -> int:
    with open_file(str(path)) as file:
        return next((line.count(",") + 1 for line in file if line.strip()), 0)


def _query(width: int, path: str) -> dict[str, Any]:
    names = [f"c{place}" for place in range(width)]
    numbers = [f"TRY_CAST({name} AS DOUBLE) AS {name}" for name in names]
    refused = [f"IF(TRY_CAST({n} AS DOUBLE) IS NULL, NULLIF(trim({n}), ''), NULL)" for n in names]
    settings = as_text(names), "auto_detect=false, header=false, delim=','"
    scan = scan_of_text("read_csv", path, *settings)
    sql = f"""
        SELECT {", ".join(numbers)},
            coalesce({", ".join(refused)}) IS NOT NULL AS refused,
            regexp_matches(concat({", ".join(names)}), '[.eEnN]') AS fractional
        FROM {scan}"""
    with borrowed_database() as database:
        return database.execute(sql).fetchnumpy()


def _matrix(path: Path, found: dict[str, Any], width: int, rows: int | None) -> NDArray[Any]:
    for row in np.flatnonzero(found["refused"])[:1].tolist():
        raise ValueError(f"row {row + 1} of {path} is {_line(path, row, width)!r}: {_EXPECTED}")
    values = np.stack([np.ma.filled(found[f"c{place}"], np.nan) for place in range(width)], 1)
    is_blank = np.isnan(values).all(1) & ~found["fractional"]
    # A blank row is a missing value only where the count of rows shows that it must be.
    is_padded = rows is not None and len(values) >= rows > np.count_nonzero(~is_blank)
    if is_padded and is_blank[rows:].all():
        values = values[:rows]
    elif is_blank.any():
        values = values[~is_blank]
    if found["fractional"].any() or np.isnan(values).any():
        return values
    for row, _ in np.argwhere(np.abs(values) >= 2**53)[:1].tolist():
        raise ValueError(f"row {row + 1} of {path} has an integer too large to read exactly")
    return values.astype(np.int64)


def _line(path: Path, row: int, width: int) -> str:
    with open_file(str(path)) as file:
        lines = (line.strip() for line in file if width == 1 or line.strip())
        return next(itertools.islice(lines, row, None), "")[:60]
