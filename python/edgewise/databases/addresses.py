"""From an address to the source that serves it."""

from __future__ import annotations

import importlib
import importlib.metadata
import re

from edgewise.databases.source import Source

_BUILT_IN = ("ladybug", "nebula")
_ENTRY_POINTS = "edgewise.sources"


def is_address(text: str) -> bool:
    """As opposed to a file's path, which may have a colon too."""
    scheme, colon, rest = text.partition(":")
    return bool(colon) and (rest.startswith("//") or _class_of(scheme) is not None)


def connect(address: str) -> Source:
    """The source at `ladybug:PATH`, `nebula://USER@HOST:PORT/SPACE` or an address of your own."""
    scheme, colon, _ = address.partition(":")
    if not colon or (found := _class_of(scheme)) is None:
        # The rest may hold a password.
        raise ValueError(
            f"no source takes an address that starts with {re.split(r'[:@]', address)[0]!r}: use "
            "ladybug:PATH or nebula://USER@HOST:PORT/SPACE, or import the module that defines it"
        )
    return found.from_address(address)


def _class_of(scheme: str) -> type[Source] | None:
    if scheme in _BUILT_IN:
        importlib.import_module(f"edgewise.{scheme}")
    elif scheme not in Source.by_scheme:
        for entry in importlib.metadata.entry_points(group=_ENTRY_POINTS, name=scheme):
            entry.load()
    return Source.by_scheme.get(scheme)
