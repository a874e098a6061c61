"""Edges that one rank of each host works out, and that all its ranks then map from one file."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import edgewise
from edgewise import _core
from edgewise.adjacency import Adjacency
from edgewise.arrays import to_numpy
from edgewise.columns import Columns
from edgewise.graph import Graph
from edgewise.ids import Ids
from edgewise.parts import EdgeType, NodeSet, Relation
from edgewise.training.messages import message_graph
from edgewise.training.team import Team

type Graphs = dict[str, Graph]

_ROOM_FOR_AN_EDGE = 64  # both ways it takes 8 bytes, and most memory should cache features


class _Place(NamedTuple):
    """Where a relation's edges lie."""

    is_stored: bool  # or else in the new file
    key: EdgeType
    reverse_type: EdgeType | None


class _Layout(NamedTuple):
    path: Path
    relations: dict[str, dict[EdgeType, _Place]]


def once_per_host(make: Callable[[Path | None], Graphs], store: Graph, team: Team) -> Graphs:
    """`make` gives graphs of the store's nodes, with no columns but their own `gdata`. It may keep
    new edges in the folder that it is given."""
    path = team.scratch / f".edgewise-{secrets.token_hex(8)}.ew"
    graphs, layout = None, None
    try:
        if team.local_size == 1:
            is_small = _core.fits_in_memory(_ROOM_FOR_AN_EDGE * store.num_edges)
            graphs = make(None if is_small else team.scratch)
        elif team.local_rank == 0:
            layout = _save(make(team.scratch), store, path)
            edgewise.trim_memory()
        for host, offered in team.gather((team.host, layout)):
            if offered and host == team.host:
                path, graphs = offered.path, _open(offered, store)
        team.gather(None)  # all have mapped it, so whichever rank is first removes its name
    finally:
        path.unlink(missing_ok=True)
    assert graphs is not None
    return graphs


def _save(graphs: Graphs, store: Graph, path: Path) -> _Layout:
    known = {_identity(own.adjacency): (True, key) for key, own in store.relations.items()}
    layout, new, columns = _Layout(path, {}), [], Columns("the graph", None)
    for name, graph in graphs.items():
        places = layout.relations[name] = {}
        for (src, _, dst), relation in graph.relations.items():
            if (identity := _identity(relation.adjacency)) not in known:
                key = src, str(len(known)), dst
                known[identity] = False, key
                new.append(Relation(key, relation.adjacency))
            places[relation.edge_type] = _Place(*known[identity], relation.reverse_type)
        columns.raw |= {f"{name}.{own}": column for own, column in graph.gdata.raw.items()}
    counts = {name: nodes.num_nodes for name, nodes in store.node_sets.items()}
    nameless = (NodeSet(Ids(name, n)) for name, n in counts.items())
    Graph.assemble(nameless, new, columns).save(path)
    return layout


def _open(layout: _Layout, store: Graph) -> Graphs:
    file, graphs = edgewise.open(layout.path), {}
    for name, places in layout.relations.items():
        graphs[name] = graph = message_graph(store, undirected=False)
        graph.relations.clear()
        for edge_type, place in places.items():
            edges = (store if place.is_stored else file).relations[place.key].adjacency
            graph.relations[edge_type] = Relation(edge_type, edges, reverse_type=place.reverse_type)
        for spelled, column in file.gdata.raw.items():
            if spelled.startswith(f"{name}."):
                graph.gdata.raw[spelled.removeprefix(f"{name}.")] = column
    return graphs


def _identity(adjacency: Adjacency) -> tuple[Any, ...]:
    """Two handles may be of the same arrays."""
    return tuple(to_numpy(array).ctypes.data for array in (adjacency.offsets, adjacency.indices))
