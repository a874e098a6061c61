"""What passes is retried, and what does not is an error: never fewer rows."""

import math
import time

import pyarrow as pa
import pytest

import edgewise as ew
from edgewise.nebula import Source, failures, replies, storaged
from nebula_cases import KNOWS, MISSES, PEOPLE, PERSON_IDS, fetched, rows_of, table_of

pytest_plugins = ["nebula_fixtures"]
pytestmark = [pytest.mark.usefixtures("nebula"), pytest.mark.filterwarnings(MISSES)]

# With the words that name each, once the retries have run out.
TRANSPORT = {
    "drop": "connection to .* failed",
    "cut": "connection to .* failed",
    "stall": "timed out",
}
OF_GRAPHD = TRANSPORT | {
    "leader change": "Not the leader",
    "rpc failure": "RPC failure",
    "write conflict": "More than one request",
    "expired login": "E_SESSION_INVALID",
    "partial result": "E_PARTIAL_SUCCEEDED",
    "watermark": "high watermark",
    "memory exceeded": "MemoryExceeded",
}
OF_STORAGED = TRANSPORT | {
    "leader change": "E_LEADER_CHANGED",
    "election": "E_LEADER_CHANGED",
    "lost part": "E_PART_NOT_FOUND",
    "no cursor": "only part of a reply",
    "memory exceeded": "MEMORY_EXCEEDED",
}


def source_for(space, fault, **options):
    return space.source(timeout=1.5 if fault == "stall" else 30, **options)


def fetch_all(source):
    return fetched(source, table_of(source, "person"), PERSON_IDS, ["age", "score"])


@pytest.mark.parametrize("fault", OF_GRAPHD)
def test_a_fetch_outlasts_a_fault(people, standin, fault):
    source = source_for(people, fault)
    standin.faults.add(fault, "FETCH", times=2)
    assert fetch_all(source) == PEOPLE
    assert standin.faults.struck == [fault] * 2
    assert len(standin.sent("authenticate")) == (3 if fault == "expired login" else 1)


@pytest.mark.parametrize(("fault", "words"), OF_GRAPHD.items())
def test_a_fault_that_lasts_fails_the_fetch(people, standin, fault, words):
    source = source_for(people, fault, retries=1)
    standin.faults.add(fault, "FETCH", times=math.inf)
    with pytest.raises(ew.DatabaseError, match=words) as caught:
        fetch_all(source)
    assert type(caught.value) is ew.DatabaseError
    assert len(standin.sent("FETCH")) == 2
    standin.reset()
    assert fetch_all(source) == PEOPLE


@pytest.mark.parametrize("fault", ["no permission", "full disk"])
def test_a_permanent_failure_is_not_retried(people, standin, fault):
    standin.faults.add(fault, "FETCH")
    with pytest.raises(ew.DatabaseError, match=r"No permission|disk is almost full"):
        fetch_all(people.source())
    assert len(standin.sent("FETCH")) == 1


@pytest.mark.parametrize("method", ["scanVertex", "scanEdge"])
@pytest.mark.parametrize("fault", OF_STORAGED)
def test_a_scan_resumes_at_its_cursor(people, standin, fault, method, monkeypatch):
    monkeypatch.setattr(storaged, "CELLS_PER_PAGE", 16)
    source = source_for(people, fault, route="storaged")
    (_, person), (knows,) = source.schema()
    standin.faults.add(fault, method, after=2)
    standin.faults.add(fault, method, after=7)
    assert rows_of(source.scan_nodes(person, ["age", "score"])) == PEOPLE
    assert rows_of(source.scan_edges(knows, ["since"])) == KNOWS
    assert standin.faults.struck == [fault] * 2


@pytest.mark.parametrize(("fault", "words"), OF_STORAGED.items())
def test_a_fault_that_lasts_fails_the_scan(people, standin, fault, words):
    source = source_for(people, fault, retries=1)
    standin.faults.add(fault, "scanEdge", times=math.inf, after=1)
    with pytest.raises(ew.DatabaseError, match=words):
        list(source.scan_edges(table_of(source, "knows"), []))


@pytest.mark.parametrize("request_start", ["MATCH", "GO", "SHOW", "DESCRIBE TAG", "USE"])
@pytest.mark.parametrize("fault", ["cut", "expired login", "leader change"])
def test_reading_through_graphd_outlasts_a_fault(people, standin, fault, request_start):
    standin.faults.add(fault, request_start)
    source = people.source(route="graphd")
    assert rows_of(source.scan_edges(table_of(source, "knows"), ["since"])) == KNOWS
    assert standin.faults.struck == [fault]


@pytest.mark.parametrize("fault", ["leader change", *TRANSPORT])
def test_metad_may_fail_too(people, standin, fault, capfd):
    standin.faults.add(fault, "listTags")
    source = source_for(people, fault, route="storaged")
    assert rows_of(source.scan_nodes(table_of(source, "person"), ["age", "score"])) == PEOPLE
    assert standin.faults.struck == [fault]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("route", ["fetch", "storaged"])
def test_requests_shrink_while_memory_is_short(people, standin, route, monkeypatch):
    monkeypatch.setattr(storaged, "CELLS_PER_PAGE", 3000)
    source = people.source()
    standin.limits.rows_in_memory = 9
    scan = source.scan_nodes(table_of(source, "person"), ["age", "score"])
    assert (fetch_all(source) if route == "fetch" else rows_of(scan)) == PEOPLE


def test_the_cap_on_logins_is_waited_for_and_then_named(people, standin):
    standin.faults.add("too many connections", "authenticate", times=2)
    assert fetch_all(people.source()) == PEOPLE
    standin.limits.logins = 1
    with pytest.raises(ew.DatabaseError, match="Too many sessions"):
        people.source().schema()


def test_pauses_double_up_to_a_bound(people, standin, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    monkeypatch.setattr(failures, "FIRST_PAUSE", 1)
    standin.faults.add("leader change", "FETCH", times=math.inf)
    with pytest.raises(ew.DatabaseError, match="attempt 7, the last"):
        fetch_all(people.source(retries=6))
    bounds = [1, 2, 4, 8, 10, 10]
    assert all(0.75 * most <= pause <= most for pause, most in zip(pauses, bounds, strict=True))


def test_an_address_that_has_never_answered_is_not_retried(closed_port):
    with pytest.raises(ew.DatabaseError, match=f"graphd at {closed_port} failed") as caught:
        Source(f"nebula://{closed_port}/s").schema()
    assert "attempt" not in str(caught.value)


def test_an_interrupted_request_leaves_no_reply_for_the_next(people, monkeypatch):
    source = people.source()
    person = table_of(source, "person")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(replies, "_receive", interrupt)
        with pytest.raises(KeyboardInterrupt):
            list(source.fetch(person, pa.array(["p01"]), ["age"]))
    assert fetched(source, person, ["p02"], ["age"]) == [("p02", 2)]
