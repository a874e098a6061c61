"""The choices that make a run, and their defaults."""

import math
from dataclasses import dataclass
from typing import Any, Literal

Model = Literal["sage", "gcn", "gat"]
TaskName = Literal["node", "classification", "regression", "link"]

DEFAULT_LAYERS = 2
DEFAULT_FANOUT = 10
DEFAULT_TOP_K = 10
LINK_DEFAULTS: dict[str, Any] = {"dropout": 0.0, "batch_size": 2048}


@dataclass(frozen=True)
class Settings:
    """`fanouts` has one entry for each layer. What is None is chosen from the data."""

    task: TaskName = "node"
    model: Model = "sage"
    node_type: str | None = None
    label: str | None = None
    edge_type: str | None = None
    time: str | None = None
    top_k: int = DEFAULT_TOP_K
    features: list[str] | None = None
    hidden: int = 128
    fanouts: tuple[int, ...] = (DEFAULT_FANOUT,) * DEFAULT_LAYERS
    dropout: float = 0.5
    epochs: int | None = None
    batch_size: int = 512
    learning_rate: float = 0.01
    weight_decay: float | None = None
    standardize: bool = True
    undirected: bool = True
    seed: int = 0
    device: str = "cpu"

    @staticmethod
    def of(**given: Any) -> "Settings":
        """With the task's defaults for whatever is None."""
        defaults = LINK_DEFAULTS if given.get("task") == "link" else {}
        return Settings(**defaults | {k: value for k, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        rules = {
            "hidden": (self.hidden >= 1, "at least 1"),
            "fanouts": (
                all(n == -1 or 0 < n < 2**31 for n in self.fanouts),
                "from 1 to 2^31 - 1, or -1 for all",
            ),
            "dropout": (0 <= self.dropout < 1, "at least 0 and below 1"),
            "epochs": (self.epochs is None or self.epochs >= 1, "at least 1"),
            "batch_size": (self.batch_size >= 1, "at least 1"),
            "learning_rate": (0 < self.learning_rate <= 1e30, "positive and finite"),
            "weight_decay": (0 <= (self.weight_decay or 0) < math.inf, "at least 0"),
            "top_k": (1 <= self.top_k < 2**31, "from 1 to 2^31 - 1"),
            "seed": (0 <= self.seed < 2**63, "from 0 to 2^63 - 1"),
        }
        for name, (holds, expected) in rules.items():
            if not holds:
                option = "--" + name.replace("_", "-")
                raise ValueError(f"{option} must be {expected}, not {getattr(self, name)}")
        links = self.task == "link"
        for name in ("node_type", "label") if links else ("edge_type", "time", "top_k"):
            if getattr(self, name) != getattr(Settings, name):
                option = "--" + name.replace("_", "-")
                raise ValueError(f"{option} {'has no use with' if links else 'needs'} --task link")

    def even_batch_size(self, count: int, ranks: int = 1) -> int:
        """Each rank's. A last step of a few examples would end each epoch on a wild one."""
        own = math.ceil(count / ranks)
        return math.ceil(own / math.ceil(own / max(self.batch_size // ranks, 1)))


def fanouts_for(layers: int | None, listed: str | None) -> tuple[int, ...]:
    """A fan-out for each layer, from a count of layers and a list such as "15,10,5"."""
    if layers is not None and layers < 1:
        raise ValueError(f"--layers must be at least 1, not {layers}")
    try:
        fanouts = (DEFAULT_FANOUT,) if listed is None else tuple(map(int, listed.split(",")))
    except ValueError:
        raise ValueError(f"--fanouts must be like 15,10,5, not {listed!r}") from None
    if len(fanouts) == 1:
        return fanouts * (layers or DEFAULT_LAYERS)
    if layers not in (None, len(fanouts)):
        raise ValueError(f"--fanouts lists {len(fanouts)} layers, but --layers is {layers}")
    return fanouts
