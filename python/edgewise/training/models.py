"""The models that `--model` names."""

import math
from typing import Any

from edgewise.nn.models import GAT, GCN, BasicGNN, GraphSAGE
from edgewise.training.settings import Settings

_MODELS: dict[str, type[BasicGNN]] = {"sage": GraphSAGE, "gcn": GCN, "gat": GAT}
_MOST_HEADS = 4


def build_model(settings: Settings, num_features: int, num_classes: int) -> BasicGNN:
    options: dict[str, Any] = {"dropout": settings.dropout}
    if settings.model == "gat":
        options["heads"] = math.gcd(settings.hidden, _MOST_HEADS)
    return _MODELS[settings.model](
        num_features, settings.hidden, len(settings.fanouts), num_classes, **options
    )
