"""Imports a tenth of a graph and all of it, with and without a memory limit, each in a new process.

python benchmarks/import_limit.py products [--limit 1G] [--format csv] [--ids text] [-- OPTION...]
"""

import argparse
import hashlib
import os
import sys
import tempfile
import time
from pathlib import Path

import graphs
from importing import FORMATS, IDS, write_tables

# The child reports its own peak: its ru_maxrss would count this process's memory before exec too.
COMMAND = """
import atexit, re, sys
from edgewise.cli import main
report = open(sys.argv.pop(1), "w")
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(peak(), file=report, flush=True))
main()
"""


def a_tenth_of(name: str) -> str:
    nodes, edges, *rest = graphs.SHAPES[name]
    graphs.SHAPES[f"{name}-tenth"] = (nodes // 10, edges // 10, *rest)
    return f"{name}-tenth"


def run(store: Path, tables: list[Path], options: list[str]) -> dict[str, float]:
    report = store.with_suffix(".peak")
    arguments = [report, "import", store, "--nodes", tables[0], "--edges", tables[1], *options]
    command = [sys.executable, "-c", COMMAND, *map(str, arguments)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    child = os.posix_spawn(sys.executable, command, os.environ, file_actions=quiet)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit("the import failed")
    return {
        "seconds": time.perf_counter() - start,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "peak MB": int(report.read_text()) * 1024 / 1e6,
        "store MB": store.stat().st_size / 1e6,
    }


def show(title: str, figures: dict[str, float]) -> None:
    print(f"{title:<28}", ", ".join(f"{v:.1f} {name}" for name, v in figures.items()), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", choices=graphs.SHAPES)
    parser.add_argument("options", nargs="*", help="more for edgewise import, after --")
    parser.add_argument("--limit", default="1G")
    parser.add_argument("--format", choices=FORMATS, default="parquet")
    parser.add_argument("--ids", choices=IDS, default="dense")
    parser.add_argument("--folder", type=Path, help="where to keep the tables between runs")
    arguments = parser.parse_intermixed_args()
    ways = {"no limit": [], arguments.limit: ["--memory-limit", arguments.limit]}
    results: dict[str, list[dict[str, float]]] = {way: [] for way in ways}
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        for name in (a_tenth_of(arguments.graph), arguments.graph):
            folder = arguments.folder or Path(scratch)
            tables = write_tables(name, arguments.format, arguments.ids, folder)
            store, digests = Path(scratch, "graph.ew"), set()
            for way, limit in ways.items():
                results[way].append(run(store, tables, arguments.options + limit))
                show(f"{name}, {way}", results[way][-1])
                with store.open("rb") as file:
                    digests.add(hashlib.file_digest(file, "sha256").digest())
                store.unlink()
            if len(digests) > 1:
                sys.exit("the stores differ")
    for way, (tenth, whole) in results.items():
        show(f"growth, {way}", {f"x {name}": whole[name] / tenth[name] for name in whole})


if __name__ == "__main__":
    main()
