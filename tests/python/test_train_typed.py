"""`train` and `predict` with several types, numbers as labels, and nodes without features."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch_geometric.nn import GraphSAGE, to_hetero

import edgewise as ew
from edgewise.training import blocks
from training_cases import (
    command,
    metrics_of,
    predicted,
    refusal,
    settings_of,
    store_of,
    tables,
    train,
    weights_of,
)

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

JOINS, BUYS = ("user", "joins", "club"), ("user", "buys", "item")


def shop(users=240):
    """A user's club, which has no features, tells its class, and its item what it spent."""
    rng = np.random.default_rng(0)
    number = np.arange(users)
    items = pd.DataFrame({"id": range(30), "price": rng.uniform(5, 50, 30), "mass": rng.random(30)})
    club, item = number // 4 % 6, number * 7 % 30
    people = pd.DataFrame(
        {
            "id": [f"u{n}" for n in number],
            "label": np.array(["ant", "bee", "cat"])[club % 3],
            "split": np.array(["train", "train", "val", "test"])[number % 4],
            "age": number * 11 % 47 + 18.0,
            "spent": 1e4 + 100 * items.price.values[item],
        }
    )
    nodes = {"user": people, "item": items, "club": pd.DataFrame({"id": [*"abcdef"]})}
    nodes["stray"] = pd.DataFrame({"id": [1], "size": [2]})
    edges = {
        JOINS: pd.DataFrame({"src": people.id, "dst": nodes["club"].id.values[club]}),
        BUYS: pd.DataFrame({"src": people.id, "dst": item}),
    }
    return nodes, edges


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("store") / "g.ew", *shop())


@pytest.fixture(scope="module")
def run(store):
    return train(store, store.with_name("run"), "--epochs", 60, "--hidden", 16)


def pyg_scores(run, nodes, edges):
    """From the tables and the run's files alone."""
    described, (trained_on, _) = settings_of(run), shop()
    settings, x = described["settings"], {}
    for name, widths in described["feature_widths"].items():
        rows = trained_on[name]
        rows = (rows[rows.split == "train"] if name == "user" else rows)[list(widths)]
        x[name] = torch.tensor(
            ((nodes[name][list(widths)] - rows.mean()) / rows.std(ddof=0)).values
        )
    clubs = ew.open(run / "vectors.ew")
    known = dict(zip(clubs.id_of(range(6)), clubs.vector, strict=True))
    x["club"] = torch.stack([known.get(id, 0 * known["a"]) for id in nodes["club"].id])
    edge_index = {}
    for (src, name, dst), table in edges.items():
        ends = [
            pd.Index(nodes[t].id).get_indexer(table[c]) for t, c in ((src, "src"), (dst, "dst"))
        ]
        edge_index[src, name, dst] = torch.tensor(np.stack(ends))
        edge_index[dst, f"rev_{name}", src] = edge_index[src, name, dst].flip(0)
    outputs = len(described["goal"].get("names", [0]))
    plain = GraphSAGE((-1, -1), settings["hidden"], len(settings["fanouts"]), outputs)
    model = to_hetero(plain, (list(x), list(edge_index))).eval()
    model.load_state_dict(load_file(run / "model.safetensors"))
    with torch.no_grad():
        return model({name: values.float() for name, values in x.items()}, edge_index)["user"]


def assert_matches(table, run, nodes, edges):
    scores = pyg_scores(run, nodes, edges)
    assert table.id.tolist() == nodes["user"].id.tolist()
    assert table.prediction.tolist() == [["ant", "bee", "cat"][n] for n in scores.argmax(1)]
    np.testing.assert_allclose(table.probability, scores.softmax(1).amax(1), atol=1e-5)


def test_a_type_without_features_tells_the_class(store, run):
    assert metrics_of(run)["test_accuracy"] > 0.95
    assert "stray" not in str(settings_of(run))
    table = predicted(store, run, "out.csv", "--embeddings")
    assert_matches(table, run, *shop())
    assert list(table)[3:] == [f"embedding_{n}" for n in range(16)]


@pytest.mark.parametrize("options", [["--layers", 3], ["--hidden", 1], ["--features", "mass,AGE"]])
def test_predictions_equal_to_hetero(store, options, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 200)
    run = train(store, Path("run"), *options)
    assert_matches(predicted(store, run), run, *shop())


@pytest.mark.parametrize("options", [["--layers", 1], ["--directed"]], ids=str)
def test_a_type_that_gets_no_messages_still_sends_them(options):
    nodes, edges = shop()
    edges = {("club", "has", "user"): edges[JOINS].rename(columns={"src": "dst", "dst": "src"})}
    store = store_of("g.ew", nodes, edges)
    run = train(store, Path("run"), "--epochs", 60, "--hidden", 16, *options)
    assert (predicted(store, run).prediction == nodes["user"].label).mean() > 0.95


def test_vectors_follow_ids_into_a_newer_store(run, capsys):
    nodes, edges = shop(300)
    nodes["club"] = pd.DataFrame({"id": [*"fzedcb"]})
    edges[JOINS] = edges[JOINS].replace("a", "z")
    table = predicted(store_of("new.ew", dict(reversed(nodes.items())), edges), run)
    assert_matches(table, run, nodes, edges)
    assert "known only by their neighbours: 1\n" in capsys.readouterr().out


def test_a_type_with_no_nodes_in_a_newer_store(run):
    nodes, edges = shop()
    nodes["item"], edges[BUYS] = nodes["item"][:0], edges[BUYS][:0]
    assert_matches(predicted(store_of("new.ew", nodes, edges), run), run, nodes, edges)


def test_stores_that_do_not_fit_the_run_are_named(store, run):
    def refused(nodes, edges):
        return refusal("predict", store_of("new.ew", nodes, edges), run, "--out", "out.csv")

    nodes, edges = shop()
    assert "lacks the relation user:buys:item" in refused(nodes, {JOINS: edges[JOINS]})
    assert "lacks the node type 'user'" in refused(*tables())
    priceless = nodes | {"item": nodes["item"].drop(columns="price")}
    assert "'item' lacks the feature 'price'" in refused(priceless, edges)
    del nodes["club"]
    edges[JOINS]["dst"] += "2"
    assert "none of those ids" in refused(nodes, edges)
    Path(shutil.copytree(run, "broken"), "vectors.ew").unlink()
    assert "vectors.ew" in refusal("predict", store, "broken", "--out", "out.csv")
    assert not Path("out.csv").exists()


def test_nodes_without_ids_cannot_be_matched_to_more_nodes():
    for count in (8, 9):
        ew.Graph([[0], [1]], count, {"y": torch.arange(count) % 2}).save(f"{count}.ew")
    run = train("8.ew", Path("run"))
    assert len(predicted("8.ew", run)) == 8
    assert "they have 8 and 9" in refusal("predict", "9.ew", run, "--out", "out.csv")


def test_the_target_type_is_the_one_with_the_label(store):
    assert settings_of(train(store, Path("run"), "--label", "mass"))["goal"]["node_type"] == "item"
    assert "no node type has the column 'hue'" in refusal("train", store, "run", "--label", "hue")
    nodes, edges = shop()
    nodes["item"]["label"] = np.arange(30) % 2
    both = store_of("g.ew", nodes, edges)
    assert "choose one with --node-type" in refusal("train", both, "run")
    assert len(predicted(both, train(both, Path("run"), "--node-type", "item"))) == 30


def test_regression_equals_to_hetero_and_reports_the_files_errors(store):
    run = train(store, Path("run"), "--label", "spent", "--epochs", 80, "--hidden", 32)
    (nodes, edges), table, metrics = shop(), predicted(store, run, "p.parquet"), metrics_of(run)
    spent, split = nodes["user"].spent, nodes["user"].split
    known = spent[split == "train"]
    expected = pyg_scores(run, nodes, edges)[:, 0].numpy() * known.std(ddof=0) + known.mean()
    assert list(table) == ["id", "prediction"]
    np.testing.assert_allclose(table.prediction, expected, rtol=1e-5)
    errors = (table.prediction - spent)[split == "test"]
    r2 = 1 - (errors**2).mean() / spent[split == "test"].var(ddof=0)
    assert [metrics[f"test_{name}"] for name in ("rmse", "mae", "r2")] == pytest.approx(
        [(errors**2).mean() ** 0.5, errors.abs().mean(), r2], rel=1e-3
    )
    assert r2 > 0.9


def test_regression_reads_whole_numbers_and_no_test_or_missing_label():
    nodes, edges = tables()
    nodes["label"] = (np.arange(120) % 7 - 1).astype(float)
    nodes.loc[:7, "label"] = np.nan
    weights = []
    for _ in range(2):
        ew.from_tables(nodes, edges, store="g.ew", na_label="class")
        weights.append(weights_of(train("g.ew", Path("run"), "--task", "regression")))
        nodes.loc[nodes.split == "test", "label"] = 1000
    assert weights[0] == weights[1]
    known = nodes.label[nodes.split == "train"]
    assert settings_of(Path("run"))["goal"]["center"] == pytest.approx(known.mean())
    assert metrics_of(Path("run"))["test_r2"] is None


@pytest.mark.parametrize("model", ["sage", "gcn", "gat"])
def test_one_featureless_type_with_two_relations(model):
    nodes, edges = tables()
    relations = {("node", "likes", "node"): edges[::2], ("node", "knows", "node"): edges[1::2]}
    store = store_of("g.ew", {"node": nodes[["id", "label", "split"]]}, relations)
    assert command("train", store, "run", "--model", model, "--hidden", 32, "--epochs", 40) == 0
    metrics = metrics_of(Path("run"))
    assert metrics["test_accuracy"] > 0.7
    assert metrics["val_accuracy"] == metrics["history"][metrics["best_epoch"] - 1]["val_accuracy"]
    correct = (predicted(store, "run").prediction == nodes.label)[nodes.split == "test"]
    assert metrics["test_accuracy"] == correct.mean()
