"""Files and data frames as the Arrow streams that the importer reads.

Text formats are read with every column as text. DuckDB is no slower that way, and what each value
spells is then decided in one place, which rounds no id and overlooks no late change of type.
"""

from __future__ import annotations

import csv
import gzip
import os
import re
import stat
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from edgewise import _core
from edgewise.columns import split_header
from edgewise.tables.budget import Budget
from edgewise.tables.copies import temporary_copy, tidy_blocks, unzipped_blocks
from edgewise.tables.dates import Dates, find_dates, is_date, order_in
from edgewise.tables.delimited import find_layout
from edgewise.tables.names import place_of
from edgewise.tables.options import Options
from edgewise.tables.sql import (
    as_text,
    connect,
    file_literal,
    literal,
    quoted_name,
    scan_of,
    split_at_spaces,
)

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from edgewise._core import Handle

_READ_AHEAD = "64MB"  # that DuckDB's threads decode while the importer works
_LONGEST_LINE = 8 << 20
_BATCH_ROWS = 131_072  # the most that DuckDB gives at once
_NUMBER_TYPE = r"(BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\))"
_READABLE_TYPE = re.compile(rf"{_NUMBER_TYPE}(\[\d*\])?|VARCHAR|DATE|TIMESTAMP[\w ]*")


class Seen(NamedTuple):
    """The counts of ew_seen in include/edgewise/ingest.h."""

    integers: int
    reals: int
    comma_reals: int
    comma_ambiguous: int
    bools: int
    times: int
    lists: int
    texts: int

    @property
    def numbers(self) -> int:
        return self.integers + self.reals + self.comma_reals + self.comma_ambiguous + self.bools


class Survey(NamedTuple):
    """ew_survey, whether the header says that the column is text, and how it spells dates."""

    name: str
    readable: bool
    textual: bool
    numeric: bool
    seen: Seen
    list_length: int
    example: str
    declared_text: bool
    dates: Dates | None = None


@dataclass(eq=False)
class Stream:
    """A source that is ready to be read."""

    rows: Any  # with __arrow_c_stream__
    expected_rows: int = 0
    columns: list[str] = field(
        default_factory=list
    )  # where the stream's own names may have been changed
    untyped: bool = False  # numbers and times come as text
    trim: bool = False
    notes: list[str] = field(default_factory=list)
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


@dataclass
class Table:
    name: str
    handle: Handle
    columns: list[Survey]
    untyped: bool
    notes: list[str]
    close: Callable[[], None]
    stream: Stream


class Opener:
    """Opens the tables of one import, on any threads. Closing it closes those that are left."""

    def __init__(self, options: Options, any_files: bool, budget: Budget | None = None):
        self._options, self.budget = options, budget
        self._cursors: list[DuckDBPyConnection] = []
        self.resources = ExitStack()
        self._database = self._connect() if any_files else None

    def _connect(self) -> DuckDBPyConnection:
        return self.resources.enter_context(connect(budget=self.budget))

    def close(self) -> None:
        self.resources.close()

    @contextmanager
    def interrupted_on_error(self) -> Iterator[None]:
        """Opening JSON reads all of it, for which neither Ctrl-C nor an error should wait."""
        try:
            yield
        except BaseException:
            for cursor in self._cursors:
                with suppress(Exception):  # it may be closed
                    cursor.interrupt()
            raise

    def cursor(self) -> DuckDBPyConnection:
        self._database = self._database or self._connect()
        cursor = self.resources.enter_context(self._database.cursor())
        self._cursors.append(cursor)
        if self.budget:
            self.budget.restrain(cursor)
        return cursor

    def make_room(self, stream: Stream) -> None:
        """Before it is read. Under a memory limit, no other stream is being read."""
        if self.budget and self._database:
            self.budget.fit_threads(self._database, stream.batch_bytes, stream.name)

    def prepare(self, source: Any, default_name: str, edges: bool) -> Stream:
        """The stream of a path or of an object that gives one, with no row taken from it."""
        if isinstance(source, Stream):
            return source
        if not is_path(source):
            return _read_object(source, default_name)
        name, cursor = os.path.expanduser(os.fsdecode(source)), self.cursor()
        resources = self.resources.enter_context(ExitStack())
        resources.enter_context(cursor)
        stream = _read_file(cursor, name, self._options, edges, resources, self.budget)
        return replace(stream, name=name, in_database=True, resources=resources)

    def start(self, stream: Stream, first: Table | None = None) -> Table:
        """Starts to read it, and surveys it. `first` is that of the tables of its type."""
        resources = self.resources.enter_context(ExitStack())
        resources.enter_context(stream.resources)
        self.make_room(stream)
        # What a survey reads ahead can be large, so under a limit it is read twice and not kept.
        surveys = None
        if self.budget and stream.in_database:
            surveys = _core.table_survey(self._open(stream, survey_only=True))
        notes = list(stream.notes)
        table = Table(
            stream.name, self._open(stream), [], stream.untyped, notes, resources.close, stream
        )
        resources.callback(setattr, table, "handle", None)  # the stream goes before its cursor
        surveys = surveys or _core.table_survey(table.handle)
        headers = stream.columns or [survey[0] for survey in surveys]
        uses = Counter(split_header(header)[0] for header in headers)
        for header, (_, *types, seen, length, example) in zip(headers, surveys, strict=True):
            name, declared = split_header(header) if stream.typed_headers else (header, "")
            found = *types, Seen(*seen), length, example, declared == "string", None
            table.columns.append(Survey._make([name if uses[name] == 1 else header, *found]))
        if places := self._with_dates(table):
            del table.handle  # a cursor runs one query at a time
            with _reading(stream):
                for place in places:
                    table.columns[place] = self._survey_dates(table, place, first)
            table.handle = self._open(stream)
        return table

    def _with_dates(self, table: Table) -> list[int]:
        """The columns that may be times, and have dates that the importer does not read."""
        names = [column.name for column in table.columns]
        times, kept, ignored = (
            {place_of(name, names) for name in self._options.names(role)}
            for role in ("time", "keep", "ignore")
        )
        return [
            place
            for place, column in enumerate(table.columns if table.stream.in_database else ())
            if is_date(column.example)
            and place not in kept | ignored
            and (place in times or (table.untyped and not column.declared_text))
        ]

    def _survey_dates(self, table: Table, place: int, first: Table | None) -> Survey:
        column, rows = table.columns[place], table.stream.rows
        earlier = {own.name.casefold(): own.dates for own in first.columns} if first else {}
        likely = known.order if (known := earlier.get(column.name.casefold())) else None
        dates = find_dates(rows, rows.columns[place], order_in(self._options.date_format), likely)
        if not dates.doubt:
            respelled = replace(table.stream, rows=rows.project(dates.as_iso))
            [(*_, seen, _, example)] = _core.table_survey(self._open(respelled, survey_only=True))
            column = column._replace(seen=Seen(*seen), example=example)
        return column._replace(dates=dates)

    def respell_dates(self, table: Table, times: list[int]) -> None:
        """Starts to read it again, if any of the columns at `times` is not in ISO 8601."""
        spelled = {place: dates for place in times if (dates := table.columns[place].dates)}
        if not spelled:
            return
        columns = [*map(quoted_name, table.stream.rows.columns)]
        for place, dates in spelled.items():
            about = f"{table.name}: column {table.columns[place].name!r}"
            if dates.doubt:
                raise ValueError(f"{about}: {dates.doubt}")
            table.notes += [f"{about}: {dates.assumption}"] * bool(dates.assumption)
            columns[place] = f"{dates.as_iso} AS {columns[place]}"
        del table.handle
        rows = table.stream.rows.project(", ".join(columns))
        table.handle = self._open(replace(table.stream, rows=rows))

    def _open(self, stream: Stream, survey_only: bool = False) -> Handle:
        about = os.fsencode(stream.name), stream.expected_rows, stream.trim
        survey = stream.in_database, survey_only
        with _reading(stream):
            capsule = stream.rows.__arrow_c_stream__()
        return _core.table_open(capsule, *about, self._options.date_format, *survey)


@contextmanager
def _reading(stream: Stream) -> Iterator[None]:
    if not stream.in_database:
        yield
        return
    import duckdb

    try:
        yield
    except (duckdb.Error, RuntimeError) as error:  # the second is how it reports Ctrl-C
        raise ValueError(f"cannot read {stream.name}: {error}") from None


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _read_object(source: Any, name: str) -> Stream:
    if not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            f"{name} must be a path or a table with __arrow_c_stream__, such as a pandas, Polars "
            f"or PyArrow one, not {type(source).__name__}"
        )
    # Asking anything else for its length might run a query.
    in_memory = type(source).__name__ in ("DataFrame", "Table")
    return Stream(source, len(source) if in_memory and hasattr(source, "__len__") else 0, name=name)


def _read_file(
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
        with open(path, "rb") as raw:
            zipped = raw.read(2) == b"\x1f\x8b"
    except OSError as error:
        raise type(error)(f"cannot read {path}: {error.strerror}") from None
    opener: Any = gzip.open if zipped else open
    compression = f"compression={literal('gzip' if zipped else 'none')}"
    try:
        with opener(path, "rb") as file:
            start = file.read(256)
            if zipped and start.startswith(b"PAR1"):
                unzipped = temporary_copy(unzipped_blocks(file), resources, budget)
        database.execute("SET enable_progress_bar=false")
        if not budget:
            database.execute(f"SET streaming_buffer_size='{_READ_AHEAD}'")
        if start.startswith(b"PAR1"):
            return _read_parquet(database, unzipped if zipped else path, budget is not None)
        if re.match(rb"(\xef\xbb\xbf)?\s*(\[\s*)?\{", start):
            return _read_json(database, path, compression)
        codec = options.encoding.replace("utf-8", "utf-8-sig")
        with opener(path, "rt", encoding=codec, newline="") as text:
            return _read_delimited(
                database, text, path, compression, options, edges, resources, budget
            )
    except UnicodeError:
        raise ValueError(
            f"{path} is not {options.encoding} text: give its --encoding, or save it as UTF-8"
        ) from None
    except (duckdb.Error, csv.Error, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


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


def _read_json(database: DuckDBPyConnection, path: str, compression: str) -> Stream:
    settings = compression, "format='auto'"
    # A query finds every key, as DuckDB's own search of a whole file cannot be interrupted.
    objects = scan_of("read_json_objects", path, *settings)
    rows = f"SELECT json_keys(json) AS keys, row_number() OVER () AS place FROM {objects}"
    shapes = database.sql(f"SELECT keys FROM ({rows}) GROUP BY keys ORDER BY min(place)").fetchall()
    columns = list(dict.fromkeys(key for (keys,) in shapes for key in keys or ()))
    if not columns:
        raise ValueError(f"{path} has no record with a key")
    scan = scan_of("read_json", path, *settings, "records=true", as_text(columns))
    return Stream(database.sql(f"FROM {scan}"), untyped=True)


def _read_delimited(
    database: DuckDBPyConnection,
    text: Any,
    path: str,
    compression: str,
    options: Options,
    edges: bool,
    resources: ExitStack,
    budget: Budget | None,
) -> Stream:
    layout = find_layout(text, path, options, edges)
    file, encoding = path, options.encoding
    if layout.untidy:
        file, compression, encoding = (
            temporary_copy(tidy_blocks(text), resources, budget),
            "compression='none'",
            "utf-8",
        )
    quote = literal('"' * options.quotes)
    # DuckDB needs names that are not empty and differ by more than their case.
    distinct = all(layout.columns) and len({*map(str.lower, layout.columns)}) == len(layout.columns)
    names = [name if distinct else f"{name} (#{n + 1})" for n, name in enumerate(layout.columns)]
    delimiter, fields = ("\x1f", ["line"]) if layout.aligned else (layout.delimiter, names)
    longest = min(budget.longest_line, _LONGEST_LINE) if budget else _LONGEST_LINE
    scan = scan_of(
        "read_csv",
        file,
        compression,
        f"auto_detect=false, strict_mode=true, quote={quote}, escape={quote}",
        f"delim={literal(delimiter)}, encoding={literal(encoding)}",
        f"skip={layout.lines_above}, header={layout.has_header}, max_line_size={longest}",
        *[f"buffer_size={4 * longest}"] * bool(budget),
        as_text(fields),
    )
    if layout.aligned:
        scan = split_at_spaces(scan, names)
    elif layout.delimiter == "\t" and options.quotes and len(names) > 1:
        scan = _refusing_joined_rows(scan, names)
    notes = [f"{path}: skipped the title {title[:60]!r}" for title in layout.titles]
    if not layout.has_header and options.header is None:
        notes.append(f"{path}: the first row is data; if it is a header, say --header")
    rows = int(1.1 * os.path.getsize(path) / max(layout.mean_line_size, 4))
    return Stream(database.sql(f"FROM {scan}"), rows, layout.columns, True, True, notes)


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
