"""A folder of shards as a `Graph`."""

from __future__ import annotations

import math
import pathlib
from typing import TYPE_CHECKING, Any, Self

from edgewise.columns import Columns
from edgewise.distributed import layout
from edgewise.distributed.cluster import Cluster
from edgewise.distributed.layout import Layout
from edgewise.distributed.parts import ShardedAdjacency, ShardedIds, ShardedRows
from edgewise.distributed.shard import as_numpy
from edgewise.graph import Graph, Path
from edgewise.graph import open as open_store
from edgewise.ids import Ids
from edgewise.parts import NodeSet, Relation
from edgewise.served import ServedColumn

if TYPE_CHECKING:
    from edgewise.distributed.actors import ActorOptions


class ShardedGraph(Graph):
    """A `Graph` whose edges, columns and ids stay in the shards, but for those that are read."""

    _cluster: Cluster

    def get_stats(self) -> dict[Any, list[int]]:
        """Each node type's and relation's count in each shard. An edge is its destination's."""
        about = self._cluster.layout
        counts = zip(
            [*self.node_sets, *self.relations], about.node_counts + about.edge_counts, strict=True
        )
        return {key: list(own) for key, own in counts}

    def get_traffic(self) -> dict[str, int]:
        """This process's `requests` so far, and the bytes of arrays `sent` and `received`."""
        return self._cluster.traffic()

    @property
    def actors(self) -> list[Any]:
        """Ray's handle for each shard."""
        return list(self._cluster.actors.handles)

    def close(self) -> None:
        """Ends the actors. They also end with the last copy of the graph, or with this process."""
        self._cluster.actors.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()


def open(
    folder: Path,
    address: str | None = None,
    *,
    timeout: float | None = 120,
    actor_options: ActorOptions = None,
) -> ShardedGraph:
    """Puts each shard of `edgewise partition` in a Ray actor.

    Args:
        folder: It has the same path on the machines that run the actors.
        address: Of a Ray cluster. By default: the Ray that this process has joined, the one that
            RAY_ADDRESS names, or else a new one on this machine.
        timeout: The seconds after which a shard that has not answered is an error, or None.
        actor_options: Ray's, or a function from a shard's number to them.
    """
    from edgewise.distributed.actors import Actors, join_ray

    folder = pathlib.Path(folder).absolute()
    about = Layout.read(folder)
    timeout = math.inf if timeout is None else timeout
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise ValueError(f"timeout is a number of seconds above 0 or None, not {timeout!r}")
    join_ray(address)
    actors = Actors(str(folder), about.stamp, about.num_shards, timeout, actor_options)
    try:
        return assemble(Cluster(folder, about, actors))
    except BaseException:
        actors.close()
        raise


def assemble(cluster: Cluster) -> ShardedGraph:
    cluster.ask_all("check")
    schema, node_sets, relations = open_store(cluster.folder / layout.SCHEMA), [], []
    for number, (name, nodes) in enumerate(schema.node_sets.items()):
        ids: Ids = ShardedIds(name, cluster, number)
        if cluster.layout.ids[number] == "index":
            ids = Ids(name, ids.count)
        node_sets.append(NodeSet(ids))
        _serve(cluster, layout.nodes_name(number), ids.count, nodes.data, node_sets[-1].data)
    for number, (edge_type, relation) in enumerate(schema.relations.items()):
        src, dst = map(schema.node_types.index, edge_type[::2])
        edges = ShardedAdjacency(cluster, number, (src, dst))
        relations.append(Relation(edge_type, edges, reverse_type=relation.reverse_type))
        _serve(
            cluster, layout.edges_name(number), edges.num_edges, relation.data, relations[-1].data
        )
    graph = ShardedGraph.__new__(ShardedGraph)
    graph._assemble(node_sets, relations, schema.gdata)
    vars(graph)["_cluster"] = cluster
    return graph


def _serve(cluster: Cluster, part: str, count: int, schema: Columns, data: Columns) -> None:
    for name, like in schema.raw.items():
        stored, none = layout.column_name(part, name), as_numpy(like.values).copy()
        rows = ShardedRows(cluster, part, stored, like.dtype, none)
        shape = count, *like.shape[1:]
        data.raw[name] = ServedColumn(rows, shape, like.dtype, like.kind, like.strings)
