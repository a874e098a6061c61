"""Features that stay in the database, and the record of them that a store holds."""

from __future__ import annotations

import dataclasses
import functools
import json
import math
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_array
from edgewise.columns import Column
from edgewise.databases.addresses import connect
from edgewise.databases.cache import RowCache
from edgewise.databases.source import NodeTable, Source
from edgewise.errors import DatabaseError, StoreError
from edgewise.graph import Graph
from edgewise.ids import Ids
from edgewise.processes import PerProcess
from edgewise.served import ServedColumn

if TYPE_CHECKING:
    from edgewise._core import Array

RECORD = "remote_features"  # a graph column with a Description in JSON for each node type
Deleted = Literal["error", "mean", "zero"]
_FILLS = get_args(Deleted)
CACHE_SIZE = 1 << 30


@dataclasses.dataclass(frozen=True)
class Description:
    address: str
    table: str
    lengths: dict[str, int]  # for each column of `x`: of its lists, or 0
    means: list[float]  # of each element, at the time of the snapshot
    fill: str  # as the importer's

    def __post_init__(self) -> None:
        if not all(isinstance(text, str) for text in (self.address, self.table)):
            raise ValueError("its address and its table must be text")
        if self.fill not in _FILLS:
            raise ValueError(f"its fill must be in {_FILLS}")
        lengths = self.lengths.values()
        if not lengths or not all(type(length) is int and length >= 0 for length in lengths):
            raise ValueError("its columns must have lengths from 0 up")
        width = sum(length or 1 for length in lengths)
        if len(self.means) != width or not all(map(math.isfinite, self.means)):
            raise ValueError(f"it must have {width} finite means")

    def record(self, node_type: str) -> str:
        return json.dumps({"node_type": node_type, **dataclasses.asdict(self)})


class Link:
    """One graph's way to its database. All requests go through its threads, which bounds the
    connections."""

    def __init__(self, source: Source | str):
        self._source = source
        self._threads: PerProcess[ThreadPoolExecutor] = PerProcess()

    @property
    def source(self) -> Source:
        if isinstance(self._source, str):
            self._source = connect(self._source)
        return self._source

    @property
    def threads(self) -> ThreadPoolExecutor:
        return self._threads.get(
            lambda: ThreadPoolExecutor(self.source.fetches_at_once, "edgewise-fetch")
        )


class RemoteRows:
    """Serves the `x` of one node type."""

    def __init__(self, link: Link, about: Description, ids: Ids, cache_size: int, deleted: Deleted):
        self.about = about
        self._link, self._ids, self._deleted = link, ids, deleted
        self._means = np.array(about.means, np.float32)
        self._cache_size = cache_size
        self._cache: PerProcess[RowCache] = PerProcess()
        self._table: NodeTable | None = None

    def __call__(self, nodes: NDArray[np.int64]) -> Array:
        if len(nodes) and not 0 <= nodes.min() <= nodes.max() < self._ids.count:
            self._ids.id_of(nodes)  # which names the node
        if self._table is None:  # here, as Ctrl-C cannot end a prompt in the fetching threads
            self._link.source.ask_for_secrets()
        cache = self._cache.get(
            lambda: RowCache(self._ids.count, len(self._means), self._cache_size)
        )
        rows, absent = cache.look_up(nodes)
        if len(absent):
            # In the order of the store, which is often the database's own.
            wanted, places = np.unique(nodes[absent], return_inverse=True)
            fetched = self._fetch(wanted)
            rows[absent] = fetched[places]
            cache.add(wanted, fetched)
        return to_array(rows)

    def _fetch(self, nodes: NDArray[Any]) -> NDArray[np.float32]:
        source, threads = self._link.source, self._link.threads
        if self._table is None:
            self._table = threads.submit(self._find_table).result()
        rows = np.empty((len(nodes), len(self._means)), np.float32)
        count = -(-len(nodes) // source.ids_per_fetch)
        pieces = (np.array_split(array, count) for array in (nodes, rows))
        list(threads.map(functools.partial(self._fetch_into, self._table), *pieces))
        return rows

    def _find_table(self) -> NodeTable:
        source, name = self._link.source, self.about.table
        table = next((own for own in source.schema().nodes if own.name == name), None)
        if table is None:
            raise DatabaseError(f"{source.address} has no node type {name!r}: take a new snapshot")
        for column in self.about.lengths:
            if table.properties.get(column) is None:
                raise DatabaseError(
                    f"{name!r} in {source.address} no longer has the feature {column!r}: "
                    "take a new snapshot"
                )
        return table

    def _fetch_into(self, table: NodeTable, nodes: NDArray[Any], out: NDArray[Any]) -> None:
        import pyarrow as pa
        import pyarrow.compute as pc

        from edgewise.databases.rows import first_gap, ids_at, to_matrix

        source, lengths = self._link.source, self.about.lengths
        ids, found = ids_at(self._ids, nodes, table), np.zeros(len(nodes), bool)
        if batches := list(source.fetch(table, ids, list(lengths))):
            reply = pa.Table.from_batches(batches).rename_columns(["", *lengths])
            places = pc.index_in(reply.column(0), ids)
            if places.null_count:
                raise DatabaseError(f"{source.address} gave a node that was not asked for")
            about = f"the features of {table.name!r} in {source.address}"
            matrix, has_gaps = to_matrix(reply.remove_column(0), lengths.values(), about)
            if has_gaps and self.about.fill == "error":
                row, name = first_gap(matrix, lengths)
                raise gap_error(table.name, reply.column(0)[row].as_py(), name)
            if has_gaps:
                np.copyto(matrix, self._filler(self.about.fill), where=~np.isfinite(matrix))
            out[places.to_numpy()], found[places.to_numpy()] = matrix, True
        if not found.all() and self._deleted == "error":
            raise DatabaseError(
                f"{table.name!r} node {ids[int(found.argmin())].as_py()!r} is no longer in "
                f"{source.address}: take a new snapshot, or choose a fill with --deleted "
                "(deleted= in Python)"
            )
        out[~found] = self._filler(self._deleted)

    def _filler(self, rule: str) -> NDArray[np.float32]:
        return self._means if rule == "mean" else np.zeros_like(self._means)


def gap_error(table: str, id: Any, column: str) -> ValueError:
    return ValueError(
        f"the feature {column!r} of {table!r} node {id!r} is missing or not finite, and filling "
        "is turned off"
    )


def description_of(column: Column | None) -> Description | None:
    """Where the column lies, if that is in a database."""
    if isinstance(column, ServedColumn) and column.is_served:
        return column.serve.about if isinstance(column.serve, RemoteRows) else None
    return None


def check_options(cache_size: int, deleted: str) -> None:
    if deleted not in _FILLS:
        raise ValueError(f"deleted must be in {_FILLS}, not {deleted!r}")
    if cache_size < 0:
        raise ValueError(f"cache_size is a number of bytes, not {cache_size}")


def attach_features(
    graph: Graph,
    source: Source | str | None = None,
    cache_size: int = CACHE_SIZE,
    deleted: Deleted = "error",
) -> Graph:
    """Turns a store's record, if it has one, into columns. Nothing connects yet."""
    check_options(cache_size, deleted)
    if RECORD not in graph.gdata.raw:
        return graph
    try:
        records = [json.loads(text) for text in graph.gdata.raw.pop(RECORD).numpy()]
        described = [(graph.node_set(r.pop("node_type")), Description(**r)) for r in records]
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
        raise StoreError(f"the graph column {RECORD!r} is not Edgewise's own: {error}") from None
    links = {about.address: Link(source or about.address) for _, about in described}
    total = sum(nodes.num_nodes * len(about.means) for nodes, about in described)
    for nodes, about in described:
        shape = nodes.num_nodes, len(about.means)
        share = int(cache_size) * shape[0] * shape[1] // max(total, 1)
        rows = RemoteRows(links[about.address], about, nodes.ids, share, deleted)
        names = _core.encode_strings(element_names(about.lengths))[1]
        nodes.data.raw = {"x": ServedColumn(rows, shape, strings=names), **nodes.data.raw}
    return graph


def detach_features(graph: Graph) -> Graph:
    """The graph as a store holds it."""
    stored, records = graph.copy(), []
    for name, nodes in stored.node_sets.items():
        if about := description_of(nodes.data.raw.get("x")):
            records.append(about.record(name))
            del nodes.data["x"]
    if records:
        stored.gdata[RECORD] = records
    return stored


def element_names(lengths: dict[str, int]) -> list[str]:
    return [name for name, length in lengths.items() for _ in range(length or 1)]
