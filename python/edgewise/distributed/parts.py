"""Columns, ids and edges that lie in shards, in the forms that a `Graph` holds."""

from __future__ import annotations

import dataclasses
import functools
import math
import uuid
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.adjacency import Adjacency
from edgewise.arrays import to_array, to_numpy, to_tensor
from edgewise.distributed import layout
from edgewise.distributed.cluster import Answer, Cluster, MakeKeys, Question
from edgewise.distributed.shard import Rows
from edgewise.ids import Ids, as_ids
from edgewise.orders import holder_of
from edgewise.parts import Part
from edgewise.served import ServedColumn, never_compiled

if TYPE_CHECKING:
    from torch import Tensor

    from edgewise._core import Array, DictionaryParts

NO_NUMBERS = np.empty(0, np.int64)


def as_rows(rows: Any) -> Array:
    if isinstance(rows, _core.Array) and rows.dtype == "int64" and len(rows.shape) == 1:
        return rows
    return to_array(to_numpy(rows).astype(np.int64, copy=False).reshape(-1))


@dataclasses.dataclass(frozen=True, eq=False)
class ShardedRows:
    """Serves one column."""

    cluster: Cluster
    part: str
    column: str
    dtype: str
    none: NDArray[Any]  # no rows of it, as they travel

    @property
    def row_bytes(self) -> int:
        return self.none.itemsize * math.prod(self.none.shape[1:])

    def question(self, rows: Any) -> Question:
        return Question("take", self.part, as_rows(rows), (self.column,))

    def values(self, answer: Answer) -> Array:
        merged = answer.merged(0, self.none)
        return merged.reinterpret(self.dtype, merged.shape)

    def __call__(self, rows: Any) -> Array:
        return self.values(*self.cluster.ask([self.question(rows)]))


class ShardedIds(Ids):
    """Each shard has the dictionary of its own nodes."""

    def __init__(self, node_type: str, cluster: Cluster, number: int):
        self.node_type, self.count = node_type, sum(cluster.layout.node_counts[number])
        self._cluster, self._part = cluster, layout.nodes_name(number)
        self._are_text = cluster.layout.ids[number] == "text"

    @functools.cached_property
    def parts(self) -> DictionaryParts | None:  # type: ignore[override]
        """The whole dictionary, for those who ask for it."""
        return Ids.of(self.node_type, self.id_of(np.arange(self.count))).parts

    @property
    def are_indices(self) -> bool:
        return False

    @property
    def are_text(self) -> bool:
        return self._are_text

    def find(self, ids: Any) -> NDArray[Any]:
        given = as_ids(ids)
        found = Ids(self.node_type, 0).find(given).reshape(-1).copy()  # which checks their types
        for places, nodes in self._cluster.ask_all("find_ids", self._part, given.reshape(-1)):
            found[places] = nodes
        return found.reshape(given.shape)

    def _at(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        [answer] = self._cluster.ask(
            [Question("ids_at", self._part, as_rows(indices), (self._part, self._are_text))]
        )
        ids = to_numpy(answer.merged(0, NO_NUMBERS))
        if self._are_text:
            content = answer.merged(1, np.empty(0, np.uint8), ids)
            ids = np.array(
                _core.decode_strings((to_array(np.append(0, ids.cumsum())), content)), object
            )
        return ids.reshape(indices.shape)


class ShardedAdjacency(Adjacency):
    """A relation's edges, maybe in an order of weights or times, which leaves out weights of 0."""

    is_served = True

    def __init__(self, cluster: Cluster, number: int, end_types: tuple[int, int]):
        self.cluster, self.number, self.end_types = cluster, number, end_types
        self.num_src, self.num_dst = (sum(cluster.layout.node_counts[end]) for end in end_types)
        self.num_edges = sum(cluster.layout.edge_counts[number])
        self.derived = {}
        self._keys: Hashable = None
        self._make_keys: MakeKeys | None = None

    def __getattr__(self, name: str) -> Any:
        if name in ("handle", "offsets", "indices", "edge_ids", "edges"):
            raise TypeError(
                "this needs all edges in one process, but they lie in shards: use a neighbour or "
                "link loader, or do it on the store before partitioning"
            )
        raise AttributeError(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return ShardedAdjacency, (self.cluster, self.number, self.end_types), vars(self)

    def ordered(self, keys: Hashable, make_keys: MakeKeys) -> ShardedAdjacency:
        """Equal `keys` stand for equal weights and times, so that loaders share an order."""
        twin = ShardedAdjacency(self.cluster, self.number, self.end_types)
        twin._keys, twin._make_keys = keys, make_keys
        return twin

    def question(
        self, method: str, nodes: Any, outgoing: bool, common: Any = (), by_row: Any = ()
    ) -> Question:
        part = layout.nodes_name(self.end_types[not outgoing])
        rows = Rows(layout.rows_name(self.number, outgoing), self._keys)
        return Question(method, part, as_rows(nodes), (rows, *common), by_row)

    def orders(self, outgoing: bool) -> dict[Rows, MakeKeys]:
        rows = Rows(layout.rows_name(self.number, outgoing), self._keys)
        return {} if self._make_keys is None else {rows: self._make_keys}

    def _ask(self, method: str, nodes: Any, outgoing: bool = False, *by_row: Any) -> Answer:
        question = self.question(method, nodes, outgoing, (), by_row)
        return self.cluster.ask([question], self.orders(outgoing))[0]

    def query(
        self, nodes: Any, choice: int, padding: int, count: int, key: int
    ) -> tuple[Array, Array, Array]:
        """`_core.query_neighbors` of its outgoing edges, with edge ids for positions."""
        from edgewise.distributed.sampling import RemoteEdges

        remote = RemoteEdges([], [self], [self], outgoing=True)
        return _core.query_neighbors(None, nodes, choice, padding, count, key, remote)

    def check(self) -> None:
        """Each shard checks its own."""

    def ends_of(self, edge_ids: Any) -> NDArray[Any]:
        part = layout.edges_name(self.number)
        ends = ShardedRows(self.cluster, part, part, "int32", np.empty((0, 2), np.int32))(edge_ids)
        return np.ascontiguousarray(to_numpy(ends).T, np.int64)

    def probes(self) -> NDArray[Any]:
        return to_numpy(self.cluster.probes[layout.edges_name(self.number)].values)

    def to_coo(self) -> Array:
        return to_array(self.ends_of(np.arange(self.num_edges)))

    def degrees(self, outgoing: bool) -> Array:
        nodes = np.arange(self.num_src if outgoing else self.num_dst)
        return self._ask("degrees", nodes, outgoing).merged(0, NO_NUMBERS)

    @never_compiled
    def find(self, src: Any, dst: Any) -> NDArray[Any]:
        answer = self._ask("find", dst, False, as_rows(src))
        counts = to_numpy(answer.merged(0, NO_NUMBERS))
        edge_ids = to_numpy(answer.merged(1, NO_NUMBERS, counts))
        return np.stack([np.repeat(np.arange(len(counts)), counts), edge_ids])

    @never_compiled
    def degrees_of(self, nodes: Tensor, with_loops: bool) -> Tensor:
        questions = [self.question("degrees", nodes, False)]
        if not with_loops and self.end_types[0] == self.end_types[1]:
            questions.append(self.question("find", nodes, False, (), (as_rows(nodes),)))
        answers = self.cluster.ask(questions, self.orders(False))
        degrees, *loops = (to_tensor(answer.merged(0, NO_NUMBERS)) for answer in answers)
        return (degrees - sum(loops)).to(nodes.device)


def content_of(part: Part, name: str) -> Hashable:
    """Equal for columns, or parts of them, that hold the same."""
    column = holder_of(part, name)
    if isinstance(column, ServedColumn) and column.is_served:
        serve = column.serve
        return name, serve.column if isinstance(serve, ShardedRows) else uuid.uuid4()
    return name, column.dtype, _core.checksum(to_array(column.values))
