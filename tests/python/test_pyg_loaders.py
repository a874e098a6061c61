"""edgewise.pyg's loaders of one large graph, against PyG's own way of filling a batch."""

import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torch_geometric.loader as theirs
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader.utils import filter_data
from torch_geometric.nn import GraphSAGE, to_hetero
from torch_geometric.sampler import NegativeSampling, NumNeighbors
from torch_geometric.utils import trim_to_layer

import edgewise.pyg as ours
from pyg_cases import BOUGHT, BUYS, KNOWS, assert_same, cora, plain_data, two_epochs, typed_data


def timed(data):
    for store in data.edge_stores:
        store.edge_time = torch.randint(50, (store.num_edges,))
        store.edge_weight = torch.rand(store.num_edges)
    return data


def assert_filled_as_pyg_fills(loader):
    """One batch holds every seed in order, so PyG's iterator on our sampler can make it too."""
    (fast,) = loader
    key = loader._keys.seed, 0, 0
    loader._keys.of = lambda *seeds: key
    assert_same(fast, loader(list(range(len(loader.dataset)))))
    return fast


NEIGHBOR_OPTIONS = [
    {},
    {"replace": True, "disjoint": True},
    {"subgraph_type": "bidirectional"},
    {"directed": False},
    {"weight_attr": "edge_weight"},
    {"time_attr": "edge_time", "input_time": torch.arange(9) * 5, "temporal_strategy": "last"},
    {"input_id": torch.arange(9) + 100},
]


@pytest.mark.parametrize("options", NEIGHBOR_OPTIONS)
@pytest.mark.parametrize("typed", [False, True])
def test_neighbor_batches_have_the_fields_that_pyg_gives(typed, options):
    data, seeds = timed(typed_data() if typed else plain_data()), torch.arange(9) * 3
    seeds = ("user", seeds) if typed else seeds
    assert_filled_as_pyg_fills(ours.NeighborLoader(data, [3, 2], seeds, batch_size=9, **options))


LINK_OPTIONS = [
    {},
    {"edge_label": torch.arange(7)},
    {"edge_label": torch.arange(7) - 1, "neg_sampling_ratio": 0.5},
    {"edge_label": torch.arange(7), "neg_sampling": "binary", "disjoint": True},
    {"neg_sampling": NegativeSampling("triplet", 3)},
    {"neg_sampling": "triplet", "time_attr": "edge_time", "edge_label_time": torch.arange(7) + 20},
    {"neg_sampling": "binary", "time_attr": "edge_time", "edge_label_time": torch.arange(7) + 20},
]


@pytest.mark.parametrize("options", LINK_OPTIONS)
@pytest.mark.parametrize("typed", [False, True])
def test_link_batches_have_the_fields_that_pyg_gives(typed, options):
    data = timed(typed_data() if typed else plain_data())
    links = (BUYS, data[BUYS].edge_index[:, :7]) if typed else data.edge_index[:, :7]
    assert_filled_as_pyg_fills(ours.LinkNeighborLoader(data, [3], links, batch_size=7, **options))


def test_attributes_follow_pygs_rules():
    class Mine(Data):
        def __cat_dim__(self, key, *args):
            return 1 if key == "wide" else super().__cat_dim__(key, *args)

    data = Mine(**plain_data().to_dict(), wide=torch.rand(3, 60), area=np.arange(60.0))
    data.update({"n_id": torch.arange(60) * 7, "title": "t", "table": torch.rand(5), "year": 3})
    data.strided, data.frozen = data.x[:, 1:], np.broadcast_to(np.arange(2.0), (60, 2))
    data.table_of_nodes = torch.nn.Parameter(torch.rand(60, 2))
    data.words = [f"word {node}" for node in range(60)]
    batch = next(iter(ours.NeighborLoader(data, [2, 2], batch_size=4)))
    nodes = batch.n_id // 7
    assert batch.words == [f"word {node}" for node in nodes]
    assert batch.table_of_nodes.requires_grad
    del data.words
    expected = filter_data(data, nodes, *batch.edge_index, batch.e_id)
    assert type(batch) is Mine
    for name, value in expected:
        assert_same(batch[name], value, name)
    assert torch.equal(nodes[batch.edge_index], data.edge_index[:, batch.e_id])


@pytest.mark.parametrize("kind", [ours.NeighborLoader, ours.LinkNeighborLoader])
@pytest.mark.parametrize("typed", [False, True])
def test_text_follows_a_batch_that_pyg_fills(typed, kind):
    def label(data):
        nodes, edges = (data["user"], data[KNOWS]) if typed else (data, data)
        nodes.told = [nodes.name, edges.note.tolist()]
        return data

    data = typed_data() if typed else plain_data()
    nodes, edges = (data["user"], data[KNOWS]) if typed else (data, data)
    nodes.name = [f"n{i}" for i in range(nodes.num_nodes)]
    edges.note = np.array([f"e{i}" for i in range(edges.num_edges)])
    seeds = {ours.NeighborLoader: "user", ours.LinkNeighborLoader: KNOWS}[kind] if typed else None
    (batch,) = kind(data, [3], seeds, sampler=range(5), batch_size=5, transform=label)
    nodes, edges = (batch["user"], batch[KNOWS]) if typed else (batch, batch)
    assert nodes.told == [[f"n{i}" for i in nodes.n_id], [f"e{i}" for i in edges.e_id]]


def test_changes_to_the_data_show_in_the_next_epoch():
    loader = ours.NeighborLoader(plain_data(), [2], batch_size=20)
    list(loader)
    del loader.data.x
    loader.data.num_nodes, loader.data.z = 60, torch.arange(60)
    for batch in loader:
        assert "x" not in batch
        assert torch.equal(batch.z, batch.n_id)


def test_a_mask_gives_nodes_as_input_ids():
    data, mask = timed(plain_data()), torch.arange(60) % 7 == 0
    options = {"time_attr": "edge_time", "input_time": torch.arange(60), "batch_size": 60}
    batch = assert_filled_as_pyg_fills(ours.NeighborLoader(data, [2], mask.numpy(), **options))
    assert batch.input_id.tolist() == batch.seed_time.tolist() == list(range(0, 60, 7))


def test_trimmed_layers_give_the_whole_graphs_answer():
    data, model = plain_data(), GraphSAGE(4, 8, 2, 3)
    for batch in ours.NeighborLoader(data, [-1, -1], batch_size=16, shuffle=True):
        out = model(
            batch.x,
            batch.edge_index,
            num_sampled_nodes_per_hop=batch.num_sampled_nodes,
            num_sampled_edges_per_hop=batch.num_sampled_edges,
        )
        expected = model(data.x, data.edge_index)[batch.input_id]
        torch.testing.assert_close(out[: batch.batch_size], expected)


def test_typed_batches_suit_to_hetero_and_trim_to_layer():
    data = typed_data()
    model = to_hetero(GraphSAGE((-1, -1), 5, 2), data.metadata())
    expected = model(data.x_dict, data.edge_index_dict)["item"]
    fanouts = NumNeighbors({KNOWS: [-1, -1]}, default=[-1, -1])
    for batch in ours.NeighborLoader(data, fanouts, "item", batch_size=8):
        out = model(batch.x_dict, batch.edge_index_dict)["item"]
        torch.testing.assert_close(
            out[: batch["item"].batch_size], expected[batch["item"].input_id]
        )
        counts = batch.num_sampled_nodes_dict, batch.num_sampled_edges_dict
        x, edges, _ = trim_to_layer(1, *counts, batch.x_dict, batch.edge_index_dict)
        assert edges[BUYS][0].max() < len(x["user"])


@pytest.mark.parametrize("options", [{}, {"sampler": range(119, -1, -1)}])
def test_links_are_hidden_and_negatives_are_no_links(options):
    data = typed_data()
    links = data[BUYS].edge_index
    data[BUYS].edge_index, data[BOUGHT].edge_index = links[:, :80], links[:, :80].flip(0)
    data[BUYS].edge_label = torch.ones(3)
    del data[BUYS].edge_attr
    true = set(zip(*links.tolist(), strict=True))
    given = ("user", "item"), links
    for batch in ours.LinkNeighborLoader(
        data, [-1], given, neg_sampling="binary", batch_size=40, **options
    ):
        users, items = batch["user"].n_id, batch["item"].n_id

        def pairs(index, users=users, items=items):
            return set(zip(users[index[0]].tolist(), items[index[1]].tolist(), strict=True))

        index, labels = batch[BUYS].edge_label_index, batch[BUYS].edge_label
        edges = pairs(batch[BUYS].edge_index) | pairs(batch[BOUGHT].edge_index.flip(0))
        assert not pairs(index) & edges
        assert not pairs(index[:, labels == 0]) & true


def subgraph_loaders(data, **options):
    return [
        ours.RandomNodeLoader(data, 3, shuffle=True, **options),
        ours.ClusterLoader(ours.ClusterData(data, 6, log=False), batch_size=2, **options),
        ours.ClusterLoader(ours.ClusterData(data, 3, log=False, sparse_format="csc"), **options),
        ours.GraphSAINTNodeSampler(data, 20, 3, log=False, **options),
        ours.GraphSAINTEdgeSampler(data, 10, 3, log=False, **options),
        ours.GraphSAINTRandomWalkSampler(data, 8, 2, 3, log=False, **options),
    ]


@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "timeout": 60}])
@pytest.mark.parametrize("typed", [False, True])
def test_subgraph_batches_are_pygs_subgraphs(typed, options):
    data = typed_data() if typed else plain_data()
    for store in data.node_stores:
        store.n_id = torch.arange(store.num_nodes)
    for store in data.edge_stores:
        store.e_id = torch.arange(store.num_edges)
    for loader in subgraph_loaders(data, **options)[:: 1 + 2 * bool(options)]:
        assert len(loader) == 3
        for batch in loader:
            expected = data.subgraph(batch.n_id_dict if typed else batch.n_id)
            for store in batch.edge_stores:
                store._select(store.edge_attrs(), store.e_id.argsort())
            for store in batch.node_stores:
                del store.num_nodes
            assert_same(batch, expected)


def test_cluster_data_is_pygs(tmp_path):
    data = plain_data()
    parts = ours.ClusterData(data, 4, save_dir=tmp_path, filename="mine")
    assert len(list((tmp_path / "mine").iterdir())) == 1
    assert "partition" not in vars(parts)
    pairs = zip(ours.ClusterLoader(parts), theirs.ClusterLoader(parts), strict=True)
    for number, (batch, expected) in enumerate(pairs):
        assert batch.is_sorted()
        assert_same(batch.x, parts[number].x)
        assert_same(batch.sort().edge_index, expected.edge_index)


def test_saint_batches_have_their_norms():
    data = plain_data()
    data.n_id, data.e_id = torch.arange(60), torch.arange(300)
    loader = ours.GraphSAINTRandomWalkSampler(data, 8, walk_length=2, sample_coverage=10)
    (batch,) = loader
    assert_same(batch.node_norm, loader.node_norm[batch.n_id])
    assert_same(batch.edge_norm, loader.edge_norm[batch.e_id])


def epochs(loader):
    return [[batch.e_id.tolist() for batch in epoch] for epoch in two_epochs(loader)]


def test_worker_options_change_no_batch():
    def loader(**options):
        torch.manual_seed(1)
        return ours.NeighborLoader(data, [2, 2], batch_size=16, shuffle=True, **options)

    data = plain_data()
    first, second = expected = epochs(loader())
    assert first != second
    options = {"num_workers": 2, "persistent_workers": True, "prefetch_factor": 4}
    assert epochs(loader(**options, pin_memory=True, is_sorted=False)) == expected
    expected = epochs(loader(transform=copy.copy, num_workers=1))
    assert expected[0] != expected[1]
    assert epochs(loader(transform=copy.copy, num_workers=2)) == expected
    spawned = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"}
    assert epochs(loader(transform=copy.copy, **spawned)) == expected


def test_samplers_hooks_and_transforms_are_honoured():
    data = plain_data()
    loader = ours.NeighborLoader(data, [2], batch_sampler=[[5, 3], [9]], transform=lambda b: b.y[0])
    assert list(loader) == [data.y[5], data.y[9]]
    seen = []
    loader = ours.NeighborLoader(data, [2], transform_sampler_output=lambda o: seen.append(o) or o)
    assert torch.equal(next(iter(loader)).n_id, seen[0].node)
    loader = ours.NeighborLoader(data, [5], neighbor_sampler=ours.NeighborSampler(data, [0]))
    assert next(iter(loader)).num_edges == 0
    assert len(ours.NeighborLoader(data, [2], batch_size=16, drop_last=True)) == 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda data: ours.NeighborLoader(data, [2], colour=1), "colour"),
        (lambda data: ours.NeighborLoader(data, [2], collate_fn=list), "collate_fn"),
        (lambda data: ours.NeighborLoader(data, [2], custom_cls=Data), "custom_cls"),
        (lambda data: ours.NeighborLoader(data, [2], [60]), "node 60"),
        (lambda data: ours.NeighborLoader(data, [2], weight_attr="w"), "'w'"),
        (lambda data: ours.NeighborLoader(data, [2], input_time=data.y), "time_attr"),
        (lambda data: ours.NeighborLoader(data, [2], persistent_workers=True), "num_workers"),
        (lambda data: ours.NeighborLoader(typed_data(), [2]), "say which"),
        (lambda data: ours.NeighborLoader(Data(adj_t=torch.eye(2).to_sparse()), [2]), "adj_t"),
        (lambda data: ours.NeighborLoader(data, [2], replace=True, neighbor_sampler=1), "replace"),
        (lambda data: ours.RandomNodeLoader(data, 2, transform=print), "transform"),
        (
            lambda data: ours.NeighborLoader(Data(y=data.y, edge_index=data.edge_index // 2), [2]),
            "set num_nodes",
        ),
        (lambda data: ours.ClusterLoader(data), "ClusterData"),
        (
            lambda data: ours.LinkNeighborLoader(
                data, [2], neg_sampling=NegativeSampling("binary", dst_weight=torch.ones(60))
            ),
            "dst_weight",
        ),
    ],
)
def test_what_cannot_be_honoured_is_an_error(make, message):
    with pytest.raises((TypeError, ValueError, LookupError), match=message):
        make(plain_data())


def test_pygs_graphsage_learns_cora(tmp_path):
    data = cora(tmp_path)[0]
    torch.manual_seed(0)
    model = GraphSAGE(data.num_features, 32, 2, 7, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)
    loader = ours.NeighborLoader(
        data, [10, 10], data.train_mask, batch_size=70, shuffle=True, num_workers=2
    )
    for _ in range(10):
        for batch in loader:
            optimizer.zero_grad()
            out = model(batch.x, batch.edge_index)[: batch.batch_size]
            F.cross_entropy(out, batch.y[: batch.batch_size]).backward()
            optimizer.step()
    right = model.eval()(data.x, data.edge_index).argmax(1) == data.y
    assert right[data.test_mask].float().mean() > 0.74


def test_replacing_a_loaders_data_replaces_the_attributes():
    edge_index = torch.tensor([[0], [1]])
    loader = ours.NeighborLoader(Data(x=torch.zeros(2, 1), edge_index=edge_index), [1])
    loader.data = Data(x=torch.ones(2, 1), edge_index=edge_index)
    assert all(batch.x.all() for batch in loader)


@pytest.mark.parametrize("key", ["a__to__b", ("a", "b")])
def test_fanouts_take_pygs_other_names_for_a_relation(key):
    data = HeteroData(a={"num_nodes": 3}, b={"num_nodes": 1})
    data["a", "b"].edge_index = torch.tensor([[0, 1, 2], [0, 0, 0]])
    [batch] = ours.NeighborLoader(data, {key: [2]}, "b")
    assert batch.num_edges == 2
