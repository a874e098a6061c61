"""Graph-Learn's Graph: its sources, lookups and samplers."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import edgewise
from edgewise.arrays import to_indices, to_numpy
from edgewise.graphlearn.building import Mask, get_mask_type, mask_of
from edgewise.graphlearn.catalog import Catalog, Sources
from edgewise.graphlearn.config import left_out
from edgewise.graphlearn.decoder import Decoder
from edgewise.graphlearn.negatives import NegativeSampler, NonNeighborSampler, OutsideBatchSampler
from edgewise.graphlearn.neighbors import NeighborSampler
from edgewise.graphlearn.remaking import makes_sampler
from edgewise.graphlearn.tables import gather_or
from edgewise.graphlearn.topology import Topology
from edgewise.graphlearn.traversal import NODE, TraversalSampler
from edgewise.graphlearn.values import Edges, Nodes, SparseEdges, SparseNodes, Values
from edgewise.ids import as_ids
from edgewise.loaders.base import is_sharded


class Graph:
    """Either `Graph().node(...).edge(...).init()`, or a view of an `edgewise.Graph`."""

    def __init__(self, graph: edgewise.Graph | None = None):
        if graph is not None and not isinstance(graph, edgewise.Graph):
            raise TypeError(f"expected an edgewise.Graph, not {type(graph).__name__}")
        self._sources = Sources()
        self._loaded = None if graph is None else Catalog(graph)

    # Building

    def node(
        self,
        source: Any,
        node_type: str,
        decoder: Decoder | None = None,
        option: Any = None,
        mask: Any = Mask.NONE,
    ) -> Self:
        """Registers a file, a folder, or several joined by commas. Repeating a type adds files."""
        self._check_unloaded(option)
        self._sources.add_nodes(source, get_mask_type(node_type, mask), decoder or Decoder())
        return self

    def edge(
        self,
        source: Any,
        edge_type: tuple[str, str, str],
        decoder: Decoder | None = None,
        directed: bool = True,
        option: Any = None,
        mask: Any = Mask.NONE,
    ) -> Self:
        """`edge_type` is (source type, destination type, name). If not `directed`, each edge gets a
        reverse: in the same type, or between two node types in `NAME_reverse`."""
        self._check_unloaded(option)
        if not isinstance(edge_type, tuple | list) or [*map(type, edge_type)] != [str] * 3:
            raise ValueError(
                f"an edge type is (source type, destination type, name), not {edge_type!r}"
            )
        src, dst, name = edge_type
        self._sources.add_edges(
            source, (src, get_mask_type(name, mask), dst), decoder or Decoder(), directed
        )
        return self

    def _check_unloaded(self, option: Any) -> None:
        if self._loaded is not None:
            raise ValueError("the graph is loaded: give all its sources before init()")
        if option is not None:
            raise NotImplementedError("there are no KNN indexes, which `option` is for")

    def init(
        self,
        task_index: int = 0,
        task_count: int = 1,
        cluster: Any = "",
        job_name: str = "",
        **kwargs: Any,
    ) -> Self:
        """Loads every source, into this process."""
        if task_index or task_count != 1 or cluster or job_name or kwargs.keys() - {"tracker"}:
            raise NotImplementedError(
                "there are no workers or servers: call init() with no arguments"
            )
        self._loaded = self._loaded or Catalog(self._sources.load())
        return self

    def close(self) -> None:
        """Lets the graph go. Results that were already returned stay valid."""
        self._loaded = None

    wait_for_close = close

    @property
    def _catalog(self) -> Catalog:
        if self._loaded is None:
            raise ValueError("the graph is not loaded: call init() first")
        return self._loaded

    @property
    def graph(self) -> edgewise.Graph:
        """The Edgewise graph, to save or to train on."""
        return self._catalog.graph

    # Metadata

    def get_topology(self) -> Topology:
        return self._sources.topology() if self._loaded is None else self._loaded.topology

    def get_stats(self) -> dict[str, list[int]]:
        """For each node type and edge type, its count in each shard."""
        catalog, graph = self._catalog, self.graph
        if not is_sharded(graph):
            tables = catalog.node_tables | catalog.edge_tables
            return {name: [table.count] for name, table in tables.items()}
        edges: dict[str, Any] = {name: own.adjacency for name, own in catalog.edge_tables.items()}
        cluster = next(iter(edges.values())).cluster
        nodes = {
            name: cluster.count_nodes(name, t.count) for name, t in catalog.node_tables.items()
        }
        return nodes | {name: [*cluster.layout.edge_counts[e.number]] for name, e in edges.items()}

    server_get_stats = get_stats

    @property
    def undirected_edges(self) -> list[str]:
        if self._loaded is None:
            return [key[1] for key, source in self._sources.edges.items() if not source.directed]
        return self._loaded.undirected

    def is_directed(self, edge_type: str) -> bool:
        topology = self.get_topology()
        topology.get_edge_info(edge_type)
        return topology.listed_name(edge_type) not in self.undirected_edges

    def get_node_decoders(self) -> dict[str, Decoder]:
        tables = self._loaded.node_tables if self._loaded else {}
        given = {name: own.decoder for name, own in self._sources.nodes.items()}
        return {name: table.decoder for name, table in tables.items()} | given

    def get_edge_decoders(self) -> dict[str, Decoder]:
        tables = self._loaded.edge_tables if self._loaded else {}
        given = {key[1]: own.decoder for key, own in self._sources.with_reverses().items()}
        return {name: table.decoder for name, table in tables.items()} | given

    def get_node_decoder(self, node_type: str) -> Decoder:
        return _decoder(node_type, self.get_node_decoders())

    def get_edge_decoder(self, edge_type: str) -> Decoder:
        return _decoder(self.get_topology().listed_name(edge_type), self.get_edge_decoders())

    def out_degrees(self, ids: Any, edge_type: str) -> NDArray[Any]:
        """A flat array, with 0 for an unknown id."""
        table = self._catalog.edges(edge_type)
        return gather_or(table.out_degrees, table.src.rows_of(as_ids(ids)), 0)

    def in_degrees(self, ids: Any, edge_type: str) -> NDArray[Any]:
        table = self._catalog.edges(edge_type)
        return gather_or(table.in_degrees, table.dst.rows_of(as_ids(ids)), 0)

    # Lookups

    def get_nodes(self, node_type: str, ids: Any, offsets: Any = None, shape: Any = None) -> Any:
        """`Nodes` shaped like the ids; or `SparseNodes`, given each seed's count as `offsets`."""
        table, ids = self._catalog.nodes(node_type), _own_ids(ids, offsets, shape)
        if offsets is None:
            return Nodes(self, table, ids)
        return SparseNodes(self, table, ids).with_offsets(
            _counts(offsets, shape, ids), tuple(shape)
        )

    def get_edges(
        self,
        edge_type: str,
        src_ids: Any,
        dst_ids: Any,
        edge_ids: Any = None,
        offsets: Any = None,
        shape: Any = None,
        reverse: bool = False,
    ) -> Any:
        """`Edges` or `SparseEdges`. Without `edge_ids`, each is the first edge between its ends."""
        table = self._catalog.reverse_of(edge_type) if reverse else self._catalog.edges(edge_type)
        dst = self.get_nodes(table.dst.name, dst_ids, offsets, shape)
        src_ids = _shaped_like(as_ids(src_ids), dst, "src_ids")
        src = self.get_nodes(table.src.name, src_ids, offsets, shape)
        given = (
            edge_ids
            if edge_ids is None
            else _shaped_like(to_indices(edge_ids, "edge_ids"), dst, "edge_ids")
        )

        def find_ids() -> NDArray[Any]:
            return (
                table.first_edges(src._rows, dst._rows)
                if given is None
                else given.ravel().astype(np.int64)
            )

        if offsets is None:
            return Edges(self, table, table.name, (src, dst), find_ids)
        edges = SparseEdges(self, table, table.name, (src, dst), find_ids)
        return edges.with_offsets(dst.offsets, dst.dense_shape)

    def lookup_nodes(self, node_type: str, ids: Any) -> Values:
        """The properties of the ids, flattened."""
        return Nodes(self, self._catalog.nodes(node_type), as_ids(ids).flatten())

    def lookup_edges(self, edge_type: str, src_ids: Any, edge_ids: Any) -> Values:
        """The properties of the edge ids, flattened. The sources are not needed."""
        rows = to_indices(edge_ids, "edge_ids").ravel().astype(np.int64)
        return Values(self, self._catalog.edges(edge_type), lambda: rows, rows.shape)

    # Samplers

    @makes_sampler
    def node_sampler(
        self,
        t: str,
        batch_size: int = 64,
        strategy: str = "by_order",
        node_from: int = NODE,
        mask: Any = Mask.NONE,
    ) -> TraversalSampler:
        """With EDGE_SRC or EDGE_DST, `t` is an edge type, whose distinct ends it gives."""
        population, listing, table = self._catalog.node_population(t, node_from, mask_of(mask))

        def wrap(rows: NDArray[Any]) -> Nodes:
            return Nodes(self, table, listing.ids_at(rows), rows if listing is table else None)

        return TraversalSampler(population, batch_size, strategy, wrap)

    @makes_sampler
    def edge_sampler(
        self,
        edge_type: str,
        batch_size: int = 64,
        strategy: str = "by_order",
        mask: Any = Mask.NONE,
    ) -> TraversalSampler:
        population, table = self._catalog.edge_population(edge_type, mask_of(mask))

        def wrap(rows: NDArray[Any]) -> Edges:
            ends = zip((table.src, table.dst), table.adjacency.ends_of(rows), strict=True)
            src, dst = (Nodes(self, nodes, nodes.ids_at(own), own) for nodes, own in ends)
            return Edges(self, table, edge_type, (src, dst), lambda: rows)

        return TraversalSampler(population, batch_size, strategy, wrap)

    @makes_sampler
    def neighbor_sampler(
        self,
        meta_path: str | Sequence[str],
        expand_factor: int | Sequence[int],
        strategy: str = "random",
    ) -> NeighborSampler:
        path = [meta_path] if isinstance(meta_path, str) else meta_path
        return NeighborSampler(self, [*map(self._catalog.edges, path)], expand_factor, strategy)

    @makes_sampler
    def negative_sampler(
        self,
        object_type: str,
        expand_factor: int,
        strategy: str = "random",
        conditional: bool = False,
        **conditions: Any,
    ) -> NegativeSampler:
        """`object_type` is an edge type, or for "node_weight" a node type."""
        if conditional or conditions:
            raise NotImplementedError("there are no conditional negatives")
        if strategy == "node_weight":
            nodes = self._catalog.nodes(object_type)
            return OutsideBatchSampler(
                self, nodes, nodes.whole("weights", f"node type {object_type!r}"), expand_factor
            )
        if strategy not in ("random", "in_degree"):
            raise ValueError(
                f"the strategy is 'random', 'in_degree' or 'node_weight', not {strategy!r}"
            )
        edges = self._catalog.edges(object_type)
        if strategy == "in_degree":
            return NonNeighborSampler(self, edges, expand_factor)
        return NegativeSampler(self, edges.dst, to_numpy(edges.in_degrees) > 0, expand_factor)

    V = E = subgraph_sampler = search = left_out


def _decoder(name: str, decoders: dict[str, Decoder]) -> Decoder:
    if name not in decoders:
        warnings.warn(f"there is no type {name!r}, so its decoder is empty", stacklevel=3)
        return Decoder()
    return decoders[name]


def _own_ids(ids: Any, offsets: Any, shape: Any) -> NDArray[Any]:
    """A copy, since properties are fetched later and the caller may reuse its array."""
    given = as_ids(ids)
    if given.dtype.kind in "iu" and np.can_cast(given.dtype, np.int64):
        given = given.astype(np.int64, copy=False)
    if offsets is not None:
        return given.flatten()
    return given.copy() if shape is None else given.reshape(shape).copy()


def _shaped_like(values: NDArray[Any], nodes: Nodes, what: str) -> NDArray[Any]:
    if values.size != nodes.ids.size:
        raise ValueError(f"there are {values.size} {what} for {nodes.ids.size} dst_ids")
    return values.reshape(nodes.shape).copy()


def _counts(offsets: Any, shape: Any, ids: NDArray[Any]) -> NDArray[Any]:
    counts = to_indices(offsets, "offsets")
    if shape is None:
        raise ValueError("with offsets, give the dense shape too")
    if counts.ndim != 1 or counts.min(initial=0) < 0 or counts.sum() != len(ids):
        raise ValueError(
            f"offsets must be a count for each seed, which add up to the {len(ids)} ids"
        )
    return counts
