"""`edgewise import`, `info` and `verify`, run as a user runs them."""

import csv
import gzip
import json
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import edgewise as ew
from real_data import data_folder

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["torch", "pandas", "polars", "pyarrow"]))
from edgewise.cli import main
main()
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "n.csv").write_text("id,label,age,split\na,x,1,train\nb,y,,val\nc,x,3,test\n")
    (tmp_path / "e.csv").write_text("src,dst\na,b\nc,b\n")

    def edgewise(line):
        command = [sys.executable, "-c", WITHOUT_EXTRAS, *line.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return edgewise


def test_help_and_mistakes_are_in_the_users_terms(run):
    assert "<bool>" not in run("--help").stdout + run("import --help").stdout
    assert "for '--fill': 'none' is not one of" in run("import g.ew --fill none").stderr


def test_a_command_that_has_loaded_triton_ends_in_silence():
    pytest.importorskip("triton")
    script = "import torch._dynamo, triton; from edgewise.cli import main; main()"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stderr
        == b""
    )


def test_several_files_can_follow_one_option(run):
    assert "3 nodes and 4 edges" in run("import g.ew --edges e.csv e.csv --nodes n.csv").stdout
    assert "3 nodes and 2 edges" in run("import --nodes n.csv --edges e.csv g.ew").stdout


def test_import_info_and_verify_need_neither_torch_nor_a_data_frame(run, tmp_path):
    report = run("import g.ew --nodes n.csv --edges e.csv --undirected").stdout
    lines = [" ".join(line.split()) for line in report.splitlines()]
    assert {"label label", "features age", "Wrote g.ew: 3 nodes and 4 edges"} <= set(lines)
    assert "filled 1 missing or infinite value with the mean, 2" in report
    about = json.loads(run("info g.ew --json").stdout)
    degrees = about["relations"][0]["in_degree"]
    assert (about["num_edges"], degrees["median"], degrees["max"]) == (4, 1, 2)
    assert about["node_types"][0]["columns"][0]["classes"] == ["x", "y"]
    assert "predict" in run("--help").stdout
    assert "--epochs" in run("train --help").stdout
    assert "in-degree" in run("info g.ew").stdout
    assert run("verify g.ew").returncode == 0
    content = bytearray((tmp_path / "g.ew").read_bytes())
    content[70] ^= 1
    (tmp_path / "g.ew").write_bytes(content)
    assert "damaged" in run("verify g.ew").stderr


def test_types_and_options_reach_the_importer(run, tmp_path):
    run("import g.ew --nodes user=n.csv --edges user:likes:item=e.csv --ignore age,split")
    graph = ew.open(tmp_path / "g.ew")
    assert graph.edge_types == [("user", "likes", "item")]
    assert list(graph["user"].data) == ["y", "label"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("g.ew --nodes absent.csv", "cannot read absent.csv: No such file"),
        ("g.ew --nodes e.csv --id dst", "e.csv, row 2: id 'b' is repeated"),
        ("g.ew --edges a:b=e.csv", "SRC:RELATION:DST=FILE"),
        ("n.csv --edges absent.csv", "n.csv is not an Edgewise store"),
        ("g.ew", "--nodes and --edges"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(run, tmp_path, arguments, message):
    result = run(f"import {arguments}")
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["e.csv", "n.csv"]


def test_ctrl_c_stops_an_import_and_leaves_the_old_store(tmp_path):
    store, edges = tmp_path / "g.ew", pa.table({"src": [1] * 1000, "dst": [2] * 1000})
    ew.from_tables(edges=edges, store=store)
    before = store.read_bytes()
    endless = pa.concat_tables([edges] * 200_000)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        with pytest.raises(KeyboardInterrupt):
            ew.from_tables(pa.table({"id": [1, 2]}), [endless] * 5, store=store)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_cora_is_what_the_csv_module_reads():
    cora = data_folder("cora")
    with gzip.open(cora / "nodes.csv.gz", "rt") as file:
        _, *rows = csv.reader(file)
    graph = ew.from_tables(cora / "nodes.csv.gz", cora / "citations_directed.csv", undirected=True)
    assert graph.id_of(range(len(rows))).tolist() == [int(row[0]) for row in rows]
    assert [graph.classes[code] for code in graph.y] == [row[1] for row in rows]
    assert graph.val_mask.tolist() == [row[2] == "val" for row in rows]
    assert np.array_equal(graph.x, np.float32([row[3:] for row in rows]))
    both_ways = np.loadtxt(cora / "edges.csv", int, delimiter=",", skiprows=1)
    assert sorted(graph.id_of(graph.edge_index).T.tolist()) == sorted(both_ways.tolist())
