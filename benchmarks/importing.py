"""Times an import to a saved store beside DuckDB reading the same files into memory.

python benchmarks/importing.py arxiv [--formats csv parquet] [--ids dense sparse text]
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

import edgewise as ew
import graphs

FORMATS = ("csv", "parquet")
# How node number n is written: as it is, spread over 13 digits, or as a string.
IDS = {"dense": "{}", "sparse": "{} * 1000003 + 1000000000000", "text": "'node_' || {}"}


def write_tables(name: str, format: str, ids: str, folder: Path) -> list[Path]:
    """The node and edge files of a generated graph. Files that are there already are kept."""
    paths = [folder / f"{name}-{ids}-{table}.{format}" for table in ("nodes", "edges")]
    if all(path.exists() for path in paths):
        return paths
    graph = graphs.load(name)
    x, (src, dst) = graph["x"], graph["edge_index"]
    split = np.where(np.isin(np.arange(len(x)), graph["train"]), "train", "test")
    features = {f"feat{n}": column for n, column in enumerate(x.T)}
    tables = [
        (
            pa.table({"id": np.arange(len(x)), "label": graph["y"], "split": split, **features}),
            ["id"],
        ),
        (pa.table({"src": src, "dst": dst}), ["src", "dst"]),
    ]
    for (table, id_columns), path in zip(tables, paths, strict=True):
        spelled = ", ".join(f"{IDS[ids].format(column)} AS {column}" for column in id_columns)
        rows = duckdb.from_arrow(table).project(f"* REPLACE ({spelled})")
        draft = path.with_name("draft-" + path.name)
        getattr(rows, f"write_{format}")(str(draft))
        draft.rename(path)
    return paths


def read_with_duckdb(paths: list[Path], format: str, to_arrow: bool) -> float:
    start, held = time.perf_counter(), []
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar=false")
        for number, path in enumerate(paths):
            rows = getattr(database, f"read_{format}")(str(path))
            held.append(rows.to_arrow_table() if to_arrow else rows.create(f"table{number}"))
        return time.perf_counter() - start


def import_with_edgewise(paths: list[Path], store: Path) -> float:
    store.unlink(missing_ok=True)
    start = time.perf_counter()
    ew.from_tables(*paths, store=store)
    seconds = time.perf_counter() - start
    ew.trim_memory()  # or the next run would find its memory ready
    return seconds


def measure(name: str, format: str, ids: str, folder: Path, repeats: int = 3) -> dict[str, float]:
    """The best seconds of each side, and their ratio. DuckDB's are those of its faster way."""
    paths = write_tables(name, format, ids, folder)
    store = folder / f"{name}.ew"

    def best(run: Callable[[], float]) -> float:
        return min(run() for _ in range(repeats))

    table = best(lambda: read_with_duckdb(paths, format, to_arrow=False))
    arrow = best(lambda: read_with_duckdb(paths, format, to_arrow=True))
    ours = best(lambda: import_with_edgewise(paths, store))
    store.unlink()
    return {"edgewise": ours, "duckdb": min(table, arrow), "ratio": ours / min(table, arrow)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", choices=graphs.SHAPES)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--ids", nargs="+", choices=IDS, default=list(IDS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where to keep the tables between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for format, ids in itertools.product(arguments.formats, arguments.ids):
            folder = arguments.folder or Path(scratch)
            result = measure(arguments.graph, format, ids, folder, arguments.repeats)
            figures = "edgewise {edgewise:.3f} s, DuckDB {duckdb:.3f} s, ratio {ratio:.2f}"
            print(f"{arguments.graph} {format:<8}{ids:<7}{figures.format(**result)}", flush=True)


if __name__ == "__main__":
    main()
