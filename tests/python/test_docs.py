"""Runs the manual's Python samples, and checks its links and its lists of names."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
import typer

import edgewise as ew
from database_cases import papers
from edgewise.cli import app
from shard_cases import in_shards
from training_cases import command

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore")]


def samples(page):
    return re.findall(r"(?s)```python\n(.*?)```", page.read_text())


def plain():
    """What samples take as given: a graph, its parts, and the files that hold it."""
    torch.manual_seed(0)
    n, edges = 2000, torch.randint(2000, (2, 9000))
    x, y, w = torch.randn(n, 8), torch.arange(n) % 7, torch.rand(9000)
    g = ew.Graph(edges, n, {"x": x, "y": y, "train_mask": y < 3}, {"w": w})
    g.save("graph.ew")
    nodes, links = papers()
    nodes.to_pandas().rename(columns={"label": "topic"}).to_csv("nodes.csv", index=False)
    given = {"n": n, "x": x, "y": y, "w": w, "g": g, "train": torch.arange(100)}
    given |= {"edge_index": edges, "src": edges[0], "dst": edges[1], "dataframe": links.to_pandas()}
    return given | {"model": ew.nn.GCN(8, 8, 2, 7), "data": ew.to_pyg(g)}


def shop(item="item", relation="buys"):
    torch.manual_seed(0)
    features = {"user": {"x": torch.randn(50, 16)}, item: {"x": torch.randn(50, 32)}}
    edge_type, columns = (
        ("user", relation, item),
        {"amount": torch.rand(400), "timestamp": torch.arange(400)},
    )
    g = ew.Graph(
        {edge_type: torch.randint(50, (2, 400))}, ndata=features, edata={edge_type: columns}
    )
    both = g.to_undirected()
    model = ew.nn.GraphSAGE({"user": 16, item: 32}, 8, 2, metadata=both.metadata())
    return {"g": both, "model": model, "users": torch.arange(5)}


def typed_batch():
    given = shop()
    batch = next(iter(ew.NeighborLoader(given["g"], [2, 2], "user", batch_size=5)))
    convs = [
        ew.nn.HeteroConv(
            {key: ew.nn.SAGEConv((sizes[key[0]], sizes[key[2]]), 8) for key in batch.edge_types}
        )
        for sizes in ({"user": 16, "item": 32}, {"user": 8, "item": 8})
    ]
    return given | {"batch": batch, "x_dict": batch.x_dict, "convs": convs}


def a_batch():
    batch = next(iter(loader := ew.NeighborLoader(plain()["g"], [2, 2], distributed=True)))
    return {"batch": batch, "loader": loader, "ddp": ew.nn.GraphSAGE(8, 8, 2, 7)}


def tables():
    users, items = pd.DataFrame({"id": [1, 2]}), pd.DataFrame({"id": ["a", "b"]})
    first = pd.DataFrame({"src": [1], "dst": ["b"]})
    return {
        "users": users,
        "items": items,
        "first": first,
        "second": first,
        "g": ew.from_tables(items),
    }


def graph_learn_files():
    Path("items.tsv").write_text("id:int64\tattributes:string\n1\t0.5:2:red\n")
    Path("buys.tsv").write_text("src_id:int64\tdst_id:int64\tweight:float\n7\t1\t2\n14\t1\t1\n")
    return {}


def attention():
    sizes = {"ft": (2000, 2, 4), "el": (2000, 2, 1), "er": (2000, 2, 1)}
    return {name: torch.randn(size) for name, size in sizes.items()}


def molecules():
    Path("MUTAG").mkdir()
    nodes = range(1, 41)
    lines = {"A": [f"{n}, {n + (1 if n % 2 else -1)}" for n in nodes]}
    lines |= {
        "graph_indicator": [(n + 1) // 2 for n in nodes],
        "node_labels": [n % 3 for n in nodes],
    }
    for name, values in (lines | {"graph_labels": [0, 1] * 10}).items():
        Path(f"MUTAG/MUTAG_{name}.txt").write_text("".join(f"{value}\n" for value in values))
    return {}


def node_indices():
    data = ew.to_pyg(ew.Graph([[0], [1]]))
    data.root, data.image_index = torch.tensor([0]), torch.tensor([5, 6])
    indices = torch.zeros(2, 3, dtype=torch.int64)
    return {
        "parents": torch.arange(2000),
        "faces": indices,
        "links": indices,
        "list_of_data": [data],
    }


def raw_molecules():
    Path("data/raw").mkdir(parents=True)
    Path("data/raw/smiles.txt").write_text("CO\nCCO\n")
    return {"parse": lambda line: ew.Graph([[0], [1]], len(line))}


def with_roles():
    data = plain()["data"]
    data.age, data.cost = torch.rand(2000), torch.rand(9000)
    return {"data": data}


def in_ladybug():
    import ladybug

    with ladybug.Database("papers.lbug") as database, ladybug.Connection(database) as connection:
        connection.execute(
            "CREATE NODE TABLE paper(id INT64 PRIMARY KEY, size DOUBLE, split STRING);"
            "CREATE REL TABLE cites(FROM paper TO paper);"
            "CREATE (:paper {id: 4, size: 1.5, split: 'train'})-[:cites]->(:paper {id: 9, size: 2})"
        )
    return {"nodes": [0, 1], "scores": torch.rand(2), "vectors": torch.rand(2, 3)}


def users_alone():
    g = ew.Graph(
        {("user", "knows", "user"): plain()["edge_index"]},
        ndata={"user": {"x": torch.rand(2000, 8)}},
    )
    return {"indices_or_mask": [3, 1], "users": [1], "g": g}


# By page and sample: what it needs beyond `plain`.
GIVEN = {
    ("databases", 0): in_ladybug,
    ("datasets", 0): molecules,
    ("datasets", 1): node_indices,
    ("datasets", 2): raw_molecules,
    ("from-pyg", 2): with_roles,
    ("graphlearn", 0): graph_learn_files,
    ("graphs", 0): lambda: {"edge_index": torch.randint(5, (2, 9000))},
    ("import", 1): tables,
    ("import", 2): tables,
    ("layers", 0): lambda: a_batch() | {"edge_weight": torch.rand(9000)},
    ("layers", 1): typed_batch,
    ("layers", 2): typed_batch,
    ("links", 0): lambda: shop("movie", "rates"),
    ("operators", 0): attention,
    ("subgraphs", 1): users_alone,
    ("subgraphs", 2): lambda: {"shop": shop()["g"], "users": [1], "starts": [0]},
    ("torchrun", 0): a_batch,
}
# These need servers or process groups, with which their own tests run the same calls.
ELSEWHERE = {("nebula", 0), ("torchrun", 1)}
CASES = {
    (page.stem, number): code
    for page in PAGES
    for number, code in enumerate(samples(page))
    if page.stem != "tutorial" and (page.stem, number) not in ELSEWHERE
}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_sample_runs(case, monkeypatch):
    given = {"ew": ew, "F": F, "torch": torch, **plain(), **GIVEN.get(case, dict)()}
    monkeypatch.setattr(ew.distributed, "open", lambda name: in_shards(given["g"], Path(name), 2))
    exec(CASES[case], given | {"__name__": "__main__"})


def test_the_sample_with_workers_runs_as_a_script():
    plain()
    Path("script.py").write_text(CASES["from-pyg", 1])
    subprocess.run([sys.executable, "script.py"], check=True, timeout=240)


def test_the_tutorial_runs_and_learns():
    page, given = ROOT / "docs/tutorial.md", {}
    for program, line in re.findall(r"(?m)^    (python|edgewise) (.*)", page.read_text()):
        first, *rest = shlex.split(line)
        if program == "python":
            subprocess.run([sys.executable, ROOT / first, *rest], check=True)
        else:
            assert command(first, *rest) == 0
    for code in samples(page):
        exec(code, given)
    assert given["accuracy"] > 0.8
    assert len(pd.read_csv("shop/predictions.csv")) == given["g"].num_nodes


def command_lines(page):
    text = page.read_text().replace("\\\n", "")
    return re.findall(r"(?m)^    (?:torchrun .* -m )?edgewise ([a-z].*)", text)


@pytest.mark.parametrize("page", [*filter(command_lines, PAGES)], ids=lambda page: page.stem)
def test_command_lines_parse(page):
    commands = typer.main.get_command(app).commands
    for line in command_lines(page):
        name, *words = shlex.split(re.sub(r"[][]", "", line), comments=True)  # [--optional]
        commands[name].make_context(name, words)


def test_every_option_is_in_the_manual():
    text = " ".join(page.read_text() for page in PAGES)
    options = [
        own.opts + own.secondary_opts
        for each in typer.main.get_command(app).commands.values()
        for own in each.params
        if own.opts[0].startswith("--")
    ]
    assert [
        names for names in options if not re.search(rf"({'|'.join(names)})(?![\w-])", text)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_source_files_that_are_named_exist(page):
    folders = "benchmarks", "examples", "include", "python", "src", "tests"
    known = [str(path) for folder in folders for path in (ROOT / folder).rglob("*")]
    for name in re.findall(r"[` ]([\w/]+\.(?:pyi?|[ch]))[` \n]", page.read_text()):
        assert any(path.endswith(f"/{name}") for path in known), name


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_reference_has_every_name_command_and_header():
    text = (ROOT / "docs/reference.md").read_text()
    headers = [path.name for path in ROOT.glob("include/edgewise/*.h")]
    commands = [own.name or own.callback.__name__ for own in app.registered_commands]
    assert [
        n for n in [*ew.__all__, *headers, *commands] if not re.search(rf"`{n}[` ]", text)
    ] == []
    assert [
        page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()
    ] == []
