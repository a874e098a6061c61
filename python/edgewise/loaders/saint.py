"""GraphSAINT's samplers (Zeng et al., 2020): random nodes, and every edge between them."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.graph import Graph, Path, check_graph, from_parts, to_parts
from edgewise.loaders.base import Device, Loader
from edgewise.parts import Part
from edgewise.stores.caching import cached

if TYPE_CHECKING:
    from edgewise._core import Handle


class _Kind(enum.IntEnum):
    """ew_saint_kind of include/edgewise/subgraphs.h."""

    NODES = 0
    EDGES = 1
    WALKS = 2


class GraphSAINTSampler(Loader):
    """What the three samplers share. They treat all types of node and edge alike.

    Args:
        data: The graph.
        batch_size: How many nodes, edges or roots a batch draws, with replacement.
        num_steps: The batches in an epoch.
        sample_coverage: If positive, batches have the columns `node_norm` and `edge_norm`, which
            are estimated from trial batches that hold each node this many times on average.
        save_dir: A folder that keeps these two columns for later samplers of the same edges.

    The other arguments are those of `NeighborLoader`.
    """

    _KIND: ClassVar[_Kind]
    walk_length = 0

    def __init__(
        self,
        data: Graph,
        batch_size: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: Path | None = None,
        *,
        seed: int | None = None,
        columns: Iterable[str] | None = None,
        transform: Callable[[Graph], Any] | None = None,
        distributed: bool = False,
        device: Device = None,
    ):
        self.data, self._draws = check_graph(data), operator.index(batch_size)
        self.num_steps, self.sample_coverage = map(operator.index, (num_steps, sample_coverage))
        if self.num_steps < 1:
            raise ValueError(f"num_steps must be at least 1, not {num_steps}")
        if self.sample_coverage < 0:
            raise ValueError(f"sample_coverage cannot be {sample_coverage}")
        sampler = self._make_sampler()
        if self.sample_coverage:
            data = self._with_norms(sampler, save_dir)
        steps = np.arange(self.num_steps)
        super().__init__(
            data, steps, 1, False, False, seed, columns, transform, distributed, device
        )
        self._sampler = sampler

    def _make_sampler(self) -> Handle:
        topology = to_parts(self.data, columns=False)
        return _core.saint_sampler(topology, self._KIND, self._draws, self.walk_length)

    def _settings(self) -> dict[str, Any]:
        return {
            "draws": f"{self._draws} {self._KIND.name.lower()}",
            "walk_length": self.walk_length,
        }

    def _with_norms(self, sampler: Handle, save_dir: Path | None) -> Graph:
        graph = self.data.copy()
        for part, name in _norm_columns(graph):
            if name in part.data:
                raise ValueError(
                    f"the graph has a column {name!r}, which sample_coverage would add"
                )

        def estimate() -> list[NDArray[Any]]:
            norms = from_parts(_core.saint_norms(sampler, self.sample_coverage))
            return [part.data.column(name).numpy() for part, name in _norm_columns(norms)]

        settings = {**self._settings(), "sample_coverage": self.sample_coverage}
        arrays = cached(save_dir, "saint", graph, settings, estimate)
        for (part, name), values in zip(_norm_columns(graph), arrays, strict=True):
            part.data[name] = values
        return graph

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} batches of {self._settings()['draws']})"


class GraphSAINTNodeSampler(GraphSAINTSampler):
    """Draws nodes in proportion to their outgoing edges. `GraphSAINTSampler` has the arguments."""

    _KIND = _Kind.NODES


class GraphSAINTEdgeSampler(GraphSAINTSampler):
    """Draws each edge u -> v in proportion to 1 / out_degree(u) + 1 / in_degree(v), and takes both
    ends. `GraphSAINTSampler` has the arguments."""

    _KIND = _Kind.EDGES


class GraphSAINTRandomWalkSampler(GraphSAINTSampler):
    """Takes the nodes of walks of `walk_length` steps along outgoing edges, from uniform roots.
    `GraphSAINTSampler` has the other arguments."""

    _KIND = _Kind.WALKS

    def __init__(
        self, data: Graph, batch_size: int, walk_length: int, *args: Any, **kwargs: Any
    ) -> None:
        self.walk_length = operator.index(walk_length)
        super().__init__(data, batch_size, *args, **kwargs)


def _norm_columns(graph: Graph) -> list[tuple[Part, str]]:
    return [
        *((nodes, "node_norm") for nodes in graph.node_sets.values()),
        *((relation, "edge_norm") for relation in graph.relations.values()),
    ]
