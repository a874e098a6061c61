"""GraphSet: subsets, stores and packing."""

import pickle

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from typer.testing import CliRunner

import edgewise as ew
from edgewise.cli import app
from edgewise.sets import packing
from set_cases import assert_same_graph, molecules, path_graph, shops


@pytest.fixture
def numbered():
    return ew.GraphSet(path_graph(n % 4, y=n) for n in range(10))


@pytest.mark.parametrize("make", [molecules, shops])
@pytest.mark.parametrize("in_files", [False, True])
def test_a_store_gives_back_every_graph(make, in_files, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_CHUNK_GRAPHS", 4)
    items, path = make(14), tmp_path / "set.ew"
    ew.GraphSet(iter(items), folder=tmp_path if in_files else None)[::-1].save(path)
    ew.verify(path)
    assert list(tmp_path.iterdir()) == [path]
    for graphs in (
        ew.open(path),
        ew.GraphSet.open(path),
        pickle.loads(pickle.dumps(ew.open(path))),
    ):
        for item, graph in zip(items[::-1], graphs, strict=True):
            assert_same_graph(ew.from_pyg(item), graph)


@pytest.mark.parametrize(
    "key", [slice(1, None, 3), slice(None, None, -2), [4, -1, 4], [], np.arange(9) % 2 == 0]
)
def test_subsets_are_those_of_an_array(numbered, key):
    assert numbered[1:][key].y.tolist() == np.arange(1, 10)[key].tolist()
    assert numbered[[*range(9, 0, -1)]][key].y.tolist() == np.arange(9, 0, -1)[key].tolist()


@pytest.mark.parametrize("key", [10, -11, [0, 10], [True], [[0]]])
def test_a_bad_index_is_an_error(numbered, key):
    with pytest.raises(IndexError):
        numbered[key]


def test_shuffling_and_splitting(numbered):
    shuffled, order = numbered.shuffle(return_perm=True, seed=3)
    assert shuffled.y.tolist() == order.tolist() != list(range(10))
    parts = numbered.split([0.7, 0.2, 0.1], seed=3)
    assert [len(part) for part in parts] == [7, 2, 1]
    assert (parts[0] + parts[1] + parts[2]).y.tolist() == order.tolist()
    assert numbered.split([1, 9], shuffle=False)[0].y.tolist() == [0]
    assert (parts[2].num_classes, parts[2].num_features) == (10, 1)
    assert torch.equal(shuffled.node_counts(), order % 4)
    with pytest.raises(ValueError, match="add up to 10"):
        numbered.split([5, 4])


def test_writing_to_a_graph_leaves_the_set_alone(numbered):
    numbered[3].x.add_(1)
    assert numbered[3].x.flatten().tolist() == [0, 1, 2]


def test_an_unlike_graph_in_a_later_chunk_is_named(monkeypatch):
    monkeypatch.setattr(packing, "_CHUNK_GRAPHS", 4)
    for place in (4, 6):
        with pytest.raises(ValueError, match=f"graph {place} has column 'w'"):
            ew.GraphSet([path_graph(1)] * place + [path_graph(1, w=1)])


@pytest.mark.parametrize("place", [0, 5])
def test_a_relation_may_be_missing_from_a_whole_chunk(place, monkeypatch):
    items = [Data(x=torch.ones(2, 1), y=number) for number in range(6)]
    items[place].update({"edge_index": torch.tensor([[0], [1]]), "edge_attr": torch.ones(1, 3)})
    expected = ew.GraphSet(items)
    monkeypatch.setattr(packing, "_CHUNK_GRAPHS", 4)
    for graph, other in zip(ew.GraphSet(items), expected, strict=True):
        assert_same_graph(graph, other)


def test_sets_with_columns_in_another_order_join():
    sets = [ew.GraphSet([path_graph(1, a=1, b=[2, 3])]), ew.GraphSet([path_graph(2, b=[4], a=5)])]
    assert_same_graph((sets[0] + sets[1])[1], path_graph(2, a=5, b=[4]))


def test_an_empty_set_is_saved(tmp_path):
    ew.GraphSet([]).save(tmp_path / "none.ew")
    assert len(ew.open(tmp_path / "none.ew")) == 0


def test_opening_reads_no_graph(tmp_path):
    path = tmp_path / "set.ew"
    ew.GraphSet([path_graph(50)] * 20).save(path)
    content = bytearray(path.read_bytes())
    content[64:4000] = bytes(4000 - 64)
    path.write_bytes(content)
    graphs = ew.open(path)[5:]
    assert len(graphs) == 15
    with pytest.raises(ew.StoreError):
        graphs[0]


@pytest.mark.parametrize("bounds", [[[0, 2, 9], [0, 1, 3]], [[0, 1, 5], [0, 0, 3]], [[0, 2, 5]]])
def test_bounds_that_do_not_fit_are_refused(bounds, tmp_path):
    gdata = {"set.bounds": bounds, "set.scalars": np.zeros(0, bool)}
    ew.Graph([[0, 2, 3], [1, 3, 4]], 5, gdata=gdata).save(tmp_path / "set.ew")
    with pytest.raises(ValueError, match=r"bounds|shares edges"):
        ew.open(tmp_path / "set.ew")[1]


def test_one_graph_is_not_a_set(tmp_path):
    path_graph(2).save(tmp_path / "one.ew")
    with pytest.raises(ew.StoreError, match="holds one graph"):
        ew.GraphSet.open(tmp_path / "one.ew")
    with pytest.raises(TypeError, match="not one Graph"):
        ew.GraphSet(path_graph(2))


def test_the_commands_know_a_set(numbered, tmp_path):
    numbered.save(store := str(tmp_path / "set.ew"))
    assert "10 graphs, 13 nodes, 6 edges" in CliRunner().invoke(app, ["info", store]).output
    result = CliRunner().invoke(app, ["train", store, str(tmp_path / "run")])
    assert "holds a set of graphs" in str(result.exception)


def test_a_set_is_changed_by_making_another(numbered):
    with pytest.raises(AttributeError, match="'y' cannot be set"):
        numbered.y = numbered.y + 5
    batch = numbered.to_batch()
    batch.y = batch.y + 5
    assert int(ew.GraphSet(batch)[1].y) == 6
