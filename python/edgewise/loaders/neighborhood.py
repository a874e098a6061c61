"""How neighbours are drawn: the arguments that the node and the link loader share."""

from __future__ import annotations

import dataclasses
import enum
import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise.adjacency import Adjacency
from edgewise.derived.reverses import reverses_of
from edgewise.errors import NotFoundError
from edgewise.graph import Graph, to_parts
from edgewise.loaders.base import is_sharded
from edgewise.loaders.origin import Origin
from edgewise.orders import edge_order, numbers_in
from edgewise.parts import EdgeType, Relation
from edgewise.times import Times, times_of

if TYPE_CHECKING:
    from edgewise._core import GraphParts, NeighborhoodParts, OrderParts

type Fanouts = Sequence[int] | Mapping[Any, Sequence[int]]

_CHOICES = {
    "subgraph_type": ("directional", "bidirectional", "induced"),  # ew_subgraph_type
    "edge_dir": ("in", "out"),
    "weight_strategy": ("random", "topk"),
    "temporal_strategy": ("uniform", "last"),
}


@dataclasses.dataclass
class Neighborhood:
    """The loaders' documentation describes these."""

    graph: Graph
    num_neighbors: Fanouts
    replace: bool
    subgraph_type: str
    disjoint: bool
    edge_dir: str
    weight_attr: str | None
    weight_strategy: str
    time_attr: str | None
    temporal_strategy: str

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if isinstance(given := getattr(self, name), enum.Enum):  # as PyG's SubgraphType
                setattr(self, name, given.value)
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}")
        if self.weight_strategy == "topk" and (self.weight_attr is None or self.time_attr):
            raise ValueError("weight_strategy='topk' needs a weight_attr, and no time_attr")
        if self.temporal_strategy == "last" and (self.time_attr is None or self.weight_attr):
            raise ValueError("temporal_strategy='last' needs a time_attr, and no weight_attr")
        relations = self.graph.relations.values()
        if self.weight_attr is not None and not any(self.weight_attr in r.data for r in relations):
            raise NotFoundError(f"no relation has the weight column {self.weight_attr!r}")
        self.fanouts = _fanouts(self.graph, self.num_neighbors)
        self.times = None if self.time_attr is None else Times(self.graph, self.time_attr)
        self._drawable: dict[EdgeType, Adjacency] = {}
        if self.times is not None:
            self._check_reverses_have(self.times)

    def _check_reverses_have(self, times: Times) -> None:
        relations = self.graph.relations
        for edge_type, fanouts in zip(relations, self.fanouts.T, strict=True):
            if edge_type in times.values or not fanouts.any():
                continue
            timed = [
                key for key in relations if key in times.values and key[::2] == edge_type[::-2]
            ]
            for reverse in reverses_of(self.graph, edge_type, partial=False) if timed else ():
                if reverse in timed:
                    raise ValueError(
                        f"{edge_type} has no column {times.name!r}, so it would show the future of "
                        f"its reverse {reverse}: give it the times too, or fan-outs of 0"
                    )

    def settings(self) -> dict[str, Any]:
        flags = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)[2:]}
        return {"num_neighbors": self.fanouts.T.tolist(), **flags}

    def parts(self, true_edges: Sequence[Adjacency] = ()) -> NeighborhoodParts:
        """As the C library takes it. `true_edges` are those of a link loader that lie in shards."""
        if is_sharded(self.graph):
            (node_sets, relations, columns), remote = self._in_shards(true_edges)
            orders: list[OrderParts | None] = [None] * len(relations)
        elif true_edges:
            raise TypeError("true_edges can lie in shards only if the graph does")
        else:
            (node_sets, relations, columns), remote = to_parts(self.graph, columns=False), None
            orders = [self._order(relation) for relation in self.graph.relations.values()]
        if self.subgraph_type == "bidirectional":
            relations = [
                (*parts[:3], self._reverse_of(edge_type), *parts[4:])
                for parts, edge_type in zip(relations, self.graph.relations, strict=True)
            ]
        return (
            (node_sets, relations, columns),
            self.fanouts,
            orders,
            _CHOICES["subgraph_type"].index(self.subgraph_type),
            self.replace,
            self.edge_dir == "out",
            self.disjoint,
            self.times is not None,
            self.weight_strategy == "topk" or self.temporal_strategy == "last",
            remote,
        )

    def _in_shards(self, true_edges: Any) -> tuple[GraphParts, Any]:
        from edgewise.distributed.neighborhoods import in_order, shards_of, types_alone
        from edgewise.distributed.sampling import RemoteEdges

        graph, outgoing, plain = self.graph, self.edge_dir == "out", shards_of(self.graph)
        ordered = {
            edge_type: in_order(graph, relation, outgoing, self.weight_attr, self.times)
            for edge_type, relation in graph.relations.items()
        }
        self._drawable |= ordered if self.weight_attr is not None else {}
        counts = [nodes.num_nodes for nodes in graph.node_sets.values()]
        remote = RemoteEdges(counts, plain, list(ordered.values()), outgoing, true_edges)
        return types_alone(graph), remote

    def _reverse_of(self, edge_type: EdgeType) -> int:
        known = reverses_of(self.graph, edge_type)
        return self.graph.edge_types.index(known[0]) if known else -1

    def _order(self, relation: Relation) -> OrderParts | None:
        outgoing, name = self.edge_dir == "out", self.weight_attr
        neighbors = relation.edge_type[2 if outgoing else 0]
        weights = numbers_in(relation, name) if name is not None and name in relation.data else None
        edge_times, node_times = (
            times_of(self.times, relation.edge_type),
            times_of(self.times, neighbors),
        )
        if weights is None and edge_times is None and node_times is None:
            return None
        order = edge_order(relation, outgoing, weights, edge_times, node_times)
        if (drawable := Adjacency(order[0])).num_edges < relation.num_edges:
            self._drawable[relation.edge_type] = drawable
        return order

    def mark(self, batch: Graph) -> None:
        """Corrects what the layers may take each relation of a batch to be drawn from."""
        for edge_type, relation in batch.relations.items():
            if self.subgraph_type == "bidirectional" or self.edge_dir == "out":
                relation.drawn_from = None
            elif self.times is not None:
                relation.drawn_from = Origin.itself(relation)
            elif edge_type in self._drawable and self.subgraph_type == "directional":
                relation.drawn_from = relation.drawn_from._replace(
                    drawable=self._drawable[edge_type]
                )


def _fanouts(graph: Graph, num_neighbors: Fanouts) -> NDArray[np.int64]:
    """A row for each hop, and a column for each relation."""
    if not isinstance(num_neighbors, Mapping):
        return np.array(_counts(num_neighbors), np.int64)[:, None].repeat(len(graph.relations), 1)
    given = {graph.relation(key).edge_type: _counts(row) for key, row in num_neighbors.items()}
    hops = max(map(len, given.values()), default=0)
    for edge_type in graph.relations:
        if edge_type not in given:
            raise ValueError(f"num_neighbors has no fan-outs for {edge_type}; 0 leaves it out")
        if len(given[edge_type]) != hops:
            raise ValueError(
                f"the fan-outs of {edge_type} are {given[edge_type]}, but others have {hops} hops"
            )
    columns = np.array([given[edge_type] for edge_type in graph.relations], np.int64)
    return columns.reshape(len(given), hops).T.copy()


def _counts(fanouts: Any) -> list[int]:
    try:
        counts = [operator.index(count) for count in fanouts]
    except TypeError:
        raise TypeError(
            f"num_neighbors must be a list with an integer for each hop, not {fanouts!r}"
        ) from None
    if min(counts, default=0) < -1:
        raise ValueError(f"a fan-out is at least 0, or -1 for all, not {min(counts)}")
    return counts
