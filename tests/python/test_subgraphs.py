import json
import pickle

import numpy as np
import pytest
import torch
from torch_geometric import utils as pyg_utils

import edgewise as ew
from edgewise import partition
from helpers import random_edges
from sampling_cases import assert_set_distribution

BUYS, KNOWS = ("user", "buys", "item"), ("user", "knows", "user")


def plain(nodes=300, edges=2000, hub=True):
    edge_index = torch.cat([random_edges(nodes, nodes, edges // 2, h) for h in (False, hub)], 1)
    return ew.Graph(edge_index, nodes, {"x": torch.randn(nodes, 3)}, {"w": torch.rand(edges)})


def typed():
    return ew.Graph(
        {
            BUYS: random_edges(200, 90, 700),
            KNOWS: random_edges(200, 200, 500),
            ("item", "in", "shop"): [[], []],
        },
        {"shop": 0, "user": 200, "item": 90, "tag": 3},
        {"user": {"x": torch.randn(200, 2)}, "item": {"x": torch.randn(90)}},
        {BUYS: {"w": torch.rand(700)}},
    )


def check_induced(g, batch):
    """Nodes are distinct, the edges are exactly those between them, and columns follow both."""
    assert (batch.node_types, batch.edge_types) == (g.node_types, g.edge_types)
    for name, nodes in batch.node_sets.items():
        assert len(nodes.n_id.unique()) == nodes.num_nodes
        assert all(torch.equal(nodes.data[k], v[nodes.n_id]) for k, v in g[name].data.items())
    for edge_type, relation in batch.relations.items():
        whole, (src, dst) = g[edge_type], (batch[name].n_id for name in edge_type[::2])
        inside = torch.isin(whole.edge_index[0], src) & torch.isin(whole.edge_index[1], dst)
        assert torch.equal(relation.e_id.sort()[0], inside.nonzero()[:, 0])
        ends = torch.stack([src[relation.edge_index[0]], dst[relation.edge_index[1]]])
        assert torch.equal(ends, whole.edge_index[:, relation.e_id])
        same_row = ends[1].diff() == 0
        assert (relation.e_id.diff()[same_row] > 0).all()
        assert all(torch.equal(relation.data[k], v[relation.e_id]) for k, v in whole.data.items())


def contents(batches):
    return [
        [n.n_id.tolist() for n in b.node_sets.values()]
        + [r.e_id.tolist() for r in b.relations.values()]
        for b in batches
    ]


LOADERS = {
    "cluster": lambda g: ew.ClusterLoader(g, 12, 3, shuffle=True, seed=1),
    "random": lambda g: ew.RandomNodeLoader(g, 4, seed=1),
    "nodes": lambda g: ew.GraphSAINTNodeSampler(g, 60, 4, seed=1),
    "edges": lambda g: ew.GraphSAINTEdgeSampler(g, 30, 4, sample_coverage=2, seed=1),
    "walks": lambda g: ew.GraphSAINTRandomWalkSampler(g, 20, 3, num_steps=4, seed=1),
}
every_loader = pytest.mark.parametrize("make", LOADERS.values(), ids=LOADERS)
every_graph = pytest.mark.parametrize("graph", [plain, typed, lambda: typed().to_undirected()])


@every_loader
@every_graph
def test_batches_are_induced_subgraphs(make, graph):
    g = graph()
    batches = list(make(g))
    assert len(batches) == 4
    for batch in batches:
        assert batch.num_edges
        check_induced(g, batch)


@every_loader
@every_graph
def test_batches_depend_on_neither_threads_nor_storage(make, graph, threads, tmp_path):
    graph().save(tmp_path / "g.ew")
    threads(1)
    expected = contents(make(graph()))
    threads(5)
    assert contents(make(ew.open(tmp_path / "g.ew"))) == expected
    assert contents(pickle.loads(pickle.dumps(make(graph())))) == expected


@every_loader
def test_an_epoch_resumes(make):
    loader, other = make(plain()), make(plain())
    first = contents(loader)
    epoch = iter(loader)
    next(epoch)
    other.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert contents(other) == contents(epoch) != first[1:]


def test_a_state_of_other_settings_is_refused():
    g = plain()
    with pytest.raises(ValueError, match="draws=9 edges"):
        ew.GraphSAINTNodeSampler(g, 9).load_state_dict(ew.GraphSAINTEdgeSampler(g, 9).state_dict())
    with pytest.raises(ValueError, match="partition="):
        ew.ClusterLoader(g, 4).load_state_dict(ew.ClusterLoader(plain(hub=False), 4).state_dict())


@every_loader
def test_a_model_gives_a_row_for_each_node(make):
    batch, model = next(iter(make(plain()))), ew.nn.GCN(3, 8, 3)
    torch.testing.assert_close(model(batch), model(batch.x, batch.edge_index))


@pytest.mark.parametrize("name", ["cluster", "random"])
@every_graph
def test_an_epoch_has_every_node_once(name, graph):
    g = graph()
    batches = list(LOADERS[name](g))
    for node_type, nodes in g.node_sets.items():
        seen = torch.cat([batch[node_type].n_id for batch in batches])
        assert sorted(seen.tolist()) == list(range(nodes.num_nodes))


# Partitions


def communities():
    """Four directed groups of 50 nodes, with loops and repeated edges, joined by three edges."""
    inner = random_edges(50, 50, 600).sort(0)[0] * 4
    return ew.Graph(
        torch.cat([*(inner + group for group in range(4)), torch.tensor([[0, 1, 2], [1, 2, 3]])], 1)
    )


@pytest.mark.parametrize("recursive", [False, True])
def test_a_directed_graph_is_cut_between_its_communities(recursive):
    g = communities()
    batches = list(ew.ClusterLoader(g, 4, recursive=recursive))
    assert sum(batch.num_edges for batch in batches) == g.num_edges - 3
    for batch in batches:
        check_induced(g, batch)
    assert next(iter(ew.ClusterLoader(g, 4, 4))).num_edges == g.num_edges


@pytest.mark.parametrize("edges", [[[], []], [[0, 1], [0, 1]], [[0] * 5, [1, 2, 3, 4, 5]]])
@pytest.mark.parametrize("num_parts", [1, 3, 6])
def test_tiny_graphs_give_no_empty_batch(edges, num_parts):
    sizes = [batch.num_nodes for batch in ew.ClusterLoader(ew.Graph(edges, 6), num_parts)]
    assert sum(sizes) == 6
    assert all(sizes)


@pytest.fixture
def metis_calls(monkeypatch):
    calls, metis = [], partition._metis
    monkeypatch.setattr(partition, "_metis", lambda *args: calls.append(args) or metis(*args))
    return calls


def test_a_partition_is_reused_only_for_the_same_edges_and_settings(tmp_path, metis_calls):
    folder, edges = tmp_path / "new" / "folder", communities().edge_index
    first = ew.ClusterLoader(communities(), 4, save_dir=folder)
    assert contents(ew.ClusterLoader(communities(), 4, save_dir=str(folder))) == contents(first)
    assert len(metis_calls) == 1
    ew.ClusterLoader(communities(), 5, save_dir=folder)
    ew.ClusterLoader(communities(), 4, recursive=True, save_dir=folder)
    ew.ClusterLoader(ew.Graph(edges, 201), 4, save_dir=folder)
    edges[0, 0] += 1
    ew.ClusterLoader(ew.Graph(edges), 4, save_dir=folder)
    assert len(metis_calls) == len(list(folder.iterdir())) == 5


@pytest.mark.parametrize("damage", ["emptied", "cut", "text", "changed", "swapped"])
def test_a_damaged_partition_is_made_again(damage, tmp_path, metis_calls):
    expected = partition.partition(communities(), 4, save_dir=tmp_path)
    (path,) = tmp_path.iterdir()
    partition.partition(communities(), 2, save_dir=tmp_path / "other")
    content = path.read_bytes()
    versions = {
        "emptied": b"",
        "cut": content[:-99],
        "text": b"parts" * 99,
        "changed": content.replace(expected.tobytes(), expected[::-1].tobytes()),
        "swapped": next((tmp_path / "other").iterdir()).read_bytes(),
    }
    path.write_bytes(versions[damage])
    for _ in range(2):
        assert np.array_equal(partition.partition(communities(), 4, save_dir=tmp_path), expected)
    assert len(metis_calls) == 3


# GraphSAINT

SKEWED = [(0, 1), (0, 2), (0, 3), (1, 2), (3, 2), (2, 4), (4, 0), (5, 2)]


def assert_node_sets_follow(loader, chances):
    assert_set_distribution((batch.n_id.tolist() for batch in loader), chances)


def test_saint_draws_follow_their_definitions():
    g = ew.Graph(torch.tensor(SKEWED).T, 7)
    outs, ins, options = (
        g.out_degrees().tolist(),
        g.in_degrees().tolist(),
        {"num_steps": 2500, "seed": 0},
    )
    assert_node_sets_follow(
        ew.GraphSAINTNodeSampler(g, 1, **options), [([u], 1) for u, _ in SKEWED]
    )
    edges = [((u, v), 1 / outs[u] + 1 / ins[v]) for u, v in SKEWED]
    assert_node_sets_follow(ew.GraphSAINTEdgeSampler(g, 1, **options), edges)
    walks = [((u, v, w), 1 / outs[u] / outs[v]) for u, v in SKEWED for t, w in SKEWED if t == v]
    assert_node_sets_follow(ew.GraphSAINTRandomWalkSampler(g, 1, 2, **options), [*walks, ([6], 1)])


@pytest.mark.parametrize("graph", [lambda: plain(40, 200), typed])
def test_the_norms_undo_the_bias(graph):
    g, steps = graph(), 1000
    loader = ew.GraphSAINTRandomWalkSampler(g, g.num_nodes // 3, 2, steps, 3000, seed=0)
    edge_type = g.edge_types[0]
    count, dst = g[edge_type[2]].num_nodes, g[edge_type].edge_index[1]
    losses, held, messages = torch.zeros(count), torch.zeros(count), torch.zeros(len(dst))
    for batch in loader:
        nodes, edges = batch[edge_type[2]], batch[edge_type]
        losses[nodes.n_id] += nodes.node_norm
        held[nodes.n_id] += 1
        messages[edges.e_id] += edges.edge_norm
    for ratios in losses * count / steps, messages / held[dst]:
        assert ratios.mean() == pytest.approx(1, abs=0.02)
        assert ratios.std() < 0.1
    assert "node_norm" not in g[edge_type[2]]


def test_the_norms_are_finite_repeatable_and_cached(threads, tmp_path, monkeypatch):
    def norms(coverage=1, **options):
        data = ew.GraphSAINTNodeSampler(plain(), 10, sample_coverage=coverage, **options).data
        return torch.cat([data.node_norm, data.edge_norm])

    threads(1)
    expected = norms()
    assert 0 < expected.min() < expected.max() < 100
    threads(4)
    assert torch.equal(norms(save_dir=tmp_path), expected)
    assert not torch.equal(norms(9, save_dir=tmp_path), expected)
    monkeypatch.delattr(ew._core, "saint_norms")
    assert torch.equal(norms(save_dir=tmp_path), expected)


# Single subgraphs


@pytest.mark.parametrize(
    ("nodes", "edges", "kept"),
    [(300, 2000, 120), (90_000, 400_000, 4000), (90_000, 400_000, 40), (50, 200_000, 9)],
)
def test_a_subgraph_is_pygs(nodes, edges, kept):
    g = plain(nodes, edges)
    subset = torch.cat([torch.randperm(nodes - 2)[:kept] + 2, torch.tensor([1, 0])])
    part = g.subgraph(subset)
    check_induced(g, part)
    assert torch.equal(part.n_id, subset)
    expected, _ = pyg_utils.subgraph(subset, g.edge_index, relabel_nodes=True, num_nodes=nodes)
    assert torch.equal(part.edge_index[:, part.e_id.argsort()], expected)


def test_typed_subgraphs_keep_the_types_left_out(tmp_path):
    g = typed().to_undirected()
    part = g.subgraph({"user": torch.arange(200) % 2 == 0, "tag": []})
    check_induced(g, part)
    assert [nodes.num_nodes for nodes in part.node_sets.values()] == [0, 100, 90, 0]
    part.save(tmp_path / "part.ew")
    check_induced(g, ew.open(tmp_path / "part.ew"))
    assert part[BUYS].reverse_type == ("item", "rev_buys", "user")


@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("hops", [0, 1, 3])
@pytest.mark.parametrize("given", [5, [9, 4, 9, 7], torch.empty(0, dtype=torch.long)])
def test_a_k_hop_subgraph_is_pygs(given, hops, flow):
    g = plain(300, 700, hub=False)
    part = ew.k_hop_subgraph(g, given, hops, flow)
    nodes, _, mapping, _ = pyg_utils.k_hop_subgraph(
        given, hops, g.edge_index, num_nodes=300, flow=flow
    )
    check_induced(g, part)
    assert torch.equal(part.n_id.sort()[0], nodes)
    assert torch.equal(part.n_id[part.mapping], nodes[mapping])


def test_a_model_on_a_k_hop_subgraph_is_right_at_its_centre():
    g, model = plain(hub=False), ew.nn.GraphSAGE(3, 8, 2)
    torch.testing.assert_close(model(ew.k_hop_subgraph(g, [9, 4], 2))[:2], model(g)[[9, 4]])


def test_hops_cross_types():
    g = typed()
    part, (users, items) = ew.k_hop_subgraph(g, ("item", 3), 1), g[BUYS].edge_index
    check_induced(g, part)
    assert set(part["user"].n_id.tolist()) == set(users[items == 3].tolist())
    part = ew.k_hop_subgraph(g, ("user", [3]), 1, "target_to_source")
    assert set(part["item"].n_id.tolist()) == set(items[users == 3].tolist())


def test_a_subgraph_of_a_subgraph_keeps_the_ids():
    assert plain().subgraph([7, 8, 9]).subgraph([2, 0]).id_of([0, 1]).tolist() == [9, 7]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: plain().subgraph([4, 300]), IndexError, "300"),
        (lambda: plain().subgraph([4, 5, 4]), ValueError, "repeats node 4"),
        (lambda: typed().subgraph([1]), ValueError, "say which"),
        (lambda: typed().subgraph({"city": [1]}), ew.NotFoundError, "'city'"),
        (lambda: ew.k_hop_subgraph(plain(), 1, -1), ValueError, "-1"),
        (lambda: ew.k_hop_subgraph(plain(), 1, 1, "up"), ValueError, "'up'"),
        (lambda: ew.ClusterLoader(plain(), 301), ValueError, "300 nodes, not 301"),
        (lambda: ew.RandomNodeLoader(plain(), 0), ValueError, "not 0"),
        (lambda: ew.RandomNodeLoader([], 2), TypeError, "not list"),
        (lambda: ew.GraphSAINTNodeSampler(plain(), 0), ValueError, "batch size .* not 0"),
        (lambda: ew.GraphSAINTNodeSampler(plain(), 5, 0), ValueError, "num_steps"),
        (lambda: ew.GraphSAINTNodeSampler(plain(), 5, 1, -3), ValueError, "-3"),
        (lambda: ew.GraphSAINTNodeSampler(plain(), 5, 1, 10**12), ValueError, "needs .* batches"),
        (lambda: ew.GraphSAINTEdgeSampler(ew.Graph([[], []], 3), 5), ValueError, "no edges"),
        (lambda: ew.GraphSAINTRandomWalkSampler(plain(), 5, -1), ValueError, "-1 steps"),
        (lambda: LOADERS["edges"](LOADERS["edges"](plain()).data), ValueError, "'node_norm'"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
