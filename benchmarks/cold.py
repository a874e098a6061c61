"""Loading from a store that is not in the page cache, beside numpy.memmap gathers of the same rows.

    python cold.py FOLDER [--nodes N] [--width N] [--fanouts N,N] [--batch-size N] [--batches N]

The store is made in FOLDER if it is not there. Before each timing it is evicted with posix_fadvise.
Edgewise's time runs from opening the store to the last batch, with sampling, checksums and
reading the edges. The peers are handed each batch's rows, and map the same bytes of the same file.
"""

import argparse
import ctypes
import itertools
import json
import mmap
import os
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

import edgewise as ew
import graphs
from edgewise.arrays import to_array
from edgewise.columns import Column

DEGREE, CLASSES, PERIOD = 14, 16, 65 * 1024
MAP_FIXED = 0x10


def repeated(block, rows):
    """A table of that block over and over, which takes the memory of one."""
    space = mmap.mmap(-1, -(-rows // len(block)) * block.nbytes, mmap.MAP_PRIVATE, mmap.PROT_READ)
    start, map_at = np.frombuffer(space, np.uint8).ctypes.data, ctypes.CDLL(None).mmap
    map_at.restype, flags = ctypes.c_void_p, mmap.MAP_SHARED | MAP_FIXED
    with tempfile.TemporaryFile() as file:
        file.write(block)
        file.flush()
        for at in range(start, start + len(space), block.nbytes):
            where = ctypes.c_void_p(at), ctypes.c_size_t(block.nbytes)
            assert map_at(*where, mmap.PROT_READ, flags, file.fileno(), ctypes.c_long(0)) == at
    table = np.frombuffer(space, block.dtype, rows * block.shape[1]).reshape(rows, -1)
    return Column(to_array(table))


def store_in(folder, nodes, width):
    """Its labels show in the features. 50,000 nodes train, and 5,000 each validate and test."""
    path = folder / f"cold-{nodes}-{width}.ew"
    if not path.exists():
        edges = graphs.generate(nodes, nodes * DEGREE // 2, 1, CLASSES, 0)["edge_index"]
        rng, y = np.random.default_rng(0), np.arange(nodes) % CLASSES
        block = rng.standard_normal((PERIOD, width), np.float32)
        block[np.arange(PERIOD), np.arange(PERIOD) % CLASSES] += 4
        part = np.digitize(rng.permutation(nodes), [50_000, 55_000, 60_000])
        masks = {f"{name}_mask": part == at for at, name in enumerate(["train", "val", "test"])}
        ew.Graph(edges, nodes, {"x": repeated(block, nodes), "y": y, **masks}).save(path)
    return path


def store_arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nodes", type=int, default=4_000_000)
    parser.add_argument("--width", type=int, default=256)
    return parser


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
    parser = store_arguments(__doc__)
    parser.add_argument("--fanouts", type=lambda text: json.loads(f"[{text}]"), default=[10, 10])
    parser.add_argument("--batch-size", type=int, default=512)
    parser.add_argument("--batches", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sides", default="", help="a pattern for the names of those to run")
    options = parser.parse_args()
    path = store_in(options.folder, options.nodes, options.width)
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
    sides = {name: load for name, load in sides.items() if re.search(options.sides, name)}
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
