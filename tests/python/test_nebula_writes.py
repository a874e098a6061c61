"""Writing to NebulaGraph, checked with the plain client."""

import datetime
import math

import numpy as np
import pyarrow as pa
import pytest

import edgewise as ew
from nebula_cases import PERSON_IDS, fetched, listed, table_of

pytest_plugins = ["nebula_fixtures"]
pytestmark = pytest.mark.usefixtures("nebula")

OWN = "edgewise_person"
LIKELY = ("person", "likely", "author")


def write(space, ids, **columns):
    with space.source() as source:
        batch = pa.record_batch({"id": ids, **columns})
        halves = [batch.slice(0, len(ids) // 2), batch.slice(len(ids) // 2)]
        return source.write_nodes(table_of(source, "person"), halves)


def write_edges(space, sources, destinations, **columns):
    batch = pa.record_batch({"src": sources, "dst": destinations, **columns})
    return space.source().write_edges(LIKELY, [batch])


def spread_slowly(cluster):
    """So that graphd still knows a dropped table when the rows for its successor are ready."""
    if cluster.standin:
        cluster.standin.time += 100
        cluster.standin.limits.schema_lag = 20


def edges_in(space, *columns):
    terms = "".join(f", edgewise_likely.{name} AS {name}" for name in columns)
    go = f"GO FROM {listed(PERSON_IDS)} OVER edgewise_likely"
    return sorted(space.run(f"{go} YIELD src(edge) AS s, dst(edge) AS d{terms}"))


def test_results_go_into_a_tag_of_their_own(own_people):
    before = own_people.properties("person", PERSON_IDS)
    classes = pa.array(['a "b"\n\\', "姚明", None]).dictionary_encode()
    embedding = pa.array([[1, 2], None, [5, None]], pa.list_(pa.float32(), 2))
    columns = {"prediction": classes, "age": pa.array([7, 8, 9], pa.uint8()), "e": embedding}
    assert write(own_people, ["p01", "p02", "p03"], **columns, sure=[True, False, None]) == 3
    assert own_people.properties(OWN, PERSON_IDS) == {
        "p01": {"prediction": 'a "b"\n\\', "age": 7, "e_0": 1.0, "e_1": 2.0, "sure": True},
        "p02": {"prediction": "姚明", "age": 8, "e_0": None, "e_1": None, "sure": False},
        "p03": {"prediction": None, "age": 9, "e_0": 5.0, "e_1": None, "sure": None},
    }
    assert own_people.properties("person", PERSON_IDS) == before


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_come_back_bit_for_bit(own_people, dtype):
    limits = np.finfo(dtype)
    edge = [
        math.inf,
        -math.inf,
        -0.0,
        0.1,
        -3,
        1e4,
        limits.max,
        limits.smallest_subnormal,
        math.nan,
    ]
    values = np.array([*edge, *np.random.default_rng(0).normal(size=51)], dtype)
    write(own_people, PERSON_IDS, value=values)
    source = own_people.source()
    rows = fetched(source, table_of(source, OWN), PERSON_IDS, ["value"])
    assert [value.hex() for _, value in rows] == [float(value).hex() for value in values]


def test_dates_and_times_come_back(own_people):
    moment = datetime.datetime(2024, 2, 29, 23, 59, 58, 123456)
    zoned = pa.array([moment, None], pa.timestamp("ns")).cast(pa.timestamp("ns", "+08:00"))
    write(own_people, ["p01", "p02"], day=[moment.date(), None], at=zoned)
    source = own_people.source()
    rows = fetched(source, table_of(source, OWN), PERSON_IDS, ["day", "at"])
    assert rows == [("p01", moment.date(), moment), ("p02", None, None)]


def test_a_later_write_changes_only_its_own_columns_and_rows(own_people):
    write(own_people, ["p01", "p02"], a=[1, 2], b=["x", "y"])
    write(own_people, ["p02", "p03"], a=[None, 30], c=[0.5, 1.5])
    assert own_people.properties(OWN, PERSON_IDS) == {
        "p01": {"a": 1, "b": "x", "c": None},
        "p02": {"a": None, "b": "y", "c": 0.5},
        "p03": {"a": 30, "b": None, "c": 1.5},
    }


def test_no_vertex_is_made_or_brought_back(own_people):
    own_people.run('DELETE VERTEX "p01"; DELETE TAG person FROM "p03"')
    ids = ["p01", "p02", "p03", "a0", "nobody", "x" * 40]
    for column in "ab":
        assert write(own_people, ids, **{column: range(6)}) == 1
    assert own_people.properties(OWN, ids[:-1]) == {"p02": {"a": 1, "b": 1}}


def test_a_column_that_cannot_be_written_changes_nothing(own_people):
    write(own_people, ["p01"], a=[1])
    with pytest.raises(ew.DatabaseError, match=f"'a' of the tag {OWN} is int64, and double"):
        write(own_people, ["p01"], b=[2], a=[0.5])
    refusals = {
        "cannot hold the column 'b'": {"b": [[1, 2]]},
        "no dot": {"b.c": [1]},
        "two columns.*'b_0'": {"b": pa.array([[1]], pa.list_(pa.int8(), 1)), "b_0": [1]},
    }
    for words, columns in refusals.items():
        with pytest.raises(ValueError, match=words):
            write(own_people, ["p01"], **columns)
    assert own_people.properties(OWN, PERSON_IDS) == {"p01": {"a": 1}}
    with pytest.raises(ValueError, match="NUL"):
        write(own_people, ["p01"], text=["a\0b"])


def test_a_tag_that_was_just_dropped_is_made_anew(own_people, cluster):
    write(own_people, ["p01"], a=[1])
    spread_slowly(cluster)
    own_people.run(f"DROP TAG {OWN}")
    write(own_people, ["p02"], a=[2])
    assert own_people.properties(OWN, PERSON_IDS) == {"p02": {"a": 2}}


def test_writes_are_batched_and_kept_under_the_limits(own_people, standin):
    write(own_people, PERSON_IDS, a=range(60))
    standin.requests.clear()
    write(own_people, PERSON_IDS, a=range(60))
    assert (len(standin.sent("INSERT")), standin.sent("UPSERT")) == (2, [])
    standin.limits.statements = 7
    write(own_people, PERSON_IDS, b=range(60))
    standin.limits.query_bytes = 250
    write(own_people, PERSON_IDS, a=range(60), b=range(60), c=range(60))
    standin.reset()
    expected = {vid: dict.fromkeys("abc", n) for n, vid in enumerate(PERSON_IDS)}
    assert own_people.properties(OWN, PERSON_IDS) == expected


@pytest.mark.parametrize("fault", ["cut", "drop", "expired login", "write conflict", "watermark"])
def test_writes_outlast_a_fault(own_people, standin, fault):
    starts = [
        "CREATE TAG",
        "INSERT VERTEX",
        "ALTER",
        "UPSERT",
        "DROP",
        "CREATE EDGE",
        "INSERT EDGE",
    ]
    for start in starts:
        standin.faults.add(fault, start)
    assert write(own_people, PERSON_IDS, a=range(60)) == 60
    assert write(own_people, PERSON_IDS, b=range(60)) == 60
    assert write_edges(own_people, ["p01"], ["a0"]) == 1
    assert len(standin.faults.struck) == len(starts)
    expected = {vid: {"a": n, "b": n} for n, vid in enumerate(PERSON_IDS)}
    assert own_people.properties(OWN, PERSON_IDS) == expected
    assert edges_in(own_people) == [("p01", "a0")]


def test_a_schema_that_never_spreads_is_an_error(own_people, standin):
    source = own_people.source(schema_wait=0)
    batch = pa.record_batch({"id": ["p01"], "a": [1]})
    with pytest.raises(ew.DatabaseError, match=r"Tag not found|No schema found"):
        source.write_nodes(table_of(source, "person"), [batch])


def test_edges_replace_those_written_before(own_people, cluster):
    sources, destinations = ["p01", "p02", "gone", "p04", "a1"], ["a0", "p03", "a0", "p05", "a0"]
    assert write_edges(own_people, sources, destinations, score=[0.5, 0.25, 1, 1, 1]) == 2
    assert edges_in(own_people, "score") == [("p01", "a0", 0.5), ("p02", "p03", 0.25)]
    with pytest.raises(ValueError, match="cannot hold"):
        write_edges(own_people, ["p09"], ["a2"], score=[[1]])
    assert len(edges_in(own_people)) == 2
    spread_slowly(cluster)
    assert write_edges(own_people, ["p09"], ["a2"], score=[7]) == 1
    assert edges_in(own_people, "score") == [("p09", "a2", 7)]
    assert own_people.source().write_edges(LIKELY, []) == 0
    assert edges_in(own_people) == []
