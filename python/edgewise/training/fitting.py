"""The training loop."""

from __future__ import annotations

import copy
import math
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F

from edgewise.progress import Display
from edgewise.training.goals import Measures
from edgewise.training.measures import name_of, shown
from edgewise.training.models import Network
from edgewise.training.settings import Settings
from edgewise.training.task import Task

# Weight decay is this over the number of examples: a fixed prior, which more of them outweigh.
_PRIOR_STRENGTH = 1.0
_VANISHING = 1e-15
# An epoch may be one step or thousands, so the schedule is counted in both.
_PATIENCE_STEPS, _LEAST_PATIENCE = 50, 5
_STEP_BUDGET, _LEAST_EPOCH_LIMIT, _MOST_EPOCHS = 10_000, 10, 300


class Epoch(NamedTuple):
    epoch: int
    train: Measures
    val: Measures

    def as_record(self) -> dict[str, float]:
        parts = {"train": self.train, "val": self.val}
        flat = {f"{part}_{name}": v for part, own in parts.items() for name, v in own.items()}
        return {"epoch": self.epoch, **flat}

    def __str__(self) -> str:
        one, other, *_ = (f"{name_of(name)} {shown(name, v)}" for name, v in self.val.items())
        return (
            f"Epoch {self.epoch:>3}: training loss {self.train['loss']:.4f}, "
            f"validation {one} and {other}"
        )


class History(NamedTuple):
    epochs: list[Epoch]
    best: Epoch


def find_device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise ValueError(f"cannot use the device {name!r}: {reason}") from None
    return torch.device(name)


def fit(
    network: Network, task: Task, settings: Settings, scratch: Path, display: Display
) -> History:
    """Trains the network, and leaves it on the CPU with the weights of its best epoch."""
    optimizers = _optimizers(network.to(settings.device), task, settings)
    patience = max(_LEAST_PATIENCE, math.ceil(_PATIENCE_STEPS / task.num_steps))
    limit = min(_MOST_EPOCHS, max(_LEAST_EPOCH_LIMIT, _STEP_BUDGET // task.num_steps))
    epochs: list[Epoch] = []
    for number in range(1, (settings.epochs or limit) + 1):
        trained: Measures = {}
        losses = task.lessons(network.train(), trained)
        for loss in display.track(losses, task.num_steps, f"Epoch {number}"):
            _check_finite(loss.item())
            network.zero_grad()
            loss.backward()
            for optimizer in optimizers:
                optimizer.step()
            _zero_vanishing_weights(network.model)
        with torch.no_grad():
            epochs.append(Epoch(number, trained, task.validate(network.eval(), scratch, display)))
        _check_finite(epochs[-1].val.get("loss", 0))
        if number == 1:
            best = epochs[0]
        if number == 1 or task.merit(epochs[-1].val) > task.merit(best.val):
            best, best_weights = epochs[-1], copy.deepcopy(network.state_dict())
        if number == 1 or number % (patience // _LEAST_PATIENCE) == 0:
            display.say(str(epochs[-1]))
        if settings.epochs is None and number - best.epoch >= patience:
            break
    network.load_state_dict(best_weights)
    network.cpu()
    return History(epochs, best)


def _optimizers(network: Network, task: Task, settings: Settings) -> list[torch.optim.Optimizer]:
    rate, decay = settings.learning_rate, settings.weight_decay
    decay = _PRIOR_STRENGTH / task.num_examples if decay is None else decay
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.Adam(network.model.parameters(), rate, weight_decay=decay, fused=True)
    ]
    if vectors := list(network.vectors.parameters()):  # a step touches only its batch's rows
        optimizers.append(torch.optim.SparseAdam(vectors, rate))
    return optimizers


def _check_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise ValueError(
            f"the loss became {loss}: lower --learning-rate, or look for huge features"
        )


@torch.no_grad()
def _zero_vanishing_weights(model: torch.nn.Module) -> None:
    """Decay would take unused weights down to subnormal floats, which many CPUs multiply slowly."""
    for weights in model.parameters():
        weights.copy_(F.hardshrink(weights, _VANISHING))
