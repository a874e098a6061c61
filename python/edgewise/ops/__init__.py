"""Message-passing operators, with DGL's names."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from torch import Tensor

from edgewise import _core
from edgewise.ops.attention import dot_attention, gat_attention, gatv2_attention
from edgewise.ops.cuda import use_cuda_kernels
from edgewise.ops.named import FORMS, gsddmm, gspmm
from edgewise.ops.segments import global_add_pool, global_max_pool, global_mean_pool, segment_reduce
from edgewise.ops.softmax import edge_softmax

__all__ = [
    "dot_attention",
    "edge_softmax",
    "gat_attention",
    "gatv2_attention",
    "get_instruction_set",
    "global_add_pool",
    "global_max_pool",
    "global_mean_pool",
    "gsddmm",
    "gspmm",
    "segment_reduce",
    "set_instruction_set",
    "use_cuda_kernels",
]
globals().update(FORMS)  # copy_u_sum, u_mul_e_max, u_dot_v and the rest

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., Tensor]: ...
else:
    __all__ += FORMS


def get_instruction_set() -> str:
    """What the CPU kernels run on: "avx512", "avx2" or "portable"."""
    return _core.get_instruction_set()


def set_instruction_set(name: str) -> None:
    """Restricts the CPU kernels to an instruction set that this CPU has."""
    _core.set_instruction_set(name)
