"""Edgewise's own exceptions, and those that the C library's statuses become."""

from collections.abc import Iterator
from contextlib import contextmanager


class StoreError(ValueError):
    """A file is not a whole, undamaged Edgewise store."""


class DatabaseError(OSError):
    """A database could not be reached, refused a request, or gave only part of an answer."""


class ShardError(OSError):
    """A shard of a distributed graph is down, or has failed."""


class DeviceError(RuntimeError):
    """A GPU, its driver or its compiler is missing or has failed."""


class NotFoundError(KeyError):
    """There is no such id, type or column."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the sentence in quotes


# What a command reports in one line. Any other is a bug, and gets its traceback.
EXPECTED = ValueError, LookupError, OSError, MemoryError, ModuleNotFoundError, DeviceError

_BY_STATUS = {
    1: ValueError,
    2: IndexError,
    3: NotFoundError,
    4: MemoryError,
    6: StoreError,
    7: DeviceError,
}


def from_status(status: int, errno: int, message: bytes) -> Exception:
    text = message.decode(errors="replace")
    if status in _BY_STATUS:
        return _BY_STATUS[status](text)
    # The subclass that Python has for this errno, without "[Errno 2]" before the message.
    error = type(OSError(errno, text))(text)
    error.errno = errno
    return error


@contextmanager
def needs_extra(extra: str, caveat: str = "") -> Iterator[None]:
    """Around the imports of what that extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f'install it with pip install ".[{extra}]" in a clone of Edgewise{caveat}'
        raise ModuleNotFoundError(f"{error.name} is missing: {remedy}", name=error.name) from None
