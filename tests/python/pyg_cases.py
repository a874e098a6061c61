"""PyG's objects for the tests, and their comparison."""

import shutil

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.datasets import Planetoid

from real_data import data_folder


def assert_same(ours, theirs, where=""):
    """Equal in type and content, all the way down."""
    assert type(ours) is type(theirs), where
    if hasattr(theirs, "stores"):
        stores = [{s._key: s.to_dict() for s in data.stores} for data in (ours, theirs)]
        assert_same(*stores, where)
    elif isinstance(theirs, dict):
        assert ours.keys() == theirs.keys(), where
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{where}/{key}")
    elif isinstance(theirs, list | tuple):
        for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
            assert_same(one, other, f"{where}/{number}")
    elif isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, msg=lambda text: f"{where} {text}")
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, where)
    else:
        assert ours == theirs, where


def two_epochs(loader, before=lambda epoch: None):
    epochs = [before(epoch) or list(loader) for epoch in range(2)]
    loader._iterator = None  # persistent workers that the garbage collector ends take seconds
    return epochs


def plain_data(nodes=60, edges=300):
    torch.manual_seed(0)
    return Data(
        x=torch.randn(nodes, 4),
        y=torch.randint(3, (nodes,)),
        edge_index=torch.randint(nodes, (2, edges)),
        edge_attr=torch.randn(edges, 2),
    )


BUYS, BOUGHT, KNOWS = (
    ("user", "buys", "item"),
    ("item", "rev_buys", "user"),
    ("user", "knows", "user"),
)


def typed_data():
    torch.manual_seed(0)
    data = HeteroData()
    data["user"].x, data["user"].y = torch.randn(30, 4), torch.randint(3, (30,))
    data["item"].x = torch.randn(20, 6)
    buys = torch.stack([torch.randint(30, (120,)), torch.randint(20, (120,))])
    data[BUYS].edge_index, data[BUYS].edge_attr = buys, torch.randn(120, 2)
    data[BOUGHT].edge_index = buys.flip(0)
    data[KNOWS].edge_index = torch.randint(30, (2, 70))
    return data


def cora(folder):
    raw = next(data_folder("cora/planetoid").rglob("ind.cora.x")).parent
    shutil.copytree(raw, folder / "Cora" / "raw", copy_function=shutil.copyfile)
    return Planetoid(folder, "Cora")
