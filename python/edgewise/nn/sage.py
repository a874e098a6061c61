"""GraphSAGE's layer (Hamilton, Ying and Leskovec, 2017)."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.nn.base import Conv, check_width, is_hooked, is_plain, linear, narrows_first
from edgewise.nn.inputs import Block, Features, Size, TableRows, own_features, pair, unpack
from edgewise.ops import cuda, pooled
from edgewise.ops.edges import Edges
from edgewise.ops.messages import REDUCTIONS
from edgewise.ops.named import gspmm
from edgewise.ops.rooted import beside_roots
from edgewise.ops.sage import can_fuse, sage_layer


class SAGEConv(Conv):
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

    def forward(self, x: Features, edge_index: Any, size: Size = None) -> Tensor:
        sources, targets, (edges, _) = unpack(x, edge_index, size)
        has_roots = self.root_weight and (targets is not None or isinstance(x, Tensor))
        if targets is None and has_roots and self._fuses_on_gpu(edges, sources):
            return self._fused_on_gpu(edges, sources)
        if self._fuses(edges, sources, targets):
            return self._fused(edges, sources, targets, has_roots)
        if self.project:
            sources = self.lin(sources).relu()
        roots = self.lin_r(own_features(x, edges)) if has_roots else None
        if self._projects_first(sources, edges):
            narrow = pooled.linear(sources, self.lin_l.weight)
            out = gspmm(edges, "copy_lhs", self.aggr, narrow, None)
            for term in self.lin_l.bias, roots:
                out = out if term is None else out.add_(term)
        else:
            out = self.lin_l(gspmm(edges, "copy_lhs", self.aggr, sources, None))
            out = out if roots is None else out + roots
        return F.normalize(out, dim=-1) if self.normalize else out

    def forward_fused(
        self, x: Tensor | TableRows, block: Block, relu: bool, dropout: float
    ) -> Tensor | None:
        edges = block.edges
        table, rows, scaling, _ = (x, None, None, None) if isinstance(x, Tensor) else x
        if is_hooked(self) or (scaling is not None and self.aggr != "mean"):
            return None
        if self._fuses_on_gpu(edges, table, rows):
            out = self._fused_on_gpu(edges, table, rows)
            out = (out.relu() if self.normalize else out.relu_()) if relu else out
            return F.dropout(out, dropout) if dropout else out
        if (self.normalize and relu) or not self._fuses(edges, table, None):
            return None
        return self._fused(edges, table, None, self.root_weight, rows, relu, dropout, scaling)

    def _fuses_on_gpu(self, edges: Edges, table: Tensor, rows: Tensor | None = None) -> bool:
        if not (cuda.serves(table.device) and table.dim() == 2 and table.is_floating_point()):
            return False
        if self.project or not (self.root_weight and is_plain(self.lin_l) and is_plain(self.lin_r)):
            return False
        return rows is not None or (self._is_linear() and not self._projects_first(table, edges))

    def _fused_on_gpu(self, edges: Edges, table: Tensor, rows: Tensor | None = None) -> Tensor:
        weights = self.lin_l.weight, self.lin_r.weight
        for weight in weights:
            check_width(table, weight)
        inputs = beside_roots(edges, table, rows, self.aggr)
        out = F.linear(inputs, torch.cat(weights, 1), self.lin_l.bias)
        return F.normalize(out, dim=-1) if self.normalize else out

    def _is_linear(self) -> bool:
        """Whether the layer is its weights times a sum or mean, in whichever order."""
        plain_root = not self.root_weight or is_plain(self.lin_r)
        return self.aggr in ("sum", "mean") and is_plain(self.lin_l) and plain_root

    def _projects_first(self, sources: Tensor, edges: Edges) -> bool:
        return self._is_linear() and narrows_first(sources, self.lin_l.weight, edges)

    def _fuses(self, edges: Edges, sources: Tensor, targets: Tensor | None) -> bool:
        return (
            not self.project
            and self._is_linear()
            and can_fuse(self.aggr, sources, targets, self.lin_l.weight)
            and not self._projects_first(sources, edges)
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
        scaling: Tensor | None = None,
    ) -> Tensor:
        weight, bias = self.lin_l.weight, self.lin_l.bias
        check_width(sources, weight)
        both = torch.cat([weight, self.lin_r.weight], 1) if has_roots else weight
        roots = targets if has_roots else None
        out = sage_layer(
            edges, self.aggr, sources, roots, rows, both, bias, relu, dropout, scaling=scaling
        )
        return F.normalize(out, dim=-1) if self.normalize else out

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, aggr={self.aggr}"
