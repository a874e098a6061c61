"""Matrices too large to hold, handled a block of rows at a time."""

from __future__ import annotations

import contextlib
import mmap
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import torch
from torch import Tensor

BLOCK_ELEMENTS = 1 << 22

type Rows = Callable[[slice], Tensor]


def row_blocks(num_rows: int, width: int) -> list[slice]:
    """At least one, so that no rows still have a shape."""
    step = max(1, BLOCK_ELEMENTS // width)
    return [slice(start, min(start + step, num_rows)) for start in range(0, num_rows or 1, step)]


def spill(blocks: Iterable[tuple[Tensor, ...]], folder: Path) -> tuple[Tensor, ...]:
    """Stacks the blocks of several float32 matrices, each in a mapped file.

    The files have no names, so they vanish with their tensors even if the process is killed.
    They are written and not filled through the mapping, where a full disk would be a signal.
    """
    with contextlib.ExitStack() as stack:
        files: list[IO[bytes]] = []
        row_shapes = []
        for block in blocks:
            for place, rows in enumerate(block):
                if place == len(files):
                    files.append(stack.enter_context(tempfile.TemporaryFile(dir=folder)))
                    row_shapes.append(rows.shape[1:])
                try:
                    files[place].write(rows.contiguous().view(-1).numpy().data)
                    files[place].flush()
                except OSError as error:
                    raise OSError(f"cannot spill to {folder}: {error.strerror}") from None
        return tuple(
            _mapped(file).view(-1, *shape) if file.tell() else torch.empty(0, *shape)
            for file, shape in zip(files, row_shapes, strict=True)
        )


def _mapped(file: IO[bytes]) -> Tensor:
    mapping = mmap.mmap(file.fileno(), 0)
    # What has been evicted then returns in large reads, even if it is wanted in no order.
    with contextlib.suppress(AttributeError, OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(mapping, dtype=torch.float32)
