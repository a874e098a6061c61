"""A stand-in for a NebulaGraph 3.x cluster, which the unmodified Python client can talk to.

It follows the server's source and acceptance tests, for the statements that it knows. It has never
been compared with a running server.
"""

from nebula_standin.cluster import StandIn

__all__ = ["StandIn"]
