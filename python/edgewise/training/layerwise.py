"""Exact inference in bounded memory.

A layer is finished for every node before the next begins, so no neighbourhood is sampled or
computed twice. Its output passes block by block through the next layer's stages to disk.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise.arrays import to_tensor
from edgewise.graph import Graph
from edgewise.nn.hetero import join_by_destination, of_type
from edgewise.nn.models import BasicGNN
from edgewise.ops.edges import Edges
from edgewise.parts import EdgeType, NodeSet, Relation
from edgewise.progress import Display
from edgewise.training.blocks import Rows, row_blocks, spill
from edgewise.training.messages import relations_by_layer, types_in
from edgewise.training.stages import Prepare, Stages, stages_of


class Inferred(NamedTuple):
    """By target type. The last layer is computed as its rows are asked for."""

    outputs: dict[str, Rows]
    embeddings: dict[str, Tensor]  # the last layer's input, in mapped files, if it was asked for
    widest: int


@torch.no_grad()
def infer(
    model: BasicGNN,
    graph: Graph,
    inputs: Mapping[str, Rows],
    targets: Sequence[str],
    folder: Path,
    display: Display,
    embeddings: bool = False,
) -> Inferred:
    widths = model.in_channels.values() if model.is_typed else [model.in_channels]
    widest = max(*widths, model.hidden_channels, model.out_channels)
    compute, hidden = dict(inputs), {}
    for layer, used in enumerate(relations_by_layer(graph.edge_types, targets, model.num_layers)):
        is_last = layer == model.num_layers - 1
        stages = {key: stages_of(of_type(model.convs[layer], key), graph[key]) for key in used}
        kept: dict[EdgeType, list[tuple[Tensor, ...]]] = {key: [(), ()] for key in used}
        for name in types_in(used):
            sides = [(key, side) for key in used for side in (0, 1) if key[2 * side] == name]
            steps = [
                stages[key].of_destinations if side else stages[key].of_sources
                for key, side in sides
            ]
            shows_input = is_last and embeddings and name in targets
            blocks = row_blocks(graph.node_set(name).num_nodes, widest * len(sides) // 2 or 1)
            description = f"Layer {layer} of {model.num_layers}" if layer else "Reading features"
            spilled = _spill_prepared(
                compute[name],
                steps + [lambda x, rows: (x,)] * shows_input,
                display.track(blocks, len(blocks), description),
                folder,
            )
            if shows_input:
                (hidden[name],) = spilled.pop()
            for (key, side), matrices in zip(sides, spilled, strict=True):
                kept[key][side] = matrices
        compute = {}
        for name in dict.fromkeys(key[2] for key in used):
            own = [(graph[k], stages[k], (*kept[k][0], *kept[k][1])) for k in used if k[2] == name]
            activation = torch.nn.Identity() if is_last else of_type(model.act, name)
            compute[name] = _layer_output(own, model.relation_aggr, activation)
    return Inferred(compute, hidden, widest)


def output_blocks(
    result: Inferred, nodes: NodeSet, display: Display
) -> Iterator[tuple[slice, Tensor]]:
    blocks = row_blocks(nodes.num_nodes, result.widest)
    for rows in display.track(blocks, len(blocks), "Last layer"):
        out = result.outputs[nodes.node_type](rows)
        if len(overflowed := (~out.isfinite().all(1)).nonzero()):
            node = nodes.ids.id_of([rows.start + int(overflowed[0])]).item()
            raise ValueError(f"the scores of node {node!r} are not finite: look for huge features")
        yield rows, out


def _spill_prepared(
    compute: Rows, steps: list[Prepare], blocks: Iterable[slice], folder: Path
) -> list[tuple[Tensor, ...]]:
    """Each step's matrices for all rows. One that several steps keep is written once."""
    places: list[list[int]] = []

    def distinct(rows: slice) -> tuple[Tensor, ...]:
        x = compute(rows)
        prepared = [step(x, rows) for step in steps]
        unique = {id(matrix): matrix for matrix in itertools.chain(*prepared)}
        places[:] = [[list(unique).index(id(matrix)) for matrix in own] for own in prepared]
        return tuple(unique.values())

    matrices = spill(map(distinct, blocks), folder)
    return [tuple(matrices[place] for place in own) for own in places]


def _layer_output(
    relations: list[tuple[Relation, Stages, tuple[Tensor, ...]]],
    aggr: str,
    activation: Callable[[Tensor], Tensor],
) -> Rows:
    @torch.no_grad()
    def compute(rows: slice) -> Tensor:
        results = [
            (relation.edge_type, stages.combine(kept, _edges_into(relation, rows), rows))
            for relation, stages, kept in relations
        ]
        [joined] = join_by_destination(results, aggr).values()
        return activation(joined)

    return compute


def _edges_into(relation: Relation, rows: slice) -> Edges:
    adjacency = relation.adjacency
    bounds = to_tensor(adjacency.offsets)[rows.start : rows.stop + 1]
    indices = to_tensor(adjacency.indices)[bounds[0] : bounds[-1]]
    return Edges(bounds - bounds[0], indices, None, adjacency.num_src)
