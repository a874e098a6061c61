"""Runs statements: retried, and split to fit what the server accepts."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from nebula3.gclient.net.Connection import Connection

from edgewise.errors import DatabaseError
from edgewise.nebula import failures, ngql, replies
from edgewise.nebula.address import Settings
from edgewise.nebula.logins import Logins
from edgewise.nebula.passwords import Password

type Types = Sequence[pa.DataType | None]

DEFAULT_REQUEST_BYTES = 4_194_304
STATEMENTS_PER_REQUEST = 128  # the server allows 512, but also bounds the depth of their one plan


class Template(NamedTuple):
    """A request with any number of items between its two ends."""

    head: str
    tail: str = ""
    separator: str = ","


STATEMENTS = Template("", separator=";")


class Graphd:
    def __init__(self, settings: Settings, password: Password) -> None:
        self.settings, self.logins = settings, Logins(settings, password)
        # A server does not tell its limits. They are lowered as it refuses requests.
        self._most_bytes, self._most_statements = DEFAULT_REQUEST_BYTES, STATEMENTS_PER_REQUEST
        self._has_connected = False

    def _attempt[T](self, send: Callable[[Connection, int], tuple[Any, T]]) -> T:
        login = self.logins.own()
        try:
            return login.call(send)
        except failures.Transient as failure:
            if self._has_connected or login.has_connected:
                raise
            raise DatabaseError(str(failure)) from None  # more likely a wrong address than a fault
        finally:
            self._has_connected |= login.has_connected

    def ask_once(self, statement: str) -> list[dict[str, Any]]:
        def send(connection: Connection, login: int) -> tuple[Any, Any]:
            response = connection._connection.executeWithParameter(login, statement.encode(), None)
            return response, response.data

        data = self._attempt(send)
        if data is None:
            return []
        names = [name.decode() for name in data.column_names]
        return [dict(zip(names, map(_to_python, row.values), strict=True)) for row in data.rows]

    def ask(self, statement: str) -> list[dict[str, Any]]:
        """A small result, as rows by column name."""
        return failures.Attempts(self.settings).run(lambda: self.ask_once(statement))

    def _read_once(self, statement: bytes, types: Types) -> replies.Rows | None:
        rows = self._attempt(lambda line, login: replies.execute(line, login, statement, types))
        if types and rows is None:
            raise DatabaseError(f"graphd at {self.settings.graphd} answered without a result")
        return rows

    def read(self, statement: str, types: Types) -> replies.Rows:
        attempts = failures.Attempts(self.settings)
        rows = attempts.run(lambda: self._read_once(statement.encode(), types))
        assert rows is not None
        return rows

    def read_each(
        self, template: Template, texts: pa.Array, types: Types
    ) -> Iterator[replies.Rows]:
        return (rows for rows in self._split(template, texts, types) if rows is not None)

    def write_each(self, template: Template, texts: pa.Array) -> None:
        """The statements must be harmless to repeat, and name only what metad knows."""
        for _ in self._split(template, texts, [], expects_names=True):
            pass

    def _split(
        self, template: Template, texts: pa.Array, types: Types, expects_names: bool = False
    ) -> Iterator[replies.Rows | None]:
        if not len(texts):
            return
        head, tail = template.head.encode(), template.tail.encode()
        items, start, most = ngql.Items(texts, template.separator), 0, len(texts)
        attempts = failures.Attempts(self.settings, expects_names)
        while start < len(texts):
            count = min(most, items.fitting(start, self._most_bytes - len(head) - len(tail)))
            count = max(1, min(count, self._most_statements) if template is STATEMENTS else count)
            request = b"".join([head, items.joined(start, count), tail])
            try:
                rows = self._read_once(request, types)
            except failures.Failure as failure:
                if isinstance(failure, failures.ShortOfMemory):
                    most = max(1, count // 2)
                if count > 1 and isinstance(failure, failures.TooLarge):
                    self._most_bytes = _allowed_bytes(failure, len(request))
                elif count > 1 and isinstance(failure, failures.TooManyStatements):
                    most = self._most_statements = count // 2
                else:
                    attempts.pause_after(failure)
                continue
            yield rows
            start += count
            most = min(len(texts), most + most // 8 + 1)  # the shortage may have passed
            attempts = failures.Attempts(self.settings, expects_names)


def _allowed_bytes(failure: failures.TooLarge, refused: int) -> int:
    stated = re.search(r"> (\d+)\)", str(failure))
    return int(stated[1]) if stated and int(stated[1]) < refused else refused // 2


def _to_python(value: Any) -> Any:
    return value.value.decode(errors="replace") if isinstance(value.value, bytes) else value.value
