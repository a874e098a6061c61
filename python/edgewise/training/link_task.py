"""Learning which links a relation lacks."""

from __future__ import annotations

import copy
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import edgewise
from edgewise.graph import Graph
from edgewise.ops.edges import on_cpu
from edgewise.parts import NodeSet
from edgewise.progress import Display
from edgewise.training.goals import Goal, Links, Measures
from edgewise.training.held_out import hold_out, relation_named
from edgewise.training.measures import shown, title_of
from edgewise.training.messages import relations_in_reach, restricted, spelled
from edgewise.training.models import Network
from edgewise.training.ranking import Candidates, Ranks, Scorer, infer_scorer
from edgewise.training.settings import Settings
from edgewise.training.task import PART_NAMES, Forward, add_features, start_at
from edgewise.training.team import ALONE, Team

_MOST_NEGATIVES = 1024
_MOST_STEPS = 1000  # in an epoch, so that a large graph is validated now and then
# A link is ranked against every destination, so a sample of the links bounds the cost.
_MOST_PAIRS = {"epoch": 1 << 27, "final": 1 << 32}
_LEAST_RANKED = {"epoch": 1000, "final": 10_000}


class LinkTask:
    def __init__(self, store: Graph, settings: Settings, team: Team = ALONE):
        self._settings, self.team = settings, team
        edge_type = relation_named(store, settings.edge_type)
        self._held = held = hold_out(store, edge_type, settings, team)
        self.output_types = list(dict.fromkeys(edge_type[::2]))
        self._goal = Links(
            edge_type, settings.hidden, len(self.output_types) == 1 and not held.two_way
        )
        self.goal: Goal = self._goal
        self._candidates = Candidates(held.all_links)

        used = relations_in_reach(held.graphs["train"], self.output_types, len(settings.fanouts))
        self._graphs = {part: restricted(graph, used) for part, graph in held.graphs.items()}
        self.graph = self._graphs["train"]
        self.inputs = add_features(self.graph, store, settings)
        for graph in self._graphs.values():
            graph.node_sets.update(self.graph.node_sets)
        self._training_links = Candidates(self.graph[edge_type])
        self._degrees = self.graph[edge_type].in_degrees()
        links = held.links["train"]
        links = links[:, ~torch.isin(links[0], self._training_links.exhausted())]
        self.num_examples = links.shape[1]
        if not self.num_examples:
            raise ValueError(f"every source of {spelled(edge_type)} has every link: none is new")
        self._loader = edgewise.LinkNeighborLoader(
            self.graph,
            settings.fanouts,
            edge_label_index=(edge_type, links),
            neg_sampling="triplet",
            batch_size=settings.even_batch_size(self.num_examples, team.size),
            shuffle=True,
            seed=settings.seed,
            distributed=True,
            device=settings.device,
        )
        self.num_steps = min(len(self._loader), _MOST_STEPS)
        self._hits = f"hits@{settings.top_k}"

    def describe(self) -> Iterator[str]:
        held, settings = self._held, self._settings
        yield f"Links: {spelled(self._goal.edge_type)}" + ", each pair both ways" * held.two_way
        sizes = ", ".join(f"{own.shape[1]:,} {PART_NAMES[p]}" for p, own in held.links.items())
        how = (
            f"in order of {settings.time}" if settings.time else f"drawn with seed {settings.seed}"
        )
        yield f"Split: {sizes} ({how})"

    def lessons(
        self, forward: Forward, epoch: int, step: int, sums: Counter[str]
    ) -> Iterator[Tensor]:
        start_at(self._loader, epoch, step)
        for batch in itertools.islice(self._loader, self.num_steps - step):
            loss = self._loss(batch, forward(batch))
            sums.update({"loss": loss.item()})
            yield loss

    def measures(self, sums: Counter[str]) -> Measures:
        return {"loss": sums["loss"] / self.num_steps}

    def _loss(self, batch: Graph, outputs: dict[str, Tensor]) -> Tensor:
        """A softmax of each link against the batch's negatives that its source has no link to."""
        goal = self._goal
        starts, ends = (batch.node_set(name) for name in goal.edge_type[::2])
        sources, destinations = goal.ends({n: goal.vectors(outputs[n]) for n in self.output_types})
        nodes, own, place = _distinct(starts, on_cpu(starts.src_index), sources)
        drawn = on_cpu(ends.dst_neg_index)[:_MOST_NEGATIVES]
        among, negatives, _ = _distinct(ends, drawn, destinations)
        false = torch.addmm(goal.prior(self._degrees[among]).to(own), own, negatives.T)
        false[self._training_links.linked(nodes, among)] = torch.finfo(false.dtype).min
        true = (_rows(own, place) * _rows(destinations, ends.dst_pos_index)).sum(1)
        # The link itself is hidden, from its destination's degree as from the messages.
        degrees = self._degrees[on_cpu(ends.n_id)[on_cpu(ends.dst_pos_index)]]
        true = true + goal.prior(degrees - 1).to(true)
        count: int = starts.global_batch_size
        return F.softplus(_rows(false.logsumexp(1), place) - true).sum() / count

    def validate(self, network: Network, scratch: Path, display: Display) -> Measures:
        scorer = self._scorer(network, "val", scratch, display)
        return self._rank(scorer, "val", "epoch", self.team)

    def merit(self, validation: Measures) -> tuple[float, ...]:
        return validation[self._hits], validation["auc"]

    def evaluate(self, network: Network, scratch: Path, display: Display) -> dict[str, Any]:
        metrics: dict[str, Any] = {}
        for part in ("val", "test"):
            scorer = self._scorer(network, part, scratch, display)
            for by, own in (("", scorer), ("_popularity", scorer.by_popularity_alone())):
                measures = self._rank(own, part, "final", ALONE)
                metrics |= {f"{part}{by}_{name}": value for name, value in measures.items()}
        return metrics | {f"{p}_links": own.shape[1] for p, own in self._held.links.items()}

    def _scorer(self, network: Network, part: str, scratch: Path, display: Display) -> Scorer:
        graph, model = self._graphs[part], network.model
        if not next(model.parameters()).is_cpu:  # to move it there and back would undo DDP's hooks
            model = copy.deepcopy(model).cpu()
        inputs = network.inputs(graph)
        return infer_scorer(model, self._goal, graph, inputs, self.inputs, scratch, display)

    def _rank(self, scorer: Scorer, part: str, occasion: str, team: Team) -> Measures:
        links = self._held.links[part]
        most = max(_LEAST_RANKED[occasion], _MOST_PAIRS[occasion] // len(scorer.priors))
        generator = torch.Generator().manual_seed(self._settings.seed)
        sample = links[:, torch.randperm(links.shape[1], generator=generator)[:most]]
        shares = team.gather(self._candidates.rank(scorer, team.share_of(sample.T).T))
        ranks = Ranks(*map(torch.cat, zip(*shares, strict=True)))
        return {"auc": ranks.auc(), self._hits: ranks.hits(self._settings.top_k)}

    def summarize(self, metrics: Mapping[str, Any]) -> Iterator[str]:
        for name in ("auc", self._hits):
            ours, baseline = (
                ", ".join(
                    f"{PART_NAMES[part]} {shown(name, metrics[f'{part}{by}_{name}'])}"
                    for part in ("val", "test")
                )
                for by in ("", "_popularity")
            )
            yield f"{title_of(name)}: {ours}; by popularity alone: {baseline}"


def _rows(values: Tensor, places: Tensor) -> Tensor:
    """Unlike indexing, this adds up its gradient in a fixed order."""
    return values.index_select(0, places.to(values.device))


def _distinct(nodes: NodeSet, places: Tensor, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of a batch's nodes at these places: the distinct ones in the whole graph, ascending, their
    vectors, and where each place's node is among them."""
    distinct, where = on_cpu(nodes.n_id)[places].unique(return_inverse=True)
    first = torch.empty_like(distinct).scatter_reduce_(0, where, places, "amin", include_self=False)
    return distinct, _rows(vectors, first), where
