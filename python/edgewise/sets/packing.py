"""Packs a stream of graphs a chunk at a time, so that few of them are Python objects at once."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from edgewise.conversions.roles import Roles
from edgewise.graph import Graph, Path
from edgewise.sets.items import as_graph, owners_of, settle_labels
from edgewise.sets.pattern import Pattern, Values
from edgewise.sets.union import Union

_FEW = 8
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
    joins: bool = True,
) -> list[Graph | Union]:
    """What `Union.join` takes: graphs, and if it `joins`, unions of PyG's objects that are alike.
    It stops after the item that brings them to `most_bytes`."""
    made: list[Graph | Union] = []
    converted: list[tuple[Graph, Any]] = []
    run: list[Values] = []
    pattern, size, number = None, 0, first

    def convert(item: Any, number: int) -> Graph:
        graph = as_graph(item, number, roles, exclude)
        if graph is not item:
            converted.append((graph, item))
        return graph

    def add(run: list[Values], start: int) -> None:
        """Halves a run until the items that need the long way are among a few."""
        assert pattern
        if union := pattern.join(run):
            made.append(union)
        elif len(run) > _FEW:
            add(run[: len(run) // 2], start)
            add(run[len(run) // 2 :], start + len(run) // 2)
        else:
            made.extend(convert(pattern.item(own), at) for at, own in enumerate(run, start))

    for number, item in enumerate(items, first):
        values = pattern.values(item) if pattern else None
        if values is None:
            if run:
                add(run, number - len(run))
                run = []
            graph = convert(item, number)
            if joins and not (pattern or isinstance(item, Graph)):
                pattern = Pattern.of(item, graph)
                values = pattern.values(item) if pattern else None
        if values is None:
            made.append(graph)
        else:
            run.append(values)
        if most_bytes is not None and (size := size + _bytes_in(values or graph)) > most_bytes:
            break
    if run:
        add(run, number + 1 - len(run))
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
        yield (union := Union.join(graphs, folder, first))
        first += union.count


def _bytes_in(item: Graph | Values) -> int:
    """Roughly: it leaves out text."""
    if isinstance(item, tuple):
        return sum(getattr(value, "nbytes", 0) for value in item)
    values = (part[2].nbytes for _, columns in owners_of(item) for part in columns.parts())
    return 8 * (item.num_edges + item.num_nodes) + sum(values)
