"""Decides the random choices of batches that are drawn one at a time, maybe in worker processes."""

from __future__ import annotations

import operator
import zlib
from typing import Any

import numpy as np
import torch

from edgewise.arrays import to_numpy
from edgewise.loaders.base import seed_or_drawn

_UNKNOWN = -1


class Keys:
    """A worker is told neither the epoch nor the batch's number. A checksum of the batch's seeds
    stands for the number, and until an epoch is set, a draw from PyTorch's generator for that."""

    def __init__(self, seed: int | None):
        self.seed = seed_or_drawn(seed)
        self._epoch = torch.tensor(_UNKNOWN).share_memory_()  # to reach workers that persist

    def set_epoch(self, epoch: int) -> None:
        if operator.index(epoch) < 0:
            raise ValueError(f"an epoch's number cannot be {epoch}")
        self._epoch.fill_(epoch)

    def of(self, *seeds: Any) -> tuple[int, int, int]:
        """The seed, epoch and batch number of the batch that these arrays describe."""
        epoch = int(self._epoch)
        if epoch == _UNKNOWN:
            # A worker's own seed is new in each epoch, even if worker_init_fn resets the generator.
            worker = torch.utils.data.get_worker_info()
            epoch = (seed_or_drawn(None) ^ (worker.seed if worker else 0)) % 2**63
        content = [to_numpy(array).astype(np.int64) for array in seeds if array is not None]
        return self.seed, epoch, zlib.crc32(np.concatenate(content).tobytes())
