"""Learned vectors, which stand for the features of a node type that has none.

A run keeps them by the nodes' own ids. A node that training never reached has zeros, and training
blanks vectors at random, so the model also knows what to do with such a node's neighbours alone.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgewise.columns import Columns
from edgewise.graph import Graph
from edgewise.ids import Ids
from edgewise.parts import NodeSet

VECTOR = "vector"
_FIRST_SPREAD = 0.1
_LEAST_BLANKED_SHARE = 0.1


class Vectors(torch.nn.Module):
    learnable: Tensor
    reached: Tensor

    def __init__(self, learnable: Tensor, width: int, dropout: float):
        """A node with no edge is not `learnable`: all that its vector could learn is that it has
        none, which would mislead once it has."""
        super().__init__()
        self.blanked_share = max(dropout, _LEAST_BLANKED_SHARE)
        self.weight = torch.nn.Parameter(_FIRST_SPREAD * torch.randn(len(learnable), width))
        self.register_buffer("learnable", learnable)
        self.register_buffer("reached", torch.zeros_like(learnable))

    def reach(self, nodes: Tensor) -> None:
        self.reached[nodes] = self.learnable[nodes]

    def forward(self, nodes: Tensor) -> Tensor:
        if self.training:
            self.reach(nodes)
        shown = self.reached[nodes]
        if self.training:
            shown &= torch.rand(len(nodes), device=nodes.device) >= self.blanked_share
        return torch.nn.functional.embedding(nodes, self.weight, sparse=True) * shown[:, None]

    def rows(self, rows: slice) -> Tensor:
        return (self.weight.detach()[rows] * self.reached[rows, None]).cpu()


def table_of(vectors: Mapping[str, Vectors], graph: Graph) -> Graph:
    """A graph without edges, which can be saved: each type's ids, and the column `vector`."""
    node_sets = []
    for name, learnt in vectors.items():
        node_sets.append(NodeSet(graph.node_set(name).ids))
        node_sets[-1].data[VECTOR] = learnt.rows(slice(None))
    return Graph.assemble(node_sets, [], Columns("the graph", None))


class Matched:
    """A run's vectors for the nodes of another store."""

    def __init__(self, learnt: NodeSet, ids: Ids):
        about = f"the model knows the {ids.node_type!r} nodes by their ids"
        if None in (ids.parts, learnt.ids.parts) and ids.count != learnt.num_nodes:
            raise ValueError(
                f"{about}, but one of the stores has none, and they have {learnt.num_nodes:,} and "
                f"{ids.count:,} such nodes: import both from tables, or train again"
            )
        self._vectors: Tensor = learnt.data[VECTOR]
        self._places: NDArray[Any] = learnt.ids.find_all(ids)
        self.num_new = int(np.count_nonzero(self._places < 0))
        if 0 < self.num_new == ids.count:
            raise ValueError(f"{about}, and this store has none of those ids: train on this store")

    def rows(self, rows: slice) -> Tensor:
        places = torch.from_numpy(self._places[rows])
        return self._vectors[places] * (places >= 0)[:, None]
