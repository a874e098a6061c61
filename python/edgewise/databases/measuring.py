"""What a snapshot learns of the features that it leaves in the database."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from edgewise.databases.remote import Description, element_names, gap_error
from edgewise.databases.rows import first_gap, to_matrix
from edgewise.tables.plans import Plan


class Measurer:
    """Takes the columns of `x` out of a table's rows, and keeps the means that will fill gaps."""

    def __init__(self, table: str, plan: Plan, fill: str):
        self._table, self._fill = table, fill
        uses = [use for use in plan.uses if use.matrix == "x"]
        self.places = [use.column for use in uses]
        self._lengths = {plan.columns[use.column]: use.length for use in uses}
        self._rows = 0
        self._sums, self._gaps = np.zeros((2, sum(use.length or 1 for use in uses)))

    def add(self, rows: pa.Table) -> None:
        about = f"the features of {self._table!r}"
        matrix, has_gaps = to_matrix(rows.select(self.places), self._lengths.values(), about)
        if has_gaps and self._fill == "error":
            row, name = first_gap(matrix, self._lengths)
            raise gap_error(self._table, rows.column(0)[row].as_py(), name)
        if has_gaps:
            gaps = ~np.isfinite(matrix)
            self._gaps += gaps.sum(0)
            matrix[gaps] = 0
        self._sums += matrix.sum(0, np.float64)
        self._rows += len(rows)

    def description(self, address: str) -> Description:
        means = (self._sums / np.maximum(self._rows - self._gaps, 1)).astype(np.float32)
        return Description(address, self._table, self._lengths, means.tolist(), self._fill)

    def gaps(self) -> dict[str, int]:
        """The count for each column that has any."""
        counts: dict[str, int] = {}
        for name, count in zip(element_names(self._lengths), self._gaps, strict=True):
            counts[name] = counts.get(name, 0) + int(count)
        return {name: count for name, count in counts.items() if count}
