import subprocess
import sys

import networkx
import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Data, HeteroData

import edgewise as ew
from pyg_cases import BUYS, assert_same, cora, plain_data, typed_data


def test_data_comes_back_as_it_was():
    data = plain_data(nodes=5, edges=5)
    data.update({"name": "tiny", "year": 1999, "mass": 0.1, "words": list("abcde")})
    data.update({"cost": torch.rand(5), "area": np.arange(5.0), "face": torch.randint(5, (3, 2))})
    g = ew.from_pyg(data, roles={"words": "node", "cost": "edge", "area": "graph"})
    assert (list(g.ndata), list(g.edata)) == (["x", "y", "words"], ["edge_attr", "cost"])
    assert g.x.data_ptr() == data.x.data_ptr()
    assert_same(ew.to_pyg(g), data)


def test_hetero_data_comes_back_as_it_was():
    data = typed_data()
    data.title, data["shop"].num_nodes = "sales", 3
    data[BUYS].edge_label_index = data[BUYS].edge_index[:, :7]
    data[BUYS].edge_label = torch.ones(7)
    data["user"].best = torch.tensor([4, 2])
    with pytest.raises(ValueError, match=r"'best' has shape.*roles="):
        ew.from_pyg(data)
    g = ew.from_pyg(data, roles={("user", "best"): "node_index"})
    assert g["shop"].num_nodes == 3
    assert_same(ew.to_pyg(g), data)


@pytest.mark.parametrize(
    "data",
    [
        Data(pos=torch.rand(4, 3), num_nodes=4),
        Data(x=torch.rand(3, 1), edge_index=torch.empty(2, 0).long(), y=torch.ones(1, 3)),
        Data(edge_index=torch.tensor([[0], [1]]), num_nodes=9, y=2),
        HeteroData(a={"num_nodes": 2}, a__to__a={"edge_index": torch.tensor([[0], [1]])}),
    ],
)
def test_small_cases_come_back(data):
    assert_same(ew.to_pyg(ew.from_pyg(data)), data)


def test_labels_count_the_nodes_that_have_no_edges():
    assert ew.from_pyg(Data(y=torch.arange(5), edge_index=torch.tensor([[0], [1]]))).num_nodes == 5


def test_an_edge_index_knows_its_size():
    edge_index = EdgeIndex([[0], [1]], sparse_size=(7, 7))
    assert ew.from_pyg(Data(edge_index=edge_index)).num_nodes == 7


@pytest.mark.parametrize(
    ("value", "roles", "message"),
    [
        (torch.rand(60), None, "'extra' has no standard name"),
        (torch.rand(60), {"extra": "vertex"}, "not 'vertex'"),
        (torch.rand(60), {"extra": "edge"}, "300 rows"),
        (torch.rand(60), {"extra": "node", "other": "node"}, "'other'"),
        ({"a": 1}, None, "'extra'"),
        (torch.eye(60).to_sparse(), {"extra": "node"}, "sparse"),
    ],
)
def test_what_cannot_be_kept_is_an_error(value, roles, message):
    data = plain_data().update({"extra": value})
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        ew.from_pyg(data, roles)
    assert "extra" not in ew.from_pyg(data, {"extra": None})


def test_ids_and_names_from_tables_are_kept(tmp_path):
    (tmp_path / "nodes.csv").write_text("id,age,height,label\nann,1,2,cat\nbob,3,4,dog\n")
    (tmp_path / "edges.csv").write_text("src,dst\nbob,ann\n")
    g = ew.from_tables(nodes=tmp_path / "nodes.csv", edges=tmp_path / "edges.csv")
    data = ew.to_pyg(g)
    assert data.node_id == ["ann", "bob"]
    back = ew.from_pyg(data)
    assert (back.classes, back.feature_names) == (["cat", "dog"], ["age", "height"])
    assert back.index_of(["bob"]).item() == 1
    assert_same(ew.to_pyg(back), data)
    data.x = data.x[:, :1]
    assert ew.from_pyg(data).feature_names == []


def test_a_batch_keeps_what_its_loader_added():
    batch = next(iter(ew.NeighborLoader(ew.from_pyg(plain_data()), [2, 2], batch_size=5)))
    data = ew.to_pyg(batch)
    assert (data.batch_size, data.num_sampled_nodes) == (5, batch.num_sampled_nodes)
    assert_same(ew.to_pyg(ew.from_pyg(data)), data)


def test_cora_comes_back_from_a_store(tmp_path):
    data = cora(tmp_path)[0]
    ew.from_pyg(data).save(tmp_path / "cora.ew")
    assert_same(ew.to_pyg(ew.open(tmp_path / "cora.ew")), data)


def test_the_other_libraries_load_only_when_used():
    code = "import sys, edgewise; edgewise.from_pyg; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "lil"])
def test_a_sparse_matrix_comes_back(layout):
    matrix = scipy.sparse.random_array((6, 9), density=0.3, format=layout, rng=0)
    with pytest.raises(ValueError, match="two node types"):
        ew.from_scipy(matrix)
    g = ew.from_scipy(matrix, edge_type=BUYS)
    assert (g["user"].num_nodes, g["item"].num_nodes) == (6, 9)
    np.testing.assert_array_equal(ew.to_scipy(g).toarray(), matrix.toarray())


def test_scipy_keeps_parallel_edges_and_their_order():
    g = ew.Graph([[2, 0, 2], [1, 1, 1]], 4, edata={"w": [1.0, 0.0, 3.0]})
    assert ew.to_scipy(g).toarray()[2, 1] == 2
    back = ew.from_scipy(ew.to_scipy(g, "w"), "w")
    assert_same(ew.to_pyg(back), ew.to_pyg(g))


def test_an_undirected_networkx_graph_keeps_its_labels_and_attributes():
    club = networkx.relabel_nodes(networkx.karate_club_graph(), lambda node: f"member {node}")
    club.add_edge("member 3", "member 3", weight=9)
    g = ew.from_networkx(club)
    assert g.num_edges == 2 * club.number_of_edges() - 1
    assert g.club[g.index_of(["member 33"])] == "Officer"
    assert networkx.utils.graphs_equal(networkx.Graph(ew.to_networkx(g)), club)


def test_networkx_multigraphs_pairs_and_gaps():
    roads = networkx.MultiDiGraph([((0, 0), (0, 1), "bus"), ((0, 0), (0, 1), "tram")])
    g = ew.from_networkx(roads)
    assert (list(g.key), g.id_of([1])[0]) == (["bus", "tram"], "(0, 1)")
    roads.nodes[0, 1]["size"] = 3
    with pytest.raises(ValueError, match=r"node \(0, 0\) has no attribute 'size'"):
        ew.from_networkx(roads)
    assert ew.from_networkx(roads, node_attrs=[]).num_nodes == 2
    assert ew.from_networkx(networkx.Graph()).num_nodes == 0


def test_a_typed_graph_goes_to_networkx():
    data = typed_data()
    result = ew.to_networkx(ew.from_pyg(data))
    assert (len(result), result.number_of_edges()) == (data.num_nodes, data.num_edges)
    assert result.nodes["item", 3]["x"] == data["item"].x[3].tolist()
