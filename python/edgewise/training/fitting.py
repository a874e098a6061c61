"""The training loop."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import torch

from edgewise.progress import Display
from edgewise.training.checkpoints import Checkpoints
from edgewise.training.learner import Epoch, Learner
from edgewise.training.models import Network
from edgewise.training.replicas import Replicas
from edgewise.training.settings import Settings
from edgewise.training.task import Task

# An epoch may be one step or thousands, so the schedule is counted in both.
_PATIENCE_STEPS, _LEAST_PATIENCE = 50, 5
_STEP_BUDGET, _LEAST_EPOCH_LIMIT, _MOST_EPOCHS = 10_000, 10, 300


class History(NamedTuple):
    epochs: list[Epoch]
    best: Epoch


def fit(
    network: Network,
    task: Task,
    settings: Settings,
    scratch: Path,
    display: Display,
    checkpoints: Checkpoints | None = None,
) -> History:
    """Trains the network, and leaves it on the CPU with the weights of its best epoch."""
    learner = Learner(network, task, settings)
    if checkpoints:
        _resume(learner, checkpoints, display)
    replicas = Replicas(network, task.output_types, task.team)
    patience = max(_LEAST_PATIENCE, math.ceil(_PATIENCE_STEPS / task.num_steps))
    limit = min(_MOST_EPOCHS, max(_LEAST_EPOCH_LIMIT, _STEP_BUDGET // task.num_steps))

    def save_if_due() -> None:
        if checkpoints and checkpoints.is_due(within_epoch=learner.steps > 0):
            checkpoints.save(learner.state())

    for done in range(len(learner.epochs), settings.epochs or limit):
        if settings.epochs is None and done - learner.best_epoch >= patience:
            break
        network.train()
        losses = task.lessons(replicas, done, learner.steps, learner.sums)
        for loss in display.track(losses, task.num_steps - learner.steps, f"Epoch {done + 1}"):
            _check_finite(loss.item())
            network.zero_grad()
            replicas.backward(loss)
            learner.step()
            if learner.steps < task.num_steps:
                save_if_due()
        with torch.no_grad():
            validation = task.validate(network.eval(), scratch, display)
        _check_finite(validation.get("loss", 0))
        learner.end_epoch(task.measures(task.team.total(learner.sums)), validation)
        save_if_due()
        if done == 0 or (done + 1) % (patience // _LEAST_PATIENCE) == 0:
            display.say(str(learner.epochs[-1]))
    network.load_state_dict(learner.best_weights)
    network.cpu()
    return History(learner.epochs, learner.epochs[learner.best_epoch - 1])


def _resume(learner: Learner, checkpoints: Checkpoints, display: Display) -> None:
    for note in checkpoints.notes_on_others():
        display.say(note)
    if state := checkpoints.load():
        learner.restore(state)
        done = len(learner.epochs)
        place = f"step {learner.steps} of epoch {done + 1}" if learner.steps else f"epoch {done}"
        display.say(f"Resuming after {place}, from {checkpoints.path.name}")


def _check_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise ValueError(
            f"the loss became {loss}: lower --learning-rate, or look for huge features"
        )
