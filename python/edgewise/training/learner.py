"""All that changes while a network is trained, which is what a checkpoint holds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.training.adam import Adam
from edgewise.training.checkpoints import State
from edgewise.training.goals import Measures
from edgewise.training.measures import name_of, shown
from edgewise.training.models import Network
from edgewise.training.settings import Settings
from edgewise.training.task import Task

# Weight decay is this over the number of examples: a fixed prior, which more of them outweigh.
_PRIOR_STRENGTH = 1.0
_VANISHING = 1e-15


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


class Learner:
    def __init__(self, network: Network, task: Task, settings: Settings):
        self._network, self._task, self._team = network, task, task.team
        self._device = torch.device(settings.device)
        decay = settings.weight_decay
        self._optimizer = Adam(
            network.to(self._device).model.parameters(),
            network.vectors.parameters(),
            settings.learning_rate,
            _PRIOR_STRENGTH / task.num_examples if decay is None else decay,
        )
        self.epochs: list[Epoch] = []  # that are complete
        self.best_epoch = 0
        self.best_weights: dict[str, Tensor] = {}
        self.steps = 0  # of the epoch under way
        self.sums: Counter[str] = Counter()  # this rank's, over those steps
        if self._team.rank:  # or all would drop the same units
            seeds = np.random.SeedSequence([settings.seed, self._team.rank])
            torch.manual_seed(int(seeds.generate_state(1)[0]))

    def step(self) -> None:
        self._optimizer.step()
        _zero_vanishing_weights(self._network.model)
        self.steps += 1

    def end_epoch(self, train: Measures, val: Measures) -> None:
        self.epochs.append(Epoch(len(self.epochs) + 1, train, val))
        self.steps, self.sums, merit = 0, Counter(), self._task.merit
        if not self.best_epoch or merit(val) > merit(self.epochs[self.best_epoch - 1].val):
            self.best_epoch = len(self.epochs)
            self.best_weights = {name: v.clone() for name, v in self._network.state_dict().items()}

    def state(self) -> State:
        """Of all ranks, which all call it."""
        sums, generators = zip(*self._team.gather((self.sums, self._generators())), strict=True)
        groups = {"weights": self._network.state_dict(), "best": self.best_weights}
        groups |= {f"generators{rank}": own for rank, own in enumerate(generators)}
        groups["optimizer"] = self._optimizer.state()
        values = {"epochs": self.epochs, "best_epoch": self.best_epoch, "steps": self.steps}
        tensors = {f"{group}/{name}": v for group, own in groups.items() for name, v in own.items()}
        return State(values | {"sums": sums}, tensors)

    def restore(self, state: State) -> None:
        values, tensors = state
        self.epochs = [Epoch(*epoch) for epoch in values["epochs"]]
        self.best_epoch, self.steps = values["best_epoch"], values["steps"]
        self.sums = Counter(values["sums"][self._team.rank])
        self.best_weights = _group(tensors, "best")
        self._network.load_state_dict(_group(tensors, "weights"))
        for name, tensor in self._optimizer.state().items():
            tensor.copy_(tensors[f"optimizer/{name}"])
        generators = _group(tensors, f"generators{self._team.rank}")
        torch.set_rng_state(generators["cpu"])
        if self._device.type != "cpu":
            torch.get_device_module(self._device).set_rng_state(generators["device"], self._device)

    def _generators(self) -> dict[str, Tensor]:
        states = {"cpu": torch.get_rng_state()}
        if self._device.type != "cpu":
            states["device"] = torch.get_device_module(self._device).get_rng_state(self._device)
        return states


def _group(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    prefix = f"{name}/"
    return {key.removeprefix(prefix): v for key, v in values.items() if key.startswith(prefix)}


@torch.no_grad()
def _zero_vanishing_weights(model: torch.nn.Module) -> None:
    """Decay would take unused weights down to subnormal floats, which many CPUs multiply slowly."""
    for weights in model.parameters():
        weights.copy_(F.hardshrink(weights, _VANISHING))
