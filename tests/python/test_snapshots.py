"""Snapshots of any source, checked against the same tables imported as files."""

import json
import warnings

import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import edgewise as ew
from database_cases import Tables, papers
from training_cases import command, contents_of, refusal

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore")]


def edge_table(rows, **properties):
    columns = [pa.array([row[n] for row in rows], pa.int64()) for n in range(3)]
    return {**dict(zip("sdr", columns, strict=True)), **properties}


def notes_of(source, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        graph = source.snapshot("g.ew", *arguments, **options)
    return graph, "\n".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("features", ["local", "remote"])
def test_a_snapshot_is_the_import_of_the_sorted_tables(features, tmp_path):
    nodes, edges = papers(width=128)
    source = Tables({"paper": nodes}, {"cites": edges})
    graph, notes = notes_of(source, features)
    expected = ew.from_tables(nodes, edges, keep="rank")
    assert graph.edge_types == [("paper", "cites", "paper")]
    assert graph.feature_names == [f"feat{n}" for n in range(128)]
    assert list(graph.id_of(range(120))) == nodes["id"].to_pylist()
    for name in ("x", "y", "edge_index", "edge_attr", "rank"):
        assert torch.equal(getattr(graph, name), getattr(expected, name)), name
    assert "column 'feat1': filled 7 missing" in notes
    assert graph.gdata["filled_features"].tolist() == [["paper", "feat1"]]
    assert ((tmp_path / "g.ew").stat().st_size < 120 * 128 * 4) == (features == "remote")
    ew.verify("g.ew")
    first = contents_of(tmp_path)
    source.snapshot("g.ew", features)
    assert contents_of(tmp_path) == first


_IDS = st.integers(-3, 5) | st.sampled_from([-(2**63), 2**63 - 1])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.sets(_IDS, max_size=6), min_size=1, max_size=3),
    st.sets(st.tuples(_IDS, _IDS, st.integers(-1, 1)), max_size=25),
)
def test_every_triple_that_occurs_gets_its_edges_and_the_dangling_are_counted(tags, edges):
    tags = {f"t{n}": ids for n, ids in enumerate(tags)}
    nodes = {name: {"id": pa.array(list(ids), pa.int64())} for name, ids in tags.items()}
    graph, notes = notes_of(Tables(nodes, {"e": edge_table(list(edges))}))
    expected = {
        (a, "e", b): sorted(e for e in edges if e[0] in tags[a] and e[1] in tags[b])
        for a in tags
        for b in tags
    }
    found = {}
    for key, relation in graph.relations.items():
        src, dst = relation.edge_index
        columns = graph.id_of(src, key[0]), graph.id_of(dst, key[2]), relation.rank
        found[key] = list(zip(*(column.tolist() for column in columns), strict=True))
    assert found == {key: rows for key, rows in expected.items() if rows}
    for name, ids in tags.items():
        assert graph.id_of(range(graph[name].num_nodes), name).tolist() == sorted(ids)
    dangling = len(edges - {edge for rows in expected.values() for edge in rows})
    assert (f"left out {dangling} dangling edge" in notes) == (dangling > 0)


def shop():
    users = {"id": [1, 2], "age": [30, None], "Age": [1.5, 2.5], "photo": [b"a", b"b"]}
    items = {"id": [7, 8], "rank": [2.5, 1.5], "size:int": [3, 4], "edgewise_probability": [1, 1]}
    buys = edge_table([(1, 7, 0), (1, 7, 1), (2, 8, 0)], rank=[0.5, None, 1.5])
    nodes = {"user": users, "item": items, "edgewise_user": {"id": [1], "probability": [0.5]}}
    return Tables(nodes, {"buys": buys, "knows": edge_table([(1, 2, 0)])})


@pytest.mark.parametrize("features", ["local", "remote"])
def test_names_stay_as_they_are_and_earlier_predictions_are_no_features(features):
    graph, notes = notes_of(shop(), features)
    assert graph.node_types == ["user", "item"]
    assert graph["user"].feature_names == ["age", "Age"]
    assert graph["user"].x.tolist() == [[30, 1.5], [30, 2.5]]
    assert graph["item"].feature_names == ["rank", "size:int"]
    assert graph["buys"].data["~rank"].tolist() == [0, 1, 0]
    assert graph["buys"].edge_attr.tolist() == [[0.5], [1], [1.5]]
    for name in ("photo", "edgewise_probability", "edgewise_user"):
        assert repr(name) in notes


@pytest.mark.parametrize("features", ["local", "remote"])
def test_odd_rows_are_named_and_never_dropped(features):
    with pytest.raises(ValueError, match="'p' has a node whose id is empty"):
        Tables({"p": {"id": ["a", "", "b"], "f": [1.0, 2, 3]}}, {}).snapshot("g.ew", features)
    with pytest.raises(ValueError, match="column 'words' has"):
        Tables({"p": {"id": [1, 2], "words": [[1.0], [1.0, 2]]}}, {}).snapshot("g.ew", features)
    lists = pa.array([None, []] * 6, pa.list_(pa.float64()))
    nodes = {"id": [*map(str, range(11)), "x"], "words": lists, "f": range(12)}
    graph, notes = notes_of(Tables({"p": nodes}, {}), features)
    assert graph.feature_names == ["f"]
    assert notes == "the node type 'p': left out 'words', whose first lists are empty"


def test_choosing_types_and_columns():
    graph, notes = notes_of(shop(), nodes="user", columns=["Age"])
    assert (graph.edge_types, graph.feature_names) == ([("user", "knows", "user")], ["Age"])
    assert "'buys': left out 3 dangling edges" in notes
    graph = shop().snapshot("g.ew", edges=["buys"], columns={"item": ["edgewise_probability"]})
    assert graph.edge_types == [("user", "buys", "item")]
    assert graph["item"].feature_names == ["edgewise_probability"]
    assert graph["user"].num_features == 2
    graph = shop().snapshot("g.ew", "remote", node_features=["Age"], label="age", edges=[])
    assert (graph["user"].feature_names, graph["user"].y.tolist()) == (["Age"], [0, -1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"nodes": ["users"]}, "no node type 'users', only"),
        ({"edges": "sells"}, "no edge type 'sells'"),
        ({"nodes": []}, "no node type to read"),
        ({"columns": ["height"]}, "no chosen type has the property 'height'"),
        ({"columns": {"buys": ["age"]}}, "'buys' does not have the property 'age'"),
        ({"columns": ["photo"]}, "'photo' of 'user' has a type that cannot"),
        ({"label": "kind"}, "no node table has the column 'kind'"),
        ({"features": ["age"]}, "node_features names columns"),
        ({"features": "remote", "fill": "error"}, "'age' of 'user' node 2 is missing"),
        ({"delimiter": ";"}, "--delimiter is for files"),
        ({"deleted": "skip"}, "deleted must be in"),
    ],
)
def test_mistakes_are_named_and_write_nothing(options, cause, tmp_path):
    with pytest.raises((ValueError, KeyError), match=cause):
        shop().snapshot("g.ew", **options)
    assert not contents_of(tmp_path)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, ew.DatabaseError])
def test_an_interrupted_snapshot_leaves_the_old_one_whole(fault, tmp_path):
    source = shop()
    source.snapshot("g.ew", nodes="user")
    before, scan = contents_of(tmp_path), source.scan_edges

    def failing(*arguments):
        yield from scan(*arguments)
        raise fault

    source.scan_edges = failing
    with pytest.raises(fault):
        source.snapshot("g.ew")
    assert contents_of(tmp_path) == before


def test_the_command_line(capsys):
    shop()
    chosen = "--nodes", "user", "item", "--edges", "buys", "--columns", "age,rank"
    assert command("import", "g.ew", "--from", "tables:", "--remote", *chosen) == 0
    assert "Wrote g.ew: 4 nodes and 3 edges" in capsys.readouterr().out
    assert command("info", "g.ew", "--json") == 0
    [x] = json.loads(capsys.readouterr().out)["node_types"][0]["columns"]
    assert (x["shape"], x["parts"], x["remote"]) == ([2, 1], ["age"], "tables:latest")
    assert "--remote leaves" in refusal(
        "import", "g.ew", "--from", "tables:", "--features", "remote"
    )
    assert "need --from" in refusal("import", "g.ew", "--nodes", "a.csv", "--remote")
    unknown = refusal("import", "g.ew", "--from", "neo4j://me:secret@host")
    assert "'neo4j'" in unknown
    assert "secret" not in unknown


def test_progress_is_shown_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TTY_INTERACTIVE", "1")
    monkeypatch.setenv("TERM", "xterm")
    shop().snapshot("g.ew")
    assert "Reading buys" in capsys.readouterr().out
    shop().snapshot("g.ew", progress=False)
    assert not capsys.readouterr().out
