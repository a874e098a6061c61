"""Each kind of layer, cut into what a node does alone and what needs its neighbours."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch.nn.functional as F
from torch import Tensor

from edgewise import ops
from edgewise.graph import Graph
from edgewise.nn import SAGEConv
from edgewise.ops.edges import Edges


class Stages(NamedTuple):
    # A block of the layer's input, and where it lies, to the same rows of the matrices to keep.
    prepare: Callable[[Tensor, slice], tuple[Tensor, ...]]
    # Those matrices whole, and the edges into a block of rows, to that block of the output.
    combine: Callable[[tuple[Tensor, ...], Edges, slice], Tensor]


def stages_of(conv: Any, graph: Graph) -> Stages:
    return _BY_LAYER[type(conv)](conv, graph)


def _sage(conv: SAGEConv, graph: Graph) -> Stages:
    outputs, inputs = conv.lin_l.weight.shape
    if outputs >= inputs:
        return Stages(
            lambda x, rows: (x,),
            lambda kept, edges, rows: conv((kept[0], kept[0][rows]), edges),
        )
    # A mean commutes with a linear map, so only narrow rows need be kept and moved along edges.
    return Stages(
        lambda x, rows: (
            F.linear(x, conv.lin_l.weight),
            F.linear(x, conv.lin_r.weight, conv.lin_l.bias),
        ),
        lambda kept, edges, rows: ops.copy_u_mean(edges, kept[0]).add_(kept[1][rows]),
    )


_BY_LAYER: dict[type, Callable[[Any, Graph], Stages]] = {SAGEConv: _sage}
