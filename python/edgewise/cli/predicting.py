"""`edgewise predict`."""

from pathlib import Path
from typing import Annotated

import typer

from edgewise.cli.inspecting import Store
from edgewise.cli.remote import CACHE_MB, Address, CacheMegabytes, DeletedNodes, remote_options


def predict(
    store: Store,
    run: Annotated[Path, typer.Argument(help="A folder that train wrote.", show_default=False)],
    out: Annotated[
        str,
        typer.Option(
            metavar="FILE|ADDRESS",
            help="A .csv, a .parquet or a database to write to.",
            show_default=False,
        ),
    ],
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Add each node's last hidden layer.")
    ] = False,
    top_k: Annotated[
        int | None,
        typer.Option(metavar="K", help="New links for each source.", show_default="as in training"),
    ] = None,
    scratch: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="Where layers spill.", show_default="beside FILE or RUN"
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="NAME", help="Keeps these results apart from others in a database."
        ),
    ] = None,
    source: Address = None,
    cache_mb: CacheMegabytes = CACHE_MB,
    deleted: DeletedNodes = "error",
) -> None:
    """Write each node's predicted class or number, or its best new links, by id."""
    from edgewise.progress import display
    from edgewise.training.predict import predict

    with display() as shown:
        predict(
            store,
            run,
            out,
            shown,
            embeddings,
            scratch,
            top_k,
            name,
            **remote_options(source, cache_mb, deleted),
        )
