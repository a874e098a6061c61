"""Threads that make their requests together. A call through Ray costs milliseconds whatever it
holds, so several batches share each hop's."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

type Ask = Callable[[list[Any], dict[Any, Any]], list[Any]]  # an answer for each question

_thread = threading.local()


class Lockstep:
    def __init__(self, members: int):
        """So many threads must each call `run`, at the same time."""
        self._members = members
        self._waiting: list[tuple[Ask, list[Any], dict[Any, Any], Future[list[Any]]]] = []
        self._lock = threading.Lock()

    def run[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        _thread.lockstep = self
        try:
            return work(*arguments)
        finally:
            _thread.lockstep = None
            with self._lock:
                self._members -= 1
            self._send_if_all_wait()

    def disband(self) -> None:
        """No thread waits for another any longer."""
        self._members, _thread.lockstep = 0, None
        self._send_if_all_wait()

    def _send_if_all_wait(self) -> None:
        with self._lock:
            if len(self._waiting) < self._members:
                return
            waiting, self._waiting = self._waiting, []
        current, _thread.lockstep = _thread.lockstep, None  # asking may lead to other questions
        for ask in dict.fromkeys(ask for ask, *_ in waiting):
            own = [request[1:] for request in waiting if request[0] == ask]
            try:
                questions = [question for listed, _, _ in own for question in listed]
                answers = iter(
                    ask(questions, {k: v for _, more, _ in own for k, v in more.items()})
                )
                for listed, _, future in own:
                    future.set_result(list(itertools.islice(answers, len(listed))))
            except BaseException as error:
                for *_, future in own:
                    future.set_exception(error)
        _thread.lockstep = current


def ask_together(ask: Ask, questions: list[Any], orders: dict[Any, Any]) -> list[Any]:
    """With the other threads of this one's `Lockstep`, if it has one."""
    lockstep: Lockstep | None = getattr(_thread, "lockstep", None)
    if lockstep is None:
        return ask(questions, orders)
    future: Future[list[Any]] = Future()
    with lockstep._lock:
        lockstep._waiting.append((ask, questions, orders, future))
    lockstep._send_if_all_wait()
    return future.result()
