"""Opens a store as what was saved in it."""

from __future__ import annotations

import os
from typing import Any

from edgewise import _core
from edgewise.crossing import File, remember
from edgewise.graph import Graph, Path, from_parts
from edgewise.sets.graph_set import from_store
from edgewise.sets.union import is_set


def open(path: Path) -> Graph | Any:
    """Maps a store, in time independent of its size: a `Graph`, or the `GraphSet` that was saved.
    Nothing done to the result changes the file."""
    file = File.at(path) if os.path.exists(path) else None  # first, in case it is replaced now
    parts = _core.store_open(os.fsencode(path))
    if is_set(parts):
        return from_store(parts, path)
    return from_parts(parts) if file is None else remember(from_parts(parts), file)


def open_one(path: Path) -> Graph:
    """For the commands that work on a single graph."""
    if not isinstance(graph := open(path), Graph):
        raise ValueError(f"{path} holds a set of graphs: train on it with edgewise.DataLoader")
    return graph
