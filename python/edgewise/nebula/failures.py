"""Tells the failures that pass from those that do not, and paces the attempts."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable

from nebula3.common.ttypes import ErrorCode
from nebula3.fbthrift.Thrift import TException

from edgewise.errors import DatabaseError
from edgewise.nebula.address import Settings

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 10.0
LONGEST_SCHEMA_PAUSE = 1.0

TRANSPORT_FAULTS = (TException, OSError)  # DatabaseError is one too, so it is caught first

_jitter = random.SystemRandom()  # which differs between forked workers, and uses no one's seed


class Failure(DatabaseError):
    """One attempt's failure. Users see a plain `DatabaseError`, once attempts have run out."""


class Transient(Failure):
    pass


class LoginExpired(Transient):
    pass


class ShortOfMemory(Transient):
    pass


class TooLarge(Failure):
    pass


class TooManyStatements(Failure):
    pass


class UnknownName(Failure):
    """Permanent, unless the schema has just changed."""


# graphd gives all of storaged's errors one code, so only the text tells them apart.
_BY_TEXT = [
    (ErrorCode.E_SYNTAX_ERROR, r"^SyntaxError: Query is too large", TooLarge),
    (ErrorCode.E_SEMANTIC_ERROR, r"maximum number of statements", TooManyStatements),
    (ErrorCode.E_SEMANTIC_ERROR, r"not found|no schema found|unknown (column|tag)", UnknownName),
    (ErrorCode.E_EXECUTION_ERROR, r"high watermark|memory.?exceeded", ShortOfMemory),
    (ErrorCode.E_EXECUTION_ERROR, r"retry later|RPC.failure|more than one request", Transient),
    (ErrorCode.E_EXECUTION_ERROR, r"leader.?(changed|lease)|part \d+ not found", Transient),
    (ErrorCode.E_EXECUTION_ERROR, r"not ?found|invalid update col", UnknownName),
]
_BY_CODE: dict[int, type[Failure]] = {
    ErrorCode.E_SESSION_INVALID: LoginExpired,
    ErrorCode.E_SESSION_TIMEOUT: LoginExpired,
    ErrorCode.E_TOO_MANY_CONNECTIONS: Transient,
    ErrorCode.E_PARTIAL_SUCCEEDED: Transient,
    ErrorCode.E_DISCONNECTED: Transient,
    ErrorCode.E_FAIL_TO_CONNECT: Transient,
    ErrorCode.E_RPC_FAILURE: Transient,
    ErrorCode.E_LEADER_CHANGED: Transient,
    ErrorCode.E_LEADER_LEASE_FAILED: Transient,
    ErrorCode.E_PART_NOT_FOUND: Transient,  # it may have moved to a peer
    ErrorCode.E_GRAPH_MEMORY_EXCEEDED: ShortOfMemory,
    ErrorCode.E_STORAGE_MEMORY_EXCEEDED: ShortOfMemory,
    ErrorCode.E_SPACE_NOT_FOUND: UnknownName,
    ErrorCode.E_TAG_NOT_FOUND: UnknownName,
    ErrorCode.E_EDGE_NOT_FOUND: UnknownName,
    ErrorCode.E_TAG_PROP_NOT_FOUND: UnknownName,
    ErrorCode.E_EDGE_PROP_NOT_FOUND: UnknownName,
}


def from_reply(daemon: str, code: int, message: bytes | None = None) -> Failure:
    text = (message or b"").decode(errors="replace")
    matching = (k for own, pattern, k in _BY_TEXT if own == code and re.search(pattern, text, re.I))
    kind = next(matching, _BY_CODE.get(code, Failure))
    name = ErrorCode._VALUES_TO_NAMES.get(code, code)
    return kind(f"{daemon} answered {name}" + (f": {text}" if text else ""))


def from_transport(daemon: str, error: BaseException) -> Transient:
    return Transient(f"the connection to {daemon} failed: {error}")


class Attempts:
    """The patience of one request. With `expects_names`, it also waits for a schema to spread."""

    def __init__(self, settings: Settings, expects_names: bool = False) -> None:
        self._retries, self._failures, self._waits = settings.retries, 0, 0
        self._deadline = time.monotonic() + settings.schema_wait * expects_names

    def pause_after(self, failure: Failure) -> None:
        """Returns when it is time to try again, or raises."""
        if isinstance(failure, UnknownName) and time.monotonic() < self._deadline:
            self._waits += 1
            time.sleep(min(FIRST_PAUSE * self._waits, LONGEST_SCHEMA_PAUSE))
        elif not isinstance(failure, Transient):
            raise DatabaseError(str(failure)) from None
        elif self._failures == self._retries:
            raise DatabaseError(f"{failure} (attempt {self._failures + 1}, the last)") from None
        else:
            pause = min(FIRST_PAUSE * 2 ** min(self._failures, 30), LONGEST_PAUSE)
            self._failures += 1
            time.sleep(pause * _jitter.uniform(0.75, 1))

    def run[T](self, attempt: Callable[[], T]) -> T:
        while True:
            try:
                return attempt()
            except Failure as failure:
                self.pause_after(failure)
