"""A loader's way of drawing neighbours, for a graph in shards."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from edgewise.distributed.parts import ShardedAdjacency, content_of
from edgewise.graph import Graph, to_parts
from edgewise.orders import as_weights, numbers_in
from edgewise.parts import Relation
from edgewise.times import Times, times_of

if TYPE_CHECKING:
    from edgewise._core import GraphParts


def types_alone(graph: Graph) -> GraphParts:
    none = np.empty((2, 0), np.int32)
    types = Graph(dict.fromkeys(graph.relations, none), dict.fromkeys(graph.node_sets, 0))
    return to_parts(types)


def shards_of(graph: Graph) -> list[ShardedAdjacency]:
    """By relation."""
    found = [relation.adjacency for relation in graph.relations.values()]
    if len({getattr(adjacency, "cluster", None) for adjacency in found}) > 1:
        raise ValueError("the graph's relations must all lie in the same shards")
    return cast(list[ShardedAdjacency], found)


def in_order(
    graph: Graph, relation: Relation, outgoing: bool, weight: str | None, times: Times | None
) -> ShardedAdjacency:
    edges = cast(ShardedAdjacency, relation.adjacency)
    weight = weight if weight is not None and weight in relation.data else None
    neighbors = relation.edge_type[2 if outgoing else 0]
    timed = [key for key in (relation.edge_type, neighbors) if times and key in times.values]
    if weight is None and not timed:
        return edges
    keys = [weight and content_of(relation, weight)]
    if times is not None:
        parts = [relation if key != neighbors else graph.node_sets[neighbors] for key in timed]
        keys += [times.are_floats, *timed, *(content_of(part, times.name) for part in parts)]
    return edges.ordered(
        tuple(keys), functools.partial(_keys, relation.copy(), neighbors, weight, times)
    )


def _keys(
    relation: Relation,
    neighbor_type: str,
    weight: str | None,
    times: Times | None,
    edge_ids: NDArray[Any],
    neighbors: NDArray[Any],
) -> tuple[Any, Any]:
    weights = None if weight is None else as_weights(numbers_in(relation, weight, edge_ids))
    both = times_of(times, relation.edge_type, edge_ids), times_of(times, neighbor_type, neighbors)
    known = [own for own in both if own is not None]
    return weights, functools.reduce(np.maximum, known) if known else None
