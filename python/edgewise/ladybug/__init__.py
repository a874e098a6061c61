"""Ladybug, the embedded graph database, as a source."""

from edgewise.errors import needs_extra

with needs_extra("ladybug"):
    from edgewise.ladybug.source import Source

__all__ = ["Source"]
