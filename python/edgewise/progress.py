"""What a command shows while it works: lines always, and a bar on a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TextColumn


class Display:
    def __init__(self, bar: Progress):
        self._bar = bar
        self._task = bar.add_task("Preparing", total=None)

    def say(self, line: str) -> None:
        self._bar.console.out(line, highlight=False)

    def track[Item](self, items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
        self._bar.reset(self._task, total=total, description=description)
        for item in items:
            yield item
            self._bar.advance(self._task)

    def stage(self, description: str) -> None:
        """Work whose length is not known."""
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(description, total=None)

    def count[Batch: Sized](self, batches: Iterable[Batch], description: str) -> Iterator[Batch]:
        self.stage(description)
        rows = 0
        for batch in batches:
            rows += len(batch)
            self._bar.update(self._task, description=f"{description}: {rows:,} rows")
            yield batch


@contextmanager
def display(enabled: bool = True, silent: bool = False) -> Iterator[Display]:
    """Unless `enabled` there is no bar, and if `silent` no lines either."""
    console = Console(quiet=silent)
    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    shown = enabled and not silent and console.is_interactive
    with Progress(*columns, console=console, transient=True, disable=not shown) as bar:
        yield Display(bar)
