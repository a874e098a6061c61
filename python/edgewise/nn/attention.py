"""Attention layers, with the arguments of PyG's. They use the fused kernels, unless they are given
edge features or asked for their attention weights."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise import ops
from edgewise.devices import sent
from edgewise.nn.base import Conv, glorot, linear, zeros_if
from edgewise.nn.inputs import Features, Size, leading, own_features, pair, unpack
from edgewise.ops import pooled
from edgewise.ops.edges import Edges, edges_of
from edgewise.ops.reference import with_one_loop_each


class _Attention(Conv):
    lin_edge: torch.nn.Linear | None

    def __init__(
        self,
        in_channels: Any,
        out_channels: int,
        heads: int,
        concat: bool,
        dropout: float,
        edge_dim: int | None,
    ):
        super().__init__()
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.concat, self.dropout, self.edge_dim = concat, dropout, edge_dim
        self.width = heads * out_channels if concat else out_channels

    @property
    def _dropout(self) -> float:
        return self.dropout if self.training else 0.0

    def _split(self, x: Tensor) -> Tensor:
        return x.view(x.shape[0], self.heads, self.out_channels)

    def _join(self, out: Tensor) -> Tensor:
        return out.flatten(1) if self.concat or self.heads == 1 else out.mean(1)

    def _edge_features(self, edge_attr: Tensor | None) -> Tensor | None:
        if edge_attr is None:
            return None
        if self.lin_edge is None:
            raise ValueError("the layer was given edge_attr, but made without edge_dim")
        return self._split(self.lin_edge(edge_attr[:, None] if edge_attr.dim() == 1 else edge_attr))

    def _weights(self, edges: Edges, scores: Tensor) -> tuple[Tensor, Tensor]:
        """The softmax of the scores, before and after dropout."""
        weights = ops.edge_softmax(edges, scores)
        return weights, F.dropout(weights, self._dropout)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, heads={self.heads}"


def _result(out: Tensor, edges: Edges, weights: Tensor | None, wanted: bool | None) -> Any:
    if not wanted or weights is None:
        return out
    return out, (torch.stack(edges.ends(out.device)), weights[..., 0])


class _GraphAttention(_Attention):
    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        residual: bool = False,
    ):
        super().__init__(in_channels, out_channels, heads, concat, dropout, edge_dim)
        self.negative_slope, self.add_self_loops = negative_slope, add_self_loops
        self.fill_value = fill_value
        self.lin_edge = None if edge_dim is None else self._projection(edge_dim)
        self.res = linear(pair(in_channels)[1], self.width, False, True) if residual else None
        self.bias = zeros_if(bias, self.width)

    def _projection(self, inputs: int, bias: bool = False) -> torch.nn.Linear:
        return linear(inputs, self.heads * self.out_channels, bias, use_glorot=True)

    def _attention_vector(self) -> torch.nn.Parameter:
        vector = torch.nn.Parameter(torch.empty(1, self.heads, self.out_channels))
        glorot(vector)
        return vector

    def reset_parameters(self) -> None:
        super().reset_parameters()
        for parameter in self.parameters(recurse=False):
            (torch.nn.init.zeros_ if parameter is self.bias else glorot)(parameter)

    def _looped(self, edges: Edges, edge_attr: Tensor | None) -> tuple[Edges, Tensor | None]:
        """The edges that are attended over, and their projected features."""
        if self.add_self_loops:
            src, dst = edges.ends(torch.device("cpu"))
            count, sizes = min(edges.num_src(), edges.num_dst()), (edges.num_src(), edges.num_dst())
            if edge_attr is not None:
                if len(edge_attr) != len(src):
                    raise ValueError(
                        f"expected a row for each of {len(src)} edges, not {len(edge_attr)}"
                    )
                kept, device, fill = (src != dst).nonzero()[:, 0], edge_attr.device, self.fill_value
                edge_attr = edge_attr.index_select(0, sent(kept, device))
                if isinstance(fill, str):
                    others = edges_of(torch.stack([src, dst])[:, kept], *sizes)
                    fill = ops.gspmm(
                        others, "copy_rhs", fill.replace("add", "sum"), None, edge_attr
                    )[:count]
                loops = sent(torch.as_tensor(fill), device).to(edge_attr)
                edge_attr = torch.cat([edge_attr, loops.expand(count, *edge_attr.shape[1:])])
            edges = edges_of(torch.stack(with_one_loop_each(src, dst, count)), *sizes)
        return edges, self._edge_features(edge_attr)

    def finish(self, out: Tensor, own: Tensor | None) -> Tensor:
        out = self._join(out)
        if self.res is not None and own is not None:
            out = out + self.res(own)
        return out if self.bias is None else out + self.bias.to(out.dtype)


class GATConv(_GraphAttention):
    """Graph attention (Veličković et al., 2018)."""

    def __init__(self, in_channels: int | tuple[int, int], *args: Any, **kwargs: Any):
        super().__init__(in_channels, *args, **kwargs)
        if isinstance(in_channels, int):
            self.lin = self._projection(in_channels)
        else:
            self.lin_src, self.lin_dst = map(self._projection, in_channels)
        self.att_src, self.att_dst = self._attention_vector(), self._attention_vector()
        self.att_edge = None if self.lin_edge is None else self._attention_vector()

    def scores(self, h: Tensor, *vectors: Any) -> tuple[Tensor, ...]:
        """Each head's dot product with each vector, as one matrix product."""
        blocks = torch.cat([torch.block_diag(*vector[0, :, None].unbind()) for vector in vectors])
        return tuple(pooled.linear(h.flatten(1), blocks)[..., None].split(self.heads, 1))

    def forward(
        self,
        x: Features,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Size = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        sources, targets, (edges, _) = unpack(x, edge_index, size)
        shared = isinstance(self.in_channels, int)
        h = self._split((self.lin if shared else self.lin_src)(sources))
        if shared and isinstance(x, Tensor):
            left, right = self.scores(h, self.att_src, self.att_dst)
            right = leading(right, edges.num_dst())
        else:
            (left,), targets = self.scores(h, self.att_src), own_features(x, edges)
            right = left.new_zeros(edges.num_dst(), self.heads, 1)
            if targets is not None:
                (right,) = self.scores(
                    (self.lin if shared else self.lin_dst)(targets), self.att_dst
                )
        edge_attr = None if self.lin_edge is None else edge_attr  # as PyG's layer ignores it
        weights = None
        if edge_attr is None and not return_attention_weights:
            out = ops.gat_attention(
                edges, h, left, right, self.negative_slope, self._dropout, self.add_self_loops
            )
        else:
            edges, features = self._looped(edges, edge_attr)
            raw = ops.gsddmm(edges, "add", left, right)
            raw = raw if features is None else raw + self.scores(features, self.att_edge)[0]
            _, weights = self._weights(edges, F.leaky_relu(raw, self.negative_slope))
            out = ops.gspmm(edges, "mul", "sum", h, weights)
        own = None if self.res is None else own_features(x, edges)
        return _result(self.finish(out, own), edges, weights, return_attention_weights)


class GATv2Conv(_GraphAttention):
    """Graph attention whose ranking depends on the attending node (Brody, Alon and Yahav, 2022)."""

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
    ):
        shared = negative_slope, dropout, add_self_loops, edge_dim, fill_value, bias, residual
        super().__init__(in_channels, out_channels, heads, concat, *shared)
        self.share_weights = share_weights
        self.lin_l = self._projection(pair(in_channels)[0], bias)
        self.lin_r = self.lin_l if share_weights else self._projection(pair(in_channels)[1], bias)
        self.att = self._attention_vector()

    def forward(
        self,
        x: Features,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        sources, _, (edges, _) = unpack(x, edge_index)
        if (own := own_features(x, edges)) is None:
            raise ValueError("GATv2Conv needs the destinations' features")
        left = self._split(self.lin_l(sources))
        reused = self.share_weights and isinstance(x, Tensor)
        right = leading(left, edges.num_dst()) if reused else self._split(self.lin_r(own))
        weights = None
        if edge_attr is None and not return_attention_weights:
            out = ops.gatv2_attention(
                edges,
                left,
                right,
                self.att,
                self.negative_slope,
                self._dropout,
                self.add_self_loops,
            )
        else:
            edges, features = self._looped(edges, edge_attr)
            raw = ops.gsddmm(edges, "add", left, right)
            raw = F.leaky_relu(raw if features is None else raw + features, self.negative_slope)
            _, weights = self._weights(edges, (raw * self.att).sum(-1, keepdim=True))
            out = ops.gspmm(edges, "mul", "sum", left, weights)
        return _result(self.finish(out, own), edges, weights, return_attention_weights)


class TransformerConv(_Attention):
    """Scaled dot-product attention over the edges (Shi et al., 2021)."""

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        beta: bool = False,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        bias: bool = True,
        root_weight: bool = True,
    ):
        super().__init__(in_channels, out_channels, heads, concat, dropout, edge_dim)
        self.beta, self.root_weight = beta and root_weight, root_weight
        (source_width, own_width), all_heads = pair(in_channels), heads * out_channels
        self.lin_key = linear(source_width, all_heads, bias)
        self.lin_query = linear(own_width, all_heads, bias)
        self.lin_value = linear(source_width, all_heads, bias)
        self.lin_edge = None if edge_dim is None else linear(edge_dim, all_heads, bias=False)
        self.lin_skip = linear(own_width, self.width, bias)
        self.lin_beta = linear(3 * self.width, 1, bias=False) if self.beta else None

    def forward(
        self,
        x: Features,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        sources, _, (edges, _) = unpack(x, edge_index)
        if (own := own_features(x, edges)) is None:
            raise ValueError("TransformerConv needs the destinations' features")
        if self.lin_edge is not None and edge_attr is None:
            raise ValueError("the layer was made with edge_dim, but given no edge_attr")
        query = self._split(self.lin_query(own))
        key, value = self._split(self.lin_key(sources)), self._split(self.lin_value(sources))
        features, weights = self._edge_features(edge_attr), None
        if features is None and not return_attention_weights:
            out = ops.dot_attention(edges, query, key, value, dropout=self._dropout)
        else:
            raw = ops.gsddmm(edges, "dot", key, query)
            raw = (
                raw
                if features is None
                else raw + ops.gsddmm(edges, "dot", features, query, "e", "v")
            )
            weights, dropped = self._weights(edges, raw * self.out_channels**-0.5)
            out = ops.gspmm(edges, "mul", "sum", value, dropped)
            if features is not None:
                out = out + ops.gspmm(edges, "copy_rhs", "sum", None, features * dropped)
        out = self._join(out)
        if self.root_weight:
            skip = self.lin_skip(own)
            if self.lin_beta is None:
                out = out + skip
            else:
                out = out.lerp(
                    skip, self.lin_beta(torch.cat([out, skip, out - skip], -1)).sigmoid()
                )
        return _result(out, edges, weights, return_attention_weights)
