"""One connection's queries, and what they show of a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ladybug
import pyarrow as pa

from edgewise.errors import NotFoundError
from edgewise.ladybug import cypher


class Queries:
    def __init__(self, connection: ladybug.Connection):
        self._connection = connection

    def run(self, query: str, **parameters: Any) -> None:
        self._execute(query, parameters).close()

    def rows(self, query: str, **parameters: Any) -> pa.Table:
        with self._execute(query, parameters) as result:
            return result.get_as_arrow(max(result.get_num_tuples(), 1))

    def bulk_rows(self, query: str, count: int) -> pa.Table:
        """About so many. Twice as fast, as Ladybug makes them Arrow without Python's lock. But it
        takes no parameters, and a NULL outside a list comes out as some other value."""
        with self._connection.query_as_arrow(query, count) as result:
            return result.get_as_arrow()

    def _execute(self, query: str, parameters: dict[str, Any]) -> ladybug.QueryResult:
        result = self._connection.execute(query, parameters)
        assert not isinstance(result, list)
        return result

    def table_names(self, kind: str) -> list[str]:
        """Those of kind NODE or REL, oldest first."""
        # With a parameter, Ladybug would answer from the connection's first such query.
        query = f"CALL show_tables() WHERE type = {cypher.literal(kind)} RETURN name ORDER BY id"
        names: list[str] = self.rows(query).column(0).to_pylist()
        return names

    def ends_of(self, name: str) -> list[tuple[str, str]]:
        pairs = self.rows(f"CALL show_connection({cypher.literal(name)}) RETURN *").to_pylist()
        return [(pair["source table name"], pair["destination table name"]) for pair in pairs]

    def table(self, name: str) -> Table:
        about = self.rows(f"CALL table_info({cypher.literal(name)}) RETURN *").to_pylist()
        keys = [column["name"] for column in about if column.get("primary key")]
        return Table(name, {column["name"]: column["type"] for column in about}, *keys)


class Table:
    def __init__(self, name: str, types: dict[str, str], key: str = ""):
        self.name, self.types, self.key = name, types, key

    @property
    def id_type(self) -> str:
        return cypher.read_as(self.types[self.key], is_key=True)

    def properties(self) -> dict[str, pa.DataType | None]:
        own = ((name, type) for name, type in self.types.items() if name != self.key)
        return {name: cypher.arrow_type(cypher.read_as(type)) for name, type in own}

    def pattern(self, variable: str, id: str | None = None) -> str:
        """A node of this table: any, or the one whose id that expression gives."""
        if id is None:
            return f"({variable}:{cypher.name(self.name)})"
        key = cypher.cast(id, self.id_type, self.types[self.key].replace("SERIAL", "INT64"))
        return f"({variable}:{cypher.name(self.name)} {{{cypher.name(self.key)}: {key}}})"

    def look_up(self, ids: pa.Array) -> str:
        """Binds `n`. Unlike `WHERE id IN`, this goes through the primary key's index."""
        return f"UNWIND {cypher.list_of(ids)} AS wanted MATCH {self.pattern('n', 'wanted')}"

    def id_of(self, variable: str) -> str:
        value = f"{variable}.{cypher.name(self.key)}"
        return cypher.cast(value, self.types[self.key], self.id_type)

    def values_of(self, variable: str, columns: Sequence[str]) -> list[str]:
        for name in columns:
            if name not in self.types:
                raise NotFoundError(f"{self.name!r} has no property {name!r}")
        return [
            cypher.cast(
                f"{variable}.{cypher.name(n)}", self.types[n], cypher.read_as(self.types[n])
            )
            for n in columns
        ]


def returning(values: Sequence[str]) -> str:
    return "RETURN " + ", ".join(f"{value} AS c{n}" for n, value in enumerate(values))
