"""Dates that are not ISO 8601, which DuckDB respells for the importer.

Each shape of value in a column gets a strptime format. Whether the day or the month comes first
is settled by a value that allows only one reading, and is never guessed.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from edgewise.tables.sql import literal, quoted_name
from edgewise.tables.surveys import Spelling

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_ORDERS = ("dmy", "mdy", "ymd")
_MOST_SHAPES = 10_000
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_GAP = r"(?:st|nd|rd|th|t)?(?: of |\.?,? +|[-/.]|\.[-/])"
_DATE = re.compile(
    rf"(?:(?P<a>(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]*day)?)\.?,? +)?"
    rf"(?P<first>\d\d?|\d{{4}}|{_MONTH}){_GAP}(?P<second>\d\d?|{_MONTH}){_GAP}"
    r"(?P<third>\d\d?|\d{4})"
    r"(?:(?:,? +(?:at |- )?|[T:])(?P<H>\d\d?)"
    r"(?::(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,9}))?)?|(?=\s*[ap]m))"
    r"(?:\s*(?P<p>[ap]m))? ?(?:Z|UTC|GMT)?(?P<z>[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)


def is_date(text: str) -> bool:
    return any(_format_of(text, order) for order in _ORDERS)


def order_in(date_format: str | None) -> str | None:
    order = "".join(re.findall("%-?([dmy])", (date_format or "").replace("%Y", "%y")))
    return order if order in _ORDERS else None


def find_dates(
    rows: DuckDBPyRelation, column: str, given: str | None, likely: str | None = None
) -> Spelling:
    """Reads the whole column. The `likely` order holds unless a value shows another."""
    values = rows.project(f"trim({quoted_name(column)}) AS text")
    shape = "translate(text, '123456789', '000000000')"
    shapes = values.filter("strlen(text) < 64").aggregate("min(text) AS text", shape)
    examples = [text for (text,) in shapes.order("text").limit(_MOST_SHAPES).fetchall()]
    formats = {
        order: {own for text in examples if (own := _format_of(text, order))}
        for order in ([given] if given else _ORDERS)
    }
    if not given and not any(re.match(r"\d\d-\d\d-\d\d\b", text) for text in examples):
        del formats["ymd"]  # 25/03/24 and 25.03.24 hardly ever begin with the year
    orders, doubtful = _possible_orders(values, formats)
    if doubtful and likely in orders:
        orders, doubtful = [likely], None
    if doubtful:
        choices = " or ".join(repr(_format_of(doubtful, order)) for order in orders)
        doubt = f"no value shows the order of day and month in {doubtful!r}"
        return Spelling("", of_dates=True, doubt=f"{doubt}; say --date-format {choices}")

    order = orders[0]
    time = _parsed(f"trim({quoted_name(column)})", formats[order])
    short = next((text for text in examples if "%y" in (_format_of(text, order) or "")), None)
    assumption = f"{short!r} is read as {_format_of(short, order)!r}" if short else ""
    return Spelling(
        f"coalesce({time}::VARCHAR, {quoted_name(column)})",
        of_dates=True,
        order=order if len(orders) == 1 else None,
        assumption=assumption and f"{assumption}, with years from 1969 to 2068",
    )


def _possible_orders(
    values: DuckDBPyRelation, formats: dict[str, set[str]]
) -> tuple[list[str], str | None]:
    """Those that no value rules out, and a value that they read differently."""
    orders = list(formats)
    while any(formats[order] != formats[orders[0]] for order in orders):
        readings = values.project(
            ", ".join(["text", *(f"{_parsed('text', formats[o])} AS {o}" for o in orders)])
        )
        count = " + ".join(f"({order} IS NOT NULL)::INT" for order in orders)
        telling = readings.filter(f"{count} BETWEEN 1 AND {len(orders) - 1}")
        fits = telling.project(", ".join(f"{order} IS NOT NULL" for order in orders))
        if not (found := fits.limit(1).fetchall()):
            differ = " OR ".join(f"{order} != {orders[0]}" for order in orders)
            doubtful = readings.filter(differ).project("text").limit(1).fetchall()
            return orders, doubtful[0][0] if doubtful else None
        orders = [order for order, fit in zip(orders, found[0], strict=True) if fit]
    return orders, None


def _parsed(text: str, formats: set[str]) -> str:
    """SQL for the time in UTC, or NULL. `%Y` would take 24 for the year 24, so `%y` goes first."""
    times = [
        f"make_timestamp(epoch_us(try_strptime({text}, {literal(own)})))"
        for own in sorted(formats, key=lambda own: ("%Y" in own, own))
    ]
    return f"coalesce({', '.join([*times, 'NULL::TIMESTAMP'])})"


def _format_of(text: str, order: str) -> str | None:
    """The order counts only as far as a month's name or a whole year leaves it open."""
    if not (found := _DATE.fullmatch(text)):
        return None
    first, second, third = fields = found.group("first", "second", "third")
    if len(first) == 4 and first.isdigit():
        order = "ymd"
    elif first.isalpha():
        order = "mdy"
    elif second.isalpha() or (order == "ymd" and len(third) == 4):
        order = "dmy"
    directives = {name: name for name in "MSfpz"}
    directives |= {"H": "I" if found["p"] else "H", "a": "A" if len(found["a"] or "") > 3 else "a"}
    for group, field, unit in zip(("first", "second", "third"), fields, order, strict=True):
        if field.isalpha() and unit == "m":
            directives[group] = "B" if len(field) > 3 else "b"
        elif field.isdigit() and len(field) in ((2, 4) if unit == "y" else (1, 2)):
            directives[group] = "Y" if len(field) == 4 else unit
        else:
            return None
    for group in sorted(filter(found.group, directives), key=found.start, reverse=True):
        text = f"{text[: found.start(group)]}%{directives[group]}{text[found.end(group) :]}"
    return text
