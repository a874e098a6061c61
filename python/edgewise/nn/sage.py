"""GraphSAGE's layer (Hamilton, Ying and Leskovec, 2017)."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.nn.inputs import Features, Size, TableRows, linear, pair, unpack
from edgewise.ops.edges import Edges
from edgewise.ops.sage import can_fuse, sage_layer
from edgewise.ops.spmm import REDUCTIONS, aggregate

# Roughly, the multiply-adds of a dense product in the time that an edge moves one element.
_PRODUCTS_PER_MOVE = 24


class SAGEConv(torch.nn.Module):
    """`lin_l(aggr of the neighbours) + lin_r(own features)`, with the arguments of PyG's layer."""

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        aggr: str = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
    ):
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.aggr = "sum" if aggr == "add" else aggr
        self.normalize, self.root_weight, self.project = normalize, root_weight, project
        if not isinstance(aggr, str) or self.aggr not in REDUCTIONS:
            raise ValueError(f"aggr must be one of {list(REDUCTIONS)}, not {aggr!r}")
        source_width, root_width = pair(in_channels)
        if project:
            self.lin = torch.nn.Linear(source_width, source_width)
        self.lin_l = linear(source_width, out_channels, bias)
        if root_weight:
            self.lin_r = linear(root_width, out_channels, bias=False)

    def reset_parameters(self) -> None:
        for layer in self.children():
            assert isinstance(layer, torch.nn.Linear)
            layer.reset_parameters()

    def forward(self, x: Features, edge_index: Any, size: Size = None) -> Tensor:
        """`edge_index` may also be a Graph or one of its relations."""
        sources, targets, edges = unpack(x, edge_index, size)
        has_roots = self.root_weight and (targets is not None or isinstance(x, Tensor))
        if self._fuses(edges, sources, targets):
            return self._fused(edges, sources, targets, has_roots)
        roots = sources[: edges.num_dst] if targets is None else targets
        if self.project:
            sources = self.lin(sources).relu()
        if self._projects_first(edges):
            out = aggregate(edges, self.aggr, F.linear(sources, self.lin_l.weight))
            out = out if self.lin_l.bias is None else out + self.lin_l.bias.to(out.dtype)
        else:
            out = self.lin_l(aggregate(edges, self.aggr, sources))
        if has_roots:
            out = out + self.lin_r(roots)
        return F.normalize(out, dim=-1) if self.normalize else out

    def forward_fused(
        self, x: Tensor | TableRows, edges: Edges, relu: bool, dropout: float
    ) -> Tensor | None:
        """The layer with its activation in one pass, or None where that cannot be done."""
        table, rows = (x, None) if isinstance(x, Tensor) else x
        if is_hooked(self) or (self.normalize and relu) or not self._fuses(edges, table, None):
            return None
        return self._fused(edges, table, None, self.root_weight, rows, relu, dropout)

    def _weights_stand_for_layers(self) -> bool:
        """False if a linear layer is still lazy, or a user has hooked or replaced it."""
        layers = [self.lin_l, self.lin_r] if self.root_weight else [self.lin_l]
        return all(type(layer) is torch.nn.Linear and not is_hooked(layer) for layer in layers)

    def _projects_first(self, edges: Edges) -> bool:
        """Whether to narrow every source's features before moving them along the edges."""
        if self.aggr not in ("sum", "mean") or not self._weights_stand_for_layers():
            return False
        if torch.compiler.is_compiling():  # a choice by size would recompile for each size
            return False
        outputs, inputs = self.lin_l.weight.shape
        added_products = (edges.num_src - edges.num_dst / 2) * inputs * outputs
        return edges.num_edges * (inputs - outputs) * _PRODUCTS_PER_MOVE > added_products

    def _fuses(self, edges: Edges, sources: Tensor, targets: Tensor | None) -> bool:
        return (
            not self.project
            and self._weights_stand_for_layers()
            and can_fuse(self.aggr, sources, targets, self.lin_l.weight)
            and not self._projects_first(edges)
        )

    def _fused(
        self,
        edges: Edges,
        sources: Tensor,
        targets: Tensor | None,
        has_roots: bool,
        rows: Tensor | None = None,
        relu: bool = False,
        dropout: float = 0.0,
    ) -> Tensor:
        weight, bias = self.lin_l.weight, self.lin_l.bias
        if sources.shape[1] != weight.shape[1]:
            raise ValueError(f"expected {weight.shape[1]} features, not {sources.shape[1]}")
        both = torch.cat([weight, self.lin_r.weight], 1) if has_roots else weight
        roots = targets if has_roots else None
        out = sage_layer(edges, self.aggr, sources, roots, rows, both, bias, relu, dropout)
        return F.normalize(out, dim=-1) if self.normalize else out

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, aggr={self.aggr}"


def is_hooked(module: torch.nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or module._backward_hooks)
