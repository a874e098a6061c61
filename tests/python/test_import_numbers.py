"""Numbers as a spreadsheet shows them: read where that is certain, and never guessed."""

from pathlib import Path

import numpy as np
import pytest

import edgewise as ew

pytestmark = [pytest.mark.usefixtures("in_empty_folder"), pytest.mark.filterwarnings("ignore")]


def table(*values, column="f", delimiter=","):
    rows = [f"id{delimiter}{column}", *(f'{n}{delimiter}"{v}"' for n, v in enumerate(values))]
    Path("t.csv").write_text("\n".join(rows))
    return "t.csv"


@pytest.mark.parametrize(
    "values",
    [
        ("1,234.5", "78,000", "-3.25"),
        ("1.234,5", "78.000", "-3,25"),
        ("1\xa0234,5", "78 000", "\u22123,25"),
        ("1'234.5", "78'000", "3.25-"),
        ("$1,234.50", "$ 78,000", "($3.25)"),
        ("1.234,50 €", "78.000 €", "-3,25 €"),
        ("123450%", "7,800,000%", "-325%"),
    ],
)
def test_formats_give_the_plain_numbers(values):
    expected = [1234.5, 78000, -3.25]
    assert ew.from_tables(table(*values, "NA"), fill="zero").x[:, 0].tolist() == [*expected, 0]
    assert ew.from_tables(table(*values, column="label")).y.tolist() == expected


def test_one_column_settles_the_mark_for_the_others():
    Path("t.csv").write_text("id;a;b\n1;1.234,5;12.500\n2;2;980\n")
    assert ew.from_tables("t.csv").x.tolist() == [[1234.5, 12500], [2, 980]]


@pytest.mark.parametrize(
    ("values", "delimiter", "by_point", "by_comma"),
    [
        (("1,500", "7"), ",", 1500, 1.5),
        (("-$1,500", "$7"), ",", -1500, -1.5),
        (("1.500", "7"), ";", 1.5, 1500),
    ],
)
def test_a_mark_in_doubt_is_asked_for(values, delimiter, by_point, by_comma):
    path = table(*values, delimiter=delimiter)
    with pytest.raises(ValueError, match=r"column 'f'.*1[.,]500.*--decimal"):
        ew.from_tables(path)
    assert [ew.from_tables(path, decimal=mark).x[0, 0] for mark in ".,"] == [by_point, by_comma]


@pytest.mark.parametrize(
    "values",
    [("192.168.100.200", "192.168.100.201"), ("555 123 456",), ("(2019)", "(2020)"), ("$5", "€6")],
)
def test_what_only_looks_like_an_amount_stays_text(values):
    assert ew.from_tables(table(*values)).f.tolist() == list(values)


def test_ids_and_classes_keep_their_spelling():
    Path("t.csv").write_text("id,label\n" + "".join(f"${n},{n % 2}0%\n" for n in range(8)))
    graph = ew.from_tables("t.csv")
    assert (graph.id_of(1), graph.classes) == ("$1", ["00%", "10%"])


def test_a_word_does_not_turn_numbers_to_predict_into_classes():
    fractions = np.arange(2000) + 0.5
    with pytest.raises(ValueError, match="'about 3' among fractions"):
        ew.from_tables(path := table(*fractions, "about 3", column="label"))
    assert ew.from_tables(path, na_label="class").num_classes == 2001
    with pytest.raises(ValueError, match=r"'#REF!'.*--na-label"):
        ew.from_tables(table("a", "#REF!", column="label"))


def test_a_typed_header_says_that_a_column_holds_numbers():
    assert ew.from_tables(table("0.5;1", "2;3", column="v:float[]")).x.tolist() == [
        [0.5, 1],
        [2, 3],
    ]
    with pytest.raises(ValueError, match="'#DIV/0!', which is not a number"):
        ew.from_tables(table("#DIV/0!", "2", column="f:double"))
