"""What every task gives the training loop, and the features that they all prepare."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from edgewise.columns import plain_name
from edgewise.graph import Graph
from edgewise.labels import features_of
from edgewise.loaders.base import Loader
from edgewise.progress import Display
from edgewise.training.features import Features, Scaling
from edgewise.training.goals import Goal, Measures
from edgewise.training.models import Network
from edgewise.training.settings import Settings
from edgewise.training.team import Team

PART_NAMES = {"train": "training", "val": "validation", "test": "test"}

type Forward = Callable[[Graph], dict[str, Tensor]]


class Input(NamedTuple):
    """How a node type's features enter the model."""

    widths: dict[str, int]
    scaling: Scaling


class Task(Protocol):
    graph: Graph  # the messages of training, with the standardised `x` and no other column
    inputs: dict[str, Input]  # for the node types that have features
    goal: Goal
    team: Team
    output_types: list[str]  # the node types whose outputs the loss reads
    num_examples: int  # that it trains on
    num_steps: int  # in an epoch

    def describe(self) -> Iterable[str]: ...

    def lessons(
        self, forward: Forward, epoch: int, step: int, sums: Counter[str]
    ) -> Iterator[Tensor]:
        """This rank's part of each step's loss, from that step of that epoch, both counted from 0.
        It adds to the sums as it goes."""

    def measures(self, sums: Counter[str]) -> Measures:
        """Of an epoch's training, from all ranks' sums."""

    def validate(self, network: Network, scratch: Path, display: Display) -> Measures: ...

    def merit(self, validation: Measures) -> tuple[float, ...]:
        """What the epoch that is kept has most of."""

    def evaluate(self, network: Network, scratch: Path, display: Display) -> dict[str, Any]:
        """The final metrics, with all neighbours, as `predict` has them. One rank calls it."""

    def summarize(self, metrics: Mapping[str, Any]) -> Iterable[str]: ...


def start_at(loader: Loader, epoch: int, step: int) -> None:
    loader.set_epoch(epoch)
    if step:
        loader.load_state_dict(loader.state_dict() | {"batch": step * loader.world_size})


class Target(NamedTuple):
    """The labelled node type, whose features leave out the label and follow the training nodes."""

    node_type: str
    features: list[str]
    train_nodes: NDArray[Any]


def add_features(
    bare: Graph, store: Graph, settings: Settings, target: Target | None = None
) -> dict[str, Input]:
    """Gives `x` to each node type of `bare` that has features in the store."""
    available = {name: features_of(store.node_set(name)) for name in bare.node_types}
    if target:
        available[target.node_type] = target.features
    inputs = {}
    for name, chosen in _chosen_features(available, settings.features).items():
        nodes = store.node_set(name)
        features = Features(nodes, chosen)
        if not features.width:
            continue
        scaling = Scaling.identity(features.width)
        if settings.standardize and nodes.num_nodes:
            is_target = target and name == target.node_type
            scaling = features.fit_scaling(
                target.train_nodes if target and is_target else np.arange(nodes.num_nodes)
            )
        bare.node_set(name).x = features.matrix(scaling)
        inputs[name] = Input(features.widths, scaling)
    return inputs


def _chosen_features(
    available: dict[str, list[str]], wanted: list[str] | None
) -> dict[str, list[str]]:
    """A name stands for that feature in every node type that has it."""
    if wanted is None:
        return available
    chosen: dict[str, list[str]] = {}
    found = set()
    for node_type, names in available.items():
        spellings = {plain_name(name): name for name in names} | {name: name for name in names}
        own = {name: spellings.get(name, spellings.get(plain_name(name))) for name in wanted}
        chosen[node_type] = [known for known in own.values() if known is not None]
        found |= {name for name, known in own.items() if known is not None}
    for name in wanted:
        if name not in found:
            raise ValueError(
                f"--features names {name!r}, which is the label or no feature of the store "
                "(edgewise info lists them)"
            )
    return chosen
