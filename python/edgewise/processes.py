"""State that neither a fork nor a pickle carries into another process."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from typing import Any


class PerProcess[Value]:
    def __init__(self) -> None:
        self._by_process: dict[int, Value] = {}

    def get(self, make: Callable[[], Value]) -> Value:
        """This process's value. Threads may race to make it, so that must have no effects."""
        process = os.getpid()
        if process not in self._by_process:
            self._by_process.setdefault(process, make())
        return self._by_process[process]

    def inherited(self) -> list[Value]:
        return [value for process, value in self._by_process.items() if process != os.getpid()]

    def __reduce__(self) -> tuple[Any, ...]:
        return PerProcess, ()


def never_release(inherited: object) -> None:
    """For a forked child, where its destructor would wait for threads that the child lacks. Not
    even the interpreter's exit releases it."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
