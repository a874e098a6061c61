"""Exact inference in bounded memory.

A layer is finished for every node before the next begins, so no neighbourhood is sampled or
computed twice. Its output passes block by block through the next layer's `prepare` to disk.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise.arrays import to_tensor
from edgewise.graph import Graph
from edgewise.nn.models import BasicGNN
from edgewise.ops.edges import Edges
from edgewise.training.blocks import row_blocks, spill
from edgewise.training.progress import Display
from edgewise.training.stages import Stages, stages_of

Rows = Callable[[slice], Tensor]


class Predicted(NamedTuple):
    """The result for a block of nodes."""

    rows: slice
    classes: Tensor
    probabilities: Tensor
    embeddings: Tensor | None  # of all nodes, in a mapped file


@torch.no_grad()
def predict_blocks(
    model: BasicGNN,
    graph: Graph,
    features: Rows,
    folder: Path,
    display: Display,
    embeddings: bool = False,
) -> Iterator[Predicted]:
    """Yields every node's likeliest class, and with `embeddings` the last layer's input."""
    widest = max(model.in_channels, model.hidden_channels, model.out_channels)
    blocks = row_blocks(graph.num_nodes, widest)

    def tracked(step: int) -> Iterator[slice]:
        description = f"Layer {step} of {model.num_layers}" if step else "Reading features"
        return display.track(blocks, len(blocks), description)

    compute, hidden = features, None
    for layer, conv in enumerate(model.convs):
        is_last = layer == model.num_layers - 1
        if is_last and embeddings:
            (hidden,) = spill(((compute(rows),) for rows in tracked(layer)), folder)
            compute = hidden.__getitem__
        stages = stages_of(conv, graph)
        kept = spill((stages.prepare(compute(rows), rows) for rows in tracked(layer)), folder)
        compute = _layer_output(stages, kept, graph, torch.nn.Identity() if is_last else model.act)
    for rows in tracked(model.num_layers):
        probabilities, classes = compute(rows).softmax(1).max(1)
        if len(overflowed := probabilities.isnan().nonzero()):
            node = graph.node_set().ids.id_of([rows.start + int(overflowed[0])]).item()
            raise ValueError(f"the scores of node {node!r} are not finite: look for huge features")
        yield Predicted(rows, classes, probabilities, hidden)


def _layer_output(
    stages: Stages, kept: tuple[Tensor, ...], graph: Graph, activation: Callable[[Tensor], Tensor]
) -> Rows:
    adjacency = graph.relation().adjacency
    offsets, indices = to_tensor(adjacency.offsets), to_tensor(adjacency.indices)

    def compute(rows: slice) -> Tensor:
        bounds = offsets[rows.start : rows.stop + 1]
        edges = Edges(bounds - bounds[0], indices[bounds[0] : bounds[-1]], None, adjacency.num_src)
        return activation(stages.combine(kept, edges, rows))

    return compute
