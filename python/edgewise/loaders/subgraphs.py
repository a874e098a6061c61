"""Loaders that cut the nodes into parts, and yield the subgraph that some parts induce."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise import _core
from edgewise.arrays import to_indices
from edgewise.graph import Graph, Path, check_graph, to_parts
from edgewise.loaders.base import Device, Loader
from edgewise.partition import check_num_parts, partition

if TYPE_CHECKING:
    from edgewise._core import Handle


class ClusterLoader(Loader):
    """Cluster-GCN's batches: the nodes of `batch_size` parts, and every edge between those nodes.

    Args:
        data: The graph, which may be directed and have several types.
        num_parts: How many parts METIS cuts it into. Any that come out empty are skipped.
        recursive: Partitions by recursive bisection, not by the k-way method.
        save_dir: A folder that keeps the partition for later loaders of the same edges.
        parts: Each node's part, type after type, in place of those that METIS would find.

    The other arguments are those of `NeighborLoader`. The attribute `parts` has each node's part.
    """

    def __init__(
        self,
        data: Graph,
        num_parts: int,
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        drop_last: bool = False,
        recursive: bool = False,
        save_dir: Path | None = None,
        parts: Any = None,
        seed: int | None = None,
        columns: Iterable[str] | None = None,
        transform: Callable[[Graph], Any] | None = None,
        distributed: bool = False,
        device: Device = None,
    ):
        # First without seeds, so that a wrong argument is reported before the slow part.
        none = np.empty(0, np.int64)
        check_graph(data)
        super().__init__(
            data,
            none,
            batch_size,
            shuffle,
            drop_last,
            seed,
            columns,
            transform,
            distributed,
            device,
        )
        self.num_parts = operator.index(num_parts)
        if parts is None:
            parts = partition(data, num_parts, recursive, save_dir)
        self.parts = to_indices(parts, "parts").astype(np.int64)
        self._sampler = self._make_sampler()  # which checks them
        self._seeds = np.flatnonzero(np.bincount(self.parts))
        self._checksum = f"checksum {zlib.crc32(self.parts.data):08x}"

    def _make_sampler(self) -> Handle:
        return _core.cluster_sampler(to_parts(self.data, columns=False), self.parts, self.num_parts)

    def _settings(self) -> dict[str, Any]:
        return {"partition": self._checksum}


class RandomNodeLoader(Loader):
    """Deals the nodes of all types into `num_parts` batches, each with the edges among its nodes.

    Each batch but the last has `ceil(num_nodes / num_parts)` nodes, so a small graph may give fewer
    batches. Without `shuffle` they are runs of consecutive nodes. The other arguments are those of
    `NeighborLoader`.
    """

    def __init__(
        self,
        data: Graph,
        num_parts: int,
        *,
        shuffle: bool = True,
        drop_last: bool = False,
        seed: int | None = None,
        columns: Iterable[str] | None = None,
        transform: Callable[[Graph], Any] | None = None,
        distributed: bool = False,
        device: Device = None,
    ):
        self.num_parts = operator.index(num_parts)
        check_num_parts(check_graph(data), self.num_parts)
        nodes, size = np.arange(data.num_nodes), -(-data.num_nodes // self.num_parts)
        super().__init__(
            data, nodes, size, shuffle, drop_last, seed, columns, transform, distributed, device
        )

    def _make_sampler(self) -> Handle:
        return _core.induced_sampler(to_parts(self.data, columns=False))
