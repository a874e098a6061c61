"""SciPy's sparse matrices, both ways. The entry in row u and column v is the edge u -> v."""

from __future__ import annotations

from typing import Any

import numpy as np

from edgewise.arrays import to_numpy
from edgewise.graph import EDGE_TYPE, Graph, check_graph
from edgewise.orders import numbers_in
from edgewise.parts import EdgeType

_WEIGHTS = "edge_weight"


def from_scipy(
    matrix: Any, weight_attr: str | None = _WEIGHTS, edge_type: EdgeType = EDGE_TYPE
) -> Graph:
    """The graph with an edge for each stored entry, repeats and zeros included.

    Args:
        weight_attr: The edge column that gets the entries, or None to drop them.
        edge_type: The relation. A matrix that is not square needs one between two node types.
    """
    if not hasattr(matrix, "tocoo") or len(matrix.shape) != 2:
        raise TypeError(f"expected a sparse matrix of SciPy's, not {type(matrix).__name__}")
    counts = dict(zip(edge_type[::2], matrix.shape, strict=True))
    if len(counts) < len(set(matrix.shape)):
        raise ValueError(
            f"a matrix of shape {matrix.shape} joins two node types: "
            "pass edge_type=(source type, relation, destination type)"
        )
    entries = matrix.tocoo()
    # A copy, since SciPy reorders a matrix's entries in place.
    weights = {} if weight_attr is None else {weight_attr: entries.data.copy()}
    return Graph({edge_type: (entries.row, entries.col)}, counts, edata={edge_type: weights})


def to_scipy(
    graph: Graph, weight_attr: str | None = None, edge_type: EdgeType | str | None = None
) -> Any:
    """One relation as a `coo_array`, with an entry for each edge in id order.

    Args:
        weight_attr: The edge column of entries. By default `edge_weight`, or without one, ones.
    """
    from scipy.sparse import coo_array

    relation = check_graph(graph).relation(edge_type)
    edges = relation.adjacency
    if weight_attr is None and _WEIGHTS not in relation.data:
        entries = np.ones(edges.num_edges, np.float32)
    else:
        entries = numbers_in(relation, weight_attr or _WEIGHTS).copy()
    return coo_array((entries, tuple(to_numpy(edges.to_coo()))), (edges.num_src, edges.num_dst))
