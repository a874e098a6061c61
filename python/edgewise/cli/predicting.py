"""`edgewise predict`."""

from pathlib import Path
from typing import Annotated

import typer

from edgewise.cli.inspecting import Store


def predict(
    store: Store,
    run: Annotated[Path, typer.Argument(help="A folder that train wrote.", show_default=False)],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A .csv or .parquet to write.", show_default=False)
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
        typer.Option(metavar="FOLDER", help="Where layers spill.", show_default="beside FILE"),
    ] = None,
) -> None:
    """Write each node's predicted class or number, or its best new links, by id."""
    from edgewise.training.predict import predict
    from edgewise.training.progress import display

    with display() as shown:
        predict(store, run, out, shown, embeddings, scratch, top_k)
