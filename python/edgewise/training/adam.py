"""Adam through PyTorch's functions. Its classes import the compiler, which takes a second."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim._functional import sparse_adam
from torch.optim.adam import adam

_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "maximize": False}


class Adam:
    """A step on sparse gradients touches only their rows, and has no weight decay."""

    def __init__(
        self, dense: Iterable[Tensor], sparse: Iterable[Tensor], rate: float, decay: float
    ):
        self._rate, self._decay = rate, decay
        self._dense, self._sparse = (
            [
                (p, torch.zeros_like(p), torch.zeros_like(p), p.new_zeros((), dtype=kind))
                for p in own
            ]
            for own, kind in ((dense, torch.float32), (sparse, torch.int64))
        )

    def state(self) -> dict[str, Tensor]:
        """Its own tensors, so that writing to them restores it."""
        return {
            f"{place}/{name}": tensor
            for place, (_, *own) in enumerate(self._dense + self._sparse)
            for name, tensor in zip(("mean", "square", "steps"), own, strict=True)
        }

    @torch.no_grad()
    def step(self) -> None:
        if lists := _with_gradients(self._dense):
            weights, grads, means, squares, steps = lists
            options = {"lr": self._rate, "weight_decay": self._decay, **_DEFAULTS}
            adam(weights, grads, means, squares, [], steps, fused=True, amsgrad=False, **options)
        if lists := _with_gradients(self._sparse):
            weights, grads, means, squares, steps = lists
            counts = [int(count.add_(1)) for count in steps]
            sparse_adam(weights, grads, means, squares, counts, lr=self._rate, **_DEFAULTS)


def _with_gradients(entries: list[tuple[Tensor, Tensor, Tensor, Tensor]]) -> list[list[Tensor]]:
    rows = [(weights, weights.grad, *own) for weights, *own in entries if weights.grad is not None]
    return [list(column) for column in zip(*rows, strict=True)]
