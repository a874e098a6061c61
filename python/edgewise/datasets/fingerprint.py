"""A hash of what some code would do, which is the same in every process.

A `repr` would not do: it shows neither a function's body nor what it closes over.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import hashlib
import inspect
import json
import sys
import types
from collections.abc import Iterator
from typing import Any

from edgewise import _core
from edgewise.arrays import is_tensor, to_array

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, type(...))
_NAMESPACES = (argparse.Namespace, types.SimpleNamespace)
_CONSTANT = (tuple, frozenset, type, types.CodeType, types.FunctionType, types.ModuleType)


def fingerprint(*values: Any) -> str:
    return _Walk().digest(values).hex()


def fingerprint_of_method(instance: object, name: str) -> tuple[str, dict[str, str]]:
    """Of a method, of the others that it calls, and of the constants and callables that they read.
    Then, apart, of each list, dict or record of plain values that they read, since that may be
    work in progress as well as a setting."""
    walk = _Walk(constants_only=True)
    digest = walk.digest(_methods(type(instance), [name])).hex()
    plain = {}
    for place, value in enumerate(walk.variables):
        with contextlib.suppress(TypeError, ValueError, RecursionError):
            plain[str(place)] = fingerprint(json.dumps(value, default=_fields_of))
    return digest, plain


def _fields_of(value: Any) -> Any:
    is_record = dataclasses.is_dataclass(value) or isinstance(value, _NAMESPACES)
    if not is_record:
        raise TypeError(f"{type(value).__name__} is not plain")
    return vars(value)


class _Walk:
    def __init__(self, constants_only: bool = False):
        self._constants_only = constants_only
        self.variables: list[Any] = []  # what that left out
        # Each digest is kept with its value, so that the id is not reused.
        self._seen: dict[int, tuple[Any, bytes]] = {}

    def digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.sha256(repr(value).encode()).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"a cycle"
            parts = [self.digest(part) for part in self._parts(value)]
            parts = sorted(parts) if isinstance(value, set | frozenset) else parts
            content = b"".join([type(value).__qualname__.encode(), *parts])
            self._seen[id(value)] = value, hashlib.sha256(content).digest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        if self._constants_only and not isinstance(value, _CONSTANT):
            self.variables.append(value)
            return [_Walk().digest(value)] if callable(value) else []
        if type(value) in (tuple, list, set, frozenset):
            return list(value)
        if type(value) is dict:
            return list(value.items())
        if is_tensor(value) and value.layout == value.new_empty(0).layout:
            return [str(value.dtype), tuple(value.shape), _checksum(value)]
        if isinstance(value, types.ModuleType):
            return [value.__name__]
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, types.FunctionType):
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *_read_by(value)]
        if isinstance(value, types.MethodType):
            return [
                value.__self__,
                _methods(type(value.__self__), [value.__name__]),
                value.__func__,
            ]
        if isinstance(value, type):
            return [value.__qualname__, _methods(value, ["__call__", "forward"])]
        wrapper = [getattr(value, name, None) for name in ("__name__", "__wrapped__")]
        return [type(value), *wrapper, *_state_of(value)]


def _checksum(tensor: Any) -> int:
    import torch

    return _core.checksum(to_array(tensor.detach().contiguous().view(-1).view(torch.uint8)))


def _state_of(value: Any) -> list[Any]:
    """What `copy` would rebuild it from. A file, a lock or the like counts by its type alone."""
    try:
        state = value.__reduce_ex__(4)
    except Exception:  # each class refuses in its own way
        return []
    if isinstance(state, str):
        return [state]
    return [tuple(part) if isinstance(part, Iterator) else part for part in state[1:]]


def _names_in(code: types.CodeType) -> list[str]:
    inner = (_names_in(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return [*code.co_names, *(name for names in inner for name in names)]


def _is_installed(function: types.FunctionType) -> bool:
    module = str(function.__module__).partition(".")[0]
    in_packages = "-packages" in function.__code__.co_filename
    return in_packages or module == "edgewise" or module in sys.stdlib_module_names


def _read_by(function: types.FunctionType) -> Iterator[Any]:
    """What it closes over and, unless it is a library's, the global names that it uses."""
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # not assigned yet
            yield cell.cell_contents
    names = [] if _is_installed(function) else _names_in(function.__code__)
    for name in names:
        found = function.__globals__.get(name)
        yield found
        if isinstance(found, types.ModuleType):  # as in `helpers.clean(graph)`
            members = (vars(found).get(member) for member in names)
            yield tuple(
                m for m in members if isinstance(m, types.FunctionType) and not _is_installed(m)
            )


def _methods(cls: type, names: list[str]) -> tuple[Any, ...]:
    """The functions and constants under these names in the class, and those that they name."""
    found, names = [], list(names)
    for name in names:  # which grows
        for base in inspect.getmro(cls):
            member = vars(base).get(name)
            member = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if member is None or isinstance(member, types.GetSetDescriptorType):
                continue
            found.append(member)
            if isinstance(member, types.FunctionType) and not _is_installed(member):
                names += [n for n in dict.fromkeys(_names_in(member.__code__)) if n not in names]
    return tuple(found)
