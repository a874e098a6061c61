"""Imports a graph of more than 2^31 edges from a stream, then samples and aggregates it.

python tests/slow/big_graph.py [--folder FOLDER]

It needs 35 GB of disk there and 8 GB of memory. Edge k * nodes + r joins node (v + k) mod nodes to
v = r * STRIDE mod nodes, so every answer has a closed form.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

import edgewise as ew
from edgewise.arrays import to_numpy

DEGREE = 513  # with 2^22 nodes, the edges of the last k are those from 2^31 on
STRIDE = 5
MEMORY_LIMIT = 1_000_000_000
WIDE = 520  # columns, so that 2^22 rows have more than 2^31 elements


def features(nodes):
    """Small whole numbers, whose sums are exact."""
    return np.random.default_rng(0).integers(-8, 9, (nodes, 2)).astype(np.float32)


def first_edge_into(v, nodes):
    return v * pow(STRIDE, -1, nodes) % nodes


def build(store, nodes):
    dst = (np.arange(nodes) * STRIDE % nodes).astype(np.int32)
    schema = pa.schema({"src": pa.int32(), "dst": pa.int32()})
    batches = (pa.record_batch([(dst + k) & (nodes - 1), dst], schema) for k in range(DEGREE))
    x = features(nodes)
    table = pa.table({"id": np.arange(nodes), "a": x[:, 0], "b": x[:, 1]})
    edges = pa.RecordBatchReader.from_batches(schema, batches)
    graph = ew.from_tables(table, edges, store=store, memory_limit=MEMORY_LIMIT)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"{graph.num_edges:,} edges, {store.stat().st_size / 1e9:.1f} GB, peak {peak // 10**6} MB"
    )
    assert graph.num_edges == DEGREE * nodes
    assert peak <= MEMORY_LIMIT


def check_every_edge(store, nodes):
    adjacency, k = ew.open(store).adjacency, np.arange(DEGREE)
    assert np.array_equal(to_numpy(adjacency.offsets), np.arange(nodes + 1) * DEGREE)
    sources, ids = (to_numpy(a).reshape(nodes, -1) for a in (adjacency.indices, adjacency.edge_ids))
    for rows in np.split(np.arange(nodes), max(nodes // 256, 1)):
        v, stretch = rows[:, None], slice(rows[0], rows[-1] + 1)
        assert np.array_equal(sources[stretch], (v + k) & (nodes - 1))
        assert np.array_equal(ids[stretch], k * nodes + first_edge_into(v, nodes))


def check_sampling(store, nodes):
    graph, x = ew.open(store), features(nodes)
    seeds = np.r_[:32, nodes // 2 : nodes // 2 + 32, nodes - 64 : nodes]
    for fanouts in ([-1], [15, 10]):
        highest = 0
        for batch in ew.NeighborLoader(graph, fanouts, input_nodes=seeds, batch_size=64, seed=0):
            n_id, e_id = batch.n_id.numpy(), batch.e_id.numpy()
            src, dst = n_id[batch.edge_index.numpy()]
            assert batch.num_sampled_edges[0] == 64 * (fanouts[0] if fanouts[0] > 0 else DEGREE)
            assert np.array_equal(e_id % nodes, first_edge_into(dst, nodes))
            assert np.array_equal(src, (dst + e_id // nodes) % nodes)
            assert len(np.unique(e_id)) == len(e_id)
            assert np.array_equal(batch.x.numpy(), x[n_id])
            highest = max(highest, e_id.max())
        assert highest >= (DEGREE - 1) * nodes


def check_sums(store, nodes):
    import torch

    graph, x = ew.open(store), features(nodes)
    running = np.cumsum(np.concatenate([[[0, 0]], x, x[:DEGREE]]), 0)
    sums = running[DEGREE : DEGREE + nodes] - running[:nodes]
    assert np.array_equal(ew.ops.copy_u_sum(graph, graph.x).numpy(), sums)
    weights = np.zeros((graph.num_edges, 1), np.float32)  # untouched pages take no memory
    weights[:nodes], weights[-nodes:] = 2, 3
    weighted = ew.ops.u_mul_e_sum(graph, graph.x, torch.from_numpy(weights))
    assert np.array_equal(weighted.numpy(), 2 * x + 3 * np.roll(x, 1 - DEGREE, 0))


def check_wide_rows(_, nodes):
    """Gathers from, and sums into, the last rows of tables with more than 2^31 elements."""
    import torch

    x, last = np.zeros((nodes, WIDE), np.float16), np.arange(nodes - 100, nodes)
    x[last] = np.random.default_rng(0).integers(-8, 9, (len(last), WIDE))
    graph = ew.Graph((np.r_[last, last[::-1]], np.r_[last, last]), nodes, ndata={"x": x})
    [batch] = ew.NeighborLoader(graph, [-1], input_nodes=last, batch_size=len(last))
    assert np.array_equal(batch.x.numpy(), x[last])
    sums = ew.ops.copy_u_sum(graph, torch.from_numpy(x)).numpy()
    assert np.array_equal(sums[last], x[last] + x[last[::-1]])
    assert not sums[: last[0]].view(np.uint16).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=".")
    parser.add_argument("--node-bits", type=int, default=22, help="fewer for a quick trial")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for step in (build, check_every_edge, check_sampling, check_sums, check_wide_rows):
            start = time.perf_counter()
            step(Path(folder) / "big.ew", 1 << arguments.node_bits)
            print(f"{step.__name__}: passed in {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
