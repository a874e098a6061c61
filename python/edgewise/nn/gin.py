"""The layer of the graph isomorphism network (Xu, Hu, Leskovec and Jegelka, 2019)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.nn.base import Conv, check_width, is_hooked, is_plain, linear
from edgewise.nn.inputs import Block, Features, Size, TableRows, own_features, unpack
from edgewise.ops.bridge import is_eager, needs_gradient
from edgewise.ops.dense import dense
from edgewise.ops.named import gspmm
from edgewise.ops.reference import per_row
from edgewise.ops.sage import can_fuse, sage_layer

_RELU = torch.nn.ReLU()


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
        if isinstance(x, Tensor) and (out := self._fused(x, block, [])) is not None:
            return out
        return self.nn(self._sums(x, sources, block))

    def forward_fused(
        self, x: Tensor | TableRows, block: Block, relu: bool, dropout: float
    ) -> Tensor | None:
        if is_hooked(self) or not isinstance(x, Tensor):
            return None
        out = self._fused(x, block, [_RELU] * relu)
        return F.dropout(out, dropout) if dropout and out is not None else out

    def _sums(self, x: Features, sources: Tensor, block: Block) -> Tensor:
        out = gspmm(block.edges, "copy_lhs", "sum", sources, None)
        if block.sampled is not None:
            out = out.mul_(per_row(block.degrees_over_drawn().to(out), out))
        if (own := own_features(x, block.edges)) is not None:
            out = out.addcmul_(own, 1 + self.eps)
        return out

    def _fused(self, x: Tensor, block: Block, after: list[Any]) -> Tensor | None:
        """Runs the linear layers in the library's kernel, each with the ReLU that follows
        it, and the first with the sums too."""
        steps = _steps_of(self.nn)
        if not (steps and is_eager(x) and _fits(steps[0], x)):
            return None
        steps, h, summed = [*steps, *after], x, False
        if block.sampled is not None or needs_gradient(self.eps):
            h, summed = self._sums(x, x, block), True
        while steps:
            step = steps.pop(0)
            if summed and not _fits(step, h):
                h = step(h)
                continue
            check_width(h, step.weight)
            relu = bool(steps) and type(steps[0]) is torch.nn.ReLU and not is_hooked(steps[0])
            del steps[:relu]
            if summed:
                h = dense(h, step.weight, step.bias, relu)
                continue
            own = (1 + self.eps.detach().float()).expand(block.edges.num_dst)
            operands = h, None, None, step.weight, step.bias
            h, summed = sage_layer(block.edges, "sum", *operands, relu, 0.0, own_weights=own), True
        return h


class Perceptron(torch.nn.Module):
    """Two linear layers, under the parameter names of PyG's MLP."""

    def __init__(self, inputs: int, outputs: int, act: Any, act_first: bool, norm: torch.nn.Module):
        super().__init__()
        self.act, self.act_first = act, act_first
        self.lins = torch.nn.ModuleList([linear(inputs, outputs), linear(outputs, outputs)])
        self.norms = torch.nn.ModuleList([norm])

    def steps(self) -> list[Any]:
        (first, second), (norm,) = self.lins, self.norms
        return [first, *((self.act, norm) if self.act_first else (norm, self.act)), second]

    def forward(self, x: Tensor) -> Tensor:
        for step in self.steps():
            x = step(x)
        return x


def _steps_of(nn: Any) -> list[Any]:
    """What the module calls in turn, if that is known to be all that it does; otherwise itself."""
    if is_hooked(nn) or type(nn) not in (Perceptron, torch.nn.Sequential):
        return [nn]
    steps = nn.steps() if type(nn) is Perceptron else nn
    return [step for step in steps if type(step) is not torch.nn.Identity or is_hooked(step)]


def _fits(step: Any, x: Tensor) -> bool:
    return is_plain(step) and can_fuse("sum", x, step.weight)
