"""The models that `--model` names, with the vectors of the node types that have no features."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from edgewise.graph import Graph
from edgewise.nn.hetero import ByType
from edgewise.nn.models import GAT, GCN, BasicGNN, GraphSAGE
from edgewise.parts import EdgeType
from edgewise.training.blocks import Rows
from edgewise.training.features import rows_of
from edgewise.training.messages import has_edges, spelled, types_in
from edgewise.training.settings import Settings
from edgewise.training.vectors import Vectors

_MODELS: dict[str, type[BasicGNN]] = {"sage": GraphSAGE, "gcn": GCN, "gat": GAT}
_MOST_HEADS = 4


def build_model(
    settings: Settings, edge_types: Sequence[EdgeType], widths: Mapping[str, int], outputs: int
) -> BasicGNN:
    """`widths` has the node types with features. One relation gives PyG's plain model."""
    for edge_type in edge_types:
        if settings.model != "sage" and edge_type[0] != edge_type[2]:
            raise ValueError(
                f"--model {settings.model} passes messages within one node type, and "
                f"{spelled(edge_type)} joins two: use --model sage"
            )
    node_types = types_in(edge_types)
    inputs: Any = {name: widths.get(name, settings.hidden) for name in node_types}
    options: dict[str, Any] = {"dropout": settings.dropout}
    if settings.model == "gat":
        options["heads"] = math.gcd(settings.hidden, _MOST_HEADS)
    if len(edge_types) > 1:
        options["metadata"] = node_types, edge_types
    else:
        inputs = inputs[node_types[0]]
    model = _MODELS[settings.model]
    return model(inputs, settings.hidden, len(settings.fanouts), outputs, **options)


class Network(torch.nn.Module):
    """All that is trained. From a graph or a batch, it gives each node type's outputs."""

    def __init__(self, settings: Settings, graph: Graph, outputs: int):
        super().__init__()
        node_sets = graph.node_sets.items()
        widths = {name: nodes.num_features for name, nodes in node_sets if nodes.num_features}
        self.model = build_model(settings, graph.edge_types, widths, outputs)
        vectors = {
            name: Vectors(has_edges(graph, name), settings.hidden, settings.dropout)
            for name in graph.node_types
            if name not in widths
        }
        self.vectors = ByType(vectors, str)

    def forward(self, graph: Graph) -> dict[str, Tensor]:
        x: Any = graph
        if len(self.vectors):
            x = graph.x_dict
            for name, vectors in self.vectors.items():
                nodes = graph.node_set(name)
                indices = nodes.n_id if "n_id" in nodes else torch.arange(nodes.num_nodes)
                x[name] = vectors(indices.to(vectors.weight.device))
            x = x if self.model.is_typed else x[graph.node_types[0]]
        out = self.model(x, graph)
        return out if self.model.is_typed else {graph.node_types[0]: out}

    def inputs(self, graph: Graph) -> dict[str, Rows]:
        """The first layer's, for inference on the graph that it was made for."""
        return {
            name: self.vectors[name].rows
            if name in self.vectors
            else functools.partial(rows_of, nodes.data.raw["x"])
            for name, nodes in graph.node_sets.items()
        }
