"""A relation between the same nodes, with other edges."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from edgewise.adjacency import Adjacency
from edgewise.columns import Column
from edgewise.parts import Relation, edge_columns


def rebuilt(relation: Relation, adjacency: Adjacency, columns: dict[str, Column]) -> Relation:
    data = edge_columns(relation.edge_type, adjacency.num_edges).with_columns(columns)
    return Relation(relation.edge_type, adjacency, data, relation.reverse_type)


def columns_at(relation: Relation, chosen: NDArray[Any]) -> dict[str, Column]:
    return {name: column.at(chosen) for name, column in relation.data.raw.items()}


def with_edges(relation: Relation, src: Any, dst: Any, chosen: NDArray[Any]) -> Relation:
    """The chosen ones of its edges, whose ends are `src` and `dst`, with their columns."""
    old = relation.adjacency
    adjacency = Adjacency.from_coo(src[chosen], dst[chosen], old.num_src, old.num_dst)
    return rebuilt(relation, adjacency, columns_at(relation, chosen))
