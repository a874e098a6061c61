"""Opening an import's tables, and finding how their columns are spelled."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from edgewise import _core
from edgewise.columns import split_header
from edgewise.tables.budget import Budget
from edgewise.tables.dates import find_dates, is_date, order_in
from edgewise.tables.names import place_of
from edgewise.tables.numbers import as_list, find_numbers, is_formatted, mark_shown
from edgewise.tables.options import Options
from edgewise.tables.spare import borrowed_database
from edgewise.tables.sql import connect, quoted_name
from edgewise.tables.streams import Stream, is_path, read_file, read_object
from edgewise.tables.surveys import Seen, Spelling, Survey

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from edgewise._core import Handle

_READ_AHEAD = "64MB"  # that DuckDB's threads decode while the importer works
_ARRAY_HEADER = re.compile(r"(?i).*:(byte|short|int|long|float|double)\[\]")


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
        return self.resources.enter_context(
            connect(budget=self.budget) if self.budget else borrowed_database()
        )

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
        cursor.execute("SET enable_progress_bar=false")
        if self.budget:
            self.budget.restrain(cursor)
        else:
            cursor.execute(f"SET streaming_buffer_size='{_READ_AHEAD}'")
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
            return read_object(source, default_name)
        name, cursor = os.path.expanduser(os.fsdecode(source)), self.cursor()
        resources = self.resources.enter_context(ExitStack())
        resources.enter_context(cursor)
        stream = read_file(cursor, name, self._options, edges, resources, self.budget)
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
            found = *types, Seen(*seen), length, example, declared, None
            table.columns.append(Survey._make([name if uses[name] == 1 else header, *found]))
        if stream.in_database and (finders := self._spelling_finders(table, headers, first)):
            del table.handle  # a cursor runs one query at a time
            with _reading(stream):
                for place, find in finders.items():
                    table.columns[place] = self._surveyed_again(table, place, find())
            table.handle = self._open(stream)
        return table

    def _spelling_finders(
        self, table: Table, headers: list[str], first: Table | None
    ) -> dict[int, Callable[[], Spelling | None]]:
        """For the columns that may hold dates, numbers or lists in another spelling."""
        rows, names = table.stream.rows, [column.name for column in table.columns]
        times, *others = (
            {place_of(name, names) for name in self._options.names(role)}
            for role in ("time", "keep", "ignore")
        )
        open_to_reading = {
            place: column
            for place, column in enumerate(table.columns)
            if not any(place in places for places in others)
            and (place in times or (table.untyped and column.declared != "string"))
        }
        mark = self._options.decimal or mark_shown(list(open_to_reading.values()))
        earlier = {own.name.casefold(): own.spelling for own in first.columns} if first else {}
        finders: dict[int, Callable[[], Spelling | None]] = {}
        own_names = rows.columns
        for place, column in open_to_reading.items():
            name = own_names[place]
            if is_date(column.example):
                likely = known.order if (known := earlier.get(column.name.casefold())) else None
                given = order_in(self._options.date_format)
                finders[place] = partial(find_dates, rows, name, given, likely)
            elif _ARRAY_HEADER.fullmatch(headers[place]):
                finders[place] = partial(as_list, name)
            elif is_formatted(column.example) or (mark == "," and column.seen.reals):
                finders[place] = partial(find_numbers, rows, name, mark)
        return finders

    def _surveyed_again(self, table: Table, place: int, spelling: Spelling | None) -> Survey:
        column = table.columns[place]
        if spelling and spelling.plain:
            respelled = replace(table.stream, rows=table.stream.rows.project(spelling.plain))
            [(*_, seen, length, example)] = _core.table_survey(
                self._open(respelled, survey_only=True)
            )
            column = column._replace(seen=Seen(*seen), list_length=length, example=example)
        return column._replace(spelling=spelling)

    def respell(self, table: Table, spellings: dict[int, Spelling]) -> None:
        """Starts to read it again with these columns in their plain spelling, if there are any."""
        if not spellings:
            return
        columns = [*map(quoted_name, table.stream.rows.columns)]
        for place, spelling in spellings.items():
            about = f"{table.name}: column {table.columns[place].name!r}"
            if spelling.doubt:
                raise ValueError(f"{about}: {spelling.doubt}")
            table.notes += [f"{about}: {spelling.assumption}"] * bool(spelling.assumption)
            columns[place] = f"{spelling.plain} AS {columns[place]}"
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
