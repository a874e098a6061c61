"""What each column of a table is for: as the user says, or else by its name and first values."""

from __future__ import annotations

import re
from collections.abc import Callable

from edgewise.labels import Y_AS_FEATURE, Y_AS_LABEL
from edgewise.tables import names
from edgewise.tables.options import Options
from edgewise.tables.plans import EXTRA, Plan, Role, Use, check_distinct
from edgewise.tables.sources import Table
from edgewise.tables.surveys import Survey

_NUMBER_TYPES = ("byte", "short", "int", "int32", "int64", "long", "float", "double")
_DATE_LIKE = re.compile(
    r"\d{1,4}([-/. ])(\d{1,2}|[A-Za-z]{3,9})\1\d{1,4}\b|[A-Za-z]{3,9}\.? \d\d?,"
)
_NUMBER_LIKE = re.compile(r"[-+(\u2212]?[$€£¥]? ?-?\d[\d.,' \u00a0\u202f]*[%$€£¥)-]?")


def find_roles(
    table: Table, options: Options, edges: bool, known: dict[int, str] | None = None
) -> Plan:
    """`known` has the roles that the source itself gives to columns, by their places."""
    finder = _Finder(table, options, edges)
    finder.given |= {place: role for place, role in (known or {}).items() if place in finder.free}
    finder.free = [place for place in finder.free if finder.given.get(place) != "ignore"]
    if edges:
        finder.find_ends()
    else:
        finder.find_id()
        finder.find_split()
        finder.find_label()
    finder.place_the_rest()
    finder.plan.uses.sort(key=lambda use: use.column)
    return finder.plan


def find_key_columns(table: Table, options: Options, edges: bool) -> list[int]:
    """The places of the source and the destination, or of the id."""
    finder = _Finder(table, options, edges)
    if edges:
        finder.find_ends()
    else:
        finder.find_id()
    return [use.column for use in finder.plan.uses]


class _Finder:
    def __init__(self, table: Table, options: Options, edges: bool):
        self.table = table
        self.edges = edges
        self.date_format = options.date_format
        self.keys = [names.key_of(column.name) for column in table.columns]
        self.plan = Plan(table.name, [column.name for column in table.columns])
        check_distinct([name for name in self.plan.columns if name], table.name)
        self.matrix = "edge_attr" if edges else "x"
        self.reserved = {self.matrix, EXTRA, *(() if edges else ("y", Y_AS_LABEL, Y_AS_FEATURE))}

        self.given: dict[int, str] = {}  # the roles that the user gave
        for role in options.roles(edges):
            for name in options.names(role):
                self._give(role, name)
        for place, name in enumerate(self.plan.columns):
            if declared := names.ROLE_OF_HEADER.get(name.partition(":")[2]):
                self.given.setdefault(place, declared)
        listed = options.edge_features if edges else options.features
        self.features_are_listed = listed is not None and (
            not listed or "features" in self.given.values()
        )
        self.free = [n for n in range(len(self.keys)) if self.given.get(n) != "ignore"]

    def _give(self, role: str, name: str) -> None:
        place = names.place_of(name, self.plan.columns)
        if place is None:
            return
        self.plan.matched.add((role, name))
        role = role.removeprefix("edge_")
        if self.given.setdefault(place, role) != role:
            raise ValueError(f"column {name!r} is given two roles: {self.given[place]} and {role}")

    def _named(self, role: str, matches: Callable[[str], object]) -> list[int]:
        """The columns that the user gave the role, or else the unclaimed ones with such names."""
        given = [place for place in self.free if self.given.get(place) == role]
        return given or [p for p in self.free if p not in self.given and matches(self.keys[p])]

    def _only(self, role: str, matches: Callable[[str], object]) -> int | None:
        places = self._named(role, matches)
        if len(places) > 1:
            both = " and ".join(repr(self.plan.columns[place]) for place in places[:2])
            raise ValueError(f"{self.table.name} has both {both}: name one with --{role}")
        return places[0] if places else None

    def _take(self, place: int, role: Role, name: str | None = None, matrix: str = "") -> None:
        column = self.table.columns[place]
        if not column.readable:
            raise ValueError(
                f"column {column.name!r} of {self.table.name} has a type that cannot be imported: "
                "convert it to numbers, text, times or lists of numbers, or --ignore it"
            )
        if name is None:
            name = column.name or f"column{place}"
            if role > Role.FEATURE and name in self.reserved:
                name += "_column"
        length = column.list_length if role == Role.FEATURE else 0
        self.plan.uses.append(Use(place, role, name, matrix or None, length))
        if place in self.free:
            self.free.remove(place)

    def _unclaimed(self) -> list[int]:
        return [place for place in self.free if place not in self.given]

    def find_id(self) -> None:
        exact = any(self.keys[place] == "id" for place in self._unclaimed())
        place = self._only("id", lambda key: key == "id" if exact else key in names.ID)
        if place is None:
            leading = self._unclaimed()[:2]
            if len(leading) == 2 and names.ROW_NUMBER.fullmatch(self.keys[leading[0]]):
                # After a saved index comes the id, unless that index is the id.
                key, seen = self.keys[leading[1]], self.table.columns[leading[1]].seen
                counts = not self.table.columns[leading[0]].seen.texts
                if names.IDENTIFIER.fullmatch(key) or (
                    counts and seen.texts and not _is_special(key)
                ):
                    del leading[0]
            if not leading or _is_special(self.keys[leading[0]]):
                raise ValueError(f"{self.table.name} has no column named id: name one with --id")
            place = leading[0]
            self._check_leading_id(place)
        self._take(place, Role.ID)

    def _check_leading_id(self, place: int) -> None:
        """Numbers under a name that says nothing may be a feature of a table with no ids."""
        column, key = self.table.columns[place], self.keys[place]
        if self._kind(column) != Role.FEATURE or _names_rows(key) or key == "column0":
            return
        # pandas puts its index last.
        last, last_key = self.table.columns[-1], self.keys[-1]
        index_is_last = not self.table.untyped and _names_rows(last_key)
        if index_is_last or column.seen.integers < sum(column.seen):
            raise ValueError(
                f"{self.table.name} has no column named id, and its first, {column.name!r}, may be "
                f"a feature: name one with --id" + f", such as {last.name!r}" * index_is_last
            )
        self.plan.notes.append(
            f"{self.table.name}: the ids are the first column, {column.name!r}; "
            "if that is a feature, name another with --id"
        )

    def find_ends(self) -> None:
        ends = {}
        for role, option, pattern in (
            (Role.SOURCE, "src", names.SOURCE),
            (Role.DESTINATION, "dst", names.DESTINATION),
        ):
            ends[role] = self._end_named(option, pattern)
        leading = [place for place in self._unclaimed() if place not in ends.values()]
        wanted = list(ends.values()).count(None)
        if wanted == 2 and (pair := names.ends_among([self.keys[place] for place in leading])):
            ends, wanted = dict(zip(ends, (leading[n] for n in pair), strict=True)), 0
        while len(leading) > wanted > 0 and (
            self.keys[leading[0]] in ("id", "edge_id")
            or names.ROW_NUMBER.fullmatch(self.keys[leading[0]])
        ):
            if self.keys[leading[0]] == "id":
                raise ValueError(
                    f"the column id of {self.table.name} could be an edge's or its source's: "
                    "name the ends with --src and --dst"
                )
            del leading[0]
        if wanted == 1 and leading:
            self._check_lone_end(ends, leading[0])
        if len(leading) < wanted:
            raise ValueError(
                f"{self.table.name} needs a source and a destination column, "
                f"but has only {self.plan.columns}"
            )
        for role, place in ends.items():
            self._take(self._leading_end(leading.pop(0)) if place is None else place, role)

    def _leading_end(self, place: int) -> int:
        column, key = self.table.columns[place], self.keys[place]
        is_time = names.DATE.fullmatch(key) or names.EPOCH_TIME.fullmatch(key)
        if (is_time or key in names.OF_AN_EDGE) and len(self._unclaimed()) > 2 - len(
            self.plan.uses
        ):
            raise ValueError(
                f"column {column.name!r} of {self.table.name} stands where a node's id should: "
                "name the ends with --src and --dst"
            )
        return place

    def _check_lone_end(self, ends: dict[Role, int | None], other: int) -> None:
        """In `user,item,target` the last is a label, and in `a,b,source` it is an attribute."""
        [named] = [place for place in ends.values() if place is not None]
        between = [place for place in self._unclaimed() if other < place < named]
        if named not in self.given and between:
            first, second, late = (self.plan.columns[p] for p in (other, between[0], named))
            raise ValueError(
                f"the edges of {self.table.name} could join {first!r} with {second!r} or with "
                f"{late!r}: name the ends with --src and --dst"
            )

    def _end_named(self, option: str, pattern: re.Pattern[str]) -> int | None:
        """Beside `src` and `dst`, a column `source` or `target` is only an attribute."""
        for pair in names.END_PAIRS:
            if all(key in self.keys for key in pair):
                return self._only(option, pair[option == "dst"].__eq__)
        return self._only(option, pattern.fullmatch)

    def find_split(self) -> None:
        split = self._only("split", "split".__eq__)
        if split is not None:
            self._take(split, Role.SPLIT, "split")
            self.reserved |= {"split", *names.MASKS}
        for place in self._unclaimed():
            key, seen = self.keys[place], self.table.columns[place].seen
            mask = next((name for name, p in names.MASKS.items() if p.fullmatch(key)), None)
            # `valid` and `is_valid` mean something else as often as not.
            plain = key.endswith("mask") or "valid" not in key.split("_")
            paired = {"train", "test"} <= {*self.keys} and seen.integers == sum(seen)
            marked = key.endswith("mask") or key.startswith("is_") or seen.bools
            if mask and (paired or (plain and marked)):
                self._take(place, Role.MASK, None if mask in self.reserved else mask)
                self.reserved.add(mask)
            elif key.endswith("_mask") and seen.bools + seen.integers == sum(seen):
                self._take(place, Role.MASK)

    def find_label(self) -> None:
        columns = self.table.columns
        chosen = self._only("label", lambda _: False)
        candidates = [
            place
            for place in self._unclaimed()
            if self.keys[place] in names.LABELS
            and (columns[place].textual or not columns[place].seen.lists)
        ]
        coordinate = next((p for p in candidates if self.keys[p] == "y"), None)
        beside_x = any(
            key == "x" and not column.seen.lists
            for key, column in zip(self.keys, columns, strict=True)
        )
        if coordinate is not None and not (
            beside_x and self._kind(columns[coordinate]) == Role.FEATURE
        ):
            coordinate = None
        if chosen is None and len(candidates) == 1 and coordinate is None:
            chosen = candidates.pop()
        if chosen is not None:
            self._take(chosen, Role.LABEL, "y")
            self.plan.label = columns[chosen].name
            candidates = [place for place in candidates if place != coordinate]
        else:
            self.plan.candidates = [columns[place].name for place in candidates]
            if coordinate is not None and not self.features_are_listed:
                self._take(coordinate, Role.FEATURE, Y_AS_FEATURE, EXTRA)
        for place in candidates:
            self._take(place, Role.LABEL, Y_AS_LABEL if self.keys[place] == "y" else None)
        for place in self._unclaimed():
            if self.keys[place] in names.LABELS and columns[place].seen.lists:
                self._take(place, Role.FEATURE, f"{columns[place].name}_column", EXTRA)

    def _kind(self, column: Survey) -> Role:
        """What its values are. Most of them decide, so that a stray one is an error."""
        seen = column.seen
        if column.declared == "string" or (column.textual and not self.table.untyped):
            return Role.TEXT
        declared = column.declared in _NUMBER_TYPES and seen.numbers
        if column.numeric or declared or 2 * (seen.numbers + seen.lists) > sum(seen):
            return Role.FEATURE
        return Role.TIME if seen.times and not seen.texts + seen.numbers else Role.TEXT

    def _recodes_label(self, key: str) -> bool:
        labels = [self.plan.label] if self.plan.label else self.plan.candidates
        return any(re.fullmatch(re.escape(names.key_of(n)) + names.RECODED, key) for n in labels)

    def place_the_rest(self) -> None:
        for place in list(self.free):
            column, key, given = self.table.columns[place], self.keys[place], self.given.get(place)
            kind, whole = self._kind(column), column.seen.integers == sum(column.seen)
            plainly_no_feature = (
                names.IDENTIFIER.fullmatch(key)
                or names.EPOCH_TIME.fullmatch(key)
                or (names.ROW_NUMBER.fullmatch(key) and whole)
            )
            if given == "features":
                self._take(place, Role.FEATURE, matrix=self.matrix)
            elif given == "time":
                self._take(place, Role.IDENTIFIER if self._counts_time(column) else Role.TIME)
            elif given == "keep" and column.textual:
                self._take(place, Role.IDENTIFIER)
            elif self.table.untyped and not (column.name or sum(column.seen)):
                self.plan.notes.append(  # as when each line ends with a delimiter
                    f"{self.table.name}: left out column {place + 1}, "
                    "which has no name, and no value in its first rows"
                )
            elif kind != Role.FEATURE:
                self._take(place, kind)
                self._explain_text(column, kind)
            elif not (
                given or plainly_no_feature or self.features_are_listed or self._recodes_label(key)
            ):
                self._take(place, Role.FEATURE, matrix=self.matrix)
                if names.DATE.fullmatch(key) and not column.seen.lists:
                    self.plan.notes.append(
                        f"{self.table.name}: column {column.name!r} holds numbers, so it is a "
                        "feature; if they count days or spell dates, say --time"
                    )
            elif not column.seen.lists and (whole or plainly_no_feature):
                self._take(place, Role.IDENTIFIER)
            else:
                self._take(
                    place, Role.FEATURE, f"{column.name}_column" if key == "y" else None, EXTRA
                )

    def _counts_time(self, column: Survey) -> bool:
        """Whole numbers may be seconds, days or years, so they are kept as they are."""
        return not self.date_format and 0 < column.seen.integers == sum(column.seen)

    def _explain_text(self, column: Survey, kind: Role) -> None:
        if (
            kind != Role.TEXT
            or not self.table.untyped
            or column.declared == "string"
            or not column.name
        ):
            return
        if not sum(column.seen):
            cause = "it has no value in its first rows; if it holds numbers, list it in --features"
        elif column.spelling and column.spelling.doubt:
            cause = column.spelling.doubt
        elif column.seen.times and column.seen.numbers:
            cause = "it has numbers among its dates, such as a spreadsheet's day numbers"
        elif 10 * column.seen.times > sum(column.seen) or _DATE_LIKE.match(column.example):
            cause = f"{column.example!r} is not a date in a known form; give its --date-format"
        elif _NUMBER_LIKE.fullmatch(column.example) or 10 * column.seen.numbers > sum(column.seen):
            cause = f"{column.example!r} is not a plain number"
        else:
            return
        self.plan.notes.append(
            f"{self.table.name}: column {column.name!r} is kept as text: {cause}"
        )


def _is_special(key: str) -> bool:
    return key in (*names.LABELS, "split")


def _names_rows(key: str) -> bool:
    return bool(names.IDENTIFIER.fullmatch(key) or names.ROW_NUMBER.fullmatch(key))
