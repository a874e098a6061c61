"""Splitting a relation's links into those to train on, to validate on and to test on."""

from __future__ import annotations

import dataclasses
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from edgewise.arrays import to_numpy, to_tensor
from edgewise.columns import Columns
from edgewise.derived.edge_subsets import with_edges
from edgewise.derived.reverses import copies_of, named_reverses
from edgewise.errors import NotFoundError
from edgewise.graph import Graph, check_graph
from edgewise.loaders.base import seed_or_drawn
from edgewise.parts import EdgeType, Relation
from edgewise.times import Times, times_of

if TYPE_CHECKING:
    from torch import Tensor

_TRAIN, _VAL, _TEST = range(3)


@dataclasses.dataclass(frozen=True, eq=False)
class LinkSplit:
    """Links to predict, and the graph that may be used to predict them."""

    graph: Graph
    edge_type: EdgeType
    edge_label_index: Tensor
    e_id: Tensor  # of each link, in the graph that was split
    edge_label_time: Tensor | None
    time_attr: str | None = None  # the column that those times are from
    _columns: Columns | None = dataclasses.field(default=None, repr=False)  # by `e_id`

    def times_in(self, name: str) -> Tensor | None:
        """The links' own values of that edge column, or else their `edge_label_time`."""
        if name == self.time_attr or self._columns is None or name not in self._columns:
            return self.edge_label_time
        times: Tensor = self._columns[name][self.e_id]
        return times


def split_links(
    data: Graph,
    edge_type: EdgeType | str | None = None,
    num_val: float = 0.1,
    num_test: float = 0.1,
    *,
    time_attr: str | None = None,
    rev_edge_types: Any = None,
    seed: int | None = None,
) -> tuple[LinkSplit, LinkSplit, LinkSplit]:
    """The training, validation and test parts. The first two have the training edges as their
    graph, and the last has the validation edges too.

    All the edges between two nodes, either way and in the reverse relations too, are one pair and
    fall on one side. `num_val` and `num_test` are counts of pairs, or as floats their shares.

    With `time_attr` the latest pairs are held out, by when each first occurs. A graph then has no
    edge, in any relation with that column, from the time when its held-out links begin.
    """
    relation = check_graph(data).relation(edge_type)
    reverses = named_reverses(data, relation.edge_type, rev_edge_types)
    ends = to_numpy(relation.adjacency.to_coo())
    one_type = relation.edge_type[0] == relation.edge_type[2]
    pairs, pair_of = np.unique(_pair_keys(ends, one_type), return_inverse=True)
    counts = _held_out_counts(num_val, num_test, len(pairs))

    times = None if time_attr is None else Times(data, time_attr)
    own_times = times_of(times, relation.edge_type)
    if times is None:
        ranks = np.random.default_rng(seed_or_drawn(seed) % 2**64).permutation(len(pairs))
    elif own_times is None:
        raise NotFoundError(f"relation {relation.edge_type} has no time column {time_attr!r}")
    else:
        ranks = np.full(len(pairs), np.iinfo(np.int64).max)
        np.minimum.at(ranks, pair_of, own_times)
    starts = _starts(ranks, counts)
    pair_sides = _sides(ranks, starts)

    # An edge's side is the first graph that may have it: _VAL edges are in the test graph.
    sides = {relation.edge_type: pair_sides[pair_of]}
    for name in {*reverses, *copies_of(data, relation.edge_type, reverses)} - {relation.edge_type}:
        own_ends = to_numpy(data.relations[name].adjacency.to_coo())
        keys = _pair_keys(own_ends[::-1] if name in reverses else own_ends, one_type)
        found = np.searchsorted(pairs, keys).clip(max=len(pairs) - 1)
        sides[name] = np.where(pairs[found] == keys, pair_sides[found], _TRAIN)
    link_sides = sides[relation.edge_type]
    for name in data.relations:
        if (edge_times := times_of(times, name)) is not None:
            sides[name] = np.maximum(sides.get(name, _TRAIN), _sides(edge_times, starts))
    is_link = link_sides == sides[relation.edge_type]  # and no later repeat of an earlier pair
    if relation.edge_type in reverses:
        is_link &= _one_way(ends, pair_of, is_link, len(pairs))

    seen, seen_by_test = (_up_to(data, sides, side) for side in (_TRAIN, _VAL))

    def part(side: int, graph: Graph) -> LinkSplit:
        ids = np.flatnonzero(is_link & (link_sides == side))
        when = None if times is None else to_tensor(times.values[relation.edge_type][ids])
        links, e_id = to_tensor(ends[:, ids]), to_tensor(ids)
        return LinkSplit(graph, relation.edge_type, links, e_id, when, time_attr, relation.data)

    return part(_TRAIN, seen), part(_VAL, seen.copy()), part(_TEST, seen_by_test)


def _pair_keys(ends: NDArray[Any], either_way: bool) -> NDArray[np.int64]:
    first, second = (np.minimum(*ends), np.maximum(*ends)) if either_way else ends
    keys: NDArray[np.int64] = first << 32 | second
    return keys


def _held_out_counts(num_val: float, num_test: float, pairs: int) -> list[int]:
    counts = []
    for name, size in {"num_val": num_val, "num_test": num_test}.items():
        is_count = isinstance(size, numbers.Integral)
        if not (size >= 0 and (is_count or size < 1)):
            raise ValueError(f"{name} must be a count, or a share from 0 to below 1, not {size}")
        counts.append(int(size) if is_count else max(round(size * pairs), int(size > 0)))
    if sum(counts) >= pairs:
        raise ValueError(
            f"holding out {counts[0]} and {counts[1]} of {pairs} pairs leaves none to train on"
        )
    return counts


def _starts(ranks: NDArray[Any], counts: list[int]) -> list[int | None]:
    """The least rank of the validation pairs and of the test pairs. Equals stay on one side."""
    ordered, firsts = np.sort(ranks), [len(ranks) - sum(counts), len(ranks) - counts[1]]
    starts = [int(ordered[first]) if first < len(ranks) else None for first in firsts]
    if starts[0] == ordered[0] or (counts[0] and starts[0] == starts[1]):
        raise ValueError("too many links share one time to be split by it in these sizes")
    return starts


def _sides(ranks: NDArray[Any], starts: list[int | None]) -> NDArray[np.int8]:
    sides = np.zeros(len(ranks), np.int8)
    for start in starts:
        if start is not None:
            sides += ranks >= start
    return sides


def _one_way(
    ends: NDArray[Any], pair_of: NDArray[Any], is_link: NDArray[Any], pairs: int
) -> NDArray[np.bool_]:
    """Which edges list an undirected pair once: the rising ones, unless it has none."""
    rises, has_rising = ends[0] <= ends[1], np.zeros(pairs, bool)
    has_rising[pair_of[rises & is_link]] = True
    listed: NDArray[np.bool_] = rises | ~has_rising[pair_of]
    return listed


def _up_to(graph: Graph, sides: dict[EdgeType, NDArray[Any]], side: int) -> Graph:
    part = graph.copy()
    for edge_type, edge_sides in sides.items():
        part.relations[edge_type] = _split_off(
            graph.relations[edge_type], np.flatnonzero(edge_sides <= side)
        )
    return part


def _split_off(relation: Relation, ids: NDArray[Any]) -> Relation:
    src, dst = to_numpy(relation.adjacency.to_coo())
    part = with_edges(relation, src, dst, ids)
    part.split_from = relation.split_from or relation.adjacency
    return part
