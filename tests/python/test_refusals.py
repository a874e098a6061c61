"""Sizes beyond the limits, mistakes on the command line, and files that are not ours to replace."""

import os
import resource
from pathlib import Path

import numpy as np
import pytest
import torch

import edgewise as ew
from edgewise.partition import partition
from training_cases import command, contents_of, refusal, store_of, tables, train

pytestmark = pytest.mark.usefixtures("in_empty_folder")

EDGE, MOST = torch.tensor([[0], [1]]), 2**31 - 1


def wide():
    """Sources take no memory."""
    return ew.Graph({("a", "r", "b"): EDGE}, {"a": MOST, "b": 2})


TOO_LARGE = {
    "nodes": (lambda: ew.Graph(EDGE, MOST + 1), MOST),
    "nodes without edges": (lambda: ew.Graph({}, {"a": MOST + 1}), MOST),
    "an index": (lambda: ew.Graph(EDGE * MOST), MOST),
    "a set": (lambda: ew.GraphSet([wide(), wide()]), MOST),
    "clusters": (lambda: ew.ClusterLoader(wide(), 2), MOST),
    "GraphSAINT": (lambda: ew.GraphSAINTNodeSampler(wide(), 2), MOST),
    "METIS": (lambda: partition(wide(), 2), MOST),
    "axes": (lambda: ew.Graph(EDGE, 2, {"x": np.zeros((2,) * 9)}), "at most 8 axes"),
    "a fan-out": (lambda: ew.NeighborLoader(ew.Graph(EDGE), [MOST + 1]), MOST),
    "shards": (lambda: ew.distributed.partition(wide(), "p", 65_537), "at most 65,536"),
}


@pytest.mark.parametrize("size", TOO_LARGE)
def test_a_size_beyond_the_limit_is_refused_before_it_takes_memory(size):
    call, limit = TOO_LARGE[size]
    before = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MOST // 2, before[1]))
    try:
        with pytest.raises((ValueError, TypeError), match=str(limit)):
            call()
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def test_a_line_can_be_long_up_to_the_limit():
    Path("n.csv").write_text(f"id,text,f\n1,{'x' * 200_000},2\n")
    assert ew.from_tables("n.csv").x.tolist() == [[2]]
    Path("n.csv").write_text("id,text\n" + "1,x\n" * 200 + f"2,{'x' * (8 << 20)}\n")
    assert "Maximum line size" in refusal("import", "g.ew", "--nodes", "n.csv")


def test_no_command_replaces_what_it_did_not_write():
    train(store_of("g.ew", *tables()), "run")
    Path("n.csv").write_text("id\n1\n")
    Path("folder.csv").mkdir()
    mine = ["a.csv", "a.parquet", "a.png", "folder.csv/settings.json", "folder.csv/layout.json"]
    for name in mine:
        Path(name).write_text("{}")
    os.symlink("a.csv", "link.csv")
    os.symlink("unmounted/b.csv", "broken.csv")
    before = contents_of(Path())
    assert "broken link" in refusal("import", "broken.csv", "--nodes", "n.csv")
    for target in (*mine[:3], "folder.csv", "link.csv"):
        for line in (
            "import {} --nodes n.csv",
            "info g.ew --plot {}",
            "train g.ew {}",
            "predict g.ew run --out {}",
            "partition g.ew {} --parts 2",
        ):
            refusal(*line.format(target).split())
    assert contents_of(Path()) == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("imprt", "imprt"),
        ("info", "(edgewise info --help"),
        ("verify absent.ew", "No such file"),
        ("import o.ew --nodes n.csv --fill median", "'median' is not one of"),
        ("import o.ew --nodes", "--nodes"),
        ("train g.ew run --epochs many", "--epochs"),
        ("train g.ew run --hidden 999999999999999", "out of memory"),
        ("predict g.ew run", "--out"),
        ("partition g.ew shards --parts 2 --part 3", "--part"),
    ],
)
def test_a_mistake_is_one_line(line, cause, capsys):
    store_of("g.ew", *tables(9))
    assert cause in refusal(*line.split())
    assert not capsys.readouterr().err


def test_no_arguments_give_the_help(capsys):
    assert command() == 0
    assert "partition" in capsys.readouterr().out
