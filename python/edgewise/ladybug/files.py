"""The one `Database` object that a process may have for a file."""

from __future__ import annotations

import fcntl
import gc
import os
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import ladybug

from edgewise.errors import DatabaseError
from edgewise.processes import PerProcess, never_release

_by_path: PerProcess[dict[str, DatabaseFile]] = PerProcess()


class DatabaseFile:
    """Open read-only, so that other processes can read too, and writable only during a write."""

    def __init__(self, path: str):
        self._path = path
        self._changed = threading.Condition()
        self._database: ladybug.Database | None = None
        self._held = ExitStack()
        self._users = 0

    @staticmethod
    def at(path: str) -> DatabaseFile:
        return _by_path.get(dict).setdefault(path, DatabaseFile(path))

    @contextmanager
    def opened(self, writing: bool) -> Iterator[ladybug.Database]:
        with self._changed:
            if writing:
                self.close()
            database = self._database = self._database or self._open(writing)
            self._users += 1
        try:
            yield database
        finally:
            with self._changed:
                self._users -= 1
                self._changed.notify_all()
                if writing:
                    self.close()

    def close(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._users)
            self._database = None
            self._held.close()

    def _open(self, writing: bool) -> ladybug.Database:
        if not os.path.isfile(self._path):  # Ladybug would create it
            raise FileNotFoundError(f"there is no Ladybug database at {self._path}")
        self._check_no_other(writing)
        with ExitStack() as held:
            if not writing:
                held.enter_context(_without_writers(self._path))
            database = held.enter_context(ladybug.Database(self._path, read_only=not writing))
            self._held = held.pop_all()
        return database

    def _check_no_other(self, writing: bool) -> None:
        """Ladybug's lock is the process's, so it would let two objects undo each other's writes."""
        for other in gc.get_referrers(ladybug.Database):
            if (
                type(other) is ladybug.Database
                and not getattr(other, "is_closed", True)
                and (writing or not other.read_only)
                and id(other) not in _inherited
                and os.path.realpath(other.database_path) == self._path
            ):
                raise DatabaseError(
                    f"this process has {self._path} open already: close that Database, or give it "
                    "to Source in place of the path"
                )


@contextmanager
def _without_writers(path: str) -> Iterator[None]:
    """Ladybug's readers take no lock, and read other data's pages after a writer's checkpoint."""
    with open(path, "rb") as file:
        try:
            _set_lock(file.fileno(), True)
        except BlockingIOError:
            raise DatabaseError(
                f"another process has {path} open for writing: close it there, or open it there "
                "with read_only=True"
            ) from None
        try:
            yield
        finally:
            _set_lock(file.fileno(), False)  # or it would last as long as any forked child


def _set_lock(descriptor: int, held: bool) -> None:
    """It is the descriptor's and not the process's, so it keeps out this process's writers too."""
    if sys.platform == "linux":  # where flock would not meet Ladybug's kind of lock
        whole = struct.pack("hhqqi4x", fcntl.F_RDLCK if held else fcntl.F_UNLCK, 0, 0, 0, 0)
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, whole)
    else:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB if held else fcntl.LOCK_UN)


_inherited: set[int] = set()


def _disown() -> None:
    for files in _by_path.inherited():
        for file in files.values():
            never_release(file)
            _inherited.add(id(file._database))


os.register_at_fork(after_in_child=_disown)
