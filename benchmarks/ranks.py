"""The memory of `edgewise train` at several numbers of ranks on one host. Linux only.

    python benchmarks/ranks.py FOLDER

Pss counts a page that n processes share as 1/n in each, so its sum is what the job takes.
"""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np

import edgewise as ew
import graphs

NODES, EDGES, FEATURES, CLASSES = 1_000_000, 25_000_000, 200, 47


def make_store(path):
    """Directed, so that training adds the reverses, and with features that it standardises."""
    made = graphs.generate(NODES, EDGES, FEATURES, CLASSES, 0.01)
    part = np.arange(NODES) % 100
    masks = {f"{name}_mask": part == at for at, name in enumerate(("train", "val", "test"))}
    columns = {"x": made["x"], "y": made["y"], **masks}
    ew.Graph(made["edge_index"][:, :EDGES], NODES, columns).save(path)


def megabytes(processes, field):
    lines = (Path(f"/proc/{own.pid}/smaps_rollup").read_text().splitlines() for own in processes)
    return sum(int(row.split()[1]) for own in lines for row in own if row.startswith(field)) / 1024


def measure(store, size):
    """After the first epoch. The ranks get torchrun's environment, so that their ids are known."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        job = {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": probe.getsockname()[1],
            "WORLD_SIZE": size,
        }
    words = [sys.executable, "-m", "edgewise", "train", store, store.with_name(f"run{size}")]
    ranks = []
    try:
        for rank in range(size):
            own = job | {"LOCAL_WORLD_SIZE": size, "RANK": rank, "LOCAL_RANK": rank}
            environment = os.environ | {name: str(value) for name, value in own.items()}
            ranks.append(subprocess.Popen(words, env=environment, stdout=subprocess.PIPE))
        next(line for line in ranks[0].stdout if line.startswith(b"Epoch"))
        return [megabytes(ranks, f"{field}:") for field in ("Pss", "Pss_File", "Pss_Anon", "Rss")]
    finally:
        for process in reversed(ranks):  # the others would complain of the first one's end
            process.kill()
        for process in ranks:
            process.wait()
        for checkpoint in store.parent.glob(f"run{size}.checkpoint-*.safetensors"):
            checkpoint.unlink()


def main():
    store = Path(sys.argv[1]) / "ranks.ew"
    if not store.exists():
        store.parent.mkdir(parents=True, exist_ok=True)
        make_store(store)
    print(f"The store has {store.stat().st_size >> 20} MB")
    print("| Ranks | Pss | Of that, files | Anonymous | Rss |\n|---|---|---|---|---|")
    for size in (1, 2, 4):
        print(f"| {size} | {' | '.join(f'{mb:,.0f}' for mb in measure(store, size))} |", flush=True)


if __name__ == "__main__":
    main()
