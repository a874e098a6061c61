"""Graph-Learn's lookups and samplers."""

import dataclasses
import itertools
import json
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
import edgewise.graphlearn as gl
from edgewise.graphlearn import config
from graphlearn_cases import RESULTS, results, shop, write
from sampling_cases import assert_distribution

GUIDE = [(1, 3, 0.2), (1, 0, 0.1), (1, 2, 0.0), (2, 1, 0.1), (4, 1, 0.5), (4, 2, 0.3)]
STRATEGIES = ["random", "random_without_replacement", "topk", "edge_weight", "in_degree"]


@pytest.fixture(autouse=True)
def default_settings():
    gl.set_seed(0)
    yield
    vars(config.settings).update(dataclasses.asdict(config.Settings()))


@pytest.fixture
def guide(tmp_path):
    nodes = write(
        tmp_path,
        "n",
        "id:int64 w:float a:string",
        [(0, 1, "0:0.1:0"), (1, 2, "1:0.2:3"), (2, 3, "3:0.3:4")],
    )
    g = gl.Graph().node(nodes, "v", gl.Decoder(weighted=True, attr_types=["int", "float", "int"]))
    return g.edge(
        write(tmp_path, "e", "s:int64 d:int64 w:float", GUIDE),
        ("v", "v", "e"),
        gl.Decoder(weighted=True),
    ).init()


def test_results_are_graph_learns_own(tmp_path):
    assert results(gl, tmp_path) == json.loads(RESULTS.read_text())


def test_the_guides_lookup(guide, capsys):
    nodes = guide.get_nodes("v", np.array([0, 1, 2]))
    assert nodes.int_attrs.tolist() == [[0, 0], [1, 3], [3, 4]]
    np.testing.assert_array_equal(nodes.float_attrs, np.float32([[0.1], [0.2], [0.3]]), strict=True)
    assert nodes.labels is nodes.string_attrs is None
    guide.get_topology().print_all()
    assert capsys.readouterr().out == "edge_type:e, src_type:v, dst_type:v\n\n"
    assert guide.get_stats() == guide.server_get_stats() == {"v": [3], "e": [6]}
    assert guide.in_degrees(np.array([[1, 4], [2, 77]]), "e").tolist() == [2, 0, 2, 0]
    assert nodes.get_out_degrees("e").tolist() == [0, 3, 1]


def test_the_guides_sparse_result(guide):
    layers = guide.neighbor_sampler("e", 0, "full").get(np.array([1, 2, 3, 4]))
    nodes, edges = layers.layer_nodes(1), layers.layer_edges(1)
    assert nodes.ids.tolist() == edges.dst_ids.tolist() == [3, 0, 2, 1, 1, 2]
    assert edges.src_ids.tolist() == [1, 1, 1, 2, 4, 4]
    for sparse in nodes, edges:
        assert (sparse.offsets.tolist(), sparse.dense_shape) == ([3, 1, 0, 2], (4, 3))
        assert sparse.indices == [[0, 0], [0, 1], [0, 2], [1, 0], [3, 0], [3, 1]]
    for _ in range(2):
        assert [row.weights.tolist() for row in edges] == [
            np.float32(w).tolist() for w in ([0.2, 0.1, 0], [0.1], [], [0.5, 0.3])
        ]
        assert [row.int_attrs.shape for row in nodes] == [(3, 2), (1, 2), (0, 2), (2, 2)]
        assert [next(nodes).ids.tolist() for _ in range(4)] == [[3, 0, 2], [1], [], [1, 2]]
        assert next(nodes, None) is None
    assert guide.get_nodes("v", nodes.ids, [3, 1, 0, 2], (4, 3)).indices == nodes.indices


@pytest.mark.parametrize("func", ["sum", "mean", "min", "max", "prod"])
def test_embedding_agg(guide, func):
    gl.set_default_float_attribute(9)
    for strategy in "full", "topk":
        nodes = guide.neighbor_sampler("e", 3, strategy).get(np.array([1, 3, 4, 3])).layer_nodes(1)
        rows = [row.float_attrs for row in nodes] if strategy == "full" else nodes.float_attrs
        expected = [getattr(row, func)(0) if len(row) else [9] for row in rows]
        np.testing.assert_allclose(nodes.embedding_agg(func), expected, rtol=1e-6)


def test_defaults_can_be_changed(tmp_path):
    g = shop(gl, tmp_path)
    gl.set_default_label(7), gl.set_default_weight(0.5), gl.set_default_int_attribute(-9)
    gl.set_default_float_attribute(2.5), gl.set_default_string_attribute("none")
    user, unlisted = g.get_nodes("user", np.array([1])), g.get_nodes("item", np.array([99]))
    assert (user.labels[0], user.weights[0], user.int_attrs.tolist()) == (7, 0.5, [[-9] * 3])
    assert (unlisted.float_attrs.tolist(), unlisted.string_attrs.tolist()) == (
        [[2.5] * 2],
        [["none"]],
    )


def test_edges_are_found_by_id_or_by_their_ends(tmp_path):
    g = shop(gl, tmp_path)
    src, dst = np.array([[7, 14], [14, 5]]), np.array([[-4, -4], [0, 0]])
    assert g.get_edges("buy", src, dst).edge_ids.tolist() == [[1, 2], [-1, -1]]
    assert g.get_edges("buy", dst, src, reverse=True).labels.tolist() == [[0, 2], [-1, -1]]
    assert g.get_edges("buy", src, dst, np.array([4, 0, 9, -1])).labels.tolist() == [
        [4, 1],
        [-1, -1],
    ]
    assert g.lookup_edges("buy", src, [[3]]).weights.tolist() == [0.125]
    assert g.get_edges("buy", src, dst).src_nodes.labels.tolist() == [[1, 2], [2, -1]]
    assert (g.undirected_edges, g.is_directed("buy")) == (["buy"], False)
    assert g.get_edge_decoder("buy_reverse").labeled


def test_a_lookup_keeps_the_ids_that_it_was_given(guide):
    ids = np.array([1])
    nodes = guide.get_nodes("v", ids)
    ids[0] = 2
    assert nodes.weights.tolist() == [2]


@pytest.mark.parametrize("strategy", STRATEGIES)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(
    st.integers(0, 99),
    st.integers(0, 40),
    st.integers(1, 5),
    st.sampled_from([gl.CIRCULAR, gl.REPLICATE]),
)
def test_trees_follow_the_definition(strategy, seed, count, k, padding):
    rng = np.random.default_rng(seed)
    (src, dst), weights = rng.integers(0, 9, (2, count)), rng.permutation(count) + 1.0
    g = gl.Graph(ew.Graph([src, dst], 9, edata={"edge_weight": weights}))
    gl.set_padding_mode(padding), gl.set_default_neighbor_id(-7)
    parents = rng.integers(0, 11, 6)
    for layer in g.neighbor_sampler(["edge", "edge"], [k, k], strategy).get(parents).layers:
        assert layer.shape == (len(parents), k)
        assert (layer.edges.src_ids == parents[:, None]).all()
        assert layer.nodes.ids.tolist() == np.append(dst, -7)[layer.edges.edge_ids].tolist()
        for parent, drawn in zip(parents, layer.edges.edge_ids.tolist(), strict=True):
            own = sorted(np.flatnonzero(src == parent), key=lambda edge: -weights[edge])
            real = min(len(own), k) if strategy in STRATEGIES[1:3] else k * bool(own)
            picks = drawn[:real]
            assert set(picks) <= set(own)
            assert strategy != "topk" or picks == own[:k]
            assert strategy != "random_without_replacement" or len(set(picks)) == real
            assert drawn == (picks * k if real and padding == gl.CIRCULAR else picks + [-1] * k)[:k]
        parents = layer.nodes.ids.ravel()


@pytest.mark.parametrize("padding", [gl.CIRCULAR, gl.REPLICATE])
def test_draws_have_their_distributions(guide, padding):
    def drawn(strategy, k):
        return guide.neighbor_sampler("e", k, strategy).get(np.ones(6000, int)).layer_nodes(1).ids

    gl.set_padding_mode(padding)
    assert_distribution(drawn("random", 2).ravel(), {3: 1, 0: 1, 2: 1})
    assert_distribution(drawn("edge_weight", 2).ravel(), {3: 2, 0: 1})
    assert_distribution(drawn("in_degree", 2).ravel(), {3: 1, 0: 1, 2: 2})
    for k in 2, 3:
        assert_distribution(
            map(tuple, drawn("random_without_replacement", k)),
            dict.fromkeys(itertools.permutations([3, 0, 2], k), 1),
        )


def test_negatives_have_their_distributions(guide):
    def drawn(name, strategy, seeds):
        nodes = guide.negative_sampler(name, 3000, strategy).get(np.array(seeds))
        assert nodes.shape == (len(seeds), 3000)
        return nodes.ids[0]

    assert_distribution(drawn("e", "random", [1]), dict.fromkeys([0, 1, 2, 3], 1))
    assert_distribution(drawn("e", "in_degree", [2, 1]), {0: 1, 2: 2, 3: 1})
    assert_distribution(drawn("e", "in_degree", [77]), {0: 1, 1: 2, 2: 2, 3: 1})
    assert_distribution(drawn("v", "node_weight", [1, 4, 77]), {0: 1, 2: 3})


def test_a_negative_is_found_however_rare_or_is_an_error():
    g = gl.Graph(
        ew.Graph([[0] * 9999 + [1, 1], [1] * 9999 + [1, 2]], ndata={"weight": [1e9, 1, 0]})
    )
    assert (g.negative_sampler("edge", 50, "in_degree").get([0]).ids == 2).all()
    assert (g.negative_sampler("node", 50, "node_weight").get([0]).ids == 1).all()
    with pytest.raises(ValueError, match="1 has an edge to every one"):
        g.negative_sampler("edge", 1, "in_degree").get([1])


def epoch(sampler, name="ids"):
    batches = []
    while len(batches) < 99:
        try:
            batches.append(getattr(sampler.get(), name).tolist())
        except gl.OutOfRangeError:
            break
    return batches


def test_traversal_ends_once_in_each_epoch():
    g = gl.Graph(
        ew.Graph(
            [[5, 2, 5], [0, 1, 2]],
            10,
            {"val_mask": np.arange(10) % 4 == 1},
            {"timestamp": [3, 1, 2]},
        )
    )
    gl.set_shuffle_buffer_size(6)
    orders = set()
    for _ in range(3):
        assert g.node_sampler("node", 3).get().ids.tolist() == [0, 1, 2]
        assert epoch(g.node_sampler("node", 4)) == [[3, 4, 5, 6], [7, 8, 9]]
        assert epoch(g.node_sampler("node", 3, mask="val")) == [[1, 5, 9]]
        assert epoch(g.node_sampler("edge", node_from=gl.EDGE_SRC)) == [[5, 2]]
        assert epoch(g.edge_sampler("edge", 2), "edge_ids") == [[1, 2], [0]]
        shuffled = [*itertools.chain(*epoch(g.node_sampler("node", 4, "shuffle")))]
        assert sorted(shuffled[:6]) + sorted(shuffled[6:]) == list(range(10))
        orders.add(tuple(shuffled))
    assert len(orders) == 3
    assert_distribution(
        np.ravel(epoch(g.node_sampler("node", 40, "random"))), dict.fromkeys(range(10), 1)
    )
    assert g.neighbor_sampler("edge", 2, "topk").get([5]).layer_edges(1).timestamps.tolist() == [
        [2, 3]
    ]


def test_a_seed_repeats_every_draw_at_any_thread_count(guide, threads):
    def draws(seed, count):
        gl.set_seed(seed), threads(count)
        ids = guide.edge_sampler("e", 3000, "random").get().src_ids
        samplers = (guide.neighbor_sampler("e", 2, strategy) for strategy in STRATEGIES)
        return [s.get(ids).layer_nodes(1).ids.tolist() for s in samplers], guide.negative_sampler(
            "e", 2
        ).get(ids).ids.tolist()

    assert draws(1, 1) == draws(1, 8) != draws(2, 1)


def drawn_ids(sampler):
    return tuple(sampler.get().ids)


def neighbors_of_3(g):
    return g.neighbor_sampler("e", 2).get([3]).layer_nodes(1).ids.tolist()


def in_a_worker(method, function, argument):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return pool.submit(function, argument).result(60)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "forkserver"])
def test_workers_draw_differently_and_repeatably(guide, method):
    def draws():
        gl.set_seed(1)
        sampler = guide.node_sampler("v", 99, "random")
        return [in_a_worker(method, drawn_ids, sampler) for _ in range(2)] + [drawn_ids(sampler)]

    first = draws()
    assert len(set(first)) == 3
    assert draws() == first


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_have_their_parents_settings(guide, method):
    gl.set_default_neighbor_id(-7)
    assert in_a_worker(method, neighbors_of_3, guide) == neighbors_of_3(guide) == [[-7, -7]]


def test_any_store_can_be_wrapped_without_pytorch(tmp_path):
    (tmp_path / "u.csv").write_text("id,label,age,city\nann,7,30,Oslo\nbo,3,41,\n")
    (tmp_path / "e.csv").write_text("src,dst,weight\nann,10,1.5\nann,20,2.5\n")
    with pytest.warns(UserWarning, match="no table"):
        ew.from_tables(
            {"user": tmp_path / "u.csv"},
            {("user", "buys", "item"): tmp_path / "e.csv"},
            undirected=True,
            store=tmp_path / "g.ew",
        )
    script = """
import sys, edgewise as ew, edgewise.graphlearn as gl
g = gl.Graph(ew.open(sys.argv[1]))
users = g.get_nodes("user", ["bo", "ann", "cy"])
layers = g.neighbor_sampler(["buys", "buys_reverse"], [2, 1], "topk").get(["ann", "bo"])
arrays = users.labels, users.float_attrs, users.string_attrs
arrays += layers.layer_edges(1).weights, layers.layer_nodes(2).ids
types = g.get_node_decoder("user").attr_types
print([array.tolist() for array in arrays], types, "torch" in sys.modules)
"""
    arrays = [
        [3, 7, -1],
        [[41.0], [30.0], [0.0]],
        [[""], ["Oslo"], [""]],
        [[2.5, 1.5], [0.0, 0.0]],
        [["ann"], ["ann"], ["0"], ["0"]],
    ]
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "g.ew"], text=True)
    assert output == f"{arrays} ['float', 'string'] False\n"


def test_columns_of_any_type_are_attributes():
    columns = {
        "pos": torch.ones(2, 2, dtype=torch.float64),
        "x": torch.full((2, 1), 0.5, dtype=torch.bfloat16),
        "year": torch.tensor([3, 4], dtype=torch.int16),
    }
    nodes = gl.Graph(ew.Graph([[0], [1]], ndata=columns)).get_nodes("node", np.int32(1))
    assert (nodes.float_attrs.tolist(), nodes.int_attrs.tolist()) == ([0.5, 1, 1], [4])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.get_nodes("shop", [1]), "no node type 'shop'"),
        (lambda g: g.get_topology().get_src_type("sell"), "no edge type 'sell'"),
        (
            lambda g: g.neighbor_sampler(["buy", "know"], [1, 1]),
            "ends at 'item', but .* starts at 'user'",
        ),
        (lambda g: g.neighbor_sampler(["know", "buy"], 1).get([7]), "1 expand factors for 2"),
        (lambda g: g.neighbor_sampler("buy", -2).get([7]), "-2 neighbours"),
        (lambda g: g.neighbor_sampler("buy", 1).get([7]).layer_nodes(2), "no layer 2"),
        (lambda g: g.neighbor_sampler("know", 1, "edge_weight"), "'know' has no weights"),
        (lambda g: g.neighbor_sampler("buy", 1, "best"), "'best'"),
        (lambda g: g.node_sampler("user", mask="train"), "no TRAIN mask"),
        (lambda g: g.node_sampler("user", 0), "at least 1, not 0"),
        (lambda g: g.get_nodes("user", [1, 2], [1], (1, 1)), "add up to the 2 ids"),
        (lambda g: g.negative_sampler("buy", 1, conditional=True), "no conditional"),
        (lambda g: g.V("user"), "no GSL"),
    ],
)
def test_a_wrong_call_is_named(call, message, tmp_path):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        call(shop(gl, tmp_path))


def test_a_target_is_never_an_attribute():
    for y in (torch.rand(2), torch.eye(2, dtype=torch.int64)):
        g = gl.Graph(ew.Graph(np.array([[0], [1]]), ndata={"x": torch.ones(2, 3), "y": y}))
        nodes = g.get_nodes("node", [0, 1])
        assert nodes.float_attrs.shape == (2, 3)
        assert nodes.int_attrs is None


def test_a_used_graph_and_its_samplers_can_be_pickled(guide):
    neighbors, negatives = guide.neighbor_sampler("e", 2, "topk"), guide.negative_sampler("e", 3)
    samplers = neighbors, negatives, guide.node_sampler("v", batch_size=2), guide.edge_sampler("e")
    samplers[2].get()
    g, (neighbors, negatives, nodes, edges) = pickle.loads(pickle.dumps((guide, samplers)))
    assert neighbors.get([1]).layer_nodes(1).ids.tolist() == [[3, 0]]
    assert negatives.get([1]).graph is g
    assert nodes.get().ids.tolist() == [0, 1]
    assert edges.get().shape == (len(GUIDE),)


def test_both_ends_of_sparse_edges_are_sparse(guide):
    sampled = guide.neighbor_sampler("e", 0, "full").get([2, 3, 4]).layer_edges(1)
    found = guide.get_edges("e", [2, 4, 4], [1, 1, 2], offsets=[1, 0, 2], shape=(3, 2))
    for edges in (sampled, found):
        assert [row.ids.tolist() for row in edges.src_nodes] == [[2], [], [4, 4]]
        assert [row.ids.tolist() for row in edges.dst_nodes] == [[1], [], [1, 2]]


def test_a_reverse_has_graph_learns_name_everywhere():
    buys, back = ("user", "buys", "item"), ("item", "rev_buys", "user")
    graph = ew.Graph(
        {buys: ([0, 1], [0, 0]), back: ([0, 0], [0, 1])}, edata={back: {"weight": torch.ones(2)}}
    )
    graph[buys].reverse_type = back
    g = gl.Graph(graph)
    assert g.get_topology().get_src_type("buys_reverse") == "item"
    assert g.get_nodes("item", [0]).get_out_degrees("buys_reverse").tolist() == [2]
    assert g.get_edge_decoder("buys_reverse").weighted
    assert [*g.get_edge_decoders(), *g.get_node_decoders()] == ["buys", "rev_buys", "user", "item"]
