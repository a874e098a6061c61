"""Columns that are made on first use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from edgewise.columns import Column, Kind


class LazyColumn(Column):
    """A column that is made on first use, unless the loader's threads have made it already."""

    def __init__(self, make: Callable[[], Any], shape: tuple[int, ...], like: Column | None = None):
        super().__init__(None, like.kind if like else Kind.NUMBERS, like.strings if like else None)
        self._make: Callable[[], Any] | None = make
        self._shape = shape
        self._like = like

    @property
    def values(self) -> Any:
        if make := self._make:
            self._values, self._make = make(), None
        return self._values

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> str:
        return self._like.dtype if self._like else "int64"

    @property
    def in_host_memory(self) -> bool:
        if self._make is None:
            return super().in_host_memory
        return self._like is None or self._like.in_host_memory

    @property
    def names(self) -> list[str]:
        return self._like.names if self._like else []

    @property
    def fields(self) -> dict[str, slice]:
        return self._like.fields if self._like else {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.values, self.kind, self.strings)
