"""From a store to a run."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import torch

import edgewise
from edgewise.nn.models import BasicGNN
from edgewise.training.drafts import check_writable
from edgewise.training.fitting import find_device, fit
from edgewise.training.layerwise import predict_blocks
from edgewise.training.models import build_model
from edgewise.training.plot import learning_curve
from edgewise.training.progress import Display
from edgewise.training.runs import Run, check_run_target, save_run
from edgewise.training.settings import Settings
from edgewise.training.task import NO_CLASS, Task, prepare_task

_PART_NAMES = {"train": "training", "val": "validation", "test": "test"}


def train(store: Path, folder: Path, settings: Settings, display: Display) -> None:
    find_device(settings.device)
    check_run_target(folder)
    task = prepare_task(edgewise.open(store), settings)
    scratch = folder.resolve().parent
    check_writable(scratch)
    _describe(task, settings, display)

    torch.manual_seed(settings.seed)
    model = build_model(settings, task.graph.num_features, len(task.classes))
    history = fit(model, task, settings, display)
    edgewise.trim_memory()
    accuracies = _exact_accuracies(model, task, scratch, display)
    metrics: dict[str, Any] = {
        **{f"{part}_accuracy": accuracy for part, accuracy in accuracies.items()},
        **{f"{part}_nodes": len(nodes) for part, nodes in task.split.nodes.items()},
        "best_epoch": history.best.epoch,
        "history": [epoch._asdict() for epoch in history.epochs],
    }
    run = Run(settings, task.feature_widths, task.classes, task.scaling, model)
    save_run(folder, run, metrics, learning_curve(history))

    scores = [f"{_PART_NAMES[p]} {a:.1%}" for p, a in accuracies.items() if a is not None]
    display.say(f"Kept epoch {history.best.epoch} of {len(history.epochs)}")
    display.say(f"Accuracy: {', '.join(scores)}")
    display.say(f"Wrote {folder}")


def _exact_accuracies(
    model: BasicGNN, task: Task, scratch: Path, display: Display
) -> dict[str, float | None]:
    """With all neighbours, so they are those of the file that `predict` writes."""
    blocks = predict_blocks(model, task.graph, task.graph.x.__getitem__, scratch, display)
    correct = torch.cat([block.classes for block in blocks]).numpy() == task.targets
    return {
        part: float(correct[nodes].mean()) if len(nodes) else None
        for part, nodes in task.split.nodes.items()
    }


def _describe(task: Task, settings: Settings, display: Display) -> None:
    graph, parts = task.graph, task.split.nodes
    direction = "both ways" if settings.undirected else "from source to destination"
    display.say(f"Graph: {graph.num_nodes:,} nodes, {graph.num_edges:,} edges, {direction}")
    display.say(f"Features: {graph.num_features:,}, {task.scaling.num_changed:,} standardised")
    names = textwrap.shorten(", ".join(task.classes), 80, placeholder=" ...")
    display.say(f"Classes: {len(task.classes):,} ({names})")
    sizes = ", ".join(f"{len(nodes):,} {_PART_NAMES[part]}" for part, nodes in parts.items())
    drawn = " and ".join(_PART_NAMES[part] for part in task.split.drawn)
    display.say(f"Split: {sizes}" + f" ({drawn} drawn with seed {settings.seed})" * bool(drawn))
    unseen = sum(np.count_nonzero(task.targets[nodes] == NO_CLASS) for nodes in parts.values())
    if unseen:
        display.say(f"Note: held-out nodes of classes that no training node has: {unseen:,}")
