"""From a store to what a model learns from: classes, a split, features and edges."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise.graph import Graph
from edgewise.labels import label_of
from edgewise.training.features import Features, Scaling
from edgewise.training.settings import Settings
from edgewise.training.split import Split, split_of

NO_CLASS = -1


class Task(NamedTuple):
    graph: Graph  # with the standardised `x` and no other column
    targets: NDArray[Any]  # each node's place in `classes`, or NO_CLASS
    classes: list[str]
    split: Split
    feature_widths: dict[str, int]
    scaling: Scaling


def prepare_task(graph: Graph, settings: Settings) -> Task:
    check_supported(graph)
    nodes = graph.node_set()
    label = label_of(graph, settings.label)
    split = split_of(nodes, label.codes, settings.seed)

    # Only the training nodes' classes get outputs, so that no test label shapes the model.
    learnt = np.unique(label.codes[split.nodes["train"]])
    classes = [label.classes[code] for code in learnt]
    if len(classes) < 2:
        raise ValueError(f"every training node has the class {classes[0]!r}: two are needed")
    renumbered = np.full(len(label.classes) + 1, NO_CLASS)  # the last is for the code -1
    renumbered[learnt] = np.arange(len(learnt))

    features = Features(nodes, _chosen_features(label.features, settings.features))
    if not features.width:
        raise ValueError("the nodes have no features: import a node table with numeric columns")
    scaling = Scaling.identity(features.width)
    if settings.standardize:
        scaling = features.fit_scaling(split.nodes["train"])
    bare = message_graph(graph, settings.undirected)
    bare.x = features.matrix(scaling)
    return Task(bare, renumbered[label.codes], classes, split, features.widths, scaling)


def check_supported(graph: Graph) -> None:
    if not graph.relations:
        raise ValueError("the store has no edge table: import one with --edges")
    if len(graph.node_sets) > 1 or len(graph.relations) > 1:
        raise ValueError(
            "train and predict take one node type and one relation so far, but the store has "
            f"{graph.node_types} and {[name for _, name, _ in graph.edge_types]}"
        )
    if not graph.num_nodes:
        raise ValueError("the store has no nodes")


def message_graph(graph: Graph, undirected: bool, folder: Path | None = None) -> Graph:
    """The edges that messages follow, with no columns. New edges lie in `folder` if it is given."""
    bare = graph.to_undirected(edge_columns=False, folder=folder) if undirected else graph.copy()
    for columns in (bare.ndata, bare.edata, bare.gdata):
        columns.raw.clear()
    return bare


def _chosen_features(available: list[str], wanted: list[str] | None) -> list[str]:
    if wanted is None:
        return available
    spellings = {name.casefold(): name for name in available} | {name: name for name in available}
    chosen = []
    for name in wanted:
        if (known := spellings.get(name, spellings.get(name.casefold()))) is None:
            raise ValueError(
                f"--features names {name!r}, which is the label or no feature of the store "
                "(edgewise info lists them)"
            )
        chosen.append(known)
    return chosen
