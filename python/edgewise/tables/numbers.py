"""Numbers as a spreadsheet shows them, which DuckDB respells for the importer.

Thousands separators, a currency sign, percentages and accountants' negatives are taken off. The
decimal mark stays, and is never guessed.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from edgewise.tables.sql import literal, quoted_name
from edgewise.tables.surveys import Spelling, Survey

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_CURRENCY, _GAPS, _MINUS = "[$€£¥₹]", " \u00a0\u202f'\u2019", "-\u2212"
_OTHER_MARK = {".": ",", ",": "."}
_ADDRESS_OR_PHONE = re.compile(r"\d+(\.\d+){3}|\+?\d{3}( \d{3}){2,}|\+\d+ .*")


def _pattern(mark: str) -> str:
    """For both Python and DuckDB."""
    whole = rf"([1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_GAPS}]\d{{3}})+|\d+)"
    amount = rf"({_CURRENCY}[{_GAPS}]*)?[{_MINUS}+]?{whole}([{mark}]\d+)?"
    amount += rf"([{_GAPS}]?({_CURRENCY}|%))?"
    return rf"[{_MINUS}]?{amount}|\({amount}\)|{amount}-"


def _marks_that_fit(text: str) -> list[str]:
    fitting = [mark for mark in _OTHER_MARK if re.fullmatch(_pattern(mark), text)]
    return [] if _ADDRESS_OR_PHONE.fullmatch(text) else fitting


def is_formatted(text: str) -> bool:
    return bool(_marks_that_fit(text))


def mark_shown(columns: list[Survey]) -> str | None:
    """The table's decimal mark, if a value such as `1,5` or `1,250.5` allows only one."""
    if any(column.seen.comma_reals > column.seen.texts for column in columns):
        return ","
    shown = {
        marks[0]
        for column in columns
        if {*_OTHER_MARK} <= {*column.example} and (marks := _marks_that_fit(column.example))
    }
    return shown.pop() if len(shown) == 1 else None


def find_numbers(rows: DuckDBPyRelation, column: str, mark: str | None) -> Spelling | None:
    """Reads the whole column. None if its values disagree on the decimal mark or the currency."""
    text = f"trim({quoted_name(column)})"
    point, comma = (f"regexp_full_match({text}, {literal(_pattern(own))})" for own in ".,")
    measures = [
        f"bool_or({point} AND NOT {comma})",
        f"bool_or({comma} AND NOT {point})",
        f"min({text}) FILTER ({point} AND contains({text}, ','))",
        f"count(DISTINCT nullif(regexp_extract({text}, {literal(_CURRENCY)}), '')) > 1",
        f"bool_and({text} LIKE '(%' OR {text} LIKE '%-')",  # such as years in brackets
        f"2 * approx_count_distinct({text}) <= count({text})",
    ]
    [found] = rows.aggregate(", ".join(measures)).fetchall()
    shows_point, shows_comma, with_comma, several_currencies, all_marked, repeats = found
    points, commas = shows_point or mark == ".", shows_comma or mark == ","
    if (points and commas) or several_currencies or all_marked:
        return None
    sign = f"if(regexp_matches({text}, {literal(f'[{_MINUS}(]')}), '-', '')"
    digits = f"regexp_replace({text}, '[^0-9{',' if commas else '.'}]', '', 'g')"
    plain = f"{sign} || {digits} || if(contains({text}, '%'), 'e-2', '')"
    return Spelling(
        f"if({comma if commas else point}, {plain}, {quoted_name(column)})",
        doubt=comma_in_doubt(with_comma) if with_comma and not (points or commas) else "",
        may_be_classes=repeats,
    )


def comma_in_doubt(example: str) -> str:
    return (
        f"no value shows what the comma in {example!r} is: say --decimal , if it is a decimal one, "
        "and --decimal . if it separates thousands"
    )


def as_list(column: str) -> Spelling:
    """neo4j-admin and Neptune put semicolons between an array's elements."""
    name = quoted_name(column)
    return Spelling(f"if(contains({name}, '['), {name}, '[' || replace({name}, ';', ',') || ']')")
