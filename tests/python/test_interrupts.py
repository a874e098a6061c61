"""Ctrl-C during long calls."""

import _thread
import functools
import operator
import os
import signal
import time

import numpy as np
import pymetis
import pytest

import edgewise as ew
from edgewise import _core, partition
from helpers import random_edges


@pytest.fixture(autouse=True)
def _ctrl_c_restarts_waits():
    """As it does once Polars is imported. A background job would ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.siginterrupt(signal.SIGINT, False)
    yield
    signal.signal(signal.SIGINT, before)


def interrupted(name, monkeypatch):
    """Raises as Ctrl-C does, but only if that function of the C library looks for signals."""
    finished, call = [], getattr(_core, name)

    def watched(*arguments):
        # No Python runs between these steps, so a signal's handler cannot run either.
        steps = [_thread.interrupt_main, functools.partial(call, *arguments)]
        finished.extend(map(operator.call, steps))

    monkeypatch.setattr(_core, name, watched)
    return finished


def test_ctrl_c_stops_walks_and_trial_batches(monkeypatch, threads):
    threads(2)
    graph = ew.Graph(random_edges(5000, 5000, 50_000))
    for name, work in {
        "random_walks": lambda: ew.random_walk(graph, None, 10_000, return_edge_indices=True),
        "saint_norms": lambda: ew.GraphSAINTNodeSampler(graph, 10, sample_coverage=100),
    }.items():
        finished = interrupted(name, monkeypatch)
        with pytest.raises(KeyboardInterrupt):
            work()
        assert len(finished) == 1


def test_metis_can_be_stopped_and_can_fail_in_its_own_process(monkeypatch, tmp_path):
    graph = ew.Graph(random_edges(200, 200, 900))
    expected = partition.partition(graph, 4)
    monkeypatch.setattr(partition, "_QUICK_SIZE", 0)
    assert np.array_equal(partition.partition(graph, 4), expected)

    def slow(*_, **__):
        time.sleep(0.2)
        os.kill(os.getppid(), signal.SIGINT)
        time.sleep(20)
        (tmp_path / "finished").touch()

    monkeypatch.setattr(pymetis, "part_graph", slow)
    with pytest.raises(KeyboardInterrupt):
        partition.partition(graph, 4)
    assert not (tmp_path / "finished").exists()
    monkeypatch.setattr(pymetis, "part_graph", None)
    with pytest.raises(MemoryError, match="METIS failed"):
        partition.partition(graph, 4)
