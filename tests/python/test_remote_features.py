"""Features that stay in the database, against the same ones copied into the store."""

import gc
import json
import pickle
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
import edgewise.pyg
from database_cases import Tables, assert_same_batches, neighbors, papers
from edgewise.databases.cache import RowCache
from edgewise.databases.remote import RECORD, detach_features
from training_cases import command, predicted, refusal, train, weights_of

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore")]
FEATURES = [f"feat{n}" for n in range(12)]


@pytest.fixture
def source(in_empty_folder):
    nodes, edges = papers()
    source = Tables({"paper": nodes}, {"cites": edges})
    for features in ("local", "remote"):
        source.snapshot(f"{features}.ew", features)
    source.scans = 0
    return source


def uncached():
    return ew.open("remote.ew", cache_size=0)


LOADERS = {
    "neighbors": neighbors,
    "disjoint": lambda g: neighbors(g, disjoint=True),
    "links": lambda g: ew.LinkNeighborLoader(g, [2], batch_size=100, neg_sampling_ratio=1, seed=0),
    "split": lambda g: neighbors(ew.split_links(g, seed=0)[0].graph),
    "clusters": lambda g: ew.ClusterLoader(g, 4, seed=0),
    "random": lambda g: ew.RandomNodeLoader(g, 3, seed=0),
    "saint": lambda g: ew.GraphSAINTRandomWalkSampler(g, 8, 2, num_steps=3, seed=0),
    "subgraph": lambda g: neighbors(g.subgraph(torch.arange(100, 20, -1)).to_undirected()),
    "pyg": lambda g: ew.pyg.NeighborLoader(
        ew.pyg.remote_backend(g), {g.edge_types[0]: [2]}, "paper", batch_size=32, seed=0,
        transform=lambda data: data.to_homogeneous(),
    ),
}  # fmt: skip


@pytest.mark.parametrize("cache_size", [0, 2000, 1 << 20])
@pytest.mark.parametrize("make", LOADERS.values(), ids=LOADERS)
def test_every_loader_gives_the_local_batches(source, make, cache_size):
    graph = ew.open("remote.ew", cache_size=cache_size)
    loader = make(graph)
    assert not source.fetches
    assert_same_batches(loader, make(ew.open("local.ew")), ("edge_index", "x", "y"))
    assert graph.ndata.raw["x"].is_served
    assert not source.scans


def test_a_batch_fetches_its_own_ids_once_with_all_columns_and_only_if_read(source):
    graph = uncached()
    for batch in neighbors(graph):
        assert len(batch.y)
    assert not source.fetches
    batch = next(iter(neighbors(graph, disjoint=True)))
    assert batch.to("cpu").x is batch.x
    assert sorted(source.fetched) == sorted(set(graph.id_of(batch.n_id)))
    assert all(len(ids) <= 16 and columns == FEATURES for ids, columns, _ in source.fetches)


def test_columns_come_singly_from_one_query(source):
    features, _ = ew.pyg.remote_backend(uncached(), expose="feats")
    attrs = [attr for attr in features.get_all_tensor_attrs() if attr.attr_name in FEATURES]
    index = torch.tensor([5, 3, 99])
    for attr in attrs:
        attr.index = index
    assert features.get_tensor_size("paper", "feat3") == (120,)
    assert torch.equal(
        torch.stack(features.multi_get_tensor(attrs), 1), ew.open("local.ew").x[index]
    )
    assert len(source.fetches) == 1


def test_graph_learn_fetches_only_the_nodes_that_it_is_asked_for(source):
    found = ew.graphlearn.Graph(uncached()).get_nodes("paper", ["p0009", "absent", "p0002"])
    assert np.array_equal(found.float_attrs[[0, 2]], ew.open("local.ew").x[[9, 2]])
    assert sorted(source.fetched) == ["p0002", "p0009"]


def test_the_next_batches_are_fetched_while_one_is_in_use(source):
    graph, fetch, reached = uncached(), source.fetch, threading.Event()
    batches = [set(graph.id_of(batch.n_id)) for batch in neighbors(graph)]
    later = batches[2] - batches[0] - batches[1]

    def noticing(table, ids, columns):
        if later.intersection(ids.to_pylist()):
            reached.set()
        return fetch(table, ids, columns)

    source.fetch = noticing
    epoch = iter(neighbors(graph, columns=["x"]))
    next(epoch)
    assert reached.wait(30)


def test_resuming_takes_no_account_of_what_was_fetched_ahead(source):
    loader, resumed = neighbors(uncached(), columns=["x"]), neighbors(uncached())
    epoch = iter(loader)
    next(epoch)
    resumed.load_state_dict(loader.state_dict())
    assert_same_batches(resumed, epoch)


def test_a_cached_row_is_not_fetched_again_and_edits_to_a_batch_do_not_reach_it(source):
    graph = ew.open("remote.ew")
    for batch in neighbors(graph):
        batch.x.zero_()
    assert_same_batches(neighbors(graph), neighbors(ew.open("local.ew")))
    assert sorted(source.fetched) == source.nodes["paper"]["id"].to_pylist()


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(0, 12), st.lists(st.lists(st.integers(0, 9), max_size=8), max_size=10))
def test_the_cache_is_right_bounded_and_keeps_the_latest(capacity, requests):
    table, cache = np.arange(20, dtype=np.float32).reshape(10, 2), RowCache(10, 2, 24 * capacity)
    for request in requests:
        nodes = np.array(request, np.int64)
        rows, absent = cache.look_up(nodes)
        rows[absent] = table[nodes[absent]]
        assert np.array_equal(rows, table[nodes])
        cache.add(np.unique(nodes[absent]), table[np.unique(nodes[absent])])
        held = {node for node in range(10) if cache._slot_of[node] >= 0}
        assert len(held) <= capacity
        assert len(held & {*request}) == min(len({*request}), capacity)


def test_a_deleted_node_is_an_error_unless_a_fill_is_chosen(source):
    source.nodes["paper"] = source.nodes["paper"].slice(1)
    with pytest.raises(ew.DatabaseError, match="'paper' node 'p0000' is no longer in tables:"):
        [batch.x for batch in neighbors(uncached(), columns=["x"])]
    local = ew.open("local.ew").x
    zero, mean = (ew.open("remote.ew", deleted=rule).x for rule in ("zero", "mean"))
    assert torch.equal(zero[1:], local[1:])
    assert not zero[0].any()
    torch.testing.assert_close(mean[0], local.mean(0))
    assert "--deleted" in refusal("train", "remote.ew", "run")
    train("remote.ew", Path("run"), "--deleted", "mean")


def test_a_dropped_column_or_a_failed_fetch_is_an_error_and_can_be_tried_again(source):
    whole, batch = source.nodes["paper"], next(iter(neighbors(uncached(), columns=["x"])))
    assert len(batch.x)
    source.nodes["paper"] = whole.drop_columns("feat4")
    batch = next(iter(neighbors(uncached(), columns=["x"])))
    with pytest.raises(ew.DatabaseError, match="no longer has the feature 'feat4'"):
        _ = batch.x
    source.nodes["paper"] = whole
    assert torch.equal(batch.x, ew.open("local.ew").x[batch.n_id])


def test_saving_and_pickling_keep_features_remote_until_they_are_read_whole(source):
    graph = ew.open("remote.ew")
    graph.to_undirected().save("again.ew")
    copies = ew.open("again.ew"), pickle.loads(pickle.dumps(graph))
    assert not source.fetches
    for copy in copies:
        assert copy.ndata.raw["x"].is_served
        assert torch.equal(copy.x, ew.open("local.ew").x)
    graph.x[0] = 7
    graph.save("again.ew")
    source.fetches.clear()
    assert ew.open("again.ew").x[0, 0] == 7
    assert not source.fetches


@pytest.mark.usefixtures("threads")
def test_threads_stay_level_when_epochs_are_dropped(source):
    loader = neighbors(uncached(), columns=["x"])
    before = set(threading.enumerate())
    for _ in range(30):
        assert len(next(iter(loader)).x)
    del loader
    gc.collect()
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()
    assert len({name for *_, name in source.fetches}) <= source.fetches_at_once


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--model", "gcn", "--features", "feat3,feat1"),
        ("--label", "feat5"),
        ("--task", "link"),
    ],
)
def test_training_and_predicting_equal_those_with_local_features(source, options):
    local = train("local.ew", Path("local"), *options)
    remote = train("remote.ew", Path("remote"), "--cache-mb", 0, *options)
    for name, values in weights_of(local).items():
        np.testing.assert_allclose(weights_of(remote)[name], values, atol=1e-4)
    assert predicted("remote.ew", local).equals(predicted("local.ew", local))
    assert not source.scans


@pytest.mark.parametrize(
    "damage",
    [
        *({"means": means} for means in (None, [1.0], ["a"] * 12, [np.nan] * 12, [10**400] * 12)),
        *({"lengths": lengths} for lengths in ([1], {}, {"a": "b"}, {"a": 13, "b": -1})),
        *({name: 3} for name in ("address", "table", "fill", "node_type", "unknown")),
    ],
)
def test_a_damaged_record_is_refused_on_opening(source, damage):
    stored = detach_features(ew.open("remote.ew"))
    stored.gdata[RECORD] = [json.dumps(json.loads(stored.gdata[RECORD][0]) | damage)]
    stored.save("damaged.ew")
    with pytest.raises(ew.StoreError, match="is not Edgewise's own"):
        ew.open("damaged.ew")


def test_secrets_are_asked_for_in_the_thread_that_ctrl_c_reaches(source):
    threads = []
    source.ask_for_secrets = lambda: threads.append(threading.current_thread())
    train("remote.ew", Path("run"))
    source.snapshot("other.ew")
    assert threads == [threading.main_thread()] * 2


def test_predictions_and_embeddings_go_back_by_id(source):
    expected = predicted("local.ew", train("local.ew", Path("run")), "out.parquet", "--embeddings")
    assert (
        command("predict", "remote.ew", "run", "--out", "tables:", "--embeddings", "--name", "a")
        == 0
    )
    written = pa.Table.from_batches(source.written)
    assert written.column_names[1:] == ["a_prediction", "a_probability", "a_embedding"]
    for column, name in zip(written.columns, expected, strict=True):
        assert np.array_equal(column.to_pylist(), expected[name].tolist())


@pytest.mark.parametrize(
    ("ids", "values", "cause"),
    [
        (["a", "b"], {"score": [1.0]}, "'score' has 1 rows for 2 ids"),
        (["a", "a"], {"score": [1, 2]}, "an id is repeated"),
        (["a"], {"score": torch.zeros(1, 2, 2)}, "a value or a vector"),
        (["a"], {}, "no values"),
        (["a", "b"], {"v": [[1], [1, 2]]}, "'v' has vectors of 1 and of 2 numbers"),
        (torch.tensor([True, False]), {"score": [1, 2]}, "these are a mask"),
    ],
)
def test_write_back_refuses_what_is_in_doubt(source, ids, values, cause):
    with pytest.raises(ValueError, match=cause):
        source.write_back(ids, values)
    assert not source.written
