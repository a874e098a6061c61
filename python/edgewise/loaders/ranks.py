"""How the processes of a distributed job share an epoch: at each step, one batch each, in turn."""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Ranks(NamedTuple):
    rank: int = 0
    world_size: int = 1

    @staticmethod
    def find(distributed: bool = True) -> Ranks:
        """From the process group, or else torchrun's environment. Without either there is one."""
        if not distributed:
            return Ranks()
        if group := _joined_group():
            return Ranks(group.get_rank(), group.get_world_size())
        rank, size = os.environ.get("RANK"), os.environ.get("WORLD_SIZE", "1")
        if size == "1":
            return Ranks()
        if not (rank and rank.isdecimal() and size.isdecimal() and int(rank) < int(size)):
            raise ValueError(f"the environment has WORLD_SIZE={size}, which has no RANK={rank}")
        return Ranks(int(rank), int(size))

    def steps(self, batches: int) -> int:
        return -(-batches // self.world_size)

    def check_agreement(self, facts: Mapping[str, Any], what: str = "loader") -> None:
        """All ranks must call it. Without a process group there is no one to compare with."""
        if not (group := _joined_group()) or self.world_size == group.get_world_size() == 1:
            return
        everyone: list[Any] = [None] * group.get_world_size()
        group.all_gather_object(everyone, (tuple(self), dict(facts)))
        first = everyone[0][1]
        for rank, (place, theirs) in enumerate(everyone):
            if place != (rank, len(everyone)):
                raise ValueError(
                    f"rank {rank} of {len(everyone)} made its {what} as rank {place[0]} of "
                    f"{place[1]}: make it after init_process_group"
                )
            for name in first | theirs:
                if theirs.get(name) != first.get(name):
                    raise ValueError(
                        f"the ranks disagree about the {what}: rank 0 has {name}="
                        f"{first.get(name)}, but rank {rank} has {name}={theirs.get(name)}"
                    )


def facts_of_dataset(dataset: Any) -> dict[str, Any]:
    """A dataset that each rank has shuffled or split by its own seed shows that in `indices`."""
    indices = getattr(dataset, "indices", None)
    indices = np.asarray(indices() if callable(indices) else indices)
    if indices.dtype.kind != "i":
        return {}
    return {"checksum of the dataset's indices": zlib.crc32(indices.tobytes())}


def _joined_group() -> Any:
    """`torch.distributed`, if this process has joined a group."""
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None
