"""Small random graphs for the tests of sets, and an exact comparison of two graphs."""

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

import edgewise as ew

BUYS, KNOWS = ("user", "buys", "item"), ("user", "knows", "user")


def links(rng, sources, targets, most=9):
    count = int(rng.integers(most)) if sources and targets else 0
    return torch.tensor(np.stack([rng.integers(max(n, 1), size=count) for n in (sources, targets)]))


def molecule(rng, nodes=None):
    nodes = int(rng.integers(6)) if nodes is None else nodes
    edge_index = links(rng, nodes, nodes)
    return Data(
        x=torch.tensor(rng.random((nodes, 3), np.float32)),
        pos=torch.tensor(rng.random((nodes, 2, 2))),
        z=torch.tensor(rng.integers(9, size=nodes, dtype=np.int8)),
        edge_index=edge_index,
        edge_attr=torch.tensor(rng.random((edge_index.shape[1], 2))).bfloat16(),
        face=torch.tensor(rng.integers(max(nodes, 1), size=(3, nodes // 2))),
        y=torch.tensor([int(rng.integers(3))]),
        smiles="Cé" * nodes,
        rings=nodes // 3,
        charge=torch.tensor(rng.random()),
    )


def molecules(count, seed=0):
    rng = np.random.default_rng(seed)
    return [molecule(rng) for _ in range(count)]


def shops(count, seed=0):
    rng, made = np.random.default_rng(seed), []
    for users, items in rng.integers(5, size=(count, 2)).tolist():
        data = HeteroData()
        data["user"].x = torch.tensor(rng.random((users, 2), np.float32))
        data["item"].x = torch.tensor(rng.random((items, 4), np.float32))
        data[BUYS].edge_index = links(rng, users, items)
        data[BUYS].edge_attr = torch.tensor(rng.random(data[BUYS].num_edges))
        data[BUYS].edge_label_index = links(rng, users, items)
        data[KNOWS].edge_index = links(rng, users, users)
        data.y = torch.tensor(rng.random((1, 2)))
        made.append(data)
    return made


def path_graph(nodes, **gdata):
    edges = [np.arange(max(nodes - 1, 0)), np.arange(1, nodes)]
    x = torch.arange(nodes, dtype=torch.float32)[:, None]
    return ew.Graph(edges, nodes, ndata={"x": x}, gdata=gdata)


def assert_same_columns(left, right):
    assert list(left) == list(right)
    for name in left:
        ours, theirs = left.raw[name], right.raw[name]
        assert (ours.kind, ours.dtype, ours.shape) == (theirs.kind, theirs.dtype, theirs.shape), (
            name
        )
        assert ours.names == theirs.names
        assert ours.read().tolist() == theirs.read().tolist(), name


def assert_same_graph(left, right):
    assert left.metadata() == right.metadata()
    for name, nodes in left.node_sets.items():
        assert nodes.num_nodes == right[name].num_nodes
        assert_same_columns(nodes.data, right[name].data)
    for key, relation in left.relations.items():
        assert torch.equal(relation.edge_index, right[key].edge_index)
        assert relation.reverse_type == right[key].reverse_type
        assert_same_columns(relation.data, right[key].data)
    assert_same_columns(left.gdata, right.gdata)
