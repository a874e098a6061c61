"""Neighbour sampling by type, weight and time, and the kinds of subgraph."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
from sampling_cases import (
    BOUGHT,
    BUYS,
    KNOWS,
    SOLD,
    STRATEGIES,
    assert_distribution,
    assert_repeatable,
    check_neighborhoods,
    in_whole,
    pairs,
    shop,
    star,
)

FANOUTS = st.lists(st.sampled_from([-1, 0, 1, 2, 4]), min_size=2, max_size=2)


def only_batch(g, fanouts, seeds, **options):
    (batch,) = ew.NeighborLoader(g, fanouts, seeds, batch_size=10**6, seed=0, **options)
    return batch


def draws(g, fanout, count=6000, **options):
    batch = only_batch(g, [fanout], [0] * count, **options)
    return batch.e_id.view(count, fanout).tolist()


@pytest.mark.parametrize("options", STRATEGIES, ids=str)
@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    graph=st.integers(0, 99),
    fanouts=st.fixed_dictionaries(dict.fromkeys([BUYS, BOUGHT, KNOWS, SOLD], FANOUTS)),
    seeds=st.lists(st.tuples(st.integers(0, 8), st.integers(-1, 8)), min_size=1, max_size=6),
    seed_type=st.sampled_from(["user", "item"]),
    more=st.fixed_dictionaries(
        {"disjoint": st.booleans(), "edge_dir": st.sampled_from(["in", "out"])}
    ),
)
def test_typed_batches_follow_the_definition(options, graph, fanouts, seeds, seed_type, more):
    g, (nodes, times) = shop(graph), map(list, zip(*seeds, strict=True))
    times = times if "time_attr" in options else None
    batch = only_batch(g, fanouts, (seed_type, nodes), input_time=times, **options, **more)
    assert batch[seed_type].n_id[: len(nodes)].tolist() == nodes
    assert times is None or batch[seed_type].seed_time.tolist() == times
    assert batch["unused"].n_id.shape == (0,)
    check_neighborhoods(g, batch, fanouts, times, **options, **more)


def successive_chances(weights, count):
    chances = {}
    for drawn in itertools.permutations(np.flatnonzero(weights).tolist(), count):
        left = [
            sum(w for edge, w in enumerate(weights) if edge not in drawn[:at])
            for at in range(count)
        ]
        chances[drawn] = np.prod(
            [weights[edge] / rest for edge, rest in zip(drawn, left, strict=True)]
        )
    return chances


@pytest.mark.parametrize("timed", [False, True])
def test_weighted_draws_are_successive(timed):
    weights = [3.0, 0.0, 1.0, 8.0, 2.0]
    options = {"time_attr": "t", "input_time": [9] * 6000} if timed else {}
    drawn = draws(star(w=weights, t=[4, 3, 2, 1, 0]), 3, weight_attr="w", **options)
    assert_distribution(map(tuple, drawn), successive_chances(weights, 3))


@pytest.mark.parametrize("timed", [False, True])
def test_light_edges_are_drawn_fairly_once_a_dominant_one_is_taken(timed):
    weights = np.array([1, 1e9 if timed else 1e300, 2, 3])
    options = {"time_attr": "t", "input_time": [9] * 6000} if timed else {}
    drawn = draws(star(w=weights, t=[3, 0, 2, 1]), 2, weight_attr="w", **options)
    assert_distribution(map(tuple, drawn), {(1, 0): 1, (1, 2): 2, (1, 3): 3})


def test_weighted_draws_with_replacement_from_a_hub():
    weights = np.arange(40_000) % 7
    drawn = np.ravel(draws(star(w=weights), 10, weight_attr="w", replace=True))
    assert_distribution(weights[drawn], {weight: weight for weight in range(1, 7)})
    assert_distribution(drawn // 400, dict(enumerate(weights.reshape(100, 400).sum(1))))


def test_an_edge_of_weight_zero_is_never_drawn():
    batch = only_batch(star(w=[0, 2, 0, 1]), [9], [0], weight_attr="w")
    assert sorted(batch.e_id.tolist()) == [1, 3]


def test_changed_weights_are_seen_by_the_next_loader():
    g = star(w=torch.tensor([1.0, 0.0]))
    assert only_batch(g, [1], [0], weight_attr="w").e_id.tolist() == [0]
    g.w.copy_(g.w.flip(0))
    assert only_batch(g, [1], [0], weight_attr="w").e_id.tolist() == [1]


def test_temporal_draws_are_uniform_over_the_past():
    drawn = draws(star(t=[5, 1, 9, 3, 2, 6]), 2, time_attr="t", input_time=[5] * 6000)
    assert_distribution(
        map(frozenset, drawn),
        {frozenset(pair): 1 for pair in itertools.combinations([0, 1, 3, 4], 2)},
    )


@pytest.mark.parametrize(
    ("times", "before", "at"),
    [
        ([2], [1], [2]),
        ([2], [1.9], [2.0]),
        ([-0.5], [-0.6], [-0.5]),
        ([0.0], [-1], [-0.0]),
        (np.array([2**62 + 1]), np.array([2**62]), np.array([2**62 + 1])),
        (
            np.array(["2024-03-02"], "M8[D]"),
            np.array(["2024-03-01T23"], "M8[h]"),
            np.array(["2024-03-02"], "M8[ns]"),
        ),
    ],
)
def test_an_edge_is_seen_from_its_own_time_on(times, before, at):
    g = star(t=times)
    assert only_batch(g, [-1], [0], time_attr="t", input_time=before).num_edges == 0
    assert only_batch(g, [-1], [0], time_attr="t", input_time=at).num_edges == 1


def test_a_seed_has_its_nodes_time_by_default():
    g = shop()
    batch = only_batch(g, [2, 2], ("user", g["user"].born > 2), time_attr="born")
    times = g["user"].born[g["user"].born > 2]
    assert batch["user"].seed_time.equal(times)
    assert (batch["item"].born <= times[batch["item"].batch]).all()


@pytest.mark.parametrize("edge_dir", ["in", "out"])
def test_an_induced_batch_has_every_edge_between_its_nodes(edge_dir):
    g = shop()
    drawn, batch = (
        only_batch(g, [1, 1], ("user", [3, 5]), edge_dir=edge_dir, subgraph_type=kind)
        for kind in ("directional", "induced")
    )
    assert all(batch[name].n_id.equal(drawn[name].n_id) for name in g.node_types)
    for edge_type, whole in g.relations.items():
        inside = [
            torch.isin(ends, batch[name].n_id)
            for name, ends in zip(edge_type[::2], whole.edge_index, strict=True)
        ]
        part = batch[edge_type]
        assert sorted(part.e_id.tolist()) == (inside[0] & inside[1]).nonzero().ravel().tolist()
        assert in_whole(batch, edge_type, part.edge_index).equal(whole.edge_index[:, part.e_id])


@pytest.mark.parametrize("edge_dir", ["in", "out"])
@pytest.mark.parametrize(
    "options", [{}, {"weight_attr": "w"}, {"time_attr": "t", "input_time": [4, 6]}], ids=str
)
def test_a_bidirectional_batch_has_each_edge_both_ways(edge_dir, options):
    g = shop()
    drawn, batch = (
        only_batch(g, [2, 2], ("user", [3, 5]), edge_dir=edge_dir, subgraph_type=kind, **options)
        for kind in ("directional", "bidirectional")
    )
    for edge_type, other in {BUYS: BOUGHT, BOUGHT: BUYS, KNOWS: KNOWS, SOLD: None}.items():
        part, own = batch[edge_type], pairs(drawn[edge_type].edge_index)
        added = set(pairs(drawn[other].edge_index.flip(0))) - set(own) if other else set()
        assert sorted(pairs(part.edge_index)) == sorted([*own, *added])
        found, real = (
            pairs(in_whole(batch, edge_type, part.edge_index)),
            pairs(g[edge_type].edge_index),
        )
        for pair, edge in zip(found, part.e_id.tolist(), strict=True):
            has_none = edge_type == KNOWS and (pair not in real or "time_attr" in options)
            assert real[edge] == pair or (has_none and real[edge] == pair[::-1])
        if "time_attr" in options and other:
            assert (
                part.t <= batch["user"].seed_time[batch[edge_type[0]].batch[part.edge_index[0]]]
            ).all()


@pytest.mark.parametrize("name", ["GraphSAGE", "GCN", "GAT", "GIN"])
@pytest.mark.parametrize(
    "options", [{}, {"disjoint": True}, {"weight_attr": "w"}, {"subgraph_type": "induced"}], ids=str
)
def test_with_every_neighbour_a_batch_gives_the_whole_graphs_output(name, options):
    torch.manual_seed(0)
    edge_index = torch.cat([torch.randint(20, (2, 70)), torch.tensor([[3], [3]])], 1)
    g = ew.Graph(edge_index, ndata={"x": torch.randn(20, 4)}, edata={"w": torch.rand(71) + 1})
    model, seeds = getattr(ew.nn, name)(4, 8, 2), [3, 7, 3, 19]
    torch.testing.assert_close(
        model(only_batch(g, [-1, -1], seeds, **options))[:4], model(g)[seeds]
    )


@pytest.mark.parametrize("name", ["GraphSAGE", "GCN", "GAT", "GIN"])
def test_the_future_changes_no_models_output(name):
    torch.manual_seed(0)
    edge_index, times, x = (
        torch.randint(20, (2, 150)),
        torch.randint(10, (150,)),
        torch.randn(20, 4),
    )
    model = getattr(ew.nn, name)(4, 8, 2)
    graphs = (
        ew.Graph(edge_index[:, kept], ndata={"x": x}, edata={"t": times[kept]})
        for kept in (times >= 0, times <= 4)
    )
    outputs = [
        model(only_batch(g, [-1, -1], [3, 7], time_attr="t", input_time=[4, 2])) for g in graphs
    ]
    torch.testing.assert_close(*outputs)


def test_zero_weights_scale_no_sum():
    g = ew.Graph([[1, 2], [0, 0]], ndata={"x": torch.randn(3, 4)}, edata={"w": [0.0, 2.0]})
    model, batch = ew.nn.GCN(4, 4, 1), only_batch(g, [-1], [0], weight_attr="w")
    torch.testing.assert_close(model(batch, edge_weight=batch.w), model(g, edge_weight=g.w)[:1])


@pytest.mark.parametrize("options", STRATEGIES, ids=str)
def test_batches_depend_on_no_thread_count_store_pickle_or_interruption(options, threads, tmp_path):
    def loader(g):
        times = np.arange(12) if "time_attr" in options else None
        return ew.NeighborLoader(
            g, [2, 2], "user", 3, shuffle=True, seed=1, input_time=times, **options
        )

    def contents(batches):
        return [[r.e_id.tolist() for r in batch.relations.values()] for batch in batches]

    assert_repeatable(loader, contents, threads, tmp_path)


@pytest.mark.parametrize(
    ("fanouts", "options", "message"),
    [
        ({"buys": [1], "likes": [1]}, {}, "'likes'"),
        ({"buys": [1]}, {}, "no fan-outs for .*bought_by"),
        (
            {BUYS: [1, 1], BOUGHT: [1, 1], KNOWS: [3], SOLD: [1, 1]},
            {},
            r"knows.* are \[3\], but others have 2",
        ),
        ([1], {"weight_attr": "mass"}, "'mass'"),
        ([1], {"time_attr": "date"}, "'date'"),
        ([1], {"time_attr": "t"}, "pass input_time"),
        ([1], {"time_attr": "t", "input_time": [1]}, "1 times for 12 seeds"),
        (
            [1],
            {"time_attr": "t", "input_time": [1.0, np.nan] * 6},
            "input_time has no time in row 1",
        ),
        ([1], {"input_time": [1] * 12}, "needs a time_attr"),
        ([1], {"subgraph_type": "both"}, "'both'"),
        ([1], {"subgraph_type": "induced", "disjoint": True}, "induced batch cannot be disjoint"),
        ([1], {"temporal_strategy": "last"}, "needs a time_attr"),
        ([1], {"weight_attr": "w", "weight_strategy": "topk", "replace": True}, "replacement"),
    ],
)
def test_a_wrong_argument_is_named(fanouts, options, message):
    with pytest.raises((ValueError, ew.NotFoundError), match=message):
        ew.NeighborLoader(shop(), fanouts, "user", **options)


@pytest.mark.parametrize("weight", [-2.5, np.nan, np.inf])
def test_a_wrong_weight_is_named(weight):
    with pytest.raises(ValueError, match=f"edge 1 has the weight {weight}"):
        ew.NeighborLoader(star(w=[1.0, weight]), [1], weight_attr="w")
