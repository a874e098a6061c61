"""Finds a password, and keeps it out of everything but the pipe to a worker process."""

from __future__ import annotations

import getpass
import os
import sys
import threading
from multiprocessing.reduction import ForkingPickler
from typing import Any

from edgewise.processes import hand_down

VARIABLE = "NEBULA_PASSWORD"

known: dict[str, str] = {}  # by account, since a store reopens its source from the address alone
_asking = threading.Lock()


def _for_worker() -> tuple[dict[str, str], str | None]:
    """With the variable, as a fork server's environment is that of its first worker's start."""
    return known, os.environ.get(VARIABLE)


def _in_worker(parents: tuple[dict[str, str], str | None]) -> None:
    by_account, variable = parents
    known.update(by_account)
    if variable is None:
        os.environ.pop(VARIABLE, None)
    else:
        os.environ[VARIABLE] = variable


def _replace_lock() -> None:
    global _asking
    _asking = threading.Lock()


os.register_at_fork(after_in_child=_replace_lock)
hand_down(_for_worker, _in_worker)


class Password:
    def __init__(self, account: str, given: str | None = None) -> None:
        self.account, self._given = account, given

    def _at_hand(self) -> str | None:
        return known.get(self.account) if self._given is None else self._given

    def reveal(self) -> str:
        """Empty if there is none, which a server that checks no passwords accepts."""
        if (at_hand := self._at_hand()) is not None:
            return at_hand
        if VARIABLE in os.environ:
            return os.environ[VARIABLE]
        with _asking:
            if self.account not in known and sys.stdin is not None and sys.stdin.isatty():
                # A line of its own, as a progress bar redraws the one that the cursor is on.
                known[self.account] = getpass.getpass(f"\nPassword for {self.account}:\n")
            return known.get(self.account, "")

    def accepted(self) -> None:
        if self._given is not None:
            known[self.account] = self._given

    def refused(self) -> None:
        if self._given is None:
            known.pop(self.account, None)

    def __reduce__(self) -> Any:
        return Password, (self.account,)


# Only `multiprocessing` pickles so. `pickle` and `torch.save`, which write files, leave it out.
ForkingPickler.register(Password, lambda own: (Password, (own.account, own._at_hand())))
