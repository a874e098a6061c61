"""Temporary copies of the files that DuckDB cannot read as they are."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TextIO

from edgewise.drafts import writing_in
from edgewise.tables.budget import Budget

_COPIED_AT_ONCE = 1 << 20


def unzipped_blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Parquet is read out of order, which a gzip stream does not allow."""
    file.seek(0)
    while block := file.read(_COPIED_AT_ONCE):
        yield block


def tidy_blocks(text: TextIO) -> Iterator[bytes]:
    """With all lines ending alike and none holding only spaces, as DuckDB requires."""
    text.seek(0)
    while lines := "".join(text.readlines(_COPIED_AT_ONCE)):
        lines = lines.replace("\r\n", "\n").replace("\r", "\n")
        yield re.sub(r"(?m)^[ \t]+$", "", lines).encode()


def temporary_copy(blocks: Iterator[bytes], resources: ExitStack, budget: Budget | None) -> str:
    """The name of a temporary file. The system's folder for those may be in memory."""
    folder = budget.folder if budget else Path(tempfile.gettempdir())
    place = budget.workspace if budget else folder
    copy = resources.enter_context(
        tempfile.NamedTemporaryFile(buffering=0, prefix=".edgewise-", dir=place)  # noqa: SIM115
    )
    for block in blocks:
        with writing_in(folder):
            while block:
                block = block[copy.write(block) :]
    return copy.name
