"""The stores and the sampler under PyG's own loaders, and what crosses to worker processes."""

import pickle
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.index import ptr2index
from torch_geometric.loader import LinkLoader, NodeLoader
from torch_geometric.testing import MyFeatureStore, MyGraphStore
from torch_geometric.utils import sort_edge_index

import edgewise as ew
from edgewise.pyg import LinkNeighborLoader, NeighborLoader, NeighborSampler, remote_backend
from pyg_cases import BUYS, assert_same, plain_data, two_epochs, typed_data


@pytest.fixture
def stored(tmp_path):
    ew.from_pyg(plain_data(nodes=2000, edges=30_000)).save(tmp_path / "g.ew")
    return ew.open(tmp_path / "g.ew")


def foreign_stores(data):
    features, edges = MyFeatureStore(), MyGraphStore()
    for store in data.node_stores:
        for name in store.node_attrs():
            features.put_tensor(store[name], group_name=store._key, attr_name=name, index=None)
    for store in data.edge_stores:
        edges.put_edge_index(tuple(store.edge_index), store._key, "coo", size=store.size())
    return features, edges


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("backend", [foreign_stores, lambda d: remote_backend(ew.from_pyg(d))])
def test_stores_give_the_batches_of_the_data(typed, backend):
    data = typed_data() if typed else plain_data()
    seeds = ("user", torch.arange(20)) if typed else torch.arange(20)
    links = (BUYS, data[BUYS].edge_index) if typed else (None, data.edge_index)
    stores = backend(data)
    for store in data.edge_stores:
        del store.edge_attr  # which PyG fetches from no store
    for store in data.node_stores:
        store.num_nodes = store.num_nodes
    for make in (
        lambda data: NeighborLoader(data, [3, 2], seeds, batch_size=8, seed=0),
        lambda data: LinkNeighborLoader(data, [2], links, batch_size=64, seed=0),
        lambda data: NodeLoader(data, NeighborSampler(data, [3, 2]), seeds, batch_size=8),
    ):
        batches = []
        for source in (stores, data):
            torch.manual_seed(0)
            batches.append(list(make(source)))
        assert_same(*batches)


def test_features_are_exposed_singly_in_their_order(tmp_path):
    x = torch.rand(60, 12)
    stores = remote_backend(ew.Graph(plain_data().edge_index, ndata={"x": x}), expose="feats")
    names = [attr.attr_name for attr in stores[0].get_all_tensor_attrs()]
    assert names == [f"feat{number}" for number in range(12)]
    assert stores[0].get_tensor_size(None, "feat3") == (60,)
    seeds = torch.arange(5)
    for loader in (
        NeighborLoader(stores, [2], seeds),
        NodeLoader(stores, NeighborSampler(stores, [2]), seeds),
    ):
        batch = next(iter(loader))
        assert torch.equal(torch.stack([batch[name] for name in names], 1), x[batch.n_id])

    (tmp_path / "nodes.csv").write_text("id,age,height,label\nann,1,2,cat\nbob,3,4,dog\n")
    features, _ = remote_backend(ew.from_tables(nodes=tmp_path / "nodes.csv"), "feats")
    assert [a.attr_name for a in features.get_all_tensor_attrs()][:2] == ["age", "height"]
    assert features.get_tensor(None, "height", torch.tensor([1, 1, 0])).tolist() == [4, 4, 2]
    with pytest.raises(ValueError, match="'columns'"):
        remote_backend(features.graph, "columns")


def test_the_feature_store_reads_and_writes_rows():
    data = typed_data()
    x = data["user"].x.clone()
    features, _ = remote_backend(ew.from_pyg(data))
    for index in 3, slice(2, 9, 3), np.array([4, 4]), torch.empty(0).long(), x[:, 0] > 0:
        assert_same(features.get_tensor("user", "x", index), x[index])
    assert_same(features.get_tensor(BUYS, "edge_attr", None), data[BUYS].edge_attr)
    features.update_tensor(torch.zeros(2, 4), "user", "x", torch.tensor([0, 1]))
    assert_same(features["user", "x", None], torch.cat([torch.zeros(2, 4), x[2:]]))
    assert_same(data["user"].x, x)
    features.put_tensor(torch.arange(20), "item", "rank", None)
    assert features.get_tensor_size("item", "rank") == (20,)
    assert features.remove_tensor("item", "rank", None)
    with pytest.raises(KeyError, match="'rank'"):
        features.get_tensor("item", "rank", None)
    with pytest.raises(IndexError, match="30"):
        features.get_tensor("user", "x", torch.tensor([30]))


def test_the_graph_store_gives_every_layout():
    data = typed_data()
    _, edges = remote_backend(ew.from_pyg(data))
    expected = data[BUYS].edge_index
    assert_same(torch.stack(edges.get_edge_index(BUYS, "coo")), expected)
    row, colptr = edges.get_edge_index(BUYS, "csc")
    rowptr, col = edges.get_edge_index(BUYS, "csr")
    for ends in (row, ptr2index(colptr)), (ptr2index(rowptr), col):
        assert_same(sort_edge_index(torch.stack(ends)), sort_edge_index(expected))
    rows, _, orders = edges.csc(store=True)
    assert_same(rows[BUYS], expected[0, orders[BUYS]])
    with pytest.raises(ValueError, match="other edges"):
        edges.put_edge_index(expected[:, :5], BUYS, "coo")
    assert edges.remove_edge_index(BUYS, "coo")
    edges.put_edge_index((row, colptr), BUYS, "csc")
    assert edges.graph[BUYS].num_edges == 120


def seed_alike(worker):
    torch.manual_seed(0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 2},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 2, "worker_init_fn": seed_alike},
    ],
)
def test_draws_are_repeatable_and_never_repeat(stored, options):
    def run():
        torch.manual_seed(0)
        stores, same = remote_backend(stored), torch.zeros(4).long()
        sampler = NeighborSampler(stores, [5, 5])
        loader = NodeLoader(stores, sampler, same, input_id=same, **options)
        return [tuple(batch.e_id.tolist()) for epoch in two_epochs(loader) for batch in epoch]

    draws = run()
    assert len(set(draws)) == 8
    assert run() == draws


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_with_set_epoch_any_workers_draw_alike(stored):
    def run(**options):
        stores = remote_backend(stored)
        sampler = NeighborSampler(stored, [3], seed=0)
        links = None, stored.edge_index[:, :40]
        loader = LinkLoader(stores, sampler, links, neg_sampling="binary", batch_size=20, **options)
        return two_epochs(loader, sampler.set_epoch)

    expected = run()
    assert not torch.equal(expected[0][0].n_id, expected[1][0].n_id)
    for method in ("fork", "forkserver"):
        assert_same(run(num_workers=2, multiprocessing_context=method), expected)
    spawned = run(num_workers=1, multiprocessing_context="spawn", persistent_workers=True)
    assert_same(spawned, expected)


def test_the_datas_own_links_are_no_negatives():
    data = Data(edge_index=torch.tensor([[0, 1], [1, 2]]), num_nodes=3)
    data.edge_label_index = links = torch.tensor([[0, 1, 2], [2, 0, 0]])
    loader = LinkLoader(data, NeighborSampler(data, [1]), links, neg_sampling_ratio=5)
    for batch in loader:
        assert batch.n_id[batch.edge_label_index[:, 1:]].T.tolist() == [[2, 1]] * 5


def crossed(value):
    message = ForkingPickler.dumps(value)
    return len(message), pickle.loads(message)


def test_a_stored_graph_crosses_by_its_path(stored, tmp_path):
    stores = remote_backend(stored)
    size, (_, sampler) = crossed((stores, NeighborSampler(stores, [2])))
    assert size < 5000
    assert torch.equal(sampler.source.graph.x, stored.x)
    assert len(pickle.dumps(stored)) > 100_000

    stored.x.numpy()[0] = 7
    size, other = crossed(stored)
    assert (size < 5000, other.x[0, 0]) == (True, 7)
    ew.Graph([[0], [1]]).save(tmp_path / "g.ew")
    assert torch.equal(crossed(stored)[1].edge_index, stored.edge_index)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_pickled_batch_leaves_the_graph_behind(weighted):
    g = ew.from_pyg(plain_data(nodes=20_000, edges=100_000))
    g.node_set()._ids = ew.ids.Ids.of("node", [f"node {index}" for index in range(20_000)])
    if weighted:
        g.edge_weight = torch.rand(100_000)
    batch = next(iter(ew.LinkNeighborLoader(g, [2, 2], batch_size=4)))
    message = pickle.dumps(batch)
    assert weighted or len(message) < 20_000
    back = pickle.loads(message)
    assert list(back.id_of([3, 0])) == list(batch.id_of([3, 0]))
    for model in ew.nn.GCN(4, 8, 2), ew.nn.GIN(4, 8, 2):
        torch.testing.assert_close(model(back), model(batch))


def test_pyg_imports_after_edgewise_and_leaves_pytorch_as_it_was():
    script = """
import torch, edgewise as ew
before = getattr(torch.jit, "script", None)
data = ew.to_pyg(ew.Graph([[0], [1]], ndata={"x": torch.rand(2, 3)}))
from torch_geometric.nn import TopKPooling
assert TopKPooling(3)(data.x, data.edge_index)[0].shape == (1, 3)
assert getattr(torch.jit, "script", None) is before
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=240)
