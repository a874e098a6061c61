"""Outputs that appear whole or not at all."""

import contextlib
import ctypes
import fcntl
import glob
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX, _ASIDE = ".edgewise-", ".old"
_HERE, _EXCHANGE = -100, 2  # AT_FDCWD and RENAME_EXCHANGE


def check_writable(folder: Path) -> None:
    """Makes the folder if need be, so that no long job fails at its end for want of it."""
    with writing_in(folder):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def check_replaceable(folder: Path) -> None:
    """A mount point cannot be renamed, and a new working folder would strand the user's shell."""
    if folder.is_dir() and (folder.samefile(".") or os.path.ismount(folder.resolve())):
        raise OSError(f"{folder} cannot be replaced as a whole: name a new folder inside it")


@contextlib.contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """An error names the folder, since the user knows nothing of the temporary file."""
    try:
        yield
    except OSError as error:
        raise OSError(f"cannot write in {folder}: {error.strerror}") from None


@contextlib.contextmanager
def workspace_beside(target: Path) -> Iterator[Path]:
    """A hidden folder from which a rename reaches the target. If the process is killed, the next
    one on this host to write beside it clears it away."""
    parent = target.parent
    _sweep(parent)
    with contextlib.ExitStack() as stack:
        with writing_in(parent):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent))
            lock = stack.enter_context(open(f"{folder}/lock", "wb"))
            with contextlib.suppress(OSError):  # where there are no locks, nothing is swept
                fcntl.flock(lock, fcntl.LOCK_EX)
                os.rename(lock.name, f"{folder}/{_lock_name()}")
            # The lock marks it for sweeping, so it is made first and removed last.
            (workspace := Path(folder, "work")).mkdir()
            stack.callback(shutil.rmtree, workspace, ignore_errors=True)
        yield workspace


def _lock_name() -> str:
    """A shared file system may keep each host's locks to itself, as NFS does with `nolock`."""
    return f".in-use-on-{platform.node()}"


def _sweep(folder: Path) -> None:
    for path in folder.glob(f"{_PREFIX}*/{glob.escape(_lock_name())}"):
        with contextlib.suppress(OSError), path.open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not any(path.parent.glob(f"work/*{_ASIDE}")):  # which may be the only copy
                shutil.rmtree(path.parent / "work", ignore_errors=True)
                shutil.rmtree(path.parent)


def publish(draft: Path, target: Path) -> None:
    """Puts a file or a folder of files in the target's place, once it is safely on disk."""
    for path in (*draft.glob("*"), draft):
        sync(path)
    if target.exists():
        draft.chmod(target.stat().st_mode)
    if not target.is_dir():
        draft.replace(target)
    elif not _exchange(draft, target):
        # A folder cannot be renamed over one that has files, so the old one steps aside.
        aside = target.rename(draft.with_name(draft.name + _ASIDE))
        try:
            draft.rename(target)
        finally:
            if not target.exists():
                aside.rename(target)
    sync(target.parent)


def _exchange(one: Path, other: Path) -> bool:
    """In one step, on Linux with most local file systems."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    paths = _HERE, os.fsencode(one), _HERE, os.fsencode(other)
    return rename is not None and rename(*paths, _EXCHANGE) == 0


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
