"""A third source, as docs/databases.md describes one, and what the tests of databases share."""

import random
import threading

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

import edgewise as ew
from edgewise.databases import EdgeTable, NodeTable, Schema, Source


class Tables(Source):
    """Arrow tables that come back in a new order every time. Edges do not declare their ends."""

    scheme = "tables"
    ids_per_fetch = 16
    latest = None

    def __init__(self, nodes, edges):
        self.nodes = {name: pa.table(table) for name, table in nodes.items()}
        self.edges = {name: pa.table(table) for name, table in edges.items()}
        self.fetches, self.scans, self.written = [], 0, []
        Tables.latest = self

    @classmethod
    def from_address(cls, address):
        return cls.latest

    @property
    def address(self):
        return "tables:latest"

    def schema(self):
        def types(table, keys):
            return {
                f.name: None if f.type == pa.binary() else f.type for f in [*table.schema][keys:]
            }

        return Schema(
            [NodeTable(name, t.schema[0].type, types(t, 1)) for name, t in self.nodes.items()],
            [EdgeTable(name, None, types(t, 3), True) for name, t in self.edges.items()],
        )

    def scan_nodes(self, table, columns):
        self.scans += 1
        return shuffled(self.nodes[table.name], 1, columns)

    def scan_edges(self, table, columns):
        self.scans += 1
        return shuffled(self.edges[table.name], 3, columns)

    def fetch(self, table, ids, columns):
        self.fetches.append((ids.to_pylist(), list(columns), threading.current_thread().name))
        rows = self.nodes[table.name]
        return shuffled(rows.filter(pc.is_in(rows[0], ids)), 1, columns)

    def write_nodes(self, table, batches):
        self.written = list(batches)
        return sum(map(len, self.written))

    write_edges = write_nodes

    @property
    def fetched(self):
        return [id for ids, *_ in self.fetches for id in ids]


def shuffled(table, keys, columns):
    order = pa.array(random.sample(range(len(table)), len(table)), pa.int64())
    places = [*range(keys), *(table.column_names.index(name, keys) for name in columns)]
    yield from table.select(places).take(order).to_batches(50)


def papers(count=120, width=12, seed=0):
    """Sorted as a snapshot sorts them."""
    rng = np.random.default_rng(seed)
    ids, kind = np.array([f"p{n:04}" for n in range(count)]), np.arange(count) % 3
    nodes = {"id": ids, "label": np.array(["ant", "bee", "cat"])[kind]}
    nodes |= {f"feat{n}": rng.normal(kind * (n % 2), 1) + n for n in range(width)}
    nodes["feat1"] = pa.array(nodes["feat1"], mask=np.arange(count) % 17 == 3)
    src, dst = np.unique(rng.integers(0, count, (2, 4 * count)), axis=1)
    edges = {"src": ids[src], "dst": ids[dst], "rank": np.zeros(len(src), np.int64)}
    return pa.table(nodes), pa.table(edges | {"weight": rng.random(len(src))})


def assert_same_batches(ours, theirs, columns=("n_id", "edge_index", "x", "y")):
    count = 0
    for one, other in zip(ours, theirs, strict=True):
        for name in columns:
            assert torch.equal(getattr(one, name), getattr(other, name)), name
        count += 1
    assert count > 1


def neighbors(graph, **options):
    return ew.NeighborLoader(graph, [3, 2], batch_size=16, shuffle=True, seed=0, **options)
