"""A relation between the same nodes, with other edges."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from edgewise.adjacency import Adjacency
from edgewise.columns import Column
from edgewise.parts import Relation, edge_columns


def rebuilt(relation: Relation, src: Any, dst: Any, columns: dict[str, Column]) -> Relation:
    old = relation.adjacency
    data = edge_columns(relation.edge_type, len(src)).with_columns(columns)
    adjacency = Adjacency.from_coo(src, dst, old.num_src, old.num_dst)
    return Relation(relation.edge_type, adjacency, data, relation.reverse_type)


def with_edges(relation: Relation, src: Any, dst: Any, chosen: NDArray[Any]) -> Relation:
    """The chosen ones of its edges, whose ends are `src` and `dst`, with their columns."""
    columns = {name: column.at(chosen) for name, column in relation.data.raw.items()}
    return rebuilt(relation, src[chosen], dst[chosen], columns)
