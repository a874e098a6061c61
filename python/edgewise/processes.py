"""State that stays in its process, and state that reaches workers however they are started."""

from __future__ import annotations

import ctypes
import dataclasses
import multiprocessing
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


def hand_down[State](give: Callable[[], State], take: Callable[[State], None]) -> None:
    """A `multiprocessing` worker that is no fork of its parent starts with `take(give())`, where
    `give` runs in the parent. Both are pickled, so neither can be a lambda."""
    process: Any = multiprocessing.current_process()
    # Each worker is sent this dictionary, for the secret that `multiprocessing` keeps in it.
    process._config[take] = _Inheritance(give, take)


@dataclasses.dataclass
class _Inheritance:
    give: Callable[[], Any]
    take: Callable[[Any], None]

    def __getstate__(self) -> tuple[Any, ...]:
        return self.give, self.take, self.give()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.give, self.take, given = state
        self.take(given)


def never_release(inherited: object) -> None:
    """For a forked child, where its destructor would wait for threads that the child lacks. Not
    even the interpreter's exit releases it."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
