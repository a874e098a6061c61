"""Forks, signals and long runs, each in a process of its own."""

import subprocess
import sys

import numpy as np
import pytest

PRELUDE = """
import gc, os, signal, threading, numpy as np, torch, edgewise as ew
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
rng = np.random.default_rng(0)
g = ew.Graph(rng.integers(0, 20_000, (2, 300_000)), ndata={"x": rng.random((20_000, 32), "f")})
loader = ew.NeighborLoader(g, [10, 10], np.arange(2000), batch_size=200, shuffle=True, seed=0)

def status(field):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(field))

def wait_for_threads_to_end(down_to):
    for _ in range(1000):
        if status("Threads") > down_to:
            threading.Event().wait(0.02)
"""


def run(script):
    process = subprocess.run(
        [sys.executable, "-c", PRELUDE + script], capture_output=True, text=True, timeout=120
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


@pytest.mark.parametrize("threads", [None, 3])
def test_a_forked_child_goes_on_in_mid_epoch(threads):
    child, parent = run(f"""
ew.set_num_threads({threads})
model = ew.nn.GraphSAGE(32, 16, 2)
ew.ops.copy_u_sum(g, g.x)
batches = iter(loader)
model(next(batches)).sum().backward()
child = os.fork()
signal.alarm(100)
if child:
    assert os.waitpid(child, 0)[1] == 0
outputs = [model(batch).detach() for batch in batches] + [ew.ops.copy_u_sum(g, g.x * 2)]
print(hash(tuple(tuple(out[-1].tolist()) for out in outputs)), flush=True)
""")
    assert child == parent


def test_memory_threads_and_descriptors_stay_level_over_a_thousand_epochs(tmp_path):
    levels = list(map(int, run(f"""
g.save({str(tmp_path / "g.ew")!r})
gc.disable()
def epochs(count):
    global loader
    for epoch in range(count):
        if epoch % 12 == 0:
            stored = ew.open({str(tmp_path / "g.ew")!r})
            loader = ew.NeighborLoader(stored, [10, 10], np.arange(1000), batch_size=200)
        for number, batch in enumerate(loader):
            batch.x, batch.e_id, batch.edge_index
            if number == epoch % 7:
                break
def levels():
    return status("Threads"), status("RssAnon"), len(os.listdir("/proc/self/fd"))
epochs(36)
before = levels()
epochs(1000)
wait_for_threads_to_end(before[0])
print(*before, *levels())
""")))  # fmt: skip
    threads, memory, descriptors = np.subtract(levels[3:], levels[:3])
    assert threads <= 1
    assert memory < 30_000  # in kB; the batches add up to 6 GB
    assert descriptors == 0


def test_ctrl_c_stops_the_threads_and_loses_no_batch():
    assert run("""
loader = ew.NeighborLoader(g, [-1, -1, -1], batch_size=20, seed=0)
next(iter(loader)).x
idle, batches, seen = status("Threads"), iter(loader), 0
try:
    threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
    for batch in batches:
        seen = int(batch.input_id[-1]) + 1
except KeyboardInterrupt:
    print("interrupted", int(next(batches).input_id[0]) - seen in (0, 20))
del batches
wait_for_threads_to_end(idle)
print(status("Threads") <= idle)
""") == ["interrupted", "True", "True"]


@pytest.mark.parametrize("imported", ["ew", "ew.ops"])
def test_dropping_a_batch_runs_no_python_that_could_swallow_ctrl_c(imported):
    assert run(f"""
import sys
{imported}
batch, calls = next(iter(loader)), []
sys.setprofile(lambda frame, event, _: calls.append(frame) if event == "call" else None)
del batch
sys.setprofile(None)
print(len(calls))
""") == ["0"]


def test_exiting_in_mid_epoch_is_quiet():
    assert run("batches = iter(loader); print(next(batches).x.shape[1])") == ["32"]
