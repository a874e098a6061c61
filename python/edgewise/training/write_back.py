"""Predictions into a database, by original id."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from torch import Tensor

from edgewise.databases.addresses import connect
from edgewise.databases.writing import to_batches
from edgewise.graph import NODE_TYPE
from edgewise.training.goals import Goal, Links
from edgewise.training.output import Block


class DatabaseOutput:
    def __init__(self, address: str, goal: Goal, name: str | None):
        """It connects now, so that no long job fails at its end for want of a password."""
        self.source, self._goal = connect(address), goal
        self._prefix = f"{name}_" if name else ""
        ends = goal.edge_type[::2] if isinstance(goal, Links) else [goal.node_type]
        with self.source:
            names = [table.name for table in self.source.schema().nodes]
            # A store that was imported from files without types has no name for its one type.
            self._ends = [
                self.source.node_table(None if end == NODE_TYPE and end not in names else end)
                for end in ends
            ]

    def write(self, blocks: Iterable[Block], embeddings: Tensor | None) -> int:
        """Returns how many rows were left out, as their nodes are gone."""
        count = 0

        def split() -> Iterator[tuple[list[Any], dict[str, Any]]]:
            nonlocal count
            for block in blocks:
                columns: dict[str, Any] = dict(block)
                ids = [columns.pop(key) for key in list(block)[: len(self._ends)]]
                if embeddings is not None:
                    columns["embedding"] = embeddings[count : count + len(ids[0])]
                count += len(ids[0])
                prefix = "" if isinstance(self._goal, Links) else self._prefix
                yield ids, {prefix + name: values for name, values in columns.items()}

        with self.source:
            batches = to_batches(split(), self._ends)
            if isinstance(self._goal, Links):
                src, dst = (table.name for table in self._ends)
                name = self._prefix + self._goal.edge_type[1]
                written = self.source.write_edges((src, name, dst), batches)
            else:
                written = self.source.write_nodes(self._ends[0], batches)
        return count - written
