"""Graphs from tables: files, data frames and any other Arrow stream."""

import warnings
from typing import Any

from edgewise.graph import Graph, Path
from edgewise.tables.importing import import_tables
from edgewise.tables.options import Options

__all__ = ["from_tables"]


def from_tables(
    nodes: Any = None, edges: Any = None, *, store: Path | None = None, **options: Any
) -> Graph:
    """The graph of a node table and an edge table, either of which may be left out.

    A table is the path of a CSV, TSV, Parquet or JSON Lines file, gzipped or not, or an object with
    `__arrow_c_stream__`, such as a pandas, Polars or PyArrow table. A list of them is read as one.
    For several types, pass `nodes={type: table}` and `edges={(src, relation, dst): table}`, or
    name the columns that hold each row's type with `node_type` and `edge_type`.

    With a `store` the graph is saved there too, which is faster than saving it afterwards. A
    `memory_limit`, such as "1G", then bounds the process's resident memory by spilling to disk.

    Columns get their roles by name, and `options` are those of `edgewise import` with underscores:
    `id`, `src`, `dst`, `label`, `split`, `features`, `undirected`, `unknown_nodes` and the others
    in docs/import.md. One warning lists whatever was filled, skipped or assumed.
    """
    imported = import_tables(nodes, edges, Options(**options), store)
    if imported.notes:
        warnings.warn("\n".join(imported.notes), stacklevel=2)
    return imported.graph
