"""The `edgewise` command. Each subcommand imports what it needs only when it runs."""

import sys

import typer

from edgewise.cli import importing, inspecting, partitioning, predicting, training
from edgewise.errors import EXPECTED

app = typer.Typer(
    help="Train graph neural networks on graphs that live in tables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("import", cls=importing.ImportCommand)(importing.import_)
app.command()(inspecting.info)
app.command()(inspecting.verify)
app.command()(training.train)
app.command()(predicting.predict)
app.command()(partitioning.partition)


def main() -> None:
    try:
        app(prog_name="edgewise")
    except EXPECTED as error:
        sys.exit(f"edgewise: {error}")
