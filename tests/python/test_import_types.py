"""Tables that hold several types, against pandas' grouping of the same rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import edgewise as ew
from real_data import data_folder
from training_cases import command, refusal

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]

NODES = """~id,~label,age:int,zip:string,price:double
a,user,30,02134,
1,item,,,2.5
b, user ,,10001,
,,,,
007,item,,,4.5
c,user,50,,
"""
EDGES = """~id,~from,~to,~label,stars:int
1,a,007,likes,4
2,a,b,likes,
3,c,1,likes,2
4,1,007,fits,
"""


def imported(nodes=NODES, edges=EDGES, **options):
    Path("n.csv").write_text(nodes)
    Path("e.csv").write_text(edges)
    return ew.from_tables("n.csv", "e.csv", **options)


def edges_by_id(g):
    return {
        key: list(
            zip(
                *(g.id_of(g[key].edge_index[n], key[2 * n]).tolist() for n in (0, 1)),
                strict=True,
            )
        )
        for key in g.edge_types
    }


def test_neptunes_files_need_no_options():
    g = imported()
    assert g.node_types == ["user", "item"]
    assert (g["user"].feature_names, g["user"].x.tolist()) == (["age"], [[30], [40], [50]])
    assert g["user"].zip.tolist() == ["02134", "10001", None]
    assert (list(g["item"].data), g["item"].price.tolist()) == (["x"], [2.5, 4.5])
    assert edges_by_id(g) == {
        ("user", "likes", "item"): [("a", "007"), ("c", "1")],
        ("user", "likes", "user"): [("a", "b")],
        ("item", "fits", "item"): [("1", "007")],
    }
    assert g["user", "likes", "item"].stars.tolist() == [4, 2]
    assert list(g["fits"].data) == ["~id"]


def test_neptunes_label_can_be_the_class():
    g = imported(label="~label", ignore="stars")
    assert (g.node_types, g["node"].classes) == (["node"], ["item", "user"])
    assert [name for _, name, _ in g.edge_types] == ["likes", "fits"]


def one_shot(frame):
    table = pa.Table.from_pandas(frame)
    return pa.RecordBatchReader.from_batches(table.schema, table.to_batches(1000))


def saved(write, suffix):
    def save(frame):
        path = f"{len(frame)}.{suffix}"
        write(frame, path)
        return path

    return save


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        pl.from_pandas,
        one_shot,
        saved(lambda frame, path: frame.to_csv(path, index=False), "csv"),
        saved(pd.DataFrame.to_parquet, "parquet"),
        saved(lambda frame, path: frame.to_json(path, orient="records", lines=True), "jsonl"),
    ],
    ids=["pandas", "polars", "stream", "csv", "parquet", "json"],
)
def test_many_mixed_rows_keep_their_order(form):
    rng = np.random.default_rng(0)
    kinds = rng.choice(["it's", 'a "b"', "x'); --"], 3000)
    nodes = pd.DataFrame({"kind": kinds, "id": rng.permutation(3000), "rowid_'": np.arange(3000)})
    nodes["size"] = np.where(kinds == "it's", 1.5, np.nan)
    ends = rng.integers(0, 3000, (2, 130_000))  # more than one of DuckDB's row groups
    edges = pd.DataFrame({"a": ends[0], "how": rng.integers(1, 3, ends.shape[1]), "b": ends[1]})
    g = ew.from_tables(form(nodes), form(edges), node_type="kind", edge_type="HOW")
    assert g.node_types == list(nodes.kind.unique())
    for kind, rows in nodes.groupby("kind"):
        assert g.id_of(range(len(rows)), kind).tolist() == rows.id.tolist()
        assert ("size" in g[kind]) == (kind == "it's")
    kind_of = nodes.set_index("id").kind
    groups = edges.groupby([edges.a.map(kind_of), edges.how.astype(str), edges.b.map(kind_of)])
    assert edges_by_id(g) == {key: list(zip(e.a, e.b, strict=True)) for key, e in groups}


def test_ids_give_the_types_of_edges_between_typed_tables():
    nodes = {"user": pd.DataFrame({"id": ["a", "7"]}), "item": pd.DataFrame({"id": [8, 9]})}
    g = ew.from_tables(nodes, pd.DataFrame({"src": ["7", "a"], "dst": [9.0, 7.0]}))
    assert edges_by_id(g) == {
        ("user", "edge", "item"): [("7", 9)],
        ("user", "edge", "user"): [("a", "7")],
    }


def test_triples_need_no_node_table():
    Path("kg.tsv").write_text("head\trelation\ttail\na\tis\tb\nb\thas\tc\nc\tis\ta\n")
    assert command("import", "g.ew", "--edges", "kg.tsv", "--edge-type", "relation") == 0
    assert edges_by_id(ew.open("g.ew")) == {
        ("node", "is", "node"): [("a", "b"), ("c", "a")],
        ("node", "has", "node"): [("b", "c")],
    }


def test_several_files_with_type_columns_beside_typed_ones():
    files = {
        "1.csv": "~id,~label,age\na,user,1\n",
        "2.csv": "~label,~id,age\nuser,b,\nshop,s,\n",
        "3.csv": "~id,~label,price\ni,item,3\n",
        "e.csv": "~from,~to,~label\nb,i,buys\nt,s,marks\n",
        "tags.csv": "src,dst\nt,i\n",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    edges = "--edges", "e.csv", "tag:marks:item=tags.csv"
    assert command("import", "g.ew", "--nodes", "1.csv", "2.csv", "3.csv", *edges) == 0
    g = ew.open("g.ew")
    assert (g["user"].x.tolist(), list(g["shop"].data)) == ([[1], [1]], [])
    assert edges_by_id(g) == {
        ("tag", "marks", "item"): [("t", "i")],
        ("user", "buys", "item"): [("b", "i")],
        ("tag", "marks", "shop"): [("t", "s")],
    }


@pytest.mark.parametrize(
    ("node", "edge", "options", "cause"),
    [
        ("d,,1,,", "", [], "n.csv, row 7: column '~label' has no type"),
        (",shop,1,,", "", [], "n.csv, row 7: column '~id' has no id"),
        ("a,user,1,,", "", [], "n.csv (user), row 7: id 'a' is repeated"),
        ("d,user,old,,", "", [], "n.csv (user), row 7: column 'age:int' has 'old'"),
        ("a,item,,,1", "", [], "e.csv, row 1: the source 'a' is an id of both 'user' and 'item'"),
        ("", "5,a,7,likes,", [], "e.csv, row 5: the destination '7' is no node's id"),
        ("", "5,a,7,likes,", ["--unknown-nodes", "add"], "its type is unknown"),
        ("", "5,,a,likes,", ["--unknown-nodes", "skip"], "row 5: column '~from' has no id"),
        ("", "5,a,b,,", [], "e.csv, row 5: column '~label' has no type"),
        ("", "5,a,b", [], "cannot read e.csv"),
        ("", "", ["--node-type", "kind"], "'kind' that --node-type names"),
        ("", "", ["--edge-features", "weight"], "'weight' that --edge-features names"),
    ],
)
def test_faults_are_named_by_the_files_own_rows(node, edge, options, cause):
    Path("n.csv").write_text(NODES + node)
    Path("e.csv").write_text(EDGES + edge)
    assert cause in refusal("import", "g.ew", "--nodes", "n.csv", "--edges", "e.csv", *options)
    assert not Path("g.ew").exists()


def test_what_is_skipped_or_suspect_is_noted():
    with pytest.warns(UserWarning, match="(?s)'user' and 'User' are different.*skipped 1 row "):
        g = imported(NODES + "d,User,1,,", EDGES + "5,a,7,likes,", unknown_nodes="skip")
    assert g.num_edges == 4


def test_a_column_of_ids_is_refused_as_types():
    nodes = pd.DataFrame({"id": range(10_001), "kind": range(10_001)})
    with pytest.raises(ValueError, match="over 10,000 types"):
        ew.from_tables(nodes, node_type="kind")


def test_movielens_with_the_options_that_name_its_columns():
    folder = data_folder("ml-latest-small")
    files = "--nodes", f"movie={folder}/movies.csv"
    files += "--edges", f"user:rates:movie={folder}/ratings.csv"
    names = "--id", "movieId", "--src", "userId", "--dst", "movieId", "--time", "timestamp"
    assert command("import", "g.ew", *files, *names) == 0
    g, ratings = ew.open("g.ew"), pd.read_csv(folder / "ratings.csv")
    assert (g["user"].num_nodes, g["movie"].num_nodes) == (671, 9125)
    assert edges_by_id(g)["user", "rates", "movie"] == [
        *zip(ratings.userId, ratings.movieId, strict=True)
    ]
    assert g.timestamp.tolist() == ratings.timestamp.tolist()
    assert g.rating.tolist() == ratings.rating.tolist()
