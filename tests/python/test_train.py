"""`edgewise train`: what it learns from, what it keeps and what it refuses."""

import copy
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import edgewise as ew
from edgewise.progress import display
from edgewise.training import blocks, fitting, node_task, runs
from edgewise.training.adam import Adam
from edgewise.training.features import Features, Scaling
from edgewise.training.models import Network
from edgewise.training.settings import Settings
from edgewise.training.split import split_of
from real_data import data_folder
from training_cases import (
    FEATURES,
    command,
    contents_of,
    metrics_of,
    refusal,
    settings_of,
    store_of,
    tables,
    train,
    weights_of,
)

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def store():
    return store_of(Path("g.ew"), *tables())


def test_cora_with_the_defaults():
    cora = data_folder("cora")
    files = "--nodes", cora / "nodes.csv.gz", "--edges", cora / "edges.csv"
    assert command("import", "cora.ew", *files) == 0
    accuracies = []
    for seed in range(5):
        assert command("train", "cora.ew", "run", "--seed", seed) == 0
        accuracies.append(metrics_of(Path("run"))["test_accuracy"])
    assert metrics_of(Path("run"))["test_nodes"] == 1000
    assert np.mean(accuracies) >= 0.785


def test_the_demo_needs_its_edges():
    script = Path(__file__).parents[2] / "examples" / "demo_tables.py"
    subprocess.run([sys.executable, script, "demo"], check=True)
    store_of("with.ew", "demo/nodes.csv", "demo/edges.csv")
    graph = ew.open("with.ew")
    ew.Graph(np.zeros((2, 0), int), ndata=graph.ndata.raw).save("without.ew")
    accuracy = {
        name: metrics_of(train(f"{name}.ew", Path(name), "--hidden", 32))["test_accuracy"]
        for name in ("with", "without")
    }
    assert accuracy["with"] > 0.85 > 0.6 > accuracy["without"]


def test_the_defaults_learn_thirty_nodes_without_a_split(capsys):
    nodes, edges = tables(30)
    assert command("train", store_of("g.ew", nodes.drop(columns="split"), edges), "run") == 0
    metrics = metrics_of(Path("run"))
    assert [metrics[f"{part}_nodes"] for part in ("train", "val", "test")] == [22, 4, 4]
    assert min(metrics["train_accuracy"], metrics["test_accuracy"]) >= 0.75
    printed = capsys.readouterr().out
    assert "validation and test drawn with seed 0" in printed
    assert "\x1b" not in printed
    assert Path("run/learning_curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_best_epoch_is_kept_and_training_stops_after_it():
    nodes, edges = tables()
    nodes["label"] = np.random.default_rng(0).permutation(nodes.label)  # so it can only overfit
    store = store_of("g.ew", nodes, edges)
    assert command("train", store, "run", "--hidden", 8, "--batch-size", 6) == 0
    metrics = metrics_of(Path("run"))
    history, best = metrics["history"], metrics["best_epoch"]
    assert len(history) == best + 5
    assert metrics["val_accuracy"] == max(epoch["val_accuracy"] for epoch in history)
    shorter = train(store, Path("shorter"), "--batch-size", 6, "--epochs", best)
    assert weights_of(shorter) == weights_of(Path("run"))


def test_large_graphs_validate_on_a_fixed_sample(store, monkeypatch):
    monkeypatch.setattr(node_task, "_MOST_EDGES_UNSAMPLED", 0)
    monkeypatch.setattr(node_task, "_MOST_VALIDATION_NODES", 10)
    metrics = metrics_of(train(store, Path("run"), "--fanouts", 1, "--learning-rate", 1e-20))
    assert len({epoch["val_loss"] for epoch in metrics["history"]}) == 1
    assert metrics["val_nodes"] == 30


def test_unused_weights_end_at_zero_and_not_subnormal():
    nodes, edges = tables()
    store = store_of("g.ew", nodes.assign(unused=0), edges)
    settings = Settings(epochs=1, batch_size=1, hidden=8)
    task = node_task.NodeTask(ew.open(store), settings)
    network = Network(settings, task.graph, task.goal.width)
    weights = network.model.convs[0].lin_l.weight
    with torch.no_grad():
        weights[:, 3] = 1e-40
    with display() as shown:
        fitting.fit(network, task, settings, Path(), shown)
    assert not weights[:, 3].any()


@pytest.mark.usefixtures("threads")
def test_the_seed_decides_the_weights(store):
    first, same, other = (weights_of(train(store, Path("run"), "--seed", s)) for s in (1, 1, 2))
    assert first == same != other


@pytest.mark.parametrize("replacement", ["aardvark", None])
@pytest.mark.parametrize("validation", ["val", "train"])
def test_test_labels_change_nothing(replacement, validation):
    nodes, edges = tables()
    nodes["split"] = nodes.split.replace("val", validation)
    original = train(store_of("g.ew", nodes, edges), Path("original"))
    nodes.loc[nodes.split == "test", "label"] = replacement
    changed = train(store_of("g.ew", nodes, edges), Path("changed"))
    assert weights_of(changed) == weights_of(original)
    assert metrics_of(changed)["test_accuracy"] == (0 if replacement else None)


def test_unlabelled_nodes_count_for_nothing():
    nodes, edges = tables()
    nodes.loc[:19, "label"] = None
    inside = train(store_of("g.ew", nodes, edges), Path("inside"))
    nodes.loc[:19, "split"] = None
    outside = train(store_of("g.ew", nodes, edges), Path("outside"))
    assert weights_of(inside) == weights_of(outside)
    assert metrics_of(inside) == metrics_of(outside)
    assert metrics_of(inside)["train_nodes"] == 50


@pytest.mark.parametrize("given", [[], ["train"], ["test"], ["train", "val"], ["train", "test"]])
def test_missing_parts_of_a_split_are_drawn(given):
    codes = np.repeat([0, 1, 2, -1], [1, 59, 120, 20])
    place = np.arange(200) % 5
    masks = {"train": place < 3, "val": place == 3, "test": place == 4}
    columns = {f"{part}_mask": masks[part] for part in given}
    nodes = ew.Graph([[0], [1]], 200, columns).node_set()
    split, again, other = (split_of(nodes, codes, seed).nodes for seed in (0, 0, 1))
    everyone = np.concatenate(list(split.values()))
    assert len(set(everyone)) == len(everyone)
    assert codes[everyone].min() == 0
    assert 0 in split["train"]  # the only node of its class
    for part in {"val", "test"} & set(given):
        assert split[part].tolist() == np.flatnonzero(masks[part] & (codes >= 0)).tolist()
    for part in {"val", "test"} - set(given):
        assert np.mean(codes[split[part]] == 1) == pytest.approx(1 / 3, abs=0.05)
        assert split[part].tolist() == again[part].tolist() != other[part].tolist()


def test_continuous_features_are_standardised_on_the_training_rows(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ELEMENTS", 64)
    nodes, edges = tables()
    nodes["constant"] = 0.1
    nodes["far"] = 16_000_000 + np.arange(len(nodes)) % 7
    run = train(store_of("g.ew", nodes, edges), Path("run"))
    scaling = load_file(run / "scaling.safetensors")
    rows = nodes[nodes.split == "train"][[*FEATURES, "constant", "far"]]
    center, scale = rows.mean(), rows.std(ddof=0)
    center["flag"], scale[["flag", "constant"]] = 0, 1
    np.testing.assert_allclose(scaling["center"], center, rtol=1e-5)
    np.testing.assert_allclose(scaling["scale"], scale, rtol=1e-5)


def test_features_that_need_no_change_are_not_copied(store):
    graph = ew.open(store)
    matrix = Features(graph.node_set(), FEATURES).matrix(Scaling.identity(3))
    assert matrix.read().data_ptr() == graph.x.data_ptr()


def test_a_feature_named_as_the_label_leaves_the_features(store):
    described = settings_of(train(store, Path("run"), "--label", "flag"))
    assert list(described["feature_widths"]["node"]) == ["income", "noise"]
    assert described["goal"]["names"] == ["0", "1"]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda n: n.drop(columns="label"), [], "has no label"),
        (lambda n: n.assign(category=n.label), [], "could be 'label' or 'category'"),
        (lambda n: n.assign(label=n.noise), ["--task", "classification"], "fractions"),
        (lambda n: n.assign(label=0.5), [], "has the label 0.5"),
        (lambda n: n.assign(label=n.income.round()), [], "say --task regression"),
        (None, ["--task", "regression"], "has 'ant', which is no number"),
        (None, ["--node-type", "user"], "no node type 'user'"),
        (lambda n: n.assign(label="ant"), [], "has the class 'ant'"),
        (lambda n: n.assign(label=n.id, split="train"), [], "none can be held out"),
        (lambda n: n.assign(split="test"), [], "no training node has a label"),
        (None, ["--label", "colour"], "no column 'colour'"),
        (None, ["--features", "income,height"], "'height'"),
        (None, ["--features", "income,flag", "--label", "flag"], "'flag', which is the label"),
        (None, ["--device", "abacus"], "device 'abacus'"),
        (None, ["--device", "cuda:99"], "device 'cuda:99'"),
        (None, ["--device", "meta"], "device 'meta'"),
        (None, ["--learning-rate", 1e30], "the loss became"),
        (None, ["--learning-rate", "nan"], "--learning-rate"),
        (None, ["--epochs", 0], "--epochs"),
        (None, ["--dropout", 1], "--dropout"),
        (None, ["--seed", -1], "--seed"),
        (None, ["--fanouts", "5,0"], "--fanouts"),
        (None, ["--fanouts", "many"], "--fanouts"),
        (None, ["--fanouts", "5,5", "--layers", 3], "--layers is 3"),
    ],
)
def test_bad_tables_and_options_are_named(change, options, cause):
    nodes, edges = tables()
    store = store_of("g.ew", change(nodes) if change else nodes, edges)
    assert cause in refusal("train", store, "run", *options)
    assert os.listdir() == ["g.ew"]


def test_bad_graphs_are_named():
    x, y, edges = torch.rand(8, 2), torch.arange(8) % 2, [[0], [1]]
    ew.Graph({("a", "r", "b"): edges}, ndata={"a": {"x": x, "y": y}}).save("g.ew")
    assert "no relation leads to the node type 'a'" in refusal("train", "g.ew", "run", "--directed")
    assert "use --model sage" in refusal("train", "g.ew", "run", "--model", "gcn")
    ew.Graph(edges, ndata={"x": x, "y": y, "train_mask": y >= 0, "test_mask": y > 0}).save("g.ew")
    assert "node 1 is in both train_mask and test_mask" in refusal("train", "g.ew", "run")
    x[5, 1] = torch.inf
    ew.Graph(edges, ndata={"x": x, "y": y}).save("g.ew")
    for switch in ("--standardize", "--no-standardize"):
        assert "feature 'x' of node 5 is inf" in refusal("train", "g.ew", "run", switch)


def test_a_run_replaces_only_a_run(store):
    run = train(store, Path("deep/run"))
    assert settings_of(train(store, run, "--seed", 5))["settings"]["seed"] == 5
    assert os.listdir("deep") == ["run"]
    (run / "notes.txt").write_text("mine")
    Path("other").mkdir()
    Path("other/settings.json").write_text("{}")
    before = contents_of(Path())
    assert "'notes.txt'" in refusal("train", store, run)
    assert "'settings.json'" in refusal("train", store, "other")
    assert "is a file" in refusal("train", store, store)
    assert "inside it" in refusal("train", store, ".")
    assert contents_of(Path()) == before


def test_files_that_arrive_during_training_lose_neither_themselves_nor_the_run(store, monkeypatch):
    run = train(store, Path("run"))
    save = runs.save_run

    def save_after_a_visit(*arguments):
        (run / "notes.txt").write_text("mine")
        save(*arguments)

    monkeypatch.setattr("edgewise.training.train.save_run", save_after_a_visit)
    spare = refusal("train", store, run, "--epochs", 1).split("saved as ")[1]
    assert (run / "notes.txt").read_text() == "mine"
    assert runs.load_run(Path(spare)).settings.epochs == 1


@pytest.mark.parametrize(
    "moment", ["edgewise.training.adam.Adam.step", "os.fsync", "pathlib.Path.replace"]
)
def test_ctrl_c_leaves_the_old_run_whole(store, monkeypatch, moment):
    run = train(store, Path("run"))
    before = contents_of(Path())

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(moment, interrupt)
    assert command("train", store, run, "--epochs", 1) == 130
    assert contents_of(Path()) == before


@pytest.mark.parametrize("scale", [1, 1e-7])  # where epsilon matters
def test_the_optimizer_takes_the_steps_of_pytorchs(scale):
    nets = [torch.nn.Sequential(torch.nn.Embedding(9, 4, sparse=True), torch.nn.Linear(4, 2))]
    nets.append(copy.deepcopy(nets[0]))
    (table, layer), (their_table, their_layer) = nets
    optimizers = [
        Adam(layer.parameters(), table.parameters(), 0.1, 0.01),
        torch.optim.Adam(their_layer.parameters(), 0.1, weight_decay=0.01),
        torch.optim.SparseAdam(their_table.parameters(), 0.1),
    ]
    for rows in torch.tensor([1, 4, 1, 7, 4, 0, 1]).split([3, 0, 1, 3]):
        for net in nets:
            net.zero_grad()
            (scale * net(rows).square().sum()).backward()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(*(net.state_dict() for net in nets))


def test_help_does_not_load_pytorch():
    for words in (["--help"], ["train", "--help"], ["predict", "--help"]):
        arguments = [sys.executable, "-X", "importtime", "-m", "edgewise", *words]
        shown = subprocess.run(arguments, capture_output=True, text=True, check=True)
        assert words[0] in shown.stdout
        assert "torch" not in shown.stderr
