"""Graph-Learn's files, read by its interface and by `edgewise import`."""

import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import edgewise as ew
import edgewise.graphlearn as gl
from edgewise.cli import app
from graphlearn_cases import RESULTS, described, shop, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

DECODER = gl.Decoder(weighted=True, labeled=True, attr_types=["int", "float", "string"])
CLEAN = 'id:int64\tw:float\tl:int32\ta:string\n5\t0.5\t1\t3:1.5:"é\n-6\t2\t0\t4:2.5:b c\n'


def load(content):
    Path("n").write_bytes(content if isinstance(content, bytes) else content.encode())
    return described(gl.Graph().node("n", "v", DECODER).init().node_sampler("v").get(), "ids")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\t\t\r"),
        "\ufeff\n" + CLEAN.replace("\n", "\n\t\t\t\n \n"),
        CLEAN.rstrip().replace("int64", "LONG").replace("int32", " int "),
        CLEAN.replace("5\t0.5", " +05 \t 5e-1"),
        CLEAN + "5\t9\t9\t9:9:a repeat\n",
    ],
)
def test_a_file_as_people_save_it_is_the_clean_one(content):
    clean = load(CLEAN)
    assert clean["string_attrs"][2] == [['"é'], ["b c"]]
    assert load(content) == clean


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"7\t1\t1", "expected 4 columns between tabs, not 3"),
        (b"7.5\t1\t1\t1:1:a", "'7.5' is not an int64"),
        (b"9223372036854775808\t1\t1\t1:1:a", "'9223372036854775808' is not an int64"),
        (b"7\t1,5\t1\t1:1:a", "'1,5' is not a finite float32"),
        (b"7\t1\t3000000000\t1:1:a", "'3000000000' is not an int32"),
        (b"7\t1\t1\t1:1:a:b", "expected 3 attributes between ':', not 4"),
        (b"7\t1\t1\t:1:a", "'' is not an int64"),
        (b"7\t1\t1\t1:1e99:a", "'1e99' is not a finite float32"),
        (b"7\t1\t1\t1:1:\xe9", "this is not UTF-8"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(row, message):
    with pytest.raises(ValueError, match=f"^n, line 5: {message}"):
        load(CLEAN.encode() + b"\r\n" + row)


@pytest.mark.parametrize(
    "content",
    ["", CLEAN.partition("\n")[2], CLEAN.replace("\t", ","), CLEAN.replace("float", "double")],
)
def test_a_wrong_header_is_named(content):
    with pytest.raises(
        ValueError, match=r"^n, line 1: expected a header .* int64, float, int32, string"
    ):
        load(content)


def test_bad_rows_are_skipped_only_on_request():
    gl.set_ignore_invalid(1)
    try:
        with pytest.warns(UserWarning, match="n: skipped 1 bad rows"):
            assert load(CLEAN.replace("\n-6", "\n1\t1\t1\tx:1:a\n-6")) == load(CLEAN)
    finally:
        gl.set_ignore_invalid(0)


def test_several_files_are_counted_once_each():
    Path("parts").mkdir()
    for part in range(3):
        write(
            "parts", str(part), "s:int64 d:int64 t:int64 a:string", [(part, 9, -part, f"p{part}")]
        )
    Path("parts/_SUCCESS").touch()
    decoder = gl.Decoder(timestamped=True, attr_types=["string"])
    g = gl.Graph().edge("parts,parts/0", ("v", "v", "e"), decoder, directed=False).init()
    assert g.get_stats()["e"] == [8]
    edges = g.neighbor_sampler("e", 0, "full").get([9]).layer_edges(1)
    assert edges.string_attrs.ravel().tolist() == ["p2", "p1", "p0", "p0"]
    with pytest.raises(ValueError, match="already an edge type 'e'"):
        gl.Graph().edge("parts", ("v", "v", "e")).edge("parts", ("a", "b", "e"))


def test_a_mask_is_a_table_of_its_own():
    weighted, header = gl.Decoder(weighted=True), "s:int64 d:int64 w:float"
    g = gl.Graph().node(write(".", "n", "id:int64 w:float", [(1, 10), (2, 20)]), "v", weighted)
    g.node(write(".", "t", "id:int64", [(2,)]), "v", gl.Decoder(), mask=gl.Mask.TRAIN)
    g.edge(write(".", "e", header, [(1, 2, 3)]), ("v", "v", "e"), weighted)
    g.edge(
        write(".", "h", header, [(2, 4, 7)]), ("v", "v", "e"), weighted, directed=False, mask="test"
    ).init()
    assert g.get_stats() == {"v": [2], "MASK*v": [1], "e": [1], "MASK**e": [2]}
    assert g.node_sampler("v", mask="train").get().weights.tolist() == [20]
    edges = g.edge_sampler("e", mask=gl.Mask.TEST).get()
    assert (edges.src_ids.tolist(), edges.weights.tolist(), edges.edge_type) == (
        [2, 4],
        [7, 7],
        "e",
    )


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False).output


def test_the_command_line_imports_the_same_graph():
    shop(gl, ".")
    run(
        "import g.ew --nodes user=u --edges user:buy:item=b --undirected "
        "--attr-types string:1000003,int,float,string,int"
    )
    g, expected = gl.Graph(ew.open("g.ew")), json.loads(RESULTS.read_text())
    assert (
        described(g.get_nodes("user", np.arange(0, 56, 7).reshape(2, 4)), "ids")
        == expected["users"]
    )
    assert (
        described(g.edge_sampler("buy", 4).get(), "src_ids", "dst_ids", "edge_ids")
        == expected["in order"]
    )
    assert "Graph-Learn's files" in run("import plain.ew --nodes u --edges k")
    user = gl.Graph(ew.open("plain.ew")).get_nodes("node", [7])
    assert (user.weights[0], user.labels[0]) == (0.25, 1)
    assert user.string_attrs.tolist() == [["a:-1:0.125:a:-1"]]
    run("import table.ew --nodes u --id id")
    assert len(ew.open("table.ew").feature_names) == 2


def test_info_gives_and_draws_the_degrees():
    g = ew.Graph(
        {
            ("a$", "r", "b$"): [[0, 0, 0, 0, 1, 2], [1, 1, 1, 2, 2, 3]],
            ("a$", "none", "a$"): [[], []],
        }
    )
    g.save("g.ew")
    assert (g["r"].max_in_degree, g["r"].max_out_degree, g["none"].max_in_degree) == (3, 4, 0)
    assert "1: 2; 4-7: 1" in run("info g.ew --plot g.png")
    degrees = json.loads(run("info g.ew --json --plot g.png"))["relations"][0]["in_degree"]
    assert (degrees["distribution"], degrees["median"]) == ([[0, 1], [1, 1], [2, 1], [3, 1]], 1.5)
    assert Path("g.png").read_bytes().startswith(b"\x89PNG")
    Path("photo.png").write_bytes(b"\x89PNG of my own")
    with pytest.raises(FileExistsError, match="not an earlier plot"):
        run("info g.ew --plot photo.png")
