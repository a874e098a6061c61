"""The models that `--model` names."""

from edgewise.nn.models import BasicGNN, GraphSAGE
from edgewise.training.settings import Settings

_MODELS: dict[str, type[BasicGNN]] = {"sage": GraphSAGE}


def build_model(settings: Settings, num_features: int, num_classes: int) -> BasicGNN:
    return _MODELS[settings.model](
        num_features, settings.hidden, len(settings.fanouts), num_classes, dropout=settings.dropout
    )
