"""The graph convolution of Kipf and Welling (2017)."""

from __future__ import annotations

import weakref
from typing import Any

import torch
from torch import Tensor

from edgewise.devices import sent
from edgewise.nn.base import Conv, check_width, is_hooked, is_plain, linear, narrows_first, zeros_if
from edgewise.nn.inputs import Block, TableRows, leading, unpack
from edgewise.ops.bridge import needs_gradient
from edgewise.ops.edges import Edges, looped, remembered
from edgewise.ops.named import gsddmm, gspmm
from edgewise.ops.sage import can_fuse, sage_layer
from edgewise.parts import Relation

# A factor for each edge and for each node's own features; None is 1 and 0.
_Factors = tuple[Tensor | None, Tensor | None]
_NEEDS_DEGREES = "GCNConv needs every node's degree: pass it the batch, untrimmed"


class GCNConv(Conv):
    """With the arguments of PyG's layer. An unweighted graph's normalisation is always cached.

    On a neighbour batch it normalises by the whole graph's degrees, and scales each sum by degree
    over number drawn, so that its mean over draws is the whole graph's result.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
    ):
        super().__init__()
        if add_self_loops and not normalize:
            raise ValueError("GCNConv adds self-loops only when it normalises")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.improved, self.cached, self.normalize = improved, cached, normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.lin = linear(in_channels, out_channels, bias=False, use_glorot=True)
        self.bias = zeros_if(bias, out_channels)

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        if not isinstance(x, Tensor):
            raise TypeError("GCNConv takes one tensor of features: it has no bipartite form")
        _, _, block = unpack(x, edge_index)
        edges, factors = self._normalised(block, edge_weight, x)
        if self._fuses(x, edges) and not needs_gradient(*factors):
            return self._fused(x, None, edges, factors, False, 0.0)
        h, (of_edges, own) = self.lin(x), factors
        out = gspmm(edges, "copy_lhs" if of_edges is None else "mul", "sum", h, of_edges)
        if own is not None:
            out = out.addcmul_(leading(h, edges.num_dst()), own[:, None])
        return (out if self.bias is None else out.add_(self.bias)).to(h.dtype)

    def forward_fused(
        self, x: Tensor | TableRows, block: Block, relu: bool, dropout: float
    ) -> Tensor | None:
        table, rows, scaling, _ = (x, None, None, None) if isinstance(x, Tensor) else x
        if scaling is not None or is_hooked(self) or not self._fuses(table, block.edges):
            return None
        return self._fused(table, rows, *self._normalised(block, None, table), relu, dropout)

    def _fuses(self, x: Tensor, edges: Edges) -> bool:
        weight = self.lin.weight
        return (
            is_plain(self.lin)
            and can_fuse("sum", x, weight)
            and not narrows_first(x, weight, edges)
        )

    def _fused(
        self,
        x: Tensor,
        rows: Tensor | None,
        edges: Edges,
        factors: _Factors,
        relu: bool,
        dropout: float,
    ) -> Tensor:
        check_width(x, self.lin.weight)
        return sage_layer(
            edges, "sum", x, None, rows, self.lin.weight, self.bias, relu, dropout, *factors
        )

    def _normalised(
        self, block: Block, weights: Tensor | None, like: Tensor
    ) -> tuple[Edges, _Factors]:
        """The edges to sum along. On a whole graph the loops can be among them, and the factors
        in the order that the kernel reads them."""
        is_usual = self.add_self_loops and weights is None and block.sampled is None
        if is_usual and (edges := looped(block.edges)) is not None:

            def make() -> Tensor:
                roots = edges.in_degrees().double().rsqrt_()
                if edges.num_src() != edges.num_dst():
                    raise ValueError(_NEEDS_DEGREES)
                return sent(gsddmm(edges, "mul", roots, roots).to(like.dtype), like.device)

            return edges, (remembered(edges, ("gcn", like.dtype, like.device), make), None)
        return block.edges, self._factors(block, weights, like)

    def _factors(self, block: Block, weights: Tensor | None, like: Tensor) -> _Factors:
        if weights is not None and weights.shape != (block.edges.num_edges(),):
            raise ValueError(
                f"expected {block.edges.num_edges()} edge weights, not shape {tuple(weights.shape)}"
            )

        def make() -> _Factors:
            of_edges, own = self._exact_factors(block, weights, like.device)
            return (of_edges if of_edges is None else of_edges.to(like)), (
                own if own is None else own.to(like)
            )

        if weights is not None or block.sampled is not None:
            return make()
        return remembered(
            block.edges, ("gcn", self.normalize, self.add_self_loops, like.dtype, like.device), make
        )

    def _exact_factors(
        self, block: Block, weights: Tensor | None, device: torch.device
    ) -> _Factors:
        edges = block.edges
        scales = None if block.sampled is None else sent(block.degrees_over_drawn(), device)
        factors, own = None if weights is None else weights.double(), None
        if self.normalize:
            if block.sampled is None:
                nodes = torch.arange(edges.num_src())
                degrees, loops = self._degrees(edges, weights)
            else:
                nodes = block.sampled.drawn_from.src[: edges.num_src()]
                degrees, loops = self._whole_degrees(block.sampled, nodes, weights)
            degrees = sent(degrees, device)
            roots = torch.where(degrees == 0, 0, torch.where(degrees == 0, 1, degrees).rsqrt())
            if roots.shape[0] != edges.num_src():
                raise ValueError(_NEEDS_DEGREES)
            targets = roots[: edges.num_dst()]
            normalised = gsddmm(
                edges, "mul", roots, targets if scales is None else targets * scales
            )
            if self.add_self_loops:
                normalised = normalised * ~_is_loop(edges, sent(nodes, device))
                own = sent(loops[: edges.num_dst()], device) * targets.square()
            return normalised if factors is None else normalised * factors, own
        if scales is not None:
            spread = gsddmm(edges, "copy_rhs", None, scales)
            factors = spread if factors is None else spread * factors
        return factors, own

    def _with_unit_loops(self, counts: Tensor) -> tuple[Tensor, Tensor]:
        """Without weights, PyG ignores `improved`."""
        return counts.double() + int(self.add_self_loops), torch.ones_like(
            counts, dtype=torch.double
        )

    def _degrees(self, edges: Edges, weights: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each node's degree, and the weight of the loop that it includes."""
        if weights is None:
            return self._with_unit_loops(edges.degrees_of(None, with_loops=not self.add_self_loops))
        weights = weights.double()
        loops = weights.new_zeros(edges.num_dst())
        if self.add_self_loops:  # a node's last loop keeps its weight, and its others go
            is_loop = _is_loop(edges, torch.arange(edges.num_src(), device=weights.device))
            numbers = (
                torch.arange(1, edges.num_edges() + 1, device=weights.device).double() * is_loop
            )
            last = gspmm(edges, "copy_rhs", "max", None, numbers).long()
            loops = torch.nn.functional.pad(weights, (1, 0), value=1.0 + self.improved)[last]
            weights = weights * ~is_loop
        return gspmm(edges, "copy_rhs", "sum", None, weights) + loops, loops

    def _whole_degrees(
        self, sampled: Relation, nodes: Tensor, weights: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        origin, with_loops = sampled.drawn_from, not self.add_self_loops
        if weights is None:
            return self._with_unit_loops(origin.degrees(nodes, with_loops))
        whole = origin.relation
        column = whole.data[_name_of(sampled, weights)]
        known = _weighted_degrees.setdefault(whole, {})
        key = id(column), column._version, self.add_self_loops, self.improved
        if key not in known or column.requires_grad:
            known[key] = self._degrees(whole.adjacency.edges, column)
        degrees, loops = known.pop(key) if column.requires_grad else known[key]
        hidden = (
            0
            if origin.hidden is None
            else origin.hidden.totals(nodes, with_loops, column).to(degrees)
        )
        return degrees[nodes] - hidden, loops[nodes]

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"


# A loader's view of the whole relation lasts one epoch, and so do these.
_weighted_degrees: weakref.WeakKeyDictionary[Relation, dict[Any, tuple[Tensor, Tensor]]] = (
    weakref.WeakKeyDictionary()
)


def _is_loop(edges: Edges, nodes: Tensor) -> Tensor:
    """By each node's index in the whole graph, as a batch may hold a seed twice."""
    numbers = nodes.double()
    return gsddmm(edges, "sub", numbers, numbers[: edges.num_dst()]) == 0


def _name_of(sampled: Relation, weights: Tensor) -> str:
    """The column of the whole graph that these weights were gathered from."""
    for name, column in sampled.data.raw.items():
        if name in sampled.drawn_from.relation.data.raw and column.shape == (sampled.num_edges,):
            values = column.read()
            if isinstance(values, Tensor) and values.data_ptr() == weights.data_ptr():
                return name
    raise ValueError(
        "on a neighbour batch, edge_weight must be one of the batch's edge columns, so that the "
        "whole graph's weighted degrees can be found"
    )
