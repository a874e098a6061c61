"""A graph's types under Graph-Learn's names: before it is loaded, and after."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any

import numpy as np

from edgewise.graph import Graph
from edgewise.graphlearn.building import REVERSE, Mask, Source, build, first_places, get_mask_type
from edgewise.graphlearn.decoder import Decoder
from edgewise.graphlearn.files import files_of
from edgewise.graphlearn.tables import EdgeTable, NodeTable
from edgewise.graphlearn.topology import EdgeInfo, Topology
from edgewise.graphlearn.traversal import EDGE_DST, EDGE_SRC, NODE, Population
from edgewise.parts import EdgeType

_EDGES_AT_ONCE = 1 << 22


class Sources:
    """The files that have been registered."""

    def __init__(self) -> None:
        self.nodes: dict[str, Source] = {}
        self.edges: dict[EdgeType, Source] = {}

    def add_nodes(self, source: Any, name: str, decoder: Decoder) -> None:
        known = self.nodes.setdefault(name, Source([], decoder))
        if known.decoder != decoder:
            raise ValueError(f"node type {name!r} already has another decoder")
        known.paths += files_of(source)

    def add_edges(self, source: Any, triple: EdgeType, decoder: Decoder, directed: bool) -> None:
        added = {triple: Source(files_of(source), decoder, directed)}
        taken = {key[1] for key in self.with_reverses()}
        for _, name, _ in _with_reverses(added):
            if name in taken:
                raise ValueError(
                    f"there is already an edge type {name!r}: join its files by commas"
                )
        self.edges |= added

    def with_reverses(self) -> dict[EdgeType, Source]:
        return _with_reverses(self.edges)

    def topology(self) -> Topology:
        return Topology({name: EdgeInfo(src, dst) for src, name, dst in self.with_reverses()})

    def load(self) -> Graph:
        if not self.nodes and not self.edges:
            raise ValueError("the graph has no source: call node() or edge() first")
        return build(self.nodes, self.edges)


def _with_reverses(edges: dict[EdgeType, Source]) -> dict[EdgeType, Source]:
    listed = {}
    for (src, name, dst), source in edges.items():
        listed[src, name, dst] = source
        if not source.directed and src != dst:
            listed[dst, name + REVERSE, src] = source
    return listed


class Catalog:
    """An edge type is its relation's name, or SRC:NAME:DST where relations share a name."""

    def __init__(self, graph: Graph):
        self.graph, self._as_read = graph, graph.copy()
        self.node_tables = {name: NodeTable(nodes) for name, nodes in graph.node_sets.items()}
        uses = collections.Counter(key[1] for key in graph.relations)
        names = {key: key[1] if uses[key[1]] == 1 else ":".join(key) for key in graph.relations}
        self.edge_tables = {
            name: EdgeTable(
                name, graph.relations[key], self.node_tables[key[0]], self.node_tables[key[2]]
            )
            for key, name in names.items()
        }
        self._reverses = {
            names[key]: names[relation.reverse_type]
            for key, relation in graph.relations.items()
            if relation.reverse_type is not None and relation.reverse_type in names
        }
        self.undirected = [name for name, back in self._reverses.items() if name != back + REVERSE]
        ends = {name: EdgeInfo(t.src.name, t.dst.name) for name, t in self.edge_tables.items()}
        self.topology = Topology(
            ends, {name + REVERSE: back for name, back in self._reverses.items()}
        )
        self._populations: dict[Any, Population] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the indexes and copies in its tables, so a stored graph travels as its path."""
        return Catalog, (self._as_read,)

    def nodes(self, name: str) -> NodeTable:
        if name not in self.node_tables:
            raise ValueError(f"there is no node type {name!r}, only {list(self.node_tables)}")
        return self.node_tables[name]

    def edges(self, name: str) -> EdgeTable:
        if name not in self.edge_tables:
            self.topology.get_edge_info(name)
            name = self.topology.listed_name(name)
        return self.edge_tables[name]

    def reverse_of(self, name: str) -> EdgeTable:
        return self.edges(self._reverses.get(name, name + REVERSE))

    def node_population(
        self, name: str, node_from: int, mask: Mask
    ) -> tuple[Population, NodeTable, NodeTable]:
        """With the table that its rows are of, and the one that has their properties."""
        if node_from in (EDGE_SRC, EDGE_DST):
            edges = self._masked(name, mask, self.edge_tables, self.edges)

            def distinct_ends() -> Any:
                rows, seen = _rows_in(edges, name, mask), np.zeros(nodes.ids.count, bool)
                found = [np.empty(0, np.int64)]
                for start in range(0, len(rows), _EDGES_AT_ONCE):
                    block = np.asarray(rows[start : start + _EDGES_AT_ONCE])
                    ends = edges.adjacency.ends_of(block)[node_from]
                    ends = ends[~seen[ends]]
                    found.append(ends[first_places(ends)])
                    seen[ends] = True
                return np.concatenate(found)

            nodes = (edges.src, edges.dst)[node_from]
            return self._shared((name, node_from, mask), distinct_ends), nodes, nodes
        if node_from != NODE:
            raise ValueError(f"node_from is NODE, EDGE_SRC or EDGE_DST, not {node_from!r}")
        listing = self._masked(name, mask, self.node_tables, self.nodes)
        return (
            self._shared((name, NODE, mask), lambda: _rows_in(listing, name, mask)),
            listing,
            self.nodes(name),
        )

    def edge_population(self, name: str, mask: Mask) -> tuple[Population, EdgeTable]:
        edges = self._masked(name, mask, self.edge_tables, self.edges)

        def in_time_order() -> Any:
            rows = _rows_in(edges, name, mask)
            if not edges.has("timestamps"):
                return rows
            return np.asarray(rows, np.int64)[
                edges.whole("timestamps", name)[rows].argsort(kind="stable")
            ]

        return self._shared((name, None, mask), in_time_order), edges

    def _masked(
        self, name: str, mask: Mask, tables: dict[str, Any], find: Callable[[str], Any]
    ) -> Any:
        """The mask's own table, or else the type's."""
        return tables.get(get_mask_type(name, mask)) or find(name)

    def _shared(self, key: tuple[Any, ...], list_rows: Callable[[], Any]) -> Population:
        if key not in self._populations:
            self._populations[key] = Population(list_rows(), repr(key[0]))
        return self._populations[key]


def _rows_in(table: NodeTable | EdgeTable, name: str, mask: Mask) -> Any:
    """A mask is a table of its own, or in a graph that was imported otherwise a column."""
    if mask == Mask.NONE or table.name == get_mask_type(name, mask):
        return range(table.count)
    column = table.data.raw.get(f"{mask.name.lower()}_mask")
    if column is None:
        raise ValueError(f"{name!r} has no {mask.name} mask")
    return np.flatnonzero(column.numpy())
