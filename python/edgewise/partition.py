"""Cuts a graph into parts of nearly equal size with few edges between them."""

from __future__ import annotations

import mmap
import operator
import os
import signal
import time
import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_numpy
from edgewise.graph import Graph, Path, to_parts
from edgewise.stores.caching import cached

_QUICK_SIZE = 1 << 19  # of nodes and neighbours, which METIS cuts in about a second


def partition(
    graph: Graph, num_parts: int, recursive: bool = False, save_dir: Path | None = None
) -> NDArray[np.int64]:
    """Each node's part, by METIS; with several types, type after type. A part may be empty.

    An edge counts the same whatever its direction and relation. `recursive` chooses recursive
    bisection over the k-way method. With `save_dir`, the result is kept there and reused.
    """
    num_parts = operator.index(num_parts)
    check_num_parts(graph, num_parts)
    settings = {"num_parts": num_parts, "recursive": bool(recursive)}
    (parts,) = cached(
        save_dir, "partition", graph, settings, lambda: [_metis(graph, num_parts, bool(recursive))]
    )
    return parts


def check_num_parts(graph: Graph, num_parts: int) -> None:
    if not 1 <= num_parts <= graph.num_nodes:
        raise ValueError(
            f"num_parts must be from 1 to the graph's {graph.num_nodes} nodes, not {num_parts}"
        )


def _metis(graph: Graph, num_parts: int, recursive: bool) -> NDArray[np.int64]:
    import pymetis

    offsets, neighbors, weights = map(to_numpy, _core.simple_graph(to_parts(graph, columns=False)))

    def cut() -> NDArray[np.int64]:
        result = pymetis.part_graph(
            num_parts,
            pymetis.CSRAdjacency(offsets, neighbors),
            eweights=weights if len(weights) else None,
            recursive=recursive,
            options=pymetis.Options(seed=0),
        )
        return np.asarray(result.vertex_part, np.int64)

    is_quick = len(offsets) + len(neighbors) < _QUICK_SIZE
    return cut() if is_quick else _in_a_child(cut, graph.num_nodes)


def _in_a_child(cut: Callable[[], NDArray[np.int64]], count: int) -> NDArray[np.int64]:
    """METIS holds the GIL, so only a process of its own lets Ctrl-C and other threads through."""
    parts = np.frombuffer(mmap.mmap(-1, 8 * count), np.int64)
    # Python warns of forking beside threads, but the child needs no lock that they could hold.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            parts[:] = cut()
            os._exit(0)
        finally:
            os._exit(1)
    try:
        # Polled, because after `import polars` a blocking wait restarts on Ctrl-C.
        while not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            time.sleep(0.01)
    finally:
        os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
    if status:
        raise MemoryError(f"METIS failed on {count:,} nodes, most likely for want of memory")
    return parts.copy()
