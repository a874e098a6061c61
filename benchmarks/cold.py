"""Loading from a store that is not in the page cache, beside numpy.memmap gathers of the same rows.

    python cold.py FOLDER [--nodes N] [--width N] [--fanouts N,N] [--batch-size N] [--batches N]

The store is made in FOLDER if it is not there. Before each timing it is evicted with posix_fadvise.
Edgewise's time runs from opening the store to the last batch, with sampling, checksums and
reading the edges. The peers are handed each batch's rows, and map the same bytes of the same file.
"""

import argparse
import itertools
import json
import mmap
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

import edgewise as ew
import graphs
from edgewise.columns import Column

DEGREE, CLASSES, BLOCK_ROWS = 14, 16, 50_000


def make_store(path, nodes, width):
    graph = graphs.generate(nodes, nodes * DEGREE // 2, 1, CLASSES, 0)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryFile(dir=path.parent) as file:
        for start in range(0, nodes, BLOCK_ROWS):
            file.write(rng.random((min(BLOCK_ROWS, nodes - start), width), np.float32))
        file.flush()
        x = np.memmap(file, np.float32, "r+", shape=(nodes, width))
        ew.Graph(graph["edge_index"], nodes, {"x": x, "y": graph["y"]}).save(path)


def evict(path):
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def bytes_read():
    with open("/proc/self/io") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith("read_bytes"))


def batches_of(path, options, columns):
    loader = ew.NeighborLoader(
        ew.open(path),
        options.fanouts,
        None,
        options.batch_size,
        shuffle=True,
        seed=0,
        columns=columns,
    )
    return itertools.islice(loader, options.batches)


def ours(path, options):
    for batch in batches_of(path, options, ["x"]):
        x = batch.x
    return x.numpy()


def features_of(path):
    return ew.open(path).node_set().data.column("x")


def gathers(path, rows):
    """The peers' job and no more."""
    table = features_of(path)
    for indices in rows:
        x = table.take(Column.of(indices))
    return np.asarray(x)


def peer(path, layout, rows, ordered, advice, threads):
    table = np.memmap(path, np.float32, "r", *layout)
    if advice is not None:
        table.base.madvise(advice)

    def gather(indices):
        if not ordered:
            return table.take(indices, 0)
        order = indices.argsort()
        x = np.empty((len(indices), table.shape[1]), table.dtype)
        x[order] = table.take(indices[order], 0)
        return x

    with ThreadPoolExecutor(threads) as pool:
        for x in pool.map(gather, rows):
            last = x
    return last


def layout_of(path):
    """Where `x` lies in the file, and its shape."""
    table = features_of(path)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(bytes(table.take(Column.of([0])))), table.shape


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nodes", type=int, default=4_000_000)
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--fanouts", type=lambda text: json.loads(f"[{text}]"), default=[10, 10])
    parser.add_argument("--batch-size", type=int, default=512)
    parser.add_argument("--batches", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    path = options.folder / f"cold-{options.nodes}-{options.width}.ew"
    if not path.exists():
        make_store(path, options.nodes, options.width)
    rows = [batch.n_id.numpy() for batch in batches_of(path, options, [])]
    given, threads = (path, layout_of(path), rows), torch.get_num_threads()
    sides = {
        "edgewise": lambda: ours(path, options),
        "edgewise, gathers alone": lambda: gathers(path, rows),
        "plain": lambda: peer(*given, False, None, 1),
        "sorted": lambda: peer(*given, True, None, 1),
        "sorted, threads": lambda: peer(*given, True, None, threads),
        "sorted, threads, MADV_RANDOM": lambda: peer(*given, True, mmap.MADV_RANDOM, threads),
        "sorted, threads, MADV_HUGEPAGE": lambda: peer(*given, True, mmap.MADV_HUGEPAGE, threads),
    }
    print(f"{path.stat().st_size / 1e9:.1f} GB, {np.mean([*map(len, rows)]):,.0f} rows a batch")
    expected, runs = ours(path, options), {name: [] for name in sides}
    for _, (name, load) in itertools.product(range(options.repeats), sides.items()):
        evict(path)
        before, start = bytes_read(), time.perf_counter()
        x = load()
        runs[name].append((time.perf_counter() - start, bytes_read() - before))
        assert np.array_equal(x, expected)
    for name, own in runs.items():
        seconds, read = map(statistics.median, zip(*own, strict=True))
        print(f"{name:32}{seconds:8.2f} s{read / 1e9:8.2f} GB read")


if __name__ == "__main__":
    main()
