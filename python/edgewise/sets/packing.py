"""Packs a stream of graphs a chunk at a time, so that few of them are Python objects at once."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from edgewise.conversions.roles import Roles
from edgewise.graph import Graph, Path
from edgewise.sets.items import as_graph, owners_of, settle_labels
from edgewise.sets.union import Union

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


def graphs_of(items: Sequence[Any], roles: Roles | None, exclude: Collection[str]) -> list[Graph]:
    graphs = [as_graph(item, number, roles, exclude) for number, item in enumerate(items)]
    settle_labels(graphs, items)
    return graphs


def _chunks(
    items: Iterator[Any],
    first: int,
    roles: Roles | None,
    exclude: Collection[str],
    folder: Path | None,
) -> Iterator[Union]:
    while True:
        graphs, given, size = [], [], 0
        for number, item in enumerate(itertools.islice(items, _CHUNK_GRAPHS), first):
            given.append(item)
            graphs.append(as_graph(item, number, roles, exclude))
            if folder is not None and (size := size + _bytes_in(graphs[-1])) > _CHUNK_BYTES:
                break
        if not graphs:
            return
        settle_labels(graphs, given)
        yield Union.join(graphs, folder, first)
        first += len(graphs)


def _bytes_in(graph: Graph) -> int:
    values = (column.values for _, columns in owners_of(graph) for column in columns.raw.values())
    return 8 * (graph.num_nodes + graph.num_edges) + sum(array.nbytes for array in values)
