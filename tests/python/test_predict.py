"""`edgewise predict`, against PyG's full-graph forward pass."""

import functools
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from torch_geometric.nn import GAT, GCN, GraphSAGE

import edgewise as ew
from edgewise.training import blocks, node_task
from training_cases import (
    FEATURES,
    command,
    contents_of,
    metrics_of,
    predicted,
    refusal,
    settings_of,
    store_of,
    tables,
    train,
)

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_of(tmp_path_factory.mktemp("store") / "g.ew", *tables())


@pytest.fixture(scope="module")
def run(store):
    return train(store, store.with_name("run"))


def pyg_forward(run, nodes, edges, trained_on):
    """The scores and the last layer's input, from the tables and the saved weights alone."""
    described = settings_of(run)
    widths = described["feature_widths"]
    settings, names = described["settings"], list(widths.get("node", widths))
    x = nodes[names].astype(float)
    if settings["standardize"]:
        continuous = [name for name in names if name != "flag"]
        rows = trained_on[trained_on.split == "train"][continuous]
        x[continuous] = (x[continuous] - rows.mean()) / rows.std(ddof=0)
    pairs = list(zip(*(pd.Index(nodes.id).get_indexer(edges[end]) for end in edges), strict=True))
    if settings["undirected"]:
        present = set(pairs)
        pairs += [(v, u) for u, v in pairs if (v, u) not in present]
    kind = {"sage": GraphSAGE, "gcn": GCN, "gat": functools.partial(GAT, heads=4)}[
        settings["model"]
    ]
    model = kind(len(names), settings["hidden"], len(settings["fanouts"]), 3).eval()
    model.load_state_dict(load_file(run / "model.safetensors"))
    inputs = []
    model.convs[-1].register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    with torch.no_grad():
        return model(torch.tensor(x.values).float(), torch.tensor(pairs).T), inputs[0]


def assert_matches(table, nodes, scores):
    assert table.id.tolist() == nodes.id.tolist()
    assert table.prediction.tolist() == [["ant", "bee", "cat"][n] for n in scores.argmax(1)]
    np.testing.assert_allclose(table.probability, scores.softmax(1).amax(1), atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--directed"],
        ["--layers", 1],
        ["--fanouts", "3,2,1"],
        ["--hidden", 2],
        ["--model", "gcn"],
        ["--model", "gcn", "--directed", "--layers", 3],
        ["--model", "gat"],
        ["--no-standardize", "--features", "flag,NOISE"],
    ],
    ids=str,
)
def test_predictions_equal_the_full_graph_forward_pass(store, options, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 56)  # many blocks, and a last one with no edges
    nodes, edges = tables()
    run = train(store, Path("run"), *options)
    table = predicted(store, run)
    assert list(table) == ["id", "prediction", "probability"]
    assert_matches(table, nodes, pyg_forward(run, nodes, edges, nodes)[0])
    correct = (table.prediction == nodes.label)[nodes.split == "test"]
    assert metrics_of(run)["test_accuracy"] == correct.mean()
    assert sorted(os.listdir()) == ["out.csv", "run"]


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("model", ["gcn", "gat"])
def test_other_models_learn_on_the_whole_graph_or_on_batches(store, model, whole, monkeypatch):
    monkeypatch.setattr(node_task, "_MOST_WHOLE_GRAPH_BYTES", 2**30 * whole)
    run = train(store, Path("run"), "--model", model, "--epochs", 60)
    assert metrics_of(run)["test_accuracy"] > 0.8


def test_a_run_of_version_1_still_predicts():
    run, (nodes, edges) = Path(__file__).with_name("run_version_1"), tables()
    ew.from_tables({"ant": nodes}, {("ant", "meets", "ant"): edges}, store="g.ew")
    assert_matches(predicted("g.ew", run), nodes, pyg_forward(run, nodes, edges, nodes)[0])


def test_embeddings_in_csv_and_parquet(store, run, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 8 * 1500)
    nodes, edges = tables(5000)  # several of DuckDB's vectors
    scores, hidden = pyg_forward(run, nodes, edges, tables()[0])
    larger = store_of("larger.ew", nodes, edges)
    for _ in ("new", "replacing"):
        csv, parquet = (predicted(larger, run, f, "--embeddings") for f in ("e.csv", "e.parquet"))
    assert list(parquet) == ["id", "prediction", "probability", "embedding"]
    assert list(csv)[3:] == [f"embedding_{n}" for n in range(8)]
    for table, embeddings in ((csv, csv.iloc[:, 3:]), (parquet, np.stack(parquet.embedding))):
        assert_matches(table, nodes, scores)
        np.testing.assert_allclose(embeddings, hidden, atol=1e-5)
    shallow = train(store, Path("shallow"), "--layers", 1)
    assert "no hidden" in refusal("predict", store, shallow, "--out", "e.csv", "--embeddings")


@pytest.mark.parametrize("extra", [{}, {"label": "cat"}, {"height": 1.5}], ids=str)
def test_a_newer_store(run, extra):
    nodes, edges = tables(150, seed=1)
    nodes = nodes.sample(frac=1, random_state=0).assign(**extra)[["id", *extra, *FEATURES[::-1]]]
    table = predicted(store_of("new.ew", nodes, edges), run)
    assert_matches(table, nodes, pyg_forward(run, nodes, edges, tables()[0])[0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda n: n.drop(columns="noise"), "lacks the feature 'noise'"),
        (lambda n: n.assign(noise=[[1.0, 2.0]] * len(n)), "'noise' is 2 wide, but was 1"),
        (lambda n: n.assign(noise="loud"), "'noise' does not hold numbers"),
    ],
)
def test_a_store_with_other_features(run, change, cause):
    nodes, edges = tables()
    other = store_of("other.ew", change(nodes), edges)
    assert cause in refusal("predict", other, run, "--out", "out.csv")
    assert os.listdir() == ["other.ew"]


def test_formulas_are_escaped_in_csv_only(capsys):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "=\n1"]
    harmless = ["-5", "+1.5e3", "-", "a=b", 'a,"b"', "007", "NULL", "é"]
    nodes, edges = tables()
    names = dict(zip(nodes.id, formulas + harmless, strict=False))
    nodes, edges = nodes.replace(names | {"ant": "=ant", "bee": "-1"}), edges.replace(names)
    store = store_of("g.ew", nodes, edges)
    run = train(store, Path("run"), "--epochs", 40, "--hidden", 32)
    parquet = predicted(store, run, "out.parquet")
    assert parquet.id.tolist() == nodes.id.tolist()
    assert set(parquet.prediction) == {"=ant", "-1", "cat"}
    assert "formula" not in capsys.readouterr().out
    csv = predicted(store, run)
    assert csv.id.tolist() == ["'" + id if id in formulas else id for id in nodes.id]
    assert csv.prediction.tolist() == parquet.prediction.replace("=ant", "'=ant").tolist()
    count = len(formulas) + (parquet.prediction == "=ant").sum()
    assert f"formula ({count} in all)" in capsys.readouterr().out


def test_integer_ids_stay_integers(run, capsys):
    nodes, edges = tables()
    numbers = {id: -(2**62) - int(id) for id in nodes.id}
    nodes["id"] = nodes.id.map(numbers)
    store = store_of("g.ew", nodes, edges.map(numbers.get))
    assert predicted(store, run, "out.parquet").id.tolist() == nodes.id.tolist()
    assert predicted(store, run).id.tolist() == nodes.id.astype(str).tolist()
    assert "formula" not in capsys.readouterr().out


@pytest.mark.parametrize("name", ["it's [a*]?.csv", "k=v/x'); --.parquet", "[x].parquet", "~.csv"])
def test_paths_are_only_paths(store, run, name):
    for _ in ("new", "replacing"):
        assert len(predicted(store, run, name)) == 120
    assert [path for path in Path().rglob("*") if path.is_file()] == [Path(name)]


def test_only_earlier_predictions_are_replaced(store, run):
    nodes, _ = tables()
    nodes.to_csv("nodes.csv")
    nodes.to_parquet("nodes.parquet")
    predicted(store, run).assign(checked="yes").to_csv("reviewed.csv", index=False)
    shutil.copy(store, "store.parquet")
    shutil.copytree(run, "run.csv")
    Path("link.csv").symlink_to("run.csv/model.safetensors")
    before = contents_of(Path())
    for name in set(os.listdir()) - {"out.csv"}:
        message = refusal("predict", "store.parquet", "run.csv", "--out", name)
        assert "does not hold earlier predictions" in message
    assert ".csv or .parquet" in refusal("predict", store, run, "--out", "out.xlsx")
    assert contents_of(Path()) == before


@pytest.mark.parametrize("moment", ["torch.Tensor.softmax", "os.fsync"])
def test_ctrl_c_leaves_the_old_predictions(store, run, monkeypatch, moment):
    predicted(store, run)
    before = contents_of(Path())

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(moment, interrupt)
    assert command("predict", store, run, "--out", "out.csv", "--embeddings") == 130
    assert contents_of(Path()) == before


def test_ctrl_c_inside_duckdb_is_as_quiet(store, run, monkeypatch):
    def endless_write(database, draft, width):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            database.sql("SELECT sum(range) FROM range(100000000)").write_csv(str(draft))

    monkeypatch.setattr("edgewise.training.output._write_csv", endless_write)
    assert command("predict", store, run, "--out", "out.csv") == 130
    assert os.listdir() == []


@pytest.mark.parametrize("name", ["settings.json", "model.safetensors", "scaling.safetensors"])
def test_a_damaged_run_is_named(store, run, name):
    file = Path(shutil.copytree(run, "broken")) / name
    file.write_bytes(file.read_bytes()[:-9])
    assert "broken is" in refusal("predict", store, "broken", "--out", "out.csv")
    file.unlink()
    assert name in refusal("predict", store, "broken", "--out", "out.csv")


def test_pandas_and_pyarrow_are_not_needed(store, run):
    script = (
        "import sys; sys.modules.update(pandas=None, pyarrow=None)\n"
        "from edgewise.cli import main; main()"
    )
    words = ["predict", store, run, "--out", "out.parquet", "--embeddings", "--scratch", "spill"]
    subprocess.run([sys.executable, "-c", script, *words], check=True)
    assert pd.read_parquet("out.parquet").id[7] == "007"
    assert os.listdir("spill") == []


def test_features_are_matched_in_any_case_and_however_the_label_was_named():
    nodes, edges = tables()
    nodes = nodes.assign(x=nodes.noise * 2, y=nodes.noise**2)
    in_doubt = store_of("doubt.ew", nodes, edges)
    ew.from_tables(nodes.rename(columns={"income": "Income"}), edges, label="label", store="set.ew")
    for store in (in_doubt, "set.ew"):
        run = train(store, Path("run"), "--label", "label")
        pd.testing.assert_frame_equal(predicted(in_doubt, run), predicted("set.ew", run))
