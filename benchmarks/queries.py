"""Graph-Learn's queries by sparse 64-bit ids: ours, NumPy with pandas, and Graph-Learn's own.

    python queries.py GRAPH [--graph-learn PYTHON]

PYTHON is an interpreter that has graph-learn 1.1.0, which needs Python 3.8. Each rival runs
as it comes and with a tuned allocator. `two_hops` draws 15 and 10 neighbours with replacement from
1,024 seeds and reads their ids and features; `lookup` reads the features of 100,000 ids.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import graphs
from timing import TUNED

SEEDS, FANOUTS, LOOKUPS = 1024, [15, 10], 100_000


def sparse_ids(count):
    return np.random.default_rng(0).choice(2**62, count, replace=False)


def through_interface(g):
    sampler = g.neighbor_sampler(["edge"] * len(FANOUTS), FANOUTS, "random")

    def two_hops(seeds):
        return [(layer.nodes.ids, layer.nodes.float_attrs) for layer in sampler.get(seeds).layers]

    return two_hops, lambda ids: g.get_nodes("node", ids).float_attrs


def edgewise_side(g, ids):
    import edgewise as ew
    import edgewise.graphlearn as gl
    from edgewise.ids import Ids
    from edgewise.parts import NodeSet

    graph = ew.Graph(g["edge_index"], ndata={"x": g["x"]})
    graph.node_sets["node"] = NodeSet(Ids.of("node", ids), graph.ndata)
    return through_interface(gl.Graph(graph))


def numpy_side(g, ids):
    import pandas as pd
    import scipy.sparse

    index, x, rng = pd.Index(ids), g["x"], np.random.default_rng(0)
    src, dst = g["edge_index"].astype(np.int32)
    rows = scipy.sparse.csr_array((dst, (src, np.arange(len(src)))))  # a counting sort by source
    offsets, neighbors = rows.indptr.astype(np.int64), rows.data
    offsets = np.pad(offsets, (0, len(ids) + 2 - len(offsets)), "edge")  # node -1 has no edges

    def features(nodes):
        found = x.take(nodes, axis=0, mode="wrap")
        found[nodes < 0] = 0
        return found

    def two_hops(seeds):
        nodes, layers = index.get_indexer(seeds), []
        for fanout in FANOUTS:
            starts = offsets[nodes.ravel()]
            degrees = np.maximum(offsets[nodes.ravel() + 1] - starts, 0)[:, None]
            places = (rng.random((len(starts), fanout)) * degrees).astype(np.int64) + starts[
                :, None
            ]
            nodes = np.where(degrees > 0, neighbors.take(places, mode="clip"), -1)
            layers.append((np.where(nodes < 0, 0, ids.take(nodes, mode="wrap")), features(nodes)))
        return layers

    return two_hops, lambda wanted: features(index.get_indexer(wanted))


def graph_learn_side(g, ids):
    import graphlearn as gl

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # it writes its log here
        with open("nodes", "w") as nodes:
            nodes.write("id:int64\tattrs:string\n")
            layout = "%d\t" + ":".join(["%.4f"] * g["x"].shape[1]) + "\n"
            nodes.writelines(layout % (ids[node], *row.tolist()) for node, row in enumerate(g["x"]))
        np.savetxt(
            "edges", ids[g["edge_index"].T], "%d", "\t", header="src:int64\tdst:int64", comments=""
        )
        decoder = gl.Decoder(attr_types=["float"] * g["x"].shape[1])
        graph = (
            gl.Graph()
            .node("nodes", "node", decoder)
            .edge("edges", ("node", "node", "edge"), gl.Decoder())
        )
        return through_interface(graph.init())


SIDES = {"edgewise": edgewise_side, "numpy": numpy_side, "graph-learn": graph_learn_side}


def milliseconds(call, inputs, calls):
    stream = itertools.cycle(inputs)
    return (
        1e3 * np.median(timeit.repeat(lambda: call(next(stream)), number=calls, repeat=7)) / calls
    )


def time_side(side, name):
    g = graphs.load(name)
    ids, rng = sparse_ids(len(g["y"])), np.random.default_rng(1)
    two_hops, lookup = SIDES[side](g, ids)
    times = {
        "two_hops": milliseconds(two_hops, rng.choice(ids, (21, SEEDS)), 3),
        "lookup": milliseconds(lookup, rng.choice(ids, (21, LOOKUPS)), 3),
        "one_id": milliseconds(lookup, rng.choice(ids, (7000, 1)), 1000),
    }
    print(json.dumps(times), flush=True)
    os._exit(0)  # Graph-Learn's threads would keep it waiting


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", choices=graphs.SHAPES)
    parser.add_argument("--graph-learn", metavar="PYTHON")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.side:
        time_side(args.side, args.graph)
    rivals = {
        "numpy": sys.executable,
        **({"graph-learn": args.graph_learn} if args.graph_learn else {}),
    }
    runs = [("edgewise", sys.executable, {})]
    runs += [
        (side, python, tunables) for side, python in rivals.items() for tunables in ({}, TUNED)
    ]
    ours = None
    for side, python, tunables in runs:
        command = [python, Path(__file__).resolve(), args.graph, "--side", side]
        output = subprocess.check_output(command, env={**os.environ, **tunables})
        times = json.loads(output.splitlines()[-1])
        ours = ours or times
        cells = (f"{task} {ms:.4g} ms ({ms / ours[task]:.2f}x)" for task, ms in times.items())
        print(f"{side + ', tuned' * bool(tunables):<20}", *cells, sep="  ")


if __name__ == "__main__":
    main()
