"""Each command that writes, killed at random points."""

import subprocess
import sys
from pathlib import Path

import pytest

# In a process of its own, which imports everything once and forks for each try.
SCRIPT = """
import os, random, shutil, signal, sys, time
from pathlib import Path
import torch._dynamo, matplotlib.backends.backend_agg
import edgewise as ew, edgewise.training.train, edgewise.training.predict, edgewise.distributed
from training_cases import command, tables

def content(path):
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    if (path / "layout.json").exists():  # each cut has a stamp of its own
        stamps = {str(ew.open(own).gdata["stamp"]) for own in files if own.name.startswith("shard")}
        assert len(stamps) == 1 and stamps.pop() in (path / "layout.json").read_text()
        return [ew.verify(own) or own.name for own in files if own.suffix == ".ew"]
    return [(own.name, own.read_bytes()) for own in files if own.suffix != ".png"]

def run(line, seconds=None):
    start = time.perf_counter()
    if not (child := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os._exit(command(*line.split()) != 0)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    assert status == 0 or (seconds is not None and status == signal.SIGKILL), line
    return time.perf_counter() - start

command("verify", "absent.ew")  # which loads what the first command would, so kills hit real work
for name, table in zip(("n.csv", "e.csv"), tables(3000)):
    table.to_csv(name, index=False)
run("import g.ew --nodes n.csv --edges e.csv")
run("train g.ew run --epochs 1 --hidden 8")
random.seed(0)
for out, line, change in [
    ("o.ew", "import o.ew --nodes n.csv --edges e.csv", "--undirected"),
    ("o.csv", "predict g.ew run --out o.csv", "--embeddings"),
    ("shards", "partition g.ew shards --parts 2", "--parts 3"),
    ("other", "train g.ew other --epochs 1 --hidden 8", "--hidden 4"),
]:
    out, keep = Path(out), shutil.copytree if "." not in out else shutil.copy
    run(line)
    old, kept = content(out), keep(out, f"kept-{out}")
    seconds, new = run(f"{line} {change}"), content(out)
    assert old != new
    for _ in range(6):
        shutil.rmtree(out, ignore_errors=True)
        keep(kept, out)
        run(f"{line} {change}", seconds * random.random() ** 0.3)  # most writing is near the end
        assert content(out) in (old, new), line
    run(f"{line} {change}")
    assert content(out) == new
print(*Path().glob(".edgewise-*/work"))
"""


@pytest.mark.usefixtures("in_empty_folder")
def test_a_killed_command_leaves_the_old_output_or_the_new():
    script = f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n{SCRIPT}"
    left = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=400)
    assert not left.strip()
