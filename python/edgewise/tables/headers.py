"""What the first rows of a text file are: a header, data, or something that looks like one."""

import itertools
import re

from edgewise.tables import names

NUMBER = re.compile(r"(?i)[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)")
_MISSING = ("na", "n/a", "nan", "null", "none", "?")
_LATEST_HEADER = 10  # rows down

type Row = list[str]


def has_known_name(row: Row) -> bool:
    return any(map(names.is_known, row))


def is_header(first: Row, below: list[Row]) -> bool | None:
    """None if the rows below do not show it."""
    columns = [[row[place] for row in below if row[place]] for place in range(len(first))]
    values = {cell for row in below for cell in row}
    words = [cell for cell in first if cell and not NUMBER.fullmatch(cell)]
    if not words:
        # pandas numbers the columns that have no names, and leaves its index's name empty.
        counts = len(first) > 2 and first == [*map(str, range(len(first)))]
        if counts and any(column and all("." in cell for cell in column) for column in columns):
            return None
        return not first[0] and len(first) > 1 and (bool(columns[0]) or not below)

    def shape(cell: str) -> str:
        return re.sub(r"\d+", "0", cell)

    def fits(cell: str, column: list[str]) -> bool:
        return cell in values or (shape(cell) != cell and shape(cell) in map(shape, column))

    pairs = [pair for pair in zip(first, columns, strict=True) if pair[0]]
    if any(names.is_known(cell) and not fits(cell, column) for cell, column in pairs):
        return True
    keys = [names.key_of(cell) for cell, column in pairs if not fits(cell, column)]
    if names.ends_among(keys) or any({*pair} <= {*keys} for pair in names.END_PAIRS):
        return True
    above_numbers = [
        cell.casefold()
        for cell, column in pairs
        if 2 * sum(bool(NUMBER.fullmatch(value)) for value in column) > len(column)
    ]
    numbers = [cell for cell in above_numbers if NUMBER.fullmatch(cell)]
    if set(above_numbers) - {*numbers, *_MISSING}:
        # Beside numbers or ids, a word may be a bad cell of a row. `gene,2020,2021` is a header.
        counted = first[0] in words and len(numbers) > 1 and _count_up(numbers)
        return True if counted or not (numbers or values.intersection(words)) else None
    if numbers == [str(place) for place in range(max(len(numbers), 2))]:
        return None  # a row, or names such as `gene,0,1,2`
    return False if numbers or any(fits(cell, column) for cell, column in pairs) else None


def _count_up(numbers: list[str]) -> bool:
    return all(map(str.isdecimal, numbers)) and all(
        int(after) == int(before) + 1 for before, after in itertools.pairwise(numbers)
    )


def check_no_later_header(rows: list[Row], start: int, name: str) -> None:
    """Lines such as `Exported by,Ann` can be as wide as the table below them."""

    def names_in(row: Row) -> int:
        return sum(names.is_known(cell) and not re.search(r"\d", cell) for cell in row)

    if has_known_name(rows[start]):
        return
    for place, row in enumerate(rows[: start + _LATEST_HEADER]):
        if place > start and not any(map(NUMBER.fullmatch, row)) and names_in(row) > 1:
            raise ValueError(
                f"the header of {name} may be line {place + 1}: say --skip-rows {place}, "
                "or else --header or --no-header"
            )


def has_units(rows: list[Row]) -> bool:
    """Whether the first has words for its ends, and the others numbers."""
    if len(rows) < 3:
        return False
    words = [
        cell for cell in rows[0][:2] if not re.search(r"^\d", cell) and cell.lower() not in _MISSING
    ]
    return len(words) == 2 and all(cell.isdecimal() for row in rows[1:] for cell in row[:2])


def are_triples(rows: list[Row]) -> bool:
    """Whether the third column is more like the first than the second is, as in FB15k."""
    if not rows or len(rows[0]) != 3:
        return False
    heads, relations, tails = ({*column} for column in zip(*rows, strict=True))

    def sizes(ids: set[str]) -> set[tuple[int, bool, bool]]:
        return {(len(id), id.isdecimal(), bool(NUMBER.fullmatch(id))) for id in ids}

    if relations & heads or any(map(NUMBER.fullmatch, relations)) or len(relations) >= len(tails):
        return False
    return bool(heads & tails) or (
        3 * len(relations) < 2 * len(tails) and not sizes(heads).isdisjoint(sizes(tails))
    )
