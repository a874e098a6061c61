"""PyG 2.8 calls `torch.jit.script` as it is imported, and PyTorch 2.16 has no such function."""

import functools
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from edgewise.processes import hand_down


def let_pyg_import(_: object = None) -> None:
    """From now on, here and in workers. It imports nothing, as most workers need no PyG."""
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
        hand_down(tuple, let_pyg_import)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "torch_geometric":
            return None
        others = (own.find_spec(name, path, target) for own in sys.meta_path if own is not _Finder)
        spec = next(filter(None, others), None)
        if spec and spec.loader:
            vars(spec.loader)["exec_module"] = functools.partial(_run, spec.loader.exec_module)
        return spec


def _run(execute: Callable[[ModuleType], None], module: ModuleType) -> None:
    """PyG scripts only two dataclasses, which work as they are."""
    import torch

    names = vars(torch.jit)
    if "script" in names:
        return execute(module)
    names["script"] = lambda kind: kind
    try:
        return execute(module)
    finally:
        del names["script"]
