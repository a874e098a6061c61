"""The options of the commands that read features which a snapshot left in the database."""

from typing import Annotated, Any

import typer

from edgewise.databases.remote import CACHE_SIZE, Deleted

_PANEL = "Remote features"
CACHE_MB = CACHE_SIZE >> 20

Address = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="ADDRESS",
        help="The database.",
        show_default="the one that the store names",
        rich_help_panel=_PANEL,
    ),
]
CacheMegabytes = Annotated[
    int, typer.Option(min=0, help="The memory for fetched rows.", rich_help_panel=_PANEL)
]
DeletedNodes = Annotated[
    Deleted, typer.Option(help="For a node that has left the database.", rich_help_panel=_PANEL)
]


def remote_options(source: str | None, cache_mb: int, deleted: Deleted) -> dict[str, Any]:
    return {"source": source, "cache_size": cache_mb << 20, "deleted": deleted}
