"""Finding the relations that hold the reverses of a relation's edges."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from edgewise.adjacency import Adjacency
from edgewise.graph import Graph
from edgewise.parts import EdgeType, Relation


def reverses_of(graph: Graph, edge_type: EdgeType, partial: bool = True) -> list[EdgeType]:
    """Those that the graph records or that `rev_` names; then any whose edges mirror its edges.
    With `partial`, one may mirror only some or have more, unless it is known as another's reverse.
    An undirected relation is its own.
    """
    relation, relations = graph.relations[edge_type], graph.relations.values()
    opposite = [other for other in relations if other.edge_type[::2] == edge_type[::-2]]
    declared = [other for other in opposite if _are_declared(relation, other)]

    def mirrors(other: Relation) -> bool:
        is_free = partial and not any(_are_declared(third, other) for third in relations)
        ways = itertools.permutations([relation.adjacency, other.adjacency])
        return (any if is_free else all)(itertools.starmap(_is_mirrored, ways))

    found = [other for other in opposite if other not in declared and mirrors(other)]
    return [other.edge_type for other in declared + found]


def copies_of(graph: Graph, edge_type: EdgeType, reverses: list[EdgeType]) -> list[EdgeType]:
    """The relation, and those that repeat it as the recorded reverses of its reverses.
    `to_undirected` makes one for a reverse that the graph did not know as such."""
    return [
        name
        for name, other in graph.relations.items()
        if name == edge_type or any(_are_declared(other, graph.relations[r]) for r in reverses)
    ]


def named_reverses(graph: Graph, edge_type: EdgeType, names: Any) -> list[EdgeType]:
    """`reverses_of`, and the relation or the list of them that a user has named."""
    given = [] if names is None else names if isinstance(names, list) else [names]
    named = [graph.relation(name).edge_type for name in given]
    for reverse in named:
        if reverse[::2] != edge_type[::-2]:
            raise ValueError(f"{reverse} cannot be the reverse of {edge_type}")
    return list(dict.fromkeys(named + reverses_of(graph, edge_type)))


def _are_declared(one: Relation, other: Relation) -> bool:
    (src, name, dst), (other_src, other_name, other_dst) = one.edge_type, other.edge_type
    return (src, dst) == (other_dst, other_src) and (
        one.reverse_type == other.edge_type
        or other.reverse_type == one.edge_type
        or other_name == f"rev_{name}"
        or name == f"rev_{other_name}"
    )


def _is_mirrored(edges: Adjacency, mirror: Adjacency) -> bool:
    """Whether the mirror has the reverse of each of some edges, spread evenly over them all."""
    pairs = np.unique(edges.probes()[::-1], axis=1)
    return pairs.size > 0 and len(np.unique(mirror.find(*pairs)[0])) == pairs.shape[1]
