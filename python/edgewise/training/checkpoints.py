"""Files beside the run folder, from which an interrupted run goes on.

A checkpoint is one safetensors file with JSON in its header, so one rename replaces it. Its name
has a digest of all that the run depends on, so another command neither uses nor overwrites it.
"""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from edgewise import _core
from edgewise.arrays import to_array
from edgewise.drafts import publish
from edgewise.training.settings import Settings
from edgewise.training.team import Team

_KEY, _VERSION = "edgewise checkpoint", 2
_DRAFT = "checkpoint"
_STORE_HEADER_BYTES = 64  # with the checksum of the catalogue, which has those of all arrays
_WORK_PER_SAVE = 20  # times as long as the last save took
_LEAST_SECONDS_WITHIN_EPOCH = 10.0


class State(NamedTuple):
    values: dict[str, Any]  # that JSON can hold
    tensors: dict[str, Tensor]


class Checkpoints:
    """All ranks call the methods, and only rank 0 touches the disk."""

    def __init__(self, store: Path, folder: Path, settings: Settings, team: Team):
        with open(store, "rb") as file:
            header = file.read(_STORE_HEADER_BYTES)
        options = dataclasses.asdict(settings).items()
        facts = {"version": _VERSION, "store": _digest(header), "ranks": team.size} | {
            f"--{name.replace('_', '-')}": value for name, value in options
        }
        self.facts: dict[str, Any] = json.loads(json.dumps(facts))
        self._team, self._folder = team, folder.resolve()
        name = f"{self._folder.name}.checkpoint-{_digest(json.dumps(facts).encode())}"
        self.path = self._folder.with_name(f"{name}.safetensors")
        self._saved_at, self._cost = time.monotonic(), 0.0

    def load(self) -> State | None:
        return self._team.broadcast(self._read() if self._team.rank == 0 else None)

    def _read(self) -> State | None:
        if not self.path.exists():
            return None
        header = _header_of(self.path)
        if header is not None and header["facts"] == self.facts:
            mapped = safetensors.torch.load_file(self.path)
            state = State(header["values"], {name: own.clone() for name, own in mapped.items()})
            if header["checksum"] == _checksum(state):
                return state
        raise ValueError(f"{self.path} is damaged or no checkpoint: move it to start anew")

    def notes_on_others(self) -> Iterator[str]:
        for path in self._files("safetensors") if self._team.rank == 0 else ():
            if path != self.path and (header := _header_of(path)):
                theirs = header["facts"]
                name = next((n for n in self.facts if theirs.get(n) != self.facts[n]), "name")
                why = f"it has {name} {theirs.get(name)}, and this run {self.facts.get(name)}"
                why = "it is of another store" if name == "store" else why
                yield f"Note: not resuming from {path.name}: {why}"

    def is_due(self, within_epoch: bool) -> bool:
        pause = max(_WORK_PER_SAVE * self._cost, _LEAST_SECONDS_WITHIN_EPOCH * within_epoch)
        return self._team.broadcast(time.monotonic() - self._saved_at >= pause)

    def save(self, state: State) -> None:
        if self._team.rank:
            return
        began, drafts = time.monotonic(), self.path.with_suffix(".draft")
        tensors = {name: values.cpu().contiguous() for name, values in state.tensors.items()}
        checksum = _checksum(State(state.values, tensors))
        header = json.dumps({"facts": self.facts, "values": state.values, "checksum": checksum})
        try:
            # A folder, since safetensors makes a temporary file, which a kill would leave.
            drafts.mkdir(exist_ok=True)
            safetensors.torch.save_file(tensors, drafts / _DRAFT, {_KEY: header})
            publish(drafts / _DRAFT, self.path)
        except (OSError, SafetensorError) as error:
            raise OSError(f"cannot write the checkpoint {self.path}: {error}") from None
        finally:
            _remove_drafts(drafts)
        self._saved_at = time.monotonic()
        self._cost = self._saved_at - began

    def remove_all(self) -> None:
        """Once the run folder is written, those of other settings are superseded too."""
        for path in filter(_header_of, self._files("safetensors")):
            path.unlink(missing_ok=True)
        for drafts in self._files("draft"):
            _remove_drafts(drafts)

    def _files(self, suffix: str) -> list[Path]:
        name = re.compile(rf"{re.escape(self._folder.name)}\.checkpoint-[0-9a-f]{{12}}\.{suffix}")
        return sorted(path for path in self._folder.parent.iterdir() if name.fullmatch(path.name))


def _header_of(path: Path) -> dict[str, Any] | None:
    """None unless the file is a whole checkpoint."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_KEY])
        return {
            "facts": dict(header["facts"]),
            "values": header["values"],
            "checksum": header["checksum"],
        }
    except (SafetensorError, OSError, ValueError, LookupError, TypeError):
        return None


def _checksum(state: State) -> str:
    """safetensors notices a file that was cut short, but no changed byte."""
    sums = {name: _core.checksum(to_array(own.reshape(-1))) for name, own in state.tensors.items()}
    return _digest(json.dumps([state.values, sums], sort_keys=True).encode())


def _remove_drafts(folder: Path) -> None:
    with contextlib.suppress(OSError):  # whatever else is there is not ours
        for path in (*folder.glob(".tmp*"), *folder.glob(_DRAFT)):
            path.unlink()
        folder.rmdir()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
