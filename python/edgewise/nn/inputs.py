"""What layers are given: features, and the edges to pass them along."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from edgewise.arrays import to_tensor
from edgewise.batches import GatheredColumn
from edgewise.graph import Graph
from edgewise.ops.edges import Edges, edges_of


class TableRows(NamedTuple):
    """Features that are still in the whole graph's table: node i has `table[rows[i]]`."""

    table: Tensor
    rows: Tensor

    def gather(self) -> Tensor:
        return self.table.index_select(0, self.rows)


Features: TypeAlias = Tensor | tuple[Tensor, Tensor | None]
Size: TypeAlias = tuple[int, int] | None


def features_of(graph: Graph, lazily: bool) -> Tensor | TableRows:
    column = graph.node_set().data.column("x")
    if lazily and isinstance(column, GatheredColumn) and column.unread and column.in_host_memory:
        return TableRows(to_tensor(column.table.values), column.rows.read())
    x: Tensor = column.read()
    return x


def unpack(x: Features, graph: Any, size: Size) -> tuple[Tensor, Tensor | None, Edges]:
    """The sources' features, the destinations' if given apart, and the edges between them."""
    sources, targets = (x, None) if isinstance(x, Tensor) else x
    if not isinstance(sources, Tensor):
        raise TypeError(
            f"expected features as a tensor or a pair of them, not {type(sources).__name__}"
        )
    num_dst = size[1] if size else sources.shape[0] if targets is None else targets.shape[0]
    edges = edges_of(graph, sources.shape[0], num_dst)
    for side, features, count in (
        ("source", sources, edges.num_src),
        ("destination", targets, edges.num_dst),
    ):
        if features is not None and features.shape[0] != count:
            raise ValueError(f"expected features for {count} {side} nodes, not {features.shape[0]}")
    if isinstance(x, Tensor) and edges.num_dst > edges.num_src:
        raise ValueError("a bipartite graph needs a pair of features: (sources, destinations)")
    return sources, targets, edges


def pair(channels: int | tuple[int, int]) -> tuple[int, int]:
    return (channels, channels) if isinstance(channels, int) else channels


def linear(in_channels: int, out_channels: int, bias: bool = True) -> torch.nn.Linear:
    """As in PyG, -1 takes the width from the first input."""
    if in_channels < 0:
        return torch.nn.LazyLinear(out_channels, bias)
    return torch.nn.Linear(in_channels, out_channels, bias)
