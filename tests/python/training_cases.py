"""What the tests of `train` and `predict` share."""

import json
import sys
from unittest import mock

import numpy as np
import pandas as pd
from safetensors.torch import load_file

import edgewise as ew
from edgewise import cli

FEATURES = ["income", "noise", "flag"]


def command(*arguments):
    """Runs `edgewise` in this process. Returns 0, or its message or exit status."""
    with mock.patch.object(sys, "argv", ["edgewise", *map(str, arguments)]):
        try:
            cli.main()
        except SystemExit as stop:
            return stop.code
    return 0


def refusal(*arguments):
    """The one line with which the command fails."""
    message = command(*arguments)
    assert isinstance(message, str)
    assert "\n" not in message
    return message


def tables(count=120, seed=0):
    """Three classes, with a hint in one feature and directed edges mostly within a class."""
    rng = np.random.default_rng(seed)
    kind = np.arange(count) % 3
    nodes = pd.DataFrame(
        {
            "id": [f"{n:03}" for n in range(count)],
            "label": np.array(["ant", "bee", "cat"])[kind],
            "split": np.array(["train", "train", "val", "test"])[np.arange(count) % 4],
            "income": rng.normal(50_000 + 3_000 * kind, 1_000),
            "noise": rng.normal(size=count),
            "flag": rng.integers(0, 2, count),
        }
    )
    src = rng.integers(0, count - 3, 4 * count)  # the last three nodes have no edges
    dst = (src + 3 * rng.integers(0, count, len(src)) + (rng.random(len(src)) < 0.1)) % (count - 3)
    return nodes, pd.DataFrame({"src": nodes.id.values[src], "dst": nodes.id.values[dst]})


def store_of(path, nodes, edges):
    ew.from_tables(nodes=nodes, edges=edges).save(path)
    return path


def train(store, run, *options):
    """A quick run."""
    assert command("train", store, run, "--epochs", 4, "--hidden", 8, *options) == 0
    return run


def predicted(store, run, out="out.csv", *options):
    assert command("predict", store, run, "--out", out, *options) == 0
    with open(out, "rb") as file:
        if out.endswith(".parquet"):
            return pd.read_parquet(file)
        return pd.read_csv(file, dtype={"id": str, "prediction": str}, keep_default_na=False)


def weights_of(run):
    return {name: values.tolist() for name, values in load_file(run / "model.safetensors").items()}


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def settings_of(run):
    return json.loads((run / "settings.json").read_text())


def contents_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
