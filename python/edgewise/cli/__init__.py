"""The `edgewise` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import os
import re
import sys
from typing import Any

import typer

from edgewise.cli import importing, inspecting, partitioning, predicting, training
from edgewise.errors import EXPECTED

app = typer.Typer(
    help="Train graph neural networks on graphs that live in tables.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("import", cls=importing.ImportCommand)(importing.import_)
app.command()(inspecting.info)
app.command()(inspecting.verify)
app.command()(training.train)
app.command()(predicting.predict)
app.command()(partitioning.partition)


# Typer has it from Click, or from its own copy of Click, under no public name.
_UsageError: Any = typer.BadParameter.__base__


def main() -> None:
    # Otherwise a third of PyTorch's import, and more at exit, goes on looking for garbage in it.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # PyTorch's idle threads spin 100 times longer, which triples the work of a busy machine.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], "edgewise", standalone_mode=False) or 0)
    except _UsageError as error:
        command = error.ctx.command_path if error.ctx else "edgewise"
        cause = f"{' '.join(error.format_message().split())} ({command} --help lists the choices)"
    except typer.Abort:
        cause = "the input has ended"
    except EXPECTED as error:
        cause = str(error)
    except RuntimeError as error:  # which PyTorch raises in place of MemoryError
        if not (wanted := re.search(r"(?i)tried to allocate ([\d.]+ \w+)", str(error))):
            raise
        cause = f"out of memory: cannot allocate {wanted[1]}"
    sys.exit(f"edgewise: {cause}")
