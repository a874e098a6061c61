"""NebulaGraph as a source of graphs and features."""

import logging

from edgewise.errors import needs_extra

with needs_extra("nebula"):
    from edgewise.nebula.source import Source

__all__ = ["Source"]

# With no handler, what the client logs would be printed, even about faults that are retried.
logging.getLogger("nebula3").addHandler(logging.NullHandler())
