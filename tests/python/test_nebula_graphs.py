"""From NebulaGraph to stores, batches and predictions, and back."""

import csv
import gzip
import math
import pickle
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.loader import NodeLoader

import edgewise as ew
from edgewise import pyg
from nebula_cases import MISSES, ROUTES, literal, nba_file
from real_data import data_folder
from training_cases import command, predicted, refusal, train

pytest_plugins = ["nebula_fixtures"]
pytestmark = [
    pytest.mark.usefixtures("nebula", "in_empty_folder"),
    pytest.mark.filterwarnings(MISSES),
]

NBA_TAGS = {"player": ["player", "null"], "team": ["team"], "bachelor": ["bachelor"]}
NBA_EDGES = ["like", "serve", "teammate"]
AGELESS = ("Ageless", None, None)

FEATURES = [f"feat{n}" for n in range(128)]
IDS = [f'论文 "{n:02}"\n' for n in range(90)]
X = np.random.default_rng(0).normal(size=(90, 128)).astype(np.float32)


def nba_vertices(tag):
    rows = [row for name in NBA_TAGS[tag] for row in nba_file(name)[1]]
    return sorted(rows + [AGELESS] * (tag == "player"))


@pytest.fixture(scope="session")
def nba(cluster):
    schema = (data_folder("nba") / "config.yaml").read_text()
    statements = re.findall(r"CREATE (?:TAG|EDGE) IF .*;", schema)
    space = cluster.create(" ".join(statements))
    for tag in NBA_TAGS:
        space.insert(tag, nba_file(tag)[0], nba_vertices(tag))
    for edge in NBA_EDGES:
        space.connect(edge, *nba_file(edge))
    return space


@pytest.fixture(scope="session")
def cora_files():
    with gzip.open(data_folder("cora") / "nodes.csv.gz", "rt") as file:
        header, *rows = csv.reader(file)
    rows.sort(key=lambda row: int(row[0]))
    x = np.array([np.frombuffer("".join(row[3:]).encode(), np.uint8) for row in rows]) - ord("0")
    citations = np.loadtxt(data_folder("cora") / "edges.csv", int, delimiter=",", skiprows=1)
    return header[3:], [(int(row[0]), *row[1:3]) for row in rows], x, citations


@pytest.fixture(scope="session")
def cora(cluster, cora_files):
    """Only the ones are inserted, which are 1% of the features."""
    names, papers, x, citations = cora_files
    features = ", ".join(f"{name} int8 DEFAULT 0" for name in names)
    schema = f"CREATE TAG paper(label string, split string, {features}); CREATE EDGE cites()"
    space, statements = cluster.create(schema, "INT64"), []
    for (vid, label, split), row in zip(papers, x, strict=True):
        words = [names[place] for place in row.nonzero()[0]]
        values = f"{literal(label)}, {literal(split or None)}" + ", 1" * len(words)
        statements.append(
            f"INSERT VERTEX paper(label, split, {','.join(words)}) VALUES {vid}:({values})"
        )
    for start in range(0, len(statements), 100):
        space.run(";".join(statements[start : start + 100]))
    space.connect("cites", [], [(*ends, 0) for ends in citations.tolist()])
    return space


def create_papers(cluster):
    features = ", ".join(f"{name} float" for name in FEATURES)
    space = cluster.create(f"CREATE TAG paper(label string, {features}); CREATE EDGE cites()")
    rows = [(vid, "abc"[n % 3], *X[n].tolist()) for n, vid in enumerate(IDS)]
    space.insert("paper", ["label", *FEATURES], rows)
    space.connect("cites", [], [(IDS[n - k], IDS[n], 0) for n in range(90) for k in (3, 6, 7)])
    return space


@pytest.fixture(scope="session")
def papers(cluster):
    return create_papers(cluster)


def edges_of(g, triple):
    (src, _, dst), relation = triple, g[triple]
    ends = g.id_of(relation.edge_index[0], src), g.id_of(relation.edge_index[1], dst)
    values = [relation.rank, *relation.edge_attr.T]
    return sorted(zip(*(column.tolist() for column in (*ends, *values)), strict=True))


def fetched_ids(statement):
    return sorted(int(number) for number in re.findall(r'论文 \\"(\d+)', statement))


@pytest.mark.parametrize("route", ROUTES)
def test_nba_is_what_its_files_hold(nba, route):
    with pytest.warns(UserWarning, match="column 'age': filled 1 missing"):
        g = nba.source(route=route).snapshot("nba.ew", fill="zero")
    vids = {tag: [row[0] for row in nba_vertices(tag)] for tag in NBA_TAGS}
    assert {tag: g.id_of(range(g[tag].num_nodes), tag).tolist() for tag in g.node_types} == vids
    assert "Tim Duncan" in {*vids["player"]} & {*vids["bachelor"]}
    players = nba_vertices("player")
    assert g["player"].data["name"].tolist() == [name for _, name, _ in players]
    assert {"null", "NULL", "__NULL__", None} <= set(g["player"].data["name"])
    assert g["player"].x[:, 0].tolist() == [age or 0 for _, _, age in players]

    expected = defaultdict(list)
    for edge in NBA_EDGES:
        # A later row with the same ends and rank replaces an earlier one.
        for row in {row[:3]: row for row in nba_file(edge)[1]}.values():
            for src in (tag for tag in vids if row[0] in vids[tag]):
                for dst in (tag for tag in vids if row[1] in vids[tag]):
                    expected[src, edge, dst].append(row)
    assert ("bachelor", "serve", "team") in expected
    assert any(rank for _, _, rank, *_ in expected["player", "serve", "team"])
    assert sorted(g.edge_types) == sorted(expected)
    for triple, rows in expected.items():
        assert edges_of(g, triple) == sorted(rows)


def test_cora_is_what_its_files_hold(cora, cora_files):
    names, papers, x, citations = cora_files
    g = cora.source().snapshot("cora.ew")
    labels = [g.classes[code] for code in g.y]
    assert list(zip(g.id_of(range(2708)).tolist(), labels, strict=True)) == [p[:2] for p in papers]
    assert g.val_mask.tolist() == [split == "val" for _, _, split in papers]
    assert list(g.feature_names) == names
    assert np.array_equal(g.x, x)
    assert sorted(g.id_of(g.edge_index).T.tolist()) == sorted(citations.tolist())

    remote = cora.source(route="graphd").snapshot("remote.ew", "remote")
    assert torch.equal(remote.edge_index, g.edge_index)
    batch = next(iter(ew.NeighborLoader(remote, [5, 5], torch.arange(40), batch_size=40)))
    assert np.array_equal(batch.x, x[batch.n_id])


def test_every_snapshot_is_the_same_file(papers):
    for number, route in enumerate(ROUTES * 2):
        g = papers.source(route=route).snapshot(f"{number}.ew")
    assert len({path.read_bytes() for path in Path().glob("*.ew")}) == 1
    assert g.id_of(range(90)).tolist() == IDS
    assert list(g.feature_names) == FEATURES
    assert np.array_equal(g.x, X)


@pytest.mark.parametrize(("route", "dangling"), [("storaged", 6), ("graphd", 3)])
def test_dangling_edges_are_counted(own_people, route, dangling):
    own_people.run('DELETE VERTEX "p01"')
    with pytest.warns(UserWarning, match=f"left out {dangling} dangling edges"):
        g = own_people.source(route=route).snapshot("g.ew", nodes="person")
    assert (g.num_nodes, g.num_edges) == (59, 174)


def test_a_failed_snapshot_leaves_the_old_one(papers, standin):
    papers.source().snapshot("g.ew", columns="label")
    old = Path("g.ew").read_bytes()
    standin.faults.add("cut", "scanEdge", times=math.inf, after=2)
    with pytest.raises(ew.DatabaseError, match="storaged"):
        papers.source().snapshot("g.ew")
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"g.ew": old}


@pytest.mark.parametrize("fault", [None, "cut", "expired login", "partial result", "watermark"])
def test_remote_batches_are_the_local_ones(papers, cluster, fault, request):
    graphs = [papers.source().snapshot(f"{kind}.ew", kind) for kind in ("local", "remote")]
    if fault:
        request.getfixturevalue("standin").faults.add(fault, "FETCH", times=2, after=1)
    loaders = [ew.NeighborLoader(g, [2, 2], batch_size=8, shuffle=True, seed=0) for g in graphs]
    for local, remote in zip(*loaders, strict=True):
        for name in ("n_id", "edge_index", "x", "y"):
            assert torch.equal(getattr(remote, name), getattr(local, name))
    assert not fault or cluster.standin.faults.struck == [fault] * 2


@pytest.mark.parametrize("loader", ["own", "x", "feats", "NodeLoader"])
def test_a_batch_fetches_its_own_ids_in_one_query(papers, standin, loader):
    g = papers.source().snapshot("g.ew", "remote", cache_size=0)
    stores = pyg.remote_backend(g, expose="x" if loader == "x" else "feats")
    seeds = "paper", torch.tensor([5, 50, 20, 80])
    standin.requests.clear()
    if loader == "NodeLoader":
        made = NodeLoader(stores, pyg.NeighborSampler(stores, [2]), seeds, batch_size=2)
    elif loader == "own":
        made = ew.NeighborLoader(g, [2], seeds, batch_size=2)
    else:
        made = pyg.NeighborLoader(stores, [2], seeds, batch_size=2)
    batches = [batch["paper"] for batch in made]
    for batch in batches:
        x = batch.x if loader in ("own", "x") else torch.stack([batch[n] for n in FEATURES], 1)
        assert np.array_equal(x, X[batch.n_id])
    asked = sorted(map(fetched_ids, standin.sent("FETCH")))
    assert asked == sorted(sorted(batch.n_id.tolist()) for batch in batches)
    assert standin.sent("scan") + standin.sent("MATCH") == []


def test_a_deleted_vertex_is_an_error_or_is_filled(own_people):
    own_people.source().snapshot("g.ew", "remote", nodes="person", columns="score")
    own_people.run('DELETE VERTEX "p01"; DELETE TAG person FROM "p03"')

    def scores(seeds, **options):
        loader = ew.NeighborLoader(
            ew.open("g.ew", **options), [0], torch.tensor(seeds), batch_size=9
        )
        return next(iter(loader)).x[:, 0].tolist()

    for node in (1, 3):
        with pytest.raises(ew.DatabaseError, match=f"'p0{node}' is no longer"):
            scores([2, node])
    assert scores([1, 2, 3], deleted="zero") == [0, 0.5, 0]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning", "ignore:This DataLoader")
@pytest.mark.parametrize(("method", "count"), [("fork", 2), ("forkserver", 2), ("spawn", 1)])
def test_loader_workers_get_their_own_rows(papers, cluster, method, count, monkeypatch):
    monkeypatch.delenv("NEBULA_PASSWORD")
    papers.source(password=cluster.password).snapshot("g.ew", "remote")
    stores = pyg.remote_backend(ew.open("g.ew", cache_size=0))
    workers = {"num_workers": count, "multiprocessing_context": method, "timeout": 120}
    if cluster.standin:
        cluster.standin.requests.clear()
    sampler = pyg.NeighborSampler(stores, [2])
    loader = NodeLoader(stores, sampler, ("paper", torch.arange(90)), batch_size=6, **workers)
    batches = [batch["paper"] for batch in loader]
    assert [np.array_equal(batch.x, X[batch.n_id]) for batch in batches] == [True] * 15
    if cluster.standin:
        assert len(logins := cluster.standin.logins_used()) >= count
        assert cluster.standin.ends(logins)


@pytest.mark.parametrize("features", ["local", "remote"])
def test_import_train_and_predict(cluster, features, capfd):
    space = create_papers(cluster)
    before = space.properties("paper", IDS)
    remote = ["--remote"] * (features == "remote")
    assert command("import", "g.ew", "--from", space.address, *remote) == 0
    train("g.ew", "run")
    expected = predicted("g.ew", "run", "out.parquet", "--embeddings").set_index("id")
    assert command("predict", "g.ew", "run", "--out", space.address, "--embeddings") == 0
    written = space.properties("edgewise_paper", IDS)
    assert [written[vid]["prediction"] for vid in IDS] == expected.prediction[IDS].tolist()
    embeddings = [[written[vid][f"embedding_{n}"] for n in range(8)] for vid in IDS]
    assert np.array_equal(embeddings, np.stack(expected.embedding[IDS]))
    assert space.properties("paper", IDS) == before

    with pytest.warns(UserWarning, match="'edgewise_paper', which Edgewise wrote"):
        assert list(space.source().snapshot("again.ew", features).feature_names) == FEATURES
    files = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    shown = [text.encode() for text in capfd.readouterr()]
    if cluster.standin:  # a real password may be a word such as "nebula"
        secret = cluster.password.encode()
        assert not any(secret in data for data in [*files, *shown, pickle.dumps(ew.open("g.ew"))])


def test_predicted_links_become_edges(cluster):
    space = create_papers(cluster)
    space.source().snapshot("g.ew")
    train("g.ew", "run", "--task", "link")
    expected = predicted("g.ew", "run", "out.parquet", "--top-k", 2)
    assert command("predict", "g.ew", "run", "--out", space.address, "--top-k", 2) == 0
    g = space.source().snapshot("links.ew", edges="edgewise_cites", columns=[])
    assert sorted(g.id_of(g.edge_index).T.tolist()) == sorted(expected.values[:, :2].tolist())


def test_the_commands_show_no_password(papers, standin, monkeypatch, capfd):
    papers.source().snapshot("g.ew")
    train("g.ew", "run")
    monkeypatch.setenv("NEBULA_PASSWORD", "hunter2")
    for address in papers.address, papers.address.replace("@", ":hunter2@"):
        for start in ["import", "new.ew", "--from"], ["predict", "g.ew", "run", "--out"]:
            message = refusal(*start, address)
            assert "NEBULA_PASSWORD" in message
            assert "hunter2" not in message + "".join(capfd.readouterr())
