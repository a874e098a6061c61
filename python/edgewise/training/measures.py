"""How losses and scores are shown."""

_TITLES = {"rmse": "RMSE", "mae": "MAE", "r2": "R2", "auc": "AUC"}


def name_of(measure: str) -> str:
    """As it stands inside a sentence."""
    return _TITLES.get(measure, measure)


def title_of(measure: str) -> str:
    return _TITLES.get(measure, measure.capitalize())


def is_share(measure: str) -> bool:
    return measure == "accuracy" or measure.startswith("hits@")


def shown(measure: str, value: float) -> str:
    if is_share(measure):
        return f"{value:.1%}"
    return f"{value:.5g}" if measure in ("rmse", "mae") else f"{value:.4f}"
