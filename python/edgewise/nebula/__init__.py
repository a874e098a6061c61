"""NebulaGraph as a source of graphs and features."""

import importlib.util
import logging

for _module in ("nebula3", "pyarrow"):
    if importlib.util.find_spec(_module) is None:
        raise ModuleNotFoundError(
            f"NebulaGraph needs {_module}: pip install 'edgewise[nebula]'", name=_module
        )

from edgewise.nebula.source import Source  # noqa: E402

__all__ = ["Source"]

# With no handler, what the client logs would be printed, even about faults that are retried.
logging.getLogger("nebula3").addHandler(logging.NullHandler())
