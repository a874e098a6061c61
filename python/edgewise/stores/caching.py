"""Keeps what is slow to work out from a graph's edges, in a folder of the user's choice."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import pathlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from edgewise import _core
from edgewise.errors import StoreError
from edgewise.graph import Graph, Path
from edgewise.graph import open as open_store


def cached(
    folder: Path | None,
    name: str,
    graph: Graph,
    settings: Mapping[str, Any],
    compute: Callable[[], Sequence[NDArray[Any]]],
) -> Sequence[NDArray[Any]]:
    """What `compute` gives, read from the folder if it was saved for these edges and settings.

    The file is a store, so it appears whole or not at all, and damage shows in its checksums.
    """
    if folder is None:
        return compute()
    key = _key(graph, settings)
    path = pathlib.Path(folder) / f"{name}-{key[:16]}.ew"
    if (saved := _read(path, key)) is not None:
        return saved
    os.makedirs(folder, exist_ok=True)  # before the slow part, in case it cannot be made
    path.unlink(missing_ok=True)
    arrays = compute()
    Graph({}, gdata={f"{key}-{number}": array for number, array in enumerate(arrays)}).save(path)
    return arrays


def _read(path: pathlib.Path, key: str) -> list[NDArray[Any]] | None:
    with contextlib.suppress(FileNotFoundError, StoreError):
        columns = open_store(path).gdata.raw
        if columns and all(name.startswith(key) for name in columns):
            return [column.numpy() for column in columns.values()]
    return None


def _key(graph: Graph, settings: Mapping[str, Any]) -> str:
    nodes = {name: nodes.num_nodes for name, nodes in graph.node_sets.items()}
    edges = []
    for edge_type, relation in graph.relations.items():
        csc = relation.adjacency
        arrays = [array for array in (csc.offsets, csc.indices, csc.edge_ids) if array is not None]
        edges.append([edge_type, relation.reverse_type, *map(_core.checksum, arrays)])
    return hashlib.sha256(json.dumps([settings, nodes, edges]).encode()).hexdigest()
