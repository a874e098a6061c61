"""Imports under a memory limit: the same bytes, a bounded peak, and nothing left by a full disk."""

import gzip
import re
import resource
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import edgewise as ew
from database_cases import Tables, papers
from edgewise.tables import budget
from edgewise.tables.options import bytes_of
from training_cases import contents_of

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore")]
AMPLE = "100G"  # it is small steps that make these imports spill


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(budget, "STEP_BYTES", 2_000)


def tables(count=700, spell=lambda ids: ids):
    """With every role, gaps, a hub each way, and identifiers that turn out to be text."""
    rng = np.random.default_rng(count)

    def with_gaps(values):
        return pa.array(values, mask=rng.random(len(values)) < 0.1)

    nodes = {
        "id": spell(rng.permutation(count)),
        "label": with_gaps(rng.choice(["ant", "bee", "cat"], count)),
        "split": with_gaps(rng.choice(["train", "val", "test"], count)),
        "age": with_gaps(rng.normal(40, 9, count)),
        "height": rng.random(count),
        "seen": with_gaps(rng.integers(0, 9999, count).astype("datetime64[D]")),
        "user_id": [*map(str, range(count - 1)), "guest"],
        "town": with_gaps([f"town {n}" for n in rng.integers(0, 50, count)]),
    }
    src, dst = rng.integers(0, count, (2, 6 * count))
    src[::7], dst[3::7] = 5, count - 1
    edges = {"src": spell(src), "dst": spell(dst), "weight": with_gaps(rng.random(len(src)))}
    return pa.table(nodes), pa.table(edges | {"note": rng.choice(["a", "b"], len(src))})


def as_text(ids):
    return [f"n{id}" for id in ids]


def with_column(table, name, values):
    return table.append_column(name, pa.array(np.resize(values, len(table))))


def in_file(table, name):
    (pyarrow.csv.write_csv if name.endswith("csv") else pyarrow.parquet.write_table)(table, name)
    return name


def cases():
    nodes, edges = tables()
    named, links = tables(spell=as_text)
    typed = with_column(named, "kind", list("uuv")), with_column(links, "how", list("pqqqr"))
    back = edges.select(["dst", "src"]).rename_columns(["src", "dst"])[:900]
    pair = {("u", "to", "v"): edges.select([0, 1]), ("v", "rev_to", "u"): back.slice(400)}
    wide = typed[0].set_column(8, "kind", [np.resize(["it's", "v", "w"], len(nodes))])
    for number in range(12):
        wide = with_column(wide, f"extra{number}", np.arange(number + 2) / 2)
    return {
        "a wide table of types": (wide, None, {"node_type": "kind"}),
        "plain": (nodes, edges, {}),
        "several tables": ([nodes[:300], nodes[300:]], [edges[:999], edges[999:]], {}),
        "text ids": (named, links, {"undirected": True, "feature_dtype": "bfloat16"}),
        "added nodes": (nodes[:400], edges, {"unknown_nodes": "add", "label": "height"}),
        "skipped": (nodes[:400], edges, {"unknown_nodes": "skip", "na_label": "missing"}),
        "two types": (None, {("u", "to", "v"): edges}, {"undirected": True}),
        "a partial reverse": (None, pair, {"undirected": True}),
        "few edges": (nodes, edges[:20], {"undirected": True}),
        "no edges": (nodes, edges[:0], {"undirected": True}),
        "a column of types": (
            *typed,
            {"node_type": "kind", "edge_type": "how", "undirected": True},
        ),
    }


def assert_same_store(nodes, edges, **options):
    ew.from_tables(nodes, edges, store="free.ew", **options)
    graph = ew.from_tables(nodes, edges, store="limited.ew", memory_limit=AMPLE, **options)
    assert Path("limited.ew").read_bytes() == Path("free.ew").read_bytes()
    assert not list(Path().glob(".*"))
    return graph


@pytest.mark.parametrize("case", cases())
def test_the_store_is_the_same_and_is_what_comes_back(case):
    nodes, edges, options = cases()[case]
    graph = assert_same_store(nodes, edges, **options)
    graph.save("again.ew")
    assert Path("again.ew").read_bytes() == Path("free.ew").read_bytes()


@pytest.mark.parametrize("form", ["csv", "parquet", "parquet.gz", "jsonl"])
def test_files_give_the_same_store(form):
    paths = [f"nodes.{form}", f"edges.{form}"]
    for table, path in zip(tables(spell=as_text), paths, strict=True):
        if form == "jsonl":
            duckdb.from_arrow(table).query("rows", f"COPY rows TO '{path}'")
        elif in_file(table, path).endswith("gz"):
            Path(path).write_bytes(gzip.compress(Path(path).read_bytes()))
    assert assert_same_store(*paths, undirected=True).num_nodes == 700


def test_a_wide_file_of_types_gives_the_same_store_and_names_its_rows():
    nodes, _, options = cases()["a wide table of types"]
    assert len(assert_same_store(in_file(nodes, "n.csv"), None, **options).node_types) == 3
    in_file(pa.concat_tables([nodes, nodes[4:5]]), "n.csv")
    with pytest.raises(ValueError, match=r"n.csv \(v\), row 701: id"):
        ew.from_tables("n.csv", store="g.ew", memory_limit=AMPLE, **options)


def test_roles_do_not_depend_on_the_size_of_batches(monkeypatch):
    """The column's first values are numbers, but most of its first 1,000 are not."""
    monkeypatch.setattr(budget, "STEP_BYTES", 0)
    monkeypatch.setattr(budget.Budget, "longest_line", 4096)
    values = ["7"] * 3 + [""] * 20_000 + ["word"] * 5
    Path("n.csv").write_text("id,rare\n" + "".join(f"{n},{v}\n" for n, v in enumerate(values)))
    assert assert_same_store("n.csv", None).ndata["rare"][-1] == "word"


def test_a_snapshot_is_the_same():
    nodes, edges = papers()
    source = Tables({"paper": nodes}, {"cites": edges})
    source.snapshot("free.ew", undirected=True)
    source.snapshot("limited.ew", undirected=True, memory_limit=AMPLE)
    assert Path("limited.ew").read_bytes() == Path("free.ew").read_bytes()


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("limited", [False, True])
def test_a_full_disk_is_one_error_and_leaves_the_old_store(limited, tmp_path):
    nodes, edges = tables()
    Path("scratch").mkdir()
    options = {"undirected": True} | (
        {"memory_limit": AMPLE, "scratch": "scratch"} if limited else {}
    )
    ew.from_tables(nodes, edges, store="g.ew", **options)
    sizes = np.geomspace(1_000, Path("g.ew").stat().st_size - 1, 12).astype(int)
    ew.from_tables(nodes[:3], store="g.ew")
    before, places = contents_of(tmp_path), set()
    for size in sizes.tolist():
        with pytest.raises(OSError, match=r"^cannot write") as caught, files_of_at_most(size):
            ew.from_tables(nodes, edges, store="g.ew", **options)
        places.add(re.fullmatch(r".*/([\w.]+): File too large", str(caught.value))[1])
        assert contents_of(tmp_path) == before
    assert places == ({"g.ew", "scratch"} if limited else {"g.ew"})


def test_a_full_disk_stops_the_copy_of_an_untidy_file(tmp_path):
    Path("e.csv").write_text("src,dst\r\n" + "1,2\n" * 2_000)
    full = pytest.raises(OSError, match=f"^cannot write in {tmp_path}: File too large$")
    with full, files_of_at_most(1_000):
        ew.from_tables(edges="e.csv", store="g.ew", memory_limit=AMPLE)
    assert [path.name for path in tmp_path.iterdir()] == ["e.csv"]


def test_the_next_import_clears_away_the_files_of_a_killed_one(tmp_path):
    Path("e.csv").write_text("src,dst,how\r\n" + "1,2,a\n" * 9)
    script = """if True:
        import os, edgewise as ew
        ew._core.importer_finish = lambda importer: os._exit(9)
        ew.from_tables(edges="e.csv", edge_type="how", store="g.ew", memory_limit="100G")
    """
    assert subprocess.call([sys.executable, "-c", script]) == 9
    assert list(tmp_path.rglob("staged.db"))
    ew.from_tables(edges="e.csv", store="g.ew", memory_limit=AMPLE)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["e.csv", "g.ew"]


COMMAND = """
import atexit, re, resource, sys
from edgewise.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv.pop(1)),) * 2)
main()
"""


def run(line, file_size=2**40):
    """The command's complaint, and its peak in MB."""
    command = [sys.executable, "-c", COMMAND, str(file_size), "import", "g.ew", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stderr, int(done.stdout.split()[-1]) * 1024 / 1e6


def write(query, rows, path):
    duckdb.sql(f"COPY (SELECT {query} FROM range({rows}) t(n)) TO '{path}'")


def test_the_peak_stays_below_a_limit_that_the_store_exceeds():
    write("n % 100003 AS src, n * 7 % 99991 AS dst, n AS a, -n AS b", 6_000_000, "e.parquet")
    complaint, peak = run("--edges e.parquet --undirected --memory-limit 200M")
    assert not complaint
    assert peak < 200
    assert Path("g.ew").stat().st_size > 190e6


def test_a_limit_too_small_for_the_ids_names_one_that_works():
    write("repeat('x', 200) || n AS id", 500_000, "n.csv")
    complaint, peak = run("--nodes n.csv --memory-limit 200M")
    assert peak < 200
    assert not Path("g.ew").exists()
    needed = int(re.fullmatch(r"edgewise: n.csv: .* ids .* need about (\d+) MB\n", complaint)[1])
    complaint, peak = run(f"--nodes n.csv --memory-limit {needed}M")
    assert not complaint
    assert peak < needed < 4 * peak


def test_a_full_disk_stops_the_sorting_of_types(tmp_path):
    write("n AS id, n % 2 AS kind, repeat(md5(n::VARCHAR), 20) AS about", 150_000, "n.csv")
    complaint, _ = run("--nodes n.csv --node-type kind --memory-limit 200M", file_size=100_000)
    assert complaint == f"edgewise: cannot write in {tmp_path}: File too large\n"
    assert [path.name for path in tmp_path.iterdir()] == ["n.csv"]


@pytest.mark.parametrize(
    ("text", "count"),
    [("1G", 10**9), ("512MB", 512 * 10**6), ("1.5GiB", 3 << 29), (" 2 kib", 2048), ("900", 900)],
)
def test_sizes(text, count):
    assert bytes_of(text) == bytes_of(count) == bytes_of(float(count)) == count


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"memory_limit": "lots"}, ValueError, "such as 1G, 512MB or 1.5GiB, not 'lots'"),
        ({"memory_limit": 0}, ValueError, "not 0"),
        ({"memory_limit": "512"}, ValueError, "only 512 bytes: give a unit"),
        ({"memory_limit": "1M"}, MemoryError, r"of 1 MB is too small: at least \d+ MB is needed"),
        ({"memory_limit": AMPLE, "store": None}, ValueError, "needs a store"),
        ({"memory_limit": AMPLE, "scratch": "nowhere"}, OSError, "nowhere: there is no such"),
        ({"scratch": "."}, ValueError, "--memory-limit"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        ew.from_tables(*tables(9), **{"store": "g.ew", **options})
