"""Loading from shards in Ray actors on this machine, beside the single store.

    python shards.py [--graphs arxiv] [--parts 2] [--methods metis hash]

Times are for a batch, in the steady state. `sample` reads `n_id`, `e_id` and `edge_index`, and
`load` also `x` and `y`. Traffic is what the trainer's process sends and receives for `load`.
"""

import argparse
import tempfile
import time

import edgewise as ew
import graphs
from timing import per_batch
from workloads import BATCH, FANOUT

READ = {"sample": ("n_id", "e_id", "edge_index"), "load": ("n_id", "e_id", "edge_index", "x", "y")}


def loader_of(graph, seeds, task):
    return ew.NeighborLoader(graph, FANOUT, seeds, BATCH, shuffle=True, seed=0, columns=READ[task])


def batch_ms(graph, seeds, task):
    def read(batch):
        return [getattr(batch, name) for name in READ[task]]

    return per_batch(loader_of(graph, seeds, task), read, repeats=5)


def traffic(graph, seeds):
    loader, before = loader_of(graph, seeds[: 10 * BATCH], "load"), graph.get_traffic()
    nodes = sum(batch.num_nodes for batch in loader) / len(loader)
    own = {name: (n - before[name]) / len(loader) for name, n in graph.get_traffic().items()}
    return (
        f"{nodes:,.0f} nodes, {own['requests']:.1f} requests, {own['sent'] / 1e6:.2f} MB sent, "
        f"{own['received'] / 1e6:.1f} MB received"
    )


def compare(store, seeds, folder, parts, method):
    start = time.perf_counter()
    cut = ew.distributed.partition(store, folder, parts, method).edge_cut / store.num_edges
    print(f"{parts} by {method}: cut {cut:.1%} in {time.perf_counter() - start:.1f} s")
    with ew.distributed.open(folder) as shards:
        print(f"  {traffic(shards, seeds)}")
        for task in READ:
            one, many = (batch_ms(graph, seeds, task) for graph in (store, shards))
            print(
                f"  {task}: store {one:.1f} ms, shards {many:.1f} ms ({many / one:.2f}x)",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["arxiv"], choices=graphs.SHAPES)
    parser.add_argument("--parts", nargs="+", type=int, default=[2])
    parser.add_argument("--methods", nargs="+", default=["auto"])
    args = parser.parse_args()
    for name in args.graphs:
        print(name)
        g = graphs.load(name)
        with tempfile.TemporaryDirectory() as folder:
            ew.Graph(g["edge_index"], ndata={"x": g["x"], "y": g["y"]}).save(f"{folder}/g.ew")
            for parts in args.parts:
                for method in args.methods:
                    compare(
                        ew.open(f"{folder}/g.ew"), g["train"], f"{folder}/shards", parts, method
                    )


if __name__ == "__main__":
    main()
