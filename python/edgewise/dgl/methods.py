"""The methods that DGL's layers call on a graph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

from edgewise.columns import Columns

if TYPE_CHECKING:
    from edgewise.graph import Graph


class DGLMethods:
    """A base of `Graph`. Functions are built-ins of `edgewise.function`, which run in the fused
    kernels, or your own, which take DGL's batches of edges and nodes."""

    is_block = False  # a batch is an ordinary graph

    @property
    def _graph(self) -> Graph:
        return cast("Graph", self)

    @property
    def srcdata(self) -> Columns:
        """The columns of the only relation's sources."""
        return self._graph.node_sets[self._graph.relation().edge_type[0]].data

    @property
    def dstdata(self) -> Columns:
        """The columns of the only relation's destinations."""
        return self._graph.node_sets[self._graph.relation().edge_type[2]].data

    def num_src_nodes(self) -> int:
        return self._graph.relation().adjacency.num_src

    def num_dst_nodes(self) -> int:
        return self._graph.relation().adjacency.num_dst

    number_of_src_nodes, number_of_dst_nodes = num_src_nodes, num_dst_nodes

    @contextmanager
    def local_scope(self) -> Iterator[None]:
        """Columns that are set or deleted within it are put back on leaving."""
        saved = [(columns, dict(columns.raw)) for columns in self._graph._all_columns()]
        try:
            yield
        finally:
            for columns, raw in saved:
                columns.raw = raw

    def apply_edges(self, func: Any, edges: Any = None, etype: Any = None) -> None:
        """Stores each edge's message in `edata`. `edges` may choose some, by id or as a pair of
        sources and destinations; the others keep their values, or get zeros."""
        from edgewise.dgl import passing

        passing.apply_edges(self._graph, func, edges, etype)

    def update_all(
        self, message_func: Any, reduce_func: Any, apply_node_func: Any = None, etype: Any = None
    ) -> None:
        """Sends a message along each edge, and stores each node's reduction in its columns."""
        from edgewise.dgl import passing

        passing.update_all(self._graph, message_func, reduce_func, apply_node_func, etype)

    def multi_update_all(
        self, etype_dict: Mapping[Any, Any], cross_reducer: Any, apply_node_func: Any = None
    ) -> None:
        """`update_all` for each relation, with the results for a node type combined by "sum",
        "mean", "max", "min", "stack" or a function of their list."""
        from edgewise.dgl import passing

        passing.multi_update_all(self._graph, etype_dict, cross_reducer, apply_node_func)
