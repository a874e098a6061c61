"""The layer of the graph isomorphism network (Xu, Hu, Leskovec and Jegelka, 2019)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edgewise.devices import sent
from edgewise.nn.base import Conv, check_width, is_hooked, is_plain, linear
from edgewise.nn.inputs import Block, Features, Size, own_features, unpack
from edgewise.ops.bridge import is_eager, needs_gradient
from edgewise.ops.named import gspmm
from edgewise.ops.reference import per_row
from edgewise.ops.sage import can_fuse
from edgewise.ops.stack import Stage, linear_stack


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
        if isinstance(x, Tensor) and is_eager(x):
            return run_steps(self.steps(), x, block)
        return self.nn(self._sums(x, sources, block))

    def steps(self) -> list[Any]:
        """What it does in turn, as far as that is known. The layer itself stands for its sums."""
        nn: Any = self.nn
        if is_hooked(nn) or type(nn) not in (Perceptron, torch.nn.Sequential):
            return [self, nn]
        return [self, *(nn.steps() if type(nn) is Perceptron else nn)]

    def _sums(self, x: Features, sources: Tensor, block: Block) -> Tensor:
        out = gspmm(block.edges, "copy_lhs", "sum", sources, None)
        if block.sampled is not None:
            out = out.mul_(per_row(sent(block.degrees_over_drawn().to(out.dtype), out.device), out))
        if (own := own_features(x, block.edges)) is not None:
            out = out.addcmul_(own, 1 + self.eps)
        return out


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


def run_steps(steps: list[Any], h: Tensor, block: Block) -> Tensor:
    """Gives each run of sums, plain linear layers and ReLUs to the library's kernels as a whole."""
    steps = [step for step in steps if not _does_nothing(step)]
    at = 0
    while at < len(steps):
        stages, parameters, end = _fusable_run(steps, at, h, block)
        if stages:
            h, at = linear_stack(block.edges, h, stages, parameters), end
        else:
            step, at = steps[at], at + 1
            h = step._sums(h, h, block) if isinstance(step, GINConv) else step(h)
    return h


def _fusable_run(
    steps: list[Any], at: int, h: Any, block: Block
) -> tuple[list[Stage], list[Any], int]:
    """The stages that start at that step, their parameters, and the step after them."""
    stages: list[Stage] = []
    parameters: list[Any] = []
    padded: list[Any] = [*steps, None, None]
    edges = block.edges
    is_whole = block.sampled is None and edges.num_src() == edges.num_dst()
    while isinstance(h, Tensor):
        sums = isinstance(padded[at], GINConv)
        layer, after = padded[at + sums : at + sums + 2]
        if not is_plain(layer):
            break
        weight, eps = layer.weight, padded[at].eps if sums else None
        fits = is_eager(h, weight) and can_fuse("sum", h, weight)
        if not fits or (sums and (not is_whole or needs_gradient(eps))):
            break
        check_width(parameters[-2].T if parameters else h, weight)
        relu = type(after) is torch.nn.ReLU and not is_hooked(after)
        stages.append(Stage(None if eps is None else 1 + eps.item(), relu))
        parameters += weight, layer.bias
        at += sums + 1 + relu
    return stages, parameters, at


def _does_nothing(step: Any) -> bool:
    is_idle = type(step) is torch.nn.Dropout and not (step.training and step.p)
    return (is_idle or type(step) is torch.nn.Identity) and not is_hooked(step)
