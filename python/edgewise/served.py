"""Columns whose rows lie elsewhere, such as in a database, and are asked for by index."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from edgewise.arrays import to_array
from edgewise.columns import Column, Kind

if TYPE_CHECKING:
    from edgewise._core import Array, Strings

# From indices to an Array or a tensor of those rows.
type Serve = Callable[[NDArray[np.int64]], Any]


def never_compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """`torch.compile` would trace into a request, and compile the code of its transport."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        # `is_compiling` would not do: it is false in the frames that the compiler passes over.
        if "torch._dynamo" in sys.modules:
            return sys.modules["torch"].compiler.disable(function)(*arguments, **keywords)
        return function(*arguments, **keywords)

    return cast(Function, call)


class ServedColumn(Column):
    """Once it has been read whole it is an ordinary column, so that edits to it last."""

    def __init__(
        self,
        serve: Serve,
        shape: tuple[int, ...],
        dtype: str = "float32",
        kind: int = Kind.NUMBERS,
        strings: Strings | None = None,
    ):
        super().__init__(None, kind, strings)
        self.serve = serve
        self._shape, self._dtype = shape, dtype

    @property
    def is_served(self) -> bool:
        return self._values is None

    @property
    def values(self) -> Any:
        if self._values is None:
            self._values = self.serve(np.arange(self._shape[0]))
        return self._values

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> str:
        return self._dtype

    @never_compiled
    def take(self, rows: Column) -> Any:
        return self.serve(rows.numpy()) if self.is_served else super().take(rows)


def mapped(column: Column, convert: Callable[[Column], NDArray[Any]]) -> Column:
    """Numbers made from each row: at once, or if the column is served, as rows are asked for."""
    if not column.is_served:
        return Column(to_array(convert(column)))

    def serve(rows: NDArray[np.int64]) -> Array:
        return to_array(convert(column.at(rows)))

    none = serve(np.empty(0, np.int64))
    return ServedColumn(serve, (column.shape[0], *none.shape[1:]), none.dtype)


class Request:
    """Some rows of a served column, which a thread may fetch before they are wanted."""

    def __init__(self, table: Column, rows: Column):
        self._table, self._rows = table, rows
        self._started: tuple[int, Future[Any]] | None = None

    def prepare(self) -> None:
        """Any prompt for a password then comes on this thread, where Ctrl-C can end it."""
        self._table.take(Column.of(np.empty(0, np.int64)))

    def start(self, thread: Executor) -> None:
        self._started = self._started or (os.getpid(), thread.submit(self._table.take, self._rows))

    def __call__(self) -> Any:
        started, self._started = self._started, None
        # A forked child has no thread to wait for.
        if started and started[0] == os.getpid() and not started[1].cancel():
            return started[1].result()
        return self._table.take(self._rows)
