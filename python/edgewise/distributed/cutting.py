"""From a graph to a folder of shards, one shard in memory at a time."""

from __future__ import annotations

import operator
import pathlib
import uuid
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.adjacency import Adjacency
from edgewise.arrays import to_array, to_numpy
from edgewise.columns import Column, Columns
from edgewise.distributed import layout
from edgewise.distributed.layout import Layout
from edgewise.drafts import check_replaceable, check_writable, publish, workspace_beside
from edgewise.graph import Graph, Path, check_graph, to_parts
from edgewise.ids import Ids
from edgewise.partition import check_num_parts
from edgewise.partition import partition as metis_parts
from edgewise.parts import NodeSet, Relation
from edgewise.progress import display

if TYPE_CHECKING:
    from edgewise._core import Spread

Method = Literal["auto", "metis", "hash"]
MOST_FOR_METIS = 50_000_000  # nodes and edges, at which it takes several GB
_MOST_SHARDS = 1 << 16
_BY_DESTINATION, _BY_SOURCE, _BY_EDGE_ID = range(3)  # ew_edge_key


def partition(
    graph: Graph, folder: Path, num_parts: int, method: Method = "auto", progress: bool = False
) -> Layout:
    """Writes the graph as so many shards, atomically. It replaces nothing but earlier shards.

    "metis" keeps neighbours together, and "hash" deals the nodes out at random in little memory.
    "auto" is METIS up to 50 million nodes and edges. The result has the `edge_cut` and the counts.
    """
    num_parts, target = operator.index(num_parts), pathlib.Path(folder).resolve()
    check_num_parts(check_graph(graph), num_parts)
    if num_parts > _MOST_SHARDS:
        raise ValueError(f"there can be at most {_MOST_SHARDS:,} shards, not {num_parts:,}")
    if method not in get_args(Method):
        raise ValueError(f"method must be in {get_args(Method)}, not {method!r}")
    if method == "auto":
        method = "metis" if graph.num_nodes + graph.num_edges <= MOST_FOR_METIS else "hash"
    layout.check_target(target)
    check_replaceable(target)
    check_writable(target.parent)
    with workspace_beside(target) as workspace, display(progress) as shown:
        (draft := workspace / "shards").mkdir()
        shown.stage("Assigning nodes")
        cutter = _Cutter(graph, _spreads(graph, num_parts, method))
        for shard in shown.track(range(num_parts), num_parts, "Writing shards"):
            cutter.shard(shard).save(draft / layout.shard_file(shard))
        cutter.addresses().save(draft / layout.ADDRESSES)
        _schema(graph).save(draft / layout.SCHEMA)
        made = cutter.layout(method)
        made.write(draft)
        layout.check_target(target)
        publish(draft, target)
    return made


def _spreads(graph: Graph, num_parts: int, method: str) -> list[Spread]:
    counts = [nodes.num_nodes for nodes in graph.node_sets.values()]
    if method == "metis":
        owners = np.split(metis_parts(graph, num_parts).astype(np.uint16), np.cumsum(counts)[:-1])
    else:
        owners = [_dealt(count, num_parts, n, sum(counts[:n])) for n, count in enumerate(counts)]
    spreads: list[Spread] = []
    for own in owners:
        addresses = np.empty(len(own), np.int32)
        addresses[np.argsort(own, kind="stable")] = np.arange(len(own), dtype=np.int32)
        spreads.append((addresses, np.append(0, np.bincount(own, minlength=num_parts).cumsum())))
    return spreads


def _dealt(count: int, num_parts: int, seed: int, before: int) -> NDArray[np.uint16]:
    """By a pseudorandom permutation of the indices, going on from the nodes dealt `before`, so the
    shards differ by at most one node."""
    turns = to_numpy(_core.epoch_order(count, True, seed, 0))
    turns += before
    return np.asarray(turns % num_parts, np.uint16)


class _Cutter:
    def __init__(self, graph: Graph, spreads: list[Spread]):
        self._graph, self._spreads = graph, spreads
        self._num_shards = len(spreads[0][1]) - 1
        self._stamp = uuid.uuid4().hex
        self._edge_counts: list[list[int]] = [[] for _ in graph.relations]
        self._edge_cut = 0
        # As `save` has them: a subgraph's ids are its indices.
        self._ids = [Ids(*nodes[:3]) for nodes in to_parts(graph, columns=False)[0]]

    def shard(self, shard: int) -> Graph:
        """Its columns are all the graph's, since they need not agree on their rows."""
        node_sets, relations = [], []
        data = Columns("the graph", None, {layout.STAMP: Column.of(self._stamp)})
        for number, nodes in enumerate(self._graph.node_sets.values()):
            name, members = layout.nodes_name(number), np.flatnonzero(self._in(shard, number))
            ids = Ids(name, len(members))
            if not self._ids[number].are_indices:
                ids = Ids.of(name, self._ids[number].id_of(members))
            node_sets += [NodeSet(ids), NodeSet(Ids(f"all {name}", nodes.num_nodes))]
            data.raw[name] = Column.of(members)
            _copy_rows(nodes.data, members, name, data)
        for number, relation in enumerate(self._graph.relations.values()):
            relations += [self._rows(shard, number, relation, way, data) for way in (False, True)]
            self._add_edges_by_id(shard, number, relation, data)
        return Graph.assemble(node_sets, relations, data)

    def _in(self, shard: int, node_type: int, nodes: Any = slice(None)) -> NDArray[np.bool_]:
        addresses, bounds = self._spreads[node_type]
        own: NDArray[Any] = addresses[nodes]
        return np.asarray((own >= bounds[shard]) & (own < bounds[shard + 1]))

    def _rows(
        self, shard: int, number: int, relation: Relation, outgoing: bool, data: Columns
    ) -> Relation:
        """The edges into or out of the shard's nodes. Each row is in the whole graph's order."""
        step, name = -1 if outgoing else 1, layout.rows_name(number, outgoing)
        far, near = map(self._graph.node_types.index, relation.edge_type[::2][::step])
        addresses, bounds = spread = self._spreads[near]
        key = _BY_SOURCE if outgoing else _BY_DESTINATION
        edges = to_numpy(_core.shard_edges(relation.adjacency.handle, key, spread, shard))
        neighbors, nodes = (end.astype(np.int32) for end in edges[:2][::step])
        edge_ids = edges[2].copy()
        del edges
        if not outgoing:
            self._edge_counts[number].append(len(nodes))
            self._edge_cut += len(nodes) - int(self._in(shard, far, neighbors).sum())
        rows = addresses[nodes] - np.int32(bounds[shard])
        sizes = len(self._spreads[far][0]), int(bounds[shard + 1] - bounds[shard])
        edge_type = f"all {layout.nodes_name(far)}", name, layout.nodes_name(near)
        unsorted = Adjacency.from_coo(neighbors, rows, *sizes)
        handle, _, by_position = _core.edge_order(unsorted.handle, None, edge_ids, None)
        data.raw[name], built = Column(by_position), Adjacency(handle)
        # An edge's id in the shard is its position, which saves a scattered read for each pick.
        adjacency = Adjacency.from_csc(built.offsets, built.indices, None, built.num_src)
        return Relation(edge_type, adjacency)

    def _add_edges_by_id(self, shard: int, number: int, relation: Relation, data: Columns) -> None:
        bounds, name = (
            layout.id_bounds(relation.num_edges, self._num_shards),
            layout.edges_name(number),
        )
        spread = None, np.array(bounds)
        edges = to_numpy(_core.shard_edges(relation.adjacency.handle, _BY_EDGE_ID, spread, shard))
        ends = np.empty((edges.shape[1], 2), np.int32)
        ends[edges[2] - bounds[shard]] = edges[:2].T
        data.raw[name] = Column.of(ends)
        _copy_rows(relation.data, np.arange(*bounds[shard : shard + 2]), name, data)

    def addresses(self) -> Graph:
        named = zip(self._graph.node_types, self._spreads, strict=True)
        ndata = {name: {layout.ADDRESS: addresses} for name, (addresses, _) in named}
        relations = enumerate(self._graph.relations.values())
        probes = {layout.edges_name(number): own.adjacency.probes() for number, own in relations}
        return Graph({}, ndata=ndata, gdata={layout.STAMP: self._stamp, **probes})

    def layout(self, method: str) -> Layout:
        kinds = [
            "index" if ids.are_indices else "text" if ids.are_text else "int64" for ids in self._ids
        ]
        counts = [np.diff(bounds).tolist() for _, bounds in self._spreads]
        return Layout(self._stamp, method, counts, self._edge_counts, kinds, self._edge_cut)


def _copy_rows(columns: Columns, rows: NDArray[Any], part: str, data: Columns) -> None:
    for name, column in columns.raw.items():
        data.raw[layout.column_name(part, name)] = Column(to_array(column.take(Column.of(rows))))


def _schema(graph: Graph) -> Graph:
    """The types and columns, with no nodes."""
    none = np.empty(0, np.int64)

    def emptied(columns: Columns) -> dict[str, Column]:
        return {name: column.at(none) for name, column in columns.raw.items()}

    schema = Graph(
        dict.fromkeys(graph.relations, (none, none)),
        dict.fromkeys(graph.node_sets, 0),
        {name: emptied(nodes.data) for name, nodes in graph.node_sets.items()},
        {edge_type: emptied(relation.data) for edge_type, relation in graph.relations.items()},
        graph.gdata.raw,
    )
    for edge_type, relation in graph.relations.items():
        schema.relations[edge_type].reverse_type = relation.reverse_type
    return schema
