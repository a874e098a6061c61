"""Times every public feature, through each interface, on inputs that nothing was tuned on.

    python survey.py --peers FOLDER --data FOLDER [--inputs NAME...] [--only REGEX]

A ratio is the rival's time over ours, so the smallest ones are where to look next. The rivals run
with the tuned allocator of run.py. survey_features.py lists what is timed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from survey_features import FEATURES
from survey_inputs import INPUTS, Input
from timing import TUNED

SECONDS, CALLS = 0.1, 5  # the least for a figure, so that one garbage collection cannot decide it


def milliseconds(call):
    """The median call after two, which may make plans. A slow call is made less often."""
    times = []
    while (sum(times[2:]) < SECONDS or len(times[2:]) < CALLS) and sum(times) < 2.5:
        start = time.perf_counter()
        own = call()
        times.append(own if type(own) is float else time.perf_counter() - start)
    times = sorted(times[2:] or times[-1:])
    return 1e3 * times[len(times) // 2]


def chosen(args, name):
    return [f for f in FEATURES if re.search(args.only, f.name) and name not in f.not_on]


def time_side(args):
    warnings.simplefilter("ignore")
    (name,) = args.inputs
    if args.side == "edgewise":
        import edgewise.pyg  # noqa: F401  # before PyG, which cannot import itself on every PyTorch
    given = Input(name, args.data, args.folder)
    for feature in chosen(args, name):
        if args.side in ("edgewise", feature.environment):
            make = feature.ours if args.side == "edgewise" else feature.theirs
            print(json.dumps({feature.name: milliseconds(make(given))}), flush=True)


def measure(args, name, side, folder):
    python = sys.executable if side == "edgewise" else args.peers / side / "bin/python"
    command = [python, __file__, *sys.argv[1:], "--side", side, "--inputs", name]
    variables = {} if side == "edgewise" else {"DGLBACKEND": "pytorch", **TUNED}
    output = subprocess.check_output([*command, "--folder", folder], env=os.environ | variables)
    rows = [json.loads(line) for line in output.splitlines() if line.startswith(b"{")]
    return {feature: ms for row in rows for feature, ms in row.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True, help="has musae-facebook/")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--only", default="", help="matches the features' names")
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        time_side(args)
        return
    cells = {}
    for name in args.inputs:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = measure(args, name, "edgewise", folder), {}
            for side in sorted({feature.environment for feature in chosen(args, name)}):
                theirs |= measure(args, name, side, folder)
        for feature, ms in ours.items():
            rounded = float(f"{ms:.3g}")
            cells[feature, name] = f"{rounded:,g} ms, {theirs[feature] / ms:.2f}"
    print("| Feature | Rival |", " | ".join(args.inputs), "|")
    print("|---" * (2 + len(args.inputs)) + "|")
    for feature in FEATURES:
        if any(row := [cells.get((feature.name, name), "") for name in args.inputs]):
            print(f"| {feature.name} | {feature.rival} |", " | ".join(row), "|")


if __name__ == "__main__":
    main()
