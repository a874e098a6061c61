"""What the layers share."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from edgewise.nn.inputs import Block, TableRows
from edgewise.ops import pooled
from edgewise.ops.bridge import needs_gradient
from edgewise.ops.edges import Edges

# Roughly, the multiply-adds of a dense product in the time that an edge moves one element.
_PRODUCTS_PER_MOVE = 24


class Conv(torch.nn.Module):
    """A layer whose `edge_index` may also be a Graph or one of its relations."""

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def forward_fused(
        self, x: Tensor | TableRows, block: Block, relu: bool, dropout: float
    ) -> Tensor | None:
        """The layer with its activation in one pass, or None where that cannot be done."""
        return None


class _Linear(torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return pooled.linear(input, self.weight, self.bias)


class _Glorot(_Linear):
    def reset_parameters(self) -> None:
        super().reset_parameters()
        glorot(self.weight)


class _LazyGlorot(torch.nn.LazyLinear):
    cls_to_become = _Glorot

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if not self.has_uninitialized_params() and self.in_features:
            glorot(self.weight)


def linear(
    inputs: int, outputs: int, bias: bool = True, use_glorot: bool = False
) -> torch.nn.Linear:
    """As in PyG, -1 takes the width from the first input."""
    if inputs < 0:
        return (_LazyGlorot if use_glorot else torch.nn.LazyLinear)(outputs, bias)
    return (_Glorot if use_glorot else _Linear)(inputs, outputs, bias)


def glorot(weights: Tensor) -> None:
    bound = math.sqrt(6 / max(weights.shape[-2] + weights.shape[-1], 1))
    torch.nn.init.uniform_(weights, -bound, bound)


def zeros_if(wanted: bool, width: int) -> torch.nn.Parameter | None:
    return torch.nn.Parameter(torch.zeros(width)) if wanted else None


def reset(module: torch.nn.Module) -> None:
    if own_way := getattr(module, "reset_parameters", None):
        own_way()
    else:
        for child in module.children():
            reset(child)


def is_hooked(module: object) -> bool:
    return isinstance(module, torch.nn.Module) and bool(
        module._forward_hooks or module._forward_pre_hooks or module._backward_hooks
    )


def is_plain(layer: torch.nn.Module) -> bool:
    """Whether its weights stand for it: not if it is still lazy, or is hooked or replaced."""
    return type(layer) in (torch.nn.Linear, _Linear, _Glorot) and not is_hooked(layer)


def narrows_first(x: Tensor, weight: Tensor, edges: Edges) -> bool:
    """Whether to multiply every source's features before moving them along the edges."""
    if torch.compiler.is_compiling():  # a choice by size would recompile for each size
        return False
    outputs, inputs = weight.shape
    added_products = (edges.num_src() - edges.num_dst() / 2) * inputs * outputs
    # The weight's gradient then moves back too, where otherwise only the features' would.
    trips = 2 if needs_gradient(weight) and not x.requires_grad else 1
    return edges.num_edges() * (inputs - trips * outputs) * _PRODUCTS_PER_MOVE > added_products


def check_width(x: Tensor, weight: Tensor) -> None:
    if x.shape[-1] != weight.shape[1]:
        raise ValueError(f"expected {weight.shape[1]} features, not {x.shape[-1]}")
