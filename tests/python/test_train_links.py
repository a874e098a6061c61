"""`train --task link` and its predictions, against PyG's model and plain loops."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch_geometric.nn import GraphSAGE, to_hetero

import edgewise as ew
from edgewise.training import blocks
from edgewise.training.held_out import hold_out
from edgewise.training.ranking import Candidates, Scorer
from edgewise.training.settings import Settings
from training_cases import (
    command,
    metrics_of,
    predicted,
    refusal,
    store_of,
    tables,
    train,
    weights_of,
)

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

RATES, ROUTE = ("user", "rates", "film"), ("node", "edge", "node")
NODES = {
    "user": pd.DataFrame({"id": [f"={n}" if n == 5 else f"u{n}" for n in range(80)]}),
    "film": pd.DataFrame({"id": 1000 - np.arange(60)}),
}


def ratings(seed=0):
    """Users rate most of the 12 films of their own taste, at distinct times."""
    rng = np.random.default_rng(seed)
    user, film = np.nonzero((np.arange(80)[:, None] - np.arange(60)) % 5 == 0)
    kept = rng.permutation(len(user))[:700]
    ends = {"src": NODES["user"].id.values[user[kept]], "dst": NODES["film"].id.values[film[kept]]}
    return pd.DataFrame(ends | {"timestamp": 10**9 + np.arange(700)})


def train_links(store, *options, run="run"):
    return train(store, Path(run), "--task", "link", "--batch-size", 200, *options)


def pairs(table):
    return set(zip(table.src, table.dst, strict=True))


def pyg_scores(run, seen):
    """Of every user and film, from the run's files and these ratings alone."""
    learnt = ew.open(run / "vectors.ew")
    ends = [
        pd.Index(NODES[name].id).get_indexer(seen[end])
        for name, end in zip(NODES, seen, strict=False)
    ]
    edges = {RATES: torch.tensor(np.stack(ends))}
    edges["film", "rev_rates", "user"] = edges[RATES].flip(0)
    width = learnt["user"].vector.shape[1]
    model = to_hetero(GraphSAGE(width, width, 2), (list(NODES), list(edges))).eval()
    model.load_state_dict(load_file(run / "model.safetensors"))
    out = model({name: learnt[name].vector for name in NODES}, edges)
    cosines = F.cosine_similarity(out["user"][:, None], out["film"], dim=2).detach().numpy()
    scores = 8 * cosines + np.log1p(np.bincount(ends[1], minlength=60))
    return pd.DataFrame(scores, NODES["user"].id, NODES["film"].id)


@pytest.mark.parametrize("k", [1, 7, 500])
def test_the_best_candidates_are_those_of_a_full_sort(monkeypatch, k):
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 4 * 30 * 70)
    links = torch.stack([torch.randint(30, (900,)), torch.randint(300, (900,))])
    graph = ew.Graph({RATES: links}, {"user": 30, "film": 300})
    vectors = (torch.randint(-3, 4, shape).float() for shape in ((30, 3), (300, 3), (300,)))
    scorer = Scorer(*vectors, torch.ones(30, dtype=torch.bool))
    best = Candidates(graph[RATES]).best(scorer, slice(0, 30), k)
    scores = scorer.sources @ scorer.destinations.T + scorer.priors
    scores[tuple(links)] = -torch.inf
    scores, dst = (part[:, :k] for part in scores.sort(descending=True, stable=True))
    assert torch.equal(best.dst, dst[scores.isfinite()])
    assert torch.equal(best.score, scores[scores.isfinite()])


def test_measures_and_new_links_equal_those_of_pygs_model(monkeypatch, capsys):
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 1000)
    table = ratings()
    store = store_of("g.ew", NODES, {RATES: table})
    run = train_links(store, "--time", "TIMESTAMP", "--top-k", 3, "--hidden", 32, "--epochs", 8)
    metrics, rated = metrics_of(run), table.groupby("src").dst.agg(list)
    assert metrics["test_hits@3"] > 0.6 > 0.2 > metrics["test_popularity_hits@3"]
    for part, start in (("val", 560), ("test", 630)):
        scores = pyg_scores(run, table[:start])
        beaten = [
            scores.loc[user].drop(rated[user]) < scores.loc[user, film]
            for user, film in pairs(table[start : start + 70])
        ]
        assert metrics[f"{part}_auc"] == pytest.approx(np.mean([own.mean() for own in beaten]))
        hits = np.mean([(~own).sum() < 3 for own in beaten])
        assert metrics[f"{part}_hits@3"] == pytest.approx(hits)

    scores, found = pyg_scores(run, table), predicted(store, run, "out.parquet")
    expected = [
        (user, film, rank, score)
        for user, own in scores.iterrows()
        for rank, (film, score) in enumerate(own.drop(rated[user]).nlargest(3).items(), 1)
    ]
    expected = pd.DataFrame(expected, columns=["src", "dst", "rank", "score"])
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-4)
    everything = predicted(store, run, "out.csv", "--top-k", 100)
    assert len(everything) == 80 * 60 - 700
    assert "'=5" in set(everything.src)
    assert "formula" in capsys.readouterr().out


@pytest.mark.usefixtures("threads")
def test_held_out_links_change_no_weight_even_if_other_relations_repeat_them():
    weights = []
    for seed in (0, 1):
        table = pd.concat([ratings()[:560], late(ratings()[:560], seed)])
        edges = {RATES: table, ("user", "likes", "film"): table[["src", "dst"]]}
        edges["film", "pleases", "user"] = pd.DataFrame({"src": table.dst, "dst": table.src})
        options = "--edge-type", "rates", "--time", "timestamp", "--epochs", 1
        run = train_links(store_of("g.ew", NODES, edges), *options)
        weights.append((weights_of(run), ew.open(run / "vectors.ew")["film"].vector.tolist()))
    assert weights[0] == weights[1]


def late(early, seed):
    """140 later ratings of other pairs."""
    free = NODES["user"].merge(NODES["film"], how="cross").set_axis(["src", "dst"], axis=1)
    free = pd.concat([free, early[["src", "dst"]]]).drop_duplicates(keep=False)
    return free.sample(140, random_state=seed).assign(timestamp=2 * 10**9 + np.arange(140))


@pytest.mark.parametrize("undirected", [True, False])
@pytest.mark.parametrize("both_ways", [True, False])
def test_a_random_split_of_one_type_hides_both_directions(undirected, both_ways):
    g = ew.from_tables(*tables(), undirected=both_ways)
    held = hold_out(g, ROUTE, Settings(task="link", undirected=undirected))
    links = {part: {*map(tuple, own.T.tolist())} for part, own in held.links.items()}
    for part, unseen in (("train", "val test"), ("val", "val test"), ("test", "test")):
        seen = {*map(frozenset, held.graphs[part].edge_index.T.tolist())}
        assert not seen & {frozenset(pair) for name in unseen.split() for pair in links[name]}
    assert held.two_way == (undirected or both_ways)
    everything = g.to_undirected() if held.two_way else g
    assert set().union(*links.values()) == {*map(tuple, everything.edge_index.T.tolist())}


@pytest.mark.parametrize(
    "options", [[], ["--directed"], ["--model", "gcn"], ["--model", "gat"]], ids=str
)
def test_new_links_within_one_type(options):
    nodes, edges = tables()
    store = store_of("g.ew", nodes, edges)
    run = train_links(store, *options)
    assert metrics_of(run)["test_auc"] > 0.55
    predicted(store, run, "out.parquet")
    found = pairs(predicted(store, run, "out.parquet", "--top-k", 200))
    old = pairs(edges) | {(id, id) for id in nodes.id}
    if "--directed" not in options:
        old |= {(dst, src) for src, dst in old}
    assert found == {(src, dst) for src in nodes.id for dst in nodes.id} - old


def test_a_new_user_gets_the_popular_films_and_one_who_rated_all_gets_none():
    table = ratings()
    all_films = pd.DataFrame({"src": "u0", "dst": NODES["film"].id, "timestamp": 0})
    table = pd.concat([all_films, table[table.src != "u0"]])
    run = train_links(store_of("g.ew", NODES, {RATES: table}), "--time", "timestamp")
    newer = NODES | {"user": pd.DataFrame({"id": ["new", *NODES["user"].id]})}
    found = predicted(store_of("new.ew", newer, {RATES: table}), run)
    assert "u0" not in set(found.src)
    counts = table.dst.value_counts()
    assert counts[found.dst[found.src == "new"]].tolist() == counts.head(10).tolist()


def test_ties_count_as_if_broken_at_random():
    g = ew.Graph({RATES: [[0, 0], [0, 1]]}, {"user": 1, "film": 6})
    priors = torch.tensor([1.0, 9, 2, 1, 1, 0])
    scorer = Scorer(torch.ones(1, 0), torch.ones(6, 0), priors, torch.tensor([True]))
    ranks = Candidates(g[RATES]).rank(scorer, torch.tensor([[0], [0]]))
    assert [ranks.hits(k) for k in (1, 2, 4)] == pytest.approx([0, 1 / 3, 1])
    assert ranks.auc() == 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "could be user:rates:film, user:tags:film: choose with --edge-type"),
        (["--edge-type", "buys"], "no relation 'buys'"),
        (["--edge-type", "user:tags:film"], "leaves none to train on"),
        (["--edge-type", "rates", "--time", "day"], "no column 'day' for --time"),
        (["--edge-type", "rates", "--time", "note"], "holds text"),
        (["--edge-type", "rates", "--time", "year"], "share one time"),
        (["--edge-type", "rates", "--model", "gat"], "use --model sage"),
        (["--label", "id"], "--label has no use with --task link"),
        (["--top-k", 0], "--top-k must be"),
        (["--task", "node", "--time", "timestamp"], "--time needs --task link"),
    ],
)
def test_bad_options_are_named(options, cause):
    edges = {
        RATES: ratings().assign(note="late", year=1999),
        ("user", "tags", "film"): ratings()[:1],
    }
    ew.from_tables(NODES, edges, store="g.ew", undirected=True)
    assert cause in refusal("train", "g.ew", "run", "--task", "link", *options)
    assert os.listdir() == ["g.ew"]


def test_options_and_files_of_the_other_task_are_refused():
    store = store_of("g.ew", *tables())
    links, classes = train_links(store, run="links"), train(store, Path("classes"))
    assert command("predict", store, classes, "--out", "out.csv") == 0
    assert "of this kind" in refusal("predict", store, links, "--out", "out.csv")
    assert "predicts links" in refusal("predict", store, links, "--out", "a.csv", "--embeddings")
    assert "--task link" in refusal("predict", store, classes, "--out", "a.csv", "--top-k", 3)
