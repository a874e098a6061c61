"""The sampled neighbourhoods of nodes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_indices, to_numpy, to_tensor
from edgewise.graph import Graph, to_parts
from edgewise.loaders.base import Loader, check_graph
from edgewise.parts import NodeSet

if TYPE_CHECKING:
    from edgewise._core import Array, Handle


class NeighborLoader(Loader):
    """Yields the sampled neighbourhood of each batch of seeds, as a `Graph` with the seeds first.

    Args:
        data: The graph.
        num_neighbors: For each hop, the most incoming edges drawn for a node; -1 takes all.
        input_nodes: The seeds as indices, a boolean mask or None for every node. With several
            node types: the type, or a pair of the type and its seeds.
        replace: Draws exactly `num_neighbors` edges, with repeats, for a node that has any.
        seed: With the epoch's number, it decides every random choice. By default it is drawn
            from PyTorch's generator, so `torch.manual_seed` governs it.
        columns: What to prepare ahead: names of columns, "edge_index" or "e_id". By default,
            whatever was read from earlier batches. The rest is made when it is read.
        transform: Applied to each batch.
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: Sequence[int],
        input_nodes: Any = None,
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        drop_last: bool = False,
        replace: bool = False,
        seed: int | None = None,
        columns: Iterable[str] | None = None,
        transform: Callable[[Graph], Any] | None = None,
    ):
        nodes, seeds, self._masked = _seeds(check_graph(data), input_nodes)
        super().__init__(data, seeds, batch_size, shuffle, drop_last, seed, columns, transform)
        self.num_neighbors, self.replace = _fanouts(num_neighbors), replace
        self._seed_type = nodes.node_type

    def _make_sampler(self) -> Handle:
        graph = self.data
        fanouts = np.array(self.num_neighbors, np.int64)[:, None].repeat(len(graph.relations), 1)
        return _core.neighbor_sampler(
            to_parts(graph, columns=False),
            fanouts,
            self.replace,
            graph.node_types.index(self._seed_type),
        )

    def _finish(self, batch: Graph, extras: dict[str, Array]) -> None:
        seeds = batch.node_sets[self._seed_type]
        seeds.batch_size = seeds.num_sampled_nodes[0]
        seeds.input_id = (
            seeds.n_id[: seeds.batch_size].clone()
            if self._masked
            else to_tensor(extras["input_id"])
        )

    def _settings(self) -> dict[str, Any]:
        return {"num_neighbors": list(self.num_neighbors), "replace": bool(self.replace)}


def _fanouts(num_neighbors: Sequence[int]) -> list[int]:
    try:
        fanouts = [operator.index(count) for count in num_neighbors]
    except TypeError:
        raise TypeError(
            f"num_neighbors must be a list with an integer for each hop, not {num_neighbors!r}"
        ) from None
    if min(fanouts, default=0) < -1:
        raise ValueError(f"a fan-out is at least 0, or -1 for all, not {min(fanouts)}")
    return fanouts


def _seeds(graph: Graph, input_nodes: Any) -> tuple[NodeSet, NDArray[np.int64], bool]:
    """The seeds' node type, their indices, and whether they came as a mask."""
    node_type = None
    if isinstance(input_nodes, str):
        node_type, input_nodes = input_nodes, None
    elif (
        isinstance(input_nodes, tuple) and len(input_nodes) == 2 and isinstance(input_nodes[0], str)
    ):
        node_type, input_nodes = input_nodes
    nodes = graph.node_set(node_type)
    count = nodes.num_nodes
    seeds = np.arange(count) if input_nodes is None else to_numpy(input_nodes)
    if seeds.ndim != 1 or (seeds.dtype == bool and len(seeds) != count):
        raise ValueError(
            f"input_nodes must be a vector of indices or a mask of {count} nodes, "
            f"not {seeds.dtype} of shape {seeds.shape}"
        )
    if seeds.dtype == bool:
        return nodes, np.flatnonzero(seeds), True
    seeds = to_indices(seeds, "input_nodes (Graph.index_of turns ids into indices)")
    outside = seeds[(seeds < 0) | (seeds >= count)]
    if len(outside):
        raise IndexError(f"seed {outside[0]} is not in the graph, which has {count} nodes")
    return nodes, seeds.astype(np.int64), False
