"""Batch and DataLoader, against PyG's own batches."""

import gc
import json
import pickle
import weakref

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch as PygBatch
from torch_geometric.data import Data

import edgewise as ew
from set_cases import BUYS, KNOWS, assert_same_graph, molecule, molecules, path_graph, shops

FOLLOWED = ["x", "edge_attr", "face"]


def assert_like_pyg(batch, items):
    expected = PygBatch.from_data_list(items, follow_batch=FOLLOWED)
    assert batch.num_graphs == len(batch) == expected.num_graphs
    for name, value in expected.items():
        ours = getattr(batch, name)
        if isinstance(value, list):
            assert ours.tolist() == value
        else:
            assert ours.dtype == value.dtype, name
            assert torch.equal(ours, value), name


@pytest.mark.parametrize("seed", range(8))
def test_a_batch_is_pygs_and_is_undone_exactly(seed):
    items = molecules(1 + 3 * seed, seed)
    graphs = [ew.from_pyg(item) for item in items]
    for given in (items, graphs):
        batch = ew.Batch.from_data_list(given, FOLLOWED)
        assert_like_pyg(batch, items)
        for graph, back in zip(graphs, batch.to_data_list(), strict=True):
            assert_same_graph(graph, back)
    assert_same_graph(batch[-1], graphs[-1])
    assert_same_graph(batch[torch.tensor([0, 0])][1], graphs[0])
    assert_same_graph(ew.Batch.from_data_list(batch.to_data_list()), batch)


@pytest.mark.parametrize("seed", range(4))
def test_typed_and_bipartite_batches_are_pygs(seed):
    items = shops(9, seed)
    batch, expected = next(iter(ew.DataLoader(items, 9))), PygBatch.from_data_list(items)
    for key, names in {"user": ["x", "batch", "ptr"], "item": ["x", "batch", "ptr"]}.items():
        assert all(torch.equal(getattr(batch[key], name), expected[key][name]) for name in names)
    for key in (BUYS, KNOWS):
        assert torch.equal(batch[key].edge_index, expected[key].edge_index)
        assert torch.equal(batch.ptr_of(key), expected._slice_dict[key]["edge_index"])
    assert torch.equal(ew.to_pyg(batch)[BUYS].edge_label_index, expected[BUYS].edge_label_index)
    assert torch.equal(batch.y, expected.y)
    torch.testing.assert_close(
        (batch.batch_dict, batch.ptr_dict), (expected.batch_dict, expected.ptr_dict)
    )
    for item, back in zip(items, batch, strict=True):
        assert_same_graph(ew.from_pyg(item), back)


def test_the_adjacency_is_that_of_sorting_the_edges():
    batch = ew.Batch.from_data_list(molecules(30))
    ours, built = (
        g.relation().adjacency for g in (batch, ew.Graph(batch.edge_index, batch.num_nodes))
    )
    for name in ("offsets", "indices", "edge_ids"):
        assert np.array_equal(getattr(ours, name), getattr(built, name))


def test_only_declared_columns_are_offset():
    def graph():
        ndata = {"image_index": [1, 0, 1], "parent": ew.node_index([-1, 0, 1]), "twin": [2, 1, 0]}
        return ew.Graph([[0], [1]], 3, ndata, gdata={"root": ew.node_index(np.int32(2))})

    batch = ew.Batch.from_data_list([graph(), graph()], roles={"twin": "node_index"})
    assert batch.image_index.tolist() == [1, 0, 1, 1, 0, 1]
    assert batch.parent.tolist() == [-1, 0, 1, -1, 3, 4]
    assert batch.twin.tolist() == [2, 1, 0, 5, 4, 3]
    assert batch.root.tolist() == [2, 5]
    assert batch[1].root.tolist() == 2
    data = Data(num_nodes=2, image_index=torch.tensor([1, 0]))
    batch = ew.Batch.from_data_list([data, data], roles={"image_index": "node"})
    assert batch.image_index.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (path_graph(2, y=[1], w=[2]), ValueError, "graph 1 has column 'w' of the whole graph"),
        (path_graph(2), ValueError, "graph 1 lacks column 'y'"),
        (path_graph(2, y=[1.5]), ValueError, r"'y' has another element type in graph 1 \(float32"),
        (path_graph(2, y=[[1]]), ValueError, "'y' has another shape in graph 1"),
        (path_graph(2, y=1), ValueError, "graph 1: column 'y' is a single value"),
        (path_graph(2, y=["a"]), ValueError, "'y' has another kind of values in graph 1"),
        (ew.Graph({BUYS: [[0], [0]]}), ValueError, "graph 1 has the type 'user'"),
        (Data(x=torch.ones(1, 1), foo=torch.ones(1)), ValueError, "graph 1: attribute 'foo'"),
        (Data(x=torch.ones(1, 1), edge_index=torch.tensor([[0], [1]])), IndexError, "graph 1: "),
        ("a graph", TypeError, "graph 1: expected a Graph, Data or HeteroData, not str"),
    ],
)
def test_a_graph_unlike_the_others_is_named(other, error, message):
    with pytest.raises(error, match=message):
        ew.Batch.from_data_list([path_graph(3, y=[0]), other])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": torch.zeros(9)}, "graph 1: column 'z' has shape"),
        ({"face": torch.full((3, 1), 4)}, "'face' of graph 1 has node 4"),
        ({"edge_index": torch.tensor([[0], [4]])}, "graph 1: relation"),
        ({"y": torch.zeros(4, dtype=torch.int64)}, "graph 1 has column 'y' of node type"),
    ],
)
def test_so_is_a_fault_in_data_with_the_same_keys(change, message):
    rng = np.random.default_rng(0)
    with pytest.raises((ValueError, IndexError), match=message):
        ew.Batch.from_data_list([molecule(rng, 4), molecule(rng, 4).update(change)])


def test_odd_items_in_a_long_run_take_the_long_way():
    items = molecules(100)
    items[37].edge_index = items[37].edge_index.int()
    items[71].pos = items[71].pos.numpy()
    assert_same_graph(ew.Batch.from_data_list(items), ew.Batch.from_data_list(molecules(100)))
    items[90].edge_index = torch.tensor([[0], [999]])
    with pytest.raises(IndexError, match="graph 90: "):
        ew.GraphSet(items)


def test_a_stream_may_reuse_one_object():
    def stream(data):
        for count in range(2, 30):
            data.x = torch.full((count, 1), count)
            yield data

    graphs = ew.GraphSet(stream(Data(edge_index=torch.tensor([[0], [1]]))))
    assert [graph.x.sum() for graph in graphs] == [count**2 for count in range(2, 30)]


def test_strided_and_differentiable_attributes_of_data():
    rng = np.random.default_rng(0)
    items = [molecule(rng, 3) for _ in range(3)]
    items[1].x = items[1].x.T
    items[2].pos.requires_grad_()
    batch = ew.Batch.from_data_list(items, FOLLOWED)
    assert_like_pyg(batch, items)
    assert batch.pos.requires_grad


def test_an_attribute_of_data_stays_on_its_device(monkeypatch):
    def copy_back(tensor):  # as from a GPU
        return torch.zeros_like(tensor, device="cpu") if tensor.is_meta else tensor

    monkeypatch.setattr(torch.Tensor, "cpu", copy_back)
    data = Data(torch.ones(2, 1, device="meta"), torch.tensor([[0], [1]]))
    assert ew.Batch.from_data_list([data, data]).x.is_meta


def test_a_node_index_outside_its_graph_is_named():
    graphs = [path_graph(n, root=ew.node_index([2])) for n in (3, 2)]
    with pytest.raises(IndexError, match="'root' of graph 1 has node 2, but the graph has 2"):
        ew.Batch.from_data_list(graphs)


def test_columns_may_come_in_any_order_or_be_excluded():
    graphs = [path_graph(2, a=[1], b=[2, 3]), path_graph(1, b=[4], extra=0, a=[5])]
    batch = ew.Batch.from_data_list(graphs, exclude_keys=["extra", "x"])
    assert (batch.a.tolist(), batch.b.tolist(), "x" in batch) == ([1, 5], [2, 3, 4], False)
    assert batch.ptr_of(None, "b").tolist() == [0, 2, 3]


def test_an_empty_column_of_another_shape_is_accepted():
    lone = Data(x=torch.ones(1, 1), edge_index=torch.empty(2, 0), edge_attr=torch.empty(0))
    pair = Data(torch.ones(2, 1), torch.tensor([[0], [1]]), torch.ones(1, 3, dtype=torch.int64))
    assert ew.Batch.from_data_list([lone, pair]).edge_attr.tolist() == [[1, 1, 1]]


def test_a_missing_relation_has_no_edges():
    lone, pair = (
        Data(x=torch.ones(1, 1)),
        Data(torch.ones(2, 1), torch.tensor([[0], [1]]), torch.ones(1)),
    )
    batch = ew.Batch.from_data_list([lone, pair, lone])
    assert (batch.edge_index.tolist(), batch.edge_attr.tolist()) == ([[1], [2]], [1])
    first, second = shops(2, seed=1)
    del first[BUYS].edge_label_index, second[BUYS].edge_label_index, first[BUYS], second[KNOWS]
    batch = ew.Batch.from_data_list([first, second])
    assert batch.ptr_of(BUYS).tolist() == [0, 0, second.num_edges]
    assert batch.ptr_of(KNOWS).tolist() == [0, first.num_edges, first.num_edges]


def test_node_labels_of_a_graph_with_one_node():
    items = [Data(x=torch.ones(n, 1), y=torch.arange(n)) for n in (1, 3)]
    assert ew.GraphSet(items).to_batch().ndata["y"].tolist() == [0, 0, 1, 2]


def test_ids_and_reverses_survive():
    import pyarrow as pa

    graphs = [
        ew.from_tables(edges=pa.table({"src": src, "dst": dst})).to_undirected()
        for src, dst in [(["a", "b"], ["b", "c"]), (["z"], ["a"])]
    ]
    batch = ew.Batch.from_data_list(graphs)
    assert batch.id_of([2, 3, 4]).tolist() == ["c", "z", "a"]
    assert batch[1].index_of(["a"]).tolist() == [1]
    assert_same_graph(batch[1], graphs[1])


def test_columns_set_on_a_batch_are_split_with_their_gradients():
    graphs = [path_graph(2, y=1), path_graph(3, y=0)]
    graphs[1].x.requires_grad_()
    batch = ew.Batch.from_data_list(graphs)
    batch.ndata["h"], batch.gdata["score"] = 2 * batch.x, torch.tensor([[0.5], [1.5]])
    assert batch[1].score.tolist() == [[1.5]]
    assert batch[1].y.shape == ()
    batch[1].h.sum().backward()
    assert graphs[1].x.grad.tolist() == [[2.0]] * 3
    batch.gdata["odd"] = torch.zeros(3)
    with pytest.raises(ValueError, match="'odd' has shape"):
        batch.to_data_list()


def test_to_moves_everything_and_a_batch_pickles():
    items = molecules(5)
    batch = next(iter(ew.DataLoader(items, 5, follow_batch=FOLLOWED)))
    moved = batch.to("meta")
    names = [*PygBatch.from_data_list(items, follow_batch=FOLLOWED).keys(), "input_id"]
    assert {getattr(moved, name).device.type for name in names if name != "smiles"} == {"meta"}
    assert isinstance(moved, ew.Batch)
    assert moved.num_graphs == 5
    assert_like_pyg(pickle.loads(pickle.dumps(batch)), items)


class Lazy:
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


@pytest.mark.parametrize("options", [{"batch_size": 7}, {"max_nodes": 12, "max_edges": 20}])
@pytest.mark.parametrize("drop_last", [False, True])
def test_every_kind_of_dataset_gives_the_same_batches(options, drop_last):
    items, orders = molecules(40), []
    padded = ew.GraphSet(items[:3] + items)[3:]
    for dataset in (items, padded, Lazy(items)):
        loader = ew.DataLoader(
            dataset, shuffle=True, seed=1, follow_batch=FOLLOWED, drop_last=drop_last, **options
        )
        orders.append([])
        for _ in range(2):
            length, batches = len(loader), list(loader)
            assert len(batches) == length
            for batch in batches:
                assert_like_pyg(batch, [items[index] for index in batch.input_id])
            orders[-1].append([batch.input_id.tolist() for batch in batches])
    assert orders[0] == orders[1] == orders[2]
    assert orders[0][0] != orders[0][1]
    assert (sorted(np.concatenate(orders[0][0])) == list(range(40))) != drop_last


def test_capped_batches_are_as_full_as_the_caps_allow():
    graphs = ew.GraphSet(path_graph(n) for n in [4, 0, 6, 1, 30, 2, 2, 2, 2, 9])
    with pytest.warns(UserWarning, match="graph 4 has 30 nodes, more than max_nodes=10"):
        loader = ew.DataLoader(graphs, 3, max_nodes=10)
    assert [b.input_id.tolist() for b in loader] == [[0, 1, 2], [3], [4], [5, 6, 7], [8], [9]]
    assert [b.num_edges for b in ew.DataLoader(graphs, max_edges=29)] == [8, 29, 12]
    with pytest.raises(ValueError, match="max_edges must be at least 1"):
        ew.DataLoader(graphs, max_edges=0)


@pytest.mark.parametrize("kind", [list, Lazy])
def test_an_epoch_resumes(kind):
    def make(**options):
        return ew.DataLoader(kind(molecules(30)), shuffle=True, **{"max_nodes": 9, **options})

    first, second = make(), make()
    list(first)
    running = iter(first)
    next(running)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert [b.input_id.tolist() for b in second] == [b.input_id.tolist() for b in running]
    with pytest.raises(ValueError, match="max_nodes=9"):
        make(max_nodes=10).load_state_dict(first.state_dict())


def test_a_batch_is_freed_without_the_collector():
    gc.disable()
    try:
        batch = next(iter(ew.DataLoader(molecules(4), 2, follow_batch=["x"])))
        adjacency = weakref.ref(batch.relation().adjacency)
        del batch
        assert adjacency() is None
    finally:
        gc.enable()


def test_loader_corners():
    assert list(ew.DataLoader([], 4)) == list(ew.DataLoader([], max_nodes=4)) == []
    graphs = ew.GraphSet([path_graph(2, input_id=7, y=0)] * 2)
    (batch,) = ew.DataLoader(graphs, 2, exclude_keys=["y"])
    assert batch.input_id.tolist() == [7, 7]
    assert "y" not in batch
    with pytest.raises(KeyError, match="follow_batch names 'pos'"):
        next(iter(ew.DataLoader(graphs, follow_batch=["pos"])))
    with pytest.raises(TypeError, match="not one Data"):
        ew.DataLoader(molecule(np.random.default_rng(0)))
