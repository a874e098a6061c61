"""An epoch of loading from Ladybug: ours, its own PyG backend, and plain queries by id.

    python ladybug_loading.py [--graph arxiv] [--sides SIDE...]

Every side reads `x` and `y` of each batch, in a process of its own. The peers get their batches'
nodes from Edgewise's sampler, so only their fetching counts against them. Sides that fetch every
row anew are timed on a few batches, and scaled to the epoch.
"""

import argparse
import functools
import itertools
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ladybug
import numpy as np
import pyarrow as pa
import torch

import edgewise as ew
import graphs
from workloads import BATCH, FANOUT

FEW_BATCHES = 8
QUERY = "UNWIND $ids AS i MATCH (n:paper {id: i}) RETURN n.id, n.x, n.y"


def prepare(g, folder):
    width = g["x"].shape[1]
    x = pa.FixedSizeListArray.from_arrays(g["x"].ravel(), width)
    tables = {
        "paper": pa.table({"id": np.arange(len(x)), "x": x, "y": g["y"]}),
        "cites": pa.table(dict(zip(("src", "dst"), g["edge_index"], strict=True))),
    }
    with ladybug.Database(folder / "db") as database, ladybug.Connection(database, 1) as connection:
        connection.execute(
            f"CREATE NODE TABLE paper(id INT64 PRIMARY KEY, x FLOAT[{width}], y INT64)"
        )
        connection.execute("CREATE REL TABLE cites(FROM paper TO paper)")
        for name, rows in tables.items():
            connection.execute(f"COPY {name} FROM $rows", {"rows": rows})
    for features in ("local", "remote"):
        start = time.perf_counter()
        ew.ladybug.Source(folder / "db").snapshot(folder / f"{features}.ew", features)
        print(f"{features} snapshot: {time.perf_counter() - start:.2f} s")


def epoch_seconds(g, graph, read, batches=None, epochs=1):
    """The last epoch's. `read` gives a batch's x and y."""
    seeds = graph.index_of(g["train"])
    loader = ew.NeighborLoader(graph, FANOUT, seeds, BATCH, shuffle=True, seed=0)
    for _ in range(epochs):
        start = time.perf_counter()
        for batch in itertools.islice(loader, batches):
            x, _ = read(batch)
        seconds = time.perf_counter() - start
    if not np.array_equal(x, g["x"][graph.id_of(batch.n_id)]):
        raise SystemExit("the features are wrong")
    return seconds * len(loader) / min(batches or len(loader), len(loader))


def ours(g, folder, store, share=None, **timing):
    options = {} if share is None else {"cache_size": int(share * g["x"].nbytes)}
    graph = ew.open(folder / store, **options)
    return epoch_seconds(g, graph, lambda batch: (batch.x, batch.y), **timing)


def own_backend(g, folder):
    import edgewise.pyg  # noqa: F401  # before PyG, which cannot import itself on every PyTorch

    features, _ = ladybug.Database(folder / "db").get_torch_geometric_remote_backend()
    features.get_all_tensor_attrs()

    def read(batch):
        return [features.get_tensor("paper", name, batch.n_id) for name in "xy"]

    return epoch_seconds(g, ew.open(folder / "local.ew"), read, FEW_BATCHES)


def by_id(g, folder, tuned):
    """Through Arrow and the primary key. Tuned, it sorts the ids and splits them over threads."""
    database, graph = ladybug.Database(folder / "db", read_only=True), ew.open(folder / "local.ew")
    threads = ThreadPoolExecutor(torch.get_num_threads())

    def query(ids):
        with ladybug.Connection(database) as connection:
            return connection.execute(QUERY, {"ids": ids.tolist()}).get_as_arrow(-1)

    def read(batch):
        ids = graph.id_of(batch.n_id).numpy()
        pieces = np.array_split(np.sort(ids), len(ids) // 4096 + 1) if tuned else [ids]
        found, x, y = pa.concat_tables(threads.map(query, pieces)).combine_chunks().columns
        order = np.empty(graph.num_nodes, np.int64)
        order[found] = np.arange(len(ids))
        x = x.chunk(0).flatten().to_numpy().reshape(len(ids), -1)
        return x[order[ids]], y.to_numpy()[order[ids]]

    return epoch_seconds(g, graph, read, FEW_BATCHES)


SIDES = {
    "local": functools.partial(ours, store="local.ew"),
    "remote, first epoch": functools.partial(ours, store="remote.ew"),
    "remote, second epoch": functools.partial(ours, store="remote.ew", epochs=2),
    "remote, half cached": functools.partial(
        ours, store="remote.ew", share=0.5, batches=FEW_BATCHES, epochs=2
    ),
    "remote, no cache": functools.partial(ours, store="remote.ew", share=0, batches=FEW_BATCHES),
    "own backend": own_backend,
    "by id": functools.partial(by_id, tuned=False),
    "by id, tuned": functools.partial(by_id, tuned=True),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", default="arxiv", choices=graphs.SHAPES)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--prepared", type=Path, help="runs the sides here, on an earlier folder")
    args = parser.parse_args()
    g = graphs.load(args.graph)
    if args.prepared:
        for side in args.sides:
            print(f"{side:<22} {SIDES[side](g, args.prepared):8.3f} s", flush=True)
        return
    with tempfile.TemporaryDirectory() as folder:
        prepare(g, Path(folder))
        for side in args.sides:
            own = "--graph", args.graph, "--prepared", folder, "--sides", side
            if status := subprocess.call([sys.executable, __file__, *own]):
                print(f"{side:<22} ended with status {status}", flush=True)


if __name__ == "__main__":
    main()
