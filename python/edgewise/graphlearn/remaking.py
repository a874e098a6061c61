"""Samplers hold C's indexes and locks, so one is pickled as the call that made it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any


class Sampler:
    _remake: Callable[[], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()


def makes_sampler[**Arguments, Made: Sampler](
    method: Callable[Arguments, Made],
) -> Callable[Arguments, Made]:
    @functools.wraps(method)
    def make(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Made:
        sampler = method(*args, **kwargs)
        sampler._remake = functools.partial(make, *args, **kwargs)
        return sampler

    return make
