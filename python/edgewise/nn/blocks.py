"""The part of a neighbour batch that each layer reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from edgewise.graph import Graph
from edgewise.nn.inputs import Block, block_of
from edgewise.parts import EdgeType

type Blocks = dict[EdgeType, Block]


class Hops(NamedTuple):
    """By type: the seeds and each hop's new nodes, and each hop's edges."""

    nodes: Mapping[str, Sequence[int]]
    edges: Mapping[EdgeType, Sequence[int]]


def hops_of(graph: object) -> Hops | None:
    """None for anything but a batch in hop order."""
    if not isinstance(graph, Graph):
        return None
    for relation in graph.relations.values():
        if relation.drawn_from is None or "num_sampled_edges" not in relation.__dict__:
            return None
    return Hops(
        {name: nodes.num_sampled_nodes for name, nodes in graph.node_sets.items()},
        {name: relation.num_sampled_edges for name, relation in graph.relations.items()},
    )


def cut_by_layer(wholes: Blocks, hops: Hops | None, num_layers: int) -> list[Blocks]:
    if hops is None:
        return [wholes] * num_layers
    layers: list[Blocks] = [{} for _ in range(num_layers)]
    for edge_type, whole in wholes.items():
        sources, targets = hops.nodes[edge_type[0]], hops.nodes[edge_type[2]]
        edges = hops.edges[edge_type]
        if len(edges) != num_layers:
            raise ValueError(
                f"the model has {num_layers} layers, but the batch has {len(edges)} "
                "hops: give the loader one fan-out for each layer"
            )
        for layer, blocks in enumerate(layers):
            hop = num_layers - layer
            sizes = sum(sources[: hop + 1]), sum(targets[:hop]), sum(edges[:hop])
            blocks[edge_type] = Block(whole.edges.prefix(*sizes), whole.sampled)
    return layers


def layer_blocks(graph: Graph, num_layers: int) -> list[Blocks]:
    """What to give each `HeteroConv` of a stack in place of the graph. On a neighbour batch each
    layer then computes only the rows that later ones read, and the last has the seeds' rows."""
    wholes = {name: block_of(relation, 0, 0) for name, relation in graph.relations.items()}
    return cut_by_layer(wholes, hops_of(graph), num_layers)
