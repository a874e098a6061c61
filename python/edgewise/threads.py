"""How many threads the C library uses, and whose they are."""

import ctypes
import operator
import os
import sys
from pathlib import Path

from edgewise import _core

_chosen: int | None = None
_torch_team = 0  # the address of PyTorch's parallel loop


def set_num_threads(count: int | None) -> None:
    """Sets the threads of loaders and kernels. None goes back to `torch.get_num_threads()`."""
    global _chosen
    if count is not None and operator.index(count) < 1:
        raise ValueError(f"the number of threads must be at least 1, not {count}")
    _chosen = count
    _core.set_thread_team(_torch_team if count is None else 0)


def get_num_threads() -> int:
    """The threads that a loader or kernel would use now."""
    return _core.get_num_threads()


def wanted() -> int:
    """The count that the library asks for before each piece of work; 0 means every CPU."""
    if _chosen is not None:
        return min(_chosen, 1 << 16)
    count = getattr(sys.modules.get("torch"), "get_num_threads", None)
    return count() if count else 0


def share_cores(processes: int) -> None:
    """Gives this process its share of the host's cores, in place of the one thread that torchrun
    sets. A user's own OMP_NUM_THREADS above 1 stands."""
    import torch

    if os.environ.get("OMP_NUM_THREADS", "1") == "1":
        torch.set_num_threads(max(1, _count_cores() // processes))


def _count_cores() -> int:
    """Of those that this process may use. As in PyTorch, a core's hardware threads are one."""
    try:
        folders = (Path(f"/sys/devices/system/cpu/cpu{cpu}") for cpu in os.sched_getaffinity(0))
        return len({(cpu / "topology/thread_siblings_list").read_text() for cpu in folders})
    except (AttributeError, OSError):
        return os.cpu_count() or 1


def share_torch_threads() -> None:
    """Runs kernels on PyTorch's threads, which spin after each operator and would slow ours."""
    global _torch_team
    import torch

    loop = getattr(ctypes.CDLL(torch._C.__file__), "torch_parallel_for", None)  # since 2.10
    if loop is not None:
        _torch_team = ctypes.cast(loop, ctypes.c_void_p).value or 0
        set_num_threads(_chosen)
    os.register_at_fork(after_in_child=_leave_torch_threads)


def _leave_torch_threads() -> None:
    """A child that used its parent's OpenMP team would hang."""
    global _torch_team
    _torch_team = 0
    sys.modules["torch"].set_num_threads(1)
