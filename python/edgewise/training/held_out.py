"""The links that validation and testing are to find, and the graphs that do not give them away."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

import edgewise
from edgewise.adjacency import Adjacency
from edgewise.columns import Kind
from edgewise.derived.edge_subsets import rebuilt
from edgewise.derived.reverses import named_reverses
from edgewise.errors import NotFoundError
from edgewise.graph import Graph
from edgewise.parts import EdgeType, Relation
from edgewise.training.messages import message_graph, spelled
from edgewise.training.settings import Settings
from edgewise.training.sharing import Graphs, once_per_host
from edgewise.training.split import PARTS
from edgewise.training.team import ALONE, Team


class HeldOut(NamedTuple):
    graphs: dict[str, Graph]  # by part: the messages that it may see, with no columns
    links: dict[str, Tensor]  # by part: sources and destinations
    all_links: Relation
    two_way: bool  # each link stands for its reverse too, and `links` has both


def relation_named(graph: Graph, name: str | None) -> EdgeType:
    """By its name or its triple. Without a name, the only one that is no other's reverse."""
    matches = [
        key
        for key, relation in graph.relations.items()
        if (
            name in (key[1], spelled(key))
            if name is not None
            else not (relation.reverse_type and key[1] == f"rev_{relation.reverse_type[1]}")
        )
    ]
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(map(spelled, matches or graph.edge_types))
    if not matches:
        raise NotFoundError(f"there is no relation {name!r}, only {choices}")
    raise ValueError(f"the links to predict could be {choices}: choose with --edge-type")


def hold_out(store: Graph, edge_type: EdgeType, settings: Settings, team: Team = ALONE) -> HeldOut:
    two_way = edge_type in named_reverses(store, edge_type, None) or (
        settings.undirected and edge_type[0] == edge_type[2]
    )
    made = once_per_host(
        lambda folder: _split(store, edge_type, settings, two_way, folder), store, team
    )
    links = {part: made["all"].gdata[part] for part in PARTS}
    graphs = {"train": made["train"], "val": made["train"].copy(), "test": made["test"]}
    return HeldOut(graphs, links, made["all"][edge_type], two_way)


def _split(
    store: Graph, edge_type: EdgeType, settings: Settings, two_way: bool, folder: Path | None
) -> Graphs:
    """The messages of "train" and "test", and "all", which has each part's links as a column."""
    timed = _with_times_alone(store, edge_type, settings.time)
    splits = edgewise.split_links(timed, edge_type, time_attr=settings.time, seed=settings.seed)
    links = {part: split.edge_label_index for part, split in zip(PARTS, splits, strict=True)}
    if two_way:
        count = store[edge_type[0]].num_nodes
        links = {
            part: Graph(own, count).to_undirected(False).edge_index for part, own in links.items()
        }
    unseen = {"test": links["test"], "train": torch.cat([links["val"], links["test"]], 1)}
    graphs = {
        part: message_graph(
            _without_echoes(split.graph, edge_type, unseen[part]),
            settings.undirected,
            folder,
        )
        for part, split in zip(PARTS, splits, strict=True)
        if part in unseen
    }
    # Negatives that avoided the held-out links too would tell training where those are.
    graphs["train"][edge_type].split_from = None
    graphs["all"] = message_graph(store, two_way, folder)
    for part, own in links.items():
        graphs["all"].gdata[part] = own
    return graphs


def _with_times_alone(store: Graph, edge_type: EdgeType, time: str | None) -> Graph:
    """The store with no column but the edges' times, under the name as the user spelled it."""
    timed = message_graph(store, undirected=False)
    for key, relation in store.relations.items() if time else ():
        if time and (name := relation.data.spelling_of(time)) is not None:
            if name in relation.data.raw and relation.data.raw[name].kind == Kind.TEXT:
                raise ValueError(
                    f"the column {name!r} of {spelled(key)} holds text or has gaps: import it with "
                    "--time, and --date-format if need be"
                )
            timed[key].data[time] = relation.data.raw.get(name) or relation.data[name]
        elif key == edge_type:
            has = [n for own, c in relation.data.raw.items() for n in c.fields or [own]]
            raise NotFoundError(f"{spelled(key)} has no column {time!r} for --time, only {has}")
    return timed


def _without_echoes(graph: Graph, edge_type: EdgeType, unseen: Tensor) -> Graph:
    """Another relation between the same types may repeat a link, as `likes` does `rates`. So its
    edges that join a held-out pair are left out too."""
    src, _, dst = edge_type
    width = graph[dst].num_nodes
    keys = unseen[0] * width + unseen[1]
    graph = graph.copy()
    for key, relation in graph.relations.items():
        if key == edge_type or key == graph[edge_type].reverse_type or {*key[::2]} != {src, dst}:
            continue
        ends = relation.edge_index
        echoes = torch.zeros(relation.num_edges, dtype=torch.bool)
        for first, second in ((0, 1), (1, 0)):
            if (key[2 * first], key[2 * second]) == (src, dst):
                echoes |= torch.isin(ends[first] * width + ends[second], keys)
        counts = relation.adjacency.num_src, relation.adjacency.num_dst
        kept = Adjacency.from_coo(ends[0, ~echoes], ends[1, ~echoes], *counts)
        graph.relations[key] = rebuilt(relation, kept, {})
    return graph
