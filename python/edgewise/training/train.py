"""From a store to a run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

import edgewise
from edgewise.drafts import check_writable
from edgewise.progress import Display
from edgewise.stores.opening import open_one
from edgewise.threads import share_cores
from edgewise.training.checkpoints import Checkpoints
from edgewise.training.fitting import fit
from edgewise.training.link_task import LinkTask
from edgewise.training.messages import check_store
from edgewise.training.models import Network
from edgewise.training.node_task import NodeTask
from edgewise.training.plot import learning_curve
from edgewise.training.runs import Run, check_run_target, save_run
from edgewise.training.settings import Settings
from edgewise.training.task import Task
from edgewise.training.team import Team, find_device
from edgewise.training.vectors import table_of


@contextlib.contextmanager
def _explaining_a_full_device() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        remedy = "lower --batch-size, --fanouts or --hidden, or use --model sage"
        raise MemoryError(f"the device is out of memory: {remedy}") from error


@_explaining_a_full_device()
def train(
    store: Path, folder: Path, settings: Settings, display: Display, team: Team, **remote: Any
) -> None:
    """`remote` has `edgewise.open`'s options."""
    find_device(settings.device)
    if team.rank == 0:
        check_run_target(folder)
    graph = open_one(store, **remote)
    check_store(graph)
    checkpoints = Checkpoints(store, folder, settings, team)
    team.ranks.check_agreement(checkpoints.facts, "run")
    scratch = folder.resolve().parent
    check_writable(scratch)
    kind = LinkTask if settings.task == "link" else NodeTask
    task: Task = kind(graph, settings, team._replace(scratch=scratch))
    torch.manual_seed(settings.seed)
    network = Network(settings, task.graph, task.goal.width)
    for line in (*_describe(task, settings), *task.describe()):
        display.say(line)

    history = fit(network, task, settings, scratch, display, checkpoints)
    if team.rank:
        return
    if team.local_size > 1:
        share_cores(1)  # the others have finished
    edgewise.trim_memory()
    metrics = task.evaluate(network, scratch, display)
    metrics["best_epoch"] = history.best.epoch
    metrics["history"] = [epoch.as_record() for epoch in history.epochs]
    vectors = table_of(dict(network.vectors.items()), task.graph)
    run = Run(settings, task.graph.edge_types, task.inputs, vectors, task.goal, network.model)
    save_run(folder, run, metrics, learning_curve(history))
    checkpoints.remove_all()

    display.say(f"Kept epoch {history.best.epoch} of {len(history.epochs)}")
    for line in task.summarize(metrics):
        display.say(line)
    display.say(f"Wrote {folder}")


def _describe(task: Task, settings: Settings) -> Iterator[str]:
    graph = task.graph
    direction = "both ways" if settings.undirected else "from source to destination"
    yield f"Graph: {graph.num_nodes:,} nodes, {graph.num_edges:,} edges, {direction}"
    if task.team.size > 1:
        yield f"Ranks: {task.team.size}, with {torch.get_num_threads()} of this host's threads each"
    for name, nodes in graph.node_sets.items():
        about = "none, so each node gets a learned vector"
        if name in task.inputs:
            changed = task.inputs[name].scaling.num_changed
            about = f"{nodes.num_features:,}, {changed:,} standardised"
        yield f"Features{f' of {name}' * (len(graph.node_sets) > 1)}: {about}"
