"""The learning curve."""

import io

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from edgewise.training.fitting import History
from edgewise.training.measures import is_share, title_of

_LINES = (("train", "training (with dropout)", "C0"), ("val", "validation", "C1"))


def learning_curve(history: History) -> bytes:
    """The loss and the scores by epoch, as a PNG."""
    measures = list(history.best.train | history.best.val)
    figure = Figure(figsize=(5 * len(measures), 4))
    # Fixed margins, since a layout engine draws everything once more to measure it.
    figure.subplots_adjust(0.16 / len(measures), 0.13, 1 - 0.03 / len(measures), 0.91, 0.26)
    numbers, kept = [epoch.epoch for epoch in history.epochs], history.best.epoch
    for axes, measure in zip(figure.subplots(1, len(measures)), measures, strict=True):
        for part, name, color in _LINES:
            if measure in getattr(history.best, part):
                values = [getattr(epoch, part)[measure] for epoch in history.epochs]
                axes.plot(numbers, values, marker=".", markersize=4, label=name, color=color)
        axes.axvline(kept, color="grey", linestyle="--", label=f"kept: epoch {kept}")
        axes.set(title=title_of(measure), xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        if is_share(measure):
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.axes[0].set_ylim(bottom=0)
    figure.axes[1].legend(loc="best")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()
