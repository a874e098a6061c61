"""How a delimited text file is laid out, from its first lines.

DuckDB's own detection would guess where a file is ambiguous, and skip what does not fit.
"""

import csv
import itertools
import re
from collections import Counter
from dataclasses import dataclass
from typing import TextIO

from edgewise.tables import names
from edgewise.tables.options import Options

_DELIMITERS = "\t;|,"  # on a tie the comma loses, as it may be a decimal one
_HEAD_LINES = 100
_NUMBER = re.compile(r"(?i)[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)")
_COMMENT_MARKS = ("#", "%")
_POINTED = re.compile(r"[-+]?\d*\.\d+")
_GROUPED_BY_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_NETWORKX_ROW = re.compile(r"\S+ \S+ \{('.*)?\}\s*")
_MISSING = ("na", "n/a", "nan", "null", "none", "?")
_LATEST_HEADER = 10  # rows down
# Some collections write one percent sign.
MATRIX_BANNER = re.compile(r"(?i)\s*%+ ?MatrixMarket\b(?P<kind>[^\r\n]*)")

Row = list[str]


@dataclass
class Layout:
    delimiter: str
    aligned: bool  # by runs of spaces and tabs
    columns: list[str]
    has_header: bool
    lines_above: int  # the header, or the first row if there is none
    titles: list[str]  # those of the lines above that are neither blank nor comments
    mean_line_size: float
    untidy: bool  # its lines end in several ways, or one holds only spaces
    point_in_doubt: str  # a number such as 1.500 between semicolons, if none shows what it means


def find_layout(file: TextIO, name: str, options: Options, edges: bool) -> Layout:
    skipped = list(itertools.islice(file, options.skip_rows or 0))
    lines: list[str] = []
    for line in file:
        lines.append(line)
        if len(lines) >= _HEAD_LINES and not lines[-_HEAD_LINES].startswith(_COMMENT_MARKS):
            break
    if not any(map(str.strip, lines)):
        raise ValueError(f"{name} is empty" + " below the rows that are skipped" * bool(skipped))
    if any(map(MATRIX_BANNER.match, lines)):
        raise ValueError(
            f"{name} is a MatrixMarket file: give it as --edges, in UTF-8 and with its banner first"
        )
    if edges and all(_NETWORKX_ROW.fullmatch(line) for line in lines if line.strip()):
        raise ValueError(
            f"{name} has NetworkX's dicts of attributes: "
            "write it with data=False, or list them, as in data=['weight']"
        )
    if any("\0" in line for line in lines):
        raise ValueError(
            f"{name} is not a CSV, TSV, Parquet or JSON Lines table: it has NUL bytes; "
            "export a workbook as CSV, and give UTF-16 text its --encoding"
        )
    if not options.quotes:
        lines = [line.replace('"', "") for line in lines]
    bare = re.sub(r'"[^"]*("|$)', '""', "".join(lines))
    line_ends = {*re.findall(r"\r\n?|\n", bare)}
    delimiter = options.delimiter or _find_delimiter(lines, name, edges)
    squeezed = [" ".join(line.split()) + "\n" for line in lines]
    aligned = (
        delimiter == " "
        and not any('"' in line for line in lines)
        and any(
            own.rstrip("\r\n") != tight[:-1] for own, tight in zip(lines, squeezed, strict=True)
        )
    )
    untidy = len(line_ends) > 1 or (
        not aligned and any(line.isspace() and line.strip("\r\n" + delimiter) for line in lines)
    )
    lines = squeezed if aligned else lines
    rows = _split(lines, delimiter)
    width, _ = _usual_width(rows)

    start = 0
    while options.skip_rows is None and start + 1 < len(rows) and _is_preamble(rows[start], width):
        start += 1
    if not any(map(any, rows[start:])):
        raise ValueError(f"{name} has no table below its title or comments")
    first, *below = (row for row in rows[start:] if any(row))
    start = rows.index(first, start)
    for line in skipped + lines[:start]:
        if options.quotes and line.count('"') % 2:  # DuckDB would skip all that follows it
            raise ValueError(f"{name} has an unclosed quote above its table: {line.strip()[:60]!r}")
    titles = [row[0] for row in rows[:start] if any(row) and not _is_comment(row)]
    comments = [row for row in rows[:start] if _is_comment(row)]
    commented = _uncommented(comments[-1]) if comments else []
    if len(commented) != len(first) or not _has_known_name(commented):
        commented = []

    if options.header is None and options.skip_rows is None:
        _check_no_later_header(rows, start, name)
    has_header = options.header
    if has_header is None and _names_given_columns(first, options, edges):
        has_header = True
    if has_header is None:
        if _has_known_name(first):  # files that were joined repeat their header
            below = [row for row in below if row != first]
        has_header = _is_header(first, [row for row in below if len(row) == len(first)])
    if has_header is None and not commented:
        raise ValueError(
            f"cannot tell whether {delimiter.join(first)[:60]!r} is the header of {name} or its "
            "first row: say --header or --no-header"
        )
    body = [row for row in [first] * (not has_header) + below if len(row) == len(first)]
    if has_header and options.header is None and edges and _has_units(body):
        raise ValueError(
            f"{name} has {delimiter.join(body[0])[:60]!r} between its header and its numbers: "
            "remove that row, or say --header if it is an edge"
        )
    if not has_header and not commented:
        if titles and not edges and len(rows[start - 1]) == width and any(rows[start - 1]):
            raise ValueError(
                f"cannot tell whether {titles[-1][:60]!r} is a title in {name} or a node with no "
                f"values: say --skip-rows {start} or --skip-rows 0"
            )
        if edges and not options.dst and _are_triples(body):
            raise ValueError(
                f"the rows of {name} may be a head, a relation and a tail: say --dst column2 "
                "--edge-type column1, or --dst column1 if the second column holds nodes"
            )
    columns = first if has_header else commented or [f"column{n}" for n in range(len(first))]
    size = sum(map(len, lines[start + 1 :])) / max(len(lines) - start - 1, 1)
    return Layout(
        delimiter,
        aligned,
        columns,
        bool(has_header),
        len(skipped) + start,
        titles,
        size,
        untidy,
        _point_in_doubt(body) if delimiter == ";" else "",
    )


def _names_given_columns(row: Row, options: Options, edges: bool) -> bool:
    roles = (*options.roles(edges), "edge_type" if edges else "node_type")
    return any(name in row for role in roles for name in options.names(role) if name)


def _split(lines: list[str], delimiter: str) -> list[Row]:
    """The rows. A comment is one line, whatever quotes it holds."""
    size = csv.field_size_limit()
    lines = [(line.replace('"', "") if line[0] in _COMMENT_MARKS else line) for line in lines]
    lines = [line if len(line) < size else _without_long_fields(line, delimiter) for line in lines]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]


def _without_long_fields(line: str, delimiter: str) -> str:
    fields = rf'"[^"]*"|[^"\r\n{re.escape(delimiter)}]+'
    return re.sub(fields, lambda field: _shortened(field[0]), line)


def _shortened(field: str) -> str:
    return field if len(field) < 1000 else f"{field[0]}...{field[-1]}"


def _has_known_name(row: Row) -> bool:
    return any(map(names.is_known, row))


def _is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith(_COMMENT_MARKS)


def _uncommented(row: Row) -> Row:
    cells = [row[0].lstrip("#% "), *row[1:]]
    return cells if cells[0] else cells[1:]


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of fields, and the share of the rows that have it."""
    filled = [row for row in rows if any(row)]
    widths = Counter(map(len, [row for row in filled if not _is_comment(row)] or filled))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    return width, widths[width] / max(widths.total(), 1)


def _find_delimiter(lines: list[str], name: str, edges: bool) -> str:
    def fit(delimiter: str) -> float:
        if not any(delimiter in line for line in lines):
            return 0
        rows = _split(lines, delimiter)
        width, share = _usual_width(rows)
        # Under a header of one word, spaces are a part of the values.
        lone_header = not edges and len(rows[0]) == 1 and names.is_known(rows[0][0])
        return 0 if width == 1 or lone_header else share

    fits = {delimiter: fit(delimiter) for delimiter in _DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    if not fits[best]:
        return " " if fit(" ") or edges else ","
    filled = [line for line in lines if line.strip() and not line.startswith(_COMMENT_MARKS)]
    if _are_spaced_numbers(filled, best):
        return " "
    ties = best in ";|" and fits[","] == fits[best] and filled
    # A comma between digits may be a decimal one, and a known name shows the header's delimiter.
    if ties and re.search(r"\D,|,\D", filled[0]) and not _has_known_name(filled[0].split(best)):
        raise ValueError(f"the delimiter of {name} could be {best!r} or ',': say --delimiter")
    return best


def _are_spaced_numbers(lines: list[str], delimiter: str) -> bool:
    """Whether an id would hold a space, as with `1 2 0,5` or with spaces beside tabs."""
    return bool(lines) and all(
        all(map(_NUMBER.fullmatch, line.split()))
        and not re.search(r",\s", line)
        and any(" " in cell.strip() for cell in line.split(delimiter)[:2])
        for line in lines[1:] or lines
    )


def _check_no_later_header(rows: list[Row], start: int, name: str) -> None:
    """Lines such as `Exported by,Ann` can be as wide as the table below them."""

    def names_in(row: Row) -> int:
        return sum(names.is_known(cell) and not re.search(r"\d", cell) for cell in row)

    if _has_known_name(rows[start]):
        return
    for place, row in enumerate(rows[: start + _LATEST_HEADER]):
        if place > start and not any(map(_NUMBER.fullmatch, row)) and names_in(row) > 1:
            raise ValueError(
                f"the header of {name} may be line {place + 1}: say --skip-rows {place}, "
                "or else --header or --no-header"
            )


def _has_units(rows: list[Row]) -> bool:
    """Whether the first has words for its ends, and the others numbers."""
    if len(rows) < 3:
        return False
    words = [
        cell for cell in rows[0][:2] if not re.search(r"^\d", cell) and cell.lower() not in _MISSING
    ]
    return len(words) == 2 and all(cell.isdecimal() for row in rows[1:] for cell in row[:2])


def _are_triples(rows: list[Row]) -> bool:
    """Whether the third column is more like the first than the second is, as in FB15k."""
    if not rows or len(rows[0]) != 3:
        return False
    heads, relations, tails = ({*column} for column in zip(*rows, strict=True))

    def sizes(ids: set[str]) -> set[tuple[int, bool, bool]]:
        return {(len(id), id.isdecimal(), bool(_NUMBER.fullmatch(id))) for id in ids}

    if relations & heads or any(map(_NUMBER.fullmatch, relations)) or len(relations) >= len(tails):
        return False
    return bool(heads & tails) or (
        3 * len(relations) < 2 * len(tails) and not sizes(heads).isdisjoint(sizes(tails))
    )


def _point_in_doubt(rows: list[Row]) -> str:
    pointed = [cell for row in rows for cell in row if "." in cell and _POINTED.fullmatch(cell)]
    return pointed[0] if pointed and all(map(_GROUPED_BY_POINT.fullmatch, pointed)) else ""


def _is_preamble(row: Row, width: int) -> bool:
    """Whether it is blank, a comment or a title. An id such as `#tag` in a full row is none."""
    if not any(row):
        return True
    if _is_comment(row):
        spaced = row[0].lstrip("#%").startswith(" ")
        return len(row) != width or not any(row[1:]) or spaced
    alone = width > 1 and not any(row[1:])
    return alone and not _NUMBER.fullmatch(row[0]) and not names.is_known(row[0])


def _is_header(first: Row, below: list[Row]) -> bool | None:
    """None if the rows below do not show it."""
    columns = [[row[place] for row in below if row[place]] for place in range(len(first))]
    values = {cell for row in below for cell in row}
    words = [cell for cell in first if cell and not _NUMBER.fullmatch(cell)]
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
        if 2 * sum(bool(_NUMBER.fullmatch(value)) for value in column) > len(column)
    ]
    numbers = [cell for cell in above_numbers if _NUMBER.fullmatch(cell)]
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
