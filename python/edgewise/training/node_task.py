"""Learning a class or a number for each node of one type."""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgewise.graph import Graph
from edgewise.labels import label_of, labelled_type, numbers_of
from edgewise.loaders.neighbors import NeighborLoader
from edgewise.progress import Display
from edgewise.training.goals import NO_CLASS, Classes, Goal, Measures, Numbers
from edgewise.training.layerwise import infer, output_blocks
from edgewise.training.measures import shown, title_of
from edgewise.training.messages import message_graph, relations_in_reach, restricted
from edgewise.training.models import Network
from edgewise.training.settings import Settings
from edgewise.training.sharing import once_per_host
from edgewise.training.split import Split, split_of
from edgewise.training.task import PART_NAMES, Forward, Target, add_features, start_at
from edgewise.training.team import ALONE, Team

# Bounds on the cost of validating after every epoch.
_MOST_VALIDATION_NODES = 20_000
_MOST_EDGES_UNSAMPLED = 1_000_000
# A fixed bound, so that a run does not depend on the machine's memory.
_MOST_WHOLE_GRAPH_BYTES = 2 << 30
_COPIES_OF_ACTIVATIONS, _FLOATS_PER_EDGE = 4, 16
# Whole numbers with more values than this, and fewer nodes for each, may well be amounts.
_MOST_PLAIN_CLASSES, _LEAST_PLAIN_CLASS_SIZE = 20, 10


class _Whole(list[Graph]):
    """The whole graph as an epoch's one batch, in which this rank's share of these nodes count."""

    def __init__(self, graph: Graph, nodes: Any, team: Team):
        super().__init__([graph])
        self.nodes, self.global_batch_size = torch.as_tensor(team.share_of(nodes)), len(nodes)


class NodeTask:
    def __init__(self, store: Graph, settings: Settings, team: Team = ALONE):
        self._settings, self.team = settings, team
        self._type = labelled_type(store, settings.label, settings.node_type)
        self.output_types = [self._type]
        self._goal, targets, self._split, features = _labels(store, self._type, settings)
        self._targets = torch.from_numpy(targets)
        self.goal: Goal = self._goal
        train_nodes = self._split.nodes["train"]
        self.num_examples = len(train_nodes)

        [bare] = once_per_host(
            lambda folder: {"all": message_graph(store, settings.undirected, folder)}, store, team
        ).values()
        self.graph = restricted(bare, relations_in_reach(bare, [self._type], len(settings.fanouts)))
        self.inputs = add_features(
            self.graph, store, settings, Target(self._type, features, train_nodes)
        )
        self._training: NeighborLoader | _Whole
        self._validation: NeighborLoader | _Whole
        if self._fits_whole():
            graph = self.graph.to(settings.device)
            self._training = _Whole(graph, train_nodes, team)
            self._validation = _Whole(graph, self._split.nodes["val"], team)
        else:
            size = settings.even_batch_size(len(train_nodes), team.size)
            self._training = self._loader(train_nodes, size, shuffle=True)
            self._validation = self._validation_loader()
        self.num_steps = len(self._training)

    def _fits_whole(self) -> bool:
        """GraphSAGE is made for sampling. The others do best with every neighbour."""
        graph, settings = self.graph, self._settings
        inputs = graph.node_set(self._type).num_features or settings.hidden
        layers = len(graph.relations) * len(settings.fanouts)
        widths = inputs + layers * settings.hidden + 4 * self.goal.width
        floats = graph.num_nodes * widths * _COPIES_OF_ACTIVATIONS
        floats += graph.num_edges * _FLOATS_PER_EDGE
        return settings.model != "sage" and 4 * floats <= _MOST_WHOLE_GRAPH_BYTES

    def _loader(
        self, nodes: Any, size: int, shuffle: bool = False, everyone: bool = False
    ) -> NeighborLoader:
        fanouts = [-1 if everyone else fanout for fanout in self._settings.fanouts]
        seeds = self._type, nodes
        return NeighborLoader(
            self.graph,
            fanouts,
            seeds,
            size,
            shuffle=shuffle,
            seed=self._settings.seed,
            distributed=True,
            device=self._settings.device,
        )

    def _validation_loader(self) -> NeighborLoader:
        nodes, rng = self._split.nodes["val"], np.random.default_rng(self._settings.seed)
        if len(nodes) > _MOST_VALIDATION_NODES:
            nodes = rng.choice(nodes, _MOST_VALIDATION_NODES, False)
        if self.graph.num_edges <= _MOST_EDGES_UNSAMPLED:
            return self._loader(nodes, math.ceil(len(nodes) / self.team.size), everyone=True)
        return self._loader(nodes, self._settings.batch_size)

    def describe(self) -> Iterator[str]:
        parts, of_type = self._split.nodes, f" of {self._type}" * (len(self.graph.node_sets) > 1)
        if isinstance(self._goal, Classes):
            names = textwrap.shorten(", ".join(self._goal.names), 80, placeholder=" ...")
            yield f"Classes{of_type}: {self._goal.width:,} ({names})"
        else:
            center, scale = self._goal.center, self._goal.scale
            yield f"Label{of_type}: a number, with mean {center:.6g} and deviation {scale:.6g}"
        sizes = ", ".join(f"{len(nodes):,} {PART_NAMES[part]}" for part, nodes in parts.items())
        drawn = " and ".join(PART_NAMES[part] for part in self._split.drawn)
        yield f"Split: {sizes}" + f" ({drawn} drawn with seed {self._settings.seed})" * bool(drawn)
        if isinstance(self._goal, Classes):
            unseen = sum(int((self._targets[nodes] == NO_CLASS).sum()) for nodes in parts.values())
            if unseen:
                yield f"Note: held-out nodes of classes that no training node has: {unseen:,}"

    def lessons(
        self, forward: Forward, epoch: int, step: int, sums: Counter[str]
    ) -> Iterator[Tensor]:
        if isinstance(self._training, NeighborLoader):
            start_at(self._training, epoch, step)
        return self._losses(forward, self._training, sums)

    def validate(self, network: Network, scratch: Path, display: Display) -> Measures:
        if isinstance(self._validation, NeighborLoader):
            self._validation.set_epoch(0)  # the same neighbours, so that epochs compare fairly
        sums: Counter[str] = Counter()
        losses = self._losses(network, self._validation, sums)
        for _ in display.track(losses, len(self._validation), "Validating"):
            pass
        return self.measures(self.team.total(sums))

    def _losses(
        self, forward: Forward, batches: NeighborLoader | _Whole, sums: Counter[str]
    ) -> Iterator[Tensor]:
        for batch in batches:
            out = forward(batch)[self._type]
            if isinstance(batches, _Whole):
                nodes, out, count = batches.nodes, out[batches.nodes], batches.global_batch_size
            else:
                seeds = batch.node_set(self._type)
                nodes, count = seeds.n_id[: len(out)].cpu(), seeds.global_batch_size
            yield self._add(sums, out, nodes) / count

    def _add(self, sums: Counter[str], out: Tensor, nodes: Any) -> Tensor:
        loss, own = self._goal.losses(out, self._targets[nodes].to(out.device))
        sums.update(own | {"nodes": len(nodes)})
        return loss

    def measures(self, sums: Mapping[str, Any]) -> Measures:
        return self._goal.measures(dict(sums), sums["nodes"])

    def merit(self, validation: Measures) -> tuple[float, ...]:
        return validation.get("accuracy", 0), -validation["loss"]

    def evaluate(self, network: Network, scratch: Path, display: Display) -> dict[str, Any]:
        inputs, parts = network.inputs(self.graph), self._split.nodes
        result = infer(network.model, self.graph, inputs, [self._type], scratch, display)
        sums: dict[str, Counter[str]] = {part: Counter() for part in parts}
        for rows, out in output_blocks(result, self.graph.node_set(self._type), display):
            for part, nodes in parts.items():
                own = nodes[slice(*np.searchsorted(nodes, [rows.start, rows.stop]))]
                self._add(sums[part], out[own - rows.start], own)
        measures = {part: self.measures(own) for part, own in sums.items() if own["nodes"]}
        return {
            f"{part}_{name}": measures[part][name] if part in measures else None
            for name in self._reported()
            for part in parts
        } | {f"{part}_nodes": len(nodes) for part, nodes in parts.items()}

    def _reported(self) -> list[str]:
        return ["accuracy"] if isinstance(self._goal, Classes) else ["rmse", "mae", "r2"]

    def summarize(self, metrics: Mapping[str, Any]) -> Iterator[str]:
        for name in self._reported():
            values = {title: metrics[f"{part}_{name}"] for part, title in PART_NAMES.items()}
            scores = [f"{part} {shown(name, v)}" for part, v in values.items() if v is not None]
            yield f"{title_of(name)}: {', '.join(scores)}"


def _labels(
    store: Graph, node_type: str, settings: Settings
) -> tuple[Classes | Numbers, NDArray[Any], Split, list[str]]:
    """The goal, each node's target, the split, and the features that may be used."""
    nodes = store.node_set(node_type)
    if settings.task != "classification":
        found = numbers_of(store, settings.label, node_type, settings.task == "regression")
        if found:
            values, features = found
            split = split_of(nodes, np.where(np.isfinite(values), 0, -1), settings.seed)
            known = values[split.nodes["train"]]
            if known.min() == known.max():
                raise ValueError(f"every training node has the label {known[0]:g}: two are needed")
            goal = Numbers(node_type, float(known.mean()), float(known.std()))
            return goal, ((values - goal.center) / goal.scale).astype(np.float32), split, features

    label = label_of(store, settings.label, node_type)
    split = split_of(nodes, label.codes, settings.seed)
    # Only the training nodes' classes get outputs, so that no test label shapes the model.
    learnt = np.unique(label.codes[split.nodes["train"]])
    classes = [label.classes[code] for code in learnt]
    if len(classes) < 2:
        raise ValueError(f"every training node has the class {classes[0]!r}: two are needed")
    most = max(_MOST_PLAIN_CLASSES, math.ceil(len(split.nodes["train"]) / _LEAST_PLAIN_CLASS_SIZE))
    whole = all(name.removeprefix("-").isdecimal() for name in classes)
    if settings.task == "node" and whole and len(classes) > most:
        raise ValueError(
            f"the label has {len(classes):,} different whole numbers on "
            f"{len(split.nodes['train']):,} training nodes: say --task regression if they are "
            "amounts, or --task classification"
        )
    renumbered = np.full(len(label.classes) + 1, NO_CLASS)  # the last is for the code -1
    renumbered[learnt] = np.arange(len(learnt))
    return Classes(node_type, classes), renumbered[label.codes], split, label.features
