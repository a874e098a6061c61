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
    scratch: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where layers spill.", show_default="beside FILE"),
    ] = None,
) -> None:
    """Write each node's id, predicted class and its probability."""
    from edgewise.training.predict import predict
    from edgewise.training.progress import display

    with display() as shown:
        predict(store, run, out, shown, embeddings, scratch)
