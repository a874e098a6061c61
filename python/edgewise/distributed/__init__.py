"""A graph in shards, which Ray actors hold."""

from edgewise.distributed.cutting import partition
from edgewise.distributed.graph import ShardedGraph, open
from edgewise.errors import ShardError

__all__ = ["ShardError", "ShardedGraph", "open", "partition"]
