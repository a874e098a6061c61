"""The learning curve."""

import io

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from edgewise.training.fitting import History


def learning_curve(history: History) -> bytes:
    """Loss and accuracy by epoch, as a PNG."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    loss, accuracy = figure.subplots(1, 2)
    numbers = [epoch.epoch for epoch in history.epochs]
    for axes, measure in ((loss, "loss"), (accuracy, "accuracy")):
        for part, name in (("train", "training (with dropout)"), ("val", "validation")):
            values = [getattr(epoch, f"{part}_{measure}") for epoch in history.epochs]
            axes.plot(numbers, values, marker=".", markersize=4, label=name)
        kept = history.best.epoch
        axes.axvline(kept, color="grey", linestyle="--", label=f"kept: epoch {kept}")
        axes.set(title=measure.capitalize(), xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
    loss.set_ylim(bottom=0)
    accuracy.yaxis.set_major_formatter(PercentFormatter(1))
    accuracy.legend(loc="lower right")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()
