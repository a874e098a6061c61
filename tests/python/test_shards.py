"""Batches and queries from shards, against those from the single store."""

import json
import pickle
import threading

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
import edgewise.graphlearn as gl
import edgewise.pyg
from edgewise.columns import Column
from edgewise.distributed import epochs
from shard_cases import (
    FOLLOWS,
    RATES,
    assert_identical,
    contents,
    graph_learn_results,
    in_shards,
    plain,
    shop,
)
from training_cases import command, contents_of, refusal

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def whole():
    return shop()


@pytest.fixture(scope="module", params=[(1, "hash"), (2, "metis"), (7, "hash")], ids=str)
def sharded(request, whole, tmp_path_factory):
    return in_shards(whole, tmp_path_factory.mktemp("shards"), *request.param)


DRAWS = [
    {},
    {"replace": True},
    {"disjoint": True},
    {"edge_dir": "out"},
    {"subgraph_type": "induced"},
    {"subgraph_type": "bidirectional"},
    {"subgraph_type": "bidirectional", "edge_dir": "out", "disjoint": True},
    {"weight_attr": "weight"},
    {"weight_attr": "weight", "weight_strategy": "topk", "edge_dir": "out"},
    {"weight_attr": "weight", "subgraph_type": "induced"},
    {"time_attr": "time"},
    {"time_attr": "time", "temporal_strategy": "last", "edge_dir": "out"},
    {"time_attr": "time", "weight_attr": "weight", "replace": True},
]


@pytest.mark.parametrize("options", DRAWS, ids=str)
def test_neighbor_batches_are_identical(whole, sharded, options):
    seeds = "user", [*range(60), 1, 1]
    loaders = (
        ew.NeighborLoader(g, [3, 2], seeds, 16, shuffle=True, seed=5, **options)
        for g in (sharded, whole)
    )
    assert_identical(*loaders)
    assert sharded["user"].data.raw["x"].is_served
    assert sharded[RATES].data.raw["edge_attr"].is_served


@pytest.mark.parametrize("relation", [RATES, FOLLOWS])
@pytest.mark.parametrize("options", DRAWS, ids=str)
def test_link_batches_are_identical(whole, sharded, relation, options):
    negatives = "triplet" if len(options) % 2 else {"mode": "binary", "amount": 1.5}
    common = {"batch_size": 300, "shuffle": True, "seed": 1, "neg_sampling": negatives, **options}
    assert_identical(
        *(ew.LinkNeighborLoader(g, [3, 1], relation, **common) for g in (sharded, whole))
    )


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.data())
def test_any_small_graph_gives_identical_batches(tmp_path_factory, data):
    nodes, edges = data.draw(st.integers(1, 9)), data.draw(st.integers(0, 40))
    graph = ew.Graph(np.random.default_rng(edges).integers(0, nodes, (2, edges)), nodes)
    shards = in_shards(
        graph, tmp_path_factory.mktemp("s"), data.draw(st.integers(1, nodes)), "auto"
    )
    fanouts = data.draw(st.lists(st.integers(-1, 3), max_size=3))

    def batches(g):
        loaders = (
            ew.NeighborLoader(g, fanouts, batch_size=4, seed=0),
            ew.LinkNeighborLoader(g, fanouts, batch_size=16, neg_sampling="triplet", seed=0),
        )
        try:
            return [contents(batch) for loader in loaders for batch in loader]
        except ValueError as error:  # some node has an edge to every other
            return str(error).split(":")[0]

    assert batches(shards) == batches(graph)


def test_a_hop_is_one_request_to_each_shard_and_so_are_all_columns(whole, tmp_path):
    graph = in_shards(whole, tmp_path / "s", 3)
    log, columns = graph._cluster.actors.log, ["x", "y", "edge_attr"]
    log.clear()
    [batch] = ew.NeighborLoader(graph, [3, 3], "user", 90, columns=columns)
    assert len(batch["item"].x) + len(batch["user"].y) + len(batch[RATES].edge_attr)
    assert [{*methods} for sent in log for methods in sent.values()] == [{"pick"}] * 6 + [
        {"take"}
    ] * 3


def test_several_batches_are_in_flight_and_share_their_requests(tmp_path):
    graph = in_shards(plain(), tmp_path / "s", 2)
    actors, together = graph._cluster.actors, threading.Barrier(3)
    send = actors.send
    actors.send = lambda calls: (together.wait(60), send(calls))[1]
    actors.log.clear()
    assert len(list(ew.NeighborLoader(graph, [2], range(180), 30, columns=[]))) == 6
    assert actors.log == [{0: ["pick"] * 2, 1: ["pick"] * 2}] * 3


def test_groups_do_not_grow_before_the_size_of_the_columns_is_known(tmp_path, monkeypatch):
    whole = plain()
    whole.x = torch.zeros(200, 1000)
    graph = in_shards(whole, tmp_path / "s", 1)
    monkeypatch.setattr(epochs, "_GROUP_BYTES", 20_000)
    for batch in ew.NeighborLoader(graph, [2], batch_size=5):
        assert batch.x.nbytes >= 20_000
    assert max(len(sent[0]) for sent in graph._cluster.actors.log) == 2


def test_a_shard_that_restarts_is_given_its_order_again(whole, sharded):
    options = {"batch_size": 8, "seed": 0, "weight_attr": "weight", "time_attr": "time"}
    expected = ew.NeighborLoader(whole, [2, 2], "user", **options)
    for batch, other in zip(
        ew.NeighborLoader(sharded, [2, 2], "user", **options), expected, strict=True
    ):
        sharded._cluster.actors.restart(0)
        assert contents(batch) == contents(other)


def test_waiting_for_a_text_column_holds_up_no_other_thread(whole, tmp_path):
    graph = in_shards(whole, tmp_path / "s", 1)
    actors, other = graph._cluster.actors, threading.Thread(target=Column.of(["a"]).read)
    send, was_held_up = actors.send, []

    def send_while_the_other_reads(calls):
        other.start()
        other.join(60)
        was_held_up.append(other.is_alive())
        return send(calls)

    actors.send = send_while_the_other_reads
    assert graph["user"].city.tolist() == whole["user"].city.tolist()
    assert was_held_up == [False]


def test_ranks_resuming_and_columns_of_ones_own(tmp_path, monkeypatch):
    graphs = in_shards(plain(), tmp_path / "s", 3), plain()
    for graph in graphs:
        graph.edata["w"] = torch.arange(1500.0) % 5
        graph.ndata["mine"] = torch.arange(200)
    monkeypatch.setenv("WORLD_SIZE", "3")
    for rank, drop_last in ((0, False), (2, False), (1, True)):
        monkeypatch.setenv("RANK", str(rank))
        options = {"shuffle": True, "drop_last": drop_last, "distributed": True, "weight_attr": "w"}
        ours, theirs = (ew.NeighborLoader(g, [2], batch_size=45, **options) for g in graphs)
        assert_identical(ours, theirs)
        next(epoch := iter(theirs))
        ours.load_state_dict(theirs.state_dict())
        assert [*map(contents, ours)] == [*map(contents, epoch)]


@pytest.mark.parametrize("model", ["GraphSAGE", "GCN", "GAT", "GIN"])
def test_models_give_the_same_outputs(tmp_path, model):
    graphs, network = (
        (in_shards(plain(), tmp_path / "s", 2), plain()),
        getattr(ew.nn, model)(5, 8, 2, 3).eval(),
    )
    for make in (
        lambda g: ew.NeighborLoader(g, [3, 3], batch_size=99, seed=0, weight_attr="w"),
        lambda g: ew.LinkNeighborLoader(g, [3, 3], batch_size=800, seed=0),
    ):
        for ours, theirs in zip(*map(make, graphs), strict=True):
            torch.testing.assert_close(network(ours), network(theirs))
    torch.testing.assert_close(network(pickle.loads(pickle.dumps(ours))), network(theirs))


@pytest.mark.parametrize("model", ["GraphSAGE", "GCN"])
def test_a_compiled_model_leaves_its_requests_uncompiled(tmp_path, model):
    graph, network = in_shards(plain(), tmp_path / "s", 2), getattr(ew.nn, model)(5, 8, 1, 3).eval()
    actors, traced = graph._cluster.actors, []
    send = actors.send
    actors.send = lambda calls: (traced.append(torch.compiler.is_compiling()), send(calls))[1]
    [ours], [theirs] = (ew.NeighborLoader(g, [3], batch_size=200, seed=0) for g in (graph, plain()))
    torch.testing.assert_close(torch.compile(network, backend="eager")(ours), network(theirs))
    assert set(traced) == {False}


def test_true_edges_in_shards_are_heeded_or_refused(tmp_path):
    train, whole = ew.split_links(plain(), seed=0)[0], in_shards(plain(), tmp_path / "all", 2)

    def loader(graph, true_edges):
        options = {"batch_size": 600, "neg_sampling_ratio": 20, "seed": 0, "true_edges": true_edges}
        return ew.LinkNeighborLoader(graph, [2], train.edge_label_index, **options)

    sharded = in_shards(train.graph, tmp_path / "train", 2)
    for true_edges in (whole, plain()):
        assert_identical(loader(sharded, true_edges), loader(train.graph, None))
    with pytest.raises(TypeError, match="only if the graph does"):
        loader(train.graph, whole)


def test_pyg_s_loader_takes_the_shards_as_a_remote_backend(whole, sharded):
    backends = (ew.pyg.remote_backend(g) for g in (sharded, whole))
    loaders = (ew.pyg.NeighborLoader(b, [2, 2], "user", batch_size=40, seed=0) for b in backends)
    for ours, theirs in zip(*loaders, strict=True):
        assert torch.equal(ours["item"].x, theirs["item"].x)
        assert torch.equal(ours[RATES].edge_index, theirs[RATES].edge_index)


def test_ids_degrees_and_counts(whole, sharded):
    assert sharded.metadata() == whole.metadata()
    assert sharded["user"].classes == ["a", "b", "c"]
    assert sharded.index_of(["u7", "u0", "u7"], "user").tolist() == [7, 0, 7]
    assert sharded.id_of([[3, 1]], "item").tolist() == [[2993, 993]]
    assert (sharded.id_of(4, "user"), sharded.types_of(-7)) == ("u4", ["item"])
    with pytest.raises(ew.NotFoundError, match="has no id 'u90'"):
        sharded.index_of(["u1", "u90"], "user")
    with pytest.raises(TypeError, match="an id is a string or an integer"):
        sharded.index_of([None], "user")
    for name in ("in_degrees", "out_degrees"):
        assert torch.equal(getattr(sharded[RATES], name)(), getattr(whole[RATES], name)())
    assert torch.equal(sharded[FOLLOWS].edge_index, whole[FOLLOWS].edge_index)
    totals = {key: sum(counts) for key, counts in sharded.get_stats().items()}
    assert totals == {"user": 90, "item": 40} | {
        key: whole[key].num_edges for key in whole.edge_types
    }
    batch = pickle.loads(pickle.dumps(next(iter(ew.NeighborLoader(sharded, [2], ("user", [8]))))))
    assert batch.id_of(0, "user") == "u8"
    assert "parts" not in vars(sharded["user"].ids)


def test_text_ids_stay_text_in_a_shard_that_has_only_numbers(tmp_path):
    ids = ["1", "-2", "3", "007", "a\0"]
    graph = in_shards(ew.from_tables(pa.table({"id": ids})), tmp_path / "s", 5)
    assert graph.id_of(range(5)).tolist() == ids
    assert graph.index_of(ids).tolist() == [*range(5)]


def test_a_subgraph_is_cut_as_it_would_be_saved(whole, tmp_path):
    part = whole.subgraph({"user": torch.arange(60, 10, -1)})
    part.save(tmp_path / "g.ew")
    graphs = in_shards(part, tmp_path / "s", 2), ew.open(tmp_path / "g.ew")
    assert_identical(*(ew.NeighborLoader(g, [2], "user", 32, seed=0) for g in graphs))


def test_hashing_spreads_small_types_over_all_shards(tmp_path):
    graph = ew.Graph({}, dict.fromkeys("abcdef", 2))
    counts = ew.distributed.partition(graph, tmp_path / "s", 4, "hash").node_counts
    assert np.sum(counts, 0).tolist() == [3] * 4


def test_what_needs_all_edges_says_so_and_bad_weights_are_named(tmp_path):
    bad = plain()
    bad.edata["w"][1234] = -1
    graph = in_shards(bad, tmp_path / "s", 2)
    for call in (
        graph.to_undirected,
        lambda: list(ew.RandomNodeLoader(graph, 2)),
    ):
        with pytest.raises(TypeError, match="they lie in shards"):
            call()
    with pytest.raises(ValueError, match="edge 1234 has the weight -1"):
        list(ew.NeighborLoader(graph, [2], batch_size=100, weight_attr="w"))


def test_graph_learn_s_queries_are_identical(whole, sharded):
    assert graph_learn_results(sharded) == graph_learn_results(whole)
    stats = gl.Graph(sharded).get_stats()
    assert (stats["user"], stats["rates"]) == (
        sharded.get_stats()["user"],
        sharded.get_stats()[RATES],
    )
    assert sharded["user"].data.raw["x"].is_served


def test_one_client_gets_every_node_once_in_an_epoch(sharded):
    sampler, seen = gl.Graph(sharded).node_sampler("user", 16, "shuffle"), []
    with pytest.raises(gl.OutOfRangeError):  # noqa: PT012
        while True:
            seen += sampler.get().ids.tolist()
    assert sorted(seen) == sorted(f"u{n}" for n in range(90))


@pytest.mark.parametrize(("method", "most_cut"), [("metis", 0.1), ("hash", 0.85)])
def test_the_command_balances_the_shards_and_reports_the_cut(tmp_path, capsys, method, most_cut):
    rng = np.random.default_rng(0)
    src = rng.integers(0, 400, 8000)
    dst = np.where(
        rng.random(8000) < 0.95, src // 100 * 100 + rng.integers(0, 100, 8000), src[::-1]
    )
    ew.Graph((src, dst), ndata={"x": torch.zeros(400, 64)}).save(tmp_path / "g.ew")
    assert (
        command("partition", tmp_path / "g.ew", tmp_path / "s", "--parts", 4, "--method", method)
        == 0
    )
    counts = json.loads((tmp_path / "s/layout.json").read_text())["node_counts"][0]
    owners = np.cumsum(counts).searchsorted(ew.open(tmp_path / "s/addresses.ew").address, "right")
    cut = (owners[src] != owners[dst]).sum()
    assert f"Edge cut by {method}: {cut:,} of 8,000" in capsys.readouterr().out
    assert cut < most_cut * 8000
    assert max(counts) <= 103
    for shard in range(4):
        ew.verify(tmp_path / f"s/shard-{shard}.ew")
        assert ew.open(tmp_path / f"s/shard-{shard}.ew").gdata["nodes 0/x"].shape == (
            counts[shard],
            64,
        )


def test_partitioning_replaces_only_shards(tmp_path, monkeypatch):
    store, folder = tmp_path / "g.ew", tmp_path / "s"
    plain().save(store)
    for parts in (3, 2):
        assert command("partition", store, folder, "--parts", parts) == 0
    assert sorted(path.name for path in folder.glob("shard-*")) == ["shard-0.ew", "shard-1.ew"]
    (folder / "notes.txt").write_text("mine")
    before = contents_of(tmp_path)
    for target in (folder, store, tmp_path):
        assert "something other than shards" in refusal("partition", store, target, "--parts", 2)
    assert "from 1 to the graph's 200 nodes" in refusal(
        "partition", store, tmp_path / "t", "--parts", 0
    )
    assert "holds shards" in refusal("train", folder, tmp_path / "run")
    assert contents_of(tmp_path) == before
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    assert "name a new folder inside it" in refusal("partition", store, ".", "--parts", 2)


def test_a_shard_of_another_cut_is_refused(tmp_path):
    graph = in_shards(plain(), tmp_path / "s", 2)
    ew.distributed.partition(plain(), tmp_path / "s", 2, "metis")
    graph._cluster.actors.restart(1)
    with pytest.raises(ew.StoreError, match=r"shard-1\.ew is of another cut"):
        graph.in_degrees()
