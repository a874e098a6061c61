"""What layers are given: features, and the edges to pass them along."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise.columns import Column
from edgewise.graph import Graph
from edgewise.loaders.batches import GatheredColumn
from edgewise.loaders.in_place import fetch_rows
from edgewise.loaders.resident import ResidentRows
from edgewise.ops.bridge import Operator
from edgewise.ops.edges import Edges, edges_of
from edgewise.parts import Relation


class TableRows(NamedTuple):
    """Features that are still in the whole graph's table: node i has `table[rows[i]]`, which with
    a `scaling` has yet to be standardised."""

    table: Tensor
    rows: Tensor
    scaling: Tensor | None = None  # the centers and the scales
    standardized: Column | None = None  # then the result, which a loader's threads can make

    def gather(self) -> Tensor:
        if self.standardized is None:
            return self.table.index_select(0, self.rows)
        x: Tensor = self.standardized.read()
        return x


class Block(NamedTuple):
    """The edges that a layer reads, and the neighbour batch's relation that they start, if any."""

    edges: Edges
    sampled: Relation | None = None

    def degrees_over_drawn(self) -> Tensor:
        """What makes a sum over a node's drawn edges an estimate of the sum over all of them."""
        assert self.sampled is not None
        origin = self.sampled.drawn_from
        degrees = origin.degrees(origin.dst[: self.edges.num_dst()], with_loops=True, drawable=True)
        scales: Tensor = degrees.double() / self.edges.in_degrees().clamp_(min=1)
        return scales


type Features = Tensor | tuple[Tensor, Tensor | None]
type Size = tuple[int, int] | None


def _fetch(key: Tensor, rows: Tensor) -> Tensor:
    fetch_rows(key, rows)
    return rows.clone()  # which a compiled model must wait for before it reads the table


_fetched = Operator(
    "fetched(Tensor key, Tensor rows) -> Tensor", _fetch, lambda key, rows: torch.empty_like(rows)
)


def features_of(graph: Graph) -> Tensor | TableRows:
    column = graph.node_set().data.column("x")
    if isinstance(column, ResidentRows) and column.unread and not column.table.values.requires_grad:
        return TableRows(column.table.values, column.rows.read())
    if isinstance(column, GatheredColumn) and column.unread and column.in_place is not None:
        table = column.in_place
        is_scaled = table.scaling is not None
        is_quicker = table.beats_gathering or torch.compiler.is_compiling()
        if is_quicker and (column.is_served if is_scaled else column.in_host_memory):
            rows = _fetched(table.key, column.rows.read())
            return TableRows(table.unchecked, rows, table.scaling, column if is_scaled else None)
    x: Tensor = column.read()
    return x


def widened(x: Tensor | TableRows, model: torch.nn.Module) -> Tensor | TableRows:
    """Features of 16 bits in the type of a model's weights, if that is wider."""
    values = x.table if isinstance(x, TableRows) else x
    if getattr(values, "dtype", None) not in (torch.float16, torch.bfloat16):
        return x
    dtype = next(model.parameters()).dtype
    if dtype.itemsize <= values.dtype.itemsize:
        return x
    return (x.gather() if isinstance(x, TableRows) else x).to(dtype)


def block_of(graph: Any, num_src: int, num_dst: int) -> Block:
    if isinstance(graph, Block):
        return graph
    relation = graph.relation() if isinstance(graph, Graph) else graph
    is_sampled = isinstance(relation, Relation) and relation.drawn_from is not None
    return Block(edges_of(relation, num_src, num_dst), relation if is_sampled else None)


def unpack(x: Features, graph: Any, size: Size = None) -> tuple[Tensor, Tensor | None, Block]:
    """The sources' features, the destinations' if given apart, and the edges between them."""
    sources, targets = (x, None) if isinstance(x, Tensor) else x
    if not isinstance(sources, Tensor):
        raise TypeError(f"expected a tensor or a pair of them, not {type(sources).__name__}")
    num_dst = size[1] if size else sources.shape[0] if targets is None else targets.shape[0]
    block = block_of(graph, sources.shape[0], num_dst)
    counts = {"source": block.edges.num_src(), "destination": block.edges.num_dst()}
    for (side, count), features in zip(counts.items(), (sources, targets), strict=True):
        if features is not None and features.shape[0] != count:
            raise ValueError(f"expected features for {count} {side} nodes, not {features.shape[0]}")
    if isinstance(x, Tensor) and block.edges.num_dst() > block.edges.num_src():
        raise ValueError("a bipartite graph needs a pair of features: (sources, destinations)")
    return sources, targets, block


def leading(x: Tensor, count: int) -> Tensor:
    """`x[:count]`, whose gradient costs a pass even if that is all of x."""
    return x if not torch.compiler.is_compiling() and x.shape[0] == count else x[:count]


def own_features(x: Features, edges: Edges) -> Tensor | None:
    """The destinations' features. With no pair, they are the leading sources."""
    return leading(x, edges.num_dst()) if isinstance(x, Tensor) else x[1]


def pair(channels: int | tuple[int, int]) -> tuple[int, int]:
    return (channels, channels) if isinstance(channels, int) else channels
