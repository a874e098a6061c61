"""Shards in real Ray actors, on two Ray nodes on loopback."""

import os
import re
import secrets
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
import ray
from ray.cluster_utils import Cluster
from torch.utils.data import DataLoader

import edgewise as ew
from edgewise.distributed.actors import on_loopback
from real_data import data_folder
from shard_cases import RATES, assert_identical, contents, graph_learn_results, plain, shop

pytestmark = pytest.mark.filterwarnings("ignore")
EXAMPLE = Path(__file__).parents[2] / "examples/ray_train.py"


@pytest.fixture(scope="module")
def cluster():
    settings = {"RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_USAGE_STATS_ENABLED": "0"}
    with on_loopback(), mock.patch.dict(os.environ, settings | {"GLOO_SOCKET_IFNAME": "lo"}):
        cluster = Cluster()
        try:
            for name in ("first", "second"):
                add_node(cluster, name)
            yield cluster
        finally:
            ray.shutdown()
            cluster.shutdown()


def add_node(cluster, name):
    options = {"num_cpus": 1, "object_store_memory": 100 << 20, "include_dashboard": False}
    return cluster.add_node(resources={name: 8}, **options)


def on(*names):
    return lambda shard: {"resources": {names[shard]: 1}}


@pytest.fixture(scope="module")
def graphs(cluster, tmp_path_factory):
    whole, folder = shop(), tmp_path_factory.mktemp("shards")
    ew.distributed.partition(whole, folder, 2)
    with ew.distributed.open(folder, cluster.address) as sharded:
        yield sharded, whole


def asked(actor, question):
    return ray.get(actor.__ray_call__.remote(lambda _: question()), timeout=120)


def test_shards_spread_over_the_nodes_and_load_no_pytorch(graphs):
    actors = graphs[0].actors
    assert (
        len({asked(actor, lambda: ray.get_runtime_context().get_node_id()) for actor in actors})
        == 2
    )
    assert not asked(actors[0], lambda: "torch" in sys.modules)


def test_batches_and_queries_are_identical_to_the_single_store_s(graphs):
    options = {"batch_size": 200, "shuffle": True, "seed": 0}
    assert_identical(*(ew.NeighborLoader(g, [3, 2], "user", **options) for g in graphs))
    options |= {"neg_sampling": "binary", "time_attr": "time"}
    assert_identical(*(ew.LinkNeighborLoader(g, [3, 2], RATES, **options) for g in graphs))
    assert graph_learn_results(graphs[0]) == graph_learn_results(graphs[1])
    assert min(graphs[0].get_traffic().values()) > 0


def first_batch(graph):
    return next(iter(ew.NeighborLoader(graph, [2], "user")))


@pytest.mark.parametrize("method", ["fork", "forkserver"])
def test_a_loaders_worker_is_told_that_it_cannot_reach_the_shards(graphs, method):
    options = {"num_workers": 1, "multiprocessing_context": method, "timeout": 120}
    batches = iter(DataLoader([graphs[0]], None, collate_fn=first_batch, **options))
    with pytest.raises(ew.distributed.ShardError, match="leave num_workers at 0"):
        next(batches)
    assert not list(batches)  # which ends the worker


def test_a_killed_actor_restarts_and_the_epoch_has_the_same_batches(graphs):
    options = {"batch_size": 6, "seed": 0, "weight_attr": "weight"}
    ours, theirs = (iter(ew.NeighborLoader(g, [3, 2], "user", **options)) for g in graphs)
    assert contents(next(ours)) == contents(next(theirs))
    process = asked(graphs[0].actors[1], os.getpid)
    os.kill(process, signal.SIGKILL)
    assert [*map(contents, ours)] == [*map(contents, theirs)]
    assert asked(graphs[0].actors[1], os.getpid) != process


def test_a_shard_that_stays_down_is_named(cluster, graphs, tmp_path):
    ew.distributed.partition(plain(), tmp_path / "s", 2)
    third = add_node(cluster, "third")
    with pytest.raises(ValueError, match="above 0 or None, not '5'"):
        ew.distributed.open(tmp_path / "s", timeout="5")
    graph = ew.distributed.open(tmp_path / "s", timeout=None, actor_options=on("first", "third"))
    graph._cluster.actors._timeout = 2  # only now, as starting may be slow
    cluster.remove_node(third)
    with pytest.raises(ew.distributed.ShardError, match=r"shard 1 of .* gave no answer in 2 s"):
        list(ew.NeighborLoader(graph, [2], batch_size=50))
    graph._cluster.actors._timeout = float("inf")
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(graph.in_degrees)
        with mock.patch.object(threading, "_SHUTTING_DOWN", True):
            assert "is exiting" in str(waiting.exception())
    ray.kill(graph.actors[0])
    graph._cluster.actors._timeout = 120
    with pytest.raises(ew.distributed.ShardError, match=r"shard 0 of .* is down"):
        graph.in_degrees()
    graph.close()
    with pytest.raises(ew.distributed.ShardError, match="have been closed"):
        graph.in_degrees()


def test_mistakes_are_named(graphs, tmp_path):
    with pytest.raises(FileNotFoundError, match="edgewise partition makes them"):
        ew.distributed.open(tmp_path)
    ew.distributed.partition(plain(), tmp_path / "s", 1)
    with pytest.raises(ValueError, match="has joined the Ray at"):
        ew.distributed.open(tmp_path / "s", "local")
    (tmp_path / "s/shard-0.ew").unlink()
    with pytest.raises(ew.distributed.ShardError, match=r"shard 0 of .* failed: .*shard-0\.ew"):
        ew.distributed.open(tmp_path / "s")


def test_the_example_starts_its_own_ray_and_learns_cora(cluster, tmp_path):
    cora = data_folder("cora")
    graph = ew.from_tables(cora / "nodes.csv.gz", cora / "edges.csv")
    ew.distributed.partition(graph, tmp_path / "s", 2)
    run = [sys.executable, EXAMPLE, tmp_path / "s", "--epochs", "5", "--results", tmp_path / "r"]
    output = subprocess.check_output(run, text=True, timeout=300)
    assert float(re.findall(r"accuracy: ([\d.]+)%", output)[0]) > 75
