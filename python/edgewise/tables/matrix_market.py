"""A MatrixMarket file as an edge table, with the nodes that its sizes declare."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from edgewise.graph import NODE_TYPE
from edgewise.tables.delimited import MATRIX_BANNER
from edgewise.tables.sources import Opener
from edgewise.tables.splitting import TypeKey
from edgewise.tables.sql import as_text, literal, split_at_spaces
from edgewise.tables.streams import Stream, is_path
from edgewise.tables.text_files import DAMAGED, open_file, read_tidied, scan_of_text

_BANNER_WITHIN = 1024  # characters
_SIGNS = {"general": 0, "symmetric": 1, "skew-symmetric": -1}  # of the half that is not listed


class _Header(NamedTuple):
    path: str
    lines: int
    sizes: tuple[int, int]
    entries: int
    has_values: bool
    sign: int


def with_matrices_read(given: dict[TypeKey, list[Any]], opener: Opener) -> dict[TypeKey, list[Any]]:
    """A type without a table gets the nodes 1 to n, so that those with no edges are kept."""
    sizes: dict[TypeKey, int] = {}
    for key, listed in given.items():
        for number, source in enumerate(listed):
            if len(key) == 3 and is_path(source) and (header := _read_header(source)):
                listed[number] = _edges(header, opener)
                if key[0] == key[2] and header.sizes[0] != header.sizes[1]:
                    raise ValueError(
                        f"{header.path} is not square, so its rows and columns are of two types: "
                        "give it as SRC:RELATION:DST=FILE"
                    )
                for name, size in zip(key[::2], header.sizes, strict=True):
                    has_table = (
                        (name,) in given
                        or ("",) in given
                        or (not name and any(len(k) == 1 for k in given))
                    )
                    if not has_table:
                        sizes[name or NODE_TYPE,] = max(size, sizes.get((name or NODE_TYPE,), 0))
    return {key: [_numbered(size, opener)] for key, size in sizes.items()} | given


def _read_header(source: Any) -> _Header | None:
    path = os.path.expanduser(os.fsdecode(source))
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    try:
        with open_file(path, errors="replace") as file:
            if not (banner := MATRIX_BANNER.match(file.read(_BANNER_WITHIN))):
                return None
            file.seek(0)
            kind = banner["kind"].lower().split()
            lines, line = next(
                (n, own) for n, own in enumerate(file, 1) if own.strip()[:1] not in "%"
            )
    except StopIteration:
        raise ValueError(f"{path} ends before the line with its sizes") from None
    except (OSError, *DAMAGED):
        return None  # which the reader of tables reports
    if (
        len(kind) != 4
        or kind[:2] != ["matrix", "coordinate"]
        or kind[2] not in ("real", "integer", "pattern")
        or kind[3] not in _SIGNS
    ):
        raise ValueError(
            f"{path} is a {' '.join(kind)}: only a real, integer or pattern "
            "coordinate matrix is a graph"
        )
    if len(numbers := line.split()) != 3 or not all(map(str.isdecimal, numbers)):
        raise ValueError(f"{path}, line {lines}: expected the rows, columns and entries")
    rows, columns, entries = map(int, numbers)
    if max(rows, columns) >= 2**31:
        raise ValueError(
            f"{path} has {max(rows, columns):,} rows or columns, and a node type at most 2^31 - 1"
        )
    return _Header(path, lines, (rows, columns), entries, kind[2] != "pattern", _SIGNS[kind[3]])


def _edges(header: _Header, opener: Opener) -> Stream:
    import duckdb

    try:
        return read_tidied(
            lambda file: _entries(header, file, opener),
            header.path,
            opener.resources,
            opener.budget,
        )
    except (duckdb.Error, *DAMAGED) as error:
        raise ValueError(f"cannot read {header.path}: {error}") from None


def _entries(header: _Header, file: str, opener: Opener) -> Stream:
    lines = scan_of_text(
        "read_csv",
        file,
        "auto_detect=false",
        f"header=false, skip={header.lines}, quote='', escape='', delim={literal(chr(31))}",
        as_text(["line"]),
    )
    words = split_at_spaces(lines, ["i", "j", "value"][: 2 + header.has_values])
    listed = f"FROM {words} WHERE i IS NOT NULL"

    def entries(src: str, dst: str, sign: int) -> str:
        weight = f", {sign} * value::DOUBLE AS weight" * header.has_values
        return f"SELECT {src} AS src, {dst} AS dst{weight} {listed}"

    database, query = opener.cursor(), entries("i", "j", 1)
    if header.sign:
        query += f" UNION ALL {entries('j', 'i', header.sign)} AND i <> j"
    [(count,)] = database.sql(f"SELECT count(*) {listed}").fetchall()
    if count != header.entries:
        raise ValueError(f"{header.path} declares {header.entries:,} entries, but has {count:,}")
    return Stream(
        database.sql(query), count * (1 + abs(header.sign)), name=header.path, in_database=True
    )


def _numbered(size: int, opener: Opener) -> Stream:
    rows = opener.cursor().sql(f"SELECT range AS id FROM range(1, {size + 1})")
    return Stream(rows, size, name="the matrix's size", in_database=True)
