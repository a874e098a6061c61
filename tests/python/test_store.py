import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import edgewise as ew


@pytest.fixture
def path(tmp_path):
    rng = np.random.default_rng(0)
    x = np.arange(600, dtype=np.float32).reshape(200, 3)
    ew.Graph(rng.integers(0, 200, (2, 900)), ndata={"x": x, "y": np.arange(200)}).save(
        tmp_path / "g.ew"
    )
    return tmp_path / "g.ew"


def damage(path, values):
    content = bytearray(path.read_bytes())
    content[content.index(bytes(values)) + 8] ^= 1
    path.write_bytes(content)


def test_writing_to_a_tensor_leaves_the_file(path):
    before, g = path.read_bytes(), ew.open(path)
    g.x.zero_()
    assert not g.x.any()
    assert not next(iter(ew.NeighborLoader(g, [2]))).x.any()
    assert ew.open(path).x[1].tolist() == [3, 4, 5]
    assert path.read_bytes() == before


def test_a_damaged_column_fails_at_first_use_only(path):
    damage(path, ew.open(path).x.numpy().data)
    g = ew.open(path)
    batch = next(iter(ew.NeighborLoader(g, [2], [5])))
    assert batch.y[0] == 5
    for use in (
        lambda: g.x,
        lambda: batch.x,
        lambda: ew.nn.GraphSAGE(3, 4, 1)(batch),
        lambda: iter(ew.NeighborLoader(g, [2], columns=["x"])),
        lambda: g.save(path.with_name("copy.ew")),
        lambda: ew.verify(path),
    ):
        with pytest.raises(ew.StoreError, match="column 'x'"):
            use()
    assert os.listdir(path.parent) == ["g.ew"]


@pytest.mark.parametrize("array", ["offsets", "indices", "edge_ids"])
def test_damaged_edges_never_reach_a_result(path, array):
    damage(path, getattr(ew.open(path).adjacency, array))
    uses = [lambda g: g.edge_index, lambda g: next(iter(ew.NeighborLoader(g, [2]))).e_id]
    if array != "edge_ids":
        uses.append(lambda g: ew.ops.copy_u_sum(g, torch.ones(200)))
    for use in uses:
        with pytest.raises(ew.StoreError, match="edges of relation"):
            use(ew.open(path))


def test_a_store_of_version_1(tmp_path):
    old = tmp_path / "old.ew"
    old.write_bytes(Path(__file__).with_name("version_1.ew").read_bytes())
    ew.verify(old)
    ew.open(old).save(tmp_path / "new.ew")
    x = torch.arange(1600.0).view(40, 40)
    for version, path in enumerate([old, tmp_path / "new.ew"], 1):
        assert path.read_bytes()[8] == version
        batch = next(iter(ew.NeighborLoader(ew.open(path), [1], [5])))
        assert (batch.id_of([0, 1]).tolist(), batch.y.tolist()) == (["n5", "n4"], [1, 0])
        assert torch.equal(batch.x, x[[5, 4]])
        damage(path, x[39].numpy().data)
        with pytest.raises(ew.StoreError, match="column 'x'"):
            next(iter(ew.NeighborLoader(ew.open(path), [1], [39], columns=["x"])))


def test_files_that_are_no_store(path, tmp_path):
    (tmp_path / "cut.ew").write_bytes(path.read_bytes()[:-1])
    (tmp_path / "table.csv").write_text("id,label\n1,a\n")
    with pytest.raises(ew.StoreError, match="truncated"):
        ew.open(tmp_path / "cut.ew")
    with pytest.raises(ew.StoreError, match="not an Edgewise store"):
        ew.open(tmp_path / "table.csv")
    with pytest.raises(FileNotFoundError, match=r"absent\.ew"):
        ew.open(tmp_path / "absent.ew")
    with pytest.raises(ValueError, match="folder"):
        ew.open(tmp_path)
    with pytest.raises(ValueError, match="not replaced"):
        ew.open(path).save(tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == "id,label\n1,a\n"


def test_replacing_a_store_under_its_reader(path):
    old, new = ew.open(path), ew.open(path)
    new.x = new.x + 1
    new.save(path)
    assert (old.x[0, 0], ew.open(path).x[0, 0]) == (0, 1)


def test_saving_keeps_a_link_and_the_permissions(path):
    link = path.with_name("link.ew")
    link.symlink_to(path)
    path.chmod(0o600)
    ew.Graph([[0], [1]]).save(link)
    assert link.is_symlink()
    assert (ew.open(path).num_nodes, path.stat().st_mode & 0o777) == (2, 0o600)


@pytest.mark.parametrize(("reaction", "status"), [("SIG_DFL", -signal.SIGXFSZ), ("SIG_IGN", 1)])
def test_a_save_that_dies_or_fails_halfway_leaves_the_old_store(path, reaction, status):
    before = path.read_bytes()
    script = f"""
import resource, signal, sys, numpy, edgewise
signal.signal(signal.SIGXFSZ, signal.{reaction})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
edgewise.Graph([[0], [1]], ndata={{"x": numpy.ones((1000, 100))}}).save(sys.argv[1])
"""
    saver = subprocess.run([sys.executable, "-B", "-c", script, path], capture_output=True)
    assert saver.returncode == status
    assert path.read_bytes() == before
    assert status < 0 or os.listdir(path.parent) == ["g.ew"]
