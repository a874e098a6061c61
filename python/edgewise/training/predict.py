"""From a store and a run to a table of predictions."""

from __future__ import annotations

from pathlib import Path

import edgewise
from edgewise.training.drafts import check_writable
from edgewise.training.features import Features
from edgewise.training.layerwise import predict_blocks
from edgewise.training.output import check_output_target, write_predictions
from edgewise.training.progress import Display
from edgewise.training.runs import load_run
from edgewise.training.task import check_supported, message_graph


def predict(
    store: Path,
    folder: Path,
    out: Path,
    display: Display,
    embeddings: bool = False,
    scratch: Path | None = None,
) -> None:
    check_output_target(out)
    run = load_run(folder)
    if embeddings and run.model.num_layers == 1:
        raise ValueError("a model of one layer has no hidden layer to take embeddings from")
    graph = edgewise.open(store)
    check_supported(graph)
    nodes = graph.node_set()
    features = Features.matching(nodes, run.feature_widths)
    check_writable(out.resolve().parent)
    scratch = scratch or out.resolve().parent
    check_writable(scratch)

    edges = message_graph(graph, run.settings.undirected, scratch)
    edgewise.trim_memory()
    blocks = predict_blocks(
        run.model,
        edges,
        lambda rows: features.block(rows, run.scaling),
        scratch,
        display,
        embeddings,
    )
    if escaped := write_predictions(out, blocks, nodes.ids, run.classes):
        display.say(
            f"Note: put ' before text that a spreadsheet would run as a formula ({escaped:,} in "
            "all); Parquet output keeps it as it is"
        )
    display.say(f"Wrote {out}: predictions for {nodes.num_nodes:,} nodes")
