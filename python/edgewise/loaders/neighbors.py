"""The sampled neighbourhoods of nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.arrays import to_numpy, to_tensor
from edgewise.graph import Graph, check_graph
from edgewise.loaders.base import Device, Loader
from edgewise.loaders.neighborhood import Fanouts, Neighborhood
from edgewise.parts import NodeSet
from edgewise.selection import select
from edgewise.times import Times

if TYPE_CHECKING:
    from torch import Tensor

    from edgewise._core import Array, Handle


class NeighborLoader(Loader):
    """Yields the sampled neighbourhood of each batch of seeds, as a `Graph` with the seeds first.

    Args:
        data: The graph.
        num_neighbors: For each hop, the most edges drawn for a node in a relation; -1 takes all.
            Or a dict of such lists by relation.
        input_nodes: The seeds as indices, a boolean mask or None for every node. With several
            node types: the type, or a pair of the type and its seeds.
        replace: Draws exactly `num_neighbors` edges, with repeats, for a node that has any.
        subgraph_type: "directional" has the edges drawn, "bidirectional" their reverses too, and
            "induced" all edges between the batch's nodes.
        disjoint: Gives each seed nodes of its own. The column `batch` says whose each is.
        edge_dir: "in" draws a node's incoming edges, and "out" its outgoing ones.
        weight_attr: The edge column to draw in proportion to. An edge of weight 0 is never drawn.
        weight_strategy: "random", or "topk" for the heaviest edges.
        time_attr: The node or edge column of times. A seed gets nothing later than its own time,
            and batches are disjoint.
        input_time: Each seed's time. By default it is its node's.
        temporal_strategy: "uniform", or "last" for the latest edges.
        seed: With the epoch's number, it decides every random choice. By default it is drawn
            from PyTorch's generator, so `torch.manual_seed` governs it.
        columns: What to prepare ahead: names of columns, "edge_index" or "e_id". By default,
            whatever was read from earlier batches. The rest is made when it is read.
        transform: Applied to each batch.
        distributed: Under `torchrun`, yields only this rank's batches of each epoch. All ranks
            take equally many, so the last may be empty. A batch's `global_batch_size` is the
            number of seeds that all ranks have at that step.
        device: Where the batches' tensors go, such as "cuda". `transform` gets them there.
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: Fanouts,
        input_nodes: Any = None,
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        drop_last: bool = False,
        replace: bool = False,
        subgraph_type: str = "directional",
        disjoint: bool = False,
        edge_dir: str = "in",
        weight_attr: str | None = None,
        weight_strategy: str = "random",
        time_attr: str | None = None,
        input_time: Any = None,
        temporal_strategy: str = "uniform",
        seed: int | None = None,
        columns: Iterable[str] | None = None,
        transform: Callable[[Graph], Any] | None = None,
        distributed: bool = False,
        device: Device = None,
    ):
        nodes, seeds, self._masked = read_seeds(check_graph(data), input_nodes)
        drawing = replace, subgraph_type, disjoint, edge_dir, weight_attr, weight_strategy
        self._neighborhood = Neighborhood(
            data, num_neighbors, *drawing, time_attr, temporal_strategy
        )
        self._seed_type, times = nodes.node_type, self._neighborhood.times
        if self._masked and input_time is not None and times is not None:
            input_time = times.read(input_time, "input_time")
            input_time = input_time[seeds] if len(input_time) == nodes.num_nodes else input_time
        self._times, rows = self._timed(seeds, input_time)
        super().__init__(
            data,
            rows,
            batch_size,
            shuffle,
            drop_last,
            seed,
            columns,
            transform,
            distributed,
            device,
        )
        self._sampler = self._make_sampler()

    def _timed(self, seeds: NDArray[np.int64], given: Any) -> tuple[Tensor | None, NDArray[Any]]:
        times = self._neighborhood.times
        if given is None and times is not None and self._seed_type in times.values:
            given = times.values[self._seed_type][seeds]
        return seed_times(times, given, "input_time", seeds)

    def with_seeds(self, indices: Any, input_time: Any = None) -> NeighborLoader:
        """This loader for other seeds of the same type, with no set-up."""
        seeds = select(self.data.node_sets[self._seed_type], indices, "input_nodes")
        times, rows = self._timed(seeds, input_time)
        twin = self._twin(rows)
        twin._times, twin._masked = times, False
        return twin

    def _make_sampler(self) -> Handle:
        seed_type = self.data.node_types.index(self._seed_type)
        return _core.neighbor_sampler(self._neighborhood.parts(), seed_type)

    def _finish(self, batch: Graph, extras: dict[str, Array]) -> None:
        seeds, chosen = batch.node_sets[self._seed_type], to_tensor(extras["input_id"])
        count = chosen.shape[0]
        # As in PyG, for a mask `input_id` is a position in the mask.
        seeds.attach(
            batch_size=count, input_id=seeds.n_id[:count].clone() if self._masked else chosen
        )
        if self._times is not None:
            seeds.attach(seed_time=self._times[chosen])
        self._neighborhood.mark(batch)

    def _settings(self) -> dict[str, Any]:
        return {"node_type": self._seed_type, **self._neighborhood.settings()}


def seed_times(
    times: Times | None, given: Any, name: str, seeds: NDArray[Any]
) -> tuple[Tensor | None, NDArray[Any]]:
    """The times as a batch shows them, and the seeds with their times as the sampler takes them."""
    if times is None:
        if given is not None:
            raise ValueError(f"{name} needs a time_attr")
        return None, seeds
    if given is None:
        raise ValueError(f"time_attr={times.name!r} gives the seeds no times: pass {name}")
    values = times.read(given, name)
    if len(values) != len(seeds):
        raise ValueError(f"{name} has {len(values)} times for {len(seeds)} seeds")
    return to_tensor(values.copy()), np.column_stack([seeds, times.comparable(values, name)])


def read_seeds(graph: Graph, input_nodes: Any) -> tuple[NodeSet, NDArray[np.int64], bool]:
    """The seeds' node type, their indices, and whether they came as a mask."""
    node_type = None
    if isinstance(input_nodes, str):
        node_type, input_nodes = input_nodes, None
    elif (
        isinstance(input_nodes, tuple) and len(input_nodes) == 2 and isinstance(input_nodes[0], str)
    ):
        node_type, input_nodes = input_nodes
    nodes = graph.node_set(node_type)
    is_mask = input_nodes is not None and to_numpy(input_nodes).dtype == bool
    return nodes, select(nodes, input_nodes, "input_nodes"), is_mask
