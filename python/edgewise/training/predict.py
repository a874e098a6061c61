"""From a store and a run to a table of predictions."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import edgewise
from edgewise.databases.addresses import is_address
from edgewise.drafts import check_writable
from edgewise.graph import Graph
from edgewise.progress import Display
from edgewise.stores.opening import open_one
from edgewise.training.blocks import Rows
from edgewise.training.features import Features
from edgewise.training.goals import Links
from edgewise.training.layerwise import infer, output_blocks
from edgewise.training.messages import check_store, message_graph, named_as, restricted
from edgewise.training.output import Block, check_output_target, write_predictions
from edgewise.training.ranking import Candidates, Scorer, infer_scorer
from edgewise.training.runs import Run, load_run
from edgewise.training.vectors import Matched


def predict(
    store: Path,
    folder: Path,
    out: str,
    display: Display,
    embeddings: bool = False,
    scratch: Path | None = None,
    top_k: int | None = None,
    name: str | None = None,
    **remote: Any,
) -> None:
    """`out` is a file or a database's address, and `remote` has `edgewise.open`'s options."""
    run = load_run(folder)
    goal = run.goal
    database = None
    if is_address(out):
        from edgewise.training.write_back import DatabaseOutput

        database = DatabaseOutput(out, goal, name)
    elif name is not None:
        raise ValueError("--name is for writing to a database")
    else:
        check_output_target(Path(out), goal.header)
    if embeddings and isinstance(goal, Links):
        raise ValueError("--embeddings adds to a row for each node, and this run predicts links")
    if embeddings and run.model.num_layers == 1:
        raise ValueError("a model of one layer has no hidden layer to take embeddings from")
    # The settings check it, and that the run predicts links.
    settings = run.settings if top_k is None else dataclasses.replace(run.settings, top_k=top_k)
    graph = open_one(store, **remote)
    check_store(graph)
    graph = named_as(graph, run.edge_types)
    inputs = _inputs(run, graph, display)
    if not database:
        check_writable(Path(out).resolve().parent)
    scratch = scratch or (folder if database else Path(out)).resolve().parent
    check_writable(scratch)

    edges = restricted(message_graph(graph, settings.undirected, scratch), run.edge_types)
    edgewise.trim_memory()
    blocks: Iterable[Block]
    if isinstance(goal, Links):
        scorer = infer_scorer(run.model, goal, edges, inputs, run.inputs, scratch, display)
        blocks, hidden = _new_links(goal, edges, scorer, settings.top_k, display), None
        count = graph.node_set(goal.edge_type[0]).num_nodes
        content = f"up to {settings.top_k:,} new links for each of {count:,} nodes"
    else:
        nodes = graph.node_set(goal.node_type)
        result = infer(run.model, edges, inputs, [goal.node_type], scratch, display, embeddings)
        blocks = (
            {"id": nodes.ids.id_of(np.arange(rows.start, rows.stop)), **goal.columns(scores)}
            for rows, scores in output_blocks(result, nodes, display)
        )
        hidden = result.embeddings.get(goal.node_type)
        content = f"predictions for {nodes.num_nodes:,} nodes"
    if database:
        out = database.source.address
        if gone := database.write(blocks, hidden):
            display.say(f"Note: rows left out, as the database lacks their nodes: {gone:,}")
    elif escaped := write_predictions(Path(out), goal.header, blocks, hidden):
        display.say(
            f"Note: put ' before text that a spreadsheet would run as a formula ({escaped:,} in "
            "all); Parquet output keeps it as it is"
        )
    display.say(f"Wrote {out}: {content}")


def _new_links(
    goal: Links, graph: Graph, scorer: Scorer, k: int, display: Display
) -> Iterator[Block]:
    candidates = Candidates(graph[goal.edge_type])
    sources, destinations = (graph.node_set(name).ids for name in goal.edge_type[::2])
    blocks = candidates.blocks(sources.count, k)
    for rows in display.track(blocks, len(blocks), "Ranking"):
        best = candidates.best(scorer, rows, k)
        yield {
            "src": sources.id_of(best.src),
            "dst": destinations.id_of(best.dst),
            "rank": best.rank.numpy(),
            "score": best.score.numpy(),
        }


def _inputs(run: Run, graph: Graph, display: Display) -> dict[str, Rows]:
    """Each node type's features, matched by name, or its learned vectors, matched by id."""
    for name in (*run.inputs, *run.vectors.node_types):
        if name not in graph.node_sets:
            raise ValueError(
                f"the store lacks the node type {name!r} that the model was trained on; "
                f"it has {', '.join(graph.node_types)}"
            )
    inputs: dict[str, Rows] = {}
    for name, (widths, scaling) in run.inputs.items():
        features = Features.matching(graph.node_set(name), widths)
        inputs[name] = functools.partial(features.block, scaling=scaling)
    for name, learnt in run.vectors.node_sets.items():
        matched = Matched(learnt, graph.node_set(name).ids)
        inputs[name] = matched.rows
        if matched.num_new:
            display.say(
                f"Note: {name!r} nodes that training did not have, and that are known only by "
                f"their neighbours: {matched.num_new:,}"
            )
    return inputs
