"""A memory limit, shared out between the importer and DuckDB.

The importer asks the system what the process holds before it takes more. DuckDB counts neither the
batches that it hands out nor what it decodes, so it is given only work whose size is known.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgewise import _core
from edgewise.drafts import workspace_beside
from edgewise.tables.options import Options, bytes_of
from edgewise.threads import get_num_threads

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

STEP_BYTES = 0  # of ew_spill: 0 suits the limit
_LEAST_ROOM = 96_000_000  # beside Python and its modules
_ROOM_PER_THREAD = 400_000_000  # for text files and DuckDB's own tables
_SHORTEST_LINE_LIMIT = 256 << 10
_MOST_NARROW_COLUMNS = 16
_ROWS_PER_GROUP = 16_384  # of DuckDB's tables, whose scans give a group at a time


class Budget:
    def __init__(self, limit: int, folder: Path, workspace: Path):
        import duckdb  # noqa: F401  (its code takes room too)

        self.limit, self.folder, self.workspace = limit, folder, workspace
        self.spill = os.fsencode(folder), limit, STEP_BYTES
        self._room = self.room(_LEAST_ROOM)

    def room(self, wanted: int = 0, purpose: str = "") -> int:
        """The bytes that are left, or a `MemoryError` if they are fewer than `wanted`."""
        try:
            return _core.limit_room(self.limit, wanted)
        except MemoryError as error:
            raise MemoryError(f"{error} {purpose}".strip()) from None

    @property
    def longest_line(self) -> int:
        """Of a text file. DuckDB reads it in batches of this size."""
        return max(self._room // 512, _SHORTEST_LINE_LIMIT)

    def settings(self) -> dict[str, Any]:
        return {
            "threads": self._threads(),
            "memory_limit": f"{self._room * 2 // 5}B",
            "temp_directory": os.fspath(self.workspace),
            "allocator_flush_threshold": f"{self._room // 32}B",
            "allocator_bulk_deallocation_flush_threshold": f"{self._room // 32}B",
        }

    def _threads(self) -> int:
        """With one, DuckDB would gather 131,072 rows for a batch, however wide they are."""
        return max(2, min(self._room // _ROOM_PER_THREAD, get_num_threads() + 1))

    def restrain(self, connection: DuckDBPyConnection) -> None:
        """For each connection to a database that has the settings."""
        connection.execute(
            "SET streaming_buffer_size='4MB'; SET read_ahead_depth=0; "
            "SET disable_parquet_prefetching=true"
        )

    def hold_tables(self, connection: DuckDBPyConnection) -> None:
        """Puts its new tables in a file, as only there can their row groups be small."""
        path = os.fspath(self.workspace / "staged.db").replace("'", "''")
        connection.execute(
            f"ATTACH '{path}' AS staged (ROW_GROUP_SIZE {_ROWS_PER_GROUP}, "
            "RECOVERY_MODE 'no_wal_writes'); USE staged; SET force_compression='uncompressed'; "
            "PRAGMA disable_checkpoint_on_shutdown"
        )

    def fit_threads(self, connection: DuckDBPyConnection, batch_bytes: int, name: str) -> None:
        """For a table that is about to be read in batches that we cannot make smaller, or 0."""
        threads = self._threads()
        if batch_bytes:
            # A thread holds a batch as it is stored, as it grows and as it waits to be taken.
            room = self.room(5 * batch_bytes, f"for the row groups of {name}, or smaller ones")
            threads = max(1, min((room // 2 // batch_bytes - 1) // 4, get_num_threads() + 1))
        connection.execute(f"SET threads={threads}")

    @staticmethod
    def is_wide(columns: int) -> bool:
        """Whether DuckDB's blocks, several for each column and thread, would be too many."""
        return columns > _MOST_NARROW_COLUMNS

    def plain_error(self, message: str) -> Exception | None:
        """DuckDB's report of a full disk or of too little memory, in our words."""
        if "max_temp_directory_size" in message:
            return OSError(f"cannot write in {self.folder}: No space left on device")
        if cause := re.search(rf'{self.workspace.parent.name}[^"\n]*": ([\w ]+)', message):
            return OSError(f"cannot write in {self.folder}: {cause[1]}")
        about = f"the memory limit of {self.limit // 10**6} MB is too small"
        if "Out of Memory Error" in message:
            return MemoryError(f"{about} for DuckDB to read or sort these rows: try twice as much")
        if "Maximum line size" in message:
            return MemoryError(f"{about} for lines of over {self.longest_line:,} bytes")
        return None


@contextmanager
def budget_of(options: Options, store: str | os.PathLike[str] | None) -> Iterator[Budget | None]:
    if options.memory_limit is None:
        yield None
        return
    if store is None:
        raise ValueError("memory_limit needs a store to build: pass store=PATH")
    folder = Path(options.scratch or Path(store).resolve().parent).expanduser().absolute()
    if not folder.is_dir():
        raise NotADirectoryError(f"cannot spill to {folder}: there is no such folder")
    with workspace_beside(folder / "spill") as workspace:
        budget = Budget(bytes_of(options.memory_limit), folder, workspace)
        try:
            yield budget
        except Exception as error:
            if plain := budget.plain_error(str(error)):
                raise plain from None
            raise
