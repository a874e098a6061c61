"""Exact inference in bounded memory.

A layer is finished for every node before the next begins, so no neighbourhood is sampled or
computed twice. Its output passes block by block through the next layer's stages to disk.

Edges read their sources' rows at random, which only memory can serve. So a matrix that does not fit
there is cut into slabs of columns that do, and the edges are read once for each slab.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise import _core
from edgewise.arrays import to_tensor
from edgewise.graph import Graph
from edgewise.nn.hetero import join_by_destination, of_type
from edgewise.nn.models import BasicGNN
from edgewise.ops.edges import Edges
from edgewise.parts import NodeSet, Relation
from edgewise.progress import Display
from edgewise.training.blocks import Rows, row_blocks, spill
from edgewise.training.messages import relations_by_layer, types_in
from edgewise.training.stages import Kept, Prepare, Stages, stages_of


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
        flows = {
            key: _Flow(graph[key], of_type(model.convs[layer], key), len(used)) for key in used
        }
        for name in types_in(used):
            sides = [(key, side) for key in used for side in (0, 1) if key[2 * side] == name]
            steps = [flows[key].step(side) for key, side in sides]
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
            for key, side in sides:
                flows[key].keep(side, spilled.pop(0))
        compute = {}
        for flow in flows.values():
            flow.aggregate_slabs(widest, folder, display)
        for name in dict.fromkeys(key[2] for key in used):
            own = [flows[key] for key in used if key[2] == name]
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


class _Flow:
    """One relation's part in a layer. `rivals` such parts share the memory."""

    def __init__(self, relation: Relation, conv: torch.nn.Module, rivals: int):
        self.relation, self._rivals = relation, rivals
        self._stages: Stages = stages_of(conv, relation)
        self._num_slabs = 0
        self._slabs: list[Tensor] = []  # of the moving matrix, or if several, later of the result
        self._kept: list[Kept] = [(), ()]

    def step(self, side: int) -> Prepare:
        return self._stages.of_destinations if side else self._cut_sources

    def _cut_sources(self, x: Tensor, rows: slice) -> Kept:
        moving, *others = self._stages.of_sources(x, rows)
        column_bytes = 4 * self.relation.adjacency.num_src * math.prod(moving.shape[1:-1])
        width = moving.shape[-1]
        while width > 1 and not _core.fits_in_memory(self._rivals * column_bytes * width):
            width -= width // 2
        slabs = moving.split(width, -1) if width < moving.shape[-1] else (moving,)
        self._num_slabs = len(slabs)
        return *slabs, *others

    def keep(self, side: int, matrices: Kept) -> None:
        if side == 0:
            self._slabs, matrices = list(matrices[: self._num_slabs]), matrices[self._num_slabs :]
        self._kept[side] = matrices

    def aggregate_slabs(self, widest: int, folder: Path, display: Display) -> None:
        blocks = row_blocks(self.relation.adjacency.num_dst, widest)
        for place, slab in enumerate(self._slabs if self._num_slabs > 1 else ()):
            tracked = display.track(blocks, len(blocks), f"Slab {place + 1} of {self._num_slabs}")
            results = ((self._along_edges(self._stages.aggregate, slab, rows),) for rows in tracked)
            (self._slabs[place],) = spill(results, folder)

    def output(self, rows: slice) -> Tensor:
        stages = self._stages
        if self._num_slabs > 1:
            aggregates = torch.cat([slab[rows] for slab in self._slabs], -1)
        elif stages.fused:
            return self._along_edges(stages.fused, self._slabs[0], rows)
        else:
            aggregates = self._along_edges(stages.aggregate, self._slabs[0], rows)
        return stages.finish(aggregates, self._kept[0] + self._kept[1], rows)

    def _along_edges(self, stage: Callable[..., Tensor], moving: Tensor, rows: slice) -> Tensor:
        return stage(moving, self._kept[0] + self._kept[1], _edges_into(self.relation, rows), rows)


def _layer_output(flows: list[_Flow], aggr: str, activation: Callable[[Tensor], Tensor]) -> Rows:
    @torch.no_grad()
    def compute(rows: slice) -> Tensor:
        results = [(flow.relation.edge_type, flow.output(rows)) for flow in flows]
        [joined] = join_by_destination(results, aggr).values()
        return activation(joined)

    return compute


def _edges_into(relation: Relation, rows: slice) -> Edges:
    adjacency = relation.adjacency
    bounds = to_tensor(adjacency.offsets)[rows.start : rows.stop + 1]
    indices = to_tensor(adjacency.indices)[bounds[0] : bounds[-1]]
    return Edges(bounds - bounds[0], indices, None, adjacency.num_src)
