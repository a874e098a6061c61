"""Random walks."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from edgewise import _core
from edgewise.arrays import to_array, to_tensor
from edgewise.graph import Graph, check_graph, to_parts
from edgewise.loaders.base import seed_or_drawn
from edgewise.orders import edge_order, numbers_in
from edgewise.parts import EdgeType, Relation
from edgewise.selection import select

if TYPE_CHECKING:
    from edgewise._core import OrderParts


def random_walk(
    data: Graph,
    start: Any,
    walk_length: int,
    p: float = 1.0,
    q: float = 1.0,
    *,
    weight_attr: str | None = None,
    metapath: Sequence[EdgeType | str] | None = None,
    return_edge_indices: bool = False,
    seed: int | None = None,
) -> Any:
    """A row of `walk_length + 1` nodes for each start, which follows outgoing edges.

    A walk that reaches a node with no edge to take ends there, and the rest of its row is -1.

    Args:
        data: The graph.
        start: Indices, which may repeat, a mask, or None for every node.
        p, q: node2vec's bias. After a step from t, the weight of an edge to x is divided by `p` if
            x is t, or else by `q` unless there is an edge t -> x.
        weight_attr: An edge column, in proportion to which edges are taken. An edge of weight 0 is
            as good as absent. In a meta-path, a relation that lacks the column is uniform.
        metapath: The relation of each step, by triple or name, repeated as often as needed. A graph
            of several relations needs it. The starts are sources of the first.
        return_edge_indices: Returns a pair: the nodes, and the id of the edge of each step.
        seed: Decides every step. By default it is drawn from PyTorch's generator.
    """
    path = _relations(check_graph(data), metapath)
    starts = select(data.node_set(path[0].edge_type[0]), start, "start")
    weights = _weights(path, weight_attr)
    nodes, edge_ids = _core.random_walks(
        to_parts(data, columns=False),
        to_array(starts),
        [(data.edge_types.index(leg.edge_type), weights.get(leg.edge_type)) for leg in path],
        operator.index(walk_length),
        p,
        q,
        seed_or_drawn(seed),
        return_edge_indices,
    )
    return (to_tensor(nodes), to_tensor(edge_ids)) if return_edge_indices else to_tensor(nodes)


def _relations(graph: Graph, metapath: Sequence[EdgeType | str] | None) -> list[Relation]:
    if metapath is None:
        if len(graph.relations) != 1:
            raise ValueError(f"the graph has the relations {graph.edge_types}: give a metapath")
        return [graph.relation()]
    if isinstance(metapath, str) or not metapath:
        raise ValueError(f"metapath must be a list of at least one relation, not {metapath!r}")
    return [graph.relation(edge_type) for edge_type in metapath]


def _weights(path: list[Relation], name: str | None) -> dict[EdgeType, OrderParts]:
    if name is None:
        return {}
    # If none has the column, reading it from the first gives the error.
    weighted = {leg.edge_type: leg for leg in [leg for leg in path if name in leg] or path[:1]}
    return {key: edge_order(leg, True, numbers_in(leg, name)) for key, leg in weighted.items()}
