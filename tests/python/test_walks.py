import collections
import itertools
import math

import pytest
import scipy.stats
import torch

import edgewise as ew
from helpers import random_edges

# Directed, with a loop, a repeated edge, an edge of weight 0, and the dead end 5.
EDGES = [(0, 1, 1), (0, 2, 3), (0, 3, 0), (1, 0, 2), (1, 2, 1), (1, 3, 4), (1, 3, 1), (1, 1, 2)]
EDGES += [(2, 0, 1), (2, 4, 2), (2, 5, 1), (3, 1, 1), (3, 0, 5), (4, 2, 1), (4, 3, 1), (1, 4, 1)]
BUYS, SELLS, LIKES = (
    ("user", "buys", "item"),
    ("item", "sold_to", "user"),
    ("user", "likes", "user"),
)


def small():
    src, dst, weights = torch.tensor(EDGES).T
    return ew.Graph((src, dst), edata={"w": weights.float()})


def shop():
    buys = random_edges(30, 8, 90)
    edges = {BUYS: buys, SELLS: buys.flip(0), LIKES: random_edges(30, 30, 40)}
    return ew.Graph(edges, {"user": 30, "item": 8}, edata={BUYS: {"w": torch.arange(90) % 3}})


def exact_chances(steps, p, q, weighted):
    """Of each sequence of edge ids from node 0, by node2vec's definition."""
    edges = {
        i: (u, v, w if weighted else 1) for i, (u, v, w) in enumerate(EDGES) if w or not weighted
    }
    pairs = {edge[:2] for edge in edges.values()}
    walks = {((), None, 0): 1.0}
    for _ in range(steps):
        longer = {}
        for (ids, before, at), chance in walks.items():
            options = {i: w for i, (u, _, w) in edges.items() if u == at}
            for i in options if before is not None else ():
                to = edges[i][1]
                options[i] /= p if to == before else 1 if (before, to) in pairs else q
            for i, weight in options.items():
                longer[(*ids, i), at, edges[i][1]] = chance * weight / sum(options.values())
            if not options:
                longer[(*ids, -1), at, -1] = chance
        walks = longer
    return {ids: chance for (ids, *_), chance in walks.items()}


@pytest.mark.parametrize("weight_attr", [None, "w"])
@pytest.mark.parametrize(
    ("p", "q"), [(1, 1), (0.25, 4), (3, 0.5), (2, 1), (1, 3), (1e-3, 1), (1, 300)]
)
def test_walks_have_the_defined_distribution(p, q, weight_attr):
    count, starts = 40_000, torch.zeros(40_000, dtype=torch.long)
    _, ids = ew.random_walk(
        small(), starts, 3, p, q, weight_attr=weight_attr, return_edge_indices=True, seed=1
    )
    seen = collections.Counter(map(tuple, ids.tolist()))
    chances = exact_chances(3, p, q, weight_attr)
    assert set(seen) <= set(chances)
    common = [ids for ids, chance in chances.items() if chance * count >= 10]
    observed, expected = [seen[ids] for ids in common], [chances[ids] * count for ids in common]
    if len(common) < len(chances):
        observed.append(count - sum(observed))
        expected.append(count - sum(expected))
    assert scipy.stats.chisquare(observed, expected).pvalue > 1e-3


@pytest.mark.parametrize("weight_attr", [None, "w"])
def test_steps_from_a_hub_are_fair(weight_attr):
    leaves = torch.arange(1, 40_001)
    weights = leaves % 4 + 1.0 if weight_attr else torch.ones(40_000)
    g = ew.Graph((torch.zeros_like(leaves), leaves), edata={"w": weights})
    ends = ew.random_walk(g, [0] * 600_000, 1, weight_attr=weight_attr, seed=0)[:, 1]
    expected = weights.double() / weights.sum() * 600_000
    assert scipy.stats.chisquare(ends.bincount(minlength=40_001)[1:], expected).pvalue > 1e-3


def check_walks(g, path, nodes, ids):
    for step, edge_type in zip(range(ids.shape[1]), itertools.cycle(path)):
        relation, going = g.relation(edge_type), ids[:, step] >= 0
        assert torch.equal(
            relation.edge_index[:, ids[going, step]].T, nodes[going, step : step + 2]
        )
        assert (nodes[~going, step + 1 :] == -1).all()
        last = nodes[~going, step]
        assert not relation.out_degrees()[last[last >= 0]].any()


@pytest.mark.parametrize(
    "options", [{}, {"weight_attr": "w"}, {"p": 0.5, "q": 2}, {"p": 1e-300, "q": 1e300}]
)
def test_walks_are_valid_and_the_same_on_any_threads_and_from_a_store(options, threads, tmp_path):
    g = ew.Graph(random_edges(500, 500, 1200), 500, edata={"w": torch.rand(1200) + 0.1})
    g.save(tmp_path / "g.ew")
    starts, results = torch.arange(3001) % 500, []
    for count, graph in (1, g), (5, ew.open(tmp_path / "g.ew")):
        threads(count)
        results.append(
            ew.random_walk(graph, starts, 9, return_edge_indices=True, seed=3, **options)
        )
    assert all(map(torch.equal, *results))
    nodes, ids = results[0]
    assert torch.equal(nodes[:, 0], starts)
    assert torch.equal(nodes[:70], ew.random_walk(g, starts[:70], 9, seed=3, **options))
    check_walks(g, [None], nodes, ids)


def test_the_seed_comes_from_pytorch():
    def walk(seed):
        torch.manual_seed(seed)
        return ew.random_walk(small(), [0] * 50, 5)

    assert torch.equal(walk(0), walk(0))
    assert not torch.equal(walk(0), walk(1))


def test_a_meta_path_repeats():
    g = shop()
    for path, length in (["buys", SELLS, "likes"], 8), ([BUYS], 1), (["sold_to", "buys"], 3):
        check_walks(
            g, path, *ew.random_walk(g, None, length, metapath=path, return_edge_indices=True)
        )


def test_a_meta_path_takes_weights_where_there_are_some():
    g = shop()
    _, ids = ew.random_walk(
        g, None, 40, metapath=[BUYS, SELLS], weight_attr="w", return_edge_indices=True
    )
    assert set((ids[:, ::2][ids[:, ::2] >= 0] % 3).tolist()) == {1, 2}
    assert set((ids[:, 1::2] % 3).flatten().tolist()) == {0, 1, 2}


def test_changed_weights_are_noticed():
    g = small()
    assert set(ew.random_walk(g, [0] * 99, 1, weight_attr="w", seed=0)[:, 1].tolist()) == {1, 2}
    g.w[:2] = 0
    assert ew.random_walk(g, [0], 2, weight_attr="w").tolist() == [[0, -1, -1]]


def test_nothing_to_walk():
    assert ew.random_walk(small(), [], 4).shape == (0, 5)
    assert ew.random_walk(small(), [2, 2], 0).tolist() == [[2], [2]]
    assert ew.random_walk(ew.Graph([[], []], 2), None, 2, q=2).tolist() == [
        [0, -1, -1],
        [1, -1, -1],
    ]


@pytest.mark.parametrize("weight", [-2.5, math.nan, math.inf])
def test_a_bad_weight_is_named(weight):
    g = small()
    g.w[7] = weight
    with pytest.raises(ValueError, match=f"edge 7 has the weight {weight}"):
        ew.random_walk(g, [0], 2, weight_attr="w")


@pytest.mark.parametrize(
    ("graph", "arguments", "error", "words"),
    [
        (small, {"start": [6]}, IndexError, "6"),
        (small, {"walk_length": -1}, ValueError, "-1 steps"),
        (small, {"p": 0}, ValueError, "not 0 and 1"),
        (small, {"q": math.nan}, ValueError, "nan"),
        (small, {"weight_attr": "cost"}, ew.NotFoundError, "'cost'"),
        (shop, {}, ValueError, "give a metapath"),
        (shop, {"metapath": []}, ValueError, "at least one"),
        (shop, {"metapath": ["rents"]}, ew.NotFoundError, "'rents'"),
        (shop, {"metapath": ["buys", "likes"]}, ValueError, "step 1 ends at type 'item'"),
        (shop, {"metapath": ["buys"]}, ValueError, "step 2 takes 'buys' from type 'user'"),
        (shop, {"metapath": [BUYS, SELLS], "q": 2}, ValueError, "one relation"),
    ],
)
def test_bad_arguments_are_named(graph, arguments, error, words):
    with pytest.raises(error, match=words):
        ew.random_walk(graph(), **{"start": [0], "walk_length": 2, **arguments})
