"""`Graph.to_undirected` against Python sets."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
from edgewise.arrays import to_numpy

BUYS, REVERSE = ("user", "buys", "item"), ("item", "rev_buys", "user")


def pairs(relation):
    return list(zip(*relation.edge_index.tolist(), strict=True))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6))))
def test_only_missing_reverses_are_added(edges):
    edge_index = np.array(edges, np.int64).reshape(-1, 2).T
    graph = ew.Graph(edge_index, 8, edata={"origin": np.arange(len(edges))})
    both = graph.to_undirected()
    added = sorted(zip(pairs(both), both.origin.tolist(), strict=True), key=lambda e: e[1])
    lacking = [((v, u), n) for n, (u, v) in enumerate(edges) if (v, u) not in edges]
    kept = list(zip(edges, range(len(edges)), strict=True))
    assert pairs(both)[: len(edges)] == edges
    assert sorted(added) == sorted(kept + lacking)
    assert both.reverse_type == both.edge_type
    assert (pairs(graph), graph.reverse_type) == (edges, None)
    assert sorted(pairs(graph.to_undirected(edge_columns=False))) == sorted(pairs(both))


def test_a_graph_of_several_slabs_can_lie_in_a_folder(tmp_path):
    count, edges = 4_000, 11_000_000
    src, dst = np.random.default_rng(0).integers(0, count, (2, edges), np.int32)
    ew.Graph((src, dst), count).save(tmp_path / "g.ew")
    both = ew.open(tmp_path / "g.ew").to_undirected(edge_columns=False, folder=tmp_path)
    given = np.bincount(src * count + dst, minlength=count**2).reshape(count, count)
    found_src, found_dst = to_numpy(both.adjacency.to_coo())
    found = np.bincount(found_src * count + found_dst, minlength=count**2).reshape(count, count)
    assert np.array_equal(found, np.where(given, given, given.T))
    assert [path.name for path in tmp_path.iterdir()] == ["g.ew"]


def test_an_adjacency_that_lacks_nothing_is_shared():
    graph = ew.Graph([[0, 1, 1, 2], [1, 0, 0, 2]])
    indices = [to_numpy(g.adjacency.indices) for g in (graph, graph.to_undirected())]
    assert np.shares_memory(*indices)


@pytest.mark.parametrize("edge_columns", [True, False])
def test_between_types_the_reverses_are_a_relation(edge_columns, tmp_path):
    graph = ew.Graph({BUYS: [[0, 1], [2, 0]]}, edata={BUYS: {"w": [0.5, 2.0]}})
    graph.to_undirected(edge_columns).save(tmp_path / "g.ew")
    both = ew.open(tmp_path / "g.ew").to_undirected()
    assert [relation.reverse_type for relation in both.relations.values()] == [REVERSE, BUYS]
    assert sorted(pairs(both[REVERSE])) == [(0, 1), (2, 0)]
    assert [w.tolist() for w in both[REVERSE].data.values()] == [[0.5, 2.0]] * edge_columns


def test_a_reverse_relation_that_exists_is_completed():
    both = ew.Graph({BUYS: [[0], [1]], REVERSE: [[0], [1]]}).to_undirected()
    assert (pairs(both[BUYS]), pairs(both[REVERSE])) == ([(0, 1), (1, 0)], [(0, 1), (1, 0)])
