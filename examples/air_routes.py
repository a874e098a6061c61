"""Imports air-routes by its type column, then learns runway lengths and suggests new routes.

    python air_routes.py FOLDER OUT [--epochs N]

FOLDER holds air-routes-latest-nodes.csv and air-routes-latest-edges.csv, from
github.com/krlawrence/graph. The store, the runs and the predictions go in OUT.
"""

import argparse
import csv
import shlex
from pathlib import Path

import edgewise as ew
from edgewise.cli import app


def edgewise(*words):
    """Runs the command, as a shell would."""
    words = [str(word) for word in words]
    print(f"\n$ edgewise {shlex.join(words)}")
    app(words, standalone_mode=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--epochs", type=int)
    args = parser.parse_args()
    out, length = args.out, ["--epochs", args.epochs] if args.epochs else []
    out.mkdir(parents=True, exist_ok=True)
    store = out / "air.ew"
    nodes, edges = (args.folder / f"air-routes-latest-{kind}.csv" for kind in ("nodes", "edges"))

    # The column ~label makes airports, countries and continents. Only airports have features.
    edgewise("import", store, "--nodes", nodes, "--edges", edges)
    edgewise("train", store, out / "runways", "--task", "regression", "--label", "longest", *length)
    edgewise("predict", store, out / "runways", "--out", out / "runways.csv")
    edgewise("train", store, out / "routes", "--task", "link", "--edge-type", "route", *length)
    edgewise("predict", store, out / "routes", "--out", out / "routes.csv", "--top-k", 5)

    airports = ew.open(store)["airport"]
    with open(out / "routes.csv", newline="") as file:
        routes = [(row["src"], row["dst"]) for row in csv.DictReader(file)]
    codes = airports.code[airports.index_of(routes)]
    print("\nNew routes from Austin:", ", ".join(codes[codes[:, 0] == "AUS", 1]))


if __name__ == "__main__":
    main()
