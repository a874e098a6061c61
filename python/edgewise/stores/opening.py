"""Opens a store as what was saved in it."""

from __future__ import annotations

import os
from typing import Any

from edgewise import _core
from edgewise.databases.remote import CACHE_SIZE, Deleted, attach_features
from edgewise.databases.source import Source
from edgewise.graph import Graph, Path, from_parts
from edgewise.sets.graph_set import from_store
from edgewise.sets.union import is_set
from edgewise.stores.crossing import File, remember


def open(
    path: Path,
    *,
    source: Source | str | None = None,
    cache_size: int = CACHE_SIZE,
    deleted: Deleted = "error",
) -> Graph | Any:
    """Maps a store, in time independent of its size: a `Graph`, or the `GraphSet` that was saved.
    Nothing done to the result changes the file.

    The other arguments are for features that a snapshot left in the database.

    Args:
        source: The database or its address, if not the one that the store names.
        cache_size: The most bytes of fetched rows that a process keeps.
        deleted: For a node that has left the database: "error", or the fill "mean" or "zero".
    """
    if os.path.isdir(path):
        from edgewise.distributed.layout import LAYOUT

        if os.path.isfile(os.path.join(path, LAYOUT)):
            raise ValueError(
                f"{path} holds shards, which only edgewise.distributed.open reads: name a store"
            )
    file = File.at(path) if os.path.exists(path) else None  # first, in case it is replaced now
    parts = _core.store_open(os.fsencode(path))
    if is_set(parts):
        return from_store(parts, path)
    graph = from_parts(parts) if file is None else remember(from_parts(parts), file)
    return attach_features(graph, source, cache_size, deleted)


def open_one(path: Path, **remote: Any) -> Graph:
    """For the commands that work on a single graph."""
    if not isinstance(graph := open(path, **remote), Graph):
        raise ValueError(f"{path} holds a set of graphs: train on it with edgewise.DataLoader")
    return graph
