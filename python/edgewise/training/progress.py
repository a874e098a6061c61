"""What a command shows while it works: lines always, and a bar on a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress

_Item = TypeVar("_Item")


class Display:
    def __init__(self, bar: Progress):
        self._bar = bar
        self._task = bar.add_task("Preparing", total=None)

    def say(self, line: str) -> None:
        self._bar.console.out(line, highlight=False)

    def track(self, items: Iterable[_Item], total: int, description: str) -> Iterator[_Item]:
        self._bar.reset(self._task, total=total, description=description)
        for item in items:
            yield item
            self._bar.advance(self._task)


@contextmanager
def display() -> Iterator[Display]:
    console = Console()
    with Progress(console=console, transient=True, disable=not console.is_interactive) as bar:
        yield Display(bar)
