"""Dates in any usual spelling: read where that is certain, and never guessed."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import edgewise as ew

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def table(*values, name="t.csv", column="seen", first=0):
    rows = "".join(f'{n},"{value}"\n' for n, value in enumerate(values, first))
    Path(name).write_text(f"id,{column}\n{rows}")
    return name


def times(graph, name="seen"):
    return graph.ndata[name].numpy().astype("datetime64[us]").tolist()


@pytest.mark.filterwarnings("ignore:.*from 1969 to 2068")
def test_usual_spellings_need_no_option():
    days = [
        *("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%-m/%-d/%y", "%d.%m.%y", "%-d. %-m. %Y"),
        *("%Y/%-m/%-d", "%Y.%m.%d", "%d %b %Y", "%-d %B %Y", "%d-%b-%y", "%B %-d, %Y", "%b %d %Y"),
        *("%A, %B %-d, %Y", "%a %d/%m/%Y"),
    ]
    clocks = [" %H:%M", " %-I:%M %p", ", %I:%M:%S\u202f%p", "T%H:%M:%S.%fZ", " at %H:%M GMT"]
    moments = [datetime(2024, 3, 4, 0, 5), datetime(1999, 5, 25, 13, 30), datetime(2024, 9, 1, 12)]
    forms = [*days, *(day + clock for day, clock in zip(days, clocks * 4, strict=False))]
    rows = [";".join(moment.strftime(form) for form in ("%H", *forms)) for moment in moments]
    header = ";".join(["id", *(f"c{n}" for n in range(len(forms)))])
    Path("t.csv").write_text("\n".join([header, *rows]))
    graph = ew.from_tables("t.csv")
    for number, form in enumerate(forms):
        expected = [m if ":" in form else m.replace(hour=0, minute=0) for m in moments]
        assert times(graph, f"c{number}") == expected, form


@pytest.mark.filterwarnings("error")
def test_a_column_can_mix_spellings_and_gaps():
    spelled = {
        "March 1st, 2024": datetime(2024, 3, 1),
        " 2 Sept 2024 ": datetime(2024, 9, 2),
        "3 MAR 2024 3pm": datetime(2024, 3, 3, 15),
        "Mon, 04 Mar 2024 10:00:00 +0130": datetime(2024, 3, 4, 8, 30),
        "05/Mar/2024:10:00:00 -0100": datetime(2024, 3, 5, 11),
        "2024-02-01T01:00:00.5+01:00": datetime(2024, 2, 1, 0, 0, 0, 500_000),
        "01/01/2024": datetime(2024, 1, 1),
        "NA": None,
        "": None,
    }
    assert times(ew.from_tables(table(*spelled))) == list(spelled.values())


def test_the_whole_column_decides_the_order():
    for last, first in (("13/02/2024", datetime(2024, 2, 1)), ("02/13/2024", datetime(2024, 1, 2))):
        found = times(ew.from_tables(table(*["01/02/2024"] * 5000, last)))
        assert (found[0], found[-1]) == (first, datetime(2024, 2, 13))
    with pytest.raises(ValueError, match="row 5001: column 'seen' has '02/13/2024', which is not"):
        ew.from_tables(table(*["13/02/2024"] * 5000, "02/13/2024"))
    parts = [table("02/13/2024"), table("01/02/2024", name="u.csv", first=1)]
    assert times(ew.from_tables(parts))[1] == datetime(2024, 1, 2)


def test_an_order_that_no_value_shows_is_never_guessed():
    path = table("01/01/2024", "01/02/2024", "01/03/2024 10:00")
    advice = "day and month in '01/02/2024'; say --date-format '%d/%m/%Y' or '%m/%d/%Y'"
    with pytest.warns(UserWarning, match=f"kept as text.*{advice}"):
        assert ew.from_tables(path).ndata["seen"][1] == "01/02/2024"
    with pytest.raises(ValueError, match=f"t.csv: column 'seen'.*{advice}"):
        ew.from_tables(path, time="seen")
    settled = times(ew.from_tables(path, date_format="%d/%m/%Y"))
    assert settled[1:] == [datetime(2024, 2, 1), datetime(2024, 3, 1, 10)]
    with pytest.warns(UserWarning, match="'%d-%m-%y' or '%y-%m-%d'"):
        ew.from_tables(table("24-03-25"))


def test_a_century_is_assumed_aloud():
    with pytest.warns(UserWarning, match="'%d/%m/%y', with years from 1969 to 2068"):
        graph = ew.from_tables(table("01/02/69", "01/02/24"), date_format="%d/%m/%Y")
    assert [time.year for time in times(graph)] == [1969, 2024]


def test_day_numbers_are_no_dates():
    with pytest.warns(UserWarning, match="'date' holds numbers.*--time"):
        assert ew.from_tables(table(45311, column="date")).x.tolist() == [[45311]]
    assert ew.from_tables(table(45311), time="seen").ndata["seen"].tolist() == [45311]
    with pytest.warns(UserWarning, match="kept as text.*day numbers"):
        ew.from_tables(table("25/03/2024", "26/03/2024", 45311))
    with pytest.raises(ValueError, match="row 2: column 'seen' has '45311', which is not a time"):
        ew.from_tables(table(20240325, 45311), time="seen", date_format="%Y%m%d")


@pytest.mark.parametrize("day", ["2023-02-30", "30 Feb 2023"])
def test_a_day_that_does_not_exist_is_refused(day):
    with pytest.raises(ValueError, match=f"'{day}', which is not a time"):
        ew.from_tables(table(day), time="seen")


def test_dates_in_other_roles_stay_as_they_are_spelled():
    day = "25/03/2024"
    Path("t.csv").write_text("id,label,kept,zip:string,seen\n" + ",".join([day] * 5))
    graph = ew.from_tables("t.csv", keep="kept")
    assert [graph.id_of(0), *graph.classes, graph.kept[0], graph.zip[0]] == [day] * 4
    assert times(graph) == [datetime(2024, 3, 25)]


def test_other_sources_read_them_too():
    expected = [datetime(2024, 3, 25)]
    Path("t.jsonl").write_text('{"id": 1, "seen": "3/25/2024"}')
    assert times(ew.from_tables("t.jsonl")) == expected
    pq.write_table(pa.table({"id": [1], "seen": ["3/25/2024"]}), "t.parquet")
    assert times(ew.from_tables("t.parquet", time="seen")) == expected
    Path("t.csv").write_text("id,kind,seen\n1,a,3/25/2024\n2,b,25 March 2024\n")
    graph = ew.from_tables("t.csv", node_type="kind", store="g.ew", memory_limit="100G")
    assert [np.asarray(graph[k].seen).astype("M8[us]").tolist() for k in "ab"] == [expected] * 2
