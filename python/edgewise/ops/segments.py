"""Reductions of groups of rows, each row an edge from one dummy node to its group."""

from __future__ import annotations

import torch
from torch import Tensor

from edgewise.adjacency import Adjacency
from edgewise.graph import Graph
from edgewise.ops.bridge import is_eager
from edgewise.ops.edges import Edges, edges_of, handle_of, made_from, on_cpu
from edgewise.ops.named import gspmm
from edgewise.parts import NodeSet

type Members = Tensor | Graph | NodeSet | None


def segment_reduce(seglen: Tensor, value: Tensor, reducer: str = "sum") -> Tensor:
    """Reduces consecutive runs of rows, whose lengths `seglen` gives. An empty run gives 0."""
    if seglen.dim() != 1 or seglen.is_floating_point():
        raise ValueError(f"expected a vector of lengths, not {seglen.dtype} {tuple(seglen.shape)}")
    if is_eager():
        edges = made_from(seglen, _adjacency_of_runs, value.shape[0])
    else:
        edges = _runs(_offsets_of(on_cpu(seglen)), value.shape[0])
    return gspmm(edges, "copy_rhs", reducer, None, value)


def _offsets_of(lengths: Tensor) -> Tensor:
    return torch.nn.functional.pad(lengths.cumsum(0), (1, 0))


def _runs(offsets: Tensor, rows: int) -> Edges:
    return Edges(offsets, offsets.new_zeros(rows, dtype=torch.int32), None, 1)


def _adjacency_of_runs(lengths: Tensor, rows: int) -> Adjacency:
    return Adjacency(handle_of(*_runs(_offsets_of(lengths), rows)))


def _adjacency_of_groups(groups: Tensor, count: int) -> Adjacency:
    return Adjacency.from_coo(torch.zeros_like(groups), groups, 1, count)


def _pool(reduce: str, x: Tensor, batch: Members, size: int | None) -> Tensor:
    if isinstance(batch, (Graph, NodeSet)):
        nodes = batch.node_set() if isinstance(batch, Graph) else batch
        if "ptr" in nodes.__dict__ and size in (None, nodes.ptr.shape[0] - 1):
            if x.shape[0] != nodes.num_nodes:
                raise ValueError(
                    f"expected a row for each of {nodes.num_nodes} nodes, not {len(x)}"
                )
            return gspmm(_runs(on_cpu(nodes.ptr), x.shape[0]), "copy_rhs", reduce, None, x)
        batch = nodes.batch if "batch" in nodes else None
    if batch is None:
        return segment_reduce(torch.tensor([x.shape[0]]), x, reduce)
    if batch.shape != x.shape[:1]:
        raise ValueError(
            f"expected a graph for each of {x.shape[0]} rows, not {tuple(batch.shape)}"
        )
    batch = on_cpu(batch)
    if size is None:
        size = int(batch.max()) + 1 if batch.numel() else 0
    if is_eager():
        edges = made_from(batch, _adjacency_of_groups, size)
    else:
        edges = edges_of(torch.stack([torch.zeros_like(batch), batch]), 1, size)
    return gspmm(edges, "copy_rhs", reduce, None, x)


def global_add_pool(x: Tensor, batch: Members, size: int | None = None) -> Tensor:
    """The sum of each graph's rows. `batch` has each row's graph, in any order; or it is a
    `Batch` or one of its node types, which also knows of trailing graphs with no nodes."""
    return _pool("sum", x, batch, size)


def global_mean_pool(x: Tensor, batch: Members, size: int | None = None) -> Tensor:
    """The mean of each graph's rows, or 0 if it has none."""
    return _pool("mean", x, batch, size)


def global_max_pool(x: Tensor, batch: Members, size: int | None = None) -> Tensor:
    """The maximum of each graph's rows, or 0 if it has none."""
    return _pool("max", x, batch, size)
