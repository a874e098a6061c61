"""`edgewise partition`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from edgewise.cli.inspecting import Store, count_of


def partition(
    store: Store,
    folder: Annotated[Path, typer.Argument(help="The folder to write.", show_default=False)],
    parts: Annotated[int, typer.Option(metavar="N", help="How many shards.", show_default=False)],
    method: Annotated[
        Literal["auto", "metis", "hash"],
        typer.Option(help="auto is metis up to 50 million nodes and edges."),
    ] = "auto",
) -> None:
    """Cut a store into shards, for edgewise.distributed.open."""
    from edgewise.distributed import partition
    from edgewise.stores.opening import open_one

    graph = open_one(store)
    made = partition(graph, folder, parts, method, progress=True)
    for shard in range(parts):
        nodes, edges = (
            sum(own[shard] for own in by_type) for by_type in (made.node_counts, made.edge_counts)
        )
        print(f"Shard {shard}: {count_of(nodes, 'node')}, {count_of(edges, 'incoming edge')}")
    share = made.edge_cut / max(graph.num_edges, 1)
    print(f"Edge cut by {made.method}: {made.edge_cut:,} of {graph.num_edges:,} ({share:.1%})")
    print(f"Wrote {folder}: {count_of(parts, 'shard')}")
