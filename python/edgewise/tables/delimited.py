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
from edgewise.tables.headers import (
    NUMBER,
    Row,
    are_triples,
    check_no_later_header,
    has_known_name,
    has_units,
    is_header,
)
from edgewise.tables.options import Options

_DELIMITERS = "\t;|,"  # on a tie the comma loses, as it may be a decimal one
_HEAD_LINES = 100
_COMMENT_MARKS = ("#", "%")
_POINTED = re.compile(r"[-+]?\d*\.\d+")
_GROUPED_BY_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_NETWORKX_ROW = re.compile(r"\S+ \S+ \{('.*)?\}\s*")
# Some collections write one percent sign.
MATRIX_BANNER = re.compile(r"(?i)\s*(%%|%+ ?(?=\w+\s+matrix\b))MatrixMarket\b(?P<kind>[^\r\n]*)")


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
    _check_is_table(lines, name, edges)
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
    if len(commented) != len(first) or not has_known_name(commented):
        commented = []

    if options.header is None and options.skip_rows is None:
        check_no_later_header(rows, start, name)
    has_header = options.header
    if has_header is None and _names_given_columns(first, options, edges):
        has_header = True
    if has_header is None:
        if has_known_name(first):  # files that were joined repeat their header
            below = [row for row in below if row != first]
        has_header = is_header(first, [row for row in below if len(row) == len(first)])
    if has_header is None and not commented:
        raise ValueError(
            f"cannot tell whether {delimiter.join(first)[:60]!r} is the header of {name} or its "
            "first row: say --header or --no-header"
        )
    body = [row for row in [first] * (not has_header) + below if len(row) == len(first)]
    is_bare = not (has_header or commented)
    if edges:
        _check_edge_rows(body, name, options, has_header, is_bare)
    elif is_bare and titles and len(rows[start - 1]) == width and any(rows[start - 1]):
        raise ValueError(
            f"cannot tell whether {titles[-1][:60]!r} is a title in {name} or a node with no "
            f"values: say --skip-rows {start} or --skip-rows 0"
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


def _check_is_table(lines: list[str], name: str, edges: bool) -> None:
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


def _check_edge_rows(
    body: list[Row], name: str, options: Options, has_header: bool | None, is_bare: bool
) -> None:
    if has_header and options.header is None and has_units(body):
        raise ValueError(
            f"{name} has {body[0][:2]} between its header and its numbers: "
            "remove that row, or say --header if it is an edge"
        )
    if is_bare and not options.dst and are_triples(body):
        raise ValueError(
            f"the rows of {name} may be a head, a relation and a tail: say --dst column2 "
            "--edge-type column1, or --dst column1 if the second column holds nodes"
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
    if ties and re.search(r"\D,|,\D", filled[0]) and not has_known_name(filled[0].split(best)):
        raise ValueError(f"the delimiter of {name} could be {best!r} or ',': say --delimiter")
    return best


def _are_spaced_numbers(lines: list[str], delimiter: str) -> bool:
    """Whether an id would hold a space, as with `1 2 0,5` or with spaces beside tabs."""
    return bool(lines) and all(
        all(map(NUMBER.fullmatch, line.split()))
        and not re.search(r",\s", line)
        and any(" " in cell.strip() for cell in line.split(delimiter)[:2])
        for line in lines[1:] or lines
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
    return alone and not NUMBER.fullmatch(row[0]) and not names.is_known(row[0])
