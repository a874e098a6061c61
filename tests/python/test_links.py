"""The link loader and the link split."""

import datetime
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.sampler import NegativeSampling
from torch_geometric.sampler.base import SubgraphType

import edgewise as ew
from sampling_cases import (
    BOUGHT,
    BUYS,
    KNOWS,
    SOLD,
    STRATEGIES,
    assert_distribution,
    assert_repeatable,
    assert_set_distribution,
    check_neighborhoods,
    in_whole,
    pairs,
    shop,
    star,
)

EDGE = "node", "edge", "node"


def only_batch(g, fanouts, *args, **options):
    (batch,) = ew.LinkNeighborLoader(g, fanouts, *args, batch_size=10**6, seed=0, **options)
    return batch


def predicted(batch, edge_type=EDGE):
    """The links and then the negatives, in the whole graph's indices."""
    if "edge_label_index" in batch[edge_type]:
        return pairs(in_whole(batch, edge_type, batch[edge_type].edge_label_index))
    src, dst = batch[edge_type[0]].src_index, batch[edge_type[2]]
    negatives = dst.dst_neg_index.view(len(src), -1)
    sources = torch.cat([src, src.repeat_interleave(negatives.shape[1])])
    return pairs(
        in_whole(batch, edge_type, [sources, torch.cat([dst.dst_pos_index, negatives.ravel()])])
    )


def undirected(nodes=40, edges=120):
    torch.manual_seed(0)
    return ew.Graph(
        torch.randint(nodes, (2, edges)),
        ndata={"x": torch.randn(nodes, 4)},
        edata={"w": torch.rand(edges)},
    ).to_undirected()


@pytest.mark.parametrize("options", STRATEGIES, ids=str)
@settings(derandomize=True, deadline=None, max_examples=15)
@given(
    graph=st.integers(0, 99),
    fanouts=st.lists(st.sampled_from([-1, 1, 2, 4]), max_size=2),
    edge_type=st.sampled_from([BUYS, BOUGHT, KNOWS]),
    count=st.integers(1, 12),
    negatives=st.sampled_from(
        [None, ("binary", 0.5), ("binary", 2), ("triplet", 1), ("triplet", 3)]
    ),
    more=st.fixed_dictionaries(
        {"disjoint": st.booleans(), "edge_dir": st.sampled_from(["in", "out"])}
    ),
)
def test_link_batches_follow_the_definition(
    options, graph, fanouts, edge_type, count, negatives, more
):
    g = shop(graph, edges=40)
    links, timed = g[edge_type].edge_index[:, :count], "time_attr" in options
    times = (
        g[edge_type].t[:count].clamp(min=7 * (options.get("time_attr") == "born"))
        if timed
        else None
    )
    batch = only_batch(
        g, fanouts, (edge_type, links), None, times, neg_sampling=negatives, **options, **more
    )
    found = predicted(batch, edge_type)
    assert found[:count] == pairs(links)
    assert len(found) == count + (np.ceil(negatives[1] * count) if negatives else 0)
    assert not set(found[count:]) & set(pairs(g[edge_type].edge_index))
    assert batch[edge_type].input_id.tolist() == list(range(count))

    forward, backward = set(found), {pair[::-1] for pair in found}
    hidden = {BUYS: backward, BOUGHT: backward, edge_type: forward}
    hidden = {KNOWS: forward | backward} if edge_type == KNOWS else hidden
    deadlines = batch[edge_type].edge_label_time.tolist() if timed else None
    assert not timed or deadlines == (times.tolist() * 3)[: len(deadlines)]
    check_neighborhoods(g, batch, fanouts, deadlines, hidden, **options, **more)
    if not (timed or more["disjoint"]):
        for name, part in batch.node_sets.items():
            ends = {pair[side] for pair in found for side in (0, 1) if edge_type[2 * side] == name}
            assert part.n_id[: part.num_sampled_nodes[0]].tolist() == sorted(ends)


@pytest.mark.parametrize("kind", ["induced", "bidirectional"])
def test_other_subgraphs_hide_links_too(kind):
    g = undirected()
    batch = only_batch(g, [-1], g.edge_index[:, :10], subgraph_type=kind)
    shown, links = (
        {frozenset(pair) for pair in pairs(batch.n_id[batch.edge_index])},
        set(map(frozenset, predicted(batch))),
    )
    touching = {frozenset(pair) for pair in pairs(g.edge_index) if set(pair) & set().union(*links)}
    assert not shown & links
    assert shown >= touching - links
    assert batch.n_id[batch.edge_index].equal(g.edge_index[:, batch.e_id])


@pytest.mark.parametrize(
    ("options", "chances"),
    [
        ({}, dict.fromkeys(itertools.permutations([2, 3, 4], 2), 1)),
        ({"replace": True}, dict.fromkeys(itertools.product([2, 3, 4], repeat=2), 1)),
        (
            {"weight_attr": "w"},
            {(a, b): (a - 1) * (b - 1) / (7 - a) for a, b in itertools.permutations([2, 3, 4], 2)},
        ),
    ],
    ids=["uniform", "replace", "weighted"],
)
def test_hiding_comes_before_drawing(options, chances):
    batch = only_batch(
        star(w=[9.0, 4.0, 1.0, 2.0, 3.0]),
        [2],
        [[1, 2] * 3000, [0] * 6000],
        disjoint=True,
        **options,
    )
    assert_set_distribution(batch.e_id.view(6000, 2).tolist(), chances.items())


def test_links_can_be_left_in():
    assert only_batch(star(w=[1, 1]), [-1], hide_links=False).num_edges == 2
    assert only_batch(star(w=[1, 1]), [-1]).num_edges == 0


def test_only_reverses_are_hidden_in_other_relations():
    buys, views = np.array([[0, 1], [0, 1]]), np.array([[0, 1, 1], [0, 1, 0]])
    edges = {
        BUYS: buys,
        ("user", "views", "item"): views,
        ("item", "rev_views", "user"): views[::-1],
        ("item", "rev_buys", "user"): [[0, 0], [0, 1]],
        ("item", "suits", "user"): [[0, 1], [0, 0]],
    }
    sizes = [
        [
            r.num_edges
            for r in only_batch(
                ew.Graph(edges), [-1], "buys", rev_edge_types=named
            ).relations.values()
        ]
        for named in (None, "suits")
    ]
    assert sizes == [[0, 3, 3, 1, 2], [0, 3, 3, 1, 1]]


@pytest.mark.parametrize("name", ["GraphSAGE", "GCN", "GAT", "GIN", "weighted GCN"])
def test_a_model_sees_the_graph_without_the_links_even_in_its_degrees(name):
    g = undirected()
    batch = only_batch(
        g,
        [-1, -1],
        g.edge_index[:, g.edge_index[0] < g.edge_index[1]][:, :8],
        neg_sampling="binary",
    )
    links = set(map(frozenset, predicted(batch)))
    kept = torch.tensor([frozenset(pair) not in links for pair in pairs(g.edge_index)])
    model, weighted = getattr(ew.nn, name.split()[-1])(4, 8, 2), " " in name
    expected = model(g.x, g.edge_index[:, kept], g.w[kept] if weighted else None)
    found = model(batch, edge_weight=batch.w if weighted else None)
    torch.testing.assert_close(
        found[batch.edge_label_index], expected[batch.n_id[batch.edge_label_index]]
    )


def dense(without):
    return ew.Graph(
        np.array([pair for pair in itertools.permutations(range(5), 2) if pair not in without]).T
    )


def test_negatives_are_uniform_over_the_pairs_that_are_no_edge():
    missing = [(0, 1), (0, 3), (0, 4), (2, 1)]
    binary = only_batch(dense(missing), [], [[0], [2]], neg_sampling_ratio=4000)
    assert_distribution(predicted(binary)[1:], dict.fromkeys(missing, 1))
    triplet = only_batch(
        dense(missing), [], [[0], [4]], neg_sampling=NegativeSampling("triplet", 4000)
    )
    assert_distribution(predicted(triplet)[1:], dict.fromkeys(missing[:2], 1))


@pytest.mark.parametrize(
    ("mode", "without", "message"),
    [("binary", [], "every 'node' has"), ("triplet", [(0, 1)], "'node' 1 has")],
)
def test_no_negative_to_draw_is_an_error(mode, without, message):
    with pytest.raises(ValueError, match=f"no negative to draw: {message}"):
        only_batch(dense(without), [1], neg_sampling=mode)


def test_a_negative_exists_at_its_links_time_and_is_in_no_true_graph():
    g = ew.Graph([[0], [1]], ndata={"t": [0, 0, 0, 9, 0]})
    batch = only_batch(
        g,
        [],
        [[0], [1]],
        None,
        [5],
        time_attr="t",
        neg_sampling=("triplet", 50),
        true_edges=ew.Graph([[0], [4]]),
    )
    assert set(predicted(batch)[1:]) == {(0, 2)}


@pytest.mark.parametrize(
    ("given", "negatives", "expected"),
    [
        (None, "binary", [1.0, 1.0, 0.0, 0.0]),
        ([0, 4], "binary", [1, 5, 0, 0]),
        ([2, 4], "binary", [2, 4, 0, 0]),
        ([0.0, 4.5], None, [0.0, 4.5]),
    ],
)
def test_labels_are_pygs(given, negatives, expected):
    batch = only_batch(star(w=[1, 1]), [1], None, given, neg_sampling=negatives)
    torch.testing.assert_close(batch.edge_label, torch.tensor(expected))
    assert batch.input_id.tolist() == [0, 1]
    assert batch.to("meta").edge_label_index.is_meta


def test_link_batches_depend_on_no_thread_count_store_pickle_or_interruption(threads, tmp_path):
    def loader(g):
        return ew.LinkNeighborLoader(
            g,
            [2, 2],
            "buys",
            batch_size=16,
            neg_sampling="binary",
            time_attr="t",
            shuffle=True,
            seed=1,
        )

    def contents(batches):
        return [(predicted(batch, BUYS), batch[BOUGHT].e_id.tolist()) for batch in batches]

    assert_repeatable(loader, contents, threads, tmp_path)


@pytest.mark.parametrize(
    ("links", "options", "message"),
    [
        ("likes", {}, "'likes'"),
        (None, {}, "say which"),
        (("buys", [[0], [9]]), {}, "node 9, but there are 9 of type 'item'"),
        ("buys", {"neg_sampling": "hard"}, "'hard'"),
        ("buys", {"neg_sampling": ("triplet", 1.5)}, "whole number, not 1.5"),
        ("buys", {"neg_sampling_ratio": -1}, "not -1"),
        ("buys", {"edge_label": [1]}, "each of 60 links"),
        ("buys", {"rev_edge_types": "knows"}, "cannot be the reverse"),
        (("buys", [[0], [0]]), {"time_attr": "t"}, "pass edge_label_time"),
    ],
)
def test_a_wrong_argument_is_named(links, options, message):
    with pytest.raises((ValueError, LookupError), match=message):
        ew.LinkNeighborLoader(shop(), [1], links, **options)


def unordered(edge_index):
    return set(map(frozenset, pairs(edge_index)))


@pytest.mark.parametrize("kind", ["recorded", "symmetric", "directed"])
def test_a_random_split_keeps_each_pair_on_one_side(kind):
    g = undirected(20)
    edge_index = {"symmetric": g.edge_index, "directed": g.edge_index[:, :120]}.get(kind)
    g = g if edge_index is None else ew.Graph(edge_index, edata={"w": g.w[: edge_index.shape[1]]})
    train, val, test = splits = ew.split_links(g, num_val=10, num_test=0.2, seed=0)
    sides, everything = (
        [unordered(part.edge_label_index) for part in splits],
        unordered(g.edge_index),
    )
    assert [len(side) for side in sides[1:]] == [10, round(0.2 * len(everything))]
    assert sum(map(len, sides)) == len(set().union(*sides)) == len(everything)
    for part, seen in {train: sides[0], val: sides[0], test: sides[0] | sides[1]}.items():
        kept = torch.tensor([frozenset(pair) in seen for pair in pairs(g.edge_index)])
        assert part.graph.edge_index.equal(g.edge_index[:, kept])
        assert part.graph.w.equal(g.w[kept])
        assert part.edge_label_index.equal(g.edge_index[:, part.e_id])
        assert (part.edge_label_index.diff(dim=0) >= 0).all() == (kind != "directed")
        found = predicted(only_batch(part, [1], neg_sampling_ratio=20))
        assert not set(found[len(part.e_id) :]) & set(pairs(g.edge_index))
    assert ew.split_links(g, num_val=10, num_test=0.2, seed=0)[2].e_id.equal(test.e_id)
    assert not ew.split_links(g, num_val=10, num_test=0.2, seed=1)[2].e_id.equal(test.e_id)


def test_a_split_takes_held_out_edges_from_the_reverse_relation_only():
    g = shop()
    for part in ew.split_links(g, "buys", seed=0)[1:]:
        seen = pairs(part.graph[BUYS].edge_index)
        assert not set(seen) & set(pairs(part.edge_label_index))
        assert sorted(pairs(part.graph[BOUGHT].edge_index.flip(0))) == sorted(seen)
        assert [part.graph[name].num_edges for name in (KNOWS, SOLD)] == [60, 60]


def test_a_split_by_time_holds_out_the_latest_new_pairs_and_all_of_their_future():
    g = shop()
    train, val, test = ew.split_links(g, "buys", 0.2, 0.2, time_attr="t")
    assert train.edge_label_time.max() < val.edge_label_time.min()
    assert val.edge_label_time.max() < test.edge_label_time.min()
    for part in (val, test):
        assert part.edge_label_time.equal(g[BUYS].t[part.e_id])
        assert not set(pairs(part.graph[BUYS].edge_index)) & set(pairs(part.edge_label_index))
        for name in (BUYS, BOUGHT, KNOWS):
            assert part.graph[name].t.equal(g[name].t[g[name].t < part.edge_label_time.min()])
    assert only_batch(test, [1], time_attr="t")[BUYS].edge_label_time.equal(test.edge_label_time)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_val": 1.5}, "not 1.5"),
        ({"num_val": 0.5, "num_test": 0.5}, "leaves none"),
        ({"time_attr": "t"}, "share one time"),
    ],
)
def test_an_impossible_split_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ew.split_links(star(t=[1] * 10), **options)


def rated(**columns):
    """A relation and its mirror, which nothing names as its reverse."""
    edges = torch.stack([torch.arange(40) % 7, torch.arange(40) % 9])
    rates, mirror = ("user", "rates", "film"), ("film", "rated_by", "user")
    return ew.Graph({rates: edges, mirror: edges.flip(0)}, edata={rates: columns})


@pytest.mark.parametrize("film", ["film", "user"])
def test_a_mirror_is_still_a_reverse_after_to_undirected(film):
    edges = torch.stack([torch.arange(40) % 7, 7 + torch.arange(40) % 9])
    g = ew.Graph({("user", "rates", film): edges, (film, "rated_by", "user"): edges.flip(0)})
    g = g.to_undirected()
    assert only_batch(g, [-1, -1], "rates").num_edges == 0
    train, _, _ = ew.split_links(g, "rates", 4, 4)
    assert train.graph.num_edges == 4 * 32


def test_a_reverse_without_the_times_is_an_error():
    g = rated(t=torch.arange(40))
    with pytest.raises(ValueError, match=r"rated_by.*no column 't'"):
        only_batch(g, [2], "rates", time_attr="t")
    only_batch(g, {"rates": [2], "rated_by": [0]}, "rates", time_attr="t")


@pytest.mark.parametrize("split_by", [None, "t", "other"])
def test_a_splits_links_have_their_times_in_the_loaders_column(split_by):
    g = undirected()
    g.edata.update(t=torch.arange(g.num_edges), other=-torch.arange(g.num_edges))
    for part in ew.split_links(g, time_attr=split_by, seed=0):
        assert only_batch(part, [2], time_attr="t").edge_label_time.tolist() == part.e_id.tolist()


def test_dates_are_compared_with_dates_only():
    days = np.array(["2020-01-01", "2020-01-02", "2020-01-03"], "datetime64[s]")
    g = ew.Graph([[1, 2, 3], [0, 0, 0]], edata={"day": days, "unix": days.view(np.int64)})
    east = datetime.timezone(datetime.timedelta(hours=2))
    for when in days[1], datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 3, 1, tzinfo=east):
        batch = only_batch(g, [-1], [[0], [0]], None, [when], time_attr="day")
        assert set(batch.e_id.tolist()) == {0, 1}
        with pytest.raises(TypeError, match="holds dates, but column 'unix'"):
            only_batch(g, [-1], [[0], [0]], None, [when], time_attr="unix")


def test_a_temporal_reverse_is_the_edge_of_the_same_time():
    g = ew.Graph([[1, 0, 0, 0], [0, 1, 1, 1]], edata={"t": [5, 4, 5, 6]})
    options = {"time_attr": "t", "input_time": [9], "subgraph_type": SubgraphType.bidirectional}
    (batch,) = ew.NeighborLoader(g, [-1], [0], **options)
    assert sorted(batch.e_id.tolist()) == [0, 2]


def test_negatives_are_uniform_among_the_first_nodes_of_a_growing_graph():
    g = ew.Graph([[1], [0]], ndata={"t": torch.arange(20_000)})
    batch = only_batch(g, [], None, None, [2], time_attr="t", neg_sampling=("binary", 1000))
    possible = set(itertools.permutations(range(3), 2)) - {(1, 0)}
    assert_distribution(predicted(batch)[1:], dict.fromkeys(possible, 1))


def test_negatives_given_as_a_number_are_an_error():
    with pytest.raises(TypeError, match=r"neg_sampling is .* not 2"):
        only_batch(undirected(), [2], neg_sampling=2)
