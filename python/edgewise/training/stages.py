"""Each kind of layer, cut into what a node does alone and what needs its neighbours."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise import ops
from edgewise.nn import GATConv, GCNConv, SAGEConv
from edgewise.ops.edges import Edges, edges_of
from edgewise.parts import Relation

# A block of the layer's input, and where it lies, to the same rows of the matrices to keep.
type Prepare = Callable[[Tensor, slice], tuple[Tensor, ...]]
type Kept = tuple[Tensor, ...]


class Stages(NamedTuple):
    """The first matrix of the sources moves along the edges. `kept` has the other matrices of the
    sources and then those of the destinations, whole."""

    of_sources: Prepare
    of_destinations: Prepare
    # The moving matrix or any slab of its last axis, `kept`, and the edges into a block of rows.
    aggregate: Callable[[Tensor, Kept, Edges, slice], Tensor]
    # That block's aggregates and `kept`, to the block of the output.
    finish: Callable[[Tensor, Kept, slice], Tensor]
    fused: Callable[[Tensor, Kept, Edges, slice], Tensor] | None = None  # both, if that is quicker


def stages_of(conv: Any, relation: Relation) -> Stages:
    return _BY_LAYER[type(conv)](conv, relation)


def _nothing(x: Tensor, rows: slice) -> tuple[Tensor, ...]:
    return ()


def _mean(moving: Tensor, kept: Kept, edges: Edges, rows: slice) -> Tensor:
    return ops.copy_u_mean(edges, moving)


def _sage(conv: SAGEConv, relation: Relation) -> Stages:
    outputs, inputs = conv.lin_l.weight.shape
    if outputs >= inputs:
        return Stages(
            lambda x, rows: (x,),
            lambda x, rows: (x,),
            _mean,
            lambda means, kept, rows: conv.lin_l(means).add_(conv.lin_r(kept[0][rows])),
            lambda x, kept, edges, rows: conv((x, kept[0][rows]), edges),
        )
    # A mean commutes with a linear map, so only narrow rows need be kept and moved along edges.
    return Stages(
        lambda x, rows: (F.linear(x, conv.lin_l.weight),),
        lambda x, rows: (F.linear(x, conv.lin_r.weight, conv.lin_l.bias),),
        _mean,
        lambda means, kept, rows: means.add_(kept[0][rows]),
    )


def _with_own_loops(edges: Edges, rows: slice) -> Edges:
    """The block's edges, with exactly one loop for each of its rows."""
    src, dst = edges.ends(torch.device("cpu"))
    own, kept = torch.arange(edges.num_dst()), src != dst + rows.start
    edge_index = torch.stack(
        [torch.cat([src[kept], own + rows.start]), torch.cat([dst[kept], own])]
    )
    return edges_of(edge_index, edges.num_src(), edges.num_dst())


def _gcn(conv: GCNConv, relation: Relation) -> Stages:
    degrees = relation.adjacency.edges.degrees_of(None, with_loops=False) + 1
    roots = degrees.float().rsqrt()[:, None]
    bias = 0 if conv.bias is None else conv.bias
    return Stages(
        lambda x, rows: (conv.lin(x).mul_(roots[rows]),),
        _nothing,
        lambda h, kept, edges, rows: ops.copy_u_sum(_with_own_loops(edges, rows), h),
        lambda sums, kept, rows: sums * roots[rows] + bias,
    )


def _gat(conv: GATConv, relation: Relation) -> Stages:
    def prepare(x: Tensor, rows: slice) -> tuple[Tensor, ...]:
        h = conv.lin(x).unflatten(1, (conv.heads, -1))
        return h, *conv.scores(h, conv.att_src, conv.att_dst)

    def attend(h: Tensor, kept: Kept, edges: Edges, rows: slice) -> Tensor:
        left, right = kept
        return ops.gat_attention(
            _with_own_loops(edges, rows), h, left, right[rows], conv.negative_slope
        )

    return Stages(prepare, _nothing, attend, lambda out, kept, rows: conv.finish(out, None))


_BY_LAYER: dict[type, Callable[[Any, Relation], Stages]] = {
    SAGEConv: _sage,
    GCNConv: _gcn,
    GATConv: _gat,
}
