"""DGL's interface."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import dgl_cases
import edgewise as ew
import edgewise.function as fn
from helpers import bipartite

OURS = SimpleNamespace(ops=ew.ops, fn=fn, graph=ew.Graph, columns=lambda g, t: g.ndata[t])


def test_values_and_gradients_equal_the_real_dgl():
    found = dgl_cases.results(OURS)
    theirs = np.load(Path(__file__).with_name("dgl_results.npz"))["digests"]
    for name, our_row, their_row in zip(
        sorted(found), dgl_cases.digests(found), theirs, strict=True
    ):
        tolerance = (1e-5 if "float32" in name else 1e-10) * (1 + their_row[1])
        assert our_row[0] == their_row[0], name
        assert np.abs(our_row - their_row).max() <= tolerance, name


def test_the_gat_layer_equals_the_fused_kernel_and_leaves_no_columns():
    g = bipartite(9, 7, 30)
    operands = torch.randn(9, 2, 4), torch.randn(9, 2, 1), torch.randn(7, 2, 1)
    torch.testing.assert_close(
        dgl_cases.gat_layer(OURS, g, *operands), ew.ops.gat_attention(g, *operands)
    )
    assert [*g.srcdata, *g.dstdata, *g.edata] == []


def test_own_functions_see_messages_in_edge_order():
    g = ew.Graph([[2, 1, 0, 1], [0, 2, 0, 0]], ndata={"x": [1.0, 2.0, 3.0]})
    g.update_all(fn.copy_u("x", "m"), lambda nodes: {"first": nodes.mailbox["m"][:, 0]})
    g.update_all(lambda edges: {"m": edges.src["x"] - edges.dst["x"]}, fn.sum("m", "gap"))
    g.apply_edges(fn.u_mul_v("x", "x", "product"), ([1, 1], [2, 0]))
    assert (g.first.tolist(), g.gap.tolist(), g.product.tolist()) == (
        [3, 0, 2],
        [3, 0, -1],
        [0, 6, 0, 2],
    )


def test_a_pair_chooses_all_its_edges_once_and_one_end_may_serve_all():
    g = ew.Graph([[0, 1, 0, 0], [1, 2, 1, 2]], ndata={"x": [1.0, 2.0, 3.0]})
    g.apply_edges(fn.u_add_v("x", "x", "sum"), (0, [1, 2, 1]))
    assert g.edata["sum"].tolist() == [3, 0, 3, 4]


def test_several_relations():
    g = ew.Graph(
        {("a", "r", "b"): [[0, 1], [0, 0]], ("b", "s", "b"): [[0], [1]]},
        ndata={"a": {"x": [1.0, 2.0]}, "b": {"x": [10.0, 20.0]}},
    )
    steps = fn.copy_u("x", "m"), fn.sum("m", "h")
    g.update_all(*steps, etype="s")
    assert g["b"].h.tolist() == [0, 10]
    g.multi_update_all({"s": steps, "r": steps}, "stack")
    assert g["b"].h.tolist() == [[3, 0], [0, 10]]
    with pytest.raises(ValueError, match="say which"):
        g.update_all(*steps)


def test_mistakes_are_named():
    g = ew.Graph([[0], [1]], ndata={"x": [1.0, 2.0]})
    with pytest.raises(KeyError, match="'z'"):
        g.apply_edges(fn.copy_u("z", "m"))
    with pytest.raises(ValueError, match="reads 'k'"):
        g.update_all(fn.copy_u("x", "m"), fn.sum("k", "h"))
    with pytest.raises(IndexError, match="no edge 4"):
        g.apply_edges(fn.copy_u("x", "m"), [4])
    with pytest.raises(ValueError, match="no edge from 1 to 0"):
        g.apply_edges(fn.copy_u("x", "m"), ([1], [0]))
    with pytest.raises(TypeError, match="return a dict"):
        g.apply_edges(lambda edges: edges.src["x"])
