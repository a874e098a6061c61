"""The text format of the TU Dortmund collection (Morris et al., 2020)."""

from __future__ import annotations

import os
import pathlib
import shutil
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise.datasets.base import Dataset
from edgewise.datasets.download import download_url, extract
from edgewise.datasets.numbers import read_integers, read_numbers
from edgewise.drafts import workspace_beside
from edgewise.graph import Graph, Path
from edgewise.sets.graph_set import GraphSet
from edgewise.sets.union import Union


def read_tu(
    folder: Path, name: str | None = None, use_node_attr: bool = False, use_edge_attr: bool = False
) -> GraphSet:
    """The graphs in `NAME_A.txt` and the files beside it, as PyG's `TUDataset` gives them.

    `x` and `edge_attr` are the labels, one-hot, after the attributes if those are asked for.
    Otherwise the attributes are `node_attributes` and `edge_attributes`. `y` numbers the classes
    from 0, or holds the graph attributes. Loops are dropped and repeated edges merged.
    """
    from edgewise.transforms import Coalesce, RemoveSelfLoops

    prefix = _prefix(pathlib.Path(folder), name)
    graph_of = _read_indicator(_file(prefix, "graph_indicator"))
    edges = _read_edges(_file(prefix, "A"), graph_of)
    count = int(graph_of[-1]) + 1 if len(graph_of) else 0
    order = np.argsort(graph_of[edges[:, 0]], kind="stable")
    edata = _features(prefix, "edge", "edge_attr", len(edges), use_edge_attr)
    graph = Graph(
        edges[order].T,
        len(graph_of),
        _features(prefix, "node", "x", len(graph_of), use_node_attr),
        {key: values[order] for key, values in edata.items()},
        _labels(prefix, count),
    )
    sizes = [np.bincount(graphs, minlength=count) for graphs in (graph_of, graph_of[edges[:, 0]])]
    graphs: GraphSet = Coalesce()(RemoveSelfLoops()(GraphSet.of(Union.cut(graph, sizes))))
    return graphs


def _file(prefix: str, part: str) -> pathlib.Path:
    return pathlib.Path(f"{prefix}_{part}.txt")


def _prefix(folder: pathlib.Path, name: str | None) -> str:
    if name is not None:
        return str(folder / name)
    names = [file.removesuffix("_A.txt") for file in os.listdir(folder) if file.endswith("_A.txt")]
    if not names:
        raise FileNotFoundError(f"{folder} has no file of edges, NAME_A.txt")
    if len(names) > 1:
        raise ValueError(f"{folder} holds the datasets {sorted(names)}: say which")
    return str(folder / names[0])


def _read_indicator(path: pathlib.Path) -> NDArray[np.int64]:
    graph_of = read_integers(path, 1)[:, 0] - 1
    for row in np.flatnonzero(np.diff(graph_of, prepend=0) < 0)[:1]:
        raise ValueError(
            f"row {row + 1} of {path} has graph {graph_of[row] + 1}: graphs are numbered from 1, "
            "and their nodes are listed in that order"
        )
    if len(graph_of) and graph_of[-1] >= 2 * len(graph_of):
        raise ValueError(f"{path} names graph {graph_of[-1] + 1}, but has {len(graph_of)} nodes")
    return graph_of


def _read_edges(path: pathlib.Path, graph_of: NDArray[np.int64]) -> NDArray[np.int64]:
    edges = read_integers(path, 2) - 1
    for row, end in np.argwhere((edges < 0) | (edges >= len(graph_of)))[:1]:
        raise ValueError(
            f"row {row + 1} of {path} has node {edges[row, end] + 1}, "
            f"but nodes are numbered from 1 to {len(graph_of)}"
        )
    for row in np.flatnonzero(graph_of[edges[:, 0]] != graph_of[edges[:, 1]])[:1]:
        first, second = graph_of[edges[row]] + 1
        raise ValueError(f"row {row + 1} of {path} joins graph {first} to graph {second}")
    return edges


def _features(prefix: str, of: str, name: str, rows: int, use_attributes: bool) -> dict[str, Any]:
    columns, parts = {}, []
    if (path := _file(prefix, f"{of}_attributes")).exists():
        attributes = read_numbers(path, rows, f"{of}s").astype(np.float32)
        if use_attributes:
            parts.append(attributes)
        else:
            columns[f"{of}_attributes"] = attributes
    if (path := _file(prefix, f"{of}_labels")).exists() and rows:
        for labels in read_integers(path, None, rows, f"{of}s").T:
            parts.append(np.zeros((rows, np.ptp(labels) + 1), np.float32))
            parts[-1][np.arange(rows), labels - labels.min()] = 1
    return {name: np.concatenate(parts, 1), **columns} if parts else columns


def _labels(prefix: str, count: int) -> dict[str, Any]:
    found: list[NDArray[Any]] = []
    if (path := _file(prefix, "graph_attributes")).exists():
        targets = read_numbers(path, count, "graphs").astype(np.float32)
        found.append(targets[:, 0] if targets.shape[1] == 1 else targets)
    if (path := _file(prefix, "graph_labels")).exists():
        labels = read_integers(path, None, count, "graphs")
        classes: NDArray[Any] = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)
        found.append(classes[:, 0] if classes.shape[1] == 1 else classes)
    return dict(zip(("y", "graph_labels"), found, strict=False))


class TUDataset(Dataset):
    """`read_tu` of `ROOT/NAME/raw`, where PyG keeps it too. It is downloaded if it is not there."""

    url = "https://www.chrsmrrs.com/graphkerneldatasets"

    def __init__(
        self,
        root: Path,
        name: str,
        transform: Callable[[Any], Any] | None = None,
        pre_transform: Callable[[Any], Any] | None = None,
        pre_filter: Callable[[Any], bool] | None = None,
        force_reload: bool = False,
        use_node_attr: bool = False,
        use_edge_attr: bool = False,
    ):
        self.name, self.use_node_attr, self.use_edge_attr = name, use_node_attr, use_edge_attr
        folder = os.path.join(root, name)
        super().__init__(folder, transform, pre_transform, pre_filter, force_reload=force_reload)

    @property
    def raw_file_names(self) -> list[str]:
        return [f"{self.name}_A.txt", f"{self.name}_graph_indicator.txt"]

    def download(self) -> None:
        with workspace_beside(pathlib.Path(self.raw_dir)) as workspace:
            extract(download_url(f"{self.url}/{self.name}.zip", workspace), workspace)
            for path in workspace.rglob("*.txt"):
                shutil.move(path, os.path.join(self.raw_dir, path.name))

    def process(self) -> GraphSet:
        return read_tu(self.raw_dir, self.name, self.use_node_attr, self.use_edge_attr)

    def __repr__(self) -> str:
        return f"{self.name}({len(self)})"
