"""Transforms, against PyG's and on many graphs at once."""

import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric.data import Data

import edgewise as ew
from edgewise import transforms
from set_cases import assert_same_graph, molecules, shops


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (transforms.AddSelfLoops("edge_attr", 2), T.AddSelfLoops("edge_attr", 2)),
        (transforms.RemoveSelfLoops(), T.RemoveSelfLoops("edge_attr")),
        (transforms.NormalizeFeatures(["x", "edge_attr"]), T.NormalizeFeatures(["x", "edge_attr"])),
        *(
            (transforms.Coalesce(how), T.RemoveDuplicatedEdges("edge_attr", how))
            for how in ("add", "mean", "max")
        ),
    ],
    ids=repr,
)
def test_results_are_pygs(ours, theirs):
    for data in molecules(20):
        data.edge_attr = data.edge_attr.float()
        result = ours(data)
        for name in ("x", "edge_index", "edge_attr"):
            torch.testing.assert_close(result[name], theirs(data.clone())[name])


@pytest.mark.parametrize("name", ["AddSelfLoops", "RemoveSelfLoops", "RemoveDuplicatedEdges"])
def test_many_loops_and_repeats_with_no_columns(name):
    data = Data(edge_index=torch.randint(12, (2, 1000)), num_nodes=13)
    result = getattr(transforms, name)()(ew.from_pyg(data))
    assert torch.equal(result.edge_index, getattr(T, name)()(data).edge_index)


def test_undirected_edges_are_pygs_once_coalesced():
    both = transforms.Compose([transforms.ToUndirected(), transforms.Coalesce()])
    for data in molecules(20):
        expected = T.ToUndirected()(data.clone()).edge_index
        assert torch.equal(both(ew.from_pyg(data)).edge_index, expected)


@pytest.mark.parametrize("make", [molecules, shops])
@pytest.mark.parametrize("name", sorted({*transforms.__all__} - {"Compose"}))
def test_many_graphs_change_as_each_does(name, make):
    transform, graphs = getattr(transforms, name)(), ew.GraphSet(make(12))
    batch = graphs.to_batch()
    for changed in (transform(graphs), transform(batch)):
        for graph, result in zip(graphs, changed, strict=True):
            assert_same_graph(transform(graph), result)
    assert_same_graph(batch, graphs.to_batch())


def test_loops_fill_every_column():
    edata = {"name": ["a"], "edge_weight": [0.5], "count": [3]}
    graph = transforms.AddSelfLoops()(ew.Graph([[0], [1]], edata=edata))
    assert [graph.edata[name].tolist() for name in edata] == [
        ["a", None, None],
        [0.5, 1, 1],
        [3, 0, 0],
    ]
