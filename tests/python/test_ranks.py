"""`distributed=True`, with each rank's loader made here under that rank's environment."""

import collections
import json

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import edgewise as ew
import edgewise.pyg as pyg
from sampling_cases import BUYS, KNOWS, shop
from set_cases import molecules, shops

NODES = 23


def plain():
    rng = np.random.default_rng(0)
    columns = {"x": rng.random((NODES, 4), np.float32), "name": np.arange(NODES)}
    weights = {"w": rng.random(90, np.float32), "t": rng.integers(9, size=90)}
    return ew.Graph(rng.integers(NODES, size=(2, 90)), NODES, columns, weights)


def data():
    graph = plain()
    return Data(graph.x, graph.edge_index, name=graph.name)


class Lazy(collections.UserList):
    """A dataset that is read item by item."""


def numbered(items):
    for number, item in enumerate(items):
        item.number = torch.tensor([number])
    return items


def neighbors(**fixed):
    return lambda **o: ew.NeighborLoader(plain(), [3, 2], None, 5, shuffle=True, **fixed, **o)


def links(**fixed):
    return lambda **o: ew.LinkNeighborLoader(
        plain(), [3, 2], batch_size=19, shuffle=True, **fixed, **o
    )


SAMPLED = {
    "neighbors": neighbors(),
    "dropping": neighbors(drop_last=True),
    "disjoint": neighbors(disjoint=True),
    "induced": neighbors(subgraph_type="induced"),
    "bidirectional": neighbors(subgraph_type="bidirectional"),
    "outgoing by weight": neighbors(edge_dir="out", weight_attr="w"),
    "temporal": neighbors(time_attr="t", input_time=np.full(NODES, 5)),
    "links": links(edge_label=torch.ones(90)),
    "binary": links(neg_sampling="binary", time_attr="t"),
    "triplet": links(neg_sampling=("triplet", 2)),
    "clusters": lambda **o: ew.ClusterLoader(
        plain(), 9, 2, parts=np.arange(NODES) % 9, shuffle=True, **o
    ),
    "random nodes": lambda **o: ew.RandomNodeLoader(plain(), 5, **o),
    "saint nodes": lambda **o: ew.GraphSAINTNodeSampler(plain(), 6, 5, 2, **o),
    "saint edges": lambda **o: ew.GraphSAINTEdgeSampler(plain(), 6, 5, **o),
    "saint walks": lambda **o: ew.GraphSAINTRandomWalkSampler(plain(), 3, 2, 5, **o),
}
LOADERS = SAMPLED | {
    "typed": lambda **o: ew.NeighborLoader(shop(), [2], "item", 2, shuffle=True, **o),
    "typed links": lambda **o: ew.LinkNeighborLoader(
        shop(), [2], BUYS, batch_size=13, neg_sampling="triplet", shuffle=True, **o
    ),
    "graphs": lambda **o: ew.DataLoader(molecules(14), 3, True, ["x"], **o),
    "typed graphs": lambda **o: ew.DataLoader(shops(14), 3, True, **o),
    "capped": lambda **o: ew.DataLoader(molecules(14), None, True, max_nodes=9, **o),
    "lazy": lambda **o: ew.DataLoader(Lazy(molecules(14)), 3, True, ["x"], **o),
    "lazy capped": lambda **o: ew.DataLoader(Lazy(molecules(14)), None, True, max_nodes=9, **o),
}


@pytest.fixture
def for_ranks(monkeypatch):
    def make(loader, world_size, **options):
        made = []
        for rank in range(world_size):
            monkeypatch.setenv("RANK", str(rank))
            monkeypatch.setenv("WORLD_SIZE", str(world_size))
            torch.manual_seed(rank)
            made.append(loader(distributed=True, **options))
        return made

    return make


def contents(batch):
    parts = [*batch.node_sets.values(), *batch.relations.values()]
    columns = [part.data[name].tolist() for part in parts for name in part.data]
    return columns, [relation.edge_index.tolist() for relation in batch.relations.values()]


def in_turn(loaders):
    return [batch for step in zip(*loaders, strict=True) for batch in step]


@pytest.mark.parametrize("world_size", [1, 3, 7])
@pytest.mark.parametrize("name", LOADERS)
def test_the_ranks_share_the_epoch_that_one_process_makes(name, world_size, for_ranks):
    ranks, alone = for_ranks(LOADERS[name], world_size, seed=4), LOADERS[name](seed=4)
    for _ in range(2):
        steps = {len(loader) for loader in ranks}
        expected, found = list(alone), in_turn(ranks)
        assert steps == {-(-len(expected) // world_size)} == {len(found) // world_size}
        assert [*map(contents, found[: len(expected)])] == [*map(contents, expected)]
        for empty in found[len(expected) :]:
            assert (empty.num_nodes, empty.num_edges) == (0, 0)
            assert [len(part) for part in contents(empty)] == [*map(len, contents(expected[0]))]


@pytest.mark.parametrize("name", ["neighbors", "dropping", "triplet", "graphs", "lazy capped"])
def test_a_batch_knows_the_seeds_of_all_ranks_which_agree_without_a_seed(name, for_ranks):
    ranks, seen = for_ranks(LOADERS[name], 3), []
    for step in zip(*ranks, strict=True):
        seeds = torch.cat([batch.input_id for batch in step]).tolist()
        assert {batch.to("meta").global_batch_size for batch in step} == {len(seeds)}
        seen += seeds
    assert len(seen) == len(set(seen)) == (20 if name == "dropping" else len(ranks[0]._seeds))


@pytest.mark.parametrize("name", ["neighbors", "binary", "capped", "lazy"])
@pytest.mark.parametrize("later", [1, 2, 4])
def test_any_ranks_state_resumes_any_number_of_ranks(name, later, for_ranks):
    alone, ranks = LOADERS[name](seed=4), for_ranks(LOADERS[name], 2, seed=4)
    for loader in (alone, *ranks):
        loader.set_epoch(3)
    for loader in ranks:
        next(iter(loader))
    assert ranks[0].state_dict() == ranks[1].state_dict()
    resumed = for_ranks(LOADERS[name], later)
    for loader in resumed:
        loader.load_state_dict(json.loads(json.dumps(ranks[0].state_dict())))
    for expected in (list(alone)[2:], list(alone)):
        found = in_turn(resumed)
        assert len(found) - len(expected) < later
        assert [*map(contents, found[: len(expected)])] == [*map(contents, expected)]


def test_only_a_distributed_loader_reads_the_environment(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "2")
    assert len(LOADERS["neighbors"]()) == 5
    with pytest.raises(ValueError, match="WORLD_SIZE=2, which has no RANK=2"):
        LOADERS["neighbors"](distributed=True)


class OneLayer(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv

    def forward(self, batch):
        return self.conv(batch.x, batch)


MODELS = [
    lambda: ew.nn.GraphSAGE(4, 8, 2, 3, dropout=0.5),
    lambda: ew.nn.GraphSAGE(4, 8, 2, 3, aggr="max", norm="batch_norm", jk="max"),
    lambda: ew.nn.GraphSAGE(4, 8, 2, 3, project=True, normalize=True, jk="cat"),
    lambda: ew.nn.GCN(4, 8, 2, 3, dropout=0.5),
    lambda: ew.nn.GAT(4, 8, 2, 3, heads=2, dropout=0.5),
    lambda: ew.nn.GAT(4, 8, 2, 3, heads=2, v2=True),
    lambda: ew.nn.GIN(4, 8, 2, 3, norm="batch_norm"),
    lambda: ew.nn.GIN(4, 8, 2, 3, train_eps=True),
    lambda: OneLayer(ew.nn.TransformerConv(4, 3, heads=2, beta=True)),
    lambda: OneLayer(ew.nn.TransformerConv(4, 3, heads=2, concat=False)),
]


def assert_zero_gradients(model, out):
    assert len(out) == 0
    out.sum().backward()
    for name, weights in model.named_parameters():
        assert weights.grad is not None, name
        assert not weights.grad.any(), name
    assert all(values.isfinite().all() for values in model.buffers())


@pytest.mark.parametrize("name", SAMPLED)
def test_an_empty_batch_gives_every_parameter_a_gradient_of_zero(name, for_ranks):
    [empty] = for_ranks(SAMPLED[name], 7)[-1]
    for make in MODELS:
        model = make()
        assert_zero_gradients(model, model(empty))


@pytest.mark.parametrize("pool", ["add", "mean", "max"])
def test_pooling_an_empty_batch_of_graphs(pool, for_ranks):
    graphs = ew.GraphSet([ew.Graph(plain().edge_index, NODES, {"x": plain().x})])
    [empty] = for_ranks(lambda **o: ew.DataLoader(graphs, **o), 2)[-1]
    for make in MODELS:
        model = make()
        out = getattr(ew.nn, f"global_{pool}_pool")(model(empty), empty.batch)
        assert_zero_gradients(model, out)


def test_a_typed_model_takes_an_empty_batch(for_ranks):
    graph = shop().to_undirected()
    [empty] = for_ranks(lambda **o: ew.NeighborLoader(graph, [2, 2], "item", 9, **o), 2)[-1]
    model = ew.nn.GraphSAGE(4, 8, 2, metadata=graph.metadata())
    out = model({name: torch.zeros(0, 4) for name in graph.node_types}, empty)
    assert_zero_gradients(model, torch.cat(list(out.values())))
    assert empty["item"].global_batch_size == empty[KNOWS].global_batch_size == 9


def unchanged(batch):
    return batch


def clusters(**options):
    return pyg.ClusterLoader(pyg.ClusterData(data(), 5, log=False), shuffle=True, **options)


def with_extras(items):
    for item in items:
        item.notes, item.adj = {"a": torch.ones(2)}, torch.eye(2).to_sparse()
    return items


def pyg_neighbors(**options):
    return pyg.NeighborLoader(data(), [2], batch_size=5, shuffle=True, **options)


def pyg_links(**options):
    return pyg.LinkNeighborLoader(
        data(), [2], batch_size=19, neg_sampling="binary", shuffle=True, **options
    )


PYG = {
    "neighbors": (pyg_neighbors, "input_id", NODES),
    "neighbors one by one": (
        lambda **o: pyg_neighbors(transform_sampler_output=unchanged, **o), "input_id", NODES
    ),
    "links": (pyg_links, "input_id", 90),
    "links one by one": (
        lambda **o: pyg_links(transform_sampler_output=unchanged, **o), "input_id", 90
    ),
    "random nodes": (lambda **o: pyg.RandomNodeLoader(data(), 5, shuffle=True, **o), "name", NODES),
    "graphs": (lambda **o: pyg.DataLoader(numbered(molecules(14)), 3, True, **o), "number", 14),
    "lazy graphs": (
        lambda **o: pyg.DataLoader(Lazy(with_extras(numbered(molecules(14)))), 3, True, **o),
        "number",
        14,
    ),
    "typed graphs": (lambda **o: pyg.DataLoader(numbered(shops(14)), 3, True, **o), "number", 14),
}  # fmt: skip


@pytest.mark.parametrize("name", PYG)
def test_pygs_loaders_give_each_seed_to_one_rank(name, for_ranks):
    loader, key, count = PYG[name]
    ranks, orders = for_ranks(loader, 3), []
    assert {len(own) for own in ranks} == {2}
    for _ in range(2):
        orders.append([])
        for step in zip(*ranks, strict=True):
            seeds = torch.cat([batch[key] for batch in step]).tolist()
            assert {batch.global_batch_size for batch in step} == {len(seeds)}
            orders[-1] += seeds
        assert sorted(orders[-1]) == list(range(count))
        assert step[-1].num_nodes == 0
        assert sorted(step[-1].keys()) == sorted(step[0].keys())
    assert orders[0] != orders[1]


@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "timeout": 60}])
def test_pygs_subgraph_loaders_are_shared(options, for_ranks):
    found = in_turn(for_ranks(clusters, 2, **options))
    assert sorted(torch.cat([batch.name for batch in found]).tolist()) == list(range(NODES))
    ranks = for_ranks(lambda **o: pyg.GraphSAINTNodeSampler(data(), 6, 3, **o), 2, **options)
    assert [batch.num_nodes > 0 for batch in in_turn(ranks)] == [True, True, True, False]


def test_pygs_data_loader_has_empty_batches_of_pairs(for_ranks):
    pairs = [(graph, torch.ones(2)) for graph in molecules(2)]
    [(graphs, labels)] = for_ranks(lambda **o: pyg.DataLoader(pairs, 2, **o), 2)[-1]
    assert (graphs.num_graphs, graphs.global_batch_size, labels.shape) == (0, 2, (0, 2))


def test_a_sampler_of_ones_own_is_not_shared_out():
    with pytest.raises(ValueError, match="takes no sampler"):
        pyg.DataLoader(molecules(3), sampler=[0, 1], distributed=True)
