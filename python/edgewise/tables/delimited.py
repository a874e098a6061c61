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


def find_layout(file: TextIO, name: str, options: Options, edges: bool) -> Layout:
    skipped = list(itertools.islice(file, options.skip_rows or 0))
    lines: list[str] = []
    for line in file:
        lines.append(line)
        if len(lines) >= _HEAD_LINES and not lines[-_HEAD_LINES].startswith(_COMMENT_MARKS):
            break
    if not any(map(str.strip, lines)):
        raise ValueError(f"{name} is empty" + " below the rows that are skipped" * bool(skipped))
    if lines[0].startswith("%%MatrixMarket"):
        raise ValueError(f"{name} is a MatrixMarket file, which holds edges: give it as --edges")
    if any("\0" in line for line in lines):
        raise ValueError(
            f"{name} is not a CSV, TSV, Parquet or JSON Lines table: it has NUL bytes; "
            "export a workbook as CSV, and give UTF-16 text its --encoding"
        )
    if not options.quotes:
        lines = [line.replace('"', "") for line in lines]
    bare = re.sub(r'"[^"]*("|$)', '""', "".join(lines))
    line_ends = {*re.findall(r"\r\n?|\n", bare)}
    delimiter = options.delimiter or _find_delimiter(lines, edges)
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
    if len(commented) != len(first) or not any(map(names.is_known, commented)):
        commented = []

    has_header = options.header
    if has_header is None and _names_given_columns(first, options, edges):
        has_header = True
    if has_header is None:
        if any(map(names.is_known, first)):  # files that were joined repeat their header
            below = [row for row in below if row != first]
        has_header = _is_header(first, [row for row in below if len(row) == len(first)])
    if has_header is None and not commented:
        raise ValueError(
            f"cannot tell whether {delimiter.join(first)[:60]!r} is the header of {name} or its "
            "first row: say --header or --no-header"
        )
    columns = first if has_header else commented or [f"column{n}" for n in range(len(first))]
    size = sum(map(len, lines[start + 1 :])) / max(len(lines) - start - 1, 1)
    return Layout(
        delimiter, aligned, columns, bool(has_header), len(skipped) + start, titles, size, untidy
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


def _find_delimiter(lines: list[str], edges: bool) -> str:
    def fit(delimiter: str) -> float:
        if not any(delimiter in line for line in lines):
            return 0
        rows = _split(lines, delimiter)
        width, share = _usual_width(rows)
        # Under a header of one word, spaces are a part of the values.
        lone_header = not edges and len(rows[0]) == 1 and names.is_known(rows[0][0])
        return 0 if width == 1 or lone_header else share

    best = max(_DELIMITERS, key=fit)
    return best if fit(best) else " " if fit(" ") or edges else ","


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
        return not first[0] and len(first) > 1  # pandas' names for an index and numbered columns

    def shape(cell: str) -> str:
        return re.sub(r"\d+", "0", cell)

    def fits(cell: str, column: list[str]) -> bool:
        return cell in values or (shape(cell) != cell and shape(cell) in map(shape, column))

    pairs = [pair for pair in zip(first, columns, strict=True) if pair[0]]
    if any(names.is_known(cell) and not fits(cell, column) for cell, column in pairs):
        return True
    above_numbers = [
        cell.casefold()
        for cell, column in pairs
        if 2 * sum(bool(_NUMBER.fullmatch(value)) for value in column) > len(column)
    ]
    numbers = [cell for cell in above_numbers if _NUMBER.fullmatch(cell)]
    if set(above_numbers) - {*numbers, "na", "n/a", "nan", "null", "none", "?"}:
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
