"""Draws docs/speed.png from the main job's table in docs/benchmarks.md: `python chart.py`."""

import itertools
import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
COLOURS = {"arxiv": "#4477aa", "products": "#66ccee"}


def rows():
    """Each one's task, graph, ratio and goal."""
    section = (DOCS / "benchmarks.md").read_text().partition("## The main job")[2]
    lines = itertools.dropwhile(lambda line: not line.startswith("|-"), section.splitlines())
    task = ""
    for line in itertools.takewhile(bool, itertools.islice(lines, 1, None)):
        first, graph, _, _, ratio, goal = (cell.strip(" `*") for cell in line.split("|")[1:-1])
        task = re.match(r"\w*", first)[0] or task
        yield task, graph, float(ratio), float(goal)


def main():
    figure, table = Figure((7, 3.2), layout="constrained"), list(rows())
    axes, tasks = figure.subplots(), list(dict.fromkeys(row[0] for row in table))
    for shift, (graph, colour) in zip((-0.2, 0.2), COLOURS.items(), strict=True):
        names, _, ratios, goals = zip(*(row for row in table if row[1] == graph), strict=True)
        places = [tasks.index(name) + shift for name in names]
        bars = axes.bar(places, ratios, 0.38, color=colour, label=graph)
        axes.bar_label(bars, fmt="%.1f", label_type="center")
        marks = axes.scatter(places, goals, 700, "black", marker="_", zorder=3)
    marks.set_label("goal")
    axes.set_xticks(range(len(tasks)), tasks)
    axes.set_ylabel("Times faster than the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, markerscale=0.6, ncols=3)
    figure.savefig(DOCS / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
