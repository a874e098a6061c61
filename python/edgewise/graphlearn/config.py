"""Graph-Learn's settings for the whole process, and the random numbers."""

from __future__ import annotations

import dataclasses
import operator
import os

import numpy as np

from edgewise.processes import hand_down

REPLICATE, CIRCULAR = 0, 1  # ew_padding


@dataclasses.dataclass
class Settings:
    neighbor_id: int | str = 0
    padding: int = CIRCULAR
    int_attribute: int = 0
    float_attribute: float = 0.0
    string_attribute: str = ""
    weight: float = 0.0
    label: int = -1
    timestamp: int = -1
    shuffle_window: int = 10240
    skip_bad_rows: bool = False
    random: np.random.Generator = dataclasses.field(default_factory=np.random.default_rng)
    for_child: np.random.Generator | None = None


settings = Settings()


def set_seed(seed: int | None) -> None:
    """Makes every later draw repeatable. None goes back to fresh entropy."""
    settings.random = np.random.default_rng(seed)


def _before_fork() -> None:
    [settings.for_child] = settings.random.spawn(1)


def _in_child() -> None:
    """Or every worker would repeat its parent's draws."""
    settings.random = settings.for_child or np.random.default_rng()


def _for_worker() -> Settings:
    return dataclasses.replace(settings, random=settings.random.spawn(1)[0])


def _in_worker(parents: Settings) -> None:
    vars(settings).update(vars(parents))


os.register_at_fork(before=_before_fork, after_in_child=_in_child)
hand_down(_for_worker, _in_worker)


def set_default_neighbor_id(nbr_id: int | str) -> None:
    """The id that pads a node's neighbours. Its edge id is -1."""
    settings.neighbor_id = nbr_id if isinstance(nbr_id, str) else operator.index(nbr_id)


def set_padding_mode(mode: int) -> None:
    """CIRCULAR repeats a node's neighbours, and REPLICATE the default id."""
    if mode not in (REPLICATE, CIRCULAR):
        raise ValueError(f"the padding mode is CIRCULAR or REPLICATE, not {mode!r}")
    settings.padding = mode


def set_default_int_attribute(value: int = 0) -> None:
    settings.int_attribute = operator.index(value)


def set_default_float_attribute(value: float = 0.0) -> None:
    settings.float_attribute = float(value)


def set_default_string_attribute(value: str = "") -> None:
    settings.string_attribute = str(value)


def set_default_weight(value: float = 0.0) -> None:
    settings.weight = float(value)


def set_default_label(value: int = -1) -> None:
    settings.label = operator.index(value)


def set_default_timestamp(value: int = -1) -> None:
    settings.timestamp = operator.index(value)


def set_shuffle_buffer_size(size: int) -> None:
    """The "shuffle" strategy permutes consecutive windows of this size."""
    settings.shuffle_window = positive(size, "the shuffle buffer's size")


def set_ignore_invalid(value: int) -> None:
    """If true, bad rows are skipped and counted in a warning. Otherwise one is an error."""
    settings.skip_bad_rows = bool(value)


def without_effect(value: object) -> None:
    """It tunes Graph-Learn's own engine or its GSL, and has nothing to change here."""


def left_out(*args: object, **kwargs: object) -> None:
    raise NotImplementedError(
        "there is no GSL, no subgraph sampler and no KNN search: use the other samplers"
    )


def positive(count: int, what: str) -> int:
    if operator.index(count) < 1:
        raise ValueError(f"{what} must be at least 1, not {count}")
    return operator.index(count)
