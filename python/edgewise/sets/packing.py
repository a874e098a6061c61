"""Packs a stream of graphs a chunk at a time, so that few of them are Python objects at once."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from edgewise import _core
from edgewise.conversions.roles import Roles
from edgewise.graph import Graph, Path, to_parts
from edgewise.sets.items import as_graph, settle_labels
from edgewise.sets.pattern import Pattern
from edgewise.sets.union import Union

if TYPE_CHECKING:
    from edgewise._core import GraphParts

_CHUNK_GRAPHS = 1 << 13
_CHUNK_BYTES = 1 << 27


def pack(
    items: Iterable[Any],
    roles: Roles | None = None,
    exclude: Collection[str] = (),
    folder: Path | None = None,
) -> Union:
    """Items are graphs, PyG's objects or unions. With a `folder`, it packs in files there."""
    unions: list[Union] = []
    count = 0
    for are_unions, run in itertools.groupby(items, lambda item: isinstance(item, Union)):
        for union in run if are_unions else _chunks(run, count, roles, exclude, folder):
            count += union.count
            unions += [union] * (union.count > 0)
    if not unions:
        return Union.of(Graph({}), [], [])
    return unions[0] if len(unions) == 1 else Union.join(unions, folder)


def read(
    items: Iterable[Any],
    roles: Roles | None,
    exclude: Collection[str],
    first: int = 0,
    most_bytes: int | None = None,
) -> list[Graph | GraphParts]:
    """What `Union.join` takes. It stops after the item that brings them to `most_bytes`."""
    made: list[Graph | GraphParts] = []
    converted, pattern, size = [], None, 0
    for number, item in enumerate(items, first):
        graph = (pattern and pattern.parts(item)) or as_graph(item, number, roles, exclude)
        made.append(graph)
        if isinstance(graph, Graph) and graph is not item:
            converted.append((graph, item))
            pattern = Pattern.of(item, graph) if number == first else pattern
        if most_bytes is not None and (size := size + _bytes_in(graph)) > most_bytes:
            break
    settle_labels(converted)
    return made


def _chunks(
    items: Iterator[Any],
    first: int,
    roles: Roles | None,
    exclude: Collection[str],
    folder: Path | None,
) -> Iterator[Union]:
    most_bytes = None if folder is None else _CHUNK_BYTES
    while graphs := read(itertools.islice(items, _CHUNK_GRAPHS), roles, exclude, first, most_bytes):
        yield Union.join(graphs, folder, first)
        first += len(graphs)


def _bytes_in(graph: Graph | GraphParts) -> int:
    """Roughly: it leaves out text."""
    nodes, relations, columns = to_parts(graph) if isinstance(graph, Graph) else graph
    edges = sum(_core.adjacency_csc(relation[4])[1].shape[0] for relation in relations)
    groups = [columns, *(part[3] for part in nodes), *(part[5] for part in relations)]
    values = sum(column[2].nbytes for group in groups for column in group)
    return int(8 * (edges + sum(part[1] for part in nodes)) + values)
