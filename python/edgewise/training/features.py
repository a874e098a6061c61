"""The model's input: columns picked by name, and standardised."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from edgewise.arrays import to_array, to_tensor
from edgewise.columns import Column, Kind, plain_name
from edgewise.labels import Y_AS_FEATURE
from edgewise.loaders.scaled import ScaledColumn
from edgewise.parts import NodeSet
from edgewise.served import ServedColumn
from edgewise.training.blocks import row_blocks


class Scaling(NamedTuple):
    """A feature enters the model as (value - center) / scale."""

    center: Tensor
    scale: Tensor

    @staticmethod
    def identity(width: int) -> Scaling:
        return Scaling(torch.zeros(width), torch.ones(width))

    @property
    def num_changed(self) -> int:
        return int(((self.center != 0) | (self.scale != 1)).sum())


class _Stretch(NamedTuple):
    """Adjacent elements of one column's rows."""

    column: Column
    start: int
    stop: int


class Features:
    """Named parts of `x` or numeric columns, side by side. Only the rows asked for are read."""

    def __init__(self, nodes: NodeSet, names: Sequence[str]):
        self._nodes = nodes
        self.widths: dict[str, int] = {}
        self._stretches: list[_Stretch] = []
        for name in dict.fromkeys(names):
            column, start, stop = _locate(nodes, name)
            self.widths[name] = stop - start
            last = self._stretches[-1] if self._stretches else None
            if last and last.column is column and last.stop == start:
                start = self._stretches.pop().start
            self._stretches.append(_Stretch(column, start, stop))
        self.width = sum(self.widths.values())

    @staticmethod
    def matching(nodes: NodeSet, widths: Mapping[str, int]) -> Features:
        """The features that a model was trained on, wherever this store has them."""
        parts = [part for column in nodes.data.raw.values() for part in column.fields]
        spellings = {_plain(part): part for part in parts} | {part: part for part in parts}
        own = {name: spellings.get(name, spellings.get(_plain(name), name)) for name in widths}
        if missing := [name for name in widths if own[name] not in nodes.data]:
            others = f" and {len(missing) - 1:,} more" if len(missing) > 1 else ""
            raise ValueError(
                f"node type {nodes.node_type!r} lacks the feature {missing[0]!r}{others} that the "
                "model was trained on"
            )
        if len({*own.values()}) < len(own):
            own = {name: name for name in widths}  # they differ only by their case
        features = Features(nodes, list(own.values()))
        for name in widths:
            if (width := features.widths[own[name]]) != widths[name]:
                raise ValueError(
                    f"the feature {name!r} is {width} wide, but was {widths[name]} in training"
                )
        return features

    def fit_scaling(self, nodes: NDArray[Any]) -> Scaling:
        """Gives mean 0 and variance 1 on these nodes to each feature that is not only 0s and 1s."""
        read = self._scaled(Scaling.identity(self.width))
        blocks = [torch.from_numpy(nodes[rows]) for rows in row_blocks(len(nodes), self.width)]
        # Sums about one of the values lose no digits to a large mean, and are 0 for a constant.
        origin = rows_of(read, blocks[0][:1])[0].double()
        total, squares = torch.zeros(2, self.width, dtype=torch.float64)
        continuous = torch.zeros(self.width, dtype=torch.bool)
        for block in blocks:
            values = self._checked(rows_of(read, block), block)
            continuous |= ((values != 0) & (values != 1)).any(0)
            deviations = values.double() - origin
            total += deviations.sum(0)
            squares += deviations.square_().sum(0)
        mean = total / len(nodes)
        spread = (squares / len(nodes) - mean.square()).clamp(min=0).sqrt().float()
        return Scaling(
            torch.where(continuous, (origin + mean).float(), 0),
            torch.where(continuous & (spread > 0), spread, 1),
        )

    def block(self, rows: slice | Tensor, scaling: Scaling) -> Tensor:
        """These rows as the model takes them."""
        return self._checked(
            rows_of(self._scaled(scaling), rows),
            range(rows.start, rows.stop) if isinstance(rows, slice) else rows,
        )

    def matrix(self, scaling: Scaling) -> Column:
        """Every row, with no copy: they stay where they lie, and are scaled as they come."""
        count, column = self._nodes.num_nodes, self._stretches[0].column
        if any(stretch.column.is_served for stretch in self._stretches):
            return ServedColumn(
                lambda rows: self.block(torch.from_numpy(rows), scaling), (count, self.width)
            )
        for rows in row_blocks(count, self.width):
            self.block(rows, scaling)  # so that a NaN shows before training, and not during it
        as_stored = (
            len(self._stretches) == 1
            and column.shape == (count, self.width)
            and column.dtype == "float32"
            and not scaling.num_changed
        )
        return Column(column.values) if as_stored else self._scaled(scaling)

    def _scaled(self, scaling: Scaling) -> Column:
        columns = {stretch.column for stretch in self._stretches}
        if len(columns) == 1 and (column := self._stretches[0].column).in_host_memory:
            ends = np.array([stretch[1:] for stretch in self._stretches], np.int64)
            return ScaledColumn(column, (ends, to_array(scaling.center), to_array(scaling.scale)))

        def serve(rows: NDArray[np.int64]) -> Tensor:
            taken = {column: rows_of(column, torch.from_numpy(rows)) for column in columns}
            parts = [taken[own][:, start:stop].float() for own, start, stop in self._stretches]
            return torch.cat(parts, 1).sub_(scaling.center).div_(scaling.scale)

        return ServedColumn(serve, (self._nodes.num_nodes, self.width))

    def _checked(self, values: Tensor, nodes: range | Tensor) -> Tensor:
        if not len(values) or all(extreme.isfinite() for extreme in (values.min(), values.max())):
            return values
        row, place = (~values.isfinite()).nonzero()[0].tolist()
        ends = itertools.accumulate(self.widths.values())
        name = next(name for name, end in zip(self.widths, ends, strict=True) if place < end)
        node = self._nodes.ids.id_of([int(nodes[row])]).item()
        raise ValueError(f"the feature {name!r} of node {node!r} is {values[row, place]}")


def rows_of(column: Column, rows: slice | Tensor) -> Tensor:
    """As a matrix."""
    indices = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows.long()
    values = to_tensor(column.take(Column.of(indices)))
    return values.reshape(len(values), column.width)


def _plain(name: str) -> str:
    """A coordinate `y` is stored under another name while the label is in doubt."""
    return "y" if name == Y_AS_FEATURE else plain_name(name)


def _locate(nodes: NodeSet, name: str) -> _Stretch:
    if matrix := nodes.data.matrix_with(name):
        return _Stretch(matrix, matrix.fields[name].start, matrix.fields[name].stop)
    column = nodes.data.column(name)
    if column.kind != Kind.NUMBERS:
        raise ValueError(f"the feature {name!r} does not hold numbers in this store")
    return _Stretch(column, 0, column.width)
