"""The uses of a type's columns, and how they apply to each of its tables."""

from __future__ import annotations

import enum
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple, get_args

from edgewise.tables.numbers import comma_in_doubt
from edgewise.tables.options import FeatureDtype, Options
from edgewise.tables.sources import Table
from edgewise.tables.surveys import Spelling

EXTRA = "extra"  # the matrix of numbers that are kept but are not features


class Role(enum.IntEnum):
    """ew_role of include/edgewise/ingest.h."""

    ID = 0
    SOURCE = 1
    DESTINATION = 2
    FEATURE = 3
    LABEL = 4
    SPLIT = 5
    MASK = 6
    IDENTIFIER = 7
    TEXT = 8
    TIME = 9


class Use(NamedTuple):
    """ew_use."""

    column: int
    role: Role
    name: str
    matrix: str | None = None
    length: int = 0
    decimal_comma: bool = False
    precision: int = 0


@dataclass
class Plan:
    """The uses of a type's columns, as its first table decides them."""

    table: str
    columns: list[str]
    uses: list[Use] = field(default_factory=list)
    label: str | None = None
    candidates: list[str] = field(default_factory=list)  # for the label, if it is in doubt
    matched: set[tuple[str, str]] = field(default_factory=set)  # the user's (role, name)s
    notes: list[str] = field(default_factory=list)

    @property
    def end_names(self) -> list[str]:
        """The columns of the ids: a node's own, or an edge's source and destination."""
        uses = sorted(self.uses, key=lambda use: use.role)
        return [self.columns[use.column] for use in uses if use.role <= Role.DESTINATION]

    def uses_in(self, table: Table, options: Options) -> tuple[Use, ...]:
        """The same uses in any table of the type, whose columns may be in another order."""
        own = [column.name for column in table.columns]
        places = list(range(len(own)))
        if own != self.columns:
            ours, theirs = ([name.casefold() for name in side] for side in (self.columns, own))
            if (own[0] == "column0") != (self.columns[0] == "column0"):
                raise ValueError(
                    f"{table.name} and {self.table} are of one type, but only one of them has a "
                    "header: put it at the top of each file of rows"
                )
            if differing := sorted({*ours} ^ {*theirs}):
                raise ValueError(
                    f"{table.name} and {self.table} are of one type, "
                    f"but only one of them has a column {differing[0]!r}"
                )
            check_distinct(theirs, table.name)
            places = [theirs.index(name) for name in ours]
        precision = get_args(FeatureDtype).index(options.feature_dtype)
        uses = [
            use._replace(column=places[use.column], precision=precision * (use.matrix == "x"))
            for use in self.uses
        ]
        return tuple(_with_decimal_marks(uses, table, options))

    def without(self, places: list[int]) -> Plan:
        """The plan for the table with these columns taken out."""
        kept = sorted({*range(len(self.columns))} - {*places})
        uses = [u._replace(column=kept.index(u.column)) for u in self.uses if u.column in kept]
        return replace(self, columns=[self.columns[place] for place in kept], uses=uses)


def check_distinct(columns: list[str], table: str) -> None:
    for name, count in Counter(columns).items():
        if count > 1:
            raise ValueError(f"{table} has {count} columns named {name!r}")


def _with_decimal_marks(uses: list[Use], table: Table, options: Options) -> list[Use]:
    """Sets `decimal_comma` where the user or some value shows that it is right."""
    numeric = {
        use.column: table.columns[use.column]
        for use in uses
        if use.role in (Role.FEATURE, Role.LABEL) and table.untyped
    }
    commas = options.decimal == "," or (
        options.decimal is None and any(c.seen.comma_reals for c in numeric.values())
    )
    for column in numeric.values() if options.decimal is None and not commas else ():
        about = f"{table.name}: column {column.name!r}"
        if column.seen.comma_ambiguous:
            raise ValueError(f"{about}: {comma_in_doubt(column.example)}")
        if column.seen.reals and (example := table.stream.point_in_doubt):
            raise ValueError(
                f"{about}: no value shows what the point in {example!r} is: say --decimal . if it "
                "is a decimal one, and --decimal , if it separates thousands"
            )
    return [use._replace(decimal_comma=commas and use.column in numeric) for use in uses]


def spellings_for(uses: tuple[Use, ...], table: Table) -> dict[int, Spelling]:
    """Those that suit their column's role. An id or a text stays as it is spelled."""
    spellings = {}
    for use in uses:
        if own := table.columns[use.column].spelling:
            is_number = use.role == Role.FEATURE or (
                use.role == Role.LABEL and not own.may_be_classes
            )
            if use.role == Role.TIME if own.of_dates else is_number:
                spellings[use.column] = own
    return spellings
