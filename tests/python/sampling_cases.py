"""Small typed graphs, and a plain checker of what a neighbour batch must be."""

import collections
import json
import pickle

import numpy as np
import torch
from scipy.stats import chisquare

import edgewise as ew

BUYS, BOUGHT, KNOWS = (
    ("user", "buys", "item"),
    ("item", "bought_by", "user"),
    ("user", "knows", "user"),
)
SOLD = "shop", "sells", "item"
COUNTS = {"user": 12, "item": 9, "shop": 3, "unused": 2}


def shop(seed=0, edges=60):
    """`bought_by` mirrors `buys` in another order, unrecorded. `sells` has no columns."""
    rng = np.random.default_rng(seed)

    def ends(edge_type):
        return np.stack([rng.integers(COUNTS[name], size=edges) for name in edge_type[::2]])

    def columns():
        return {"w": rng.integers(0, 5, edges) * rng.random(edges), "t": rng.integers(0, 8, edges)}

    buys, bought, order = ends(BUYS), columns(), rng.permutation(edges)
    return ew.Graph(
        {BUYS: buys, BOUGHT: buys[::-1, order], KNOWS: ends(KNOWS), SOLD: ends(SOLD)},
        COUNTS,
        {"user": {"born": rng.integers(0, 8, 12)}, "item": {"born": rng.integers(0, 8, 9)}},
        {BUYS: bought, BOUGHT: {k: v[order] for k, v in bought.items()}, KNOWS: columns()},
    )


def star(**columns):
    degree = len(next(iter(columns.values())))
    return ew.Graph([np.arange(1, degree + 1), np.zeros(degree, int)], edata=columns)


def pairs(edge_index):
    return list(map(tuple, torch.as_tensor(edge_index).T.tolist()))


def in_whole(batch, edge_type, edge_index):
    return torch.stack(
        [batch[name].n_id[ends] for name, ends in zip(edge_type[::2], edge_index, strict=True)]
    )


def assert_distribution(outcomes, chances):
    counts = collections.Counter(outcomes)
    assert set(counts) <= set(chances)
    scale = sum(counts.values()) / sum(chances.values())
    found, expected = zip(
        *((counts[k], scale * chance) for k, chance in chances.items()), strict=True
    )
    assert chisquare(found, expected).pvalue > 1e-3


def assert_set_distribution(outcomes, chances):
    """Whatever the order within each. `chances` has pairs of an outcome and its chance."""
    of_sets = collections.Counter()
    for outcome, chance in chances:
        of_sets[frozenset(outcome)] += chance
    assert_distribution(map(frozenset, outcomes), of_sets)


def assert_repeatable(loader, contents, threads, tmp_path):
    """`loader` makes one for a graph, and `contents` lists what its batches hold."""
    shop().save(tmp_path / "g.ew")
    threads(1)
    expected, first = contents(loader(shop())), loader(shop())
    threads(8)
    assert contents(pickle.loads(pickle.dumps(loader(shop())))) == expected
    next(iter(first))
    resumed = loader(ew.open(tmp_path / "g.ew"))
    resumed.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert contents(resumed) == expected[1:]


def check_neighborhoods(g, batch, fanouts, deadlines=None, hidden=None, **options):
    """Checks each node's edges against those that it could have drawn. `deadlines` has each tree's
    time, and `hidden` the pairs that each relation must not show."""
    outgoing, weight, time = (
        options.get("edge_dir") == "out",
        options.get("weight_attr"),
        options.get("time_attr"),
    )
    near, far = (0, 1) if outgoing else (1, 0)
    by_rank = options.get("weight_strategy") == "topk" or options.get("temporal_strategy") == "last"
    disjoint = options.get("disjoint") or time is not None
    assert batch.metadata() == g.metadata()
    trees = {
        n: part.batch.tolist() if disjoint else [0] * part.num_nodes
        for n, part in batch.node_sets.items()
    }
    hop_of = {
        n: np.repeat(range(len(part.num_sampled_nodes)), part.num_sampled_nodes)
        for n, part in batch.node_sets.items()
    }
    reached = {name: set() for name in g.node_types}
    for edge_type, whole in g.relations.items():
        part, types = batch[edge_type], edge_type[::2]
        assert in_whole(batch, edge_type, part.edge_index).equal(whole.edge_index[:, part.e_id])
        assert all(part.data[name].equal(values[part.e_id]) for name, values in whole.data.items())
        ends, neighbors = pairs(whole.edge_index), g[types[far]]
        keys = whole.data[weight].tolist() if weight in whole else None
        allowed = [
            pair not in (hidden or {}).get(edge_type, ()) and (keys is None or keys[e] > 0)
            for e, pair in enumerate(ends)
        ]
        times = whole.data[time].tolist() if time in whole else None
        times = neighbors.data[time][whole.edge_index[far]].tolist() if time in neighbors else times
        drawn = collections.defaultdict(list)
        for pair, edge in zip(pairs(part.edge_index), part.e_id.tolist(), strict=True):
            drawn[pair[near]].append(edge)
            assert trees[types[0]][pair[0]] == trees[types[1]][pair[1]]
            if hop_of[types[far]][pair[far]] == hop_of[types[near]][pair[near]] + 1:
                reached[types[far]].add(pair[far])
            assert hop_of[types[far]][pair[far]] <= hop_of[types[near]][pair[near]] + 1
        hops = hop_of[types[near]][part.edge_index[near].numpy()]
        assert (
            hops.tolist()
            == np.repeat(range(len(part.num_sampled_edges)), part.num_sampled_edges).tolist()
        )
        for row, node in enumerate(batch[types[near]].n_id.tolist()):
            fanout = [*(fanouts[edge_type] if isinstance(fanouts, dict) else fanouts), 0][
                hop_of[types[near]][row]
            ]
            pool = [
                edge
                for edge, pair in enumerate(ends)
                if pair[near] == node
                and allowed[edge]
                and (times is None or times[edge] <= deadlines[trees[types[near]][row]])
            ]
            repeats = options.get("replace") and fanout >= 0
            count = fanout * bool(pool) if repeats else min(len(pool), fanout % 2**31)
            assert len(drawn[row]) == count
            assert set(drawn[row]) <= set(pool)
            assert repeats or len(set(drawn[row])) == count
            if by_rank and (times or keys):
                assert set(drawn[row]) == set(
                    sorted(pool, key=(times or keys).__getitem__)[len(pool) - count :]
                )
    for name, part in batch.node_sets.items():
        nodes, seeds = (
            list(zip(trees[name], part.n_id.tolist(), strict=True)),
            part.num_sampled_nodes[0],
        )
        assert reached[name] == set(range(seeds, part.num_nodes))
        assert len(set(nodes)) == len(set(nodes[:seeds])) + len(nodes[seeds:])


STRATEGIES = [
    {},
    {"replace": True},
    {"weight_attr": "w"},
    {"weight_attr": "w", "replace": True},
    {"weight_attr": "w", "weight_strategy": "topk"},
    {"time_attr": "t"},
    {"time_attr": "born"},
    {"time_attr": "t", "replace": True},
    {"time_attr": "t", "temporal_strategy": "last"},
    {"time_attr": "born", "temporal_strategy": "last"},
    {"time_attr": "t", "weight_attr": "w"},
]
