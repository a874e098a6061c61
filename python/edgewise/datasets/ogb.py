"""The CSV layout of the Open Graph Benchmark (Hu et al., 2020)."""

from __future__ import annotations

import pathlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise.arrays import to_tensor
from edgewise.datasets.numbers import read_integers, read_numbers
from edgewise.graph import Graph, Path
from edgewise.sets.graph_set import GraphSet
from edgewise.sets.union import Union

if TYPE_CHECKING:
    from torch import Tensor

# The datasets whose files list each undirected edge once. The files themselves do not say.
_LISTED_ONCE = (
    *("ogbg_mol", "ogbg_ppa", "ogbn_products", "ogbn_proteins"),
    *("ogbl_collab", "ogbl_ddi", "ogbl_ppa"),
)
_STANDARD_NAMES = {
    "node-feat": "x",
    "node-label": "y",
    "edge-feat": "edge_attr",
    "graph-label": "y",
}


def read_ogb(folder: Path, add_inverse_edge: bool | None = None) -> GraphSet:
    """The graphs in a dataset's folder, or in its `raw`. A node or link dataset has one.

    Features are `x` and `edge_attr`, labels `y`, and further files such as `node_year` keep their
    names. `add_inverse_edge` follows each edge with its reverse. By default it does if the folder
    has the name of a dataset for which OGB does, such as `ogbg_molhiv`.
    """
    given = pathlib.Path(folder).absolute()
    raw = given / "raw" if (given / "raw").is_dir() else given
    files = _csv_files(raw)
    if "triplet-type-list" in files:
        raise ValueError(f"{raw} holds a graph of several types, which from_tables can import")
    for name in ("edge", "num-node-list", "num-edge-list"):
        if name not in files:
            raise FileNotFoundError(f"{raw} has neither {name}.csv.gz nor {name}.csv")
    if add_inverse_edge is None:
        dataset = (raw.parent if raw.name == "raw" else raw).name
        add_inverse_edge = dataset.replace("-", "_").startswith(_LISTED_ONCE)

    nodes = _read_counts(files["num-node-list"], None)
    edges = _read_counts(files["num-edge-list"], len(nodes))
    ends = _read_edges(files["edge"], nodes, edges)
    edata = _columns(files, "edge", len(ends))
    if add_inverse_edge:
        ends, edges = np.stack([ends, ends[:, ::-1]], 1).reshape(-1, 2), 2 * edges
        edata = {name: values.repeat(2, 0) for name, values in edata.items()}
    total = int(nodes.sum())
    ndata, gdata = _columns(files, "node", total), _columns(files, "graph", len(nodes))
    return GraphSet.of(Union.cut(Graph(ends.T, total, ndata, edata, gdata), [nodes, edges]))


def read_ogb_split(folder: Path, name: str | None = None) -> dict[str, Tensor]:
    """The indices in "train", "valid" and "test" of `FOLDER/split/NAME`, or of its only split."""
    splits = pathlib.Path(folder, "split")
    names = sorted(path.name for path in splits.iterdir() if path.is_dir())
    if name not in names and (name is not None or len(names) != 1):
        raise ValueError(f"{splits} has the splits {names}: name one of them")
    chosen = splits / (name or names[0])
    if not (files := _csv_files(chosen)):
        raise FileNotFoundError(f"{chosen} has no CSV file")
    return {part: to_tensor(read_integers(path, 1)[:, 0]) for part, path in files.items()}


def _csv_files(folder: pathlib.Path) -> dict[str, pathlib.Path]:
    files: dict[str, pathlib.Path] = {}
    for path in sorted(folder.iterdir()):
        name = path.name.removesuffix(".gz")
        if name.endswith(".csv") and files.setdefault(name.removesuffix(".csv"), path) != path:
            raise ValueError(f"{folder} has both {name} and {name}.gz: remove one")
    return files


def _read_counts(path: pathlib.Path, rows: int | None) -> NDArray[np.int64]:
    counts = read_integers(path, 1, rows, "graphs")[:, 0]
    for row in np.flatnonzero(counts < 0)[:1]:
        raise ValueError(f"row {row + 1} of {path} has the count {counts[row]}")
    return counts


def _read_edges(path: pathlib.Path, nodes: Any, edges: Any) -> NDArray[np.int64]:
    """Each graph numbers its nodes from 0 in the file, but not in the result."""
    ends = read_integers(path, 2, int(edges.sum()), "edges")
    limits = np.repeat(nodes, edges)
    for row, end in np.argwhere((ends < 0) | (ends >= limits[:, None]))[:1]:
        raise ValueError(
            f"row {row + 1} of {path} has node {ends[row, end]}, "
            f"but its graph has {limits[row]} nodes, numbered from 0"
        )
    ends += np.repeat(np.cumsum(nodes) - nodes, edges)[:, None]
    return ends


def _columns(files: dict[str, pathlib.Path], of: str, rows: int) -> dict[str, Any]:
    columns = {}
    for name, path in files.items():
        if name.startswith((f"{of}-", f"{of}_")):
            values = read_numbers(path, rows, f"{of}s")
            values = values if values.dtype == np.int64 else values.astype(np.float32)
            columns[_STANDARD_NAMES.get(name, name.replace("-", "_"))] = values
    return columns
