"""`edgewise info --plot`: a store's schema, and each relation's degrees."""

from __future__ import annotations

import collections
import math
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgewise.drafts import check_writable, publish, workspace_beside

_MAKER = "edgewise info"
_MOST_RELATIONS = 23
_PANEL_INCHES = 4.5


def check_picture_target(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise ValueError(f"--plot must end in .png, which {path} does not")
    if path.exists() and not (path.is_file() and _MAKER.encode() in path.read_bytes()[:1024]):
        raise FileExistsError(f"{path} exists and is not an earlier plot: choose another name")
    check_writable(path.parent)


def save_picture(about: dict[str, Any], path: Path) -> None:
    """`about` is what `info --json` prints. The largest relations get a panel each."""
    relations = sorted(about["relations"], key=lambda edges: -edges["num_edges"])[:_MOST_RELATIONS]
    columns = math.ceil(math.sqrt(1 + len(relations)))
    rows = math.ceil((1 + len(relations)) / columns)
    # A type's name is plain text, whatever dollar signs it holds.
    with matplotlib.rc_context({"text.parse_math": False}), workspace_beside(path) as workspace:
        figure = Figure((_PANEL_INCHES * columns, _PANEL_INCHES * rows), layout="constrained")
        _draw_schema(figure.add_subplot(rows, columns, 1), about["node_types"], relations)
        for place, edges in enumerate(relations, 2):
            _draw_degrees(figure.add_subplot(rows, columns, place), edges)
        figure.savefig(workspace / "plot", format="png", dpi=110, metadata={"Software": _MAKER})
        publish(workspace / "plot", path)


def _draw_schema(axes: Axes, node_types: list[Any], relations: list[Any]) -> None:
    turns = np.exp(2j * np.pi * np.arange(len(node_types)) / max(len(node_types), 1))
    places = {nodes["name"]: turn for nodes, turn in zip(node_types, turns, strict=True)}
    names = collections.defaultdict(list)
    for edges in relations:
        names[edges["src"], edges["dst"]].append(f"{edges['name']} ({edges['num_edges']:,})")
    centered: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 8}
    for (src, dst), listed in names.items():
        start, end = places[src], places[dst]
        middle = (start + end) / 2 - 0.15j * (end - start)
        if src == dst:
            start, end, middle = start - 0.2 + 0.1j, start + 0.2 + 0.1j, start + 0.55j
        bend = f"arc3,rad={-1.4 if src == dst else 0.3}"
        gap = 2 if src == dst else 26
        style = {
            "arrowstyle": "-|>",
            "color": "grey",
            "connectionstyle": bend,
            "shrinkA": gap,
            "shrinkB": gap,
        }
        axes.annotate("", (end.real, end.imag), (start.real, start.imag), arrowprops=style)
        axes.text(middle.real, middle.imag, "\n".join(listed), backgroundcolor="white", **centered)
    for nodes, place in zip(node_types, turns, strict=True):
        box = {"boxstyle": "round", "facecolor": "lightblue"}
        axes.text(
            place.real, place.imag, f"{nodes['name']}\n{nodes['num_nodes']:,}", bbox=box, **centered
        )
    axes.set(xlim=(-1.6, 1.6), ylim=(-1.4, 1.8), title="Schema", aspect="equal")
    axes.set_axis_off()


def _draw_degrees(axes: Axes, edges: dict[str, Any]) -> None:
    for side, marker in (("in", "o"), ("out", "x")):
        degrees = edges[f"{side}_degree"]
        points = np.reshape(degrees["distribution"], (-1, 2)).T
        axes.plot(*points, marker, markersize=3, label=f"{side}: max {degrees['max']:,}")
    axes.set(
        title=f"{edges['src']}:{edges['name']}:{edges['dst']}", xlabel="Degree", ylabel="Nodes"
    )
    for axis, set_scale in ((axes.xaxis, axes.set_xscale), (axes.yaxis, axes.set_yscale)):
        set_scale("symlog", linthresh=1, linscale=0.3)
        axis.set_major_formatter("{x:,.0f}")
    axes.set(xlim=(-0.3, None), ylim=(0, None))
    axes.legend()
