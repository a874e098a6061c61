"""The graphs, loaders and models that the tests share."""

import torch

import edgewise as ew
from helpers import random_edges

NODES = 300


def graph():
    edges = random_edges(NODES, NODES, 2000, hub=True)
    ndata = {"x": torch.randn(NODES, 8), "y": torch.arange(NODES) % 3}
    return ew.Graph(edges, NODES, ndata, {"w": torch.rand(2000)})


def small_graphs():
    sizes = [(3 + n % 5, n) for n in range(12)]
    return [ew.Graph(random_edges(n, n, e), n, {"x": torch.randn(n, 8)}) for n, e in sizes]


LOADERS = {
    "neighbors": lambda g, **more: ew.NeighborLoader(g, [4, 3], None, 70, shuffle=True, **more),
    "links": lambda g, **more: ew.LinkNeighborLoader(
        g, [3, 2], batch_size=700, neg_sampling="binary", **more
    ),
    "saint": lambda g, **more: ew.GraphSAINTRandomWalkSampler(g, 20, 2, 3, **more),
    "cluster": lambda g, **more: ew.ClusterLoader(g, 4, 2, **more),
    "random": lambda g, **more: ew.RandomNodeLoader(g, 3, **more),
    "graphs": lambda g, **more: ew.DataLoader(small_graphs(), 5, True, ["x"], **more),
    "items": lambda g, **more: ew.DataLoader(dict(enumerate(small_graphs())), 5, **more),
}
MODELS = {
    "sage": lambda: ew.nn.GraphSAGE(8, 16, 2, 3),
    "sage max": lambda: ew.nn.GraphSAGE(8, 16, 2, 3, aggr="max"),
    "gcn": lambda: ew.nn.GCN(8, 16, 2, 3),
    "gat": lambda: ew.nn.GAT(8, 16, 2, 3, heads=2),
    "gatv2": lambda: ew.nn.GAT(8, 16, 2, 3, heads=2, v2=True),
    "gin": lambda: ew.nn.GIN(8, 16, 2, 3),
}
