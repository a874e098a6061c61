"""Message-passing operators, with DGL's names."""

from edgewise import _core
from edgewise.ops.spmm import copy_u_mean, copy_u_sum

__all__ = ["copy_u_mean", "copy_u_sum", "get_instruction_set", "set_instruction_set"]


def get_instruction_set() -> str:
    """What the CPU kernels run on: "avx512", "avx2" or "portable"."""
    return _core.get_instruction_set()


def set_instruction_set(name: str) -> None:
    """Restricts the CPU kernels to an instruction set that this CPU has."""
    _core.set_instruction_set(name)
