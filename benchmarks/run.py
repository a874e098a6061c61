"""Times Edgewise and its peers on the same workloads, and prints the ratios.

    python run.py --peers FOLDER [--graphs NAME...] [--tasks NAME...]

FOLDER is where install-peers put them. Each peer runs as it comes and with a tuned allocator,
each task in a process of its own, and a ratio is the fastest of all those over our time.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

import graphs
from timing import TUNED

HERE = Path(__file__).parent
MODES = {"as it comes": {}, "tuned": TUNED}
SAMPLERS = ("typed", "weighted", "temporal", "temporal_last", "link")  # in samplers.py
# Through edgewise.pyg: the peers' task, and the peers that it is held against.
VIEWS = {"pyg_load": ("load", ["pyg"]), "pyg_collate": ("collate", ["dgl", "pyg"])}
REQUIRED = {
    "build": 1.5,
    "sample": 4,
    "load": 3,
    "train": 2,
    **dict.fromkeys(SAMPLERS, 3),
    "saint": 3,
    "cluster": 3,
    "walk": 3,
    "walk_weighted": 3,
    "node2vec": 3,
    "spmm_sum": 2,
    "spmm_max": 2,
    "spmm_weighted": 2,
    "sddmm_dot": 2.5,
    "edge_softmax": 2,
    "attention": 6,
    "attention_alone": 6,
    "gcn_epoch": 2,
    "gat_epoch": 2,
    "collate": 15,
    "gin_epoch": 2,
    "pyg_load": 3,
    "pyg_collate": 8,
}
# On products, a peer takes minutes or tens of GB for these.
NOT_ON_PRODUCTS = (
    "typed",  # which has a graph of its own
    "collate",  # likewise
    "pyg_collate",
    "gin_epoch",
    "cluster",
    "spmm_max",
    "spmm_weighted",
    "edge_softmax",
    "attention",
    "attention_alone",
    "gcn_epoch",
    "gat_epoch",
)
NOT_ON_HUB = ("walk_weighted", "node2vec")  # too slow in DGL, the only peer that has them
OTHER_TASKS = ("sizes", "memory", "import")


def measure(python, script, side, graph, task, threads, variables=None):
    script = "samplers.py" if task in SAMPLERS else script
    command = [python, HERE / script, side, graph, task, "--threads", str(threads)]
    environment = {**os.environ, "DGLBACKEND": "pytorch", **(variables or {})}
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    rows = [json.loads(line) for line in output.stdout.splitlines() if line.startswith("{")]
    for row in rows:
        print("tuned" if variables else "     ", json.dumps(row), file=sys.stderr, flush=True)
    return rows


def shown(milliseconds):
    return f"{milliseconds:,.{1 if milliseconds >= 3 else 3}f}"


def compare(args, graph, task):
    """One row of the table."""
    ours = measure(sys.executable, "ours.py", "edgewise", graph, task, args.threads)
    theirs, against = VIEWS.get(task, (task, args.against))
    times = [
        (row["ms"], f"{row['peer']}, {mode}", row.get("added MB"))
        for peer in against
        for mode, variables in MODES.items()
        for row in measure(
            args.peers / peer / "bin/python",
            "peers.py",
            peer,
            graph,
            theirs,
            args.threads,
            variables,
        )
    ]
    best, fastest, their_memory = min(times)
    (own,) = [row for row in ours if row["peer"] == "edgewise"]
    our_time = own["ms"]
    notes = "; ".join(f"{row['peer']} {shown(row['ms'])}" for row in ours if row is not own)
    if their_memory:
        notes += f"; adds {own['added MB']} MB, the peer {their_memory}"
    ratio = f"{best / our_time:.2f}" + ("" if best / our_time >= REQUIRED[task] else " (missed)")
    return (
        task,
        graph,
        shown(our_time),
        shown(best),
        fastest,
        ratio,
        str(REQUIRED[task]),
        notes,
    )


def describe(args, graph, task):
    """Lines for the figures that are not ratios to a peer."""
    if task == "import":
        command = [sys.executable, HERE / "importing.py", graph]
        return subprocess.check_output(command, text=True).splitlines()
    rows = measure(sys.executable, "ours.py", "edgewise", graph, task, args.threads)
    for peer in args.against if task == "sizes" else ():
        rows += measure(
            args.peers / peer / "bin/python", "peers.py", peer, graph, task, args.threads
        )
    return [", ".join(f"{key} {value}" for key, value in row.items()) for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--against", nargs="+", choices=["dgl", "pyg"], default=["dgl", "pyg"])
    parser.add_argument("--graphs", nargs="+", choices=graphs.SHAPES, default=["arxiv", "products"])
    tasks = [*REQUIRED, *OTHER_TASKS]
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    args = parser.parse_args()

    columns = "task", "graph", "Edgewise", "peer", "fastest peer", "ratio", "required", "also"
    table, lines = Table(*columns, title=f"Milliseconds on {args.threads} threads"), []
    for task in args.tasks:
        for graph in args.graphs:
            if task in {"products": NOT_ON_PRODUCTS, "hub": NOT_ON_HUB}.get(graph, ()):
                continue
            if task in REQUIRED:
                table.add_row(*compare(args, graph, task))
            else:
                lines += describe(args, graph, task)
    Console(width=None if sys.stdout.isatty() else 200).print(table)
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
