"""A folder of processed datasets. Each is a folder of its own, which is never changed, and which
counts only once the manifest beside it says what it was made from."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import secrets
import shutil
import time
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from edgewise.drafts import publish, sync

_PREFIX = "edgewise-"
_SETTLED_NS = 2 * 10**9  # a file can change again within one tick of its clock


@dataclass
class Manifest:
    options: str  # a fingerprint of the dataset's class and attributes
    recipes: list[str]  # fingerprints of the preprocessing; any one will do
    raw: dict[str, str]  # each file's SHA-256
    stamps: dict[str, list[int]]  # what shows without reading it that a file is still the same
    settings: dict[str, str]  # fingerprints of the variables that processing reads and leaves alone

    def serves(self, wanted: Manifest) -> bool:
        has_settings = self.settings.items() <= wanted.settings.items()
        return self.raw == wanted.raw and wanted.recipes[0] in self.recipes and has_settings


class Cache:
    def __init__(self, folder: Path):
        self.folder = folder

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for any other process that is at work here. The lock ends with its process."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with contextlib.ExitStack() as stack:
            if os.access(self.folder, os.W_OK):  # otherwise nothing will be written
                lock = stack.enter_context(open(self.folder / ".lock", "a"))
                fcntl.flock(lock, fcntl.LOCK_EX)
                stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # a forked worker may outlive this
            yield

    def entries(self) -> dict[Path, Manifest | None]:
        """Newest first. A run that was cut short has no manifest."""
        folders = (path for path in self.folder.glob(f"{_PREFIX}*") if path.is_dir())
        return {path: _read(_manifest_of(path)) for path in sorted(folders, reverse=True)}

    def describe(
        self, options: str, recipe: str, settings: dict[str, str], files: dict[str, Path]
    ) -> Manifest:
        """It reads only the raw files that no manifest shows to be unchanged."""
        known = [manifest for manifest in self.entries().values() if manifest]
        described = Manifest(options, [recipe], {}, {}, settings)
        for name, path in files.items():
            about = path.stat()
            stamp = [about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns]
            digests = (old.raw[name] for old in known if old.stamps.get(name) == stamp)
            if time.time_ns() - about.st_ctime_ns > _SETTLED_NS:
                described.stamps[name] = stamp
            described.raw[name] = next(digests, None) or sha256_of(path)
        return described

    def find(self, wanted: Manifest) -> Path | None:
        for folder, found in self.entries().items():
            if found and found.serves(wanted):
                if found.stamps != wanted.stamps:
                    found.stamps = wanted.stamps
                    with contextlib.suppress(OSError):  # it would only have saved time
                        _write(folder, found)
                return folder
        return None

    @contextlib.contextmanager
    def adding(self, manifest: Manifest) -> Iterator[Path]:
        """A folder to fill. If that succeeds, it replaces those that it makes stale."""
        _remove(folder for folder, old in self.entries().items() if old is None)
        folder = self.folder / f"{_PREFIX}{time.time_ns():016x}-{secrets.token_hex(2)}"
        folder.mkdir()
        try:
            yield folder
            for path in (*folder.rglob("*"), folder):
                sync(path)
            _write(folder, manifest)
        except BaseException:
            _remove([folder])
            raise
        _remove(
            other
            for other, old in self.entries().items()
            if other != folder and old and old.options == manifest.options
        )


class Hold:
    """Keeps an entry from being removed for as long as this object lives."""

    def __init__(self, folder: Path):
        descriptor = os.open(folder.with_suffix(".hold"), os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        self._folder = folder

    def __reduce__(self) -> tuple[Any, ...]:
        return Hold, (self._folder,)


def sha256_of(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest_of(folder: Path) -> Path:
    return folder.with_suffix(".json")


def _read(path: Path) -> Manifest | None:
    try:
        return Manifest(**json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return None


def _write(folder: Path, manifest: Manifest) -> None:
    folder.with_suffix(".hold").touch()
    draft = folder.with_suffix(".draft")
    draft.write_text(json.dumps(asdict(manifest), indent=1))
    publish(draft, _manifest_of(folder))


def _remove(folders: Iterable[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(BlockingIOError), open(folder.with_suffix(".hold"), "a") as hold:
            fcntl.flock(hold, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for suffix in (".json", ".draft", ".hold"):
                folder.with_suffix(suffix).unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
