"""Dataset's life cycle and cache, and downloads from a loopback server."""

import functools
import hashlib
import http.server
import io
import os
import pickle
import subprocess
import sys
import threading
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

import edgewise as ew
from edgewise.datasets import cache
from edgewise.datasets.fingerprint import fingerprint
from set_cases import path_graph


class Paths(ew.Dataset):
    raw_file_names = "sizes.txt"

    def download(self):
        self.note("download")
        Path(self.raw_paths[0]).write_text("2 3 4")

    def process(self):
        self.note("process")
        for size in Path(self.raw_paths[0]).read_text().split():
            yield path_graph(int(size), y=int(size))

    def note(self, step):
        with open(Path(self.root, "steps"), "a") as steps:
            print(step, file=steps)


class Files(Paths):
    """As PyG's tutorial writes one."""

    def process(self):
        for number, graph in enumerate(super().process()):
            graph = self.pre_transform(graph) if self.pre_transform else graph
            graph.save(Path(self.processed_dir, f"{number}.ew"))

    def len(self):
        return len(os.listdir(self.processed_dir))

    def get(self, index):
        return ew.open(Path(self.processed_dir, f"{index}.ew"))


def runs(root, step="process"):
    return (root / "steps").read_text().split().count(step)


def adding(amount):
    def add(graph):
        graph.y = graph.y + amount
        return graph

    return add


def labels(dataset):
    return [int(graph.y) for graph in dataset]


@pytest.mark.parametrize("kind", [Paths, Files])
def test_it_is_processed_again_only_when_something_changes(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SETTLED_NS", 10**7)
    first = kind(tmp_path, pre_transform=adding(10))
    raw = Path(first.raw_paths[0])
    os.utime(raw, ns=(0, 0))
    time.sleep(0.02)
    assert labels(kind(tmp_path, adding(100), adding(10))) == [112, 113, 114]
    assert (runs(tmp_path, "download"), runs(tmp_path)) == (1, 1)
    assert labels(kind(tmp_path, pre_transform=adding(20))) == [22, 23, 24]
    raw.write_text("55 66")
    os.utime(raw, ns=(0, 0))
    assert labels(kind(tmp_path, pre_transform=adding(20))) == [75, 86]
    assert (
        labels(first) == labels(pickle.loads(pickle.dumps(_without_steps(first)))) == [12, 13, 14]
    )
    del first
    kind(tmp_path, pre_transform=adding(20), force_reload=True)
    assert (runs(tmp_path, "download"), runs(tmp_path)) == (1, 4)
    assert sum(path.is_dir() for path in (tmp_path / "processed").iterdir()) == 1


def _without_steps(dataset):
    subset = dataset[:]
    subset.pre_transform = None
    return subset


def test_each_step_runs_once_even_if_process_applies_it(tmp_path):
    class ByHand(Paths):
        def process(self):
            return [self.pre_transform(graph) for graph in super().process()]

    seen = []

    def keep(graph):
        seen.append(graph.num_nodes)
        return graph.num_nodes != 3

    for _ in range(2):
        assert labels(Paths(tmp_path, None, adding(1), keep)) == [3, 5]
    assert seen == [2, 3, 4]
    assert labels(ByHand(tmp_path, None, adding(1), keep)) == [3, 5]


def test_options_have_caches_side_by_side(tmp_path):
    class Repeated(Paths):
        def __init__(self, times):
            self.times = times
            super().__init__(tmp_path)

        processed_dir = property(lambda self: os.path.join(self.root, "mine"))
        processed_file_names = property(lambda self: ["data.pt"])

        def process(self):
            self.save(list(super().process()) * self.times, self.processed_paths[0])

    for times in (1, 2, 1, 2):
        dataset = Repeated(times)
        dataset.load(dataset.processed_paths[0])
        assert len(dataset) == 3 * times
        assert Path(dataset.processed_dir).parent == tmp_path / "mine"
    assert runs(tmp_path) == 2


class Scale:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, graph):
        return graph


SETTINGS = {"factor": 1}


def test_fingerprints_tell_steps_apart(monkeypatch):
    def make():
        torch.manual_seed(0)
        wide = np.zeros(5000)
        return [
            *(None, lambda g: g + 1, lambda g: g + 2, lambda g: g - 1, lambda g, n=3: g + 1),
            *(lambda g: g.relu(), lambda g: g.tanh(), adding(1), adding(1.0), adding({"a", "b"})),
            *(Scale(wide), Scale(wide + (np.arange(5000) == 99)), Scale(torch.ones(2))),
            *(Scale(1).__call__, Scale(2).__call__, torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)),
            *(functools.partial(max, 1), functools.partial(max, 2), functools.partial(min, 2)),
            *(torch.relu, torch.tanh, np.sin, np.cos, adding(threading.Lock())),
            ew.transforms.Compose([ew.transforms.Coalesce("min")]),
            ew.transforms.Compose([ew.transforms.Coalesce("max")]),
            lambda g: g * SETTINGS["factor"],
        ]

    prints = [fingerprint(step) for step in make()]
    assert len(set(prints)) == len(prints)
    monkeypatch.setitem(SETTINGS, "factor", 2)
    again = [fingerprint(step) for step in make()]
    assert again[:-1] == prints[:-1]
    assert again[-1] != prints[-1]


def test_a_failure_leaves_the_old_cache_and_damage_is_repaired(tmp_path):
    store = Path(Paths(tmp_path).processed_dir, "graphs.ew")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(ZeroDivisionError):
        Paths(tmp_path, pre_filter=lambda graph: 1 / (graph.num_nodes - 4))
    assert sorted(tmp_path.rglob("*")) == before
    assert (labels(Paths(tmp_path)), runs(tmp_path)) == ([2, 3, 4], 2)
    os.truncate(store, 100)
    assert labels(Paths(tmp_path)) == [2, 3, 4]


def test_a_download_that_ended_early_runs_again(tmp_path):
    class Interrupted(Paths):
        def download(self):
            Path(self.raw_paths[0]).write_text("2")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Interrupted(tmp_path)
    assert labels(Paths(tmp_path)) == [2, 3, 4]


def test_what_a_subclass_lacks_is_named(tmp_path):
    class Forgetful(ew.Dataset):
        raw_file_names = ("a.csv",)

        def process(self):
            pass

    with pytest.raises(FileNotFoundError, match=r"needs the raw file .*a\.csv"):
        Forgetful(tmp_path)
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/a.csv").touch()
    with pytest.raises(FileNotFoundError, match="gave no graphs"), pytest.warns(match="not call"):
        Forgetful(tmp_path, pre_transform=adding(1))


RACER = """
import os, sys, time
import edgewise as ew

class Slow(ew.Dataset):
    def process(self):
        print("processing", flush=True)
        for size in range(1, 4):
            time.sleep(0.1)
            yield ew.Graph([[0], [0]], size)
            if "DIE" in os.environ:
                os._exit(0)

print(len(Slow(sys.argv[1], pre_filter=lambda g: str(g.num_nodes) in {"1", "2", "three"})))
"""


def test_processes_that_start_together_process_once_even_after_a_crash(tmp_path):
    command = [sys.executable, "-c", RACER, tmp_path]
    subprocess.run(command, env={**os.environ, "DIE": "1"}, check=True, timeout=60)
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    words = sorted(word for racer in racers for word in racer.communicate(timeout=60)[0].split())
    assert words == ["2", "2", "2", "processing"]
    assert sum(path.is_dir() for path in (tmp_path / "processed").iterdir()) == 1


def test_loaders_and_subsets(tmp_path):
    plain, changed = Paths(tmp_path), Paths(tmp_path, transform=adding(1))
    assert [batch.y.tolist() for batch in ew.DataLoader(plain[1:], 2)] == [[3, 4]]
    assert [batch.y.tolist() for batch in ew.DataLoader(changed[[2, 0]], 2)] == [[5, 3]]
    assert (plain[:1].num_classes, changed.num_classes, plain.num_features) == (5, 6, 1)
    assert sorted(labels(plain.shuffle())) == [2, 3, 4]


def test_downloads_are_checked(serve, tmp_path, capfd):
    content = os.urandom(600_000)
    digest, url = hashlib.sha256(content).hexdigest(), serve({"/a.bin": content, "/cut": content})
    with pytest.raises(ValueError, match=f"checksum {digest}, not 00"):
        ew.download_url(f"{url}/a.bin", tmp_path, sha256="00")
    with pytest.raises(OSError, match="ended after 300,000 of 600,000 bytes"):
        ew.download_url(f"{url}/cut", tmp_path)
    with pytest.raises(OSError, match=r"cannot download .*/none: HTTP Error 404"):
        ew.download_url(f"{url}/none", tmp_path)
    assert not list(tmp_path.iterdir())
    (tmp_path / "a.bin").write_text("damaged")
    capfd.readouterr()
    assert (
        Path(ew.download_url(f"{url}/a.bin?v=1", tmp_path, sha256=digest)).read_bytes() == content
    )
    assert "600.0/600.0 kB" in capfd.readouterr().err
    assert ew.download_url(f"{url}/gone/a.bin", tmp_path, sha256=digest) == str(tmp_path / "a.bin")


def test_a_tu_dataset_is_downloaded(serve, tmp_path, monkeypatch):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for part, text in {"A": "1, 2\n", "graph_indicator": "1\n1\n2\n"}.items():
            archive.writestr(f"TINY/TINY_{part}.txt", text)
    monkeypatch.setattr(ew.datasets.TUDataset, "url", serve({"/TINY.zip": content.getvalue()}))
    assert [g.num_edges for g in ew.datasets.TUDataset(tmp_path, "TINY")] == [1, 0]
    (tmp_path / "TINY/raw/TINY_graph_labels.txt").write_text("1\n-1\n")
    assert labels(ew.datasets.TUDataset(tmp_path, "TINY")) == [1, 0]


@pytest.fixture
def serve(monkeypatch):
    """Serves files by path on the loopback interface. It sends only half of /cut."""
    monkeypatch.setenv("no_proxy", "*")
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if (content := files.get(self.path.partition("?")[0])) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return self.wfile.write(content[: len(content) // (1 + (self.path == "/cut"))])

    def add(more):
        files.update(more)
        return f"http://127.0.0.1:{server.server_port}"

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield add
        server.shutdown()


SETTINGS, MADE = {"sizes": [2, 3]}, []


class Configured(Paths):
    def process(self):
        self.note("process")
        MADE.extend(SETTINGS["sizes"])
        return [path_graph(size, y=size) for size in SETTINGS["sizes"]]


def test_a_global_that_process_reads_counts_unless_it_changes_it(tmp_path, monkeypatch):
    assert Configured(tmp_path).y.tolist() == [2, 3]
    MADE.append(9)
    assert (Configured(tmp_path).y.tolist(), runs(tmp_path)) == ([2, 3], 1)
    monkeypatch.setitem(SETTINGS, "sizes", [4])
    assert (Configured(tmp_path).y.tolist(), runs(tmp_path)) == ([4], 2)


def test_a_transform_that_is_set_later_reaches_the_loader(tmp_path):
    dataset = Paths(tmp_path)
    loader = ew.DataLoader(dataset, max_nodes=5)
    dataset.transform = adding(10)
    assert [batch.y.tolist() for batch in loader] == [[12, 13], [14]]
