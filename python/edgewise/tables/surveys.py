"""What the first values of a column show."""

from typing import NamedTuple


class Seen(NamedTuple):
    """The counts of ew_seen in include/edgewise/ingest.h."""

    integers: int
    reals: int
    comma_reals: int
    comma_ambiguous: int
    bools: int
    times: int
    lists: int
    texts: int

    @property
    def numbers(self) -> int:
        return self.integers + self.reals + self.comma_reals + self.comma_ambiguous + self.bools


class Spelling(NamedTuple):
    """How to read a column whose text the importer does not know."""

    plain: str  # SQL. It leaves other values as they are, for the importer to refuse
    of_dates: bool = False
    order: str | None = None  # of day, month and year, if a value showed it
    doubt: str = ""  # why it cannot be read, if so
    assumption: str = ""
    may_be_classes: bool = False  # as a label, it keeps its spelling


class Survey(NamedTuple):
    """ew_survey, the type that the header declares, and how the values are spelled."""

    name: str
    readable: bool
    textual: bool
    numeric: bool
    seen: Seen
    list_length: int
    example: str
    declared: str
    spelling: Spelling | None = None
