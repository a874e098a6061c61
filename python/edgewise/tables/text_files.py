"""Opening files that may be gzipped, and copies of those that DuckDB cannot read as they are."""

import csv
import gzip
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, TextIO

from edgewise.drafts import workspace_beside, writing_in
from edgewise.tables.budget import Budget
from edgewise.tables.sql import literal, scan_of

DAMAGED = EOFError, csv.Error, gzip.BadGzipFile, zlib.error
_COPIED_AT_ONCE = 1 << 20


def is_zipped(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_file(path: str, mode: str = "rt", **settings: Any) -> Any:
    """Text is UTF-8 unless `encoding` says otherwise."""
    if mode == "rt":
        settings.setdefault("encoding", "utf-8-sig")
    return (gzip.open if is_zipped(path) else open)(path, mode, **settings)


def scan_of_text(reader: str, path: str, *settings: str) -> str:
    """DuckDB would go by the file's name."""
    compression = literal("gzip" if is_zipped(path) else "none")
    return scan_of(reader, path, f"compression={compression}", *settings)


def blocks_of(file: IO[Any]) -> Iterator[bytes]:
    """Text comes as UTF-8."""
    while block := file.read(_COPIED_AT_ONCE):
        yield block.encode() if isinstance(block, str) else block


def tidy_blocks(text: TextIO) -> Iterator[bytes]:
    """With all lines ending alike and none holding only spaces, as DuckDB requires."""
    text.seek(0)
    while lines := "".join(text.readlines(_COPIED_AT_ONCE)):
        lines = lines.replace("\r\n", "\n").replace("\r", "\n")
        yield re.sub(r"(?m)^[ \t]+$", "", lines).encode()


def temporary_copy(blocks: Iterator[bytes], resources: ExitStack, budget: Budget | None) -> str:
    """The name of a temporary file. The system's folder for those may be in memory."""
    folder = budget.folder if budget else Path(tempfile.gettempdir())
    path = resources.enter_context(workspace_beside(folder / "copy")) / "copy"
    with open(path, "wb", buffering=0) as copy:
        for block in blocks:
            with writing_in(folder):
                while block:
                    block = block[copy.write(block) :]
    return os.fspath(path)


def read_tidied[T](
    read: Callable[[str], T], path: str, resources: ExitStack, budget: Budget | None = None
) -> T:
    """What `read` makes of a file of numbers or, failing that, of a tidy copy."""
    import duckdb

    with suppress(duckdb.Error, ValueError):  # either can come of mixed line ends
        return read(path)
    with open_file(path, errors="replace") as text:
        return read(temporary_copy(tidy_blocks(text), resources, budget))
