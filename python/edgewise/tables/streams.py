"""Files and data frames as the Arrow streams that the importer reads.

Text formats are read with every column as text. DuckDB is no slower that way, and what each value
spells is then decided in one place, which rounds no id and overlooks no late change of type.
"""

from __future__ import annotations

import codecs
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from edgewise.tables.budget import Budget
from edgewise.tables.delimited import find_layout
from edgewise.tables.options import Options
from edgewise.tables.sql import (
    as_text,
    file_literal,
    literal,
    quoted_name,
    scan_of,
    split_at_spaces,
)
from edgewise.tables.text_files import (
    DAMAGED,
    blocks_of,
    is_zipped,
    open_file,
    scan_of_text,
    temporary_copy,
    tidy_blocks,
)

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_LONGEST_LINE = 8 << 20
_BATCH_ROWS = 131_072  # the most that DuckDB gives at once
_NUMBER_TYPE = r"(BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\))"
_READABLE_TYPE = re.compile(rf"{_NUMBER_TYPE}(\[\d*\])?|VARCHAR|DATE|TIMESTAMP[\w ]*")
_NO_TABLES = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive: export or unpack it as CSV",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed, but not by gzip: unpack it",
    rb"(\xef\xbb\xbf)?\s*<(\?xml|graphml|gexf)": "XML: export its nodes and its edges as CSV",
}


@dataclass(eq=False)
class Stream:
    """A source that is ready to be read."""

    rows: Any  # with __arrow_c_stream__
    expected_rows: int = 0
    columns: list[str] = field(default_factory=list)  # where the stream's own were changed
    untyped: bool = False  # numbers and times come as text
    trim: bool = False
    notes: list[str] = field(default_factory=list)
    point_in_doubt: str = ""  # as in Layout
    name: str = ""
    typed_headers: bool = True  # a name such as `runways:int` declares a type
    in_database: bool = False  # the rows are a query of the import's own database
    resources: ExitStack = field(default_factory=ExitStack)
    batch_bytes: int = 0  # under a memory limit, where the file decides the size of a batch

    @property
    def header(self) -> list[str]:
        """The columns' names, where they are known without using the stream up."""
        schema = getattr(self.rows, "schema", None) if not self.columns else None
        known = self.columns or getattr(schema, "names", None)
        return [*map(str, known if isinstance(known, list) else getattr(self.rows, "columns", ()))]


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def read_object(source: Any, name: str) -> Stream:
    if not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            f"{name} must be a path or a table with __arrow_c_stream__, such as a pandas, Polars "
            f"or PyArrow one, not {type(source).__name__}"
        )
    # Asking anything else for its length might run a query.
    in_memory = type(source).__name__ in ("DataFrame", "Table")
    return Stream(source, len(source) if in_memory and hasattr(source, "__len__") else 0, name=name)


def read_file(
    database: DuckDBPyConnection,
    path: str,
    options: Options,
    edges: bool,
    resources: ExitStack,
    budget: Budget | None,
) -> Stream:
    import duckdb

    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise ValueError(f"cannot read {path}: it is not a regular file")
        zipped = is_zipped(path)
    except OSError as error:
        raise type(error)(f"cannot read {path}: {error.strerror}") from None
    file, copy = path, partial(temporary_copy, resources=resources, budget=budget)
    try:
        start = _start_of(path)
        for pattern, kind in _NO_TABLES.items():
            if re.match(pattern, start):
                raise ValueError(f"{path} is {kind}")
        if start.startswith(b"PAR1"):
            if zipped:  # Parquet is read out of order, which a gzip stream does not allow
                with open_file(path, "rb") as packed:
                    file = copy(blocks_of(packed))
            return _read_parquet(database, file, budget is not None)
        if not codecs.lookup(options.encoding).name.startswith("utf-8"):
            with open_file(path, encoding=options.encoding, newline="") as text:
                file = copy(blocks_of(text))
            start = _start_of(file)
        if re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{", start):
            return _read_json(database, file, path)
        return _read_delimited(database, file, path, options, edges, copy, budget)
    except UnicodeError:
        likely = "utf-16" if start.startswith((codecs.BOM_LE, codecs.BOM_BE)) else "cp1252"
        example = f", such as {likely}" * (likely != options.encoding)
        raise ValueError(
            f"{path} is not {options.encoding} text: give its --encoding{example}, "
            "or save it as UTF-8"
        ) from None
    except (duckdb.Error, *DAMAGED) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _start_of(path: str) -> bytes:
    with open_file(path, "rb") as file:
        return bytes(file.read(256))


def _read_parquet(database: DuckDBPyConnection, path: str, limited: bool) -> Stream:
    [(rows,)] = database.sql(
        f"SELECT num_rows FROM parquet_file_metadata({file_literal(path)})"
    ).fetchall()
    table = database.sql(f"FROM {scan_of('read_parquet', path)}")
    others = [
        f"{quoted_name(name)}::VARCHAR AS {quoted_name(name)}"
        for name, type in zip(table.columns, table.types, strict=True)
        if not _READABLE_TYPE.fullmatch(str(type))
    ]
    if others:
        table = table.project(f"* REPLACE ({', '.join(others)})")
    return Stream(table, rows, batch_bytes=_batch_bytes(database, path) if limited else 0)


def _batch_bytes(database: DuckDBPyConnection, path: str) -> int:
    """Of a Parquet file's largest row group, as far as one batch goes and its metadata shows."""
    text = "4 + (coalesce(strlen(stats_min_value) + strlen(stats_max_value), 32)) // 2"
    value = f"if(type IN ('FLOAT', 'INT32'), 4, if(type = 'BYTE_ARRAY', {text}, 8))"
    share = f"least(1, {_BATCH_ROWS} / greatest(row_group_num_rows, 1))"
    groups = (
        f"SELECT sum(greatest(total_uncompressed_size, num_values * {value}) * {share}) AS bytes "
        f"FROM parquet_metadata({file_literal(path)}) GROUP BY row_group_id"
    )
    [(largest,)] = database.sql(f"SELECT max(bytes) FROM ({groups})").fetchall()
    return int(largest or 0)


def _read_json(database: DuckDBPyConnection, file: str, path: str) -> Stream:
    # A query finds every key, as DuckDB's own search of a whole file cannot be interrupted.
    objects = scan_of_text("read_json_objects", file, "format='auto'")
    flat = "len(list_filter(json_type(json, '$.*'), lambda own: own NOT IN ('ARRAY', 'OBJECT')))"
    nested = f"CASE WHEN place = 1 THEN {flat} = 0 ELSE false END"
    shapes = database.sql(
        f"SELECT json_keys(json) AS keys, bool_and({nested}) "
        f"FROM (SELECT json, row_number() OVER () AS place FROM {objects}) "
        "GROUP BY keys ORDER BY min(place)"
    ).fetchall()
    columns = list(dict.fromkeys(key for keys, _ in shapes for key in keys or ()))
    if not columns:
        raise ValueError(f"{path} has no record with a key")
    if all(is_nested for _, is_nested in shapes):
        raise ValueError(
            f"{path} is one JSON object of lists or objects, not a table: "
            "write a record for each node or edge"
        )
    scan = scan_of_text("read_json", file, "format='auto', records=true", as_text(columns))
    return Stream(database.sql(f"FROM {scan}"), untyped=True)


def _read_delimited(
    database: DuckDBPyConnection,
    file: str,
    path: str,
    options: Options,
    edges: bool,
    copy: Callable[[Iterator[bytes]], str],
    budget: Budget | None,
) -> Stream:
    """`file` has the text of the user's `path`, in UTF-8."""
    with open_file(file, newline="") as text:
        layout = find_layout(text, path, options, edges)
        if layout.untidy:
            file = copy(tidy_blocks(text))
    quote = literal('"' * options.quotes)
    # DuckDB needs names that are not empty and differ by more than their case.
    distinct = all(layout.columns) and len({*map(str.lower, layout.columns)}) == len(layout.columns)
    names = [name if distinct else f"{name} (#{n + 1})" for n, name in enumerate(layout.columns)]
    delimiter, fields = ("\x1f", ["line"]) if layout.aligned else (layout.delimiter, names)
    longest = min(budget.longest_line, _LONGEST_LINE) if budget else _LONGEST_LINE
    scan = scan_of_text(
        "read_csv",
        file,
        f"auto_detect=false, strict_mode=true, quote={quote}, escape={quote}",
        f"delim={literal(delimiter)}",
        f"skip={layout.lines_above}, header={layout.has_header}, max_line_size={longest}",
        *[f"buffer_size={4 * longest}"] * bool(budget),
        as_text(fields),
    )
    if layout.aligned:
        scan = split_at_spaces(scan, names)
    elif layout.delimiter == "\t" and options.quotes and len(names) > 1:
        scan = _refusing_joined_rows(scan, names)
    notes = [f"{path}: skipped the title {title[:60]!r}" for title in layout.titles]
    if not layout.has_header and options.header is None and layout.columns[0] == "column0":
        notes.append(f"{path}: the first row is data; if it is a header, say --header")
    rows = int(1.1 * os.path.getsize(file) / max(layout.mean_line_size, 4))
    stream = Stream(database.sql(f"FROM {scan}"), rows, layout.columns, True, True, notes)
    stream.point_in_doubt = layout.point_in_doubt
    return stream


def _refusing_joined_rows(scan: str, names: list[str]) -> str:
    """Most TSV files have no quoting, and two stray quotes in a column would make one value of the
    rows between them. Such a value has exactly those rows' tabs."""

    def count(name: str, code: int) -> str:
        return f"(strlen({name}) - strlen(replace({name}, chr({code}), '')))"

    columns = []
    for name in map(quoted_name, names):
        are_rows = f"{count(name, 9)} = {len(names) - 1} * {count(name, 10)}"
        refusal = f"error('an unterminated quote joins several rows: ' || left({name}, 30))"
        checked = f"if(contains({name}, chr(10)), if({are_rows}, {refusal}, {name}), {name})"
        columns.append(f"{checked} AS {name}")
    return f"(SELECT {', '.join(columns)} FROM {scan})"
