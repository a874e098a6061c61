"""Sends a stored graph's arrays to another process as the store's path, which that process maps.

Only `multiprocessing` pickles so. `pickle` and `torch.save` write everything, as a file must.
"""

from __future__ import annotations

import os
import weakref
from multiprocessing.reduction import ForkingPickler
from typing import Any, NamedTuple

from edgewise import _core
from edgewise.adjacency import Adjacency
from edgewise.arrays import is_tensor, to_array
from edgewise.columns import Column
from edgewise.errors import StoreError
from edgewise.graph import Graph, Path, from_parts
from edgewise.ids import Ids


class File(NamedTuple):
    path: bytes
    stamp: tuple[int, ...]  # which tells the file from one that has replaced it

    @staticmethod
    def at(path: Path | bytes) -> File:
        status = os.stat(path)
        stamp = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
        return File(os.path.abspath(os.fsencode(path)), stamp)


_places: weakref.WeakKeyDictionary[Any, tuple[File, int]] = weakref.WeakKeyDictionary()


def remember(graph: Graph, file: File) -> Graph:
    """Records that the graph has just been opened from that file."""
    _places.update({piece: (file, number) for number, piece in enumerate(_pieces(graph))})
    return graph


def _pieces(graph: Graph) -> list[Any]:
    return [
        *(nodes._ids for nodes in graph.node_sets.values()),
        *(relation.adjacency for relation in graph.relations.values()),
        *(column for columns in graph._all_columns() for column in columns.raw.values()),
    ]


def _reopen(file: File, number: int) -> Any:
    parts = _core.store_open(file.path)
    if File.at(file.path) != file:
        raise StoreError(f"{os.fsdecode(file.path)} was replaced while a process was opening it")
    return _pieces(remember(from_parts(parts), file))[number]


def _is_as_stored(piece: Any) -> bool:
    try:
        stored = _reopen(*_places[piece])
    except (KeyError, OSError, StoreError):
        return False
    if not (isinstance(piece, Column) and is_tensor(piece.values)):
        return True
    # Whoever has held it as a tensor may have written to it, which the file does not show.
    own, original = to_array(piece.values), stored.values
    is_same = own.shape == original.shape and _core.checksum(own) == _core.checksum(original)
    return is_same and piece.in_host_memory


def _reduce(piece: Any) -> Any:
    return (_reopen, _places[piece]) if _is_as_stored(piece) else piece.__reduce_ex__(2)


for _kind in (Adjacency, Column, Ids):
    ForkingPickler.register(_kind, _reduce)
