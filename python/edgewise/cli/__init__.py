"""The `edgewise` command. Each subcommand imports what it needs only when it runs."""

import atexit
import gc
import os
import re
import sys
from typing import Any

import typer

from edgewise.cli import importing, inspecting, partitioning, predicting, training
from edgewise.cli.commands import Command, Group, ImportCommand
from edgewise.errors import EXPECTED

app = typer.Typer(
    help="Train graph neural networks on graphs that live in tables.",
    cls=Group,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("import", cls=ImportCommand)(importing.import_)
app.command(cls=Command)(inspecting.info)
app.command(cls=Command)(inspecting.verify)
app.command(cls=Command)(training.train)
app.command(cls=Command)(predicting.predict)
app.command(cls=Command)(partitioning.partition)


# Typer has it from Click, or from its own copy of Click, under no public name.
_UsageError: Any = typer.BadParameter.__base__


def _leave_garbage() -> None:
    if "triton" not in sys.modules:  # which would report its objects as leaks, at length
        gc.freeze()


def main() -> None:
    # Otherwise a third of PyTorch's import, and more at exit, goes on looking for garbage in it.
    gc.set_threshold(50_000)
    atexit.register(_leave_garbage)
    # PyTorch's idle threads spin 100 times longer, which triples the work of a busy machine.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], "edgewise", standalone_mode=False) or 0)
    except _UsageError as error:
        command = error.ctx.command_path if error.ctx else "edgewise"
        message = " ".join(error.format_message().split()).replace("Value error, ", "", 1)
        cause = f"{message} ({command} --help lists the choices)"
    except typer.Abort:
        cause = "the input has ended"
    except EXPECTED as error:
        cause = str(error)
    except RuntimeError as error:  # which PyTorch raises in place of MemoryError
        if not (wanted := re.search(r"(?i)tried to allocate ([\d.]+ \w+)", str(error))):
            raise
        cause = f"out of memory: cannot allocate {wanted[1]}"
    sys.exit(f"edgewise: {cause}")
