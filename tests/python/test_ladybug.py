"""The real Ladybug, checked by Cypher queries of the tests' own."""

import datetime
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ladybug
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from torch.utils.data import DataLoader

import edgewise as ew
import edgewise.pyg
from database_cases import assert_same_batches, neighbors, papers
from edgewise.ladybug.queries import Queries
from training_cases import command, predicted, refusal, train

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore")]


def ask(*queries, path="db", **parameters):
    """The last query's rows."""
    ew.ladybug.Source(path).close()
    with ladybug.Database(path) as database, ladybug.Connection(database, 1) as connection:
        for query in queries:
            used = {name: value for name, value in parameters.items() if f"${name}" in query}
            rows = connection.execute(query, used).get_all()
        return rows


@pytest.fixture
def tables(in_empty_folder):
    """In no sorted order."""
    nodes, edges = papers(width=4)
    order = np.random.default_rng(0).permutation
    words = pa.FixedSizeListArray.from_arrays(np.arange(360, dtype=np.float32), 3)
    nodes = nodes.append_column("words", words).take(order(len(nodes)))
    edges = edges.drop_columns("rank").take(order(len(edges)))
    scalars = ", ".join(f"feat{n} DOUBLE" for n in range(4))
    ask(
        f"CREATE NODE TABLE paper(id STRING PRIMARY KEY, label STRING, {scalars}, words FLOAT[3])",
        "CREATE REL TABLE cites(FROM paper TO paper, weight DOUBLE)",
        "COPY paper FROM $nodes",
        "COPY cites FROM $edges",
        nodes=nodes,
        edges=edges,
    )
    yield nodes, edges
    ew.ladybug.Source("db").close()


def remote(**options):
    return ew.ladybug.Source("db").snapshot("g.ew", "remote", **options)


@pytest.mark.parametrize("features", ["local", "remote"])
def test_batches_equal_those_from_the_tables(tables, features):
    graph = ew.ladybug.Source("db").snapshot("g.ew", features, cache_size=0)
    columns = "n_id", "e_id", "edge_index", "x", "y", "edge_attr"
    assert_same_batches(neighbors(graph), neighbors(ew.from_tables(*tables)), columns)


def test_a_fetch_goes_through_the_index_and_is_no_scan(tables, monkeypatch):
    graph, plans, rows = remote(), [], Queries.bulk_rows

    def explained(self, query, count):
        plans.append(self._execute(f"EXPLAIN {query}", {}).get_next()[0])
        return rows(self, query, count)

    monkeypatch.setattr(Queries, "bulk_rows", explained)
    assert len(next(iter(neighbors(graph))).x)
    [plan] = plans
    assert "PRIMARY_KEY" in plan
    assert "SCAN_NODE_TABLE" not in plan


@pytest.mark.parametrize("features", ["local", "remote"])
def test_each_table_has_its_own_ids_and_every_type_is_read_or_reported(features):
    ask(
        "CREATE NODE TABLE user(id SERIAL PRIMARY KEY, age UINT8, cash DECIMAL(6, 2), ok BOOL, "
        "born DATE, seen TIMESTAMP_SEC, tags STRING[], taste DOUBLE[], unset FLOAT[2])",
        "CREATE NODE TABLE item(price INT16, code INT32, PRIMARY KEY(code))",
        "CREATE NODE TABLE day(day DATE PRIMARY KEY, rain FLOAT)",
        "CREATE NODE TABLE nothing(id UUID PRIMARY KEY, size FLOAT[2])",
        "CREATE REL TABLE likes(FROM user TO item, FROM user TO user, FROM item TO day)",
        "CREATE (:user {age: 30, cash: 1.25, ok: true, born: date('2001-02-03'), taste: [1, 2]}), "
        "(:user {cash: 2.5, ok: false, taste: [3, NULL]}), (:item {code: 1, price: -4}), "
        "(:day {day: date('2020-01-02'), rain: 0.5})",
        "MATCH (a:user {id: 0}), (b:user {id: 1}), (c:item), (d:day) "
        "CREATE (a)-[:likes]->(b), (b)-[:likes]->(c), (b)-[:likes]->(c), (c)-[:likes]->(d)",
    )
    with pytest.warns(match="the property 'tags' of 'user', whose type cannot"):
        graph = ew.ladybug.Source("db").snapshot("g.ew", features)
    assert graph["user"].x.tolist() == [[30, 1.25, 1, 1, 2, 0, 0], [30, 2.5, 0, 3, 2, 0, 0]]
    assert (
        graph["user"].born[0]
        == datetime.datetime(2001, 2, 3, tzinfo=datetime.UTC).timestamp() * 10**6
    )
    assert (graph["item"].x.tolist(), graph["day"].x.tolist()) == ([[-4]], [[0.5]])
    assert (graph["nothing"].x.shape, graph.id_of(0, "day")) == ((0, 2), "2020-01-02")
    assert {key[::2]: edges.tolist() for key, edges in graph.edge_index_dict.items()} == {
        ("user", "item"): [[1, 1], [0, 0]],
        ("user", "user"): [[0], [1]],
        ("item", "day"): [[0], [0]],
    }
    with pytest.raises(ValueError, match="joins node types that were not chosen"):
        ew.ladybug.Source("db").snapshot("g.ew", nodes="day", edges="likes")


def test_ids_and_names_stay_data():
    ids = [
        "it's",
        'a"b',
        "back\\slash\\",
        "two\nlines",
        "姚明",
        "'}) DETACH DELETE n //",
        "[1]",
        "7",
    ]
    table, column = "`a``b' \\论文`", "`x`` = 1, y`"
    ask(
        f"CREATE NODE TABLE {table}(`the id` STRING PRIMARY KEY, {column} INT64)",
        f"COPY {table} FROM $rows",
        rows=pa.table({"a": ids, "b": range(len(ids))}),
    )
    graph = remote()
    assert (graph.node_types, graph.feature_names) == (["a`b' \\论文"], ["x` = 1, y"])
    assert graph.x[graph.index_of(ids), 0].tolist() == list(range(len(ids)))
    assert ew.ladybug.Source("db").write_back(ids, {"n`ame": ids[::-1], "v`": np.eye(8)}) == 8
    found = ask(f"MATCH (n:{table}) RETURN n.`the id`, n.`edgewise_n``ame`")
    assert dict(found) == dict(zip(ids, ids[::-1], strict=True))


def test_any_text_is_fetched_as_the_id_that_it_is():
    rng, letters = np.random.default_rng(0), [*"\\'\"`\n\r\t\0\1\2 ,;[]{}$%nux04/*é姚😀", "\\u0041"]
    ids = list(
        {"".join(letters[n] for n in rng.integers(0, len(letters), 1 + k % 5)) for k in range(2000)}
    )
    rows = pa.table({"id": ids, "number": range(len(ids))})
    ask("CREATE NODE TABLE t(id STRING PRIMARY KEY, number INT64)", "COPY t FROM $rows", rows=rows)
    with ew.ladybug.Source("db") as source:
        for some in (rows, *(rows.slice(start, 3) for start in range(0, 150, 3))):
            found = source.fetch(source.node_table(), some["id"].combine_chunks(), ["number"])
            assert pa.Table.from_batches(found).sort_by("c1").columns == some.columns


def test_a_table_of_many_scalar_columns_keeps_their_order():
    values = np.random.default_rng(0).random((5, 128), np.float32)
    columns = ", ".join(f"feat{n} FLOAT" for n in range(128))
    rows = pa.table({"id": range(5)} | {f"feat{n}": column for n, column in enumerate(values.T)})
    ask(f"CREATE NODE TABLE t(id INT64 PRIMARY KEY, {columns})", "COPY t FROM $rows", rows=rows)
    assert np.array_equal(remote().x, values)


def test_a_deleted_node_is_an_error_unless_a_fill_is_chosen(tables):
    place = int(remote().index_of("p0007"))
    ask("MATCH (n:paper {id: 'p0007'}) DETACH DELETE n")
    with pytest.raises(ew.DatabaseError, match="'p0007' is no longer in ladybug:"):
        _ = ew.open("g.ew").x
    expected = ew.from_tables(*tables).x
    expected[place] = 0
    assert torch.equal(ew.open("g.ew", deleted="zero").x, expected)
    assert remote().num_nodes == 119


def test_predictions_and_embeddings_go_back_and_change_nothing_else(tables):
    everything = "MATCH (n:paper) RETURN n.id, n.label, n.feat0, n.feat1, n.words ORDER BY n.id"
    before, features = ask(everything), remote().feature_names
    expected = predicted("g.ew", train("g.ew", Path("run")), "out.parquet", "--embeddings")
    for _ in range(2):
        assert command("predict", "g.ew", "run", "--out", "ladybug:db", "--embeddings") == 0
    found = ask(
        "MATCH (n:paper), (v:edgewise_paper_embedding) WHERE v.id = n.id "
        "RETURN n.id, n.edgewise_prediction, n.edgewise_probability, v.vector"
    )
    assert sorted(found) == sorted([*row[:3], list(row[3])] for row in expected.values)
    assert ask(everything) == before
    assert (remote().feature_names, remote().node_types) == (features, ["paper"])


def test_predicted_links_replace_the_earlier_ones(tables):
    remote()
    run = train("g.ew", Path("run"), "--task", "link")
    for k in (3, 2):
        assert command("predict", "g.ew", run, "--out", "ladybug:db", "--top-k", k) == 0
    found = ask("MATCH (a)-[e:edgewise_cites]->(b) RETURN a.id, b.id, e.rank, e.score")
    assert sorted(found) == sorted(
        predicted("g.ew", run, "out.parquet", "--top-k", 2).values.tolist()
    )
    assert remote().num_edges == len(tables[1])


def test_a_write_keeps_other_rows_creates_no_node_and_is_undone_if_it_fails(tables):
    source = ew.ladybug.Source("db")
    source.write_back(["p0001", "p0002"], {"score": [1.0, 2.0], "v": [[1, 1], [2, 2]]})
    with pytest.warns(match="no node for 1 of the ids"):
        assert (
            source.write_back(["gone", "p0002"], {"score": [0.0, 3.0], "v": [[0, 0], [3, 3]]}) == 1
        )
    with pytest.raises(ValueError, match="'edgewise_score' of 'paper' holds DOUBLE, not STRING"):
        source.write_back(["p0001"], {"v": [[9, 9]], "score": ["high"]})
    scores = "MATCH (n:paper) WHERE n.edgewise_score IS NOT NULL RETURN n.id, n.edgewise_score"
    assert dict(ask(scores)) == {"p0001": 1, "p0002": 3}
    assert dict(ask("MATCH (n:edgewise_paper_v) RETURN n.*")) == {"p0001": [1, 1], "p0002": [3, 3]}


def test_a_crash_before_the_checkpoint_loses_no_result(tables):
    before = Path("db").read_bytes()
    with ladybug.Database("db", auto_checkpoint=False) as database:
        source = ew.ladybug.Source(database)
        source.write_back(["p0001"], {"v": [[1, 2]]})
        links = pa.record_batch({"src": ["p0001"], "dst": ["p0002"], "score": [0.5]})
        source.write_edges(("paper", "cites", "paper"), [links])
        Path("crashed").write_bytes(before)
        Path("crashed.wal").write_bytes(Path("db.wal").read_bytes())
    query = "MATCH (v:edgewise_paper_v), ()-[e:edgewise_cites]->(b) RETURN v.vector, b.id, e.score"
    assert ask(query, path="crashed") == [[[1, 2], "p0002", 0.5]]


def test_writing_back_in_the_middle_of_an_epoch(tables):
    source = ew.ladybug.Source("db")
    graph = source.snapshot("g.ew", "remote", cache_size=0)
    for batch in ew.NeighborLoader(graph, [1], batch_size=30):
        source.write_back(batch.id_of(range(30)), {"copy": batch.x[:30, 0]})
    assert ask("MATCH (n:paper) WHERE abs(n.edgewise_copy - n.feat0) < 1e-5 RETURN count(*)") == [
        [120]
    ]


def test_a_database_that_is_open_is_given_as_it_is(tables):
    with ladybug.Database("db") as database:
        with pytest.raises(ew.DatabaseError, match="open already"):
            remote()
        source = ew.ladybug.Source(database)
        assert source.snapshot("g.ew", "remote").x.shape == (120, 7)
        source.write_back(["p0001"], {"seen": [True]})
        query = "MATCH (n:paper) WHERE n.edgewise_seen RETURN n.id"
        assert ladybug.Connection(database).execute(query).get_all() == [["p0001"]]


def test_nothing_writes_to_a_file_that_is_being_read(tables):
    assert remote().x.shape == (120, 7)
    opening = [sys.executable, "-c", "import ladybug; ladybug.Database('db')"]
    assert b"set lock" in subprocess.run(opening, capture_output=True, timeout=120).stderr
    with pytest.raises(RuntimeError, match="set lock"):
        ladybug.Database("db")
    assert ask("MATCH (n:paper) RETURN count(*)") == [[120]]


def test_a_file_is_not_read_while_another_process_may_write(tables):
    graph = remote()
    script = "import ladybug; held = ladybug.Database('db'); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(ew.DatabaseError, match="open for writing"):
            _ = graph.x
        writer.communicate(b"\n", timeout=120)
    assert graph.x.shape == (120, 7)


def test_a_forked_child_does_not_keep_the_parents_lock(tables):
    assert remote().x.shape == (120, 7)
    context = multiprocessing.get_context("fork")
    done = context.Event()
    child = context.Process(target=done.wait, args=[120])
    child.start()
    try:
        assert ew.ladybug.Source("db").write_back(["p0001"], {"seen": [True]}) == 1
    finally:
        done.set()
        child.join()


def test_a_key_that_text_cannot_hold_loses_no_node():
    ask("CREATE NODE TABLE t(id DOUBLE PRIMARY KEY)", "CREATE (:t {id: 1}), (:t {id: 0.1234567})")
    with pytest.raises(ew.DatabaseError, match="its DOUBLE key loses digits"):
        remote()


@pytest.mark.parametrize("value", [1.0, [1.0]])
def test_a_name_in_another_case_overwrites_nothing(tables, value):
    with pytest.raises(ValueError, match="names ignore case"):
        ew.ladybug.Source("db").write_back(["p0001"], {"a": [value], "A": [value]})


def test_pandas_columns_and_half_floats_are_written(tables):
    ids, half = ["p0001", "p0002"], np.float16([1, 2])
    values = {"text": pd.Series(["a", "b"]), "kind": pd.Categorical(["c", "d"]), "half": half}
    source = ew.ladybug.Source("db")
    assert source.write_back([], {"text": []}) == 0
    source.write_back(ids, values | {"v": pd.DataFrame({"a": half}), "w": [None, [3.0]]})
    assert ask(
        "MATCH (n:paper), (v:edgewise_paper_v), (w:edgewise_paper_w) WHERE v.id = n.id AND "
        "w.id = n.id RETURN n.edgewise_text, n.edgewise_kind, n.edgewise_half, v.vector, w.vector "
        "ORDER BY n.id"
    ) == [["a", "c", 1, [1], None], ["b", "d", 2, [2], [3]]]


def test_a_wrong_path_is_named_and_creates_nothing(tmp_path):
    assert "no Ladybug database at" in refusal("import", "g.ew", "--from", "ladybug:absent")
    Path("notes.txt").write_text("not a database " * 1000)
    assert "ladybug:" in refusal("import", "g.ew", "--from", "ladybug:notes.txt")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_database_that_has_moved_is_named_when_opening(tables):
    remote()
    Path("db").rename("moved")
    with pytest.raises(FileNotFoundError):
        _ = ew.open("g.ew").x
    with ew.ladybug.Source("moved") as source:
        assert torch.equal(ew.open("g.ew", source=source).x, ew.from_tables(*tables).x)


class Rows:
    def __init__(self, graph):
        self.graph = graph

    def __getitem__(self, node):
        return self.graph.subgraph([node]).x[0]

    def __len__(self):
        return self.graph.num_nodes


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_and_threads_each_get_their_own_replies(tables, method):
    rows, expected = Rows(remote(cache_size=0)), ew.from_tables(*tables).x
    with ThreadPoolExecutor(4) as threads:
        assert torch.equal(torch.stack(list(threads.map(rows.__getitem__, range(120)))), expected)
    context = multiprocessing.get_context(method)
    workers = DataLoader(rows, 10, num_workers=2, multiprocessing_context=context, timeout=120)
    assert torch.equal(torch.cat(list(workers)), expected)
    assert torch.equal(rows[3], expected[3])
    assert torch.equal(pickle.loads(pickle.dumps(rows))[4], expected[4])


def test_a_forked_child_goes_on_with_an_epoch_and_exits(tables):
    remote()
    script = """if True:
        import os, edgewise as ew
        epoch = iter(ew.NeighborLoader(ew.open("g.ew", cache_size=0), [2], batch_size=8))
        next(epoch).x
        held = next(epoch)
        child = os.fork()
        print(float(held.x.sum() + sum(batch.x.sum() for batch in epoch)), flush=True)
        assert not child or os.waitpid(child, 0)[1] == 0
    """
    one, other = subprocess.check_output([sys.executable, "-c", script], timeout=120).split()
    assert one == other


def test_info_needs_neither_the_database_nor_its_client(tables):
    remote()
    script = (
        "import sys; sys.modules.update(ladybug=None, pyarrow=None, torch=None); "
        "from edgewise.cli import main; main()"
    )
    run = [sys.executable, "-c", script]
    assert b"left in ladybug:" in subprocess.check_output([*run, "info", "g.ew"])
    refused = subprocess.run([*run, "import", "h.ew", "--from", "ladybug:db"], capture_output=True)
    assert refused.stderr.startswith(b"edgewise: ladybug is missing: install it")
