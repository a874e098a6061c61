"""The layer of the graph isomorphism network (Xu, Hu, Leskovec and Jegelka, 2019)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edgewise.nn.base import Conv
from edgewise.nn.inputs import Features, Size, own_features, unpack
from edgewise.ops.named import gspmm
from edgewise.ops.reference import per_row


class GINConv(Conv):
    """`nn((1 + eps) * own features + the neighbours' sum)`, with the arguments of PyG's layer.
    On a neighbour batch, each sum is scaled by degree over number drawn."""

    eps: Tensor

    def __init__(self, nn: Callable[[Tensor], Tensor], eps: float = 0.0, train_eps: bool = False):
        super().__init__()
        self.nn, self.initial_eps = nn, eps
        if train_eps:
            self.eps = torch.nn.Parameter(torch.empty(1))
        else:
            self.register_buffer("eps", torch.empty(1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.constant_(self.eps, self.initial_eps)

    def forward(self, x: Features, edge_index: Any, size: Size = None) -> Tensor:
        sources, _, block = unpack(x, edge_index, size)
        out = gspmm(block.edges, "copy_lhs", "sum", sources, None)
        if block.sampled is not None:
            out = out.mul_(per_row(block.degrees_over_drawn().to(out), out))
        if (own := own_features(x, block.edges)) is not None:
            out = out.addcmul_(own, 1 + self.eps)
        return self.nn(out)
