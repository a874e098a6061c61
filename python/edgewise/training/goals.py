"""What a run predicts: each node's class or number, or a relation's links."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from edgewise.parts import EdgeType

NO_CLASS = -1
_SHARPNESS = 8

type Measures = dict[str, float]


@dataclass(frozen=True)
class Classes:
    """A node's target is its place in `names`, or NO_CLASS, which counts as a miss."""

    node_type: str
    names: list[str]
    header = "id,prediction,probability"

    @property
    def width(self) -> int:
        return len(self.names)

    def losses(self, out: Tensor, targets: Tensor) -> tuple[Tensor, Measures]:
        """The sum of the losses, and sums that `measures` takes, added up over any batches."""
        loss = F.cross_entropy(out, targets, ignore_index=NO_CLASS, reduction="sum")
        correct, known = (out.argmax(1) == targets).sum(), (targets != NO_CLASS).sum()
        return loss, {"loss": loss.item(), "correct": int(correct), "known": int(known)}

    def measures(self, sums: Measures, count: int) -> Measures:
        return {"loss": sums["loss"] / max(sums["known"], 1), "accuracy": sums["correct"] / count}

    def columns(self, out: Tensor) -> dict[str, NDArray[Any]]:
        probabilities, classes = out.softmax(1).max(1)
        names = np.array(self.names, object)
        return {"prediction": names[classes.numpy()], "probability": probabilities.numpy()}


@dataclass(frozen=True)
class Numbers:
    """A node's target is `(label - center) / scale`."""

    node_type: str
    center: float
    scale: float
    header = "id,prediction"
    width = 1

    def losses(self, out: Tensor, targets: Tensor) -> tuple[Tensor, Measures]:
        errors = out[:, 0] - targets
        loss, exact = errors.square().sum(), targets.double()
        return loss, {
            "loss": loss.item(),
            "absolute": errors.abs().sum().item(),
            "targets": exact.sum().item(),
            "squares": exact.square().sum().item(),
        }

    def measures(self, sums: Measures, count: int) -> Measures:
        loss = sums["loss"] / count
        variance = sums["squares"] / count - (sums["targets"] / count) ** 2
        return {
            "loss": loss,
            "rmse": self.scale * math.sqrt(loss),
            "mae": self.scale * sums["absolute"] / count,
            "r2": 1 - loss / variance if variance > 1e-12 else math.nan,
        }

    def columns(self, out: Tensor) -> dict[str, NDArray[Any]]:
        return {"prediction": (out[:, 0].double() * self.scale + self.center).float().numpy()}


@dataclass(frozen=True)
class Links:
    """A link's score is a multiple of the cosine of its ends' vectors, which are `depth` long, plus
    its destination's `prior`. A cosine is the same both ways, so for directed links within one type
    each node has a vector for each role."""

    edge_type: EdgeType
    depth: int
    has_roles: bool
    header = "src,dst,rank,score"

    @property
    def width(self) -> int:
        return self.depth * (1 + self.has_roles)

    def vectors(self, out: Tensor) -> Tensor:
        """Of the length at which their dot product is that multiple of the cosine."""
        units = F.normalize(out.unflatten(1, (-1, self.depth)), dim=2)
        return units.flatten(1) * math.sqrt(_SHARPNESS)

    @staticmethod
    def prior(in_degrees: Tensor) -> Tensor:
        """A mean over neighbours cannot tell how many they are, so popularity enters here."""
        return in_degrees.float().log1p()

    def ends(self, vectors: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The vectors of the nodes as sources, and as destinations."""
        src, _, dst = self.edge_type
        return vectors[src][:, : self.depth], vectors[dst][:, -self.depth :]


type Goal = Classes | Numbers | Links
