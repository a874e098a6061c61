import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew

BUYS = ("user", "buys", "item")
FOLLOWS = ("user", "follows", "user")


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 40), st.integers(0, 300), st.integers(0, 2**31), st.booleans())
def test_edges_come_back_in_input_order(nodes, edges, seed, narrow):
    edge_index = np.random.default_rng(seed).integers(0, nodes, (2, edges))
    g = ew.Graph(edge_index.astype(np.int32) if narrow else edge_index, nodes)
    assert g.edge_index.tolist() == edge_index.tolist()
    assert g.in_degrees().tolist() == np.bincount(edge_index[1], minlength=nodes).tolist()
    assert g.out_degrees().tolist() == np.bincount(edge_index[0], minlength=nodes).tolist()


@pytest.mark.parametrize(
    "edge_index",
    [
        [[0, 1, 3], [1, 2, 2]],
        (torch.tensor([0, 1, 3]), np.array([1, 2, 2], np.uint8)),
        torch.tensor([[0, 1], [1, 2], [3, 2]]).T,
    ],
)
def test_edge_list_forms(edge_index):
    g = ew.Graph(edge_index)
    assert (g.num_nodes, g.num_edges) == (4, 3)
    assert g.edge_index.tolist() == [[0, 1, 3], [1, 2, 2]]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"edge_index": [[0, 5], [1, 1]], "num_nodes": 3}, IndexError, "edge 1 has source 5"),
        ({"edge_index": [[0], [-1]]}, IndexError, "destination -1"),
        ({"edge_index": torch.zeros(3, 2, dtype=torch.long)}, ValueError, r"\(2, edges\)"),
        ({"edge_index": [[0.5], [1]]}, TypeError, "integers"),
        ({"edge_index": [[0], [1]], "num_nodes": 2**31}, ValueError, "2147483648"),
        ({"edge_index": [[0], [1]], "num_nodes": 2, "ndata": {"x": [1]}}, ValueError, "'x'"),
        ({"edge_index": [[0], [1]], "edata": {"w": [1, 2]}}, ValueError, "'w'"),
        ({"edge_index": [[0], [1]], "ndata": {"c": [1j, 2j]}}, TypeError, "'c'"),
        ({"edge_index": {"buys": [[0], [1]]}}, TypeError, "edge type"),
        ({"edge_index": {BUYS: [[0], [1]]}, "num_nodes": 2}, TypeError, "by type"),
    ],
)
def test_bad_arguments_are_named(arguments, error, words):
    with pytest.raises(error, match=words):
        ew.Graph(**arguments)


def test_columns_are_shared_not_copied():
    x, w = torch.zeros(3, 2), np.zeros(1)
    g = ew.Graph([[0], [1]], ndata={"x": x}, edata={"w": w})
    w[0] = 4
    assert g.x is x
    assert g.w.tolist() == [4]
    assert (g.num_nodes, g.num_features) == (3, 2)


def test_a_column_needs_a_declared_role():
    g = ew.Graph([[0, 1], [1, 0]], gdata={"name": "pair"})
    g.x = torch.ones(2, 1)
    g.edge_weight = torch.ones(2)
    assert (list(g.ndata), list(g.edata), g.name) == (["x"], ["edge_weight"], "pair")
    with pytest.raises(AttributeError, match="ndata, edata or gdata"):
        g.score = torch.ones(2)
    with pytest.raises(AttributeError, match="'score'"):
        _ = g.score


def test_editing_edge_index_changes_no_edge():
    edge_index = torch.tensor([[0], [1]])
    g = ew.Graph(edge_index)
    edge_index += 10**9
    g.edge_index.fill_(10**9)
    assert ew.ops.copy_u_sum(g, torch.tensor([2.0, 3.0])).tolist() == [0, 2]


def typed_graph():
    return ew.Graph(
        {BUYS: [[0, 4], [8, 2]], FOLLOWS: [[1], [0]]},
        num_nodes={"user": 5, "item": 9, "shop": 0},
        ndata={"user": {"x": torch.arange(5.0).bfloat16(), "name": ["a", None, "ü", "", "e"]}},
        edata={"buys": {"at": np.array(["1970-01-02", "NaT"], "datetime64[D]")}},
        gdata={"version": 3},
    )


def reopened(g, tmp_path):
    g.save(tmp_path / "g.ew")
    return ew.open(tmp_path / "g.ew")


@pytest.mark.parametrize(
    "again",
    [
        lambda g, _: g,
        reopened,
        lambda g, _: copy.deepcopy(g),
        lambda g, _: pickle.loads(pickle.dumps(g)),
    ],
)
def test_typed_graph(again, tmp_path):
    g = again(typed_graph(), tmp_path)
    assert (g.node_types, g.edge_types) == (["user", "item", "shop"], [BUYS, FOLLOWS])
    assert (g.num_nodes, g.num_edges, g["item"].num_nodes, g.version) == (14, 3, 9, 3)
    assert g["user"].x.dtype == torch.bfloat16
    assert g.ndata["user"]["x"].tolist() == [0, 1, 2, 3, 4]
    assert g["user"].name.tolist() == ["a", None, "ü", "", "e"]
    assert g[BUYS].edge_index.tolist() == [[0, 4], [8, 2]]
    assert g["buys"].at.tolist() == [86_400_000_000, -(2**63)]
    assert g.types_of([7, 2, 9]) == [["item"], ["user", "item"], []]
    with pytest.raises(KeyError, match="'store'"):
        g["store"]
    with pytest.raises(AttributeError, match=r"g\[type\].x"):
        _ = g.x


def test_to_moves_every_tensor():
    g = ew.Graph([[0], [1]], ndata={"x": torch.ones(2, 1), "s": ["a", "b"]}, gdata={"k": 1})
    moved = g.to("meta")
    assert {t.device.type for t in (moved.x, moved.edge_index, moved.k)} == {"meta"}
    assert moved.s.tolist() == ["a", "b"]
    assert g.x.is_cpu


def test_graphs_need_neither_torch_nor_duckdb(tmp_path):
    script = f"""
import sys, edgewise as ew
ew.Graph([[0], [1]], ndata={{"x": [1.0, 2.0]}}).save({str(tmp_path / "g.ew")!r})
print(ew.open({str(tmp_path / "g.ew")!r}).num_edges, {{"torch", "duckdb"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 set()\n"
