"""Outputs that appear whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_writable(folder: Path) -> None:
    """Makes the folder if need be, so that no long job fails at its end for want of it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(f"cannot write in {folder}: {error.strerror}") from None


@contextmanager
def workspace_beside(target: Path) -> Iterator[Path]:
    """A hidden folder from which a rename reaches the target."""
    with tempfile.TemporaryDirectory(prefix=".edgewise-", dir=target.parent) as workspace:
        yield Path(workspace)


def publish(draft: Path, target: Path) -> None:
    """Puts a file or a folder of files in the target's place, once it is safely on disk."""
    for path in (*draft.glob("*"), draft):
        sync(path)
    if target.exists():
        draft.chmod(target.stat().st_mode)
    # A folder cannot be renamed over one that has files, so the old one steps aside.
    aside = draft.with_name(f"{draft.name}.old")
    try:
        if target.is_dir():
            target.rename(aside)
        draft.replace(target)
    finally:
        if aside.exists() and not target.exists():
            aside.rename(target)
    sync(target.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
