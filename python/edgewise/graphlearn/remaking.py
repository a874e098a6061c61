"""Samplers hold C's indexes and locks, so one is pickled as the call that made it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar


class Sampler:
    _remake: Callable[[], Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()


_Arguments = ParamSpec("_Arguments")
_Made = TypeVar("_Made", bound=Sampler)


def makes_sampler(method: Callable[_Arguments, _Made]) -> Callable[_Arguments, _Made]:
    @functools.wraps(method)
    def make(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Made:
        sampler = method(*args, **kwargs)
        sampler._remake = functools.partial(make, *args, **kwargs)
        return sampler

    return make
