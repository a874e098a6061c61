"""Adam through PyTorch's function. Its classes import the compiler, which takes a second."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

_EPSILON = 1e-8
_SETTINGS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "amsgrad": False, "maximize": False}


class _Moments(NamedTuple):
    mean: Tensor
    square: Tensor
    steps: Tensor

    @staticmethod
    def of(weights: Tensor) -> _Moments:
        steps = weights.new_zeros((), dtype=torch.float32)
        return _Moments(torch.zeros_like(weights), torch.zeros_like(weights), steps)


class Adam:
    """A step on sparse gradients touches only their rows, and has no weight decay."""

    def __init__(
        self, dense: Iterable[Tensor], sparse: Iterable[Tensor], rate: float, decay: float
    ):
        self._rate, self._decay = rate, decay
        self._dense = [(weights, _Moments.of(weights)) for weights in dense]
        self._sparse = [(weights, _Moments.of(weights)) for weights in sparse]

    def state(self) -> dict[str, Tensor]:
        """Its own tensors, so that writing to them restores it."""
        return {
            f"{place}/{name}": tensor
            for place, (_, moments) in enumerate(self._dense + self._sparse)
            for name, tensor in moments._asdict().items()
        }

    @torch.no_grad()
    def step(self) -> None:
        if entries := [(w, w.grad, *moments) for w, moments in self._dense if w.grad is not None]:
            self._update(entries, self._decay, _EPSILON)
        for weights, moments in self._sparse:
            if weights.grad is not None:
                self._update_rows(weights, weights.grad.coalesce(), moments)

    def _update_rows(self, weights: Tensor, grad: Tensor, moments: _Moments) -> None:
        rows, tables = grad.indices()[0], (weights, moments.mean, moments.square)
        own, mean, square = taken = [table.index_select(0, rows) for table in tables]
        # As in SparseAdam, which adds epsilon before it corrects the bias.
        epsilon = _EPSILON / math.sqrt(1 - _SETTINGS["beta2"] ** (int(moments.steps) + 1))
        self._update([(own, grad.values().contiguous(), mean, square, moments.steps)], 0, epsilon)
        for table, changed in zip(tables, taken, strict=True):
            table.index_copy_(0, rows, changed)

    def _update(self, entries: Iterable[Sequence[Tensor]], decay: float, epsilon: float) -> None:
        """Each entry has weights, their gradient and their moments."""
        weights, grads, means, squares, steps = map(list, zip(*entries, strict=True))
        options = {"lr": self._rate, "weight_decay": decay, "eps": epsilon, **_SETTINGS}
        adam(weights, grads, means, squares, [], steps, fused=True, **options)
