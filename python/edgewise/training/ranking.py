"""Each source's candidates in order of score: every destination that it has no link to yet."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from edgewise import _core
from edgewise.arrays import to_array, to_tensor
from edgewise.graph import Graph
from edgewise.nn.models import BasicGNN
from edgewise.parts import Relation
from edgewise.progress import Display
from edgewise.training.blocks import Rows, row_blocks, spill
from edgewise.training.goals import Links
from edgewise.training.layerwise import infer, output_blocks
from edgewise.training.messages import has_edges, types_in

_RULED_OUT = -torch.inf
_LEAST_ROW = 4096  # which keeps a tile of scores nearly square


class Scorer(NamedTuple):
    sources: Tensor
    destinations: Tensor
    priors: Tensor
    informed: Tensor  # a source with neither features nor edges goes by the priors alone

    def scores(self, sources: Tensor) -> Tensor:
        """A row for each of these nodes, against every destination."""
        return torch.addmm(self.priors, self._vectors(sources), self.destinations.T)

    def tiles(self, sources: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """The same for a few destinations at a time, in memory that is reused and stays cached."""
        vectors, memory = self._vectors(sources), torch.empty(0)
        for among in row_blocks(len(self.destinations), 4 * max(len(sources), 1)):
            out = memory.resize_(len(sources), among.stop - among.start)
            yield (
                among,
                torch.addmm(self.priors[among], vectors, self.destinations[among].T, out=out),
            )

    def _vectors(self, sources: Tensor) -> Tensor:
        return self.sources[sources] * self.informed[sources, None]

    def by_popularity_alone(self) -> Scorer:
        return self._replace(sources=self.sources[:, :0], destinations=self.destinations[:, :0])


def infer_scorer(
    model: BasicGNN,
    goal: Links,
    graph: Graph,
    inputs: Mapping[str, Rows],
    with_features: Container[str],
    folder: Path,
    display: Display,
) -> Scorer:
    """With all of the graph's messages. The vectors lie in mapped files."""
    result = infer(model, graph, inputs, types_in([goal.edge_type]), folder, display)
    vectors = {}
    for name in result.outputs:
        blocks = output_blocks(result, graph.node_set(name), display)
        (vectors[name],) = spill(((goal.vectors(out),) for _, out in blocks), folder)
    priors, src = goal.prior(graph[goal.edge_type].in_degrees()), goal.edge_type[0]
    return Scorer(*goal.ends(vectors), priors, has_edges(graph, src) | (src in with_features))


class Ranks(NamedTuple):
    """For each link: how many of its source's candidates score higher, how many the same, and how
    many there are."""

    above: Tensor
    level: Tensor
    total: Tensor

    def auc(self) -> float:
        """The chance that a link beats a random candidate of its source."""
        misses = (self.above + self.level / 2) / self.total
        return 1 - float(misses.double().nanmean())

    def hits(self, k: int) -> float:
        """The share of links that are among their source's best k, with ties in random order."""
        return float(((k - self.above) / (self.level + 1)).clamp(0, 1).double().mean())


class Suggestions(NamedTuple):
    src: Tensor
    dst: Tensor
    rank: Tensor  # from 1
    score: Tensor


class Candidates:
    def __init__(self, links: Relation):
        """Neither these links nor self-loops are candidates."""
        is_symmetric = links.reverse_type == links.edge_type
        self._by_source = links.adjacency if is_symmetric else links.adjacency.reversed()
        self._has_loops = links.edge_type[0] == links.edge_type[2]
        self.num_destinations = links.adjacency.num_dst

    def blocks(self, count: int, k: int) -> list[slice]:
        """Of sources, for `best`."""
        return row_blocks(count, max(min(k, self.num_destinations), _LEAST_ROW))

    def rank(self, scorer: Scorer, links: Tensor) -> Ranks:
        """Of these known links, in the order of their sources."""
        links = links[:, links[0].argsort(stable=True)]
        parts = []
        for rows in row_blocks(links.shape[1], max(self.num_destinations, 1)):
            src, dst = links[:, rows]
            nodes, place = src.unique_consecutive(return_inverse=True)
            scores = scorer.scores(nodes)
            own = scores[place, dst][:, None]
            scores[self.linked(nodes)] = _RULED_OUT
            counts = (scores != _RULED_OUT).count_nonzero(1)[place]
            scores = scores[place]
            parts.append((_count(scores > own), _count(scores == own), counts))
        return Ranks(*map(torch.cat, zip(*parts, strict=True)))

    def best(self, scorer: Scorer, rows: slice, k: int) -> Suggestions:
        """For each of these sources its k best candidates, or all if it has fewer."""
        nodes = torch.arange(rows.start, rows.stop)
        scores = torch.full((len(nodes), min(k, self.num_destinations)), _RULED_OUT)
        dst = torch.zeros(scores.shape, dtype=torch.int64)
        places, ends = self.linked(nodes)
        ends, order = ends.sort()
        for among, tile in scorer.tiles(nodes):
            own = slice(*torch.searchsorted(ends, torch.tensor([among.start, among.stop])).tolist())
            tile[places[order[own]], ends[own] - among.start] = _RULED_OUT
            _core.keep_best(to_array(tile), among.start, to_array(scores), to_array(dst))
        dst, order = dst.sort()  # so that equal scores are in the order of the nodes
        scores, order = scores.gather(1, order).sort(descending=True, stable=True)
        dst = dst.gather(1, order)
        place, rank = (scores != _RULED_OUT).nonzero(as_tuple=True)
        return Suggestions(nodes[place], dst[place, rank], rank + 1, scores[place, rank])

    def exhausted(self) -> Tensor:
        """The sources that have no candidate."""
        degrees = to_tensor(self._by_source.degrees(outgoing=False))
        suspects = (degrees + self._has_loops >= self.num_destinations).nonzero()[:, 0]
        is_free = torch.ones(len(suspects), self.num_destinations, dtype=torch.bool)
        is_free[self.linked(suspects)] = False
        return suspects[~is_free.any(1)]

    def linked(self, sources: Tensor, among: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The pairs that are no candidates, as places in `sources` and among the destinations:
        all of them, or these, which ascend."""
        offsets, indices = map(to_tensor, (self._by_source.offsets, self._by_source.indices))
        starts, degrees = offsets[sources], offsets[sources + 1] - offsets[sources]
        rows = torch.repeat_interleave(degrees)
        positions = torch.arange(len(rows)) + (starts - degrees.cumsum(0) + degrees)[rows]
        ends = indices[positions].long()
        if self._has_loops:
            rows, ends = torch.cat([rows, torch.arange(len(sources))]), torch.cat([ends, sources])
        if among is None:
            return rows, ends
        columns = torch.searchsorted(among, ends).clamp_(max=len(among) - 1)
        found = among[columns] == ends
        return rows[found], columns[found]


def _count(flags: Tensor) -> Tensor:
    return flags.view(torch.uint8).sum(1, dtype=torch.int32)
