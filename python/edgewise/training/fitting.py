"""The training loop."""

from __future__ import annotations

import copy
import math
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from edgewise.graph import Graph
from edgewise.loaders.neighbors import NeighborLoader
from edgewise.training.progress import Display
from edgewise.training.settings import Settings
from edgewise.training.task import NO_CLASS, Task

# Weight decay is this over the number of training nodes: a fixed prior, which more labels outweigh.
_PRIOR_STRENGTH = 1.0
_VANISHING = 1e-15
# An epoch may be one step or thousands, so the schedule is counted in both.
_PATIENCE_STEPS, _LEAST_PATIENCE = 50, 5
_STEP_BUDGET, _LEAST_EPOCH_LIMIT, _MOST_EPOCHS = 10_000, 10, 300
# Bounds on the cost of validating after every epoch.
_MOST_VALIDATION_NODES = 20_000
_MOST_EDGES_UNSAMPLED = 1_000_000
# A fixed bound, so that a run does not depend on the machine's memory.
_MOST_WHOLE_GRAPH_BYTES = 2 << 30
_COPIES_OF_ACTIVATIONS, _FLOATS_PER_EDGE = 4, 16


class Epoch(NamedTuple):
    epoch: int
    train_loss: float
    train_accuracy: float
    val_loss: float
    val_accuracy: float

    def beats(self, other: Epoch) -> bool:
        return (self.val_accuracy, -self.val_loss) > (other.val_accuracy, -other.val_loss)

    def __str__(self) -> str:
        return (
            f"Epoch {self.epoch:>3}: training loss {self.train_loss:.4f}, "
            f"validation loss {self.val_loss:.4f} and accuracy {self.val_accuracy:.1%}"
        )


class History(NamedTuple):
    epochs: list[Epoch]
    best: Epoch


class _Tally:
    """Sums over one pass's batches. A node of a class that no training node has is a miss."""

    def __init__(self) -> None:
        self._loss = 0.0
        self._correct = self._known = self._count = 0

    def add(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Returns the batch's summed loss."""
        loss = F.cross_entropy(scores, targets, ignore_index=NO_CLASS, reduction="sum")
        self._loss += loss.item()
        if not math.isfinite(self._loss):
            raise ValueError(
                f"the loss became {self._loss}: lower --learning-rate, or look for huge features"
            )
        self._correct += int((scores.argmax(1) == targets).sum())
        self._known += int((targets != NO_CLASS).sum())
        self._count += len(targets)
        return loss

    def loss_and_accuracy(self) -> tuple[float, float]:
        return self._loss / max(self._known, 1), self._correct / self._count


class _Whole(list[Graph]):
    """The whole graph as an epoch's one batch, in which these nodes count."""

    def __init__(self, graph: Graph, nodes: Any):
        super().__init__([graph])
        self.nodes = torch.as_tensor(nodes)


Batches = NeighborLoader | _Whole


def _fits_whole(task: Task, settings: Settings) -> bool:
    """GraphSAGE is made for sampling. The others do best with every neighbour."""
    graph = task.graph
    widths = graph.num_features + len(settings.fanouts) * settings.hidden + 4 * len(task.classes)
    floats = graph.num_nodes * widths * _COPIES_OF_ACTIVATIONS + graph.num_edges * _FLOATS_PER_EDGE
    return settings.model != "sage" and 4 * floats <= _MOST_WHOLE_GRAPH_BYTES


def find_device(name: str) -> torch.device:
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise ValueError(f"cannot use the device {name!r}: {reason}") from None
    return torch.device(name)


def fit(model: torch.nn.Module, task: Task, settings: Settings, display: Display) -> History:
    """Trains the model, and leaves it on the CPU with the weights of its best epoch."""
    device = torch.device(settings.device)
    train_nodes = task.split.nodes["train"]
    if _fits_whole(task, settings):
        graph = task.graph.to(device)
        training: Batches = _Whole(graph, train_nodes)
        validation: Batches = _Whole(graph, task.split.nodes["val"])
    else:
        # Equal batches: a last one of a few nodes would end each epoch on a wild step.
        size = math.ceil(len(train_nodes) / math.ceil(len(train_nodes) / settings.batch_size))
        training = NeighborLoader(
            task.graph, settings.fanouts, train_nodes, size, shuffle=True, seed=settings.seed
        )
        validation = _validation_loader(task, settings)
    decay = settings.weight_decay
    optimizer = torch.optim.Adam(
        model.to(device).parameters(),
        settings.learning_rate,
        weight_decay=_PRIOR_STRENGTH / len(train_nodes) if decay is None else decay,
        fused=True,
    )
    targets = torch.from_numpy(task.targets)

    def run(loader: Batches, description: str) -> tuple[float, float]:
        tally = _Tally()
        with torch.set_grad_enabled(model.training):
            for batch in display.track(loader, len(loader), description):
                scores = model(batch.to(device))
                if isinstance(loader, _Whole):
                    nodes, scores = loader.nodes, scores[loader.nodes]
                else:
                    nodes = batch.n_id[: batch.batch_size]
                loss = tally.add(scores, targets[nodes].to(device))
                if model.training:
                    optimizer.zero_grad()
                    (loss / len(nodes)).backward()
                    optimizer.step()
                    _zero_vanishing_weights(model)
        return tally.loss_and_accuracy()

    patience = max(_LEAST_PATIENCE, math.ceil(_PATIENCE_STEPS / len(training)))
    limit = min(_MOST_EPOCHS, max(_LEAST_EPOCH_LIMIT, _STEP_BUDGET // len(training)))
    epochs: list[Epoch] = []
    for number in range(1, (settings.epochs or limit) + 1):
        model.train()
        trained = run(training, f"Epoch {number}")
        model.eval()
        if isinstance(validation, NeighborLoader):
            validation.set_epoch(0)  # the same neighbours each time, so that epochs compare fairly
        epochs.append(Epoch(number, *trained, *run(validation, f"Epoch {number}: validating")))
        if number == 1:
            best = epochs[0]
        if number == 1 or epochs[-1].beats(best):
            best, best_weights = epochs[-1], copy.deepcopy(model.state_dict())
        if number == 1 or number % (patience // _LEAST_PATIENCE) == 0:
            display.say(str(epochs[-1]))
        if settings.epochs is None and number - best.epoch >= patience:
            break
    model.load_state_dict(best_weights)
    model.cpu()
    return History(epochs, best)


@torch.no_grad()
def _zero_vanishing_weights(model: torch.nn.Module) -> None:
    """Decay would take unused weights down to subnormal floats, which many CPUs multiply slowly."""
    for weights in model.parameters():
        weights.copy_(F.hardshrink(weights, _VANISHING))


def _validation_loader(task: Task, settings: Settings) -> NeighborLoader:
    nodes = task.split.nodes["val"]
    if len(nodes) > _MOST_VALIDATION_NODES:
        nodes = np.random.default_rng(settings.seed).choice(nodes, _MOST_VALIDATION_NODES, False)
    if task.graph.num_edges <= _MOST_EDGES_UNSAMPLED:
        everyone = [-1] * len(settings.fanouts)
        return NeighborLoader(task.graph, everyone, nodes, len(nodes), seed=settings.seed)
    return NeighborLoader(
        task.graph, settings.fanouts, nodes, settings.batch_size, seed=settings.seed
    )
