import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import edgewise as ew
from sampling_cases import assert_distribution


def random_graph(nodes=300, edges=3000, seed=0):
    rng = np.random.default_rng(seed)
    return ew.Graph(
        rng.integers(0, nodes, (2, edges)),
        ndata={"x": rng.random((nodes, 3), np.float32), "name": [f"n{n}" for n in range(nodes)]},
        edata={"w": rng.random(edges)},
    )


def star(degree):
    return ew.Graph([np.arange(1, degree + 1), np.zeros(degree, int)])


def only_batch(g, fanouts, seeds, **options):
    (batch,) = ew.NeighborLoader(g, fanouts, seeds, batch_size=len(seeds), seed=0, **options)
    return batch


def contents(batches):
    return [(b.n_id.tolist(), b.e_id.tolist(), b.input_id.tolist(), b.x.tolist()) for b in batches]


def check_batch(g, batch, seeds, fanouts, replace):
    """Walks the batch hop by hop, as PyG defines it."""
    n_id, e_id, (src, dst) = batch.n_id.tolist(), batch.e_id.tolist(), batch.edge_index.tolist()
    assert batch.n_id[batch.edge_index].equal(g.edge_index[:, batch.e_id])
    assert batch.x.equal(g.x[batch.n_id])
    assert batch.w.equal(g.w[batch.e_id])
    assert batch.name.tolist() == [f"n{node}" for node in n_id]
    degrees, found, frontier, edge = g.in_degrees().tolist(), list(seeds), range(len(seeds)), 0
    assert batch.batch_size == batch.num_sampled_nodes[0] == len(seeds)
    for hop, fanout in enumerate(fanouts):
        first_edge = edge
        for row in frontier:
            degree = degrees[n_id[row]]
            repeats = replace and fanout >= 0
            count = fanout * (degree > 0) if repeats else min(degree, fanout % 2**31)
            assert dst[edge : edge + count] == [row] * count
            assert repeats or len(set(e_id[edge : edge + count])) == count
            for source in src[edge : edge + count]:
                found += [] if n_id[source] in found else [n_id[source]]
                is_loop = n_id[source] == n_id[row]
                assert source == (row if is_loop else found.index(n_id[source]))
            edge += count
        frontier = range(frontier.stop, len(found))
        assert batch.num_sampled_nodes[hop + 1] == len(frontier)
        assert batch.num_sampled_edges[hop] == edge - first_edge
    assert (n_id, batch.num_nodes, batch.num_edges) == (found, len(found), edge)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    nodes=st.integers(1, 60),
    edges=st.integers(0, 900),
    seeds=st.lists(st.integers(0, 59), min_size=1, max_size=9),
    fanouts=st.lists(st.sampled_from([-1, 0, 1, 2, 5, 70]), max_size=3),
    replace=st.booleans(),
    columns=st.sampled_from([None, ["x", "name", "w", "e_id", "edge_index"]]),
)
def test_batches_follow_the_definition(nodes, edges, seeds, fanouts, replace, columns):
    g, seeds = random_graph(nodes, edges), [seed % nodes for seed in seeds]
    batch = only_batch(g, fanouts, seeds, replace=replace, columns=columns)
    check_batch(g, batch, seeds, fanouts, replace)


def test_small_batches_of_a_large_graph():
    rng = np.random.default_rng(0)
    g = random_graph(70_000, 300_000)
    seeds = rng.integers(0, 70_000, 5).tolist()
    check_batch(g, only_batch(g, [3, 3, 3], seeds), seeds, [3, 3, 3], replace=False)


def test_all_six_pairs_are_equally_likely():
    loader = ew.NeighborLoader(star(4), [2], [0], seed=1)
    by_epoch = [batch.e_id for _ in range(1200) for batch in loader]
    by_repeat = only_batch(star(4), [2], [0] * 60_000).e_id.view(-1, 2)
    for draws in torch.stack(by_epoch), by_repeat:
        pairs = map(frozenset, itertools.combinations(range(4), 2))
        assert_distribution(map(frozenset, draws.tolist()), dict.fromkeys(pairs, 1))


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize(("degree", "fanout"), [(64, 9), (65, 60), (40_000, 100)])
def test_every_neighbour_of_a_hub_is_equally_likely(degree, fanout, replace):
    batch = only_batch(star(degree), [fanout], [0] * 20_000, replace=replace)
    assert chisquare(np.bincount(batch.e_id, minlength=degree)).pvalue > 0.001


def test_nodes_draw_independently():
    g = ew.Graph([[2, 3, 4, 2, 3, 4], [0, 0, 0, 1, 1, 1]])
    loader = ew.NeighborLoader(g, [1], [0, 1] * 1800, batch_size=2, seed=3)
    pairs = (tuple(batch.e_id.tolist()) for batch in loader)
    assert_distribution(pairs, dict.fromkeys(itertools.product([0, 1, 2], [3, 4, 5]), 1))


def test_seeds_with_no_edges_are_kept():
    batch = only_batch(ew.Graph([[0], [1]], 6), [3, 3], [5, 2])
    assert batch.n_id.tolist() == [5, 2]
    assert (batch.edge_index.shape, batch.e_id.shape) == ((2, 0), (0,))
    assert (batch.num_sampled_nodes, batch.num_sampled_edges) == ([2, 0, 0], [0, 0])


def test_repeated_seeds_each_get_real_neighbours():
    batch = only_batch(ew.Graph([[1, 3, 0], [0, 0, 2]]), [-1], [0, 0, 2])
    assert batch.n_id.tolist() == [0, 0, 2, 1, 3]
    assert batch.edge_index.tolist() == [[3, 4, 3, 4, 0], [0, 0, 1, 1, 2]]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"input_nodes": [1, 300]}, IndexError, "node 300"),
        ({"input_nodes": [-1]}, IndexError, "node -1"),
        ({"input_nodes": ["n1"]}, TypeError, "index_of"),
        ({"input_nodes": [True, False]}, ValueError, "mask of 300"),
        ({"input_nodes": "paper"}, KeyError, "'paper'"),
        ({"num_neighbors": [2, -2]}, ValueError, "-2"),
        ({"num_neighbors": 5}, TypeError, "for each hop"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"columns": ["z"]}, KeyError, "'z'"),
    ],
)
def test_bad_arguments_are_named(arguments, error, words):
    with pytest.raises(error, match=words):
        ew.NeighborLoader(random_graph(), **{"num_neighbors": [2], **arguments})


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("form", ["indices", "mask", "none", "empty"])
def test_an_epoch_has_each_seed_once(form, drop_last):
    mask = torch.arange(300) % 3 == 1
    given_as, seeds = {
        "indices": (torch.arange(299, 0, -2), torch.arange(299, 0, -2)),
        "mask": (mask, mask.nonzero()[:, 0]),
        "none": (None, torch.arange(300)),
        "empty": ([], torch.arange(0)),
    }[form]
    loader = ew.NeighborLoader(random_graph(), [2], given_as, 32, shuffle=True, drop_last=drop_last)
    batches = list(loader)
    positions = [n for batch in batches for n in batch.input_id.tolist()]
    assert len(batches) == len(loader)
    assert len(set(positions)) == len(positions) == len(seeds) - drop_last * (len(seeds) % 32)
    for batch in batches:
        # As in PyG, a position in a mask is the node itself.
        expected = batch.input_id if form == "mask" else seeds[batch.input_id]
        assert batch.n_id[: batch.batch_size].equal(expected)


def test_shuffles_are_uniform():
    loader = ew.NeighborLoader(star(2), [], batch_size=3, shuffle=True, seed=0)
    orders = (tuple(b.n_id.tolist()) for _ in range(900) for b in loader)
    assert_distribution(orders, dict.fromkeys(itertools.permutations(range(3)), 1))


def shuffled(g, **options):
    return ew.NeighborLoader(g, [4, 3], **{"batch_size": 32, "shuffle": True, "seed": 7, **options})


def test_batches_depend_on_the_seed_and_epoch_alone(threads, tmp_path):
    g = random_graph()
    g.save(tmp_path / "g.ew")
    threads(1)
    loader = shuffled(g)
    first, second = contents(loader), contents(loader)
    threads(8)
    assert contents(list(shuffled(ew.open(tmp_path / "g.ew"), columns=["x"]))) == first
    assert first != second != contents(shuffled(g, seed=8)) != first
    loader.set_epoch(1)
    assert contents(loader) == second


def test_the_default_seed_follows_torch():
    def epoch(torch_seed):
        torch.manual_seed(torch_seed)
        return contents(shuffled(random_graph(), seed=None))

    assert epoch(1) == epoch(1) != epoch(2)


@pytest.mark.parametrize("taken", [0, 3, 10, 14])
def test_resuming_gives_the_remaining_batches(taken):
    def stream(loader):
        return itertools.chain.from_iterable(itertools.repeat(loader))

    loader, resumed = shuffled(random_graph()), shuffled(random_graph(), seed=99)
    batches = stream(loader)
    contents(itertools.islice(batches, taken))
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert len(list(pickle.loads(pickle.dumps(resumed)))) == 10 - taken % 10
    assert contents(itertools.islice(stream(resumed), 15)) == contents(
        itertools.islice(batches, 15)
    )


def test_a_state_of_other_settings_is_refused():
    state = shuffled(random_graph()).state_dict()
    with pytest.raises(ValueError, match="batch_size=32"):
        shuffled(random_graph(), batch_size=8).load_state_dict(state)


def test_fields_that_were_read_are_prefetched(monkeypatch):
    gathers = []
    take = ew.columns.Column.take
    monkeypatch.setattr(ew.columns.Column, "take", lambda *a: gathers.append(a) or take(*a))
    loader = shuffled(random_graph())
    contents(loader)
    gathers.clear()
    contents(loader)
    assert not gathers
    assert next(iter(loader)).w.numel()
    assert len(gathers) == 1


def test_a_trained_column_keeps_its_gradient():
    g = random_graph()
    g.ndata["embedding"] = table = torch.nn.Parameter(torch.zeros(300))
    batch = only_batch(g, [2], [1, 2], columns=["embedding"])
    batch.embedding.sum().backward()
    assert table.grad.nonzero()[:, 0].tolist() == sorted(batch.n_id.tolist())


def test_a_batch_is_a_graph(tmp_path):
    g = ew.from_tables(edges=pd.DataFrame({"src": ["b", "c"], "dst": ["a", "b"]}))
    batch = only_batch(g, [1, 1], g.index_of(["a"]))
    inner = only_batch(batch, [1], [1])
    assert batch.id_of([0, 1, 2]).tolist() == ["a", "b", "c"]
    assert inner.id_of([0, 1]).tolist() == ["b", "c"]
    batch.save(tmp_path / "batch.ew")
    for again in ew.open(tmp_path / "batch.ew"), pickle.loads(pickle.dumps(batch)):
        assert again.edge_index.equal(batch.edge_index)
        assert again.n_id.equal(batch.n_id)


def test_typed_batches_have_every_type():
    g = ew.Graph(
        {
            ("user", "buys", "item"): [[0, 2], [1, 1]],
            ("user", "follows", "user"): [[1], [2]],
            ("item", "sold_by", "shop"): [[1], [0]],
        },
        ndata={"user": {"x": torch.arange(3.0)}, "shop": {"x": torch.ones(1, 4)}},
    )
    (batch,) = ew.NeighborLoader(g, [-1, -1], ("item", [1]))
    assert (batch["item"].batch_size, batch["user"].x.tolist()) == (1, [0, 2, 1])
    assert batch["user"].num_sampled_nodes == [0, 2, 1]
    assert batch["follows"].edge_index.tolist() == [[2], [1]]
    assert (batch["shop"].x.shape, batch["sold_by"].edge_index.shape) == ((0, 4), (2, 0))


@pytest.mark.parametrize("width", [1, 37, 100])
def test_large_gathers(width):
    count = 2_000_000 // (4 * width)
    x = torch.rand(1000, width)
    seeds = torch.randint(1000, (count,), generator=torch.Generator().manual_seed(0))
    assert only_batch(ew.Graph([[], []], ndata={"x": x}), [], seeds).x.equal(x[seeds])


@pytest.mark.parametrize(
    "loader",
    [ew.NeighborLoader, ew.LinkNeighborLoader, ew.GraphSAINTRandomWalkSampler, ew.DataLoader],
)
def test_asking_for_workers_says_what_to_do(loader):
    with pytest.raises(TypeError, match=r"takes no num_workers: threads .* edgewise\.pyg"):
        loader(ew.Graph([[0], [1]]), [1], num_workers=2)


def test_a_subclass_may_take_workers():
    class Own(ew.NeighborLoader):
        def __init__(self, data, num_workers):
            super().__init__(data, [1])

    assert len(Own(ew.Graph([[0], [1]]), num_workers=2)) == 2
