"""The sampled neighbourhoods of links to predict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise import _core
from edgewise.adjacency import Adjacency, edge_list
from edgewise.arrays import is_tensor, to_numpy, to_tensor
from edgewise.columns import Column
from edgewise.derived.link_split import LinkSplit
from edgewise.derived.reverses import copies_of, named_reverses
from edgewise.graph import Graph, check_graph
from edgewise.loaders.base import Device, Loader
from edgewise.loaders.neighborhood import Fanouts, Neighborhood
from edgewise.loaders.neighbors import seed_times
from edgewise.loaders.origin import HiddenEdges
from edgewise.parts import EdgeType, Relation
from edgewise.selection import select
from edgewise.times import times_of

if TYPE_CHECKING:
    from torch import Tensor

    from edgewise._core import Array, Handle

_MODES = (None, "binary", "triplet")  # ew_negative_mode
_HIDE_LINKS, _HIDE_REVERSES = 1, 2


class LinkNeighborLoader(Loader):
    """Yields the sampled neighbourhood of each batch of links, with the links' ends first.

    The arguments that are not listed here are those of `NeighborLoader`.

    Args:
        data: The graph, or one part of `split_links`, which also gives the links and their times.
        edge_label_index: The links as a 2 x N array, or None for every edge. With several
            relations: the relation, or a pair of the relation and its links.
        edge_label: A label for each link. With binary negatives, which get 0, labels that start
            at 0 are raised by 1, as in PyG.
        edge_label_time: With `time_attr`, each link's time. For every edge, it is the edge's own.
        neg_sampling: "binary", "triplet", or a dict of such a `mode` and an `amount` for each link.
        neg_sampling_ratio: Binary negatives in that amount.
        hide_links: Keeps the batch's pairs and their reverses out of its edges.
        rev_edge_types: Relations that hold such reverses, beyond those that are found.
        true_edges: A graph with more edges that a negative must not be.
    """

    def __init__(
        self,
        data: Graph | LinkSplit,
        num_neighbors: Fanouts,
        edge_label_index: Any = None,
        edge_label: Any = None,
        edge_label_time: Any = None,
        *,
        batch_size: int = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        hide_links: bool = True,
        rev_edge_types: Any = None,
        true_edges: Graph | None = None,
        replace: bool = False,
        subgraph_type: str = "directional",
        disjoint: bool = False,
        edge_dir: str = "in",
        weight_attr: str | None = None,
        weight_strategy: str = "random",
        time_attr: str | None = None,
        temporal_strategy: str = "uniform",
        seed: int | None = None,
        columns: Iterable[str] | None = None,
        transform: Callable[[Graph], Any] | None = None,
        distributed: bool = False,
        device: Device = None,
    ):
        if isinstance(data, LinkSplit):
            if edge_label_index is not None:
                raise TypeError("a split has its own links: pass its graph with other links")
            edge_label_index = data.edge_type, data.edge_label_index
            if time_attr is not None and edge_label_time is None:
                edge_label_time = data.times_in(time_attr)
            data = data.graph
        graph = check_graph(data)
        drawing = replace, subgraph_type, disjoint, edge_dir, weight_attr, weight_strategy
        self._neighborhood = Neighborhood(
            graph, num_neighbors, *drawing, time_attr, temporal_strategy
        )
        relation, given = read_links(graph, edge_label_index)
        self._edge_type = edge_type = relation.edge_type
        links = to_numpy(relation.adjacency.to_coo()) if given is None else given
        times = self._neighborhood.times
        if times is not None and edge_label_time is None and given is None:
            edge_label_time = times.values.get(edge_type)
        self._times, seeds = seed_times(times, edge_label_time, "edge_label_time", links.T)
        super().__init__(
            graph,
            seeds,
            batch_size,
            shuffle,
            drop_last,
            seed,
            columns,
            transform,
            distributed,
            device,
        )

        self._mode, self._amount = _negatives(neg_sampling, neg_sampling_ratio)
        self._labels = _labels(edge_label, len(seeds), self._mode)
        reverses = named_reverses(graph, edge_type, rev_edge_types)
        self._hides = _hides(graph, edge_type, reverses) if hide_links else {}
        self._true_edges = (
            _true_edges(relation, given, true_edges, edge_type in reverses) if self._mode else []
        )
        self._sampler = self._make_sampler()

    def with_links(self, links: Any, labels: Tensor | None, times: Any) -> LinkNeighborLoader:
        """This loader for other links of the relation, with no set-up. Labels stay as they are."""
        _, ends = read_links(self.data, (self._edge_type, links))
        assert ends is not None
        shown, seeds = seed_times(self._neighborhood.times, times, "edge_label_time", ends.T)
        twin = self._twin(seeds)
        twin._times = shown
        twin._labels = _labels(None, len(seeds), self._mode) if labels is None else labels
        return twin

    def _make_sampler(self) -> Handle:
        times, types = self._neighborhood.times, self._edge_type[::2]
        src_type, dst_type = map(self.data.node_types.index, types)
        src_times, dst_times = (times_of(times, name) for name in types)
        return _core.link_sampler(
            self._neighborhood.parts([edges for edges in self._true_edges if edges.is_served]),
            src_type,
            dst_type,
            np.array([self._hides.get(name, 0) for name in self.data.relations], np.uint8),
            _MODES.index(self._mode),
            self._amount,
            [edges.handle for edges in self._true_edges if not edges.is_served],
            src_times,
            dst_times,
        )

    def _finish(self, batch: Graph, extras: dict[str, Array]) -> None:
        relation, index = batch.relations[self._edge_type], to_tensor(extras["edge_label_index"])
        src, dst = (batch.node_sets[name] for name in self._edge_type[::2])
        chosen = to_tensor(extras["input_id"])
        count, pairs = chosen.shape[0], index.shape[1]
        relation.attach(input_id=chosen)
        if self._mode == "triplet":
            negatives, pairs = index[1, count:].view(count, int(self._amount)).squeeze(1), count
            src.attach(src_index=index[0, :count])
            dst.attach(dst_pos_index=index[1, :count], dst_neg_index=negatives)
        else:
            relation.attach(edge_label_index=index)
        if self._labels is not None:
            labels = self._labels.new_zeros(pairs, *self._labels.shape[1:])
            labels[:count] = self._labels[chosen]
            relation.attach(edge_label=labels)
        if self._times is not None:
            repeats = -(-pairs // max(count, 1))
            relation.attach(edge_label_time=self._times[chosen].repeat(repeats)[:pairs])
        self._neighborhood.mark(batch)
        if self._times is None and relation.drawn_from is not None:
            self._mark_hidden(batch, (src.n_id, dst.n_id), index.clone())

    def _mark_hidden(self, batch: Graph, nodes: tuple[Tensor, Tensor], index: Tensor) -> None:
        for edge_type, flags in self._hides.items():
            relation = batch.relations[edge_type]
            ways = [step for flag, step in ((_HIDE_LINKS, 1), (_HIDE_REVERSES, -1)) if flag & flags]
            hidden = HiddenEdges(relation.drawn_from.relation.adjacency, nodes, index, ways)
            relation.drawn_from = relation.drawn_from._replace(hidden=hidden)

    def _settings(self) -> dict[str, Any]:
        return {
            "edge_type": list(self._edge_type),
            "neg_sampling": [self._mode, self._amount],
            "hide_links": sorted(map(str, self._hides)),
            **self._neighborhood.settings(),
        }


def read_links(graph: Graph, given: Any) -> tuple[Relation, NDArray[Any] | None]:
    def is_name(value: Any) -> bool:
        is_triple = isinstance(value, tuple) and len(value) == 3
        return isinstance(value, str) or (is_triple and isinstance(value[0], str))

    name = None
    if is_name(given):
        name, given = given, None
    elif isinstance(given, tuple) and len(given) == 2 and is_name(given[0]):
        name, given = given
    relation = graph.relation(name)
    if given is None:
        return relation, None
    links = np.stack(edge_list(given)).astype(np.int64, copy=False)
    for ends, node_type in zip(links, relation.edge_type[::2], strict=True):
        select(graph.node_sets[node_type], ends, "edge_label_index")
    return relation, links


def _negatives(given: Any, ratio: float | None) -> tuple[str | None, float]:
    if given is not None and ratio is not None:
        raise TypeError("give neg_sampling or neg_sampling_ratio, not both")
    if given is None:
        return ("binary", float(ratio)) if ratio else (None, 0.0)
    if isinstance(given, str | tuple | list):
        values = [given] if isinstance(given, str) else given
        given = dict(zip(("mode", "amount"), values, strict=False))
    elif hasattr(given, "mode"):  # PyG's NegativeSampling
        given = vars(given)
    elif not isinstance(given, Mapping):
        raise TypeError(
            f"neg_sampling is 'binary', 'triplet' or dict(mode=..., amount=...), not {given!r}"
        )
    fields = dict(given)
    mode, amount = fields.pop("mode", None), fields.pop("amount", 1)
    mode = getattr(mode, "value", mode)
    if mode not in _MODES[1:]:
        raise ValueError(f"the mode of neg_sampling is 'binary' or 'triplet', not {mode!r}")
    if unknown := [name for name, value in fields.items() if value is not None]:
        raise ValueError(f"neg_sampling has a mode and an amount, but no {unknown[0]!r}")
    return mode, float(amount)


def _labels(given: Any, count: int, mode: str | None) -> Tensor | None:
    import torch

    if given is None:
        return torch.ones(1).expand(count) if mode == "binary" else None
    if mode == "triplet":
        raise ValueError("triplet negatives take no edge_label")
    labels = Column.of(given).read()
    if not is_tensor(labels) or labels.shape[:1] != (count,):
        raise ValueError(
            f"expected a number as the edge_label of each of {count} links, "
            f"not {labels.dtype} of shape {tuple(labels.shape)}"
        )
    return labels + 1 if mode == "binary" and count and labels.min() == 0 else labels


def _hides(graph: Graph, edge_type: EdgeType, reverses: list[EdgeType]) -> dict[EdgeType, int]:
    """Between nodes of one type, the opposite edge gives a link away even in a directed graph."""
    copies = copies_of(graph, edge_type, reverses)
    if edge_type[0] == edge_type[2]:
        return dict.fromkeys(copies + reverses, _HIDE_LINKS | _HIDE_REVERSES)
    return {**dict.fromkeys(copies, _HIDE_LINKS), **dict.fromkeys(reverses, _HIDE_REVERSES)}


def _true_edges(
    relation: Relation, links: NDArray[Any] | None, more: Graph | None, undirected: bool
) -> list[Adjacency]:
    known = [relation.split_from or relation.adjacency]
    if more is not None:
        known.append(check_graph(more).relation(relation.edge_type).adjacency)
    if links is not None:
        src, dst = np.concatenate([links, links[::-1]], axis=1) if undirected else links
        known.append(Adjacency.from_coo(src, dst, known[0].num_src, known[0].num_dst))
    return list(dict.fromkeys(known))
